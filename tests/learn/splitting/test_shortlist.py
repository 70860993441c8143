"""Dropping features before the search changes no tree."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import SparseVector

from dtree_spark.learn.splitting import choice, shortlist
from tests.training import fit, random_table, saved


def with_and_without(monkeypatch, frame, **settings):
    """Both models, and the share of the features that was left to search."""
    offered, left = [], []

    def watched(counted, features, *others):
        offered.append(features.size)
        for nodes, listed in shortlist.shortlists(counted, features, *others):
            left.append(np.count_nonzero(listed >= 0))
            yield nodes, listed

    def everything(counted, features, *_):
        yield np.arange(len(features)), features

    models = []
    for way in (watched, everything):
        monkeypatch.setattr(choice, "shortlists", way)
        models.append(saved(fit(frame, **settings)))
    return *models, sum(left) / sum(offered)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"impurity": "entropy", "minInstancesPerNode": 4},
        {"minWeightFractionPerNode": 0.01},
        {"maxFeatures": 4, "prune": "auto"},
    ],
)
def test_many_classes(monkeypatch, settings):
    frame, random = random_table(3, 900, classes=30, missing=0.15), np.random.default_rng(3)
    frame = frame.assign(twin=frame.fine, **{f"n{at}": random.normal(size=900) for at in range(4)})
    quick, full, share = with_and_without(monkeypatch, frame, **settings)
    assert quick == full
    assert share < 0.8


def test_sparse_vectors(monkeypatch):
    random = np.random.default_rng(0)
    places = (np.sort(random.choice(200, 4, replace=False)) for _ in range(500))
    vectors = [SparseVector(200, own, random.normal(size=4)) for own in places]
    frame = pd.DataFrame({"features": vectors, "label": [v.values[0] > 0 for v in vectors]})
    quick, full, share = with_and_without(monkeypatch, frame, maxDepth=30)
    assert quick == full
    assert share < 1
