import json
from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.predictor import Predictor
from tests.training import fit, random_table
from tests.views import trees


def boosted(classes, rounds, **settings):
    settings |= {"task": "classification" if classes else "regression", "maxDepth": 2}
    table = random_table(1, 300, classes)
    return fit(table, "boosting", prune=None, numTrees=rounds, **settings)


def test_the_views_of_the_trees_add_up_to_the_probabilities():
    model, rows = boosted(3, 2), random_table(2, 50, 3)
    added = [model.nodes(t).prediction.to_numpy()[model.leaf(rows, t)] for t in range(6)]
    scores = np.reshape(added, (2, 3, -1)).sum(axis=0).T + model.model.aggregation.base_score
    powers = np.exp(scores)
    np.testing.assert_allclose(
        powers / powers.sum(axis=1, keepdims=True), model.predict_proba(rows)
    )


@pytest.mark.parametrize(
    ("classes", "rounds", "tree", "place"),
    [
        (3, 2, 4, "tree 4 of 6, round 2, adds to the score of c1"),
        (2, 1, 0, "tree 0 of 1, round 1, adds to the score of c1"),
        (0, 1, 0, "tree 0 of 1, round 1, adds to the score of label"),
    ],
)
def test_a_tree_is_shown_as_a_part_of_a_score(classes, rounds, tree, place):
    model, score = boosted(classes, rounds), place.partition("adds to the ")[2]
    values, nodes = model.model.trees[tree].values[:, 0], model.nodes(tree)
    assert nodes.distribution.tolist() == [{score: value} for value in values]
    assert nodes.impurity.isna().all()
    for picture in model.to_svg(tree), model.to_dot(tree):
        assert place in picture
        assert "mean" not in picture
    rule = model.rules(tree=tree)[0]
    assert (rule.prediction, rule.confidence) == (values[rule.leaf], None)
    added = str(rule).partition(" THEN add ")[2].partition(f" to the {score} (")[0]
    assert float(added) == pytest.approx(rule.prediction, rel=1e-3)
    assert f": {added} (" in model.to_text(tree)
    assert repr(rule.prediction) in model.to_json(tree)
    assert json.loads(model.to_json(tree)) == model.to_dict(tree)
    assert str(model).startswith(f"Tree 0 of {len(model.model.trees)} (round 1, adds to the score")


def test_one_round_is_still_an_ensemble():
    model, row = boosted(2, 1), random_table(2, 1).iloc[0]
    with pytest.raises(DTreeError, match="a tree and a base score"):
        model.rules()
    assert model.explain(row) != model.explain(row, tree=0)
    assert len(model.explain(row, tree=0)) == 2
    with pytest.raises(DTreeError, match="predicts no class"):
        model.rules("c1", tree=0)


def test_the_report_draws_the_loss_and_marks_the_kept_round(show):
    model = boosted(2, 50, stepSize=1.0, earlyStoppingRounds=3)
    history, kept = model.history, len(model.model.trees)
    page = show(model.to_html(tree=1))
    assert f"Kept the best {kept} of {kept + 3} rounds" in page.inner_text("#losses")
    lines = page.locator("#losses polyline").evaluate_all(
        "all => all.map(line => [...line.points].map(point => [point.x, point.y]))"
    )
    losses = history[["training_loss", "validation_loss"]].T.to_numpy()
    assert np.corrcoef(np.array(lines)[..., 1].ravel(), losses.ravel())[0, 1] < -0.9999
    lowest = max(lines[1], key=lambda point: point[1])[0]
    mark = page.locator("#losses .chosen").evaluate("line => line.getBBox().x")
    assert mark == pytest.approx(lowest, abs=0.1)


def test_the_report_of_one_round_adds_the_base_score(show):
    model = boosted(0, 1)
    page = show(model.to_html())
    page.click("[type=submit]")
    predicted = model.predict(dict.fromkeys(model.features))
    assert float(page.inner_text("#answer")) == pytest.approx(predicted, rel=1e-3)
    assert "adds to the score of label" in page.inner_text("#member")
    assert not any(word in page.inner_text("main") for word in ("variance", "impurity", "RMSE"))


def test_constrained_probabilities_decide_in_every_view(show):
    model = trees.predictor([Column("x")], trees.split(0, 1.5, (1, 3), (0, 4), missing=0)).model
    clipped = replace(model.trees[0], values=np.array([[0.5, 0.5], [0.6, 0.4], [0.1, 0.9]]))
    model = Predictor(replace(model, trees=(clipped,)))
    assert model.predict({"x": 1}) == "no"
    assert model.to_text() == "x <= 1.5: no (4.0/3.0)\nx > 1.5: yes (4.0)"
    assert [rule.prediction for rule in model.rules()] == ["no", "yes"]
    page = show(model.to_html())
    page.fill("#field-0", "1")
    assert page.inner_text("#answer") == "no (60.0%)"
