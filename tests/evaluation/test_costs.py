"""Costs in training, in pruning and on a fitted model."""

import datetime
import functools

import numpy as np
import pandas as pd
import pytest

import dtree_spark as dt
from dtree_spark.model.saving import file
from dtree_spark.spark.fitted import TreeModel
from tests.training import estimator, fit, random_table

FRAUD = pd.DataFrame({"x": 1.0, "label": ["ok"] * 80 + ["fraud"] * 20})
THREE = random_table(1, 600, 3, missing=0.05)
COSTS = {"c0": {"c1": 6, "c2": 0.5}, "c2": {"c0": 9, "c2": 0.25}}
MATRIX = np.array([[0, 6, 0.5], [1, 0, 1], [9, 1, 0.25]])
ENSEMBLES = ["forest", "adaboost", "boosting"]


def learner(algorithm, **settings):
    few = {"numTrees": 3} if algorithm in ENSEMBLES else {}
    return estimator(algorithm, **{"prune": None} | few | settings)


def cost_of(predictor, frame):
    truth, predicted = (
        pd.Index(predictor.classes).get_indexer(each)
        for each in (frame.label, predictor.predict(frame))
    )
    return MATRIX[truth, predicted]


@pytest.mark.parametrize("algorithm", ["cart", "id3", "c45", "rules", "forest", "boosting"])
def test_costs_are_the_right_way_round(algorithm):
    tree = learner(algorithm, costs={"fraud": {"ok": 10}, "ok": {"fraud": 1}})
    predictor = tree.fit(FRAUD).predictor
    assert predictor.predict({"x": 1}) == "fraud"
    assert predictor.predict_proba({"x": 1})[0] == pytest.approx(0.2, abs=0.05)
    assert dt.evaluate(predictor, FRAUD)["cost"] == dt.cross_validate(tree, FRAUD, 5)["cost"] == 0.8


@pytest.mark.parametrize("algorithm", ["cart", "id3", *ENSEMBLES])
def test_the_least_expected_cost_wins_and_probabilities_stay(algorithm):
    settings = {"maxDepth": 2, "weightCol": "w"} | (
        {"prune": "none"} if algorithm == "cart" else {}
    )
    frame = THREE.assign(w=THREE.index % 5 + 0.37)
    plain = learner(algorithm, **settings).fit(frame).predictor
    costly = learner(algorithm, costs=COSTS, **settings).fit(frame).predictor
    costly = dt.Predictor(file.loads(file.dumps(costly.model), "model"))
    shares = plain.predict_proba(frame)
    np.testing.assert_array_equal(costly.predict_proba(frame), shares)
    expected = np.array(plain.classes)[(shares @ MATRIX).argmin(axis=1)].tolist()
    assert costly.predict(frame).tolist() == expected != plain.predict(frame).tolist()
    assert plain.with_decision(costs=COSTS).predict(frame).tolist() == expected
    result = dt.evaluate(costly, frame)
    assert result["cost"] == pytest.approx(np.average(cost_of(costly, frame), weights=frame.w))
    assert result["costs"] == MATRIX.tolist()
    assert "Cost per row" in str(result)


@pytest.mark.parametrize(
    "prune", ["auto", "error-based", "pessimistic", "minimum-error", "reduced-error"]
)
@pytest.mark.parametrize("algorithm", ["c45", "cart"])
def test_pruning_keeps_what_the_costs_decide_differently_and_only_that(algorithm, prune):
    rates = np.repeat([1, 20, 30], 800)
    frame = pd.DataFrame({"x": rates * 1.0, "label": np.arange(2400) % 100 < rates})
    predictor = fit(frame, algorithm, prune=prune, costs={True: {False: 16}})
    assert predictor.predict([{"x": 1}, {"x": 20}, {"x": 30}]).tolist() == [False, True, True]
    assert predictor.num_leaves == 2


def test_optimal_and_cost_complexity_pruning_find_the_subtrees_of_least_cost():
    (tree,) = fit(THREE, maxDepth=4).model.trees

    @functools.cache
    def least(node, leaves):
        as_leaf, first = (tree.stats[node] @ MATRIX).min(), tree.first_child[node]
        shares = range(1, leaves) if tree.child_count[node] else ()
        return min([as_leaf, *(least(first, n) + least(first + 1, leaves - n) for n in shares)])

    for leaves in (2, 4, 7):
        pruned = fit(THREE, maxDepth=4, prune="optimal", prunedLeaves=leaves, costs=COSTS)
        assert cost_of(pruned, THREE).sum() == least(0, leaves)
    for alpha in (0.001, 0.02):
        pruned = fit(THREE, maxDepth=4, prune=None, ccpAlpha=alpha, costs=COSTS)
        price = alpha * len(THREE)
        best = min(least(0, leaves) + price * leaves for leaves in range(1, 17))
        assert cost_of(pruned, THREE).sum() + price * pruned.num_leaves == pytest.approx(best)


@pytest.mark.parametrize("algorithm", ["c45", "cart"])
def test_neither_the_unit_of_costs_nor_the_rows_places_change_the_tree(algorithm):
    def trees(frame, unit, **settings):
        costs = {f"c{a}": {f"c{p}": MATRIX[a, p] * unit for p in range(3)} for a in range(3)}
        return fit(frame, algorithm, prune=None, maxDepth=5, costs=costs, **settings).model.trees

    assert trees(THREE, 1) == trees(THREE[::-1], 1024, localMemoryInMB=0)


def test_the_last_decision_set_on_a_model_holds():
    model = dt.CARTClassifier(thresholds=[0.1, 0.9]).fit(FRAUD)

    def outcome():
        result = dt.evaluate(model, FRAUD)
        return model.transform(FRAUD).prediction[0], result["cost"]

    assert outcome() == ("fraud", 0.8)
    model.setCosts({"fraud": {"ok": 3}})
    assert outcome() == ("ok", 0.6)
    model.setCosts({"fraud": {"ok": 10}}).setThresholds([0.5, 0.5])
    assert outcome() == ("ok", 2)
    assert TreeModel(model.predictor).getCosts() == {"fraud": {"ok": 10}}
    model.setThresholds(None)
    assert outcome() == ("fraud", 0.8)
    model.setCosts(None)
    assert outcome() == ("ok", 0.2)


@pytest.mark.parametrize(
    "classes",
    [(False, True), (3, 7), (1.0, 2.0), (b"a", b"b"), (datetime.date.min, datetime.date.max)],
    ids=str,
)
def test_classes_of_any_type_take_costs(classes):
    frame = FRAUD.assign(label=[classes[0]] * 80 + [classes[1]] * 20)
    predictor = dt.CARTClassifier(costs={classes[1]: {classes[0]: 10}}).fit(frame).predictor
    assert TreeModel(predictor).predictor.predict({"x": 1}) == classes[1]


def test_the_evaluator_charges_the_models_costs_or_its_own():
    model = dt.CARTClassifier(costs={"fraud": {"ok": 3}}).fit(FRAUD)
    evaluator = dt.TreeEvaluator(metricName="cost")
    assert (evaluator.evaluate(model.transform(FRAUD)), evaluator.isLargerBetter()) == (0.6, False)
    bare = model.setProbabilityCol("").transform(FRAUD)
    with pytest.raises(dt.DTreeError, match="its costs are unknown"):
        evaluator.evaluate(bare)
    assert evaluator.setCosts({"fraud": {"ok": 5}}).evaluate(bare) == 1


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ({"costs": {"fraud": 20}}, "Give {actual: {predicted: cost}}"),
        ({"costs": [[0, 1], [1, 0]]}, "Give {actual: {predicted: cost}}"),
        ({"costs": {"fraud": {"ok": -1}}}, "cannot cost -1"),
        ({"costs": {"fraud": {"ok": float("nan")}}}, "cannot cost nan"),
        ({"costs": {"Fraud": {"ok": 2}}}, "Use one of 'fraud', 'ok'"),
        ({"costs": {"fraud": {"fine": 2}}}, "costs names 'fine'"),
        ({"costs": {"ok": {"fraud": 2}}, "thresholds": [1, 1]}, "contradict"),
        ({"thresholds": 0.2}, "thresholds cannot be 0.2"),
        ({"thresholds": [0.2, float("inf")]}, "thresholds cannot be"),
    ],
)
def test_a_wrong_decision_is_refused_before_and_after_fitting(decision, message):
    with pytest.raises(dt.DTreeError, match=message):
        dt.CARTClassifier(**decision).fit(FRAUD)
    with pytest.raises(dt.DTreeError, match=message):
        fit(FRAUD).with_decision(**decision)


def test_costs_need_one_label_of_classes():
    with pytest.raises(dt.DTreeError, match="does not apply to cart regression"):
        dt.CARTRegressor(costs={})
    with pytest.raises(dt.DTreeError, match="predicts a number"):
        dt.CARTRegressor().fit(FRAUD.assign(label=1.5)).setCosts({})
    with pytest.raises(dt.DTreeError, match="predicts several labels"):
        fit(FRAUD.assign(b="b"), labelCols=["label", "b"]).with_decision(costs={})
