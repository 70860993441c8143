import datetime as dt
import json
import math
import pickle
import subprocess
import sys
from decimal import Decimal

import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.model.tree import BLEND
from tests.views import trees
from tests.views.trees import predictor, split

X = [Column("x")]
SHOP = [Column("shop", "string", ("a", "b, c", "d", "e", "f", "g"))]


def lines(model):
    return [line.rpartition(":")[0] for line in model.to_text().splitlines()]


def test_text_cut_at_a_depth_gives_the_cut_nodes_answers():
    assert trees.weather().to_text(max_depth=1).splitlines()[1:] == [
        "outlook = overcast: yes (4.0)",
        "outlook = rainy: yes (5.0/2.0) ...",
        "outlook = sunny: no (6.0/3.0) ...",
    ]
    assert trees.weather().to_text(max_depth=2) == trees.weather().to_text()
    with pytest.raises(DTreeError, match="1 or more"):
        trees.weather().to_text(max_depth=0)


def test_text_has_j48s_layout_with_empty_leaves():
    assert str(trees.weather()).splitlines() == [
        "outlook = foggy: yes (0.0)",
        "outlook = overcast: yes (4.0)",
        "outlook = rainy",
        "|   windy = false: yes (3.0)",
        "|   windy = true: no (2.0)",
        "outlook = sunny",
        "|   humidity <= 77.5: yes (2.0)",
        "|   humidity > 77.5: no (4.0/1.0)",
    ]


def test_c45_rounds_as_j48_does():
    root = split(0, 0.11111111, (2.125, 0.001), (1e-7, 30.125), missing=BLEND, saw=True)
    assert predictor(X, root, algorithm="c45").to_text() == (
        "x <= 0.111111: no (2.13/0.0)\nx > 0.111111: yes (30.13)"
    )


def test_a_lone_leaf_prints_as_its_answer():
    model = predictor(X, (1, 3))
    assert (model.to_text(), model.to_dict(), model.to_json()) == (
        ": yes (4.0/1.0)",
        "yes",
        '"yes"',
    )


@pytest.mark.parametrize("algorithm", ["cart", "c45"])
@pytest.mark.parametrize(
    ("column", "threshold", "text"),
    [
        (Column("x"), 1.5e-9, "1.5e-09"),
        (Column("x"), 1700000001.5, "1700000001.5"),
        (Column("x"), 1.0, "1"),
        (Column("x"), 1.6e308, "1.6e+308"),
        (Column("x"), -math.inf, "-inf"),
        (Column("x"), 0.15000000000000002, "0.15"),
        (Column("x", "float"), 0.15000000223517418, "0.15"),
        (Column("x", "bigint"), 4e15 + 0.5, "4000000000000000.5"),
        (Column("x", "date"), 19753.5, "2024-01-31"),
        (Column("x", "timestamp", zone="Asia/Tokyo"), 1.5e6, "1970-01-01 09:00:01.500000+09:00"),
    ],
)
def test_thresholds_keep_their_value(column, threshold, text, algorithm):
    model = predictor([column], split(0, threshold, (1, 0), (0, 1)), algorithm=algorithm)
    assert lines(model)[0] == f"x <= {text}"


def test_neighbouring_thresholds_read_differently():
    root = split(0, 1.0, (1, 0), split(0, math.nextafter(1, 2), (0, 1), (1, 0)))
    assert "x <= 1.0000000000000002: yes" in predictor(X, root).to_text()


def test_missing_values_are_named_where_training_met_them():
    assert lines(trees.missing_is_the_signal()) == ["x is not missing", "x is missing"]
    met = predictor(X, split(0, 2.5, (1, 0), (0, 1), missing=0, saw=True))
    assert lines(met) == ["x <= 2.5 or missing", "x > 2.5"]
    unlisted = predictor(SHOP, split(0, {}, (1, 0), (0, 1), missing=0, otherwise=1, saw=True))
    assert lines(unlisted) == ["shop is missing", "shop is not missing"]


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        ({1: 1}, ["shop != a", "shop = a"]),
        ({1: 1, 2: 1}, ['shop not in {a, "b, c"}', 'shop in {a, "b, c"}']),
        (dict.fromkeys([2, 3, 4, 5, 6], 1), ["shop = a", 'shop in {"b, c", d, e, f, g}']),
    ],
)
def test_subsets_name_the_shorter_side(listed, expected):
    assert (
        lines(predictor(SHOP, split(0, listed, (1, 0), (0, 1), missing=0, otherwise=0))) == expected
    )


def test_id3_prints_its_branch_for_missing_values_last():
    column = Column("kind", "double", (0.0, 1.0, 2.0), category_names=("p", "q\nr", ""))
    model = predictor([column], split(0, {1: 0}, (1, 0), (0, 2), missing=1, saw=True))
    assert lines(model) == ["kind = p", "kind = q\\nr", 'kind = ""', "kind is missing"]
    assert model.to_dict() == {"kind": {"p": "no", "q\nr": "yes", "": "yes", None: "yes"}}


@pytest.mark.parametrize(
    ("means", "texts"),
    [
        ((1 / 3, 4), ["0.3333", "4"]),
        ((1e-9, 4e-9), ["1e-09", "4e-09"]),
        ((1e12 + 1, 1e12 + 4), ["1000000000001", "1000000000004"]),
    ],
)
def test_regression_leaves_show_mean_and_weight_at_any_scale(means, texts):
    model = predictor(X, split(0, 3.5, (3, means[0]), (2, means[1])), label=Column("y"))
    assert model.to_text() == f"x <= 3.5: {texts[0]} (3.0)\nx > 3.5: {texts[1]} (2.0)"


def test_dict_keys_are_categories_in_their_own_type():
    windy, humidity = {False: "yes", True: "no"}, {"<= 77.5": "yes", "> 77.5": "no"}
    below = {"rainy": {"windy": windy}, "sunny": {"humidity": humidity}}
    expected = {"outlook": {"foggy": "yes", "overcast": "yes"} | below}
    assert trees.weather().to_dict() == expected
    assert json.loads(trees.weather().to_json()) == json.loads(json.dumps(expected))


def test_json_holds_dates_and_decimals():
    day = Column("day", "date", (dt.date(2024, 1, 31),))
    label = Column("y", "decimal(2,1)", (Decimal("0.1"), Decimal("0.2")))
    model = predictor([day], split(0, {1: 0}, (1, 0), (0, 1), missing=1), label=label)
    assert json.loads(model.to_json()) == {"day": {"2024-01-31": "0.1", "is missing": "0.2"}}


def test_nodes_lists_each_stored_node():
    table = trees.weather().nodes()
    assert table.node.tolist() == list(range(8))
    assert table.loc[7, ["parent", "depth", "test", "rows", "prediction"]].tolist() == [
        *(3, 2, "humidity > 77.5", 4, "no")
    ]
    assert table.distribution[7] == {"no": 3, "yes": 1}


def test_no_view_recurses():
    deep = trees.chain(3000)
    assert deep.to_text().count("\n") == 5999
    assert repr(deep.to_dict()).count("'x'") == deep.to_json().count('"x"') == 3000
    assert deep.nodes().depth.max() == len(deep.explain({"x": 3001})) == 3000
    assert deep.rules()[-2].conditions == ("2999.5 < x <= 3000.5",)
    assert deep.to_svg(max_depth=3000).count('class="card"') == 6001
    assert "cut at depth 10" in deep.to_dot()
    assert "3000.5" in deep.to_html()


def test_a_deep_dict_prints_as_python_would():
    nested = trees.chain(150).to_dict()
    assert repr(nested) == repr(dict(nested))


def test_a_member_of_an_ensemble_is_picked_by_number():
    forest = predictor(X, (1, 0), (0, 2), algorithm="forest")
    assert forest.to_text(tree=1) == ": yes (2.0)"
    assert str(forest) == "Tree 0 of 2:\n: no (1.0)"
    with pytest.raises(DTreeError, match="from 0 to 1"):
        forest.to_text(tree=2)


def test_several_labels_show_in_every_view():
    labels = (trees.YES_NO, Column("size", "int", (1, 2)))
    model = predictor(X, split(0, 1.5, (1, 0, 0, 1), (0, 1, 1, 0)), label=labels)
    assert model.to_dict() == {"x": {"<= 1.5": ("no", 2), "> 1.5": ("yes", 1)}}
    assert model.nodes().distribution[1] == {"y": {"no": 1, "yes": 0}, "size": {1: 0, 2: 1}}
    assert [rule.prediction for rule in model.rules(label="size")] == [2, 1]
    for view in (model.to_text, model.to_svg, model.to_html):
        assert "[no, 2]" in view()


def test_views_leave_nothing_to_pickle():
    model = trees.weather()
    before = pickle.dumps(model)
    model.to_text()
    assert pickle.loads(pickle.dumps(model)).to_text() == pickle.loads(before).to_text()
    assert b"Outline" not in pickle.dumps(model)


def test_printing_imports_no_heavy_library(tmp_path):
    trees.weather().save(tmp_path / "tree.json")
    script = (
        "import sys, dtree_spark; tree = dtree_spark.load('tree.json'); str(tree); tree.to_svg();"
        "print({'pandas', 'numba', 'jinja2', 'sqlglot', 'pyspark'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"
