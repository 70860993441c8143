import numpy as np
import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

import dtree_spark as dt
from dtree_spark.model import packed
from tests.training import random_table, saved


def test_a_pipeline_is_saved_and_scores_as_its_predictor(spark, tmp_path, monkeypatch):
    rows = random_table(1, 300, classes=3)
    table = spark.createDataFrame(rows).coalesce(1)
    booster = dt.GradientBoostingClassifier(maxDepth=2, numTrees=3)
    fitted = Pipeline(stages=[booster]).fit(table)
    fitted.save(str(tmp_path / "model"))
    loaded = PipelineModel.load(str(tmp_path / "model"))
    predictor = loaded.stages[0].predictor
    assert saved(predictor) == saved(fitted.stages[0])
    monkeypatch.setattr(packed, "_WORTH_PACKING", 0)
    scored = loaded.transform(table).collect()
    assert [row.prediction for row in scored] == predictor.predict(rows).tolist()
    np.testing.assert_array_equal([r.probability for r in scored], predictor.predict_proba(rows))
    assert dt.evaluate(loaded, table) == dt.evaluate(predictor, rows)


def test_cross_validator_chooses_among_rounds(spark):
    table = spark.createDataFrame(random_table(1, 300, classes=0)).coalesce(1)
    booster = dt.GradientBoostingRegressor(maxDepth=2, stepSize=0.3)
    grid = ParamGridBuilder().addGrid(booster.numTrees, [1, 8]).build()
    evaluator = dt.TreeEvaluator(metricName="rmse")
    tuner = CrossValidator(
        estimator=booster, estimatorParamMaps=grid, evaluator=evaluator, numFolds=2
    )
    assert len(tuner.fit(table).bestModel.predictor.history) == 8
    with pytest.raises(dt.DTreeError, match="No one leaf"):
        booster.fit(table, {booster.numTrees: 1, booster.leafCol: "leaf"}).transform(table)


def test_tune_gives_each_setting_its_cross_validation():
    rows, rounds = random_table(1, 300), [1, 6]
    booster = dt.GradientBoostingClassifier(maxDepth=2)
    found = dt.tune(booster, rows, {"numTrees": rounds}, metric="auc").results.auc
    alone = [dt.cross_validate(booster.setParams(numTrees=n), rows, 3)["auc"] for n in rounds]
    assert found.tolist() == alone
    assert alone[0] < alone[1]
