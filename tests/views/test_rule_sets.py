from dataclasses import replace

import numpy as np
import pytest

from dtree_spark.common.errors import DTreeError, ModelFileError
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.saving import file
from dtree_spark.predictor import Predictor
from tests.views.trees import YES_NO, grow, split


def chain(root, leaf=0, target=None):
    tree = grow(root)
    values = np.zeros((len(tree), 2))
    if target is not None:
        values[leaf, target] = 1
    return replace(tree, values=values)


MODEL = Model(
    "rules",
    (Column("age"), Column("city", "string", ("=Lima", "Oslo", "Rome"))),
    (YES_NO,),
    (
        chain(split(1, {1: 0}, (17, 1), (43, 39), missing=1, otherwise=1), 1, 0),
        chain(split(0, 40, (50, 12), split(0, 60, (1, 7), (9, 21), missing=1), missing=0), 3, 1),
        chain(split(0, 50, (51, 11), (9, 29), missing=0), 2, 1),
        chain((35, 5)),
    ),
    aggregation=Aggregation("rules", (0.9, 0.8, 0.75, 0.0), default=(0.86, 0.14)),
)
RULES = Predictor(file.loads(file.dumps(MODEL), "test"))


def test_the_text_lists_the_rules_and_the_default():
    assert str(RULES).split("\n") == [
        "Rule set of 3 rules:",
        "IF city = =Lima THEN y = no (18 rows, support 18%, confidence 94.4%, lift 1.57, "
        "vote 0.9000)",
        "IF 40 < age <= 60 THEN y = yes (8 rows, support 8%, confidence 88%, lift 2.19, "
        "vote 0.8000)",
        "IF age > 50 THEN y = yes (38 rows, support 38%, confidence 76%, lift 1.91, vote 0.7500)",
        "OTHERWISE y = no (40 rows)",
    ]


def test_rules_are_picked_by_class_or_by_width():
    assert [rule.leaf for rule in RULES.rules(target="yes")] == [1, 2]
    assert [rule.leaf for rule in RULES.rules(top=2)] == [2, 0]
    assert RULES.rules_csv("yes", 1).split("\n")[:2] == [
        "leaf,rule,prediction,rows,support,confidence,lift,recall,vote",
        "1,40 < age <= 60,yes,8,0.08,0.875,2.1875,0.175,0.8",
    ]
    with pytest.raises(DTreeError, match="from 1 up"):
        RULES.rules(top=0)


def test_two_weaker_rules_outvote_a_stronger_one():
    row = {"age": 55, "city": "=Lima"}
    assert RULES.explain(row) == [
        "IF city = =Lima THEN y = no (vote 0.9000)",
        "IF 40 < age <= 60 THEN y = yes (vote 0.8000)",
        "IF age > 50 THEN y = yes (vote 0.7500)",
        "The votes are 1.5500 for yes, 0.9000 for no, so y = yes",
    ]
    assert RULES.predict_proba(row) == pytest.approx(np.array([0.9 + 0.55, 1.55 + 0.55]) / 3.55)
    careful = RULES.with_decision(costs={"no": {"yes": 5}})
    assert careful.explain(row)[-1].endswith("so by the model's costs y = no")


def test_a_row_that_no_rule_covers_gets_the_default():
    row = {"age": None, "city": "Paris"}
    assert RULES.explain(row) == [
        "age is missing, so it meets no condition",
        "No rule covers the row, so by default y = no",
    ]
    assert RULES.predict_proba(row).tolist() == [0.86, 0.14]


@pytest.mark.parametrize("view", ["to_dict", "to_json", "nodes", "to_svg", "to_dot"])
def test_views_of_a_tree_say_that_a_rule_set_is_none(view):
    with pytest.raises(DTreeError, match="rule set"):
        getattr(RULES, view)()


def test_a_rule_set_has_no_leaves():
    with pytest.raises(DTreeError, match="no leaves"):
        RULES.leaf({"age": 1, "city": "Oslo"})
    with pytest.raises(DTreeError, match="only as a whole"):
        RULES.to_sql(output="leaf")


@pytest.mark.parametrize(
    "fault",
    [
        {"weights": (0.9, 0.8, 0.0)},
        {"weights": (0.9, 1.8, 0.75, 0.0)},
        {"default": None},
        {"default": (0.5, 0.6)},
        {"error_weights": (0.0, 1.0)},
        {0: chain(split(0, 1, (1, 1), (1, 1), missing=0))},
        {0: chain(split(0, 1, (1, 1), (1, 1)), 1, 0)},
        {3: MODEL.trees[0]},
    ],
)
def test_a_faulty_rule_set_is_not_loaded(fault):
    trees = tuple(fault.get(at, tree) for at, tree in enumerate(MODEL.trees))
    named = {name: value for name, value in fault.items() if isinstance(name, str)}
    faulty = replace(MODEL, trees=trees, aggregation=replace(MODEL.aggregation, **named))
    with pytest.raises(ModelFileError, match="there is a fault in"):
        file.loads(file.dumps(faulty), "test")
