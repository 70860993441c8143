"""The layout of label statistics: what a row adds to a histogram, and how the sums are read.

Histograms hold integers, which add up alike in any order. A count takes one channel. A weight, a
target or its square takes two, the limbs of a fixed-point number.

The split search reads them as doubles: ROWS, WEIGHT, and then from VALUES on those of its
criterion, each of which has a layout of its own.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtree_spark.common.jit import inlined, kernel, read_only
from dtree_spark.data.binning.blocks import Block
from dtree_spark.model.decision import Costs
from dtree_spark.model.router import RowAssignments
from dtree_spark.model.tree import Tree

ROWS, WEIGHT, VALUES = 0, 1, 2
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
    one_target: bool = False  # whether they are a count, and the limbs of one sum and its squares


@dataclass(frozen=True)
class StatsLayout(ABC):
    most_rows: int  # in a node, which sets how wide a limb can be
    weighted: bool
    weight_unit: float  # a power of two that no weight exceeds
    weight_scale: float  # the weight that the statistics count as 1
    classes: tuple[int, ...] = ()  # of each label; empty for regression
    class_weights: tuple[float, ...] | None = None
    error_weights: tuple[float, ...] | None = None  # what pruning charges for missing each class
    error_costs: Costs | None = None  # or for each actual and predicted class, if those differ
    units: tuple[float, ...] = ()  # for each target, a power of two that it hardly exceeds

    @property
    @abstractmethod
    def reading(self) -> Reading: ...

    def encode_labels(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's first channel for each label, and the numbers whose sums are wanted."""
        raise NotImplementedError

    def errors(self, stats: np.ndarray, predicting: np.ndarray | None = None) -> np.ndarray:
        """Of each node's rows, averaged over the labels, under the predictions of the nodes with
        the statistics `predicting`; by default, their own."""
        raise NotImplementedError

    def squared_errors(self, stats: np.ndarray, predicting: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    @abstractmethod
    def with_leaf_values(self, tree: Tree) -> Tree:
        """A grown tree's statistics as a model holds them."""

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
    def limbs(self) -> np.ndarray:
        """What one unit of each limb comes to in the statistics."""
        return np.array([1 / self.limb, 1 / self.limb**2]) * (self.weight_unit / self.weight_scale)

    @property
    def weight_channels(self) -> list[float]:
        """What a row's first channels add to WEIGHT."""
        return [0, *self.limbs] if self.weighted else [1.0]

    @property
    def gain_unit(self) -> float:
        """What a gain or an impurity of 1 comes to in the label's own units."""
        unit = max(self.units, default=1.0)
        return unit * unit

    def amounts(
        self, block: Block, assigned: RowAssignments, tree_of: np.ndarray | None = None
    ) -> RowStats:
        """`tree_of` gives each node's tree, for trees that have labels of their own."""
        shape = len(assigned.rows), block.labels.shape[1]
        labels = np.empty(shape, np.int32 if self.classes else np.float64)
        _gather(read_only(block.labels), assigned.rows, labels)
        slots, targets = self.encode_labels(labels)
        if self.span == 1:
            return RowStats(slots, np.empty((len(slots), 0), np.int64))
        weights = np.empty(0)
        if self.weighted:
            weights = assigned.shares() / self.weight_unit
            if block.weights is not None:
                weights *= block.weights.take(assigned.rows)
        amounts = np.empty((len(slots), self.span), np.int64)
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
        """Sum statistics by group, with one rounding however many there are. Skips group -1."""
        groups, stats = groups.astype(np.int64, copy=False), np.ascontiguousarray(stats)
        sizes, nothing = np.zeros((count, stats.shape[1])), np.empty((0, 0))
        _add_parts(groups, stats, nothing, sizes, nothing)
        if self.span == 1 and not self.class_weights:  # counts
            return sizes
        coarse, fine = np.zeros((2, *sizes.shape))
        _add_parts(groups, stats, np.ldexp(2.0, np.frexp(sizes)[1]), coarse, fine)
        return coarse + fine

    def means(self, stats: np.ndarray) -> np.ndarray:
        """Each class's share, or each target's mean in the units of the statistics."""
        return stats[:, VALUES : VALUES + self.values] / positive(stats[:, WEIGHT, None])

    def _squared_errors(
        self, stats: np.ndarray, predicting: np.ndarray, squares: np.ndarray
    ) -> np.ndarray:
        means, sums = self.means(predicting), stats[:, VALUES : VALUES + self.values]
        rest = (means * (means * stats[:, WEIGHT, None] - 2 * sums)).sum(1)
        return (squares.sum(axis=1) + rest) / self.outputs


def power_above(number: float) -> float:
    """The least power of two that is not below `number`, within the range of doubles."""
    mantissa, exponent = math.frexp(number)
    return math.ldexp(1.0, max(-1000, min(exponent - (mantissa == 0.5), 1023)))


def positive(numbers: np.ndarray) -> np.ndarray:
    return np.where(numbers > 0, numbers, 1)


@kernel
def _add_parts(
    groups: np.ndarray, stats: np.ndarray, grid: np.ndarray, coarse: np.ndarray, fine: np.ndarray
) -> None:
    """The coarse parts lie on a grid on which they add up exactly. Without one, sums magnitudes."""
    for cell in range(len(groups)):
        if groups[cell] < 0:
            continue
        group = np.uint64(groups[cell])
        for column in range(stats.shape[1]):
            value = stats[cell, column]
            if len(grid):
                rounded = (value + grid[group, column]) - grid[group, column]
                fine[group, column] += value - rounded
            else:
                rounded = abs(value)
            coarse[group, column] += rounded


@kernel
def _gather(labels: np.ndarray, rows: np.ndarray, out: np.ndarray) -> None:
    """NumPy's `take` would first copy the rows to wider integers."""
    for label in range(out.shape[1]):
        for entry in range(len(rows)):
            out[entry, label] = labels[np.uint32(rows[entry]), label]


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
