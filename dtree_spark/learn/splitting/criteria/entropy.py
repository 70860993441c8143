"""Entropy in bits, whose decrease is the information gain."""

from typing import Self

import numpy as np

from dtree_spark.common.jit import inlined
from dtree_spark.learn.histograms.stats_layout import VALUES, WEIGHT, StatsLayout, positive
from dtree_spark.learn.splitting.criteria.base import BEFORE, LEFT, TOTAL, Criterion
from dtree_spark.learn.splitting.criteria.classes import ClassWeights


class Entropy(Criterion):
    layout = staticmethod(ClassWeights.of)

    @classmethod
    def of(cls, layout: StatsLayout) -> Self:
        return super().of(layout)._replace(noise=1e-13)

    def impurity_terms(self, layout: StatsLayout, stats: np.ndarray) -> np.ndarray:
        shares = layout.means(stats)
        return -shares * np.log2(positive(shares))

    def decrease(self, layout: StatsLayout, stats: np.ndarray, parents: np.ndarray) -> np.ndarray:
        impurity = self.impurity(layout, stats)
        return stats[:, WEIGHT] * (impurity[parents] - impurity)

    def enter(self, node: np.ndarray) -> None:
        node[BEFORE, 0] = self.outputs * information(node[TOTAL, WEIGHT], 0.0)
        for column in range(VALUES, VALUES + self.values):
            node[BEFORE, 0] -= information(node[TOTAL, column], 0.0)

    def gain(self, node: np.ndarray, width: int) -> float:
        gain = node[BEFORE, 0] - self.outputs * _of_sides(node, WEIGHT)
        for column in range(VALUES, width):
            gain += _of_sides(node, column)
        return max(gain / (node[TOTAL, WEIGHT] * self.outputs), 0.0)

    def class_terms(self, counts: np.ndarray) -> np.ndarray:
        return counts * np.log2(positive(counts))

    def side_purity(self, summed: float, rows: int, terms: np.ndarray) -> float:
        return summed - terms[rows]


@inlined
def information(weight: float, least: float) -> float:
    """An entropy in bits, times its weight, is this of the whole less this of each part."""
    return weight * np.log2(weight) if weight > least else 0.0


@inlined
def _of_sides(node: np.ndarray, column: int) -> float:
    left = node[LEFT, column]
    return information(left, 0.0) + information(node[TOTAL, column] - left, 0.0)
