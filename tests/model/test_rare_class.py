"""What is decided and said about a rare class that sorts first."""

import numpy as np
import pandas as pd
import pytest

import dtree_spark as dt

COSTS = {"fraud": {"ok": 20}}


def payments(seed, signal=0.0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.random((5000, 3)), columns=[*"abc"])
    is_fraud = random.random(5000) < 0.03 + signal * (frame.a > 0.9)
    return frame.assign(label=np.where(is_fraud, "fraud", "ok"))


def test_pruning_by_cost_keeps_a_signal_and_no_noise():
    tree = dt.CARTClassifier(costs=COSTS)
    assert np.median([tree.fit(payments(seed)).predictor.num_leaves for seed in range(1, 4)]) == 1
    assert 1 < tree.fit(payments(0, 0.2)).predictor.num_leaves < 10


def test_costs_in_a_param_map_replace_thresholds():
    frame = payments(0)
    model = dt.CARTClassifier(maxDepth=0).fit(frame).setThresholds([0.5, 0.5])
    scored = model.transform(frame[:1], {model.costs: {"fraud": {"ok": 500}}})
    assert scored.prediction.tolist() == ["fraud"]
    assert model.transform(frame[:1]).prediction.tolist() == ["ok"]


def test_reasons_can_speak_for_it():
    forest = dt.ForestClassifier(numTrees=3, maxDepth=1, featureSubsetStrategy="all")
    predictor, row = forest.fit(payments(0, 0.5)).predictor, {"a": 0.95, "b": 0, "c": 0}
    assert "(-" in predictor.explain(row)[0]
    assert "(+" in predictor.explain(row, target="fraud")[0]
    with pytest.raises(dt.DTreeError, match="frod"):
        predictor.explain(row, target="frod")


def test_a_decision_against_every_rule_says_so():
    frame = payments(0, 0.9)
    model = dt.RuleSetClassifier(reasonsCol="why").fit(frame).setThresholds([1e-9, 1])
    scored = model.transform(frame[frame.a < 0.5][:1])
    assert scored.why.iloc[0][0] == "By the model's thresholds label = fraud, against its rules"
