"""Rare classes, outliers and identifiers: a few rows that decide whether a model is of use."""

import numpy as np
import pandas as pd
import pytest

from dtree_spark import DTreeError
from tests.training import estimator, fit, saved

BANDS = {"top": (0.9998, 1.0), "inside": (0.3, 0.3002), "bottom": (0.0, 0.0002)}


def with_band(low, high, rows=150_000):
    random = np.random.default_rng(5)
    frame = pd.DataFrame({"noise": random.lognormal(size=rows), "x": random.random(rows)})
    return frame.assign(label=frame.x.between(low, high))


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3", "forest"])
def test_a_rare_class_in_a_narrow_band_is_learnt(algorithm, band):
    frame = with_band(*BANDS[band])
    predictor = fit(
        frame, algorithm, prune=None, **{"numTrees": 4} if algorithm == "forest" else {}
    )
    assert (predictor.predict(frame) != frame.label).sum() <= 0.1 * frame.label.sum()


def test_a_rare_large_target_is_learnt():
    frame = with_band(*BANDS["inside"])
    frame["label"] = 100.0 * frame.label + frame.noise.clip(1, 3)
    predictor = fit(frame, task="regression", prune=None)
    rows = [{"x": x, "noise": 1} for x in (0.2995, 0.3001, 0.3007)]
    assert (predictor.predict(rows) > 50).tolist() == [False, True, False]


def test_a_value_that_only_a_rare_class_takes_is_told_apart():
    frame = with_band(0.5, 0.500006, 900_000)
    frame["x"] = np.where(frame.label, 7, frame.noise > 1)
    assert fit(frame, maxDepth=1).score(frame, frame.label) == 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_spark_finds_the_same_rare_rows(spark, task):
    frame = with_band(*BANDS["inside"])
    kinds = ["fine", "odd", "fraud"] if task == "classification" else [1.5, -40.0, 300.0]
    frame["label"] = np.take(kinds, np.where(frame.label, 2, frame.noise > 9))
    rows = spark.createDataFrame(frame.sample(frac=1, random_state=0)).repartition(3)
    model = estimator(task=task, maxDepth=5).fit(rows)
    assert saved(model) == saved(fit(frame, task=task, maxDepth=5))
    assert model.predictor.predict({"x": 0.3001, "noise": 1}) == kinds[2]


def step(rows):
    random = np.random.default_rng(6)
    frame = pd.DataFrame({"x": random.random(rows), "z": random.random(rows)})
    return frame.assign(label=(frame.x > 0.5) + random.normal(size=rows) / 5)


@pytest.mark.parametrize("outliers", [[900], [-1e5], [3.4e38], [1e4, -2e6, 99_999]], ids=str)
@pytest.mark.parametrize("rows", [400, 60_000])
def test_outliers_do_not_prune_a_step_away(rows, outliers):
    frame = step(rows)
    frame.loc[: len(outliers) - 1, "label"] = outliers
    fresh = step(2000)[["z", "x"]].set_axis(["x", "z"], axis=1)
    predicted = fit(frame, task="regression", prune=None).predict(fresh)
    assert np.abs(predicted - (fresh.x > 0.5)).mean() < 0.08


@pytest.mark.parametrize("wrong", [np.geomspace(4, 4000, 8), np.full(90, 99_999)], ids=len)
def test_outliers_without_a_gap_or_in_numbers_do_not_either(wrong):
    frame = step(3000)
    frame.loc[: len(wrong) - 1, "label"] = wrong
    predicted = fit(frame, task="regression", prune=None).predict(frame)
    assert np.abs(predicted - (frame.x > 0.5)).mean() < 0.08


def test_extreme_targets_that_a_feature_explains_keep_their_size():
    frame = step(5000).assign(flag=np.arange(5000) < 30)
    frame["label"] += 1e4 * frame.flag
    predictor = fit(frame, task="regression", prune=None)
    found = predictor.predict([{"x": 0.1, "z": 0, "flag": flag} for flag in (False, True)])
    assert found == pytest.approx([0, 1e4], abs=0.6)


def test_a_heavy_tail_keeps_its_mean():
    frame = step(5000)
    frame["label"] = np.exp(frame.label + 1.5 * np.random.default_rng(7).normal(size=5000))
    predicted = fit(frame, task="regression", prune=None).predict(frame)
    assert predicted.mean() == pytest.approx(frame.label.mean())


@pytest.mark.parametrize("prune", ["error-based", "pessimistic", "minimum-error", "reduced-error"])
@pytest.mark.parametrize("algorithm", ["c45", "cart"])
def test_pruning_keeps_what_the_thresholds_decide_differently(algorithm, prune):
    frame = pd.DataFrame({"x": np.repeat([0.0, 1.0], 800), "label": np.arange(1600) % 100 < 1})
    frame.loc[800:, "label"] = np.arange(800) % 100 < 15
    predictor = fit(frame, algorithm, prune=prune, thresholds=[0.94, 0.06])
    assert predictor.predict([{"x": 0}, {"x": 1}]).tolist() == [False, True]


def test_a_parameter_counts_as_set_at_its_default_value():
    assert estimator(prune=None, confidenceFactor=0.25).settings().pruning().name == "error-based"
    with pytest.raises(DTreeError, match="subtreeRaising belongs to error-based"):
        estimator("c45", prune="pessimistic", subtreeRaising=True)


def visits(customers, rows):
    random = np.random.default_rng(8)
    who = random.integers(customers, size=rows)
    return who, pd.DataFrame(
        {"x": random.random(rows), "label": random.random(customers)[who] < 0.5}
    )


@pytest.mark.parametrize(
    ("name", "spelt", "customers", "rows"),
    [
        ("who", "c{}".format, 600, 2000),
        ("customer_id", "c{}".format, 60, 300),
        ("account_no", lambda n: 7 * n + 1000, 500, 2000),
        ("CustomerID", lambda n: 3.0 * n if n else np.nan, 500, 1500),
        ("user_id", lambda n: 11 * n, 50_000, 150_000),
    ],
)
@pytest.mark.parametrize("weights", [{}, {"weightCol": "w"}], ids=len)
def test_an_identifier_in_a_few_rows_each_is_left_out(name, spelt, customers, rows, weights):
    who, frame = visits(customers, rows)
    frame = frame.assign(**{name: list(map(spelt, who))}, **{"w": 20} if weights else {})
    assert fit(frame, maxDepth=1, **weights).features == ["x"]
    assert name in fit(frame, maxDepth=1, featureCols=["x", name]).features


def test_weeks_that_number_the_rows_are_a_feature():
    assert "week" in fit(visits(9, 200)[1].assign(week=np.arange(200)), maxDepth=1).features


def test_columns_with_frequent_values_are_no_identifiers():
    who, frame = visits(100, 3000)
    town = np.random.default_rng(9).zipf(1.2, 3000).astype(str)  # most values are in one row
    assert len(fit(frame.assign(store_id=who, town=town), maxDepth=1).features) == 3
    counts = frame.assign(store_id=who, shop=who.astype(str), x=who % 2, label=frame.x < 0.5)
    counts = counts.value_counts().rename("n").reset_index()
    assert len(fit(counts, maxDepth=1, weightCol="n").features) == 3
