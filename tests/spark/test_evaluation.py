"""Evaluation on Spark equals evaluation on pandas, which is checked against scikit-learn."""

import pytest
from pyspark.ml import Pipeline
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.tuning import CrossValidator, CrossValidatorModel, ParamGridBuilder

import dtree_spark as dt
from tests.training import large_table, random_table

pytestmark = pytest.mark.usefixtures("leaves_nothing_behind")


@pytest.fixture(scope="module")
def rows():
    frame = random_table(1, 400, 3).rename(columns={"label": "the.label"})
    return frame.assign(w=frame.index % 7 / 3)


def test_a_test_table_scores_alike_on_spark(spark, rows):
    settings = {"labelCol": "the.label", "weightCol": "w"}
    model = dt.ForestClassifier(numTrees=3, **settings).fit(rows[:200])
    test = rows[200:].copy()
    test.loc[[201, 202], "the.label"] = None, "new"
    frame, expected = spark.createDataFrame(test).repartition(5), dt.evaluate(model, test)
    assert dt.evaluate(model, frame) == expected
    auc = dt.TreeEvaluator(metricName="auc", **settings).evaluate(model.transform(frame))
    assert auc == expected["auc"]
    bare = model.setProbabilityCol("").transform(frame)
    assert dt.TreeEvaluator(**settings).evaluate(bare) == pytest.approx(expected["accuracy"])
    with pytest.raises(dt.DTreeError, match="the weight -1"):
        dt.evaluate(model, frame.selectExpr("*", "-1 AS other"), weightCol="other")


def test_costs_reach_the_executors_the_evaluator_and_the_saved_model(spark, rows, tmp_path):
    settings = {"labelCol": "the.label", "weightCol": "w"}
    model = dt.C45Classifier(thresholds=[1, 2, 3], **settings).fit(rows[:200])
    model.setCosts({"c0": {"c1": 6}, "c2": {"c0": 9}}).save(str(tmp_path / "model"))
    frame, expected = spark.createDataFrame(rows).repartition(3), dt.evaluate(model, rows)
    loaded = type(model).load(str(tmp_path / "model"))
    result = dt.evaluate(loaded, frame)
    assert result == expected
    assert result.curves("c2").equals(expected.curves("c2"))
    for name in ("cost", "log_loss"):
        evaluator = dt.TreeEvaluator(metricName=name, **settings)
        assert evaluator.evaluate(loaded.transform(frame)) == expected[name]


def test_a_pipeline_is_tested_through_its_stages(spark):
    frame = spark.createDataFrame(random_table(2, 200, 0)[["coarse", "fine", "label"]])
    assembler = VectorAssembler(inputCols=["coarse", "fine"], outputCol="features")
    model = Pipeline(stages=[assembler, dt.CARTRegressor(maxDepth=3)]).fit(frame)
    scored = model.transform(frame)
    expected = scored.selectExpr("sqrt(avg(pow(label - prediction, 2)))").first()[0]
    assert dt.evaluate(model, frame)["rmse"] == pytest.approx(expected)
    assert dt.TreeEvaluator(metricName="rmse").evaluate(scored) == pytest.approx(expected)


@pytest.mark.parametrize("size", [500, pytest.param(110_000, marks=pytest.mark.slow)])
def test_folds_and_gains_on_executors_equal_those_of_pandas(spark, size):
    table = large_table(size).drop(columns="flag")
    frame = spark.createDataFrame(table).repartition(3)
    tree = dt.CARTClassifier(maxDepth=2, prune="none", weightCol="w")
    expected = dt.cross_validate(tree, table, 2)
    assert dt.cross_validate(tree.setLocalMemoryInMB(0), frame, 2) == expected
    assert dt.gains(frame, localMemoryInMB=0).to_json(True) == dt.gains(table).to_json(True)


def test_cross_validator_tunes_on_text_labels_and_is_saved(spark, rows, tmp_path):
    tree = dt.CARTClassifier(labelCol="the.label", prune="none")
    tuner = CrossValidator(
        estimator=tree,
        estimatorParamMaps=ParamGridBuilder().addGrid(tree.maxDepth, [0, 3]).build(),
        evaluator=dt.TreeEvaluator(labelCol="the.label", metricName="auc"),
        numFolds=2,
    )
    tuned = tuner.fit(spark.createDataFrame(rows).coalesce(1))
    assert tuned.avgMetrics[0] == pytest.approx(0.5)
    assert tuned.bestModel.predictor.depth == 3
    tuned.save(str(tmp_path / "tuned"))
    evaluator = CrossValidatorModel.load(str(tmp_path / "tuned")).getEvaluator()
    assert (evaluator.getLabelCol(), evaluator.getMetricName()) == ("the.label", "auc")
