"""The weighted quantile of each group of rows, found digit by digit in a few passes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.partitions import History

# From an item of a table, some rows' groups, numbers and weights, which are at most 1.
type Grouped = Callable[[Any], tuple[np.ndarray, np.ndarray, np.ndarray | None]]

_MOST_CELLS = 1 << 18
_MOST_DIGIT_BITS = 11


def quantiles(
    table: BinnedTable, grouped: Grouped, groups: int, share: float, kind: type
) -> np.ndarray:
    """The least number, as floats of that `kind`, up to which a group has this share of its weight.

    NaN for a group without weight.
    """
    bits, scale = 8 * np.dtype(kind).itemsize, 2.0 ** (61 - table.rows.bit_length())
    digit = int(np.clip(np.log2(_MOST_CELLS / groups), 4, _MOST_DIGIT_BITS))
    history = History[Any, Any]("quantiles", [partial(_keys, grouped, kind, scale)])
    found, wanted, every = np.zeros(groups, np.uint64), None, np.arange(groups)
    for known in range(0, bits, digit):
        width = min(digit, bits - known)
        count = partial(_count, found, bits - known - width, width)
        table.blocks.describe("finding quantiles")
        sums = table.aggregate(count, np.add, history=history)[0]
        running = sums.cumsum(axis=1)
        if wanted is None:
            totals = running[:, -1]
            wanted = np.ceil(totals * share).astype(np.int64).clip(1, totals.clip(1))
        chosen = (running >= wanted[:, None]).argmax(axis=1)
        wanted = wanted - (running - sums)[every, chosen]
        found = found << np.uint64(width) | chosen.astype(np.uint64)
    words = found.astype(f"u{bits // 8}")
    return np.where(totals > 0, _flip(words, ~words).view(kind), np.nan)


def _flip(words: np.ndarray, signed: np.ndarray) -> np.ndarray:
    """Between a float's bits and a key that ascends with it. `signed` starts with its sign."""
    top = words.dtype.type(8 * words.itemsize - 1)
    return words ^ (-(signed >> top) | words.dtype.type(1) << top)


def _keys(grouped: Grouped, kind: type, scale: float, item: Any, _: None) -> tuple:
    groups, numbers, weights = grouped(item)
    words = (numbers.astype(kind) + 0).view(f"u{np.dtype(kind).itemsize}")
    return groups, _flip(words, words), None if weights is None else (weights * scale).astype(int)


def _count(
    found: np.ndarray, shift: int, width: int, items: Iterator[tuple[Any, tuple]]
) -> Iterator[tuple[int, np.ndarray]]:
    """By group and next digit, the weight of the keys that start as `found` does."""
    sums = np.zeros((len(found), 1 << width), np.int64)
    for _, (groups, keys, weights) in items:
        leading = keys >> shift
        rows = np.flatnonzero(leading >> width == found.take(groups))
        digits = (leading.take(rows) & (1 << width) - 1).astype(np.int64)
        places = groups.take(rows).astype(np.int64) << width | digits
        np.add.at(sums.reshape(-1), places, 1 if weights is None else weights.take(rows))
    yield 0, sums
