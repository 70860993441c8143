import datetime as dt
import json
import re

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

import dtree_spark
from dtree_spark import ml
from dtree_spark.cli import main
from dtree_spark.model import packed
from dtree_spark.model.rows import encoder
from dtree_spark.spark.fitted import TreeModel
from dtree_spark.spark.scoring import explaining
from dtree_spark.views import reasons
from tests.training import estimator, fit, random_table

COLUMNS = {"contributionsCol": "amounts", "reasonsCol": "why"}


def forest(classes=2, **settings):
    trainer = dtree_spark.ForestClassifier(numTrees=3, maxDepth=4, **COLUMNS | settings)
    return trainer.fit(random_table(1, 300, classes, missing=0.1))


def new_rows(count=60):
    """With missing values, and shops that training did not meet."""
    return random_table(2, count, missing=0.1, shops=9).drop(columns="label")


def test_reasons_are_the_strongest_of_either_sign_and_ties_go_to_the_first():
    rows = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "idle": 5})
    model = estimator(task="regression", featureCols=[*rows]).setParams(**COLUMNS)
    model = model.fit(rows.assign(label=2e10 + 4 * rows.a * rows.b))
    scored = model.transform(rows)
    assert scored.why.tolist() == [
        ["a = 0 (-0.5)", "b = 0 (-0.5)"],
        ["a = 0 (-1.5)", "b = 1 (+0.5)"],
        ["b = 0 (-1.5)", "a = 1 (+0.5)"],
        ["a = 1 (+1.5)", "b = 1 (+1.5)"],
    ]
    assert scored.amounts[1] == pytest.approx({"a": -1.5, "b": 0.5, "idle": 0})
    assert model.setNumReasons(1).transform(rows).why[2] == ["b = 0 (-1.5)"]
    assert model.transform(rows[:0]).why.tolist() == []
    with pytest.raises(dtree_spark.DTreeError, match="numReasons cannot be 0"):
        model.setNumReasons(0).transform(rows)


@pytest.mark.parametrize(
    ("values", "fact"),
    [
        (np.float32([0.1, 0.7]), "x = 0.7"),
        ([dt.date(2024, 1, 1), dt.date(2024, 3, 5)], "x = 2024-03-05"),
        ([False, True], "x = true"),
        (["a", "b\nc"], r"x = b\nc"),
        ([1.0, None], "x is missing"),
    ],
)
def test_a_value_is_spelt_as_the_user_knows_it(values, fact):
    rows = pd.DataFrame({"x": values, "label": [0.0, 5000.0]})
    model = TreeModel(fit(rows, task="regression"), reasonsCol="why")
    assert model.transform(rows).why[1] == [f"{fact} (+2500)"]


def test_numbers_of_every_size_are_spelt_as_python_spells_them():
    draw = np.random.default_rng(0)
    numbers = draw.normal(size=4000) * 10.0 ** draw.integers(-25, 25, 4000)
    numbers = np.concatenate([numbers, numbers.round(), [1e-4, 1e9, 1e16, -0.0, np.inf, 5e-324]])
    scorer = fit(pd.DataFrame({"x": [0.0, 1.0], "label": [0.0, 1.0]}), task="regression").scorer
    cells = next(scorer.encoder.chunks(pd.DataFrame({"x": numbers})))
    amounts = np.resize(numbers[:4000], len(numbers))
    found = reasons.reasons(scorer, cells, amounts[:, None], 1, None).to_pylist()
    for number, amount, texts in zip(numbers.tolist(), amounts.tolist(), found, strict=True):
        shown = format(amount, "+.0f" if 100 <= abs(amount) < 1e15 else "+.3g")
        assert texts == [f"x = {repr(number + 0.0).removesuffix('.0')} ({shown})"]


def test_a_value_that_the_model_does_not_list_is_quoted_from_its_own_row(monkeypatch):
    monkeypatch.setattr(encoder, "_CELLS_AT_ONCE", 0)
    model, rows = forest(numReasons=5), new_rows(2500)
    found = [re.findall(r"shop = (\w+)", str(why)) for why in model.transform(rows).why]
    quoted = {at: shops[0] for at, shops in enumerate(found) if shops}
    assert quoted == rows.shop[list(quoted)].to_dict()
    assert {"s7", "s8"} <= {shop for at, shop in quoted.items() if at > 2048}


@pytest.mark.parametrize("kind", ["ForestClassifier", "GradientBoostingClassifier"])
def test_among_three_classes_the_predicted_one_is_explained(kind):
    trainer = getattr(dtree_spark, kind)(numTrees=3, maxDepth=3, numReasons=9, **COLUMNS)
    model, rows = trainer.fit(random_table(1, 300, 3)), new_rows()
    scored = model.transform(rows)
    assert scored.prediction.nunique() == 3
    for target, own in scored.groupby("prediction"):
        expected = model.predictor.contributions(own, target)
        assert own.amounts.tolist() == expected.to_dict("records")
    assert [model.predictor.explain(row) for row in rows.to_dict("records")] == scored.why.tolist()


def test_a_wide_models_maps_leave_out_their_zeros(monkeypatch):
    model = estimator("c45").setParams(**COLUMNS).fit(random_table(1, 200))
    whole = model.transform(new_rows()).amounts.tolist()
    monkeypatch.setattr(explaining, "_LISTED_FEATURES", 4)
    expected = [{name: amount for name, amount in row.items() if amount} for row in whole]
    assert whole != model.transform(new_rows()).amounts.tolist() == expected


def test_each_label_has_its_own_columns():
    rows = random_table(1, 100).assign(other=lambda rows: rows.fine > 0)
    model = TreeModel(fit(rows, labelCols=["label", "other"], maxDepth=3), **COLUMNS)
    expected = model.predictor.contributions(rows, label="other").to_dict("records")
    scored = model.transform(rows)
    assert scored.amounts_other.tolist() == expected != scored.amounts_label.tolist()


def test_a_rule_set_gives_its_covering_rules_and_refuses_contributions():
    model = dtree_spark.RuleSetClassifier(reasonsCol="why", numReasons=99)
    model, rows = model.fit(random_table(1, 600)), random_table(2, 80, missing=0.3)
    scored, kinds = model.transform(rows), set()
    for row in scored.to_dict("records"):
        covering = [line for line in model.predictor.explain(row) if line.startswith("IF ")]
        assert sorted(row["why"]) == sorted(covering) or (not covering and len(row["why"]) == 1)
        assert f"label = {row['prediction']} (" in row["why"][0]
        kinds.add(row["why"][0].split()[0])
    assert kinds == {"IF", "OTHERWISE"}
    assert model.setNumReasons(1).transform(rows).why.tolist() == [why[:1] for why in scored.why]
    with pytest.raises(dtree_spark.DTreeError, match="no contributions"):
        model.predictor.contributions(rows)
    with pytest.raises(dtree_spark.DTreeError, match="no contributions"):
        model.setContributionsCol("amounts").transform(rows)


@pytest.mark.parametrize("worth_packing", [0, 1 << 30])
def test_spark_gives_what_pandas_does(spark, monkeypatch, worth_packing):
    monkeypatch.setattr(packed, "_WORTH_PACKING", worth_packing)
    model, rows = forest(3), new_rows()
    table = spark.createDataFrame(rows.astype(object).where(rows.notna(), None).to_dict("records"))
    before = spark.conf.get(limit := "spark.sql.execution.arrow.maxRecordsPerBatch")
    spark.conf.set(limit, 7)
    try:
        scored = model.transform(table).collect()
    finally:
        spark.conf.set(limit, before)
    expected = model.transform(rows)
    assert [row.amounts for row in scored] == expected.amounts.tolist()
    assert [row.why for row in scored] == expected.why.tolist()
    assert "shop = s8" in str(expected.why.tolist())


def test_a_drop_in_explains_its_margin_on_sparse_and_dense_vectors(spark):
    random = np.random.default_rng(0)
    x = random.normal(size=(80, 4)) * (random.random((80, 4)) < 0.6)
    sparse = [Vectors.sparse(4, row.nonzero()[0], row[row != 0]) for row in x]
    rows = pd.DataFrame({"features": sparse, "label": 1.0 * (x[:, 1] + x[:, 3] > 0)})
    model = ml.GBTClassifier(maxIter=3, maxDepth=2).fit(rows)
    amounts = model.predictor.contributions(x)
    margins = [model.predictRaw(vector)[1] for vector in sparse]
    np.testing.assert_allclose(model.predictor.base_value() + amounts.sum(axis=1), margins)
    table = spark.createDataFrame([(vector,) for vector in sparse], ["features"])
    scored = TreeModel(model.predictor, **COLUMNS).transform(table).collect()
    assert [row.amounts for row in scored] == amounts.to_dict("records")
    assert scored[0].why == model.predictor.explain({"features": x[0]})[:3]


@pytest.fixture
def predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    forest().predictor.save("model.json")
    new_rows().to_csv("rows.csv", index=False)

    def predict(output, *flags):
        assert main(["predict", "model.json", "rows.csv", "--output", output, *flags]) == 0

    return predict


FLAGS = "--contributions-col", "amounts", "--reasons-col", "why", "--num-reasons", "2"


def test_the_command_writes_them_to_csv_and_parquet(predict):
    expected = forest(numReasons=2).transform(new_rows())
    predict("o.csv", *FLAGS)
    written = pd.read_csv("o.csv")
    assert written.why.map(json.loads).tolist() == expected.why.tolist()
    assert written.amounts.map(json.loads).tolist() == expected.amounts.tolist()
    predict("o.parquet", *FLAGS)
    written = pd.read_parquet("o.parquet")
    assert written.why.map(list).tolist() == expected.why.tolist()
    assert written.amounts.map(dict).tolist() == expected.amounts.tolist()


def test_the_command_writes_them_and_decides_anew_on_spark(spark, predict):
    predict("o.jsonl", *FLAGS, "--costs", "c1:c0=9")
    model = forest(numReasons=2)
    written, expected = pd.read_json("o.jsonl", lines=True), model.transform(new_rows())
    assert written.why.tolist() == expected.why.tolist()
    cautious = model.predictor.with_decision(costs={"c1": {"c0": 9}}).predict(new_rows())
    assert written.prediction.tolist() == cautious.tolist() != expected.prediction.tolist()


def test_the_command_takes_thresholds(predict):
    predict("o.csv", "--thresholds", "0.8", "0.2")
    written = pd.read_csv("o.csv")
    assert written.probability_c1.between(0.2, 0.5).any()
    assert (written.prediction == "c1").equals(written.probability_c1 > 0.2)
