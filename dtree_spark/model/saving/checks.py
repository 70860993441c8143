"""What must hold of a model from outside before the router, which checks no index, may use it."""

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.model.model import Model
from dtree_spark.model.tree import BLEND, LEAF, STOP, Tree


def check_shape(tree: Tree) -> None:
    """Raise ValueError unless the links, numbered breadth first, make a tree."""
    splits = tree.feature != LEAF
    branches = tree.child_count
    _require((branches[splits] >= 1).all() and not branches[~splits].any(), "a node's branches")
    _require(branches.sum() == len(tree) - 1, "the number of nodes")
    _require((tree.first_child > np.arange(len(tree)))[splits].all(), "the order of nodes")
    _require((branches[splits & ~np.isnan(tree.threshold)] == 2).all(), "an ordered test")
    _require(((tree.missing >= BLEND) & (tree.missing < branches)).all(), "a missing value's way")
    _require(((tree.otherwise >= STOP) & (tree.otherwise < branches)).all(), "a default branch")
    counts = tree.listed_count
    _require((counts >= 0).all() and counts.sum() == len(tree.listed), "the category lists")
    _require(not counts[~splits | ~np.isnan(tree.threshold)].any(), "the category lists")
    nodes = ragged.owners(counts)
    _require(((np.diff(tree.listed) > 0) | (np.diff(nodes) > 0)).all(), "the order of categories")
    taken = tree.listed_branch
    _require(((taken >= 0) & (taken < branches[nodes])).all(), "a category's branch")
    _require(np.isfinite(tree.values).all() and np.isfinite(tree.weight).all(), "a node's totals")
    _require((tree.weight >= 0).all() and (tree.rows >= 0).all(), "a node's weight")
    _require((tree.weight[tree.missing == BLEND] > 0).all(), "a node's weight")


def check_model(model: Model) -> None:
    """Raise ValueError unless the trees and the columns fit together."""
    _require(bool(model.trees and model.labels and model.features), "the list of trees or columns")
    _require(model.vote in ("mean", "majority"), "the vote")
    _require(isinstance(model.algorithm, str) and isinstance(model.vector, str | None), "a name")
    _require(isinstance(model.settings, dict) and isinstance(model.training, dict), "the settings")
    kinds = {bool(label.categories) for label in model.labels}
    _require(kinds == {model.is_classifier}, "a label's classes")
    estimator_weights, thresholds = model.tree_weights, model.thresholds
    _require(
        estimator_weights is None
        or (len(estimator_weights) == len(model.trees) and sum(estimator_weights) > 0),
        "a tree's weight",
    )
    _require(thresholds is None or len(thresholds) == model.outputs[-1].stop, "the thresholds")
    factors = model.class_weights
    is_sound = factors is None or (len(factors) == model.outputs[-1].stop and min(factors) > 0)
    _require(is_sound, "the class weights")
    arities = np.array([len(column.categories or ()) for column in model.features])
    for tree in model.trees:
        _require(((tree.feature >= LEAF) & (tree.feature < len(arities))).all(), "a node's feature")
        splits = tree.feature != LEAF
        categorical = arities[tree.feature] > 0
        _require((np.isnan(tree.threshold) == categorical)[splits].all(), "a node's kind of test")
        highest = np.repeat(arities[tree.feature], tree.listed_count)
        _require(((tree.listed >= 1) & (tree.listed <= highest)).all(), "a node's category")
        _require(not model.is_classifier or (tree.values >= 0).all(), "a class's weight")


def _require(holds: bool | np.bool_, part: str) -> None:
    if not holds:
        raise ValueError(f"there is a fault in {part}")
