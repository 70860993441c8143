"""The textbook methods that weigh each node against its subtree."""

import numpy as np

from dtree_spark.learn.histograms.stats_layout import WEIGHT, StatsLayout
from dtree_spark.learn.pruning import measures, walks
from dtree_spark.model.tree import Tree


def pessimistic(tree: Tree, layout: StatsLayout, cases: float) -> Tree:
    """Quinlan (1987): each leaf costs half an error, and a subtree must win by a standard error."""
    total = measures.weigh_errors(tree.values, layout)[:, WEIGHT] * cases
    as_leaf = measures.errors(tree.values, layout) * cases + 0.5
    as_subtree = walks.over_leaves(tree, as_leaf)
    spread = np.sqrt((as_subtree * (total - as_subtree)).clip(0) / np.where(total > 0, total, 1))
    return tree.cut(as_leaf <= as_subtree + spread).subtree()


def minimum_error(tree: Tree, layout: StatsLayout, cases: float) -> Tree:
    """Niblett and Bratko (1986): the subtree of least error by Laplace's rule."""
    total = measures.weigh_errors(tree.values, layout)[:, WEIGHT] * cases
    classes = layout.values / layout.outputs
    rate = (measures.errors(tree.values, layout) * cases + classes - 1) / (total + classes)
    return tree.cut(walks.cheapest(tree, total * rate, 0 * total, _slack(total))).subtree()


def reduced_error(tree: Tree, held: np.ndarray, layout: StatsLayout) -> Tree:
    """Quinlan (1987): the smallest subtree of least error on the held-out rows.

    `held` has the statistics of those that end at each node.
    """
    as_leaf, as_split = _held_errors(tree, held, layout)
    return tree.cut(walks.cheapest(tree, as_leaf, as_split, _slack(as_leaf))).subtree()


def helpful_splits(tree: Tree, held: np.ndarray, layout: StatsLayout) -> Tree:
    """The tree that would have grown had each split been required to lower the held-out error."""
    as_leaf, as_split = _held_errors(tree, held, layout)
    once_split = as_split + walks.over_children(tree, as_leaf)
    return tree.cut(as_leaf <= once_split + _slack(as_leaf)).subtree()


def _held_errors(
    tree: Tree, held: np.ndarray, layout: StatsLayout
) -> tuple[np.ndarray, np.ndarray]:
    reaching = walks.roll_up(tree, held)
    return measures.errors(reaching, layout, tree.values), measures.errors(
        held, layout, tree.values
    )


def _slack(costs: np.ndarray) -> float:
    """Enough to keep a tie a tie after rounding."""
    return 1e-13 * float(np.abs(costs).max())
