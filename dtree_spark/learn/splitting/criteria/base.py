"""What the grower and the search ask of a criterion."""

from typing import Any, NamedTuple, Self

import numpy as np

from dtree_spark.common.jit import by_type, inlined
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT, StatsLayout

_ROUNDING = 8 * 2.0**-52

# A node that is being searched is a matrix of statistics, with these rows:
TOTAL = 0
LEFT, RIGHT = 1, 2  # of the candidate at hand
CENTRE = 3  # the node's mean, for variance. Sums of deviations from it keep the digits that matter
UNTRIED = 4  # the classes that have not yet ordered the categories
BEFORE = 5  # starts with the node's own term in the gain
BOUNDS = 6  # its least and greatest value, and then the DIRECTION of the feature at hand
DIRECTION = 2
NODE_ROWS = 7


class Criterion(NamedTuple):
    """The methods on a `node` and `sort_key` are compiled into the search, and keep to Numba.

    By default a gain is the variance between the sides; Gini's is that of the classes' indicators.
    """

    outputs: int
    values: int
    of_classes: bool
    quantum: float  # the most by which a row's amounts were rounded
    noise: float = 0.0  # a gain of so little is rounding
    case: float = 0.0  # for gradients, the weight of an ordinary row
    penalty: float = 0.0  # and what is added to a sum of hessians

    @staticmethod
    def layout(table: BinnedTable, **weighting: Any) -> StatsLayout:
        """The statistics that a row adds, and the value of a leaf."""
        raise NotImplementedError

    @classmethod
    def of(cls, layout: StatsLayout) -> Self:
        quantum = 0.0 if layout.span == 1 else 1 / layout.limb**2
        return cls(layout.outputs, layout.values, bool(layout.classes), quantum)

    def impurity(self, layout: StatsLayout, stats: np.ndarray) -> np.ndarray:
        """Of each node, averaged over the labels."""
        return self.impurity_terms(layout, stats).sum(axis=1).clip(0) / self.outputs + 0.0

    def impurity_terms(self, layout: StatsLayout, stats: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def decrease(self, layout: StatsLayout, stats: np.ndarray, parents: np.ndarray) -> np.ndarray:
        """Each node's part in the impurity, times weight, that its parent's split removes."""
        means = layout.means(stats)
        return stats[:, WEIGHT] * ((means - means[parents]) ** 2).sum(axis=1) / self.outputs

    def is_pure(self, layout: StatsLayout, stats: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """Never true for regression, where only a search can tell small from no variance."""
        if not self.of_classes:
            return np.zeros(len(stats), bool)
        return np.count_nonzero(stats[:, VALUES:], axis=1) <= self.outputs

    def enter(self, node: np.ndarray) -> None:
        """Get ready for the candidates of a node whose TOTAL has been filled in."""

    def gain(self, node: np.ndarray, width: int) -> float:
        """Of LEFT against the rest. This form does not subtract nearly equal impurities."""
        weight, on_left, squares = node[TOTAL, WEIGHT], node[LEFT, WEIGHT], 0.0
        for column in range(VALUES, width):
            excess = node[LEFT, column] * weight - node[TOTAL, column] * on_left
            noise = _ROUNDING * abs(node[CENTRE, column]) * on_left
            noise += self.quantum * node[TOTAL, ROWS]
            counts = (abs(excess) > noise * weight) & (column < VALUES + self.values)
            squares += excess * excess * counts
        return squares / (weight * weight * on_left * (weight - on_left) * self.outputs)

    def node_values(self, layout: StatsLayout, stats: np.ndarray) -> np.ndarray:
        """What a monotone constraint orders: the mean, or the share of the last class."""
        return layout.means(stats)[:, -1]

    def side_values(self, node: np.ndarray) -> tuple[float, float]:
        """The same, of LEFT and of the rest."""
        column, weight = VALUES + self.values - 1, node[LEFT, WEIGHT]
        right = (node[TOTAL, column] - node[LEFT, column]) / (node[TOTAL, WEIGHT] - weight)
        return node[LEFT, column] / weight + node[CENTRE, column], right + node[CENTRE, column]

    def sort_key(self, stats: np.ndarray, column: int) -> float:
        """By which categories are put in order, to be cut like numbers."""
        return stats[column] / stats[WEIGHT]

    @property
    def has_class_terms(self) -> bool:
        """Whether it has the next two methods, which only make many classes quicker."""
        return type(self).class_terms is not Criterion.class_terms

    def class_terms(self, counts: np.ndarray) -> np.ndarray:
        """What a class of so many rows adds to a side's sum."""
        raise NotImplementedError

    def side_purity(self, summed: float, rows: int, terms: np.ndarray) -> float:
        """A side's rows times its impurity, negated, up to a multiple of its rows."""
        raise NotImplementedError


# Kernels call a criterion's methods through these.
enter, split_gain, sort_key = map(by_type, ("enter", "gain", "sort_key"))
side_purity, side_values = map(by_type, ("side_purity", "side_values"))


@inlined
def clear(stats: np.ndarray) -> None:
    for column in range(len(stats)):
        stats[column] = 0.0
