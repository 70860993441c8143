"""What a split is worth, and what it costs in leaves."""

import numpy as np

from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.stats_layout import WEIGHT, positive
from dtree_spark.learn.pruning import walks
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.tree import Tree


def gains(tree: Tree, params: GrowerParams) -> np.ndarray:
    """The impurity that each split removes, from the statistics of its children."""
    removed = params.criterion.decrease(params.layout, tree.stats, tree.parents())
    return walks.over_children(tree, removed).clip(0) / positive(tree.stats[:, WEIGHT])


def added_leaves(tree: Tree, bins: Bins) -> np.ndarray:
    """By how many each split raises the number of leaves, empty ones included."""
    return (tree.child_count + tree.empty_leaves(bins.sizes - 1) - 1).clip(0)
