"""The first form of the rules: the way to each node of two pruned trees."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.ensembles.rule_sets import bits
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT, positive
from dtree_spark.learn.pruning import error_based, walks
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.model.decision import Decision
from dtree_spark.model.tree import Tree
from dtree_spark.views.conditions import Condition, branch_conditions

_MOST_NODES = 3000  # of each tree
_FEW_CATEGORIES = 4  # which are named in place of "not the others"


class Candidate(NamedTuple):
    """Each condition is one bound or one set of categories, and fails a missing value."""

    conditions: tuple[Condition, ...]
    target: int


def source_trees(pruner: Pruner) -> list[Tree]:
    """C4.5's tree, and one of splits in two, which can name a set of categories at once."""
    trainer = pruner.trainer
    split = trainer.params.split._replace(multiway=False, gain_ratio=False)
    binary = replace(
        trainer,
        params=replace(trainer.params, split=split),
        settings=trainer.settings.model_copy(update={"subtreeRaising": False}),
    )
    pruners = pruner, replace(pruner, trainer=binary)
    first, second = (_top(error_based.prune(each.grow([each.draw])[0], each)) for each in pruners)
    return [first, _repaying(second, pruner)]


def paths(tree: Tree, bins: Bins, error_weights: np.ndarray) -> list[Candidate]:
    """One for each node but the root."""
    targets = Decision().decide(tree.stats[:, VALUES:] * error_weights).tolist()
    arities = (bins.sizes - 1).tolist()
    ways: list[dict[tuple[int, bool], Condition]] = [{}]
    for node in range(len(tree)):  # breadth first, so children come in the order of their numbers
        for own in branch_conditions(tree, node):
            key = own.feature, own.above is None
            merged = ways[node][key].merge(own) if key in ways[node] else own
            ways.append(ways[node] | {key: _plain(merged, arities[own.feature])})
    return [Candidate(tuple(way.values()), at) for way, at in zip(ways, targets, strict=True)][1:]


def _plain(condition: Condition, arity: int) -> Condition:
    codes = condition.codes
    if condition.negated and codes and arity - len(codes) <= max(len(codes), _FEW_CATEGORIES):
        others = tuple(sorted({*range(1, arity + 1)}.difference(codes)))
        condition = condition._replace(codes=others, negated=False)
    return condition._replace(takes_missing=False, saw_missing=False)


def _repaying(tree: Tree, pruner: Pruner) -> Tree:
    """Information gain favours features of many values, so each split must save its bits."""
    params, costs = pruner.trainer.params, np.zeros(len(tree))
    for node in np.flatnonzero(tree.child_count).tolist():
        condition = branch_conditions(tree, node)[0]
        values = min(params.bins.sizes[condition.feature] - 1, tree.stats[node, ROWS])
        costs[node] = bits.of_value(condition, int(values))
    entropies = params.impurity(tree.stats) * tree.stats[:, WEIGHT] * pruner.case_scale
    return tree.cut(walks.cheapest(tree, entropies, costs, 0.0)).subtree()


def _top(tree: Tree) -> Tree:
    """The splits that hold the largest share of some class, so that a rare one keeps its own."""
    classes = tree.stats[:, VALUES:]
    order = np.argsort(-(classes / positive(classes[0])).max(axis=1), kind="stable")
    return tree.cut(order[np.cumsum(tree.child_count[order]) > _MOST_NODES]).subtree()
