"""Spark saves the bytes that pandas does, however the rows lie and wherever the work is done."""

import logging
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.ml.linalg import Vectors
from pyspark.sql import functions

from dtree_spark import DTreeError
from dtree_spark.data import hashing
from dtree_spark.spark import platform
from dtree_spark.spark.dataframes.partitions import SparkPartitions
from tests.training import estimator, fit, large_table, saved

pytestmark = pytest.mark.usefixtures("leaves_nothing_behind")


@pytest.fixture
def on_disk(spark, tmp_path):
    def write(frame):
        frame.to_parquet(tmp_path / "table.parquet", index=False)
        return spark.read.parquet(str(tmp_path / "table.parquet"))

    return write


@pytest.mark.parametrize("partitions", [1, 3, 50])
def test_ties_do_not_depend_on_the_partitioning(spark, partitions):
    numbers = spark.range(1, 9, numPartitions=partitions)
    rows = numbers.selectExpr("9 - id AS a", "9 - id AS b", "id < 5 AS label")
    predictor = estimator(localMemoryInMB=0).fit(rows).predictor
    assert predictor.to_dict() == {"a": {"<= 4.5": False, "> 4.5": True}}


@pytest.mark.slow
def test_ties_in_a_large_regression(spark):
    def trained(partitions, row, **memory):
        numbers = spark.range(500_000, numPartitions=partitions).selectExpr(f"{row} / 62500 AS a")
        rows = numbers.selectExpr("a", "a AS b", "IF(a > 4, 0.7D, 0.1D) + sin(a * 1e4) AS label")
        return estimator(task="regression", maxDepth=2, **memory).fit(rows).predictor

    predictor = trained(1, "id")
    assert predictor.feature_importances == {"a": 1, "b": 0}
    assert predictor.model.trees[0].threshold[0] == pytest.approx(4, abs=0.03)
    assert saved(trained(50, "(499999 - id)", localMemoryInMB=0)) == saved(predictor)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"algorithm": "c45"}, {"task": "regression"}, {"impurity": "entropy", "weightCol": "w"}],
    ids=str,
)
def test_a_table_larger_than_the_sample(on_disk, settings):
    frame = large_table(120_000, regression="task" in settings)
    settings = settings | {"maxDepth": 5}
    expected, rows = saved(fit(frame, **settings)), on_disk(frame)
    by_passes = estimator(**settings, localMemoryInMB=0)
    assert saved(by_passes.fit(rows.repartition(7, "shop"))) == expected
    in_tasks = estimator(**settings, localMemoryInMB=1, maxMemoryInMB=1)
    assert saved(in_tasks.fit(rows.orderBy("label", "wide"))) == expected


@pytest.mark.slow
def test_one_row_repeated_many_times(on_disk):
    frame = large_table(15_000)
    frame = pd.concat([frame, frame.iloc[[0] * 200_000]])
    trained = estimator(maxDepth=6).fit(on_disk(frame).repartition(3))
    assert saved(trained) == saved(fit(frame, maxDepth=6))


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "width", "density"), [(300, 5, 0.5), (110_000, 20, 0.1)])
def test_sparse_and_dense_vectors(on_disk, rows, width, density):
    """VectorAssembler makes each row sparse or dense, whichever is smaller."""
    from pyspark.ml.feature import VectorAssembler
    from pyspark.ml.functions import array_to_vector

    random = np.random.default_rng(0)
    x = np.where(random.random((rows, width)) < density, random.normal(size=(rows, width)), 0)
    x[::50] = random.normal(size=x[::50].shape)
    x[::7, 1] = np.nan
    frame = pd.DataFrame(x).add_prefix("feature ")
    names = list(frame)
    frame["label"] = np.nansum(x[:, :4], axis=1) + random.normal(size=rows) / 4 > 0
    plain, table = fit(frame, maxDepth=6), on_disk(frame)
    assembler = VectorAssembler(inputCols=names, outputCol="features", handleInvalid="keep")
    mixed = assembler.transform(table).select("features", "label")
    numbers = functions.array(*(functions.nvl(name, functions.lit(math.nan)) for name in names))
    dense = table.select(array_to_vector(numbers).alias("features"), "label")

    model = estimator(maxDepth=6).fit(mixed.repartition(3))
    assert model.predictor.model.trees == plain.model.trees
    assert saved(estimator(maxDepth=6, localMemoryInMB=1).fit(dense)) == saved(model)
    for vectors in (mixed, dense):
        predictions = model.transform(vectors).select("prediction").toPandas().prediction
        np.testing.assert_array_equal(predictions, plain.predict(frame))


def test_vectors_without_entries_are_zeros(spark):
    rows = [(Vectors.sparse(2, {}), "zero"), (Vectors.sparse(2, {1: -1}), "below")]
    frame = spark.createDataFrame([*rows, (Vectors.dense(0, 1), "above")], ["features", "label"])
    scored = estimator(localMemoryInMB=0).fit(frame).transform(frame)
    assert_df_equality(
        scored.selectExpr("prediction AS label"), frame.select("label"), ignore_nullable=True
    )


@pytest.fixture
def shuffles(monkeypatch):
    """The number of tasks that wrote each shuffle."""
    seen, shuffle = [], SparkPartitions.shuffle

    def watched(self, *arguments):
        seen.append(self.tasks)
        return shuffle(self, *arguments)

    monkeypatch.setattr(SparkPartitions, "shuffle", watched)
    return seen


@pytest.mark.slow
def test_many_tasks_merge_on_the_executors(on_disk, monkeypatch, shuffles):
    monkeypatch.setattr(platform, "cores", lambda spark: 10)
    frame = large_table(120_000, regression=True)
    settings = {"task": "regression", "weightCol": "w", "maxDepth": 2}
    trained = estimator(**settings, localMemoryInMB=0, maxMemoryInMB=0)
    assert saved(trained.fit(on_disk(frame).repartition(10))) == saved(fit(frame, **settings))
    assert shuffles.count(10) >= 4  # the sample, the summary and both levels


def test_each_level_is_one_aggregation(spark, on_disk, caplog):
    rows, context = on_disk(large_table(2000)), spark.sparkContext

    def jobs(depth):
        context.setLocalProperty("spark.jobGroup.id", f"depth {depth}")
        try:
            model = estimator(maxDepth=depth, localMemoryInMB=0).fit(rows)
        finally:
            context.setLocalProperty("spark.jobGroup.id", None)
        assert model.predictor.depth == depth
        context._jsc.sc().listenerBus().waitUntilEmpty()
        return len(context.statusTracker().getJobIdsForGroup(f"depth {depth}"))

    one_level = jobs(1)
    with caplog.at_level(logging.INFO, "dtree_spark"):
        assert jobs(5) == one_level + 4
    levels = [line.partition(":")[0] for line in caplog.messages if line.startswith("level")]
    assert levels == [f"level {depth}" for depth in range(5)]


def test_a_source_that_changes_between_passes_is_refused(spark, monkeypatch):
    def refuse(self, level):
        raise RuntimeError("this platform does not cache")

    rows = spark.range(500).selectExpr("id % 7 AS x", "reflect('java.lang.Math', 'random') AS r")
    monkeypatch.setattr(type(rows), "persist", refuse)
    with pytest.raises(DTreeError, match="gave other rows"):
        estimator(localMemoryInMB=0).fit(rows.selectExpr("x", "double(r) > 0.5 AS label"))


def test_the_twin_of_xxhash64(spark):
    numbers = np.random.default_rng(0).integers(-(2**63), 2**63, 2000).view(float)
    numbers = np.append(numbers, [0.0, -0.0, np.nan, np.inf, -np.inf, 5e-324, 1.0])
    frame = spark.createDataFrame(pa.table({"x": numbers}))
    hashes = [row[0] for row in frame.selectExpr("xxhash64(x)").collect()]
    assert hashing.xxhash64(numbers).tolist() == hashes
