"""What a node costs: in errors, in impurity and in leaves."""

import itertools

import numpy as np

from dtree_spark.learn.bins import Bins
from dtree_spark.learn.pruning import walks
from dtree_spark.learn.tally import ENTROPY, VALUES, WEIGHT, Tally
from dtree_spark.model import ragged
from dtree_spark.model.tree import STOP, Tree


def errors(stats: np.ndarray, tally: Tally, predicting: np.ndarray | None = None) -> np.ndarray:
    """The weight that is misclassified, or the squared error, averaged over the labels.

    The predictions are those of the nodes with the statistics `predicting`, by default the same.
    """
    predicting = stats if predicting is None else predicting
    if not tally.classes:
        return squared_errors(stats, tally, predicting)
    stats, predicting = weigh_errors(stats, tally), weigh_errors(predicting, tally)
    bounds, right = VALUES + ragged.offsets(np.array(tally.classes)), np.zeros(len(stats))
    for start, stop in itertools.pairwise(bounds):
        right += stats[np.arange(len(stats)), start + predicting[:, start:stop].argmax(axis=1)]
    return (stats[:, WEIGHT] - right / tally.outputs).clip(0)


def weigh_errors(stats: np.ndarray, tally: Tally) -> np.ndarray:
    """Deciding by thresholds is deciding for the heaviest class, once each is weighted by them."""
    if not tally.error_weights:
        return stats
    weighed = stats * [1, 1, *tally.error_weights]
    weighed[:, WEIGHT] = weighed[:, VALUES:].sum(axis=1)
    return weighed


def squared_errors(stats: np.ndarray, tally: Tally, predicting: np.ndarray) -> np.ndarray:
    """For classes, the Brier score times the weight."""
    means, sums = tally.means(predicting), stats[:, VALUES : VALUES + tally.values]
    squares = (sums if tally.classes else stats[:, VALUES + tally.values :]).sum(axis=1)
    return (squares + (means * (means * stats[:, WEIGHT, None] - 2 * sums)).sum(1)) / tally.outputs


def gains(tree: Tree, tally: Tally) -> np.ndarray:
    """The impurity that each test removes, from the statistics of its children."""
    stats, weight = tree.values, tree.values[:, WEIGHT]
    if tally.criterion == ENTROPY:
        impurity = tally.impurity(stats)
        removed = weight * (impurity[tree.parents()] - impurity)
    else:
        means = tally.means(stats)
        removed = weight * ((means - means[tree.parents()]) ** 2).sum(axis=1) / tally.outputs
    return walks.over_children(tree, removed).clip(0) / np.where(weight > 0, weight, 1)


def added_leaves(tree: Tree, bins: Bins) -> np.ndarray:
    """By how many each test raises the number of leaves, empty ones included."""
    multiway = np.isnan(tree.threshold) & (tree.otherwise == STOP)
    empty = np.where(multiway, bins.sizes[tree.feature] - 1 - tree.listed_count, 0)
    return np.where(tree.child_count > 0, tree.child_count + empty - 1, 0)
