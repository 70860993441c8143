"""What must hold of a model from outside before the router, which checks no index, may use it."""

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.model.aggregation import LINKS
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.tree import BLEND, LEAF, STOP, Tree


def check_shape(tree: Tree) -> None:
    """Raise ValueError unless the links, numbered breadth first, make a tree."""
    splits = tree.feature != LEAF
    branches = tree.child_count
    _require((branches[splits] >= 1).all() and not branches[~splits].any(), "a node's branches")
    _require(branches.sum() == len(tree) - 1, "the number of nodes")
    _require((tree.first_child > np.arange(len(tree)))[splits].all(), "the order of nodes")
    _require((branches[splits & ~np.isnan(tree.threshold)] == 2).all(), "an ordered split")
    _require(((tree.missing >= BLEND) & (tree.missing < branches)).all(), "a missing value's way")
    _require(((tree.otherwise >= STOP) & (tree.otherwise < branches)).all(), "a default branch")
    counts = tree.listed_count
    _require((counts >= 0).all() and counts.sum() == len(tree.listed), "the category lists")
    _require(not counts[~splits | ~np.isnan(tree.threshold)].any(), "the category lists")
    nodes = ragged.owners(counts)
    _require(((np.diff(tree.listed) > 0) | (np.diff(nodes) > 0)).all(), "the order of categories")
    taken = tree.listed_branch
    _require(((taken >= 0) & (taken < branches[nodes])).all(), "a category's branch")
    totals = (tree.values, tree.stats, tree.counts, tree.weight)
    _require(all(np.isfinite(array).all() for array in totals), "a node's totals")
    _require((tree.stats >= 0).all() and (tree.counts >= 0).all(), "a class's weight")
    _require((tree.weight >= 0).all() and (tree.rows >= 0).all(), "a node's weight")
    _require((tree.weight[tree.missing == BLEND] > 0).all(), "a node's weight")


def check_model(model: Model) -> None:
    """Raise ValueError unless the trees and the columns fit together."""
    _require(bool(model.trees and model.labels and model.features), "the list of trees or columns")
    _require(isinstance(model.algorithm, str) and isinstance(model.vector, str | None), "a name")
    _require(isinstance(model.settings, dict) and isinstance(model.training, dict), "the settings")
    kinds = {bool(label.categories) for label in model.labels}
    _require(kinds == {model.is_classifier}, "a label's classes")
    width, arities = _check_aggregation(model), model.arities[:-1]
    _check_decision(model.decision, model.outputs[-1].stop)
    for tree in model.trees:
        _require(((tree.feature >= LEAF) & (tree.feature < len(arities))).all(), "a node's feature")
        splits = tree.feature != LEAF
        categorical = arities[tree.feature] > 0
        _require((np.isnan(tree.threshold) == categorical)[splits].all(), "a node's kind of split")
        highest = np.repeat(arities[tree.feature], tree.listed_count)
        _require(((tree.listed >= 1) & (tree.listed <= highest)).all(), "a node's category")
        classes = model.outputs[-1].stop * model.is_classifier
        _require({tree.stats.shape[1], tree.counts.shape[1]} <= {0, classes}, "a tree's classes")
        _require((tree.values.shape[1] or tree.stats.shape[1]) == width, "a tree's leaf values")
        holds_shares = model.is_classifier and model.aggregation.kind != "sum"
        _require(not holds_shares or (tree.values >= 0).all(), "a tree's class shares")


def _check_aggregation(model: Model) -> int:
    """Returns the number of values that a leaf must hold."""
    aggregation = model.aggregation
    kind, weights, base = aggregation.kind, aggregation.weights, aggregation.base_score
    if kind == "rules":
        return _check_rules(model)
    _require(kind in ("mean", "vote", "sum") and aggregation.link in LINKS, "the aggregation")
    _require(
        weights is None or (len(weights) == len(model.trees) and sum(weights) > 0),
        "a tree's weight",
    )
    answers = model.outputs[-1].stop
    width = len(base or ()) if kind == "sum" else answers
    _require(model.aggregation.answers(np.zeros((1, width)), 1).shape == (1, answers), "the link")
    _require(np.isfinite(base or 0).all(), "the base score")
    return 1 if kind == "sum" else width


def _check_rules(model: Model) -> int:
    aggregation, classes = model.aggregation, model.outputs[-1].stop
    _require(model.is_classifier and len(model.labels) == 1, "a rule set's label")
    votes = np.array(aggregation.weights or ())
    _require(votes.shape == (len(model.trees),), "the list of votes")
    _require(((votes[:-1] > 0) & (votes[:-1] <= 1)).all() and votes[-1] == 0, "a rule's vote")
    default = np.array(aggregation.default or ())
    is_shares = (default >= 0).all() and np.isclose(default.sum(), 1)
    _require(default.shape == (classes,) and is_shares, "the default")
    factors = np.array(aggregation.error_weights or [1.0] * classes)
    _require(factors.shape == (classes,) and (factors > 0).all(), "the error weights")
    *rules, rest = model.trees
    _require(len(rest) == 1 and not rest.values.any(), "the default")
    _require(all(tree.values.shape[1] and tree.stats.shape[1] for tree in model.trees), "a rule")
    for tree in rules:
        splits = tree.feature != LEAF
        is_chain = len(tree) == 2 * tree.depth + 1 and (tree.child_count[splits] == 2).all()
        _require(is_chain and (tree.missing[splits] >= 0).all(), "a rule's conditions")
        votes_once = np.count_nonzero(tree.values) == 1 and tree.values[~splits].sum() == 1
        _require(votes_once, "a rule's class")
    return classes


def _check_decision(decision: Decision, classes: int) -> None:
    _require(decision.thresholds is None or len(decision.thresholds) == classes, "the thresholds")
    _require(decision.costs is None or np.shape(decision.costs) == (classes, classes), "the costs")
    _require(decision.tie_slack >= 0, "the decision")


def _require(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"there is a fault in {part}")
