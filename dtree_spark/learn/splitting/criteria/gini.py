"""Gini impurity: the chance that two rows of a node differ in their class."""

import numpy as np

from dtree_spark.learn.histograms.stats_layout import StatsLayout
from dtree_spark.learn.splitting.criteria.base import Criterion
from dtree_spark.learn.splitting.criteria.classes import ClassWeights


class Gini(Criterion):
    layout = staticmethod(ClassWeights.of)

    def impurity_terms(self, layout: StatsLayout, stats: np.ndarray) -> np.ndarray:
        shares = layout.means(stats)
        return shares * (1 - shares)

    def class_terms(self, counts: np.ndarray) -> np.ndarray:
        return counts * counts

    def side_purity(self, summed: float, rows: int, terms: np.ndarray) -> float:
        return summed / rows
