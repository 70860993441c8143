"""Polars and Arrow tables, beside pandas."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import dtree_spark as ds
from dtree_spark import ml
from tests.training import random_table, saved

TABLE = random_table(0, 400, 3, 0.1).assign(count=np.arange(400) % 7)
TABLE["day"] = [dt.date(2024, 1, 1 + at % 28) for at in range(400)]
TABLE["at"] = pd.date_range("2024-03-30", periods=400, freq="h", tz="Europe/Oslo")
TABLE.loc[TABLE.index > 350, "label"] = "c0"
KINDS = {
    "arrow": lambda frame: pa.Table.from_pandas(frame).replace_schema_metadata(),
    "batch": pa.RecordBatch.from_pandas,
    "polars": pl.from_pandas,
}
pytestmark = pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)


@pytest.mark.parametrize("kind", [ds.CARTClassifier, ds.ID3Classifier, ds.C45Classifier])
def test_the_model_is_the_same(convert, kind):
    assert saved(kind().fit(convert(TABLE))) == saved(kind().fit(TABLE))


def test_scoring_and_testing_give_the_same(convert):
    estimator, table = ds.CARTClassifier(maxDepth=4), convert(TABLE)
    model = estimator.fit(TABLE)
    tree = model.predictor
    assert tree.predict_proba(table).tolist() == tree.predict_proba(TABLE).tolist()
    assert tree.score(table, table["label"]) == tree.score(TABLE, TABLE.label)
    assert tree.contributions(table, "c0").equals(tree.contributions(TABLE, "c0"))
    assert ds.evaluate(model, table) == ds.evaluate(model, TABLE)
    assert ds.cross_validate(estimator, table, 3) == ds.cross_validate(estimator, TABLE, 3)
    assert str(ds.gains(table)) == str(ds.gains(TABLE))
    assert ds.tune(estimator, table, {"maxDepth": [0, 4]}).best_params == {"maxDepth": 4}


def test_transform_gives_a_table_of_the_same_kind(convert):
    model = ds.CARTClassifier(reasonsCol="why", contributionsCol="shap").fit(TABLE)
    table, expected = convert(TABLE), model.transform(TABLE)
    scored = model.transform(table)
    assert type(scored) is type(table)
    found = pa.table(scored).to_pydict()
    assert list(found) == list(expected)
    for name in ("prediction", "probability", "why"):
        assert found[name] == [np.asarray(each).tolist() for each in expected[name]]
    assert ds.TreeEvaluator().evaluate(scored) == ds.TreeEvaluator().evaluate(expected)
    by_area = ds.TreeEvaluator(metricName="auc")
    if isinstance(table, pl.DataFrame):
        with pytest.raises(ds.DTreeError, match=r"call dtree_spark\.evaluate"):
            by_area.evaluate(scored)
    else:
        assert by_area.evaluate(scored) == by_area.evaluate(expected)
    assert len(model.transform(table[:0])) == 0


def test_lists_of_numbers_are_vectors(convert):
    frame = pd.DataFrame({"features": [[at % 5, at % 3 * 1.0] for at in range(60)]})
    frame["label"] = [float(each[0] > 2) for each in frame.features]
    model = ml.DecisionTreeClassifier().fit(convert(frame))
    assert pa.table(model.transform(convert(frame)))["prediction"].to_pylist() == [*frame.label]


def test_categories_do_not_depend_on_the_order_of_the_rows(convert):
    def coded(frame):
        table = convert(frame)
        if isinstance(table, pl.DataFrame):
            return table.cast({"shop": pl.Categorical, "label": pl.Categorical})
        table = pa.table(table).replace_schema_metadata()
        return table.set_column(4, "shop", table["shop"].dictionary_encode())

    expected = saved(ds.CARTClassifier().fit(TABLE))
    for frame in (TABLE, TABLE[::-1].reset_index(drop=True)):
        assert saved(ds.CARTClassifier().fit(coded(frame))) == expected


def test_a_declared_order_is_kept(convert):
    sizes = pd.CategoricalDtype(["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"size": pd.Series(["S", "M", "L"] * 4, dtype=sizes), "label": 0})
    frame.loc[frame["size"] == "L", "label"] = 1
    table = convert(frame)
    if isinstance(table, pl.DataFrame):
        table = table.cast({"size": pl.Enum(sizes.categories.tolist())})
        with pytest.raises(ds.DTreeError, match=r"collect\(\)"):
            ds.CARTClassifier().fit(table.lazy())
        with pytest.raises(ds.DTreeError, match="'long' holds Int128"):
            ds.CARTClassifier().fit(table.with_columns(long=pl.lit(1, pl.Int128)))
    assert saved(ds.CARTClassifier().fit(table)) == saved(ds.CARTClassifier().fit(frame))
