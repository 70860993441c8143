"""The criteria as MLlib computes them. It has no tolerance, so its arithmetic decides its ties."""

from typing import Any

import numpy as np

from dtree_spark.common.jit import by_type
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.learn.histograms.stats_layout import VALUES, WEIGHT, StatsLayout
from dtree_spark.learn.splitting.criteria.base import BEFORE, LEFT, RIGHT, TOTAL, Criterion
from dtree_spark.learn.splitting.criteria.entropy import Entropy
from dtree_spark.learn.splitting.criteria.gini import Gini
from dtree_spark.learn.splitting.criteria.variance import TargetSums, Variance

_impurity = by_type("node_impurity")


class _Mllib(Criterion):
    def enter(self, node: np.ndarray) -> None:
        node[BEFORE, 0] = _impurity(self, node[TOTAL])

    def gain(self, node: np.ndarray, width: int) -> float:
        total, left, right = node[TOTAL], node[LEFT], node[RIGHT]
        for column in range(width):
            right[column] = total[column] - left[column]
        weight = left[WEIGHT] + right[WEIGHT]
        gain = node[BEFORE, 0] - left[WEIGHT] / weight * _impurity(self, left)
        return gain - right[WEIGHT] / weight * _impurity(self, right)

    def sort_key(self, stats: np.ndarray, column: int) -> float:
        if not self.of_classes:
            return stats[VALUES] / stats[WEIGHT]
        return stats[VALUES + 1] if self.values == 2 else _impurity(self, stats)


class MllibGini(_Mllib, Gini):  # type: ignore[misc]
    def node_impurity(self, stats: np.ndarray) -> float:
        impurity = 1.0
        for column in range(VALUES, len(stats)):
            share = stats[column] / stats[WEIGHT]
            if share > 0:
                impurity -= share * share
        return impurity if stats[WEIGHT] > 0 else 0.0


class MllibEntropy(_Mllib, Entropy):  # type: ignore[misc]
    def node_impurity(self, stats: np.ndarray) -> float:
        impurity = 0.0
        for column in range(VALUES, len(stats)):
            share = stats[column] / stats[WEIGHT]
            if share > 0:
                impurity -= share * (np.log(share) / np.log(2.0))
        return impurity if stats[WEIGHT] > 0 else 0.0


class MllibVariance(_Mllib, Variance):  # type: ignore[misc]
    @staticmethod
    def layout(table: BinnedTable, **weighting: Any) -> StatsLayout:
        return TargetSums.of(table, centred=False, **weighting)

    def is_pure(self, layout: StatsLayout, stats: np.ndarray, depths: np.ndarray) -> np.ndarray:
        """MLlib always searches the root."""
        return (self.impurity(layout, stats) * layout.gain_unit < 2.0**-52) & (depths > 0)

    def node_impurity(self, stats: np.ndarray) -> float:
        weight, total = stats[WEIGHT], stats[VALUES]
        return (stats[VALUES + 1] - total * total / weight) / weight if weight > 0 else 0.0


MLLIB_TWINS: dict[type, type[Criterion]] = {
    Gini: MllibGini,
    Entropy: MllibEntropy,
    Variance: MllibVariance,
}
