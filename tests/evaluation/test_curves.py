"""Threshold curves and calibration tables, against scikit-learn and the rows themselves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve

import dtree_spark as dt
from tests.training import random_table

ROWS = random_table(1, 1500).assign(w=np.random.default_rng(0).lognormal(size=1500))
TRAIN, TEST = ROWS[:700], ROWS[700:]
COSTS = {"c0": {"c1": 7, "c0": 0.5}, "c1": {"c0": 2}}


@pytest.fixture(scope="module", params=["tree", "boosting"])
def predictor(request):
    estimator = {
        "tree": dt.CARTClassifier(prune="none", minInstancesPerNode=10),
        "boosting": dt.GradientBoostingClassifier(numTrees=12),
    }[request.param]
    return estimator.setParams(weightCol="w", costs=COSTS).fit(TRAIN).predictor


@pytest.mark.parametrize("target", ["c0", "c1"])
def test_curves_are_those_of_scikit_learn(predictor, target):
    result, at = dt.evaluate(predictor, TEST), predictor.classes.index(target)
    curves, shares = result.curves(target), predictor.predict_proba(TEST)[:, at]
    given, weights = (TEST.label == target, shares), {"sample_weight": TEST.w}
    precision, recall, _ = sk.precision_recall_curve(*given, **weights)
    alarms, _, occurring = sk.roc_curve(*given, **weights, drop_intermediate=False)
    np.testing.assert_allclose(curves.precision, precision[-2::-1])
    np.testing.assert_allclose(curves.recall, recall[-2::-1])
    np.testing.assert_allclose(curves.false_positive_rate, alarms[1:])
    assert (
        (occurring[2:] < curves.threshold[:-1]) & (curves.threshold[:-1] < occurring[1:-1])
    ).all()
    flagged = np.average(shares >= curves.threshold.to_numpy()[:, None], 1, TEST.w)
    np.testing.assert_allclose(curves.share_flagged, flagged)
    np.testing.assert_allclose(curves.lift, curves.recall / flagged)
    area = sk.average_precision_score(*given, **weights)
    assert result["per_class"][at]["average_precision"] == pytest.approx(area)
    assert (result["average_precision"] == pytest.approx(area)) == (target == "c1")
    assert result["brier"] == pytest.approx(sk.brier_score_loss(*given, **weights))
    assert result["log_loss"] == pytest.approx(sk.log_loss(*given, **weights))


@pytest.mark.parametrize("at", [0, 1])
def test_deciding_by_a_curves_threshold_gives_its_figures(predictor, at):
    curves = dt.evaluate(predictor, TEST).curves(predictor.classes[at])
    for row in curves[: -1 : len(curves) // 6].itertuples():
        thresholds = np.roll([row.threshold, 1 - row.threshold], at)
        result = dt.evaluate(predictor.with_decision(thresholds), TEST)
        rates = result["per_class"][at]
        found = result["cost"], rates["precision"], rates["recall"]
        assert found == pytest.approx((row.cost, row.precision, row.recall))


def test_calibration_is_that_of_scikit_learn_on_repeated_rows(predictor):
    counted = TEST.assign(w=TEST.index % 3 + 1)
    repeated, result = counted.loc[counted.index.repeat(counted.w)], dt.evaluate(predictor, counted)
    shares = predictor.predict_proba(repeated)[:, 1]
    for buckets in (4, 10):
        observed, predicted = calibration_curve(
            repeated.label == "c1", shares, n_bins=buckets, strategy="uniform"
        )
        table = result.calibration(buckets=buckets)
        np.testing.assert_allclose(table[["predicted", "observed"]].T, [predicted, observed], 1e-8)
        assert table.weight.sum() == len(repeated)
    quarters = result.calibration(buckets=4, strategy="quantile")
    assert quarters.predicted.is_monotonic_increasing
    np.testing.assert_allclose(quarters.weight, len(repeated) / 4, 0.3)
    assert np.average(quarters.predicted, weights=quarters.weight) == pytest.approx(shares.mean())


def test_the_json_holds_enough_of_each_curve_to_draw_it(predictor):
    result = pickle.loads(pickle.dumps(dt.evaluate(predictor, TEST)))
    for ranked, shares in zip(result["ranked"], predictor.predict_proba(TEST).T, strict=True):
        flagged = shares >= np.array(ranked["thresholds"])[:, None]
        is_own = (TEST.label == ranked["class"]).to_numpy()
        assert 10 < len(flagged) <= 200
        assert flagged[-1].all()
        np.testing.assert_allclose(ranked["positives"], (flagged & is_own) @ TEST.w.to_numpy())
        np.testing.assert_allclose(ranked["negatives"], (flagged & ~is_own) @ TEST.w.to_numpy())
        assert ranked["calibration"] == result.calibration(ranked["class"]).to_dict("list")


def test_the_rarest_of_many_classes_has_curves_and_so_has_one_without_rows():
    labels = np.r_[np.arange(80) // 2, 40]
    frame = pd.DataFrame({"x": labels + 0.5, "label": labels})
    model = dt.CARTClassifier(prune="none").fit(frame)
    result = dt.evaluate(model, frame)
    assert [each["class"] for each in result["ranked"]] == list(map(str, range(30)))
    first = result.curves(40).iloc[0]
    assert first.tolist() == pytest.approx([0.5, 1, 1, 0, 1 / 81, 81, 0])
    absent = dt.evaluate(model, frame[:80]).curves("40")
    assert absent[["recall", "lift"]].isna().all(axis=None)


def test_other_classes_count_by_their_mean_costs():
    frame = pd.DataFrame({"x": [0.0, 0, 0, 0, 1], "label": list("abbbc")})
    costs = {"a": {"c": 8}, "b": {"c": 4}}
    curves = dt.evaluate(dt.CARTClassifier(costs=costs).fit(frame), frame).curves("c")
    assert curves.cost.tolist() == [0, (8 + 3 * 4) / 5]


@pytest.mark.parametrize(
    ("classes", "mistake", "message"),
    [
        (3, lambda result: result.curves(), "Name one of 'c0', 'c1', 'c2'"),
        (2, lambda result: result.curves("C1"), "no class of 'label'"),
        (2, lambda result: result.calibration(buckets=0), "cannot be 0 buckets"),
        (2, lambda result: result.calibration(strategy="even"), "uniform or quantile"),
        (0, lambda result: result.curves(), "Test a classifier"),
    ],
)
def test_mistakes_name_their_remedy(classes, mistake, message):
    frame = random_table(0, 30, classes)
    model = (dt.CARTClassifier if classes else dt.CARTRegressor)().fit(frame)
    with pytest.raises(dt.DTreeError, match=message):
        mistake(dt.evaluate(model, frame))
