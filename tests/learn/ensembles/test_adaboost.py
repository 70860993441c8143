import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier

import dtree_spark as dt
from dtree_spark.data import frames
from tests.training import fit, random_table, saved


def boosted(frame, **settings):
    return fit(frame, "adaboost", prune=None, **settings)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("depth", "step"), [(1, 1.0), (1, 0.3), (2, 1.0)])
def test_trees_and_weights_agree_with_scikit_learn(classes, weighted, depth, step):
    random = np.random.default_rng(classes)
    x = pd.DataFrame(random.normal(size=(500, 4)).astype(np.float32), columns=list("abcd"))
    y = pd.qcut(x.a * x.b + x.c + random.normal(size=500), classes, labels=False)
    w = random.uniform(0.1, 50, 500) ** weighted
    settings = {"numTrees": 30, "maxDepth": depth, "stepSize": step, "weightCol": "w"}
    ours = boosted(x.assign(label=y, w=w), minInstancesPerNode=5, **settings)
    member = DecisionTreeClassifier(max_depth=depth, min_samples_leaf=5)
    theirs = AdaBoostClassifier(member, n_estimators=30, learning_rate=step, random_state=0).fit(
        x, y, w
    )
    np.testing.assert_allclose(ours.model.aggregation.weights, theirs.estimator_weights_)
    for tree, other in zip(ours.model.trees, theirs.estimators_, strict=True):
        assert tree.feature[0] == other.tree_.feature[0]
        assert tree.threshold[0] == pytest.approx(other.tree_.threshold[0])
    np.testing.assert_array_equal(ours.predict(x), theirs.predict(x))
    np.testing.assert_allclose([*ours.feature_importances.values()], theirs.feature_importances_)


def test_it_is_the_same_wherever_it_grows_and_after_saving(monkeypatch, tmp_path):
    frame, settings = random_table(1, 400, 3, missing=0.1), {"numTrees": 20, "maxDepth": 2}
    expected = boosted(frame, **settings)
    monkeypatch.setattr(frames, "local_cores", lambda: 5)
    assert saved(boosted(frame[::-1], localMemoryInMB=0, **settings)) == saved(expected)
    expected.save(tmp_path / "model.json")
    loaded = dt.load(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.predict_proba(frame), expected.predict_proba(frame))
    np.testing.assert_allclose(loaded.predict_proba(frame).sum(axis=1), 1)


def test_class_weights_are_the_first_rounds_row_weights():
    frame, factors = random_table(1, 300), {"c0": 3.0, "c1": 0.5}
    by_class = boosted(frame, numTrees=8, classWeight=factors)
    by_row = boosted(frame.assign(w=frame.label.map(factors)), numTrees=8, weightCol="w")
    np.testing.assert_allclose(by_class.model.aggregation.weights, by_row.model.aggregation.weights)


def test_a_class_that_is_declared_but_absent_changes_nothing():
    frame = random_table(1, 300)
    declared = frame.assign(label=pd.Categorical(frame.label, ["c0", "c1", "never"]))
    expected = boosted(frame, numTrees=5).model.aggregation.weights
    assert boosted(declared, numTrees=5).model.aggregation.weights == pytest.approx(expected)


def test_a_perfect_tree_ends_it_and_a_useless_one_is_refused():
    frame = pd.DataFrame({"x": [0.5, 1, 2, 3], "label": list("aabb")})
    assert boosted(frame).model.aggregation.weights == (1.0,)
    assert boosted(frame.assign(label="a")).predict({"x": 9}) == "a"
    with pytest.raises(dt.DTreeError, match="no better than chance"):
        boosted(frame.assign(x=1.5))


@pytest.mark.parametrize(("step", "depth"), [(1, 1), (1, 4), (2, 1), (10, 1)])
def test_long_runs_keep_their_weights_finite(step, depth):
    frame = random_table(2, 120).assign(x=np.random.default_rng(0).normal(size=120))
    grown = boosted(frame, numTrees=100, stepSize=step, maxDepth=depth)
    assert all(0 < weight < np.inf for weight in grown.model.aggregation.weights)
    assert [tree.weight[0] for tree in grown.model.trees] == pytest.approx(
        [120] * len(grown.model.trees)
    )
