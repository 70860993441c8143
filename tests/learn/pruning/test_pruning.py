"""Every way of pruning, against scikit-learn or a search through all subtrees."""

import itertools
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dtree_spark import DTreeError, cross_validate, evaluate
from dtree_spark.model import router
from dtree_spark.model.matrix import FeatureMatrix
from tests.training import estimator, fit, random_table, saved

KINDS = {
    "id3": {"algorithm": "id3"},
    "c45": {"algorithm": "c45"},
    "cart": {},
    "regression": {"task": "regression"},
}
CLASSIFIERS = ["id3", "c45", "cart"]
SEEDS = range(4)  # plain, weighted, with missing values, and both


def case(kind, seed, rows=240):
    """A table in whose first two thirds every value occurs, and settings for a small tree."""
    frame = random_table(seed, rows, 0 if kind == "regression" else 3, seed // 2 % 2 / 10, shops=3)
    frame["fine"] = frame.fine.round().clip(-1, 1) + 0.0
    # Weights of a higher mean would be scaled before they count as cases.
    frame["w"] = np.random.default_rng(seed).uniform(0.5, 2.5, rows) if seed % 2 else 1.0
    return frame, KINDS[kind] | {"maxDepth": 3, "weightCol": "w"}


def children(tree, node):
    return range(tree.first_child[node], tree.first_child[node] + tree.child_count[node])


def subtrees(tree, node=0):
    """Each as the set of its tests."""
    yield frozenset()
    if tree.child_count[node]:
        for parts in itertools.product(*(list(subtrees(tree, c)) for c in children(tree, node))):
            yield frozenset({node}).union(*parts)


def leaves_of(tree, tests, root=0):
    return [c for node in tests for c in children(tree, node) if c not in tests] or [root]


def size(predictor, tests):
    """Leaves, the empty ones included."""
    tree = predictor.model.trees[0]
    return len(leaves_of(tree, tests)) + predictor.model.empty_leaves(tree)[list(tests)].sum()


def kept(pruned, whole):
    """The tests of `whole` that `pruned` still has."""

    def paths(predictor):
        nodes, found = predictor.nodes(), []
        for parent, test in zip(nodes.parent, nodes.test, strict=True):
            found.append((*found[parent], test) if parent >= 0 else ())
        return {path: at for at, path in enumerate(found) if nodes.feature[at]}

    numbers = paths(whole)
    return frozenset(numbers[path] for path in paths(pruned))


def training_errors(predictor):
    tree = predictor.model.trees[0]
    if predictor.classes:
        return tree.weight - tree.stats.max(axis=1)
    return tree.weight * tree.impurity


def ends(model, frame):
    """Where the rows end, whole or in parts."""
    columns = [column.encode(pa.array(frame[column.name])) for column in model.features]
    cells = FeatureMatrix.dense(np.column_stack(columns))
    return router.route(
        router.Splits.of(model.trees[0]), cells, router.RowAssignments.at(0, np.arange(len(frame)))
    )


def held_errors(predictor, held, squared=False):
    """For each node, the error of the held-out rows that reach it, and of those that end at it."""
    model, tree = predictor.model, predictor.model.trees[0]
    places, parents = ends(model, held), tree.parents()
    reaching, ending, answers = np.zeros(len(tree)), np.zeros(len(tree)), model.leaf_values(tree)
    labels, weights = held.label.to_numpy(), held.w.to_numpy()
    for row, end, share in zip(places.rows, places.nodes, places.shares(), strict=True):
        truth = np.array(predictor.classes) == labels[row] if predictor.classes else labels[row]
        node = end
        while node >= 0:
            if squared or not predictor.classes:
                error = ((answers[node] - truth) ** 2).sum()
            else:
                error = not truth[answers[node].argmax()]
            reaching[node] += error * share * weights[row]
            ending[node] += error * share * weights[row] * (node == end)
            node = parents[node]
    return reaching, ending


def cheapest(whole, as_leaf, as_split=None, among=None):
    """The smallest subtree of least cost."""
    tree = whole.model.trees[0]
    as_split = np.zeros(len(tree)) if as_split is None else as_split
    costs = {
        tests: as_leaf[leaves_of(tree, tests)].sum() + as_split[list(tests)].sum()
        for tests in among or subtrees(tree)
    }
    least = min(costs.values())
    best = [tests for tests, cost in costs.items() if cost <= least + 1e-9]
    return min(best, key=lambda tests: size(whole, tests))


def top_down(tree, stays, node=0):
    if not tree.child_count[node] or not stays(node):
        return frozenset()
    return frozenset({node}).union(*(top_down(tree, stays, c) for c in children(tree, node)))


@pytest.mark.parametrize("impurity", ["gini", "entropy", "variance"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_cost_complexity_path_is_scikit_learns(impurity, weighted):
    random, regression = np.random.default_rng(0), impurity == "variance"
    x = pd.DataFrame(random.normal(size=(500, 4)).astype(np.float32), columns=list("abcd"))
    y = x.a * x.b + x.c + random.normal(size=500)
    y, w = y if regression else np.digitize(y, [-1, 1]), random.uniform(0.5, 2, 500) ** weighted
    frame, task = x.assign(label=y, w=w), "regression" if regression else "classification"
    ours = {"task": task, "impurity": impurity, "minInstancesPerNode": 12, "weightCol": "w"}
    theirs = DecisionTreeRegressor() if regression else DecisionTreeClassifier(criterion=impurity)
    theirs.set_params(min_samples_leaf=12, random_state=0)
    path, expected = (
        estimator(**ours).pruningPath(frame),
        theirs.cost_complexity_pruning_path(x, y, w),
    )
    distinct = np.append(np.diff(expected.ccp_alphas) > 1e-12, True)
    np.testing.assert_allclose(path.alpha, expected.ccp_alphas[distinct], atol=1e-12)
    np.testing.assert_allclose(path.impurity, expected.impurities[distinct])
    for alpha, leaves in zip(path.alpha[1::4], path.leaves[1::4], strict=True):
        pruned = fit(frame, prune=None, ccpAlpha=alpha, **ours)
        theirs.set_params(ccp_alpha=alpha * (1 + 1e-9)).fit(x, y, w)
        assert pruned.num_leaves == leaves == theirs.get_n_leaves()
        np.testing.assert_allclose(pruned.predict(x), theirs.predict(x))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_cost_complexity_gives_the_cheapest_subtree(kind, seed):
    frame, settings = case(kind, seed)
    whole = fit(frame, **settings)
    tree = whole.model.trees[0]
    for alpha in (0.005, 0.02, 0.05):
        price = alpha * tree.weight[0]
        empty = whole.model.empty_leaves(tree)
        expected = cheapest(whole, tree.weight * tree.impurity + price, empty * price)
        assert kept(fit(frame, prune=None, ccpAlpha=alpha, **settings), whole) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_optimal_pruning_gives_the_best_subtree_of_each_size(kind, seed):
    frame, settings = case(kind, seed)
    whole = fit(frame, **settings)
    sizes = {tests: size(whole, tests) for tests in subtrees(whole.model.trees[0])}
    errors, tree = training_errors(whole), whole.model.trees[0]
    for most in (1, 2, 4, 7, 12, 500):
        best = cheapest(whole, errors, among=[tests for tests in sizes if sizes[tests] <= most])
        found = kept(fit(frame, prune=None, prunedLeaves=most, **settings), whole)
        assert sizes[found] == sizes[best]
        assert errors[leaves_of(tree, found)].sum() == pytest.approx(
            errors[leaves_of(tree, best)].sum()
        )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_minimum_error_pruning_gives_the_least_laplace_error(kind, seed):
    frame, settings = case(kind, seed)
    whole = fit(frame, **settings)
    weight = whole.model.trees[0].weight
    expected = cheapest(whole, weight * (training_errors(whole) + 2) / (weight + 3))
    assert kept(fit(frame, prune="minimum-error", **settings), whole) == expected


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_pessimistic_pruning_follows_quinlans_rule(kind, seed):
    frame, settings = case(kind, seed)
    whole = fit(frame, **settings | {"maxDepth": 6})
    tree, errors = whole.model.trees[0], training_errors(whole) + 0.5

    def stays(node):
        below = errors[leaves_of(tree, top_down(tree, lambda _: True, node))].sum()
        spread = math.sqrt(max(0, below * (tree.weight[node] - below)) / tree.weight[node])
        return errors[node] > below + spread

    pruned = fit(frame, prune="pessimistic", **settings | {"maxDepth": 6})
    assert kept(pruned, whole) == top_down(tree, stays)
    assert 1 < pruned.num_leaves < whole.num_leaves


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_error_based_pruning_follows_the_upper_confidence_limit(kind, seed):
    frame, settings = case(kind, seed)
    settings |= {"maxDepth": 6}
    whole = fit(frame, **settings)
    tree, errors, z = whole.model.trees[0], training_errors(whole), 1.2815515655446004

    def added(n, e):
        if e < 1:
            none = n * (1 - 0.1 ** (1 / n))
            return none + e * (added(n, 1) - none)
        if e + 0.5 >= n:
            return max(n - e, 0)
        f = (e + 0.5) / n
        upper = f + z * z / (2 * n) + z * math.sqrt(f / n - f * f / n + z * z / (4 * n * n))
        return upper / (1 + z * z / n) * n - e

    def prune(node):
        as_leaf = errors[node] + added(tree.weight[node], errors[node])
        below = [prune(child) for child in children(tree, node)]
        cost = sum(cost for cost, _ in below)
        if not below or as_leaf <= cost + 0.1:
            return as_leaf, frozenset()
        return cost, frozenset({node}).union(*(tests for _, tests in below))

    settings |= {"subtreeRaising": False} if kind == "c45" else {}
    assert kept(fit(frame, prune=None, confidenceFactor=0.1, **settings), whole) == prune(0)[1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_critical_value_pruning_keeps_the_way_to_every_strong_test(kind, seed):
    frame, settings = case(kind, seed)
    whole = fit(frame, **settings)
    tree = whole.model.trees[0]
    for value in np.quantile(tree.gain[tree.child_count > 0], [0.3, 0.8, 1]) * 1.000001:
        expected = top_down(tree, lambda node, v=value: tree.gain[tree.reachable([node])].max() > v)
        assert kept(fit(frame, prune=None, criticalValue=value, **settings), whole) == expected


def held_out(kind, seed, **pruning):
    """The tree of the first two thirds, the last third, and the tests that pruning by it keeps."""
    frame, settings = case(kind, seed, 360)
    whole = fit(frame[:240], **settings)
    marked = frame.assign(held=frame.index >= 240)
    return (
        whole,
        frame[240:],
        kept(fit(marked, validationIndicatorCol="held", **settings, **pruning), whole),
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_reduced_error_pruning_gives_the_smallest_subtree_of_least_held_out_error(kind, seed):
    whole, held, found = held_out(kind, seed, prune="reduced-error")
    assert found == cheapest(whole, *held_errors(whole, held))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_validated_split_lowers_the_held_out_error(kind, seed):
    whole, held, found = held_out(kind, seed, validateSplits=True)
    tree, (reaching, ending) = whole.model.trees[0], held_errors(whole, held)
    once_split = [ending[n] + reaching[children(tree, n)].sum() for n in range(len(tree))]
    assert found == top_down(tree, lambda node: once_split[node] < reaching[node] - 1e-9)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["cost-complexity", "critical-value"])
def test_a_strength_is_chosen_by_the_held_out_squared_error(method, kind, seed):
    whole, held, found = held_out(kind, seed, prune=method)
    (frame, settings), tree = case(kind, seed, 360), whole.model.trees[0]
    name, alphas = "criticalValue", np.unique(tree.gain) * 1.000001
    if method == "cost-complexity":
        name, alphas = "ccpAlpha", estimator(**settings).pruningPath(frame[:240]).alpha
    path = [kept(fit(frame[:240], prune=None, **settings, **{name: d}), whole) for d in alphas]
    assert found == cheapest(whole, *held_errors(whole, held, squared=True), among=path)


METHODS = {
    "auto": {"prune": "auto"},
    "auto on a share": {"prune": "auto", "validationFraction": 0.4},
    "reduced-error": {"prune": "reduced-error", "validationFraction": 0.5},
    "critical-value": {"prune": "critical-value"},
    "validated": {"validateSplits": True},
    "validated and sized": {"prune": "optimal", "prunedLeaves": 60, "validateSplits": True},
    "validated and error-based": {"prune": "error-based", "validateSplits": True},
}


@pytest.mark.parametrize(
    ("kind", "method"),
    [(k, m) for k in KINDS for m in METHODS if k != "regression" or "error-based" not in m],
)
def test_the_final_counts_cover_every_row_wherever_it_lies(kind, method):
    frame = random_table(7, 900, 0 if kind == "regression" else 3, missing=0.08, shops=12)
    frame["w"] = np.random.default_rng(0).uniform(0.5, 3, 900)
    settings = KINDS[kind] | METHODS[method] | {"weightCol": "w"}
    predictor = fit(frame, **settings)
    tree, places = predictor.model.trees[0], ends(predictor.model, frame)
    assert len(tree) > 1
    assert not tree.child_count[places.nodes].any()
    truth = pd.get_dummies(frame.label) if predictor.classes else frame[["label"]]
    sums, weights = (
        np.zeros_like(tree.leaf_values()),
        frame.w.to_numpy()[places.rows] * places.shares(),
    )
    np.add.at(sums, places.nodes, truth.to_numpy()[places.rows] * weights[:, None])
    for node in reversed(np.flatnonzero(tree.child_count)):
        sums[node] = sums[children(tree, node)].sum(axis=0)
    stored = tree.stats if predictor.classes else tree.values * tree.weight[:, None]
    np.testing.assert_allclose(stored, sums, atol=1e-6)
    assert tree.rows[0] == 900
    assert saved(fit(frame[::-1], localMemoryInMB=0, **settings)) == saved(predictor)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_auto_ignores_noise_with_thousands_of_categories(task):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=6000), random.integers(2000, size=6000).astype(str)
    label = (x > 0) ^ (random.random(6000) < 0.3)
    frame = pd.DataFrame({"noise": noise, "x": x, "label": label * 1})
    named = {"task": task, "featureCols": ["noise", "x"]}  # else it is taken for an identifier
    assert fit(frame, maxDepth=1, **named).nodes().feature[0] == "noise"
    predictor = fit(frame, prune=None, **named)
    assert predictor.feature_importances["x"] > 0.95
    assert predictor.num_leaves < 6


def test_auto_still_uses_many_categories_that_matter():
    random = np.random.default_rng(0)
    shop = random.integers(300, size=6000)
    label = (shop % 3 == 0) ^ (random.random(6000) < 0.2)
    frame = pd.DataFrame({"x": random.normal(size=6000), "shop": shop.astype(str), "label": label})
    assert fit(frame[:4000], prune=None).score(frame[4000:], label[4000:]) > 0.77


@pytest.mark.parametrize("values", [2, 4])
def test_auto_learns_an_exclusive_or_of_categories(values):
    one, other = np.array(list(itertools.product(range(values), repeat=2)) * 40).T
    frame = pd.DataFrame({"a": one.astype(str), "b": other.astype(str), "label": (one + other) % 2})
    assert fit(frame, prune=None).score(frame, frame.label) == 1


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("method", ["auto", "reduced-error", "critical-value"])
def test_the_units_of_targets_and_weights_do_not_change_the_pruning(method, scale):
    frame = random_table(1, 500, 0).assign(w=np.resize([1, 2.5, 3], 500), held=np.arange(500) > 350)
    settings = {"task": "regression", "prune": method, "weightCol": "w"}
    settings |= {"validationIndicatorCol": "held", "minInstancesPerNode": 5}
    scaled = frame.assign(label=frame.label * scale, w=frame.w / scale)
    assert list(fit(scaled, **settings).nodes().test) == list(fit(frame, **settings).nodes().test)


@pytest.mark.parametrize("algorithm", CLASSIFIERS)
@pytest.mark.parametrize("method", METHODS)
def test_tables_with_nothing_to_learn_give_one_leaf(algorithm, method):
    for frame in ({"x": np.arange(120) / 2, "label": "a"}, {"x": 1.5, "label": [0, 1] * 60}):
        assert fit(pd.DataFrame(frame), algorithm, **METHODS[method]).num_leaves == 1


@pytest.mark.parametrize(
    ("marks", "message"), [(False, "No row is held out"), (True, "No rows are left")]
)
def test_marks_that_leave_one_side_empty_are_refused(marks, message):
    frame = random_table(1, 50).assign(held=marks)
    with pytest.raises(DTreeError, match=message):
        fit(frame, prune="reduced-error", validationIndicatorCol="held")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "label", "figure", "least"),
    [  # half a point below a grid-searched scikit-learn tree
        ("adult", "income", "accuracy", 0.851),
        ("bank_marketing", "y", "accuracy", 0.905),
        ("skin", "skin", "accuracy", 0.9945),
        ("diabetes_130_hospitals", "readmitted", "accuracy", 0.560),
        ("diamonds", "price", "r2", 0.958),
        ("california_housing", "median_house_value", "r2", 0.709),
        ("census_income_kdd", "income", "auc", 0.92),
    ],
)
def test_the_default_tree_generalises(shared, name, label, figure, least):
    frame = pd.read_parquet(shared / "large" / f"{name}.parquet")
    held, task = frame.index % 5 == 4, "regression" if figure == "r2" else "classification"
    predictor = fit(frame[~held], labelCol=label, task=task, prune=None)
    assert evaluate(predictor, frame[held])[figure] >= least


def test_names_and_tickets_do_not_mislead_the_default_tree(shared):
    frame = pd.read_csv(shared / "small" / "titanic.csv")
    assert cross_validate(estimator(labelCol="Survived", prune=None), frame)["accuracy"] >= 0.79
