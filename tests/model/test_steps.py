"""Many rows of codes are routed by a table of steps, and few by the splits themselves."""

import numpy as np
import pytest

from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import Training
from dtree_spark.model import router
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.settings.parameters import Settings
from tests.training import random_table


@pytest.mark.parametrize("algorithm", ["cart", "id3"])
@pytest.mark.parametrize(("kind", "highest"), [(np.uint8, 60), (np.uint16, 300)])
def test_both_ways_end_at_the_same_nodes(algorithm, kind, highest):
    frame = random_table(0, 500, missing=0.1, shops=12)
    settings = Settings.of(algorithm=algorithm, maxDepth=3, prune="none")
    training = Training(FrameSource.from_pandas(frame), settings)
    splits = training.table.bins.splits(training.model().trees[0])
    random, rows = np.random.default_rng(0), np.arange(70_000, dtype=np.int32)
    codes = random.integers(training.table.bins.sizes + 2, size=(len(rows), 5)).astype(kind)
    codes[-1] = highest
    cells, starts = FeatureMatrix.dense(codes), random.integers(3, size=len(rows), dtype=np.int32)

    def ends(some):
        return router.route(splits, cells, router.RowAssignments(some, starts[some])).nodes

    assert router._steps(splits, cells, len(rows)) is not None
    assert router._steps(splits, cells, 700) is None
    assert ends(rows).tolist() == np.concatenate([*map(ends, np.split(rows, 100))]).tolist()
