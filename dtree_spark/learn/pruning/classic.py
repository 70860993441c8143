"""The textbook methods that weigh each node against its subtree."""

import numpy as np

from dtree_spark.learn.histograms.stats_layout import positive
from dtree_spark.learn.pruning import walks
from dtree_spark.learn.pruning.pruner import Pruner, cases
from dtree_spark.model.tree import Tree


def keep(tree: Tree, pruner: Pruner) -> Tree:
    return tree


def pessimistic(tree: Tree, pruner: Pruner) -> Tree:
    """Quinlan (1987): each leaf costs half an error, and a subtree must win by a standard error."""
    total, wrong = cases(tree.stats, pruner.layout, pruner.case_scale)
    as_leaf = wrong + 0.5
    as_subtree = walks.over_leaves(tree, as_leaf)
    spread = np.sqrt((as_subtree * (total - as_subtree)).clip(0) / positive(total))
    return tree.cut(as_leaf <= as_subtree + spread).subtree()


def minimum_error(tree: Tree, pruner: Pruner) -> Tree:
    """Niblett and Bratko (1986): the subtree of least error by Laplace's rule."""
    total, wrong = cases(tree.stats, pruner.layout, pruner.case_scale)
    classes = pruner.layout.values / pruner.layout.outputs
    rate = (wrong + classes - 1) / (total + classes)
    return tree.cut(walks.cheapest(tree, total * rate, 0 * total, walks.slack(total))).subtree()


def reduced_error(tree: Tree, pruner: Pruner) -> Tree:
    """Quinlan (1987): the smallest subtree of least error on the held-out rows."""
    as_leaf, as_split = pruner.held_out_errors(tree)
    return tree.cut(walks.cheapest(tree, as_leaf, as_split, walks.slack(as_leaf))).subtree()
