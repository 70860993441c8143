"""`fitMultiple` gives the models of separate fits, and `tune` is the same on Spark."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from pyspark.ml.linalg import Vectors
from pyspark.ml.tuning import ParamGridBuilder

import dtree_spark as dt
from dtree_spark import ml
from tests.training import random_table, saved

ROWS = random_table(3, 300, 3, missing=0.05)


def maps_of(estimator, **grid):
    builder = ParamGridBuilder()
    for name, values in grid.items():
        builder.addGrid(estimator.getParam(name), values)
    return builder.build()


@pytest.mark.parametrize(
    ("estimator", "grid", "binnings"),
    [
        (dt.CARTClassifier(), {"prune": ["none", "auto"], "maxDepth": [2, None]}, 1),
        (dt.CARTClassifier(prune="none"), {"maxDepth": [1, 4], "maxBins": [4, 9]}, 2),
        (dt.CARTClassifier(prune="none"), {"dropCols": [["fine"], ["shop"]]}, 2),
        (dt.CARTClassifier(), {"classWeight": [None, "balanced"], "maxLeafNodes": [3, 9]}, 1),
        (dt.ID3Classifier(), {"maxDepth": [1, 2], "minInstancesPerNode": [1, 9]}, 1),
        (dt.ForestClassifier(), {"numTrees": [2, 5], "maxDepth": [4, 2], "seed": [1, 2]}, 2),
        (dt.AdaBoostClassifier(numTrees=3), {"maxDepth": [1, 2]}, 1),
    ],
)
def test_threads_get_the_models_of_separate_fits(estimator, grid, binnings, caplog):
    maps = maps_of(estimator, **grid)
    with caplog.at_level(logging.INFO, "dtree_spark"), ThreadPoolExecutor(3) as pool:
        models = estimator.fitMultiple(ROWS, maps)
        taken = dict(pool.map(lambda _: next(models), maps))
    assert caplog.text.count("Binned") == binnings
    assert next(models, None) is None
    for at, values in enumerate(maps):
        alone = estimator.fit(ROWS, values)
        assert saved(taken[at]) == saved(alone)
        assert taken[at].extractParamMap() == alone.extractParamMap()


def test_every_taker_learns_why_a_fit_failed():
    estimator = dt.CARTClassifier(labelCol="absent")
    models = estimator.fitMultiple(ROWS, maps_of(estimator, maxDepth=[1, 2]))
    for _ in range(2):
        with pytest.raises(dt.DTreeError, match="absent"):
            next(models)


def test_a_subclass_keeps_its_own_fit():
    class OnFewRows(dt.ID3Classifier):
        def _fit(self, dataset):
            return super()._fit(dataset[:50])

    [model] = OnFewRows().fit(ROWS, [{}])
    assert model.predictor.model.training["rows"] == 50


def test_drop_ins_share_a_table_that_is_gone_at_the_first_model(
    spark, leaves_nothing_behind, caplog
):
    rows = random_table(4, 200)
    points = zip(rows.coarse, rows.fine, rows.label == "c1", strict=True)
    frame = spark.createDataFrame(
        [(Vectors.dense(a, b), float(label)) for a, b, label in points], ["features", "label"]
    )
    estimator = ml.DecisionTreeClassifier()
    maps = maps_of(estimator, maxDepth=[2, 4])
    with caplog.at_level(logging.INFO, "dtree_spark"):
        models = estimator.fit(frame, maps)
    assert caplog.text.count("Binned") == 1
    assert [model.getMaxDepth() for model in models] == [2, 4]
    assert saved(models[0]) == saved(estimator.fit(frame, maps[0]))


def test_tuning_by_passes_equals_tuning_in_memory(spark, leaves_nothing_behind):
    rows, grid = random_table(5, 300), {"maxDepth": [1, 2]}
    estimator = dt.CARTClassifier(prune="none", labelCol="LABEL", localMemoryInMB=0)
    on_spark = dt.tune(estimator, spark.createDataFrame(rows), grid, metric="auc")
    in_memory = dt.tune(estimator.setLabelCol("label"), rows, grid, metric="auc")
    assert on_spark.results.equals(in_memory.results)
    assert saved(on_spark.best_model) == saved(in_memory.best_model)
