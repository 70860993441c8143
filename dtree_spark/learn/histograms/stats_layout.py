"""Label statistics: what a row adds to a histogram, and what the sums mean.

Histograms hold integers, which add up alike in any order. A class takes one channel, a count. A
weight, a target or its square takes two, the limbs of a fixed-point number.

The split search reads them as doubles, laid out as ROWS, WEIGHT and then from VALUES on either the
weight of each class, or each target's weighted sum followed by each one's weighted sum of squares.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import inlined, kernel
from dtree_spark.data.binning.blocks import Block
from dtree_spark.model.router import RowAssignments
from dtree_spark.model.tree import Tree

ROWS, WEIGHT, VALUES = 0, 1, 2
GINI, ENTROPY, VARIANCE = 0, 1, 2
_ONE = np.uint64(1)


class RowStats(NamedTuple):
    """Entry `e` adds `amounts[e]` to the channels from each of `slots[e]` on."""

    slots: np.ndarray  # int32 [entry, label]
    amounts: np.ndarray  # int64 [entry, channel]; without columns if every entry adds just 1


class Reading(NamedTuple):
    """For each channel, how much one unit of it adds to ROWS, to WEIGHT and to one statistic."""

    to_rows: np.ndarray
    to_weight: np.ndarray
    to_column: np.ndarray
    column: np.ndarray  # ascending
    plain: bool = False  # whether each channel is simply the count of one class


@dataclass(frozen=True)
class StatsLayout:
    criterion: int
    classes: tuple[int, ...]  # of each label; empty for regression
    most_rows: int  # in a node, which sets how wide a limb can be
    weighted: bool = False
    weight_unit: float = 1.0  # a power of two that no weight exceeds
    weight_scale: float = 1.0  # the weight that the statistics count as 1
    class_weights: tuple[float, ...] | None = None
    error_weights: tuple[float, ...] | None = None  # what pruning charges for missing each class
    centres: tuple[float, ...] = ()  # taken from each target
    units: tuple[float, ...] = ()  # for each, a power of two that what remains hardly exceeds

    @property
    def outputs(self) -> int:
        return len(self.classes or self.units)

    @property
    def values(self) -> int:
        return sum(self.classes) or self.outputs

    @property
    def width(self) -> int:
        return VALUES + self.values + len(self.units)

    @property
    def span(self) -> int:
        """How many channels, side by side, a row adds to."""
        return 1 + 2 * self.weighted + 4 * len(self.units)

    @property
    def channels(self) -> int:
        return self.span * max(1, sum(self.classes))

    @property
    def limb(self) -> float:
        return 2.0 ** (60 - self.most_rows.bit_length())

    @property
    def gain_unit(self) -> float:
        """What a gain or an impurity of 1 comes to in the label's own units."""
        unit = max(self.units, default=1.0)
        return unit * unit

    @cached_property
    def reading(self) -> Reading:
        limbs = np.array([1 / self.limb, 1 / self.limb**2])
        one = self.weight_unit / self.weight_scale
        weight = [0, *(limbs * one)] if self.weighted else [1.0]
        rows = np.eye(1, self.span)[0]
        if self.classes:
            first_label = np.arange(self.values) < self.classes[0]
            to_column = np.kron(self.class_weights or np.ones(self.values), weight)
            column = np.repeat(VALUES + np.arange(self.values), self.span)
            to_weight = to_column * np.repeat(first_label, self.span)
            plain = self.span == self.outputs == 1 and not self.class_weights
            return Reading(np.kron(first_label, rows), to_weight, to_column, column, plain)
        relative = np.array(self.units) / max(self.units)
        to_sums = np.kron(np.concatenate([relative, relative**2]), limbs * one)
        sums = np.repeat(VALUES + np.arange(2 * self.outputs), 2)
        return Reading(
            rows,
            np.concatenate([weight, 0 * to_sums]),
            np.concatenate([np.zeros(len(weight)), to_sums]),
            np.concatenate([np.full(len(weight), VALUES), sums]),
        )

    def amounts(self, block: Block, assigned: RowAssignments) -> RowStats:
        count = len(assigned.rows)
        labels = block.labels.take(assigned.rows, axis=0)
        if self.classes:
            slots, targets = labels.astype(np.int32), np.empty((count, 0))
            if self.outputs > 1 or self.weighted:
                slots += ragged.offsets(np.array(self.classes))[:-1].astype(np.int32)
                slots *= self.span
        else:
            slots = np.zeros((count, 1), np.int32)
            targets = (labels - self.centres) / self.units
        if self.span == 1:
            return RowStats(slots, np.empty((count, 0), np.int64))
        weights = np.empty(0)
        if self.weighted:
            weights = assigned.shares() / self.weight_unit
            if block.weights is not None:
                weights *= block.weights.take(assigned.rows)
        amounts = np.empty((count, self.span), np.int64)
        _fixed_point(weights, targets, self.limb, amounts)
        return RowStats(slots, amounts)

    def add_rows(
        self, block: Block, assigned: RowAssignments, groups: np.ndarray, sums: np.ndarray
    ) -> None:
        """Add each entry to its group's row of channels."""
        slots, amounts = self.amounts(block, assigned)
        flat = sums.reshape(-1)
        for of_label in slots.T:
            first = groups * np.int64(self.channels) + of_label
            for channel in range(self.span):
                np.add.at(flat, first + channel, amounts[:, channel] if amounts.size else 1)

    def read(self, sums: np.ndarray) -> np.ndarray:
        """Rows of channels as rows of statistics."""
        stats, reading = np.zeros((len(sums), self.width)), self.reading
        for channel, column in enumerate(reading.column.tolist()):  # in a kernel's order
            amount = sums[:, channel].astype(np.float64)
            stats[:, ROWS] += amount * reading.to_rows[channel]
            stats[:, WEIGHT] += amount * reading.to_weight[channel]
            stats[:, column] += amount * reading.to_column[channel]
        return stats

    def add_up(self, groups: np.ndarray, stats: np.ndarray, count: int) -> np.ndarray:
        """Sum statistics by group, with one rounding however many there are."""
        if self.span == 1 and not self.class_weights:
            return ragged.sums(groups, stats, count)
        # The coarse parts lie on a grid on which they add up exactly.
        grid = np.ldexp(2.0, np.frexp(ragged.sums(groups, np.abs(stats), count))[1])[groups]
        coarse = (stats + grid) - grid
        return ragged.sums(groups, coarse, count) + ragged.sums(groups, stats - coarse, count)

    def means(self, stats: np.ndarray) -> np.ndarray:
        """Each class's share, or each target's mean in the units of the statistics."""
        return stats[:, VALUES : VALUES + self.values] / _positive(stats[:, WEIGHT, None])

    def impurity(self, stats: np.ndarray) -> np.ndarray:
        """Averaged over the labels. A variance that is lost in rounding counts as 0."""
        means = self.means(stats)
        if self.criterion == GINI:
            terms = means * (1 - means)
        elif self.criterion == ENTROPY:
            terms = -means * np.log2(_positive(means))
        else:
            weights = _positive(stats[:, WEIGHT, None])
            squares = stats[:, VALUES + self.values :] / weights
            terms = squares - means**2
            terms[terms <= 1e-14 * squares + 4 / self.limb**2 * stats[:, ROWS, None] / weights] = 0
        return terms.sum(axis=1).clip(0) / self.outputs + 0.0

    def is_pure(self, stats: np.ndarray) -> np.ndarray:
        """Never true for regression, where only a search can tell small from no variance."""
        if not self.classes:
            return np.zeros(len(stats), bool)
        return np.count_nonzero(stats[:, VALUES:], axis=1) <= self.outputs

    def finish(self, tree: Tree) -> Tree:
        """A grown tree, whose `values` are statistics, in the label's own units."""
        stats, impurity = tree.values, self.impurity(tree.values)
        if self.classes:
            values = stats[:, VALUES:] * self.weight_scale
        else:
            values = self.means(stats) * max(self.units) + self.centres
            impurity = np.maximum(impurity, tree.gain)
        with np.errstate(over="ignore", invalid="ignore"):
            return replace(
                tree,
                rows=stats[:, ROWS].astype(np.int64),
                weight=stats[:, WEIGHT] * self.weight_scale,
                values=values,
                impurity=np.nan_to_num(impurity * self.gain_unit),
                gain=np.nan_to_num(tree.gain * self.gain_unit),
            )


def power_above(number: float) -> float:
    """The least power of two that is not below `number`, within the range of doubles."""
    mantissa, exponent = math.frexp(number)
    return math.ldexp(1.0, max(-1000, min(exponent - (mantissa == 0.5), 1023)))


def centre(lowest: float, highest: float) -> float:
    """An offset that all targets share. Within a factor of two, subtracting it is exact."""
    nearest = min(lowest, highest, key=abs)
    return nearest if highest - lowest <= abs(nearest) else 0.0


def _positive(numbers: np.ndarray) -> np.ndarray:
    return np.where(numbers > 0, numbers, 1)


@kernel
def _fixed_point(weights: np.ndarray, targets: np.ndarray, limb: float, out: np.ndarray) -> None:
    outputs = targets.shape[1]
    first = out.shape[1] - 4 * outputs
    for entry in range(len(out)):
        row, weight = np.uint64(entry), 1.0
        out[row, 0] = 1
        if len(weights):
            weight = weights[row]
            out[row, 1], out[row, 2] = _limbs(weight, limb)
        for output in range(outputs):
            target = targets[row, np.uint64(output)]
            sums, squares = np.uint64(first + 2 * output), np.uint64(first + 2 * (outputs + output))
            out[row, sums], out[row, sums + _ONE] = _limbs(weight * target, limb)
            out[row, squares], out[row, squares + _ONE] = _limbs(weight * target * target, limb)


@inlined
def _limbs(number: float, limb: float) -> tuple[np.int64, np.int64]:
    """Both are cut towards zero, which is one instruction; the first's remainder is exact."""
    high = np.int64(number * limb)
    return high, np.int64((number * limb - high) * limb)
