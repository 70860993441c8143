"""How much room text takes. The reader's fonts are unknown, so the estimates are generous."""

import re
import unicodedata

_NARROW = frozenset("iIjlft.,:;'!|()[] ·")
_WIDE = frozenset("mwMW@%…<>=≤")


def width(text: str) -> float:
    """In ems."""
    return sum(map(_advance, text))


def clip(text: str, ems: float) -> str:
    used = 0.0
    for count, character in enumerate(text):
        used += _advance(character)
        if used > ems:
            return text[: max(1, count - 1)].rstrip() + "…"
    return text


def wrap(text: str, ems: float, most_lines: int) -> list[str]:
    """Broken after spaces. What does not fit ends in an ellipsis."""
    lines = [""]
    for word in re.findall(r"\s*\S+\s*", text[: int(8 * ems * most_lines)]):
        # A sign stays with its number, and a number is never clipped.
        is_full = len(lines[-1]) > 4 and width(lines[-1] + word.rstrip()) > ems
        if is_full and len(lines) < most_lines:
            lines.append("")
        lines[-1] += word
    return [clip(line.rstrip(), 1.4 * ems) for line in lines]


def _advance(character: str) -> float:
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1.05 if character < "\U0001f000" else 1.3
    if character in _NARROW:
        return 0.36
    return 0.95 if character in _WIDE else 0.74 if character.isupper() else 0.62
