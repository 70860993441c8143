"""Variance, from each target's weighted sum and then each one's weighted sum of squares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.learn.histograms.stats_layout import (
    ROWS,
    VALUES,
    WEIGHT,
    Reading,
    StatsLayout,
    positive,
    power_above,
)
from dtree_spark.learn.splitting.criteria.base import CENTRE, TOTAL, Criterion
from dtree_spark.model.tree import Tree


@dataclass(frozen=True)
class TargetSums(StatsLayout):
    centres: tuple[float, ...] = ()  # taken from each target, before its unit applies

    @staticmethod
    def of(table: BinnedTable, centred: bool = True, **weighting: Any) -> StatsLayout:
        ranges = table.summary.extremes[:, [0, -1]].tolist()
        centres = tuple(_centre(*ends) if centred else 0.0 for ends in ranges)
        reaches = [max(c - low, high - c) for c, (low, high) in zip(centres, ranges, strict=True)]
        units = tuple(power_above(reach or max(reaches) or 1.0) for reach in reaches)
        return TargetSums(table.rows, units=units, centres=centres, **weighting)

    @cached_property
    def reading(self) -> Reading:
        relative, weight = np.array(self.units) / max(self.units), self.weight_channels
        to_sums = np.kron(np.concatenate([relative, relative**2]), self.limbs)
        sums = np.repeat(VALUES + np.arange(2 * self.outputs), 2)
        return Reading(
            np.eye(1, self.span)[0],
            np.concatenate([weight, 0 * to_sums]),
            np.concatenate([np.zeros(len(weight)), to_sums]),
            np.concatenate([np.full(len(weight), VALUES), sums]),
            one_target=self.outputs == 1 and not self.weighted,
        )

    def encode_labels(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros((len(labels), 1), np.int32), (labels - self.centres) / self.units

    def errors(self, stats: np.ndarray, predicting: np.ndarray | None = None) -> np.ndarray:
        return self.squared_errors(stats, stats if predicting is None else predicting)

    def squared_errors(self, stats: np.ndarray, predicting: np.ndarray) -> np.ndarray:
        return self._squared_errors(stats, predicting, stats[:, VALUES + self.values :])

    def with_leaf_values(self, tree: Tree) -> Tree:
        return replace(
            tree,
            values=self.means(tree.stats) * max(self.units) + self.centres,
            stats=tree.stats[:, :0].copy(),
            impurity=np.maximum(tree.impurity, tree.gain),
        )


class Variance(Criterion):
    @staticmethod
    def layout(table: BinnedTable, **weighting: Any) -> StatsLayout:
        return TargetSums.of(table, **weighting)

    def impurity_terms(self, layout: StatsLayout, stats: np.ndarray) -> np.ndarray:
        """A variance that is lost in rounding counts as 0."""
        weights = positive(stats[:, WEIGHT, None])
        squares = stats[:, VALUES + self.values :] / weights
        terms = squares - layout.means(stats) ** 2
        terms[terms <= 1e-14 * squares + 4 / layout.limb**2 * stats[:, ROWS, None] / weights] = 0
        return terms

    def enter(self, node: np.ndarray) -> None:
        for column in range(VALUES, VALUES + self.values):
            node[CENTRE, column] = node[TOTAL, column] / node[TOTAL, WEIGHT]
            node[TOTAL, column] = 0.0


def _centre(lowest: float, highest: float) -> float:
    """An offset that all targets share. Within a factor of two, subtracting it is exact."""
    nearest = min(lowest, highest, key=abs)
    return nearest if highest - lowest <= abs(nearest) else 0.0
