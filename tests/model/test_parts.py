"""The aggregation and the decision, each through the model file."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, softmax

from dtree_spark import Predictor
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.saving.file import dumps, loads
from tests.views.trees import YES_NO, grow, predictor, split

ROWS = [{"x": 0}, {"x": 1}]
X = Column("x", recipe={"decimal": "comma"})


def reopened(model):
    return Predictor(loads(dumps(model), "model"))


@pytest.mark.parametrize(
    ("link", "label", "width", "expected"),
    [
        ("identity", Column("y"), 1, lambda scores: scores[:, 0]),
        ("log", Column("y"), 1, lambda scores: np.exp(scores[:, 0])),
        ("logit", YES_NO, 1, lambda scores: np.hstack([expit(-scores), expit(scores)])),
        ("softmax", YES_NO, 2, lambda scores: softmax(scores, axis=1)),
    ],
)
def test_summed_trees_pass_through_their_link(link, label, width, expected):
    leaves = np.array([[-1.0, 0.5], [2.0, 0.25]])[:, :width]
    trees = [grow(split(0, 0.5, (1, low), (1, high)), regression=True) for low, high in leaves.T]
    aggregation = Aggregation("sum", (1.0,) * width + (0.5,) * width, (0.3,) * width, link)
    model = reopened(Model("cart", (X,), (label,), (*trees, *trees), aggregation=aggregation))
    found = model.predict_proba(ROWS) if model.classes else model.predict(ROWS)
    np.testing.assert_allclose(found, expected(0.3 + 1.5 * leaves))
    assert model.model.features[0].recipe == X.recipe


def test_costs_are_by_actual_and_then_predicted_class():
    plain = predictor([X], split(0, 0.5, (95, 5), (80, 20)))
    costly = reopened(replace(plain.model, decision=Decision(costs=((0, 1), (10, 0)))))
    assert plain.predict(ROWS).tolist() == ["no", "no"]
    assert costly.predict(ROWS).tolist() == ["no", "yes"]
    assert plain.export("sql", dialect="duckdb") == plain.to_sql("duckdb")


def test_tiny_costs_are_not_taken_for_ties():
    costs = {"no": {"yes": 1e-8}, "yes": {"no": 1e-7}}
    decision = Decision(tie_slack=1e-6).changed(YES_NO, costs=costs)
    assert decision.decide(np.array([[0.95, 0.05], [0.8, 0.2]])).tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["double", "date"])
def test_an_empty_text_in_an_ordered_column_is_missing(kind):
    assert np.isnan([Column("x", kind).encode_one(text) for text in ("", " ")]).all()
