"""What each column of a pandas table is taken for, and what is refused."""

import datetime as dt
import logging
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dtree_spark import DTreeError, load
from tests.training import fit

DAYS = pd.to_datetime(["1969-12-31 23:00", "2024-03-31 03:30", "2024-10-27 12:00"])
COLUMNS = {
    "text": ["", " a", "é'\"\n"],
    "nullable text": pd.array(["a", "b", "c"], "string"),
    "arrow text": pd.array(["a", "b", "c"], "string[pyarrow]"),
    "category": pd.Categorical(["low", "mid", "high"], ["low", "mid", "high", "unused"]),
    "numbered category": pd.Categorical([3, 1, 2]),
    "boolean": [True, False, False],
    "nullable boolean": pd.array([True, False, False], "boolean"),
    "int8": np.array([-128, 0, 127], np.int8),
    "uint64": np.array([0, 2**40, 2**62], np.uint64),
    "nullable integer": pd.array([-(2**62), 0, 7], "Int64"),
    "float32": np.array([-1, 0, 2**24], np.float32),
    "decimal": [Decimal("-1.00"), Decimal("2.00"), Decimal("30.00")],
    "date": [dt.date(1, 1, 1), dt.date(2024, 2, 29), dt.date(9999, 12, 31)],
    "timestamp": DAYS,
    "zoned timestamp": DAYS.tz_localize("Europe/Oslo"),
}


def reloaded(predictor, folder):
    predictor.save(folder / "tree.json")
    return load(folder / "tree.json")


@pytest.mark.parametrize("kind", COLUMNS)
@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart"])
@pytest.mark.parametrize("as_categories", [None, ["x"]])
def test_every_type_of_feature(kind, algorithm, as_categories, tmp_path):
    x = pd.Series(COLUMNS[kind]).repeat(4)
    frame = pd.DataFrame({"x": x, "label": pd.factorize(x)[0]})
    predictor = reloaded(fit(frame, algorithm, categoricalCols=as_categories), tmp_path)
    assert predictor.predict(frame).tolist() == frame.label.tolist()
    assert [predictor.predict(row) for row in frame.to_dict("records")] == frame.label.tolist()
    assert predictor.to_text().count("\n") >= 1


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_type_of_label(kind, tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "label": COLUMNS[kind]})
    predictor = reloaded(fit(frame), tmp_path)
    assert predictor.predict(frame).tolist() == frame.label.tolist()
    assert predictor.score(frame, frame.label) == 1


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart"])
@pytest.mark.parametrize("blank", [None, np.nan, pd.NaT, pd.NA], ids=str)
def test_a_column_without_values_is_never_tested(algorithm, blank, tmp_path):
    frame = pd.DataFrame({"blank": [blank] * 8, "x": [*"ab"] * 4, "label": [0, 1] * 4})
    assert reloaded(fit(frame, algorithm), tmp_path).to_dict().keys() == {"x"}


def test_classes_are_sorted_unless_the_source_declares_an_order():
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "label": ["mid", "low", "high"]})
    assert fit(frame).classes == ["high", "low", "mid"]
    declared = pd.CategoricalDtype(["low", "mid", "high"])
    assert fit(frame.astype({"label": declared})).classes == ["low", "mid", "high"]


def test_rows_without_a_label_are_left_out_and_counted(caplog):
    frame = pd.DataFrame({"x": [*"abcab"], "label": [1, 2, np.nan, None, 2]})
    with caplog.at_level(logging.INFO, "dtree_spark"):
        assert fit(frame).nodes().rows[0] == 3
    assert "Left out 2 of 5 rows" in caplog.text


@pytest.mark.parametrize("rows", [10, 40, 150_000])
def test_identifiers_are_left_out_and_measures_are_not(rows, caplog):
    order = np.random.default_rng(0).permutation(rows)
    identifiers = {
        "n": order,
        "from_one": order + 1,
        "userId": order * 7,
        "name": order.astype(str),
    }
    measures = {"income": order * 7 + 100, "price_index": order * 3, "shop_id": order % 4}
    frame = pd.DataFrame(identifiers | measures | {"label": order % 2})
    with caplog.at_level(logging.INFO, "dtree_spark"):
        assert fit(frame, maxDepth=1).features == list(measures)
    assert all(f"Left out column {name!r}" in caplog.text for name in identifiers)
    assert fit(frame, maxDepth=1, featureCols=["name", "n"]).features == ["name", "n"]
    assert fit(frame[["name", "label"]], maxDepth=1).features == ["name"]


def test_nine_rows_are_too_few_to_tell_an_identifier():
    frame = pd.DataFrame({"id": range(9), "name": [*"abcdefghi"], "x": 1, "label": [0, 1, 1] * 3})
    assert fit(frame).features == ["id", "name", "x"]


@pytest.mark.parametrize("rows", [330, 150_000])
def test_id3_takes_up_to_32_integers_as_categories(rows):
    few = np.arange(rows) % 32
    frame = pd.DataFrame({"few": few, "more": np.append(few[1:], 99), "label": few % 2})
    few, more = fit(frame, "id3").model.features
    assert (few.categories, more.categories) == (tuple(range(32)), None)


TABLE = pd.DataFrame({"age": [20, 30, 50, 60], "w": 1.0, "label": [0, 0, 1, 1]})
VECTORS = pd.DataFrame({"features": [[0.0, 1.0], [1.0, 2.0]], "label": [0, 1]})
MISTAKES = {
    "label column 'Label' is not in the table. Did you mean 'label'": (
        TABLE,
        {"labelCol": "Label"},
    ),
    "feature column 'agee' .* Did you mean 'age'": (TABLE, {"featureCols": ["agee"]}),
    "weight column 'mass' .* Use one of 'age'": (TABLE, {"weightCol": "mass"}),
    "'label' is named as the label and again": (TABLE, {"featureCols": ["age", "label"]}),
    "Two columns are named 'age'": (TABLE.rename(columns={"w": "age"}), {}),
    "'age' holds struct.* cannot split on": (TABLE.assign(age=[{"a": 1}] * 4), {}),
    "'age' holds duration.* cannot split on": (TABLE.assign(age=pd.Timedelta(1, "s")), {}),
    "has no rows": (TABLE[:0], {}),
    "no features": (TABLE[["label"]], {}),
    "No row has a value in 'label'": (TABLE.assign(label=None), {}),
    "numbers such as 0.5.* Use regression": (TABLE.assign(label=[0, 0.5, 1, 1]), {}),
    "regression predicts numbers": (TABLE.assign(label=[*"aabb"]), {"task": "regression"}),
    "infinite number": (TABLE.assign(label=[0, 1, 2, np.inf]), {"task": "regression"}),
    "'w' holds the weight -2": (TABLE.assign(w=[1, 1, -2, 1]), {"weightCol": "w"}),
    "'w' holds a missing weight": (TABLE.assign(w=[1, 1, None, 1]), {"weightCol": "w"}),
    "Every weight in 'w' is 0": (TABLE.assign(w=0), {"weightCol": "w"}),
    "Feature 1 .* holds 2, .* categories 0 to 1": (VECTORS, {"categoricalFeaturesInfo": {1: 2}}),
    "the vectors have 2 features": (VECTORS, {"categoricalFeaturesInfo": {2: 2}}),
    "a vector of size 1": (VECTORS.assign(features=[[0.0, 1.0], [1.0]]), {}),
    "holds a null": (VECTORS.assign(features=[[0.0, 1.0], None]), {}),
    "maxBins cannot be 1": (TABLE, {"maxBins": 1}),
    "no setting 'maxdepth'. Did you mean 'maxDepth'": (TABLE, {"maxdepth": 1}),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_gives_one_clear_message(message):
    frame, settings = MISTAKES[message]
    with pytest.raises(DTreeError, match=message) as raised:
        fit(frame, **settings)
    assert "\n" not in str(raised.value)
