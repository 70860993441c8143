"""The curves, the threshold that the reader moves, and calibration."""

import json

import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from dtree_spark import evaluate
from tests.training import fit, random_table
from tests.views import trees

READ = """at => {
    if (at !== null) Object.assign(byId("threshold"), { value: at }).oninput();
    const ids = ["threshold-text", "hits", "misses", "alarms", "passes", "cost"];
    return ids.map(id => Number(byId(id).textContent));
}"""


def opened(show, classes, costs):
    model = fit(random_table(1, 300, classes), maxDepth=3).with_decision(costs=costs)
    rows = random_table(2, 400, classes)
    result = evaluate(model, rows)
    return model, rows, result, show(model.to_html(json.loads(result.to_json())))


def test_the_confusion_and_cost_follow_the_threshold(show):
    model, rows, result, page = opened(show, 2, {"c1": {"c0": 5}, "c0": {"c1": 2}})
    (passes, alarms), (misses, hits) = result["confusion"]
    assert page.evaluate(READ, None)[1:5] == [hits, misses, alarms, passes]
    shares, is_own = model.predict_proba(rows)[:, 1], (rows.label == "c1").to_numpy()
    costs = []
    for at in range(len(np.unique(shares))):
        threshold, *counts, cost = page.evaluate(READ, at)
        flagged = shares >= threshold
        cells = [(own & side).sum() for own in (is_own, ~is_own) for side in (flagged, ~flagged)]
        assert counts == cells
        assert cost == pytest.approx((5 * cells[1] + 2 * cells[2]) / 400, rel=1e-3)
        dot = [float(page.get_attribute("#roc circle", name)) for name in ("cx", "cy")]
        assert dot == pytest.approx(
            [220 * flagged[~is_own].mean(), 170 * (~flagged)[is_own].mean()]
        )
        costs.append(cost)
    page.click("#cheapest")
    assert page.evaluate(READ, None)[-1] == min(costs) < costs[-1]
    page.fill("#miss-cost", "1000")
    page.click("#cheapest")
    assert page.inner_text("#misses") == "0"
    page.fill("#miss-cost", "-1")
    assert page.inner_text("#cost") == "n/a"
    assert "from 0 up" in page.inner_text("#thresholds")


def test_one_of_several_classes_has_the_evaluations_curve_and_calibration(show):
    model, rows, result, page = opened(show, 3, {"c1": {"c0": 5, "c2": 3}, "c0": {"c0": 0.5}})
    page.select_option("#target", label="c1")
    table = result.curves("c1")[::-1]
    costs = [page.evaluate(READ, at)[-1] for at in range(len(table))]
    assert costs == pytest.approx(table.cost.tolist(), rel=1e-3)
    observed, predicted = calibration_curve(
        rows.label == "c1", model.predict_proba(rows)[:, 1], n_bins=10, strategy="uniform"
    )
    dots = page.locator("#calibration circle").evaluate_all(
        "all => all.map(dot => [dot.cx.baseVal.value / 220, 1 - dot.cy.baseVal.value / 170])"
    )
    top = float(page.locator("#calibration text").all_text_contents()[-3])
    np.testing.assert_allclose(top * np.array(dots), np.c_[predicted, observed], atol=1e-6)


def test_an_untested_model_says_how_to_get_the_curves(show):
    page = show(trees.weather().to_html())
    assert page.locator("#thresholds").count() == 0
    assert "train with --folds or --test" in page.inner_text("main")
