import gc
import sys

import pytest

from dtree_spark.data import roles
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark import platform
from dtree_spark.spark.dataframes.partitions import SparkPartitions
from dtree_spark.spark.dataframes.scope import Scope
from dtree_spark.spark.opening import open_table


@pytest.fixture
def batches_of(spark):
    def partitions(frame, light_rows=False):
        return SparkPartitions(frame, iter, 1, 1, Scope(spark), light_rows)

    with platform.restore_properties(spark):
        yield partitions


def test_heavy_rows_reach_python_a_few_at_a_time(spark, batches_of):
    frame = spark.range(0, 12, 1, 1).selectExpr("repeat('x', 1100000) || id AS text")
    assert batches_of(frame).run(lambda batches: map(len, batches)) == [2] * 6


def test_light_rows_are_counted_unless_the_session_says_otherwise(spark, batches_of, configure):
    rows = batches_of(spark.range(0, 10_000, 1, 1).selectExpr("array_repeat(id, 99)"), True)
    assert rows.run(lambda batches: map(len, batches)) == [8192, 1808]
    configure("spark.sql.execution.arrow.maxRecordsPerBatch", "5000")
    assert rows.run(lambda batches: map(len, batches)) == [5000, 5000]


@pytest.mark.parametrize(("length", "is_weighed"), [(400, False), (40_000, True)])
def test_only_long_texts_are_weighed(spark, length, is_weighed):
    text = f"repeat('x', IF(id < 100, {length}, 400)) AS text"
    with open_table(spark.range(0, 8192, 1, 1).selectExpr(text, "id % 2 AS label")) as source:
        assigned = roles.assign(source.columns, Settings.of(), source.vector_features)
        source.count(assigned)
        heights = source.batches(assigned).run(lambda rows: [len(b.coded[0]) for b in rows])
    assert (heights != [8192]) == is_weighed


def test_a_reused_worker_has_little_to_collect(spark, batches_of):
    rows = batches_of(spark.range(0, 1, 1, 1))

    def frozen_share(_):
        return [gc.get_freeze_count() / len(gc.get_objects())]

    assert max(rows.run(frozen_share)[0] for _ in range(6)) > 5


def test_local_workers_run_this_python_when_none_was_chosen(spark, batches_of, monkeypatch):
    monkeypatch.delenv("PYSPARK_PYTHON")
    monkeypatch.setenv("PATH", "/usr/bin")
    monkeypatch.setattr(spark.sparkContext, "pythonExec", "a-python-without-the-package")
    assert batches_of(spark.range(0, 1, 1, 1)).run(lambda _: [sys.prefix]) == [sys.prefix]
    assert spark.sparkContext.pythonExec == "a-python-without-the-package"
