import re
import struct
from functools import partial

import pytest

from dtree_spark import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.views.drawing import png
from tests.views import trees


def stump(name):
    return trees.predictor([Column(name)], trees.split(0, 1.5, (2, 0), (0, 2), missing=0))


def test_it_is_the_svg_at_twice_the_size():
    picture, sizes = trees.weather().to_png(), r'width="(\d+)" height="(\d+)"'
    assert picture.startswith(b"\x89PNG")
    expected = [2 * int(size) for size in re.search(sizes, trees.weather().to_svg()).groups()]
    assert [*struct.unpack(">II", picture[16:24])] == expected


def test_chinese_letters_are_drawn_and_not_boxes():
    try:
        pictures = {stump(name).to_png() for name in ("色泽", "纹理", "根蒂")}
    except DTreeError:
        pytest.skip("needs a Chinese font")
    assert len(pictures) == 3


def test_a_letter_without_a_font_is_refused(monkeypatch):
    with pytest.raises(DTreeError, match="No font on this machine has the letter '𓀀'"):
        stump("𓀀").to_png()
    monkeypatch.setattr(png, "_render", partial(png._render, skip_system_fonts=True))
    with pytest.raises(DTreeError, match="No font"):
        stump("x").to_png()


def test_too_large_a_picture_is_refused():
    with pytest.raises(DTreeError, match="too large"):
        trees.balanced(11).to_png(max_depth=11)
