"""Methods that give each split an alpha, and keep it while the chosen alpha is below that.

No split's alpha exceeds its parent's, so a rising alpha gives a sequence of nested subtrees.
"""

from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.jit import helper, kernel
from dtree_spark.learn.histograms.stats_layout import WEIGHT
from dtree_spark.learn.pruning import measures, walks
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.model.tree import Tree


class NodeAlphas(NamedTuple):
    values: np.ndarray  # -inf at a leaf
    weight: float  # by which they exceed the alphas that users give


def cost_complexity(tree: Tree, pruner: Pruner) -> NodeAlphas:
    """Breiman and others (1984): the price of a leaf at which a split no longer pays."""
    if pruner.layout.error_costs:
        removed = pruner.saved_costs(tree)
    elif pruner.trainer.settings.record.like_j48:  # whose own gains are corrected
        removed = measures.gains(tree, pruner.trainer.params) * tree.weight
    else:
        removed = tree.gain * tree.weight
    leaves = pruner.added_leaves(tree).clip(1) * 1.0
    heaps = np.full((3, len(tree)), -1, np.int32)
    _pool(tree.first_child, tree.child_count, removed, leaves, heaps)
    own = np.where(tree.child_count > 0, removed / leaves, -np.inf)
    return NodeAlphas(walks.inherit(tree, own), tree.stats[0, WEIGHT])


def critical_value(tree: Tree, pruner: Pruner) -> NodeAlphas:
    """Mingers (1987): the greatest gain at or below a split."""
    alphas, parents = np.where(tree.child_count > 0, tree.gain, -np.inf), tree.parents()
    for level in list(tree.levels())[:0:-1]:
        np.maximum.at(alphas, parents[level], alphas[level])
    return NodeAlphas(alphas, 1.0)


@kernel
def _pool(
    first_child: np.ndarray,
    child_count: np.ndarray,
    removed: np.ndarray,
    leaves: np.ndarray,
    heaps: np.ndarray,
) -> None:
    """A split pools with the groups below it that remove more per leaf, the strongest first.

    Each subtree keeps its groups in a skew heap, which makes the whole path cost n log n.
    """
    left, right, top = heaps[0], heaps[1], heaps[2]
    for node in range(len(removed) - 1, -1, -1):
        if child_count[node] == 0:
            continue
        heap = -1
        for child in range(first_child[node], first_child[node] + child_count[node]):
            heap = _merge(heap, np.int64(top[child]), left, right, removed, leaves)
        while heap >= 0 and removed[heap] * leaves[node] > removed[node] * leaves[heap]:
            removed[node] += removed[heap]
            leaves[node] += leaves[heap]
            heap = _merge(np.int64(left[heap]), np.int64(right[heap]), left, right, removed, leaves)
        left[node], top[node] = heap, node


@helper
def _merge(
    one: Any,
    other: Any,
    left: np.ndarray,
    right: np.ndarray,
    removed: np.ndarray,
    leaves: np.ndarray,
) -> int:
    root = last = -1
    while one >= 0 and other >= 0:
        if removed[other] * leaves[one] > removed[one] * leaves[other]:
            one, other = other, one
        if last < 0:
            root = one
        else:
            left[last] = one
        last, one = one, right[one]
        right[last] = left[last]
    if last < 0:
        return max(one, other)
    left[last] = max(one, other)
    return root
