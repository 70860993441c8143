import pytest

from dtree_spark import evaluate
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.views.words import value_text
from tests.training import fit, random_table
from tests.views import trees
from tests.views.trees import predictor, split

X = [Column("x")]


def test_awkward_text_stays_text(show):
    name = "</script></title><img src=x>{{ 7 * 7 }}<!--"
    column = Column(name, "string", trees.AWKWARD)
    count = len(trees.AWKWARD)
    leaves = ([int(at == own) for at in range(count)] for own in range(count))
    root = split(0, {code + 1: code for code in range(count)}, *leaves)
    facts = {"settings": {name: name}, "training": {"left_out": {name: name}}}
    page = show(predictor([column], root, label=column, algorithm="id3", **facts).to_html())
    texts = [value_text(value) for value in trees.AWKWARD]
    assert page.locator(".card b").all_text_contents() == [name, *texts]
    assert page.locator("#confusion [scope=row]").all_text_contents() == texts
    assert page.locator(".pairs :is(th, td)").all_text_contents() == [name] * 4
    assert (page.title(), page.locator("img").count()) == (f"Predicting {name}: ID3 tree", 0)


def test_quality_comes_from_the_leaves_unless_it_is_given(show):
    page = show(trees.weather().to_html())
    assert page.locator("#confusion td").all_inner_texts() == ["5", "0", "1", "9"]
    assert "training rows" in page.inner_text("#quality")
    scores = {"class": "no", "precision": 0.25, "recall": 0.5, "f1": 1 / 3, "auc": None}
    given = {"method": "10 folds", "classes": ["no", "yes"], "confusion": [[1, 2], [3, 4000]]}
    page = show(trees.weather().to_html(given | {"kappa": 0.125, "per_class": [scores]}))
    assert page.locator("#confusion td").all_inner_texts() == ["1", "2", "3", "4,000"]
    assert page.locator("#per-class td").all_inner_texts() == ["0.25", "0.5", "0.3333", "n/a"]
    assert page.locator("#quality :is(p.note, dd)").all_inner_texts() == ["10 folds", "0.125"]
    with pytest.raises(DTreeError, match="a row and a column for each class"):
        trees.weather().to_html(given | {"classes": ["no"]})


def test_a_regression_report_has_its_pruning_curve(show):
    curve = {"alpha": [0, 0.5, 2], "leaves": [9, 2, 1], "training_error": [0, 1, 3], "chosen": 1}
    training = {"rows": 1234, "pruning_curve": curve | {"held_out_error": [2, 1.5, 3]}}
    root = split(0, 3.5, (3, 1), (3, 4), missing=0)
    page = show(predictor(X, root, label=Column("y"), training=training).to_html({"rmse": 0.75}))
    assert page.locator("#pruning polyline").count() == 2
    assert "alpha 0.5, leaves 2" in page.inner_text("#pruning")
    assert "1,234" in page.inner_text("header")
    page.fill("#field-0", "9")
    assert (page.inner_text("#answer"), page.inner_text("#quality dd")) == ("4", "0.75")


def test_an_ensemble_report_says_what_each_figure_covers(show):
    roots = split(0, 1, (1, 0), (0, 1)), (1, 2)
    forest = predictor(X, *roots, algorithm="forest", training={"oob_score": 0.875})
    page = show(forest.to_html(tree=1))
    assert (page.locator(".node").count(), page.locator("#quality").count()) == (1, 0)
    assert page.locator("header :is(h1, p)").all_inner_texts() == [
        "Predicting y",
        "Forest with 2 trees, which chooses between the classes no and yes",
    ]
    facts = page.locator("header dl div").all_inner_texts()
    assert {"Leaves in all trees\n3", "Out-of-bag accuracy\n0.875"} <= set(facts)
    assert "tree 1 of trees 0 to 1, with 1 leaf, depth 0 and 3 rows" in page.inner_text("#member")
    assert page.locator("#importances tr").all_inner_texts() == ["x\t\n\t100%"]


def test_a_rule_set_is_listed_and_its_text_stays_text(show):
    mark = "</script><img src=x>"
    table = random_table(1, 300)
    table = table.assign(label=table.label + mark, shop=table.shop + mark)
    table = table.rename(columns={"fine": mark})
    model = fit(table, "rules", prune=None)
    page = show(model.to_html(evaluate(model, table)))
    lines = [line.split("\t") for line in page.locator("#rules tbody tr").all_inner_texts()]
    assert [(line[0], line[1], line[-1]) for line in lines[:-1]] == [
        (" and ".join(rule.conditions), rule.conclusion, f"{rule.vote:.4f}")
        for rule in model.rules()
    ]
    assert lines[-1] == [model.to_text().split("\n")[-1]]
    page.click("[type=submit]")
    assert page.locator("#rules tbody tr:visible").all_inner_texts() == lines[-1]
    assert page.inner_text("#status") == "No rule covers the row."
    assert (page.inner_text("#outcomes .class"), page.locator("img").count()) == (f"c1{mark}", 0)
