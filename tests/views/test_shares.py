"""Whatever a view says of rows is true of the rows."""

import numpy as np
import pandas as pd
import pytest

from dtree_spark import CARTClassifier
from dtree_spark.views import words
from tests.training import fit

# Of 50 young rows 10 are ill, and of 150 old ones 3.
PATIENTS = pd.DataFrame(
    {
        "age": np.repeat([20, 70], [50, 150]),
        "label": np.repeat(["ill", "well", "ill", "well"], [10, 40, 3, 147]),
    }
)


@pytest.mark.parametrize("algorithm", ["cart", "c45", "id3"])
@pytest.mark.parametrize("weights", ["balanced", {"ill": 30}], ids=str)
def test_class_weights_decide_but_are_not_counted(algorithm, weights, show):
    predictor = fit(PATIENTS, algorithm, classWeight=weights)
    rule = predictor.rules()[0]
    assert (rule.prediction, rule.rows) == ("ill", 50)
    assert (rule.support, rule.confidence, rule.recall) == pytest.approx((0.25, 0.2, 10 / 13))
    assert "20% of 50 rows" in predictor.to_svg()
    page = show(predictor.to_html())
    assert page.locator("#confusion td").all_inner_texts() == ["10", "3", "40", "147"]
    assert page.locator("#details td:last-child").all_inner_texts() == ["6.5%", "93.5%"]


def test_shares_of_weight_are_called_so():
    predictor = fit(PATIENTS.assign(w=np.where(PATIENTS.label == "ill", 6.0, 0.5)), weightCol="w")
    assert "(50 rows; by weight: support 47%, confidence 75%" in predictor.rules_text()
    assert "50 rows · 75% by weight" in predictor.to_svg()


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0.37, "37%"),
        (0.01, "1%"),
        (0.014, "1.4%"),
        (0.00012, "0.012%"),
        (0.9986, "99.86%"),
        (1, "100%"),
    ],
)
def test_a_rate_keeps_two_digits(share, text):
    assert words.percent(share) == text


def test_the_rule_column_is_true_of_rows_with_gaps():
    frame = pd.DataFrame(
        {"a": [1.0, 1, 1, 1, 3], "b": ["x", "x", "x", "y", "x"], "label": [0, 0, 0, 1, 2]}
    )
    model = CARTClassifier(ruleCol="rule").fit(frame)
    rows = pd.DataFrame({"a": [1, None, None, 1], "b": ["x", "x", None, None]})
    assert model.transform(rows).rule.tolist() == [
        "a <= 2 AND b != y",
        "a is missing AND b != y",
        "a is missing AND b is missing",
        "a <= 2 AND b is missing",
    ]


def test_ordered_categories_read_as_cuts():
    sizes = pd.Categorical(list("ABCD") * 5, ordered=True)
    text = fit(pd.DataFrame({"x": sizes, "label": list("pqrr") * 5})).to_text()
    assert text == "x <= B\n|   x <= A: p (5.0)\n|   x > A: q (5.0)\nx > B: r (10.0)"


def test_c45s_rules_keep_the_digits_that_its_text_rounds():
    predictor = fit(pd.DataFrame({"x": [0.1234564, 0.2] * 9, "label": ["a", "b"] * 9}), "c45")
    assert predictor.explain({"x": 0.1234564}) == ["x <= 0.1234564"]
    assert predictor.rules()[0].conditions == ("x <= 0.1234564",)
