"""Against Shapley's own formula, over every set of known features."""

import functools
import itertools
import math
import pickle
from dataclasses import replace

import lightgbm
import numpy as np
import pandas as pd
import pytest

import dtree_spark as dt
from dtree_spark.model import packed
from dtree_spark.model.aggregation import LINKS, Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.tree import BLEND, LEAF, STOP, Tree
from dtree_spark.predictor import Predictor
from tests.model.test_router import ORDERED, WIDTH, random_rows, random_tree
from tests.training import fit, random_table


def expectation(tree, values, row, known, node=0):
    if (feature := tree.feature[node]) == LEAF:
        return values[node]
    first, value = tree.first_child[node], row[feature]
    if feature not in known:
        way = BLEND
    elif np.isnan(value):
        way = tree.missing[node]
    elif np.isnan(tree.threshold[node]):
        run = slice(tree.first_listed[node], tree.first_listed[node] + tree.listed_count[node])
        listed = dict(zip(tree.listed[run], tree.listed_branch[run], strict=True))
        way = listed.get(value, tree.otherwise[node])
    else:
        way = int(value > tree.threshold[node])
    if way != BLEND:
        return values[node] if way == STOP else expectation(tree, values, row, known, first + way)
    return sum(
        tree.weight[child] / tree.weight[node] * expectation(tree, values, row, known, child)
        for child in range(first, first + tree.child_count[node])
    )


def shapley(worth, count):
    worth, found = functools.cache(worth), np.zeros(count)
    for order in itertools.permutations(range(count)):
        for at, feature in enumerate(order):
            found[feature] += worth(frozenset(order[: at + 1])) - worth(frozenset(order[:at]))
    return found / math.factorial(count)


def figure(model, row, target, known):
    """The probability, prediction or score that is expected when only some features are known."""
    kind, weights = model.aggregation.kind, model.aggregation.weights or [1] * len(model.trees)
    answers = []
    for tree in model.trees:
        values = model.leaf_values(tree)
        if kind == "vote":
            values = np.eye(values.shape[1])[values.argmax(axis=1)]
        answers.append(expectation(tree, values, row, known))
    if kind != "sum":
        return np.average(answers, 0, weights)[target]
    scores = np.reshape(answers, (-1, len(model.aggregation.base_score))).sum(axis=0)
    return (scores + model.aggregation.base_score)[min(target, len(scores) - 1)]


def regression(trees, width, categorical=(), **parts):
    codes = tuple(range(1, 11))
    features = tuple(
        Column(f"x{at}", "double", codes if at in categorical else None) for at in range(width)
    )
    return Predictor(Model("cart", features, (Column("y"),), tuple(trees), **parts))


def named(matrix):
    return pd.DataFrame(matrix).add_prefix("x")


def odd_rows(count):
    rows = random_table(9, count, missing=0.2, shops=7).drop(columns="label")
    return rows.assign(colour=rows.colour.where(rows.index % 5 > 0, "pink"))


@pytest.mark.parametrize("seed", range(4))
def test_every_kind_of_split_and_stop_is_as_by_brute_force(seed):
    tree = random_tree(seed, splits=25).subtree()
    tree = replace(tree, values=np.random.default_rng(seed).normal(size=(len(tree), 1)))
    model, rows = regression([tree], WIDTH, range(ORDERED, WIDTH)), random_rows(seed)
    found = model.contributions(named(rows))
    for at in range(0, len(rows), 23):
        worth = functools.partial(expectation, tree, tree.values[:, 0], rows[at])
        np.testing.assert_allclose(found.iloc[at], shapley(worth, WIDTH), atol=1e-13)
    total = model.base_value() + found.sum(axis=1)
    np.testing.assert_allclose(total, model.predict(named(rows)), atol=1e-13)


FEW = {"numTrees": 3, "maxDepth": 3}
MODELS = {
    "cart": (dt.CARTClassifier(maxDepth=5, classWeight="balanced"), 3),
    "regression": (dt.CARTRegressor(maxDepth=5), 0),
    "id3": (dt.ID3Classifier(maxDepth=3), 2),
    "c45": (dt.C45Classifier(), 3),
    "forest": (dt.ForestClassifier(**FEW), 3),
    "monotone": (dt.ForestClassifier(**FEW, monotoneConstraints={"fine": 1}), 2),
    "adaboost": (dt.AdaBoostClassifier(**FEW), 3),
    "boosting": (dt.GradientBoostingClassifier(**FEW), 2),
    "softmax": (dt.GradientBoostingClassifier(**FEW, subsamplingRate=0.7), 3),
    "quantile": (dt.GradientBoostingRegressor(**FEW, loss="quantile", quantile=0.8), 0),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_fitted_model_is_as_by_brute_force_and_adds_up(name):
    estimator, classes = MODELS[name]
    predictor = estimator.fit(random_table(1, 300, classes, missing=0.1)).predictor
    model, rows = predictor.model, odd_rows(300)
    tables = [predictor.contributions(rows, target) for target in predictor.classes or [None]]
    assert list(tables[0]) == predictor.features
    for at in range(6):
        row = [column.encode_one(rows[column.name][at]) for column in model.features]
        expected = shapley(functools.partial(figure, model, row, len(tables) - 1), len(row))
        np.testing.assert_allclose(tables[-1].iloc[at], expected, atol=1e-9)
    bases = [predictor.base_value(target) for target in predictor.classes or [None]]
    totals = np.column_stack([table.sum(axis=1) for table in tables]) + bases
    if model.aggregation.link == "logit":
        np.testing.assert_array_equal(totals[:, 0], -totals[:, 1])
        totals = totals[:, 1]
    answers = predictor.predict_proba(rows) if classes else predictor.predict(rows)[:, None]
    np.testing.assert_allclose(LINKS[model.aggregation.link](totals), answers, atol=1e-9)


def from_lightgbm(root):
    nodes = [root]
    for node in nodes:
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
    tree, size = replace(Tree.leaves(len(nodes), 0), values=np.zeros((len(nodes), 1))), 1
    for at, node in enumerate(nodes):
        tree.weight[at] = node.get("leaf_count") or node["internal_count"]
        tree.values[at] = node.get("leaf_value", 0)
        if "threshold" in node:
            tree.feature[at], tree.threshold[at] = node["split_feature"], node["threshold"]
            tree.missing[at] = not node["default_left"]
            tree.first_child[at], tree.child_count[at], size = size, 2, size + 2
    return tree


def test_lightgbms_trees_get_lightgbms_values():
    random = np.random.default_rng(0)
    x = random.normal(size=(1000, 12))
    y = np.sin(x).sum(axis=1) + x[:, 0] * x[:, 1]
    x[random.random(x.shape) < 0.1] = np.nan
    settings = {"num_leaves": 60, "min_data_in_leaf": 3, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(x, y), 5)
    trees = [from_lightgbm(tree["tree_structure"]) for tree in booster.dump_model()["tree_info"]]
    model = regression(trees, 12, aggregation=Aggregation("sum", None, (0.0,)))
    expected = booster.predict(x, pred_contrib=True, num_threads=1)
    np.testing.assert_allclose(model.contributions(named(x)), expected[:, :-1], atol=1e-12)
    assert model.base_value() == pytest.approx(expected[0, -1], abs=1e-12)


def test_a_large_offset_costs_no_digits():
    rows = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    model = fit(rows.assign(label=2e10 + 4 * rows.a * rows.b), task="regression")
    assert model.base_value() == 20_000_000_001
    expected = [[-0.5, -0.5], [-1.5, 0.5], [0.5, -1.5], [1.5, 1.5]]
    np.testing.assert_allclose(model.contributions(rows), expected, atol=1e-14)


def chain(depth, width, share):
    """Each split sends a part of its cover left, to a leaf."""
    tree = replace(Tree.leaves(2 * depth + 1, 0), values=np.zeros((2 * depth + 1, 1)))
    splits, steps = np.arange(0, 2 * depth, 2), np.arange(depth)
    tree.feature[splits], tree.threshold[splits] = steps % width, steps // width
    tree.first_child[splits], tree.child_count[splits], tree.missing[splits] = splits + 1, 2, BLEND
    tree.weight[::2] = (1 - share) ** np.arange(depth + 1)
    tree.weight[1::2] = tree.weight[splits] * share
    return tree


@pytest.mark.parametrize(("depth", "width"), [(150, 150), (3000, 3)])
def test_deep_paths_add_up(depth, width):
    tree, random = chain(depth, width, 0.02), np.random.default_rng(0)
    tree.values[:, 0] = random.normal(size=len(tree))
    rows = random.uniform(-0.01, 1, (40, width)) * (depth // width)
    rows[random.random(rows.shape) < 0.05] = np.nan
    model = regression([tree], width)
    total = model.base_value() + model.contributions(named(rows)).sum(axis=1, skipna=False)
    np.testing.assert_allclose(total, model.predict(named(rows)), atol=1e-11)


def test_features_that_act_alike_share_alike_on_a_deep_path():
    tree = chain(101, 101, 0.5)
    tree.values[-1] = 1
    found = regression([tree], 101).contributions(named(np.ones((1, 101))))
    np.testing.assert_allclose(found, 1 / 101, rtol=1e-11)


def test_a_branch_without_cover_counts_only_for_the_rows_that_take_it():
    tree = chain(2, 2, 1.0)
    tree.values[:, 0] = 0, 1, 0, 3, 7
    model, rows = regression([tree], 2), named([[0, 0], [1, 0], [1, 1]])
    assert model.base_value() == 1
    np.testing.assert_allclose(model.contributions(rows), [[0, 0], [3, -1], [5, 1]], atol=1e-14)


def test_a_rows_values_do_not_depend_on_its_company_or_on_packing(monkeypatch):
    model = dt.ForestRegressor(**FEW).fit(random_table(1, 300, 0, missing=0.1)).predictor
    rows = odd_rows(300).set_axis(range(1000, 700, -1))
    whole = model.contributions(rows)
    assert whole.index.equals(rows.index)
    assert model.contributions(rows[7:140]).equals(whole[7:140])
    assert model.contributions(rows.iloc[5]).iloc[0].tolist() == whole.iloc[5].tolist()
    assert model.contributions(rows[:0]).shape == (0, 5)
    monkeypatch.setattr(packed, "_WORTH_PACKING", 0)
    shipped = pickle.loads(pickle.dumps(packed.for_executors(model.model)))
    assert Predictor(shipped).contributions(rows).equals(whole)


def test_a_single_leaf_has_only_a_base_value():
    model = fit(pd.DataFrame({"x": [1] * 4, "label": list("abbb")}))
    assert model.base_value() == 0.75
    assert model.contributions([{"x": 1}]).to_dict("list") == {"x": [0]}


def test_the_class_and_the_label_must_be_clear():
    rows = random_table(1, 100, 3)
    model = fit(rows.assign(other=rows.fine > 0), labelCols=["label", "other"], maxDepth=3)
    with pytest.raises(dt.DTreeError, match="Name one of them"):
        model.base_value()
    with pytest.raises(dt.DTreeError, match="Give one of"):
        model.contributions(rows, label="label")
    total = model.base_value(label="other") + model.contributions(rows, label="other").sum(axis=1)
    np.testing.assert_allclose(total, model.predict_proba(rows)[1][:, 1], atol=1e-13)


def test_a_tree_without_training_weights_is_refused():
    tree = chain(2, 2, 0.5)
    with pytest.raises(dt.DTreeError, match=r"pyspark\.mllib"):
        regression([replace(tree, weight=0 * tree.weight)], 2).base_value()
