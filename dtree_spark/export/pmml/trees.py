"""One tree in PMML."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dtree_spark.export.exits import exits, parts
from dtree_spark.export.pmml.fields import Feature, schema
from dtree_spark.export.pmml.markup import apply, block, derived, element, field, start
from dtree_spark.model.columns import Column
from dtree_spark.model.tree import Tree

type Features = dict[int, Feature]


def regression_tree(
    features: Features,
    tree: Tree,
    values: np.ndarray,
    label: Column | None = None,
    output: str = "",
) -> str:
    tree = _without_needless_splits(replace(tree, values=values[:, None].copy()))
    nodes = _nodes(features, tree, tree.values[:, 0].tolist(), lambda node: "")
    return _tree_model("regression", schema(_used(features, tree), label), output, nodes)


def classification_tree(
    features: Features, tree: Tree, shares: Any, decided: Any, label: Column, output: str = ""
) -> str:
    """`shares` and `decided` are each node's probabilities and the position of its class."""
    classes: Any = label.categories

    def distribution(node: int) -> str:
        weight = tree.weight.item(node)
        return "".join(
            element("ScoreDistribution", value=value, recordCount=share * weight, probability=share)
            for value, share in zip(classes, shares[node].tolist(), strict=True)
            if share
        )

    nodes = _nodes(features, tree, [classes[at] for at in decided], distribution)
    return _tree_model("classification", schema(_used(features, tree), label), output, nodes)


def blended(features: Features, tree: Tree, votes: np.ndarray) -> tuple[dict[str, str], list[str]]:
    """A tree that divides rows, as derived fields by name and an expression for each class.

    PMML has a strategy for such a tree, weightedConfidence, which JPMML does not implement.
    """
    fields, terms = {}, [list[str]() for _ in votes.T]
    for number, part in enumerate(parts(tree)):
        share = features[part.condition.feature].factor(part.condition, part.if_missing)
        if part.parent >= 0:
            share = apply("*", field(f"part({part.parent})"), share)
        name = f"part({number})"
        fields[name] = derived(name, share)
        own = [] if part.end is None else votes[part.end].tolist()
        for of_class, vote in zip(terms, own, strict=False):
            of_class += [apply("*", field(name), vote)] if vote else []
    return fields, [apply("sum", 0, *own) for own in terms]


def _without_needless_splits(tree: Tree) -> Tree:
    """Most of a tree adds nothing to one class of many."""
    values, is_constant = tree.values[:, 0], tree.feature < 0
    may_stop, parents = tree.can_answer(), tree.parents()
    for level in list(tree.levels())[:0:-1]:
        above = parents[level]
        first = np.where(may_stop[above], values[above], values[tree.first_child[above]])
        is_constant[above] = True
        is_constant[above[~is_constant[level] | (values[level] != first)]] = False
        values[above] = first
    return tree.cut(np.flatnonzero(is_constant)).subtree()


def _tree_model(function: str, *content: str) -> str:
    strategy = "returnLastPrediction"
    return block("TreeModel", *content, functionName=function, noTrueChildStrategy=strategy)


def _used(features: Features, tree: Tree) -> list[str]:
    return [features[at].name for at in np.unique(tree.feature[tree.feature >= 0]).tolist()]


def _nodes(
    features: Features, tree: Tree, scores: Sequence[Any], details: Callable[[int], str]
) -> str:
    lines: list[str] = []
    waiting: list[tuple[int, str] | None] = [(0, "<True/>")]
    while waiting:
        if not (entry := waiting.pop()):
            lines[-1] += "</Node>"
            continue
        node, predicate = entry
        ways = exits(tree, node) if tree.feature[node] >= 0 else []
        branches = [way for way in ways if way.node != node]
        answers = not ways or len(branches) < len(ways)
        opening = start("Node", score=scores[node] if answers else None)
        lines.append(opening + predicate + (details(node) if answers else ""))
        waiting.append(None)
        waiting += [(to, features[way.feature].predicate(way)) for way, to in reversed(branches)]
    return "\n".join(lines)
