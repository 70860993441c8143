"""Finds the first node at which two trees differ, from their `toDebugString`."""

import math
import re
from collections.abc import Sequence
from typing import Any

_NUMBER = re.compile(r"(-?\d+\.\d+(?:E-?\d+)?)")
_ROUNDING = 1e-9  # sums of fractional labels depend on their order


def first_difference(theirs: str, ours: str, names: Sequence[str]) -> dict[str, Any] | None:
    """The splits that lead to the node, and what each tree has there. None if they are equal."""
    path: list[str] = []
    for their_line, our_line in zip(theirs.splitlines()[1:], ours.splitlines()[1:], strict=False):
        del path[len(their_line) - len(their_line.lstrip()) - 2 :]
        if not _same(their_line, our_line):
            return {
                "path": [_by_name(line, names) for line in path],
                "mllib": _by_name(their_line, names),
                "drop_in": _by_name(our_line, names),
            }
        path.append(their_line)
    return None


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
    return line.strip().replace("Predict:", "a leaf of")
