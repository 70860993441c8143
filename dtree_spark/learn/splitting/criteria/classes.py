"""The statistics of Gini impurity and entropy: the weight of each class."""

import itertools
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.learn.histograms.stats_layout import VALUES, WEIGHT, Reading, StatsLayout
from dtree_spark.model.decision import Decision
from dtree_spark.model.tree import Tree


class ClassWeights(StatsLayout):
    @staticmethod
    def of(table: BinnedTable, **weighting: Any) -> StatsLayout:
        classes = tuple(len(label.categories or ()) for label in table.roles.labels)
        return ClassWeights(table.rows, classes=classes, **weighting)

    @cached_property
    def reading(self) -> Reading:
        first_label = np.arange(self.values) < self.classes[0]
        to_column = np.kron(self.class_weights or np.ones(self.values), self.weight_channels)
        return Reading(
            np.kron(first_label, np.eye(1, self.span)[0]),
            to_column * np.repeat(first_label, self.span),
            to_column,
            np.repeat(VALUES + np.arange(self.values), self.span),
            self.span == self.outputs == 1 and not self.class_weights,
        )

    def encode_labels(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slots = labels.astype(np.int32, copy=False)
        if self.outputs > 1 or self.weighted:
            slots = slots + ragged.offsets(np.array(self.classes))[:-1].astype(np.int32)
            slots *= self.span
        return slots, np.empty((len(labels), 0))

    def errors(self, stats: np.ndarray, predicting: np.ndarray | None = None) -> np.ndarray:
        if self.error_costs:
            deciding = stats if predicting is None else predicting
            decided = Decision(costs=self.error_costs).decide(deciding[:, VALUES:])
            return (stats[:, VALUES:] * np.transpose(self.error_costs)[decided]).sum(axis=1)
        stats = weigh_errors(stats, self)
        predicting = stats if predicting is None else weigh_errors(predicting, self)
        bounds, right = VALUES + ragged.offsets(np.array(self.classes)), np.zeros(len(stats))
        for start, stop in itertools.pairwise(bounds):
            decided = Decision().decide(predicting[:, start:stop])
            right += stats[np.arange(len(stats)), start + decided]
        return (stats[:, WEIGHT] - right / self.outputs).clip(0)

    def squared_errors(self, stats: np.ndarray, predicting: np.ndarray) -> np.ndarray:
        """The Brier score times the weight."""
        return self._squared_errors(stats, predicting, stats[:, VALUES:])

    def with_leaf_values(self, tree: Tree) -> Tree:
        """They are the shares of the class weights, and so are not stored."""
        weights = tree.stats[:, VALUES:] * self.weight_scale
        counts = weights / self.class_weights if self.class_weights else tree.counts
        return replace(tree, stats=weights, counts=counts)


def weigh_errors(stats: np.ndarray, layout: StatsLayout) -> np.ndarray:
    """Each class weighted by the cost of missing it. By thresholds, the heaviest then wins."""
    if not layout.error_weights:
        return stats
    weighed = stats * [1, 1, *layout.error_weights]
    weighed[:, WEIGHT] = weighed[:, VALUES:].sum(axis=1)
    return weighed
