"""The saved tree depends on the set of rows and on nothing else."""

import numpy as np
import pandas as pd
import pytest
from pyspark.ml.linalg import Vectors

from dtree_spark.data import frames
from tests.training import fit, large_table, random_table, saved

KINDS = {
    "id3": {"algorithm": "id3"},
    "c45": {"algorithm": "c45"},
    "gini": {},
    "regression": {"task": "regression"},
    "weighted c45": {"algorithm": "c45", "weightCol": "w"},
    "weighted entropy": {"impurity": "entropy", "weightCol": "w"},
    "weighted regression": {"task": "regression", "weightCol": "w"},
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [1500, 120_000])
def test_row_order_cores_and_memory_do_not_change_the_tree(kind, rows, monkeypatch):
    settings = KINDS[kind] | {"maxDepth": 6}
    frame = large_table(rows, regression="regression" in kind)
    expected = fit(frame, **settings)
    assert expected.depth == 6
    for cores, memory in [
        (1, {"localMemoryInMB": 0}),
        (11, {"localMemoryInMB": 0, "maxMemoryInMB": 1}),
        (3, {"localMemoryInMB": 1, "maxMemoryInMB": 0}),
    ]:
        monkeypatch.setattr(frames, "local_cores", lambda cores=cores: cores)
        shuffled = frame.sample(frac=1, random_state=cores)
        assert saved(fit(shuffled, **settings, **memory)) == saved(expected), memory


@pytest.mark.parametrize("kind", KINDS)
def test_small_nodes_finished_in_tasks_give_the_tree_of_the_passes(kind):
    frame = large_table(600, regression="regression" in kind)
    by_passes = fit(frame, localMemoryInMB=0, **KINDS[kind])
    assert saved(fit(frame, **KINDS[kind])) == saved(by_passes)


def test_a_row_repeated_many_times_does_not_starve_the_sample():
    x = np.concatenate([np.zeros(400_000), np.linspace(1, 2, 3000)])
    frame = pd.DataFrame({"x": x, "label": x > 1.5})
    predictor = fit(frame, maxDepth=1)
    assert predictor.model.trees[0].threshold[0] == pytest.approx(1.5, abs=0.03)
    assert saved(fit(frame[::-1], maxDepth=1)) == saved(predictor)


@pytest.mark.parametrize("algorithm", ["id3", "c45", "cart"])
@pytest.mark.parametrize("density", [0.08, 0.6])
@pytest.mark.parametrize("local", [0, 128])
def test_sparse_and_dense_vectors_give_the_tree_of_plain_columns(algorithm, density, local):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 12)).round(1) * (random.random((400, 12)) < density) + 0.0
    x[:, 3] = random.integers(4, size=400) * (random.random(400) < 0.4)
    x[random.random(x.shape) < 0.02] = np.nan
    label = np.nansum(x[:, :6], axis=1) + random.normal(size=400) / 4 > 0.5
    settings = {"localMemoryInMB": local, "categoricalFeaturesInfo": {3: 4}}
    dense = pd.DataFrame({"features": map(Vectors.dense, x), "label": label})
    sparse = dense.assign(features=[Vectors.sparse(12, np.flatnonzero(v), v[v != 0]) for v in x])
    predictor = fit(dense, algorithm, **settings)
    assert saved(fit(sparse, algorithm, **settings)) == saved(predictor)
    plain = pd.DataFrame(x, columns=predictor.features).assign(label=label)
    of_plain = fit(plain, algorithm, categoricalCols=["feature 3"])
    assert of_plain.model.trees == predictor.model.trees
    np.testing.assert_array_equal(predictor.predict_proba(sparse), of_plain.predict_proba(plain))


@pytest.mark.parametrize("kind", ["id3", "c45", "gini", "regression"])
def test_whole_weights_are_copies_of_rows(kind):
    frame = random_table(3, 200, 0 if kind == "regression" else 3, missing=0.1)
    copies = np.resize([1, 0, 3, 2, 7], len(frame))
    weighted = fit(frame.assign(w=copies), weightCol="w", **KINDS[kind]).nodes()
    repeated = fit(frame.loc[frame.index.repeat(copies)], **KINDS[kind]).nodes()
    assert weighted.test.tolist() == repeated.test.tolist()
    np.testing.assert_allclose(weighted.weight, repeated.weight)


@pytest.mark.parametrize("outlier", [1e9, -1e12])
def test_one_huge_target_does_not_hide_the_others(outlier):
    frame = pd.DataFrame(
        {"x": np.arange(1001) / 2, "label": [1.0] * 500 + [1.25] * 500 + [outlier]}
    )
    predictor = fit(frame, task="regression")
    assert predictor.num_leaves == 3
    np.testing.assert_allclose(predictor.predict(frame), frame.label, rtol=1e-12)


@pytest.mark.parametrize("algorithm", ["id3", "cart"])
@pytest.mark.parametrize(("rows", "bins"), [(3000, 2), (3000, 16), (3000, 300), (120_000, 255)])
def test_binned_thresholds_route_raw_rows_as_training_counted_them(algorithm, rows, bins):
    frame = large_table(rows)
    predictor = fit(frame, algorithm, maxBins=bins, maxDepth=9)
    nodes, tree = predictor.nodes(), predictor.model.trees[0]
    arrived = np.bincount(predictor.leaf(frame), minlength=len(nodes))
    np.testing.assert_array_equal(arrived, np.where(nodes.feature.isna(), nodes.rows, 0))
    thresholds = tree.threshold[(nodes.feature == "wide") & np.isfinite(tree.threshold)]
    assert 0 < len(set(thresholds)) < bins
