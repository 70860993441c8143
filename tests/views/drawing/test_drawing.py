import itertools
from xml.etree import ElementTree

import pygraphviz
import pytest

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from tests.views import trees
from tests.views.trees import predictor, split

PICTURES = pytest.mark.parametrize(
    "draw",
    [
        lambda model, **given: model.to_svg(**given),
        lambda model, **given: pygraphviz.AGraph(string=model.to_dot(**given)).draw(
            format="svg", prog="dot"
        ),
    ],
    ids=["svg", "dot"],
)
MEASURE = """groups => groups.map(group => [...group.querySelectorAll("rect, text")]
    .filter((part, place) => place == 0 || part.tagName == "text")
    .map(part => part.getBBox())
    .map(box => [box.x, box.y, box.x + box.width, box.y + box.height]))"""


def texts(svg):
    found = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return [text.text.replace("\xa0", " ").strip() for text in found]


@PICTURES
def test_pictures_have_real_names_values_and_shares(draw):
    expected = {
        "play",
        "outlook",
        "sunny",
        "≤ 77.5",
        "75% of 4 rows",
        "15 rows · 67% yes",
        "no rows",
    }
    assert expected <= set(texts(draw(trees.weather())))


@PICTURES
@pytest.mark.parametrize("text", [*trees.AWKWARD[:8], "\\N ]]>", "a\x00b", "<script>"])
def test_awkward_text_stays_text(draw, text):
    label = Column(text, "string", (text, "z"))
    root = split(0, {1: 0, 2: 1}, (1, 0), (0, 1))
    found = texts(draw(predictor([label], root, label=label)))
    # The title, the legend, the feature, the branch and the leaf.
    assert found.count(text.replace("\x00", "\\x00")) == 5


@PICTURES
def test_a_large_tree_is_cut_and_says_so(draw):
    found = texts(draw(trees.balanced(10)))
    assert "CART tree · 1,024 leaves · depth 10 · cut at depth 3" in found
    assert found.count("128 leaves below") == 8
    assert texts(draw(trees.balanced(10), max_depth=1)).count("512 leaves below") == 2


def test_the_lightest_of_many_branches_share_a_box():
    store = Column("store", "string", tuple(f"s{number:03}" for number in range(300)))
    root = split(0, {code + 1: code for code in range(300)}, *((1, n) for n in range(300)))
    model = predictor([store], root, algorithm="id3")
    assert {"s299", "s289", "289 more branches"} <= set(texts(model.to_svg()))
    assert "s000" in texts(model.to_svg(max_depth=1))


def test_a_picture_too_large_to_open_is_refused():
    with pytest.raises(DTreeError, match="a depth of 13 or less"):
        trees.balanced(14).to_svg(max_depth=99)


def test_notebooks_draw_the_model():
    assert "outlook" in texts(trees.weather()._repr_svg_())


def test_text_fits_its_box_and_boxes_do_not_overlap(show):
    label = Column("好瓜", "string", ("这是一个很好的西瓜", "WWWWWWWWWW MMMM", "no"))
    chinese = {Column("纹理和根蒂的形状", "string", ("清晰而且均匀", "稍糊", "模糊" * 30)): []}
    models = [trees.random_model(1, "id3", 2, label=label, columns=chinese), trees.balanced(5)]
    models += [trees.random_model(seed, "id3", 4) for seed in range(3)]
    models += [trees.random_model(seed, label=Column("y")) for seed in range(3)]
    for model in models:
        page = show('<meta charset="utf-8">' + model.to_svg(max_depth=5))
        groups = page.locator(".card, .outcome").evaluate_all(MEASURE)
        assert len(groups) > 3
        for frame, *lines in groups:
            assert all(frame[0] < line[0] and line[2] < frame[2] for line in lines)
        for (a, *_), (b, *_) in itertools.combinations(groups, 2):
            assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
