import logging

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import metrics

from dtree_spark import DTreeError, GradientBoostingClassifier, GradientBoostingRegressor, tune
from tests.training import large_table, random_table, saved

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({name: RANDOM.integers(30, size=900) * 1.0 for name in "abc"})
SIGNAL = np.sin(X.a / 5) + X.b * X.c / 450 + RANDOM.normal(size=900) / 2
WEIGHTS = RANDOM.uniform(0.5, 1.5, 900)
LABELS = {
    "log": (SIGNAL > 0.5) * 1,
    "three": np.digitize(SIGNAL, [0, 1]),
    "squared": SIGNAL * 100,
    "absolute": SIGNAL,
    "quantile": SIGNAL,
    "poisson": RANDOM.poisson(np.exp(SIGNAL)),
}
PLAIN = {"maxDepth": 3, "featureSubsetStrategy": "all", "minInstancesPerNode": 1}


def boost(frame, loss="log", **settings):
    if loss in ("log", "three"):
        return GradientBoostingClassifier(**settings).fit(frame).predictor
    return GradientBoostingRegressor(loss=loss, **settings).fit(frame).predictor


def answers(model, rows):
    return model.predict_proba(rows) if hasattr(model, "classes_") else model.predict(rows)


@pytest.mark.parametrize(
    ("loss", "directions"),
    [("log", {}), ("three", {}), ("squared", {}), ("poisson", {}), ("squared", {"a": -1, "b": 1})],
)
def test_values_and_gains_are_lightgbms(loss, directions):
    frame = X.assign(label=LABELS[loss], w=WEIGHTS)
    settings = {"numTrees": 6, "regParam": 2, "weightCol": "w", "monotoneConstraints": directions}
    ours = boost(frame, loss, **PLAIN | settings)
    kind = LGBMClassifier if ours.classes else LGBMRegressor
    theirs = kind(
        objective={"squared": "l2", "poisson": "poisson"}.get(loss),
        n_estimators=6,
        max_depth=3,
        reg_lambda=2,
        min_child_samples=0,
        min_data_in_bin=1,
        verbose=-1,
        n_jobs=1,
        importance_type="gain",
        monotone_constraints=[directions.get(name, 0) for name in X],
    ).fit(X, frame.label, sample_weight=WEIGHTS)
    found = ours.predict_proba(X) if ours.classes else ours.predict(X)
    np.testing.assert_allclose(found, answers(theirs, X), rtol=1e-5, atol=1e-5)
    gains = sum((tree.gain * tree.weight).sum() for tree in ours.model.trees)
    assert gains == pytest.approx(theirs.feature_importances_.sum(), rel=1e-4)
    shares = theirs.feature_importances_ / theirs.feature_importances_.sum()
    np.testing.assert_allclose([*ours.feature_importances.values()], shares, atol=1e-4)


@pytest.mark.parametrize(("loss", "share"), [("absolute", 0.5), ("quantile", 0.9)])
@pytest.mark.parametrize("weights", [np.ones(900), WEIGHTS])
def test_a_leaf_holds_the_quantile_of_its_residuals(loss, share, weights):
    def quantile(rows):
        return np.quantile(residuals[rows], share, weights=weights[rows], method="inverted_cdf")

    truth = SIGNAL.to_numpy() + 1e6
    model = boost(X.assign(label=truth, w=weights), loss, numTrees=3, weightCol="w", **PLAIN)
    residuals = truth
    assert model.model.aggregation.base_score == (quantile(slice(None)),)
    residuals = truth - quantile(slice(None))
    for number, tree in enumerate(model.model.trees):
        leaves = model.leaf(X, number)
        for leaf in np.unique(leaves):
            assert tree.values[leaf, 0] == pytest.approx(0.1 * quantile(leaves == leaf), abs=1e-7)
        residuals = residuals - tree.values[leaves, 0]


@pytest.mark.parametrize(
    ("loss", "measure"),
    [
        ("log", metrics.log_loss),
        ("three", metrics.log_loss),
        ("squared", metrics.mean_squared_error),
        ("absolute", metrics.mean_absolute_error),
        ("quantile", lambda *both, **rest: metrics.mean_pinball_loss(*both, alpha=0.9, **rest)),
        ("poisson", metrics.mean_poisson_deviance),
    ],
)
def test_the_history_holds_the_losses_of_the_predictions(loss, measure):
    held = np.arange(900) % 4 == 0
    frame = X.assign(label=LABELS[loss], w=WEIGHTS, held=held)
    marks = {"validationIndicatorCol": "held", "earlyStoppingRounds": 0}
    model = boost(frame, loss, numTrees=4, weightCol="w", **marks)
    found = model.predict_proba(X) if model.classes else model.predict(X)
    assert model.history["round"].tolist() == [1, 2, 3, 4]
    for name, rows in (("training_loss", ~held), ("validation_loss", held)):
        expected = measure(frame.label[rows], found[rows], sample_weight=WEIGHTS[rows])
        assert model.history[name].iloc[-1] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    "held", [{"validationIndicatorCol": "held"}, {"validationFraction": 0.3, "groupCol": "c"}]
)
def test_it_stops_after_its_patience_and_keeps_the_best_round(held, caplog):
    caplog.set_level(logging.INFO, "dtree_spark")
    frame = X.assign(label=LABELS["log"], held=np.arange(900) % 4 == 0)
    model = boost(frame, numTrees=500, stepSize=0.5, earlyStoppingRounds=10, **held)
    best = model.history.validation_loss.argmin() + 1
    assert (len(model.history), len(model.model.trees)) == (best + 10, best)
    assert any("Round 2 of 500" in line and "validation loss" in line for line in caplog.messages)


def test_held_out_rows_do_not_shape_the_trees():
    held = np.arange(900) % 4 == 0
    frame = X.assign(label=LABELS["squared"], held=held)
    marks = {"validationIndicatorCol": "held", "earlyStoppingRounds": 0, "numTrees": 3}
    one = boost(frame, "squared", **marks)
    other = boost(frame.assign(label=frame.label.where(~held, 0)), "squared", **marks)
    np.testing.assert_allclose(one.predict(X), other.predict(X), atol=1e-6)


def test_a_fit_that_is_exact_ends():
    frame = pd.DataFrame({"a": range(1, 21), "b": 1, "label": [0] * 10 + [8] * 10})
    model = boost(frame, "squared", numTrees=200, stepSize=1, regParam=0, minInstancesPerNode=1)
    assert model.predict(frame).tolist() == frame.label.tolist()
    assert model.feature_importances == {"a": 1, "b": 0}
    assert len(model.model.trees) <= 2


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize(("factor", "offset"), [(2.0**-400, 0), (2.0**400, 0), (1, 2.0**30)])
def test_the_scale_of_the_label_changes_nothing(loss, factor, offset):
    truth = SIGNAL.round(2) * 100 // 1
    plain = boost(X.assign(label=truth), loss, numTrees=3).predict(X)
    moved = boost(X.assign(label=truth * factor + offset), loss, numTrees=3).predict(X)
    np.testing.assert_allclose((moved - offset) / factor, plain, atol=1e-4)


def test_class_weights_are_weights_of_rows():
    frame = X.assign(label=LABELS["three"])
    by_class = boost(frame, numTrees=3, classWeight={2: 1.5})
    by_row = boost(frame.assign(w=1 + (frame.label == 2) / 2), numTrees=3, weightCol="w")
    np.testing.assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), rtol=1e-9)


def test_a_column_of_thousands_of_categories_does_not_overfit():
    frame = random_table(0, 8000)
    frame["noise"] = np.random.default_rng(1).integers(2000, size=8000).astype(str)
    model = boost(frame, numTrees=20, featureCols=[*frame.columns.drop("label")])
    assert model.feature_importances["noise"] < 0.01
    assert model.feature_importances["shop"] > 0.05


@pytest.mark.parametrize("label", [["same"] * 900, pd.Categorical(["a"] * 900, ["a", "b", "c"])])
def test_classes_without_rows(label):
    model = boost(X.assign(label=label), numTrees=3)
    assert model.predict_proba(X)[:, 0] == pytest.approx(1)


@pytest.mark.parametrize("loss", LABELS)
def test_one_model_by_passes_and_in_any_order(loss):
    frame = X.assign(label=LABELS[loss], w=WEIGHTS, kind=random_table(0, 900, missing=0.1).shop)
    settings = {"numTrees": 3, "weightCol": "w", "subsamplingRate": 0.7, "validationFraction": 0.2}
    by_passes = boost(frame[::-1], loss, localMemoryInMB=0, **settings)
    assert saved(by_passes) == saved(boost(frame, loss, **settings))


def test_one_model_from_many_blocks():
    frame = large_table(300_000)
    assert saved(boost(frame, numTrees=2)) == saved(boost(frame.sample(frac=1), numTrees=2))


@pytest.mark.parametrize(
    ("loss", "changes", "settings", "message"),
    [
        ("poisson", {"label": SIGNAL}, {}, "holds -.* none negative"),
        ("poisson", {"label": 0}, {}, "only 0"),
        ("log", {"held": False}, {"validationIndicatorCol": "held"}, "No row is held out"),
        ("log", {"held": True}, {"validationIndicatorCol": "held"}, "No rows are left"),
        ("squared", {}, {"quantile": 0.5}, "quantile does not apply"),
        ("squared", {}, {"bootstrap": False}, "bootstrap does not apply"),
        ("squared", {}, {"stepSize": 10}, "overflowed in round"),
        ("logs", {}, {}, "loss cannot be"),
    ],
)
def test_mistakes(loss, changes, settings, message):
    with pytest.raises(DTreeError, match=message):
        boost(X.assign(**{"label": LABELS["log"]} | changes), loss, **settings)


def test_separable_classes_and_long_steps_stay_finite():
    model = boost(X.assign(label=X.a > 10), numTrees=60, stepSize=10, regParam=0)
    assert np.isfinite(model.predict_proba(X)).all()
    assert (model.predict(X) == (X.a > 10)).all()


@pytest.mark.parametrize("share", [0.1, 0.9])
def test_a_quantile_at_the_labels_cap_is_left(share):
    truth = X.a.clip(10, 20)
    model = boost(X.assign(label=truth), "quantile", quantile=share, numTrees=40, stepSize=0.5)
    assert np.abs(model.predict(X) - truth).mean() < 0.5


def test_tiny_rates_are_learnt():
    truth = np.exp(X.a / 10) * 1e-7
    assert boost(X.assign(label=truth), "poisson", numTrees=40, stepSize=0.5).score(X, truth) > 0.98


def test_hints():
    with pytest.raises(DTreeError, match="Did you mean 'numTrees'"):
        GradientBoostingClassifier(maxIter=3)
    with pytest.raises(DTreeError, match="greater than 0"):
        GradientBoostingClassifier(classWeight={"yes": 0})
    with pytest.raises(DTreeError, match="one quantile at a time"):
        tune(GradientBoostingRegressor(), X.assign(label=SIGNAL), {"quantile": [0.1, 0.9]})
