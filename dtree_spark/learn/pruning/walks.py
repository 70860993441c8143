"""Whole-tree sums and marks. They rely on children coming after their parents."""

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import kernel
from dtree_spark.model.tree import Tree


def roll_up(tree: Tree, own: np.ndarray) -> np.ndarray:
    """Each node's value plus those of all nodes below it."""
    sums = np.array(own, order="C")
    _roll_up(tree.first_child, tree.child_count, sums.reshape(len(tree), -1))
    return sums


def over_leaves(tree: Tree, values: np.ndarray) -> np.ndarray:
    return roll_up(tree, np.where(tree.child_count == 0, values, 0.0))


def over_children(tree: Tree, values: np.ndarray) -> np.ndarray:
    children = tree.children(np.arange(len(tree)))
    return np.bincount(ragged.owners(tree.child_count), values[children], len(tree))


def inherit(tree: Tree, own: np.ndarray) -> np.ndarray:
    """The least of each node's value and those of its ancestors."""
    least = own.astype(np.float64)
    _inherit(tree.first_child, tree.child_count, least)
    return least


def below(tree: Tree, nodes: np.ndarray) -> np.ndarray:
    """Whether one of the nodes, none of them below another, is an ancestor of each node."""
    outside = np.ones(len(tree))
    outside[tree.children(nodes)] = 0
    return inherit(tree, outside) == 0


def cheapest(tree: Tree, as_leaf: np.ndarray, as_split: np.ndarray, slack: float) -> np.ndarray:
    """From the bottom up, the nodes that cost no more as leaves than with their best subtrees.

    `as_split` is what a node that stays costs, beyond its children.
    """
    costs, pruned = as_leaf.astype(np.float64), np.zeros(len(tree), bool)
    _cheapest(tree.first_child, tree.child_count, as_split.astype(np.float64), slack, costs, pruned)
    return pruned


def slack(costs: np.ndarray) -> float:
    """Enough to keep a tie a tie after rounding."""
    return 1e-13 * float(np.abs(costs).max())


@kernel
def _roll_up(first_child: np.ndarray, child_count: np.ndarray, sums: np.ndarray) -> None:
    for node in range(len(sums) - 1, -1, -1):
        for child in range(first_child[node], first_child[node] + child_count[node]):
            for column in range(sums.shape[1]):
                sums[node, column] += sums[child, column]


@kernel
def _inherit(first_child: np.ndarray, child_count: np.ndarray, least: np.ndarray) -> None:
    for node in range(len(least)):
        for child in range(first_child[node], first_child[node] + child_count[node]):
            least[child] = min(least[child], least[node])


@kernel
def _cheapest(
    first_child: np.ndarray,
    child_count: np.ndarray,
    as_split: np.ndarray,
    slack: float,
    costs: np.ndarray,
    pruned: np.ndarray,
) -> None:
    for node in range(len(costs) - 1, -1, -1):
        cost = as_split[node]
        for child in range(first_child[node], first_child[node] + child_count[node]):
            cost += costs[child]
        if child_count[node]:
            pruned[node] = costs[node] <= cost + slack
            costs[node] = costs[node] if pruned[node] else cost
