"""Which rows a tree is grown on, or tested on.

A draw depends on nothing but a row's key (see `keys`), so any task can repeat it. On a small table
the keys count the rows class by class, which makes folds and shares even and stratified.
"""

import math
import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

import numpy as np

from dtree_spark.common.jit import kernel, read_only
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.hashing import random_word
from dtree_spark.model.router import RowAssignments, Splits, route_in_parts

_USUAL_COPIES, _MOST_COPIES = 4, 19  # of a row in a bag


@dataclass(frozen=True)
class Draw:
    """Every row, once."""

    @property
    def share(self) -> float:
        """How often a row is drawn, on average."""
        return 1.0

    def rows(self, block: Block) -> np.ndarray:
        return np.arange(block.height, dtype=np.int32)

    def rows_and_keys(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """The rows with keys of their own, from which a further draw is as fair as the first."""
        assert block.keys is not None
        return np.arange(block.height, dtype=np.int32), block.keys.astype(np.int64)


ALL = Draw()


@dataclass(frozen=True)
class Part(Draw):
    """The rows of `within` that are held out or, unless `held`, the others."""

    within: Draw
    held: bool

    @property
    def other(self) -> Self:
        return replace(self, held=not self.held)

    def rows(self, block: Block) -> np.ndarray:
        return self.rows_and_keys(block)[0]


@dataclass(frozen=True)
class Fold(Part):
    """Holds out every `count`-th row, from the `index`-th on."""

    count: int
    index: int

    @property
    def share(self) -> float:
        return self.within.share * (1 if self.held else self.count - 1) / self.count

    def rows_and_keys(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        rows, keys = self.within.rows_and_keys(block)
        before = (keys + (self.count - 1 - self.index)) // self.count
        return _side(self.held, rows, keys, before, before * self.count + self.index == keys)


@dataclass(frozen=True)
class Share(Part):
    """Holds out a fraction of the rows."""

    fraction: float

    @property
    def share(self) -> float:
        return self.within.share * (self.fraction if self.held else 1 - self.fraction)

    def rows_and_keys(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        rows, keys = self.within.rows_and_keys(block)
        before, after = ((ends * self.fraction + 0.5).astype(np.int64) for ends in (keys, keys + 1))
        return _side(self.held, rows, keys, before, after > before)


@dataclass(frozen=True)
class Marked(Part):
    """Holds out the rows that the table marks for validation."""

    def rows(self, block: Block) -> np.ndarray:
        assert block.marked is not None
        if self.within == ALL:
            return np.flatnonzero(block.marked == self.held).astype(np.int32)
        rows = self.within.rows(block)
        return rows[block.marked[rows] == self.held]


def _side(
    held: bool, rows: np.ndarray, keys: np.ndarray, held_before: np.ndarray, is_held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    kept = np.flatnonzero(is_held == held)
    return rows.take(kept), (held_before if held else keys - held_before).take(kept)


@dataclass(frozen=True)
class Bag(Draw):
    """A forest's draw for one tree: each row a Poisson number of times, or at most once."""

    within: Draw
    tree: int
    rate: float
    with_replacement: bool

    @property
    def share(self) -> float:
        return self.within.share * self.rate

    def copies(self, keys: np.ndarray) -> np.ndarray:
        copies, step = np.empty(len(keys), np.uint8), np.uint64(self.tree + 1)
        # As 53-bit integers, the luck from which on a row is drawn once more.
        bounds = np.ceil(np.array(self._bounds()) * 2.0**53).astype(np.uint64)
        _count_bounds(read_only(keys), step, bounds, copies)
        return copies if self.with_replacement else 1 - copies

    def rows(self, block: Block) -> np.ndarray:
        assert block.keys is not None
        rows = self.within.rows(block)
        copies = self.copies(block.keys if self.within == ALL else block.keys.take(rows))
        repeated = np.empty(copies.sum(dtype=np.int64) + _USUAL_COPIES, np.int32)
        _repeat(rows, copies, repeated)
        return repeated[:-_USUAL_COPIES]

    def _bounds(self) -> list[float]:
        if not self.with_replacement:
            return [self.rate, *[1.0] * _USUAL_COPIES]
        steps = (self.rate / count for count in range(1, _MOST_COPIES))
        return [*accumulate(accumulate(steps, operator.mul, initial=math.exp(-self.rate))), 1.0]


@kernel
def _count_bounds(keys: np.ndarray, step: np.uint64, bounds: np.ndarray, out: np.ndarray) -> None:
    """How many of the ascending bounds each key's luck reaches. None reaches the last."""
    for row in range(len(keys)):
        luck = random_word(random_word(np.uint64(keys[row]), np.uint64(1)), step) >> np.uint64(11)
        count = 0
        for place in range(_USUAL_COPIES):  # without a jump, which would often be mispredicted
            count += luck >= bounds[place]
        while luck >= bounds[count]:
            count += 1
        out[row] = count


@kernel
def _repeat(rows: np.ndarray, copies: np.ndarray, out: np.ndarray) -> None:
    """Always writes the usual copies, of which the next row overwrites those that are too many."""
    end = np.uint64(0)
    for place in range(len(rows)):
        for copy in range(_USUAL_COPIES):
            out[end + np.uint64(copy)] = rows[place]
        for copy in range(_USUAL_COPIES, copies[place]):
            out[end + np.uint64(copy)] = rows[place]
        end += copies[place]


@dataclass(frozen=True)
class TreeBatch:
    """Trees whose nodes share one set of arrays. Node `t` is the root of tree `t`."""

    draws: tuple[Draw, ...] = (ALL,)

    def route(
        self, splits: Splits, block: Block, roots: Iterable[int] = (0,)
    ) -> Iterator[RowAssignments]:
        """Where the rows of some trees end; one part for each tree, unless rows are divided."""
        for root in roots:
            rows = RowAssignments.at(root, self.draws[root].rows(block))
            yield from route_in_parts(splits, block.codes, rows)
