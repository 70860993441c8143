import datetime as dt
import random
from zoneinfo import ZoneInfo

import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.views.words import value_text
from tests.views import trees
from tests.views.trees import predictor, split

X = [Column("x")]


def shown(page, selector=".node"):
    return sorted(page.locator(selector).evaluate_all("all => all.map(n => +n.dataset.node)"))


def test_nodes_fold_and_unfold(show):
    page = show(trees.weather().to_html())
    assert shown(page) == list(range(8))
    page.click("#node-2 .toggle")
    assert shown(page) == [0, 1, 2, 3, 6, 7]
    page.click("#fold")
    assert shown(page) == [0, 1, 2, 3]
    page.click("#unfold")
    assert shown(page) == list(range(8))


def test_the_tree_zooms_and_moves(show):
    page = show(trees.weather().to_html())
    before = page.locator("#node-0").bounding_box()
    page.click("#zoom-in")
    assert page.locator("#node-0").bounding_box()["width"] == pytest.approx(
        1.3 * before["width"], abs=1
    )
    page.click("#fit")
    page.mouse.move(60, 200)
    page.mouse.down()
    page.mouse.move(160, 200)
    page.mouse.up()
    assert page.locator("#node-0").bounding_box()["x"] == pytest.approx(before["x"] + 100, abs=1)


def test_a_node_shows_its_distribution_and_its_way(show):
    page = show(trees.weather().to_html())
    page.click("#node-7 .card")
    cells = page.locator("#details :is(th, td:not(.bar))").all_inner_texts()
    assert cells == ["no", "3", "75.0%", "yes", "1", "25.0%"]
    assert page.locator("#details li").all_inner_texts() == ["outlook = sunny", "humidity > 77.5"]


def test_search_unfolds_the_way_to_each_match(show):
    page = show(trees.weather().to_html())
    page.click("#fold")
    page.fill("#search", "HUMID")
    assert shown(page, ".match") == [6, 7]
    page.press("#search", "Enter")
    assert (page.inner_text("#status"), shown(page, ".selected")) == ("Match 2 of 2.", [7])
    page.fill("#search", "snow")
    assert (page.inner_text("#status"), shown(page, ".match")) == ("No match.", [])


def test_a_typed_row_lights_its_path(show):
    page = show(trees.weather().to_html())
    page.select_option("#field-0", label="sunny")
    page.fill("#field-1", "80")
    assert (shown(page, ".node.on-path"), page.inner_text("#answer")) == ([0, 3, 7], "no (75.0%)")
    page.click("[type=reset]")
    assert (shown(page, ".node.on-path"), page.inner_text("#answer")) == ([], "")


@pytest.mark.parametrize("algorithm", ["cart", "id3", "c45"])
def test_the_form_answers_as_the_predictor(show, algorithm):
    times = [
        dt.datetime(2024, 7, 1, hour, 30, tzinfo=ZoneInfo("Europe/Oslo")) for hour in (1, 2, 3)
    ]
    columns = {
        Column("x"): [0.0, 3e-9, 1.5e308],
        Column("day", "date"): [dt.date(2024, 2, day) for day in (1, 2, 3)],
        Column("at", "timestamp", zone="Europe/Oslo"): times,
        Column("shop", "string", ("a", "b", "c")): ["a", "b", "c", "other"],
    }
    model = trees.random_model(5, algorithm, 5, columns=columns, thresholds=(0.5, 0.2, 0.3))
    page, rng = show(model.to_html()), random.Random(0)
    assert page.locator("#fields label").count() == 4
    for _ in range(40):
        row = {column.name: rng.choice([*values, None]) for column, values in columns.items()}
        at = row["at"] and f"{row['at']:%Y-%m-%dT%H:%M}"
        shop = {"a": 1, "b": 2, "c": 3, "other": -1}.get(row["shop"])
        typed = ["" if value is None else str(value) for value in (row["x"], row["day"], at, shop)]
        answer, path = page.evaluate(
            """typed => {
                typed.forEach((text, at) => document.getElementById(`field-${at}`).value = text);
                document.getElementById("row").requestSubmit();
                const lit = [...document.querySelectorAll(".node.on-path")];
                return [document.getElementById("answer").value, lit.map(n => +n.dataset.node)];
            }""",
            typed,
        )
        best, _, rest = answer.partition(" (")
        assert best == model.predict(row)
        share = model.predict_proba(row)[model.classes.index(best)]
        assert float(rest.partition("%")[0]) == pytest.approx(100 * share, abs=0.051)
        assert model.leaf(row) in path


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
    assert (page.title(), page.locator("img").count()) == (f"{name}: ID3 tree", 0)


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


def test_an_ensemble_report_shows_one_member(show):
    roots = split(0, 1, (1, 0), (0, 1)), (1, 2)
    forest = predictor(X, *roots, algorithm="forest", training={"oob_score": 0.875})
    page = show(forest.to_html(tree=1))
    assert (shown(page), page.locator("#quality").count()) == ([0], 0)
    assert "tree 1 of 2" in page.inner_text("header")
    assert "0.875" in page.inner_text("header")
    assert page.locator("#importances tr").all_inner_texts() == ["x\t\n\t100%"]


def test_a_large_tree_is_drawn_a_part_at_a_time(show):
    page = show(trees.balanced(13).to_html())
    assert page.inner_text("#status") == "Showing 15 of 16,383 nodes."
    page.click("#unfold")
    assert page.inner_text("#status") == "Showing 1,023 of 16,383 nodes."
