"""Pruning with one dial. A test stays while the dial is below its strength.

No test is stronger than its parent, so turning the dial gives a sequence of nested subtrees.
"""

from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.jit import helper, kernel
from dtree_spark.learn.histograms.stats_layout import StatsLayout
from dtree_spark.learn.pruning import measures, walks
from dtree_spark.model.tree import Tree


class Steps(NamedTuple):
    """A sum over the tests that stay, as a function of the dial."""

    node_alphas: np.ndarray  # ascending
    sums: np.ndarray  # of the tests from each on, then 0

    @staticmethod
    def of(node_alphas: np.ndarray, terms: np.ndarray) -> Steps:
        splits = np.flatnonzero(node_alphas > -np.inf)
        order = splits[np.argsort(node_alphas[splits], kind="stable")]
        return Steps(node_alphas[order], np.append(np.cumsum(terms[order][::-1])[::-1], 0))

    def at(self, alphas: np.ndarray) -> np.ndarray:
        return self.sums[self.node_alphas.searchsorted(alphas, "right")]


def by_cost_complexity(tree: Tree, added_leaves: np.ndarray) -> np.ndarray:
    """Breiman and others (1984): the price of a leaf, in impurity times weight, ending a test."""
    removed, leaves = (tree.gain * tree.weight).astype(np.float64), added_leaves.clip(1) * 1.0
    heaps = np.full((3, len(tree)), -1, np.int32)
    _pool(tree.first_child, tree.child_count, removed, leaves, heaps)
    return walks.inherit(tree, np.where(tree.child_count > 0, removed / leaves, -np.inf))


def by_critical_value(tree: Tree) -> np.ndarray:
    """Mingers (1987): the greatest gain at or below a test."""
    node_alphas, parents = np.where(tree.child_count > 0, tree.gain, -np.inf), tree.parents()
    for level in list(tree.levels())[:0:-1]:
        np.maximum.at(node_alphas, parents[level], node_alphas[level])
    return node_alphas


def alphas(node_alphas: np.ndarray) -> np.ndarray:
    """The least setting that gives each subtree of the sequence, from 0 up."""
    found = np.unique(np.append(node_alphas[node_alphas > 0], 0.0))
    return found[np.append(found[1:] > found[:-1] * (1 + 1e-12), True)]


def held_out_error(
    tree: Tree, node_alphas: np.ndarray, held: np.ndarray, layout: StatsLayout
) -> Steps:
    """The squared error on held-out rows, of which `held` has those that end at each node."""
    as_leaf = measures.squared_errors(walks.roll_up(tree, held), layout, tree.values)
    once_split = measures.squared_errors(held, layout, tree.values) + walks.over_children(
        tree, as_leaf
    )
    steps = Steps.of(node_alphas, once_split - as_leaf)
    return steps._replace(sums=steps.sums + as_leaf[0])


@kernel
def _pool(
    first_child: np.ndarray,
    child_count: np.ndarray,
    removed: np.ndarray,
    leaves: np.ndarray,
    heaps: np.ndarray,
) -> None:
    """A test pools with the groups below it that remove more per leaf, the strongest first.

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
