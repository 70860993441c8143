"""The rules that stop growth, and the settings that scikit-learn's and MLlib's users expect."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import dtree_spark as dt
from dtree_spark.settings.parameters import Settings
from tests.learn.pruning.test_pruning import (
    CLASSIFIERS,
    KINDS,
    SEEDS,
    case,
    children,
    kept,
    top_down,
)
from tests.training import fit, random_table, saved

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(600, 5)).astype(np.float32), columns=list("abcde"))
Y = X.a * X.b + X.c + RANDOM.normal(size=600)
W = RANDOM.uniform(0.2, 4, 600)
CLASSES = np.digitize(Y, [-1.5, 0])


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"maxLeafNodes": 2}, {"max_leaf_nodes": 2}),
        ({"maxLeafNodes": 17}, {"max_leaf_nodes": 17}),
        ({"maxLeafNodes": 12, "maxDepth": 4}, {"max_leaf_nodes": 12, "max_depth": 4}),
        ({"minInstancesPerSplit": 70}, {"min_samples_split": 70}),
        ({"minWeightFractionPerNode": 0.04}, {"min_weight_fraction_leaf": 0.04}),
    ],
    ids=str,
)
def test_stopping_agrees_with_scikit_learn(task, ours, theirs):
    regression = task == "regression"
    y, kind = (Y, DecisionTreeRegressor) if regression else (CLASSES, DecisionTreeClassifier)
    predictor = fit(X.assign(label=y, w=W), task=task, weightCol="w", **ours)
    expected = kind(random_state=0, **theirs).fit(X, y, W)
    assert predictor.num_leaves == expected.get_n_leaves()
    np.testing.assert_allclose(predictor.predict(X), expected.predict(X))


@pytest.mark.parametrize("weights", ["balanced", {0: 5.0, 2: 0.5}], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
def test_class_weights_agree_with_scikit_learn(weights, weighted):
    w = W if weighted else np.ones(600)
    frame = X.assign(label=CLASSES, w=w)
    settings = {"weightCol": "w"} if weighted else {"dropCols": ["w"]}
    predictor = fit(frame, classWeight=weights, minWeightFractionPerNode=0.05, **settings)
    if weights == "balanced":  # by the classes' weights, not their rows
        weights = dict(enumerate(w.sum() / np.bincount(CLASSES, w) / 3))
    theirs = DecisionTreeClassifier(class_weight=weights, min_weight_fraction_leaf=0.05)
    # scikit-learn breaks ties by its seed.
    trees = (theirs.set_params(random_state=seed).fit(X, CLASSES, w) for seed in range(20))
    assert any(np.allclose(predictor.predict_proba(X), tree.predict_proba(X)) for tree in trees)


@pytest.mark.parametrize("prune", ["none", "error-based", "pessimistic", "minimum-error"])
@pytest.mark.parametrize("algorithm", CLASSIFIERS)
@pytest.mark.parametrize("factors", [(3.0, 1.0), (0.25, 1.0), (0.1, 0.2)], ids=str)
def test_class_weights_are_row_weights(algorithm, prune, factors):
    frame, factors = (
        random_table(1, 300, missing=0.1),
        dict(zip(["c0", "c1"], factors, strict=True)),
    )
    by_class = fit(frame, algorithm, prune=prune, classWeight=factors)
    by_row = fit(frame.assign(w=frame.label.map(factors)), algorithm, prune=prune, weightCol="w")
    assert by_class.num_leaves == by_row.num_leaves
    np.testing.assert_allclose(by_class.predict_proba(frame), by_row.predict_proba(frame))


@pytest.mark.parametrize("impurity", ["gini", "entropy", "variance"])
def test_several_outputs_agree_with_scikit_learn(impurity):
    regression = impurity == "variance"
    y = np.c_[Y, 3 * X.d + 10] if regression else np.c_[CLASSES, X.d + X.a > 0]
    settings = {"task": "regression" if regression else "classification", "impurity": impurity}
    settings |= {"labelCols": ["p", "q"], "weightCol": "w", "minInstancesPerNode": 15}
    predictor = fit(X.assign(p=y[:, 0], q=y[:, 1], w=W), prune=None, ccpAlpha=0.004, **settings)
    expected = DecisionTreeRegressor() if regression else DecisionTreeClassifier(criterion=impurity)
    expected.set_params(random_state=0, min_samples_leaf=15, ccp_alpha=0.004).fit(X, y, W)
    assert predictor.num_leaves == expected.get_n_leaves() > 4
    np.testing.assert_allclose(predictor.predict(X), expected.predict(X))
    np.testing.assert_allclose(
        [*predictor.feature_importances.values()], expected.feature_importances_
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_stopped_tree_is_the_top_of_the_whole_one(kind, seed):
    frame, settings = case(kind, seed)
    settings |= {"maxDepth": 6}
    whole = fit(frame, **settings)
    tree = whole.model.trees[0]
    rules = [({"minInstancesPerSplit": 30}, tree.rows >= 30)]
    if whole.classes:
        rules.append(({"minPurity": 0.75}, tree.stats.max(axis=1) / tree.weight < 0.75))
    for rule, splits in rules:
        found, expected = kept(fit(frame, **settings, **rule), whole), top_down(tree, splits.item)
        # C4.5 also collapses what no longer lowers the training error.
        assert found <= expected if kind == "c45" else found == expected
        assert 0 < len(found) < (tree.child_count > 0).sum()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_max_leaf_nodes_takes_the_best_split_that_fits(kind, seed):
    frame, settings = case(kind, seed)
    whole = fit(frame, **settings | {"maxDepth": None})
    tree = whole.model.trees[0]
    added = tree.child_count + whole.model.empty_leaves(tree) - 1
    tests, frontier, room = set(), {0}, 9 - 1
    while fitting := [node for node in frontier if 0 < added[node] <= room]:
        best = max(fitting, key=lambda node: tree.gain[node] * tree.weight[node])
        tests, room = tests | {best}, room - added[best]
        frontier ^= {best, *children(tree, best)}
    stopped = fit(frame, **settings | {"maxDepth": None, "maxLeafNodes": 9})
    assert (kept(stopped, whole), stopped.num_leaves) == (tests, 9 - room)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_two_branches_of_each_test_have_the_least_weight(kind, seed):
    frame, settings = case(kind, seed)
    tree = fit(frame, **settings | {"maxDepth": None}, minWeightFractionPerNode=0.08).model.trees[0]
    seconds = [
        np.sort(tree.weight[children(tree, n)])[-2] for n in np.flatnonzero(tree.child_count)
    ]
    assert 0.08 - 1e-9 <= min(seconds) / frame.w.sum() < 0.2


@pytest.mark.parametrize("algorithm", ["cart", "id3", "forest", "adaboost"])
def test_thresholds_divide_the_probabilities(algorithm):
    frame, settings = random_table(1, 300, 3), {"prune": None, "maxDepth": 2}
    settings |= {"numTrees": 8} if algorithm in ("forest", "adaboost") else {}
    plain = fit(frame, algorithm, **settings)
    shifted = fit(frame, algorithm, thresholds=[0.6, 0.1, 0.3], **settings)
    np.testing.assert_array_equal(shifted.predict_proba(frame), plain.predict_proba(frame))
    best = (plain.predict_proba(frame) / [0.6, 0.1, 0.3]).argmax(axis=1)
    assert list(shifted.predict(frame)) == [f"c{at}" for at in best] != list(plain.predict(frame))


@pytest.mark.parametrize(("wanted", "drawn"), [(1, 1), (2, 2), (0.6, 3), (1.0, 5), ("sqrt", 3)])
def test_max_features_draws_so_many_at_each_node(wanted, drawn):
    frame = X.assign(label=X.a > 0)
    seeds = range(60)
    roots = [fit(frame, maxFeatures=wanted, maxDepth=1, seed=s).nodes().feature[0] for s in seeds]
    assert roots.count("a") / 60 == pytest.approx(drawn / 5, abs=0.16)


def test_a_node_draws_again_when_its_features_are_constant():
    frame = X.assign(b=1.5, c=1.5, d=1.5, e=1.5, label=CLASSES)
    assert fit(frame, maxFeatures=1).score(frame, CLASSES) == 1


@pytest.mark.parametrize("settings", [{"splitter": "random"}, {"maxFeatures": 2}], ids=str)
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_random_tree_fits_its_rows_and_depends_on_the_seed_alone(settings, task):
    frame = random_table(1, 300, 0 if task == "regression" else 3, missing=0.1).assign(x=X.a[:300])
    predictor = fit(frame, task=task, **settings)
    assert predictor.score(frame, frame.label) == pytest.approx(1)
    assert saved(fit(frame[::-1], task=task, localMemoryInMB=0, **settings)) == saved(predictor)
    assert fit(frame, task=task, seed=2, **settings).model.trees != predictor.model.trees


def test_random_cuts_cover_the_range():
    frame = pd.DataFrame({"x": np.arange(100) + 0.25, "label": np.arange(100) > 50})
    trees = [fit(frame, splitter="random", maxDepth=1, seed=s).model.trees[0] for s in range(80)]
    assert np.histogram([tree.threshold[0] for tree in trees], 4, (0, 100))[0].min() >= 10


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (dt.ID3Classifier, {"impurity": "gini"}, "does not apply to id3"),
        (dt.C45Classifier, {"maxFeatures": 2}, "does not apply to c45"),
        (dt.C45Classifier, {"labelCols": ["a", "b"]}, "does not apply to c45"),
        (dt.C45Classifier, {"prune": "none", "confidenceFactor": 0.1}, "belongs to error-based"),
        (dt.CARTClassifier, {"subtreeRaising": False}, "only to c45"),
        (dt.CARTClassifier, {"numTrees": 5}, "only to forest, adaboost"),
        (dt.CARTClassifier, {"ccpAlpha": 0.1, "prunedLeaves": 4}, "belongs to optimal"),
        (dt.CARTClassifier, {"prune": "auto", "ccpAlpha": 0.1}, "belongs to cost-complexity"),
        (dt.CARTClassifier, {"prune": "optimal"}, "Set prunedLeaves"),
        (dt.CARTClassifier, {"ccpAlpha": 0.1, "validationFraction": 0.2}, "needs none"),
        (
            dt.CARTClassifier,
            {"validationFraction": 0.2, "validationIndicatorCol": "v"},
            "contradict",
        ),
        (dt.CARTClassifier, {"labelCols": ["a", "b"], "classWeight": "balanced"}, "contradict"),
        (dt.CARTClassifier, {"maxFeatures": 1.5}, "cannot draw"),
        (dt.CARTClassifier, {"maxFeatures": 0}, "cannot draw"),
        (dt.CARTClassifier, {"maxFeatures": "half"}, "cannot draw"),
        (dt.CARTClassifier, {"classWeight": "even"}, "classWeight cannot be"),
        (dt.CARTClassifier, {"thresholds": [0, 0]}, "At most one"),
        (dt.CARTRegressor, {"prune": "pessimistic"}, "does not apply to regression"),
        (dt.CARTRegressor, {"classWeight": "balanced"}, "does not apply to cart regression"),
        (dt.CARTRegressor, {"minPurity": 0.9}, "does not apply to cart regression"),
        (dt.CARTRegressor, {"impurity": "gini"}, "Use variance"),
        (dt.ForestClassifier, {"prune": "auto"}, "does not apply to forest"),
        (dt.ForestClassifier, {"maxFeatures": 2}, "does not apply to forest"),
        (dt.ForestRegressor, {"stepSize": 0.5}, "only to adaboost"),
        (dt.AdaBoostClassifier, {"bootstrap": False}, "only to forest"),
    ],
)
def test_a_setting_that_does_not_apply_or_contradicts_is_refused(estimator, settings, message):
    with pytest.raises(dt.DTreeError, match=message):
        estimator(**settings)
    with pytest.raises(dt.DTreeError, match=message):
        Settings.of(**estimator._kind, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"thresholds": [1, 2, 3]}, "each of the 2 classes"),
        ({"classWeight": {"C0": 2}}, "Use 'c0'"),
    ],
)
def test_a_setting_that_does_not_fit_the_classes_is_refused(settings, message):
    with pytest.raises(dt.DTreeError, match=message):
        fit(random_table(1, 50), **settings)
