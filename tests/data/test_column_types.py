"""Whatever is fitted is scored as it was learnt, in every form of row, or refused by name."""

import datetime as dt
import pickle

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from dtree_spark import DTreeError
from dtree_spark.common import limits
from dtree_spark.model.saving import file
from dtree_spark.predictor import Predictor
from tests.training import fit, random_table, saved

X = np.repeat([1, 4, 7, 9], 10)
LABELS = np.where(X > 5, "high", "low").tolist()
COLUMNS = {
    "cut": pd.cut(X, [0, 2, 5, 8, 10]),
    "cut with a gap": pd.cut(X, [2, 5, 8, 10]),
    "qcut": pd.qcut(X / 3, 4),
    "intervals": pd.arrays.IntervalArray.from_arrays(X, X + 1),
    "sparse": pd.arrays.SparseArray(X * 1.0, fill_value=1.0),
    "sparse text": pd.arrays.SparseArray(X.astype(str).astype(object), fill_value="1"),
    "mixed": np.repeat(np.array([1, "a", dt.date(2024, 1, 2), 2.5], object), 10),
    "mixed categories": pd.Categorical(np.repeat(np.array([1, "a", 2, "b"], object), 10)),
    "seconds": X.astype("M8[s]"),
    "nanoseconds": (X * 10**9).astype("M8[ns]"),
}


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_every_form_of_row_gets_the_learnt_answer(kind, algorithm):
    frame = pd.DataFrame({"x": COLUMNS[kind], "label": LABELS})[10 * (algorithm == "c45") :]
    predictor = Predictor(file.loads(saved(fit(frame, algorithm)), "model"))
    expected, dicts = frame.label.tolist(), frame.to_dict("records")
    assert predictor.predict(frame).tolist() == predictor.predict(dicts).tolist() == expected
    assert [predictor.predict(row) for row in dicts] == expected
    assert [predictor.predict(row) for _, row in frame.iterrows()] == expected


@pytest.mark.parametrize("names", [[0, 1], [("a", "x"), ("a", "y")], [1.5, 2.5]], ids=str)
def test_names_need_not_be_text(names):
    frame = pd.DataFrame({0: X, 1: LABELS}).set_axis(pd.Index(names), axis=1)
    predictor = fit(frame, labelCol=str(frame.columns[1]))
    dicts = frame.to_dict("records")
    assert predictor.predict(frame).tolist() == predictor.predict(dicts).tolist() == LABELS
    assert predictor.predict(dicts[-1]) == "high"


@pytest.mark.parametrize("algorithm", ["cart", "c45", "forest", "adaboost"])
def test_ordered_categories_are_cut_in_their_order(algorithm):
    sizes = ["XS", "S", "M", "L", "XL", "XXL"]
    column = pd.Categorical(np.repeat(["S", "M", "L", "XL"], 20), sizes, ordered=True)
    frame = pd.DataFrame({"size": column, "label": column > "M"})
    predictor, rows = fit(frame, algorithm, prune=None), pa.table({"size": sizes})
    assert predictor.predict(rows).tolist() == [False] * 3 + [True] * 3
    found = duckdb.sql(f"SELECT {predictor.to_sql('duckdb')} FROM rows").fetchall()
    assert [row[0] for row in found] == [False] * 3 + [True] * 3
    assert Predictor(file.loads(saved(predictor), "model")).predict({"size": "XXL"})


@pytest.mark.parametrize("settings", [{}, {"categoricalCols": ["x"]}], ids=len)
def test_float32_answers_doubles_as_it_learnt_them(settings):
    values = [0.1, 0.3, 0.7, 0.9, 1.1, 1.3]
    frame = pd.DataFrame({"x": np.repeat(np.float32(values), 9), "label": np.arange(54) // 9})
    predictor, rows = fit(frame, "c45", **settings), pa.table({"x": values})
    assert predictor.predict(rows).tolist() == [*range(6)]
    found = duckdb.sql(f"SELECT {predictor.to_sql('duckdb')} FROM rows").fetchall()
    assert [row[0] for row in found] == [*range(6)]


@pytest.mark.parametrize(
    "values", [pd.Series(["a", "\udcfc"], dtype=object), [b"a", b"\xfc"], pd.to_timedelta([1, 2])]
)
def test_anything_else_is_refused_by_name(values):
    with pytest.raises(DTreeError, match="Column 'odd'"):
        fit(pd.DataFrame({"odd": values, "label": [0, 1]}))


@pytest.mark.parametrize("algorithm", ["cart", "forest", "adaboost"])
def test_a_model_holds_no_category_that_it_does_not_need(algorithm):
    who = np.arange(6000) % 300
    frame = pd.DataFrame({"mail": [f"p{n}@example.org" for n in who], "label": who < 3})
    frame["secret"] = np.where(np.arange(6000) // 300 % 2, "asthma", "gout")
    few = {} if algorithm == "cart" else {"numTrees": 2}
    few |= {"featureSubsetStrategy": "all"} if algorithm == "forest" else {}
    predictor = fit(frame, algorithm, prune=None, **few)
    for kept in (saved(predictor), pickle.dumps(predictor), predictor.to_html().encode()):
        assert [n for n in range(300) if f"p{n}@".encode() in kept] == [0, 1, 2]
        assert b"asthma" not in kept
    assert predictor.score(frame, frame.label) == 1
    assert "not seen" not in predictor.explain({"mail": "p7@example.org"}, 0)[0]


@pytest.mark.parametrize("local", [0, 128])
def test_the_limit_on_a_histogram_holds_in_memory_too(local, monkeypatch):
    monkeypatch.setattr(limits, "HISTOGRAM_BYTES", 40_000)
    frame = pd.DataFrame({"x": np.arange(4000.0) / 7, "label": np.arange(4000) > 1234})
    with pytest.raises(DTreeError, match="histogram would take"):
        fit(frame, maxBins=5000, localMemoryInMB=local)
    assert fit(frame, localMemoryInMB=local).score(frame, frame.label) > 0.99  # with fewer bins


def test_c45_gives_the_same_tree_when_it_divides_few_rows_at_a_time(monkeypatch):
    frame = random_table(3, 400, 3, missing=0.5)
    whole = fit(frame, "c45", prune=None)
    expected = whole.predict_proba(frame)
    monkeypatch.setattr("dtree_spark.model.router._PART_ENTRIES", 64)
    monkeypatch.setattr("dtree_spark.learn.growing.in_memory._MOST_ENTRIES", 64)
    for local in (0, 128):
        assert saved(fit(frame, "c45", prune=None, localMemoryInMB=local)) == saved(whole)
    np.testing.assert_allclose(whole.predict_proba(frame), expected)


@pytest.mark.parametrize("right", [True, False])
def test_a_number_is_scored_by_its_interval(right):
    bands = pd.cut(X, [-np.inf, 2.5, 5, np.inf], right=right)
    predictor = fit(pd.DataFrame({"x": bands, 2: LABELS}), labelCol=2)
    at_the_edge = "low" if right else "high"
    assert predictor.predict(pd.DataFrame({"x": [-3, 5, 9]})).tolist() == [
        "low",
        at_the_edge,
        "high",
    ]
