"""Tuning gives the figures of separate cross-validations, and the models of separate fits."""

import logging
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk

import dtree_spark as dt
from dtree_spark.learn.growing.trainer import Trainer
from tests.training import random_table, saved

CLASSES, NUMBERS = random_table(1, 300, 3, missing=0.05), random_table(2, 300, 0)


@pytest.mark.parametrize(
    ("estimator", "grid", "metric"),
    [
        (
            dt.CARTClassifier(prune="none"),
            {"maxDepth": [0, None, 3], "impurity": ["gini", "entropy"]},
            "auc",
        ),
        (dt.CARTClassifier(prune="none"), {"maxBins": [16, 2], "seed": [1, 2]}, None),
        (dt.CARTClassifier(prune="none"), {"maxBins": [2, 16]}, "kappa"),
        (dt.C45Classifier(), {"maxDepth": [2, 4], "confidenceFactor": [0.01, 0.5]}, "f1"),
        (dt.CARTRegressor(), {"maxDepth": np.array([1, 3])}, None),
        (dt.ForestRegressor(), {"numTrees": [1, 2, 3], "maxDepth": [2, 3]}, "r2"),
    ],
)
def test_each_setting_scores_as_when_it_is_cross_validated_alone(estimator, grid, metric):
    is_regressor = "Regressor" in type(estimator).__name__
    table = NUMBERS if is_regressor else CLASSES
    tuned = dt.tune(estimator, table, grid, metric=metric)
    metric = metric or ("rmse" if is_regressor else "accuracy")
    tried = tuned.results[[*grid]].to_dict("records")
    assert len(tried) == np.prod([len(values) for values in grid.values()])
    alone = [estimator.copy().setParams(**values) for values in tried]
    expected = [dt.cross_validate(each, table, 3)[metric] for each in alone]
    assert tuned.results[metric].tolist() == expected
    best = expected.index((min if metric == "rmse" else max)(expected))
    assert (tuned.best_params, tuned.best_score) == (tried[best], expected[best])
    assert tuned.results["rank"][best] == 1
    assert saved(tuned.best_model) == saved(alone[best].fit(table))
    assert not any(map(estimator.isSet, grid))


def test_the_table_is_binned_once_and_only_the_deepest_trees_are_grown(caplog, monkeypatch):
    depths, grow = [], Trainer.grow

    def noting(self, *arguments, **keywords):
        depths.append(self.params.max_depth)
        return grow(self, *arguments, **keywords)

    monkeypatch.setattr(Trainer, "grow", noting)
    estimator = dt.CARTClassifier(prune="none")
    with caplog.at_level(logging.INFO, "dtree_spark"):
        tuned = dt.tune(estimator, CLASSES, {estimator.maxDepth: [2, 5, 3]}, folds=4)
    assert caplog.text.count("Binned") == 1
    assert depths == [5, 5, 5, 5, tuned.best_params["maxDepth"]]
    folds = dt.cross_validate(estimator.setMaxDepth(2), CLASSES, 4)["folds"]
    assert tuned.results["std"][0] == pytest.approx(np.std([fold["accuracy"] for fold in folds]))
    assert repr(tuned).count("best") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"grid": {}}, "names no parameter"),
        ({"grid": [{"maxDepth": [1]}]}, "not a dict"),
        ({"grid": {"maxDepth": []}}, "no list of values for maxDepth"),
        ({"grid": {"impurity": "gini"}}, "no list of values for impurity"),
        ({"grid": {"max_depth": [1]}}, "no parameter 'max_depth'.*maxDepth"),
        ({"grid": {"numTrees": [1]}}, "does not apply to cart"),
        ({"grid": {"maxDepth": [1, -1]}}, "maxDepth cannot be -1"),
        ({"metric": "acuracy"}, "no metric 'acuracy'.*accuracy"),
        ({"metric": "rmse"}, "rmse does not apply to classification"),
        ({"metric": "pinball"}, "do not all have that very loss"),
        ({"metricLabel": "c1"}, "does not apply to accuracy"),
        ({"grid": {"costs": [None, {"a": {"b": 2}}]}, "metric": "cost"}, "different costs"),
        ({"folds": 1}, "cannot be 1 folds"),
        ({"estimator": dt.TreeEvaluator()}, "Cannot tune a TreeEvaluator"),
    ],
)
def test_a_mistake_is_refused_before_the_table_is_looked_at(arguments, message):
    usual = {"estimator": dt.CARTClassifier(), "table": None, "grid": {"maxDepth": [1]}}
    with pytest.raises(dt.DTreeError, match=message):
        dt.tune(**usual | arguments)


@pytest.mark.parametrize("metric", ["log_loss", "brier", "average_precision", None])
def test_probabilities_and_costs_are_tuned(metric):
    tree, depths = dt.CARTClassifier(prune="none", costs={"c0": {"c1": 5}}), [0, 2, 9]
    tuned = dt.tune(tree, CLASSES, {"maxDepth": depths}, metric=metric)
    alone = [dt.cross_validate(tree.setMaxDepth(depth), CLASSES, 3) for depth in depths]
    expected = [each[metric or "cost"] for each in alone]
    assert tuned.results[metric or "cost"].tolist() == expected
    assert tuned.best_score == (max if metric == "average_precision" else min)(expected)


def test_one_class_can_be_tuned_for():
    tree = dt.CARTClassifier(prune="none", maxDepth=2)
    tuned = dt.tune(tree, CLASSES, {"maxDepth": [2]}, 3, "average_precision", metricLabel="c1")
    of_class = dt.cross_validate(tree, CLASSES, 3)["per_class"][1]
    assert tuned.best_score == of_class["average_precision"]


@pytest.mark.parametrize(
    ("settings", "metric", "oracle"),
    [
        ({"loss": "quantile"}, "pinball", partial(sk.mean_pinball_loss, alpha=0.9)),
        ({"quantile": 0.2}, "pinball", partial(sk.mean_pinball_loss, alpha=0.2)),
        ({"loss": "poisson"}, "poisson_deviance", sk.mean_poisson_deviance),
    ],
)
def test_a_loss_of_boosting_is_its_own_metric(settings, metric, oracle):
    table = NUMBERS.assign(label=NUMBERS.label.clip(0).round(), w=NUMBERS.index % 3 + 0.5)
    boosting = dt.GradientBoostingRegressor(numTrees=2, weightCol="w", **settings)
    tuned = dt.tune(boosting, table, {"maxDepth": [0, 3]}, folds=2)
    assert (tuned.metric, tuned.best_score) == (metric, tuned.results[metric].min())
    assert tuned.results[metric][1] == dt.cross_validate(boosting.setMaxDepth(3), table, 2)[metric]
    predictor = tuned.best_model.predictor
    expected = oracle(table.label, predictor.predict(table), sample_weight=table.w)
    assert dt.evaluate(predictor, table)[metric] == pytest.approx(expected)
    assert (dt.evaluate(predictor, table.assign(label=-1))[metric] is None) == (metric != "pinball")


def test_a_metric_that_no_setting_has_is_refused():
    with pytest.raises(dt.DTreeError, match="leave auc undefined"):
        dt.tune(dt.CARTClassifier(), CLASSES.assign(label="a"), {"maxDepth": [1]}, metric="auc")
