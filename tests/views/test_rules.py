import csv
import io
import math
import re

import pandas as pd
import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.model.tree import BLEND
from dtree_spark.views.outline import Outline
from dtree_spark.views.rules import Paths
from tests.views import trees
from tests.views.trees import predictor, split

AGE, CITY = Column("age"), Column("city", "string", ("Lima", "Oslo", "Rome", "Suva"))
SMALL = {AGE: [1.0, 2.0, 3.0, 4.0, 5.0], CITY: [*CITY.categories, "Baku"]}


def holds(condition, row):
    """Reads a printed condition, with no help from the package."""
    name = "age" if "age" in condition else "city"
    value = row[name]
    if value is None:
        return "missing" in condition and "not missing" not in condition
    condition = condition.removesuffix(" or missing")
    if " is " in condition or condition.endswith("in {}"):
        return condition.endswith(("not missing", "anything"))
    python = re.sub(r"([A-Z][a-z]+)", r"'\1'", condition).replace(" = ", " == ")
    return eval(python, {name: value})


@pytest.mark.parametrize("algorithm", ["cart", "id3", "mllib"])
def test_a_row_satisfies_the_rule_of_its_leaf_and_no_other(algorithm):
    rows = [{"age": age, "city": city} for age in SMALL[AGE] for city in SMALL[CITY]]
    for seed in range(20):
        model = trees.random_model(seed, algorithm, columns=SMALL)
        rules = model.rules()
        for row, leaf in zip(rows, model.leaf(rows), strict=True):
            met = [rule.leaf for rule in rules if all(holds(c, row) for c in rule.conditions)]
            assert met == [rule.leaf for rule in rules if rule.leaf == leaf]


def test_conditions_on_one_feature_are_merged():
    inner = split(
        1, {2: 0}, (1, 0), split(0, 60, (0, 1), (1, 0), missing=0), missing=1, otherwise=1
    )
    outer = split(1, {1: 0}, (1, 0), inner, missing=1, otherwise=1)
    model = predictor([AGE, CITY], split(0, 40, (1, 0), outer, missing=1, saw=True))
    assert Paths(Outline(model.model)).texts([7, 0, 2, 8]) == [
        "(40 < age <= 60 or missing) AND city not in {Lima, Oslo}",
        "true",
        "age > 40 or missing",
        "age > 60 AND city not in {Lima, Oslo}",
    ]


def test_support_confidence_and_lift():
    rule = trees.weather().rules()[-1]
    assert (rule.leaf, rule.prediction, rule.rows) == (7, "no", 4)
    measures = rule.support, rule.confidence, rule.lift, rule.recall
    assert measures == pytest.approx((4 / 15, 3 / 4, (3 / 4) / (5 / 15), 3 / 5))
    assert str(rule) == (
        "IF outlook = sunny AND humidity > 77.5 THEN play = no "
        "(4 rows, support 27%, confidence 75%, lift 2.25)"
    )
    assert pd.DataFrame(trees.weather().rules()).support.sum() == pytest.approx(1)


def test_a_rare_class_has_rules_even_where_it_never_wins():
    root = split(0, 1, (9000, 0), split(0, 2, (600, 400), split(0, 3, (0, 1), (980, 20))))
    model = predictor([AGE], root, label=Column("churn", "int", (0, 1)))
    best = model.rules(target=1)
    assert [(rule.prediction, rule.confidence) for rule in best] == [(1, 0.4), (1, 1), (1, 0.02)]
    assert model.rules(target="1", top=1) == best[:1]
    assert [rule.rows for rule in model.rules(top=2)] == [9000, 1000]


def test_regression_rules_give_the_mean():
    model = predictor([AGE], split(0, 3.5, (3, 1.25), (1, 4)), label=Column("y"))
    assert model.rules_text(top=1) == "IF age <= 3.5 THEN y = 1.25 (3 rows, support 75%)"
    assert model.rules_csv().splitlines()[1] == "1,age <= 3.5,1.25,3,0.75,,,"
    with pytest.raises(DTreeError, match="no classes"):
        model.rules(target=1)


def test_csv_cells_are_never_formulas():
    label = Column("y", "string", ("-1", ' @SUM(1,"2")'))
    model = predictor([Column("=cmd|'x'")], split(0, 1, (1, 0), (0, 1)), label=label)
    found = [row[1:3] for row in csv.reader(io.StringIO(model.rules_csv()))]
    assert found[1:] == [["'=cmd|'x' <= 1", "-1"], ["'=cmd|'x' > 1", '\' @SUM(1,"2")']]


def test_explain_lists_the_tests_that_a_row_passes():
    model = predictor([AGE, CITY], split(0, 40, (2, 0), (0, 2), missing=0))
    assert model.explain({"age": 45}) == model.explain(pd.Series({"age": 45})) == ["age > 40"]
    assert model.explain({"age": None}) == ["age is missing, and goes with age <= 40"]
    assert trees.missing_is_the_signal().explain({"x": math.nan}) == ["x is missing"]
    with pytest.raises(DTreeError, match="Give one row"):
        model.explain([{"age": 45}])


def test_explain_is_true_of_unseen_values():
    root = split(0, dict.fromkeys([1, 2, 3], 0), (1, 0), (0, 1), missing=1, otherwise=1)
    model = predictor([CITY], root)
    assert model.explain({"city": "Suva"}) == ["city not in {Lima, Oslo, Rome}"]
    assert model.explain({"city": "Baku"}) == [
        "city = Baku was not seen in training, and goes with city not in {Lima, Oslo, Rome}"
    ]


def test_explain_says_why_a_row_stops():
    row = {"outlook": "foggy", "humidity": 1, "windy": None}
    assert trees.weather().explain(row)[0].startswith("outlook = foggy has no training rows here")
    first, second = trees.weather().explain(row | {"outlook": "rainy"})
    assert (first, second[:20]) == ("outlook = rainy", "windy is missing, so")
    blending = predictor([AGE], split(0, 40, (2, 0), (0, 2), missing=BLEND), algorithm="c45")
    assert blending.explain({"age": None})[0].endswith("blended")
    assert blending.leaf({"age": None}) == 0
    assert blending.leaf([{"age": 1}, {"age": 50}]).tolist() == [1, 2]


def test_explain_reads_a_vector():
    model = predictor([Column("a"), Column("b")], split(1, 2, (1, 0), (0, 1)), vector="features")
    assert model.explain({"features": [9, 1]}) == ["b <= 2"]
