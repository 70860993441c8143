"""A picture as PNG. Unlike an SVG, it needs this machine to have a font for its letters."""

import math
import re
import unicodedata
from html import escape
from typing import Any
from xml.etree import ElementTree

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.extras import require
from dtree_spark.views.drawing.svg import FONTS

_ZOOM, _LEAST_ZOOM = 2.0, 0.75
_MOST_PIXELS = 100_000_000
_IN_NO_FONT = "\U0010fffd"


def to_png(svg: str) -> bytes:
    picture = ElementTree.fromstring(svg)
    area = float(picture.attrib["width"]) * float(picture.attrib["height"])
    if (zoom := min(_ZOOM, math.sqrt(_MOST_PIXELS / area))) < _LEAST_ZOOM:
        raise DTreeError(
            "The picture is too large to be read as PNG.",
            "Draw fewer levels, or write SVG or HTML.",
            kind="limit",
        )
    _check_fonts("".join(each.text or "" for each in picture.iterfind(".//{*}text")))
    return _render(svg, zoom=zoom, background="#ffffff")


def _check_fonts(text: str) -> None:
    """One letter of each script must look unlike a blank, and unlike a letter that no font has."""
    letters = (each for each in sorted(set(text)) if each.isalpha())
    samples = {re.split("[ -]", unicodedata.name(each, ""))[0]: each for each in letters}
    undrawn = {_render(_specimen(each)) for each in (_IN_NO_FONT, " ")}
    for letter in samples.values():
        if _render(_specimen(letter)) in undrawn:
            raise DTreeError(
                f"No font on this machine has the letter {letter!r}.",
                "Install one, such as Debian's fonts-liberation or, for Chinese, Japanese and "
                "Korean, fonts-noto-cjk. Or write SVG, which uses the reader's fonts.",
            )


def _specimen(letter: str) -> str:
    return (
        '<svg xmlns="http://www.w3.org/2000/svg" width="32" height="32">'
        f'<text x="4" y="22" font-family="{FONTS}">{escape(letter)}</text></svg>'
    )


def _render(svg: str, **options: Any) -> bytes:
    resvg = require("resvg_py", "png")
    return bytes(resvg.svg_to_bytes(svg, sans_serif_family="DejaVu Sans", **options))
