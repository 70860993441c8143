"""Finds the first node at which two trees differ, from their `toDebugString`."""

import math
import re
from collections.abc import Sequence
from typing import Any

_NUMBER = re.compile(r"(-?\d+\.\d+(?:E-?\d+)?)")
_ROUNDING = 1e-9  # sums of fractional labels depend on their order


def first_difference(theirs: str, ours: str, names: Sequence[str]) -> dict[str, Any] | None:
    """The splits that lead to the node, and what each tree has there. None if they are equal."""
    path: list[str] = []  # in an ensemble, it starts with the tree's heading
    for their_line, our_line in zip(theirs.splitlines()[1:], ours.splitlines()[1:], strict=False):
        path = [line for line in path if _indent(line) < _indent(their_line)]
        if not _same(their_line, our_line):
            return {
                "path": [_by_name(line, names) for line in path],
                "mllib": _by_name(their_line, names),
                "drop_in": _by_name(our_line, names),
            }
        path.append(their_line)
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _same(first: str, second: str) -> bool:
    if first == second:
        return True
    one, other = _NUMBER.split(first), _NUMBER.split(second)
    return one[::2] == other[::2] and all(
        math.isclose(float(a), float(b), rel_tol=_ROUNDING if "Predict" in first else 0)
        for a, b in zip(one[1::2], other[1::2], strict=True)
    )


def _by_name(line: str, names: Sequence[str]) -> str:
    if split := re.search(r"\(feature (\d+) (.*)\)", line):
        return f"{names[int(split[1])]} {split[2]}"
    if heading := re.match(r" *Tree (\d+)", line):
        return f"tree = {heading[1]}"
    return line.strip().replace("Predict:", "a leaf of")
