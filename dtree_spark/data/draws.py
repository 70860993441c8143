"""Which rows a tree is grown on, or tested on.

A draw depends on nothing but a row's key (see `keys`), so any task can repeat it. On a small table
the keys count the rows class by class, which makes folds and shares even and stratified.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dtree_spark.data import hashing
from dtree_spark.data.binning.blocks import Block
from dtree_spark.model.router import RowAssignments, Splits, route_in_parts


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
        luck = hashing.uniform(hashing.mix(hashing.mix(keys), self.tree))
        if not self.with_replacement:
            return (luck < self.rate).view(np.uint8)
        copies, chance = np.zeros(len(keys), np.uint8), math.exp(-self.rate)
        below, highest = chance, luck.max(initial=0)
        for count in range(1, 20):
            if below > highest:
                break
            copies += luck >= below
            chance *= self.rate / count
            below += chance
        return copies

    def rows(self, block: Block) -> np.ndarray:
        assert block.keys is not None
        rows = self.within.rows(block)
        return np.repeat(rows, self.copies(block.keys.take(rows)))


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
