"""Each row's scores under the trees so far. They are kept beside its block from round to round."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from dtree_spark.common.jit import kernel
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import ALL, Bag, Draw, Marked, Part, TreeBatch
from dtree_spark.data.partitions import History
from dtree_spark.model.router import Splits

# From the true labels and the scores, the labels of the next trees and each row's loss in singles.
type Terms = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

UNUSED, TRAINING, HELD_OUT = range(3)
_EXPONENTS, _MANTISSA_BITS = 256, 23  # of a single


class RowScores(NamedTuple):
    scores: np.ndarray  # [score, row]
    roles: np.ndarray
    labels: np.ndarray  # of the next trees
    skipped: np.ndarray | None  # the rows that those are not grown on, if any
    # By role, as `_add_exactly` has them: the weights, the losses, and if they are wanted the
    # squared gradients and the hessians.
    sums: np.ndarray


class Measures(NamedTuple):
    training: float  # mean losses, NaN without rows
    held_out: float
    peaks: np.ndarray  # the largest size of each kind of label
    dispersion: float  # the squared gradients over the hessians, which a split of noise gains


@dataclass(frozen=True)
class _Rule:
    """What a task needs for any round."""

    terms: Terms
    grown_on: Draw
    held: Part | None
    rate: float
    weight_unit: float
    has_categories: bool

    @property
    def skips(self) -> bool:
        return self.rate < 1 or self.grown_on != ALL

    def start(self, base: np.ndarray, block: Block, _: None) -> RowScores:
        roles = np.full(block.height, UNUSED, np.uint8)
        roles[self.grown_on.rows(block)] = TRAINING
        if self.held:
            roles[self.held.rows(block)] = HELD_OUT
        weights = self._sums(np.ones(block.height, np.float32), block, roles)
        return self._state(0, block, np.repeat(base[:, None], block.height, axis=1), roles, weights)

    def add(
        self, number: int, trees: Sequence[tuple[Splits, np.ndarray]], block: Block, old: RowScores
    ) -> RowScores:
        scores = np.empty_like(old.scores)
        for (splits, values), before, after in zip(trees, old.scores, scores, strict=True):
            np.add(before, values.take(next(TreeBatch().route(splits, block)).nodes), out=after)
        return self._state(number, block, scores, old.roles, old.sums[0])

    def _state(
        self, number: int, block: Block, scores: np.ndarray, roles: np.ndarray, weights: np.ndarray
    ) -> RowScores:
        with np.errstate(all="ignore"):  # the driver finds an overflow in the sums
            labels, losses = self.terms(block.labels[:, 0], scores)
            summed = [losses]
            if self.has_categories and labels.ndim == 3:
                gradients, hessians = labels.T
                summed += [reduce(np.add, gradients * gradients), reduce(np.add, hessians)]
            sums = np.stack([weights, *(self._sums(each, block, roles) for each in summed)])
        skipped = roles != TRAINING if self.skips else None
        if skipped is not None and self.rate < 1:
            skipped |= Bag(ALL, number, self.rate, False).copies(np.asarray(block.keys)) == 0
        return RowScores(scores, roles, labels, skipped, sums)

    def _sums(self, numbers: np.ndarray, block: Block, roles: np.ndarray) -> np.ndarray:
        if block.weights is not None:
            numbers = numbers * (block.weights / self.weight_unit).astype(np.float32)
        sums = np.zeros((3, _EXPONENTS), np.int64)
        _add_exactly(np.ascontiguousarray(numbers, np.float32).view(np.uint32), roles, sums)
        return sums


class Scores:
    """The driver's view of them. `weight_unit` is a power of two that no weight exceeds."""

    def __init__(
        self,
        table: BinnedTable,
        terms: Terms,
        base: np.ndarray,
        draw: Draw,
        held: Part | None,
        rate: float,
        weight_unit: float,
    ) -> None:
        self._table = table
        grown_on, has_categories = held.other if held else draw, table.bins.categorical.any()
        self._rule = _Rule(terms, grown_on, held, rate, weight_unit, bool(has_categories))
        self.history = History[Block, RowScores]("scores", [partial(self._rule.start, base)])
        self.draw = Marked(ALL, False) if self._rule.skips else ALL  # of the next trees

    def add(self, trees: Sequence[tuple[Splits, np.ndarray]]) -> None:
        """A tree for each score: its splits of the codes, and what each node adds."""
        self.history.steps.append(partial(self._rule.add, len(self.history.steps), trees))

    def measure(self) -> Measures:
        """One pass, which also brings the scores up to date."""
        self._table.blocks.describe(f"round {len(self.history.steps) - 1:,}: scoring the rows")
        sums, peaks = self._table.aggregate(_measure, _merge, history=self.history)[0]
        weights, losses, *moments = _read(sums)
        with np.errstate(all="ignore"):
            means = losses / weights
            dispersion = np.nan_to_num(np.divide(*moments))[TRAINING] if moments else 1.0
        return Measures(means.item(TRAINING), means.item(HELD_OUT), peaks, float(dispersion))

    def table(self) -> BinnedTable:
        """With the labels of the next trees, whose rows `draw` gives."""
        blocks = self._table.blocks.with_state(self.history).map(_relabel)
        return replace(self._table, blocks=blocks)


def _relabel(scored: tuple[Block, RowScores]) -> Block:
    block, state = scored
    return block._replace(labels=state.labels, marked=state.skipped)


def _measure(scored: Iterator[tuple[Block, RowScores]]) -> Iterator[tuple[int, tuple]]:
    for _, state in scored:
        kinds = np.moveaxis(state.labels, -1, 0)
        yield 0, (state.sums, np.array([np.abs(each).max() for each in kinds]))


def _merge(one: tuple, other: tuple) -> tuple:
    return one[0] + other[0], np.maximum(one[1], other[1])


@kernel
def _add_exactly(singles: np.ndarray, roles: np.ndarray, sums: np.ndarray) -> None:
    """Adds the sizes of singles, given as their bits, as a sum of mantissas for each exponent."""
    for row in range(len(singles)):
        exponent = singles[row] >> _MANTISSA_BITS & (_EXPONENTS - 1)
        mantissa = singles[row] & ((1 << _MANTISSA_BITS) - 1) | 1 << _MANTISSA_BITS
        sums[roles[row], np.uint64(exponent)] += mantissa


def _read(sums: np.ndarray) -> np.ndarray:
    """The lowest exponent stands for 0, and the highest for an overflow."""
    exponents = np.arange(1, _EXPONENTS - 1) - (_EXPONENTS // 2 - 1) - _MANTISSA_BITS
    finite = np.ldexp(sums[..., 1:-1].astype(float), exponents).cumsum(axis=-1)[..., -1]
    return np.where(sums[..., -1], np.inf, finite)
