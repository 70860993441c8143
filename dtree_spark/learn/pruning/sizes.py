"""Subtrees with a given number of leaves."""

import heapq

import numpy as np

from dtree_spark.learn.pruning import walks
from dtree_spark.model.tree import Tree
lazy from dtree_spark.learn.pruning.pruner import Pruner


def best_first(tree: Tree, added_leaves: np.ndarray, most: int) -> Tree:
    """The tree that always splitting the leaf of greatest gain would have grown."""
    removed, pruned = tree.gain * tree.weight, np.ones(len(tree), bool)
    frontier, leaves = [(0.0, 0)], 1
    while frontier and leaves < most:
        node = heapq.heappop(frontier)[1]
        if tree.child_count[node] and leaves + added_leaves[node] <= most:
            pruned[node], leaves = False, leaves + added_leaves[node]
            for child in tree.children(np.array([node])).tolist():
                heapq.heappush(frontier, (-removed[child], child))
    return tree.cut(pruned).subtree()


def optimal(tree: Tree, pruner: Pruner) -> Tree:
    """Bohanec and Bratko (1994): the subtree of least error among those of up to so many leaves."""
    errors, added_leaves = pruner.layout.errors(tree.stats), pruner.added_leaves(tree)
    most = pruner.trainer.settings.prunedLeaves or 1
    saved = np.where(tree.child_count > 0, errors - walks.over_children(tree, errors), 0.0)
    noise = 1e-12 * errors[0]
    useless = walks.roll_up(tree, saved) <= noise
    # best[node][extra] is the most error that `extra` more leaves, or fewer, save below the node.
    best: dict[int, np.ndarray] = {}
    spent: dict[int, np.ndarray] = {}  # by a child, for each budget of it and its elder siblings
    for node in np.flatnonzero(~useless)[::-1].tolist():
        total = np.zeros(1)
        for child in _children(tree, node):
            if child in best:
                total, spent[child] = _combine(total, best.pop(child), most)
        best[node] = np.concatenate([np.zeros(added_leaves[node]), total + saved[node]])[:most]
    pruned, root = np.ones(len(tree), bool), best.get(0, np.zeros(1))
    pending = [(0, int(np.argmax(root >= root.max() - noise)))]
    while pending:
        node, extra = pending.pop()
        if node != 0 or not useless[0]:
            extra -= added_leaves[node]
            pruned[node] = extra < 0
            for child in reversed(_children(tree, node)):
                if extra >= 0 and child in spent:
                    share = int(spent[child][extra])
                    pending.append((child, share))
                    extra -= share
    return tree.cut(pruned).subtree()


def _children(tree: Tree, node: int) -> range:
    return range(tree.first_child[node], tree.first_child[node] + tree.child_count[node])


def _combine(elders: np.ndarray, child: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The best saving for each budget shared between the two, and the child's part of it."""
    total = np.full(min(most, len(elders) + len(child) - 1), -np.inf)
    spent = np.zeros(len(total), np.int32)
    swapped = len(elders) < len(child)
    shorter, longer = (elders, child) if swapped else (child, elders)
    for first, saving in enumerate(shorter.tolist()):
        sums = longer[: len(total) - first] + saving
        better = np.flatnonzero(sums > total[first : first + len(sums)])
        total[first + better], spent[first + better] = sums[better], better if swapped else first
    return total, spent
