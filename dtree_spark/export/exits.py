"""Every way by which a row leaves a split, for formats that know only tests and their targets."""

from dataclasses import replace
from typing import NamedTuple

from dtree_spark.model.model import Model
from dtree_spark.model.tree import BLEND, Tree
from dtree_spark.views.conditions import Condition, branch_conditions, stop_condition


class Exit(NamedTuple):
    condition: Condition
    node: int  # a child, or the split itself if it answers


class Part(NamedTuple):
    """Of a tree that divides rows. A row's share of it is its share of the parent, times 1 or 0 by
    the condition, or times `if_missing`."""

    parent: int  # among the parts; -1 below the root
    condition: Condition
    if_missing: float
    end: int | None  # the node that answers, if the row goes no further


def with_cuts(model: Model, tree: Tree) -> Tree:
    """With the thresholds that doubles are compared with."""
    return replace(tree, threshold=model.cuts(tree))


def exits(tree: Tree, node: int) -> list[Exit]:
    """No value takes two. Only a missing value that is divided takes none."""
    branches = enumerate(branch_conditions(tree, node), tree.first_child.item(node))
    found = [Exit(condition, child) for child, condition in branches]
    if stop := stop_condition(tree, node):
        found.append(Exit(stop, node))
    return [way for way in found if way.condition.takes_missing or not way.condition.takes_no_value]


def parts(tree: Tree) -> list[Part]:
    """Parents come first."""
    found, places = list[Part](), {0: -1}
    for node in tree.reachable([0]).tolist():
        if tree.feature[node] < 0 or node not in places:
            continue
        for condition, child in exits(tree, node):
            share, is_split = float(condition.takes_missing), child != node
            if is_split and tree.missing[node] == BLEND:
                share = tree.weight.item(child) / tree.weight.item(node)
            if is_split := is_split and tree.feature[child] >= 0:
                places[child] = len(found)
            found.append(Part(places[node], condition, share, None if is_split else child))
    return found
