"""The first form of the rules: the way to each node of a few pruned trees."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.ensembles.rule_sets import bits
from dtree_spark.learn.growing.trainer import Trainer
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT, positive
from dtree_spark.learn.pruning import error_based, walks
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.model.decision import Decision
from dtree_spark.model.tree import Tree
from dtree_spark.views.conditions import Condition, branch_conditions

_MOST_NODES = 3000  # of a tree, or of the random ones together
_RANDOM_TREES = 3
_FEW_ROWS = 20_000  # above this, random trees cost passes and only lengthen the set
_FEW_CATEGORIES = 4  # which are named in place of "not the others"


class Candidate(NamedTuple):
    """Each condition is one bound or one set of categories, and fails a missing value."""

    conditions: tuple[Condition, ...]
    target: int


def source_trees(pruner: Pruner) -> list[Tree]:
    """C4.5's tree; some more on random features, which offer other wordings; and, last, a tree of
    splits in two, which can name a set of categories at once."""
    trainer, params = pruner.trainer, pruner.trainer.params
    unraised = trainer.settings.model_copy(update={"subtreeRaising": False})

    def pruned(own: Trainer, count: int, most: int) -> list[Tree]:
        judge = replace(pruner, trainer=own)
        trees = own.grow([pruner.draw] * count)
        return [_top(error_based.prune(tree, judge), most) for tree in trees]

    def varied(**changes: Any) -> Trainer:
        return replace(trainer, settings=unraised, params=replace(params, **changes))

    is_small = trainer.table.rows <= _FEW_ROWS
    random = varied(drawn_features=max(1, params.bins.width // 2))
    binary = varied(split=params.split._replace(multiway=False, gain_ratio=False))
    return [
        *pruned(trainer, 1, _MOST_NODES),
        *(pruned(random, _RANDOM_TREES, _MOST_NODES // _RANDOM_TREES) if is_small else ()),
        _repaying(pruned(binary, 1, _MOST_NODES)[0], pruner),
    ]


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


def _top(tree: Tree, most: int) -> Tree:
    """The splits that hold the largest share of some class, so that a rare one keeps its own."""
    classes = tree.stats[:, VALUES:]
    order = np.argsort(-(classes / positive(classes[0])).max(axis=1), kind="stable")
    return tree.cut(order[np.cumsum(tree.child_count[order]) > most]).subtree()
