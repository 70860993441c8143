"""Monotone constraints. After a split on a constrained feature, the middle of the two sides' values
is the ceiling of everything on the one side, and the floor of everything on the other."""

from dataclasses import replace

import numpy as np

from dtree_spark.model.tree import Tree


def child_bounds(bounds: np.ndarray, values: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """From each split's bounds and direction, and the values of its two children."""
    inherited = np.repeat(bounds, 2, axis=0)
    middles = (values.clip(*inherited.T) / 2).reshape(-1, 2).sum(axis=1).clip(*bounds.T)
    splits = np.flatnonzero(directions)
    higher = 2 * splits + (directions[splits] > 0)
    inherited[higher, 0] = inherited[higher ^ 1, 1] = middles[splits]
    return inherited


def constrain(tree: Tree, directions: np.ndarray) -> Tree:
    """Clips any leaf values, so pruning or renewing them cannot break a constraint."""
    answers = tree.leaf_values()
    values, bounds = answers[:, -1].copy(), np.tile([-np.inf, np.inf], (len(tree), 1))
    for level in tree.levels():
        splits = level[tree.child_count[level] > 0]
        children, ways = tree.children(splits), directions[tree.feature[splits]]
        bounds[children] = child_bounds(bounds[splits], values[children], ways)
    values = values.clip(*bounds.T)
    of_classes = answers.shape[1] == 2
    return replace(tree, values=np.column_stack([1 - values, values] if of_classes else [values]))
