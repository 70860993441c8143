"""Reading, searching and moving about the drawn tree."""

import itertools
import re

import numpy as np
import pytest

from dtree_spark.model.columns import Column
from tests.training import fit, random_table
from tests.views import trees
from tests.views.trees import predictor, split

# Whether an element lies wholly in the tree's window and on the screen.
IS_VISIBLE = """element => {
    const own = element.getBoundingClientRect(), edges = byId("window").getBoundingClientRect();
    return own.left >= edges.left && own.right <= edges.right
        && own.top >= Math.max(0, edges.top) && own.bottom <= Math.min(innerHeight, edges.bottom);
}"""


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
    assert (page.inner_text("#found"), shown(page, ".selected")) == ("Match 2 of 2.", [7])
    page.fill("#search", "snow")
    assert (page.inner_text("#found"), shown(page, ".match")) == ("No match.", [])


def test_a_typed_row_lights_its_path(show):
    page = show(trees.weather().to_html())
    page.select_option("#field-0", label="sunny")
    page.fill("#field-1", "80")
    assert (shown(page, ".node.on-path"), page.inner_text("#answer")) == ([0, 3, 7], "no (75.0%)")
    page.click("[type=reset]")
    assert (shown(page, ".node.on-path"), page.inner_text("#answer")) == ([], "")


def test_search_knows_features_and_whole_values(show):
    features = [
        Column("color", "string", tuple("DEFGHIJ")),
        Column("cut grade", "string", ("D", "Good", "Ideal", "Very Good")),
        Column("depth"),
    ]
    by_grade = split(1, {1: 0, 2: 1, 3: 2, 4: 3}, (1, 0), (1, 0), (1, 0), (0, 1))
    by_depth = split(2, 61.5, (1, 0), by_grade, missing=1, saw=True)
    by_color = split(0, {1: 0}, (1, 0), by_depth, missing=1, otherwise=1)
    root = split(0, {2: 0, 3: 0, 4: 0}, (0, 1), by_color, missing=1, otherwise=1)
    root = split(0, {1: 0, 2: 0, 3: 0, 4: 0}, root, (1, 0), missing=1, otherwise=1)
    page = show(predictor(features, root).to_html())
    page.click("#unfold")
    # 1: in {D, E, F, G}; 2: in {H, I, J}; 3, 4: (not) in {E, F, G}; 5, 6: (!)= D; 7, 8: by depth
    expected = {
        "color D": [1, 5, 6],
        "Color=d": [1, 5, 6],
        "D": [1, 5, 6, 9],
        "color != D": [6],
        "color in {H, I, J}": [2],
        "I": [2],
        "good": [10],
        "cut grade very good": [12],
        "cut gr": [9, 10, 11, 12],
        "depth 61.5": [7, 8],
        "depth > 61": [8],
        "depth 1.5": [],
        "depth missing": [8],
        "y = yes": [3, 12],
        "color Good": [],
    }
    for query, nodes in expected.items():
        page.fill("#search", query)
        assert (query, shown(page, ".match")) == (query, nodes)


def test_the_count_of_nodes_is_true_after_every_change(show):
    page = show(trees.balanced(5).to_html())
    for step, count in [
        ("#fold", 3),
        ("#node-1 .toggle", 5),
        ("#node-1 .toggle", 3),
    ]:
        page.click(step)
        assert page.inner_text("#shown") == f"Showing {count:,} of 63 nodes."
        assert len(shown(page)) == count
    page.click("[type=submit]")
    assert (page.inner_text("#shown"), len(shown(page))) == ("Showing 11 of 63 nodes.", 11)


def test_divided_rows_add_up_as_in_the_text(show):
    model = fit(random_table(1, 80, missing=0.2), "c45")
    page, nodes = show(model.to_html()), model.nodes()
    page.click("#unfold")
    details = [page.text_content(f"#node-{node} small") for node in nodes.node]
    rows = np.array([float(re.search(r"([\d.]+) rows?", text)[1]) for text in details])
    np.testing.assert_allclose(rows, nodes.weight, atol=0.0051)
    assert rows[0] == 80 < nodes.rows[nodes.feature.isna()].sum()
    assert "weight" not in "".join(details)
    assert details[1] in model.to_svg()


def test_where_missing_values_go_is_never_cut_off(show):
    column = Column("cabin", "string", tuple(f"Cabin {number}" for number in range(90)))
    listed = dict.fromkeys(range(1, 41), 0)
    model = predictor([column], split(0, listed, (1, 0), (0, 1), missing=0, otherwise=1, saw=True))
    page = show(model.to_html())
    label, last = page.locator("#node-1 .outcome"), page.locator("#node-1 .outcome span").last
    outer, inner = label.bounding_box(), last.bounding_box()
    assert last.inner_text() == "or missing"
    assert inner["y"] + inner["height"] <= outer["y"] + outer["height"] <= outer["y"] + 64
    assert "If cabin is missing, the row goes with cabin in {Cabin 0" in page.inner_text("#details")
    assert ">or missing</text>" in model.to_svg()
    assert " or missing >" in model.to_dot()


def test_the_tree_is_one_tab_stop_that_arrows_walk(show):
    page = show(trees.balanced(6).to_html())
    page.click("#unfold")
    page.focus("#fit")
    moves = [("Tab", 0), ("ArrowRight", 1), ("ArrowDown", 2), ("ArrowRight", 5), ("ArrowUp", 4)]
    moves += [("Enter", 4), ("ArrowRight", 4), ("ArrowRight", 9), ("ArrowLeft", 4), ("Home", 0)]
    for key, node in moves:
        page.keyboard.press(key)
        assert shown(page, ":focus") == shown(page, ".selected") == [node]
        assert page.locator(":focus").evaluate(IS_VISIBLE)
    assert page.locator(":focus").evaluate("node => getComputedStyle(node).outlineStyle") == "solid"
    page.keyboard.press("Tab")
    assert page.locator(":focus").get_attribute("id") == "field-0"


def test_folding_keeps_a_tab_stop(show):
    page = show(trees.weather().to_html())
    page.click("#node-7 .card")
    page.click("#fold")
    assert shown(page, ".node[tabindex='0']") == [3]


def test_a_phone_reads_the_tree_at_once_and_pinches_it(show):
    page = show("")
    page.set_viewport_size({"width": 390, "height": 800})
    page = show(trees.weather().to_html())
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert all(node.evaluate(IS_VISIBLE) for node in page.locator(".node").all())
    before, session = page.locator("#node-0").bounding_box(), page.context.new_cdp_session(page)
    assert before["height"] == pytest.approx(54)  # at full size
    for kind, apart in ("touchStart", 40), ("touchMove", 60), ("touchMove", 80):
        points = [{"x": 190 + side * apart, "y": before["y"], "id": 1 + side} for side in (-1, 1)]
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert page.locator("#node-0").bounding_box()["height"] == pytest.approx(108)
    page.click("#unfold")
    page.set_viewport_size({"width": 800, "height": 390})
    page.wait_for_selector("#node-7[style*='left: 740px']")  # turned, it stays unfolded


def test_each_of_many_classes_can_be_identified(show):
    label = Column("disease", "string", tuple(f"alternaria-leaf-spot-{n}" for n in range(19)))
    leaves = [[100 * (own == at) for at in range(19)] for own in range(19)]
    root = split(0, {code + 1: code for code in range(19)}, *leaves)
    model = predictor([Column("x", "int", tuple(range(19)))], root, label=label, algorithm="id3")
    page = show("")
    page.set_viewport_size({"width": 1280, "height": 800})
    page = show(model.to_html())
    assert page.locator("#legend button").all_inner_texts() == list(label.categories)
    paints = page.locator("#legend i").evaluate_all("all => all.map(key => key.style.background)")
    colours = np.array([re.findall(r"\d+", paint) for paint in paints], float)
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(colours, 2)) > 50
    page.click("#legend button:text-is('alternaria-leaf-spot-1')")
    assert shown(page, ".match") == [2]
    stripes = page.locator("#node-0 i").evaluate_all("all => all.map(one => one.style.background)")
    assert (len(set(stripes)), stripes[1]) == (2, paints[1])
    box = page.locator("#confusion").bounding_box()
    assert box["x"] + box["width"] < 1280 - 36
    assert all(f">{name[:18]}" in model.to_svg() for name in label.categories)


def test_a_large_tree_is_drawn_a_part_at_a_time(show):
    page = show(trees.balanced(11).to_html())
    assert page.inner_text("#shown") == "Showing 15 of 4,095 nodes."
    page.click("#unfold")
    assert page.inner_text("#shown") == "Showing 1,023 of 4,095 nodes."
