"""What a node costs: in errors, in impurity and in leaves."""

import itertools

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.stats_layout import ENTROPY, VALUES, WEIGHT, StatsLayout
from dtree_spark.learn.pruning import walks
from dtree_spark.model.tree import STOP, Tree


def errors(
    stats: np.ndarray, layout: StatsLayout, predicting: np.ndarray | None = None
) -> np.ndarray:
    """The weight that is misclassified, or the squared error, averaged over the labels.

    The predictions are those of the nodes with the statistics `predicting`, by default the same.
    """
    predicting = stats if predicting is None else predicting
    if not layout.classes:
        return squared_errors(stats, layout, predicting)
    stats, predicting = weigh_errors(stats, layout), weigh_errors(predicting, layout)
    bounds, right = VALUES + ragged.offsets(np.array(layout.classes)), np.zeros(len(stats))
    for start, stop in itertools.pairwise(bounds):
        right += stats[np.arange(len(stats)), start + predicting[:, start:stop].argmax(axis=1)]
    return (stats[:, WEIGHT] - right / layout.outputs).clip(0)


def weigh_errors(stats: np.ndarray, layout: StatsLayout) -> np.ndarray:
    """Deciding by thresholds is deciding for the heaviest class, once each is weighted by them."""
    if not layout.error_weights:
        return stats
    weighed = stats * [1, 1, *layout.error_weights]
    weighed[:, WEIGHT] = weighed[:, VALUES:].sum(axis=1)
    return weighed


def squared_errors(stats: np.ndarray, layout: StatsLayout, predicting: np.ndarray) -> np.ndarray:
    """For classes, the Brier score times the weight."""
    means, sums = layout.means(predicting), stats[:, VALUES : VALUES + layout.values]
    squares = (sums if layout.classes else stats[:, VALUES + layout.values :]).sum(axis=1)
    return (squares + (means * (means * stats[:, WEIGHT, None] - 2 * sums)).sum(1)) / layout.outputs


def gains(tree: Tree, layout: StatsLayout) -> np.ndarray:
    """The impurity that each test removes, from the statistics of its children."""
    stats, weight = tree.values, tree.values[:, WEIGHT]
    if layout.criterion == ENTROPY:
        impurity = layout.impurity(stats)
        removed = weight * (impurity[tree.parents()] - impurity)
    else:
        means = layout.means(stats)
        removed = weight * ((means - means[tree.parents()]) ** 2).sum(axis=1) / layout.outputs
    return walks.over_children(tree, removed).clip(0) / np.where(weight > 0, weight, 1)


def added_leaves(tree: Tree, bins: Bins) -> np.ndarray:
    """By how many each test raises the number of leaves, empty ones included."""
    multiway = np.isnan(tree.threshold) & (tree.otherwise == STOP)
    empty = np.where(multiway, bins.sizes[tree.feature] - 1 - tree.listed_count, 0)
    return np.where(tree.child_count > 0, tree.child_count + empty - 1, 0)
