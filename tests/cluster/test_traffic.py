"""With 2,000 partitions, what reaches the driver is bounded by maxMemoryInMB."""

import pickle
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.partitions import LocalPartitions
from dtree_spark.learn.fit import Training
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark.dataframes import partitions
from tests.training import estimator, fit, large_table, saved

pytestmark = pytest.mark.slow
SETTINGS = {"maxDepth": 3, "maxBins": 255, "maxMemoryInMB": 1, "localMemoryInMB": 0}


def test_two_thousand_partitions_of_a_dataframe(spark, monkeypatch):
    received, jobs, load = Counter(), [], partitions.load
    describe = partitions.SparkPartitions.describe

    def described(self, activity):
        jobs.append(activity)
        describe(self, activity)

    def counted(cell):
        received[jobs[-1]] += len(cell)
        return load(cell)

    def traffic(count):
        received.clear()
        columns = "sin(id) AS x", "cos(id * 7) AS y", "sin(id) + sin(id * id) > 0 AS label"
        rows = spark.range(110_000, numPartitions=count).selectExpr(*columns)
        return saved(estimator(**SETTINGS).fit(rows)), dict(received)

    monkeypatch.setattr(partitions.SparkPartitions, "describe", described)
    monkeypatch.setattr(partitions, "load", counted)
    (model, few), (same_model, many) = traffic(2), traffic(2000)
    assert same_model == model
    assert many == pytest.approx(few, rel=0.01)
    assert 0 < max(size for job, size in many.items() if job.startswith("level")) <= 1 << 20


def test_two_thousand_tasks():
    """As on 2,000 cores. Spark and this process share the code that decides where to merge."""
    frame, received = large_table(20_000), []
    training = Training(FrameSource.from_pandas(frame), Settings.of(prune="none", **SETTINGS))

    class Cluster(LocalPartitions):
        def run(self, task):
            results = super().run(task)
            received.append(len(pickle.dumps(results)))
            return results

        def with_state(self, history):
            return Cluster(self.parts, 1, super().with_state(history).convert)

        def shuffle(self, task, buckets):
            return Cluster(
                LocalPartitions(self.parts, 1, self.convert).shuffle(task, buckets).parts, 1
            )

    whole = Block.stack(training.table.blocks.run(list))
    blocks = [
        whole.take(rows)._replace(fingerprint=0) for rows in np.split(np.arange(20_000), 2000)
    ]
    blocks[0] = blocks[0]._replace(fingerprint=whole.fingerprint)
    table = replace(training.table, blocks=Cluster([[block] for block in blocks], 1))
    training.trainer = replace(training.trainer, table=table)
    assert training.model().trees == fit(frame, maxDepth=3, maxBins=255).model.trees
    assert len(received) == 3
    assert max(received) <= 1 << 20
