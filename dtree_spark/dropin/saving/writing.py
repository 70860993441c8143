"""A model as the tables that MLlib saves, and the reasons why MLlib may be unable to hold one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common import ragged
from dtree_spark.dropin import binary
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.tree import STOP, Tree
from dtree_spark.views.outline import preorder

MLLIB_DEPTH = 30


def obstacle(model: Model, api: binary.Api) -> tuple[str, str] | None:
    """Why MLlib could not predict as the model does, with a remedy. None if it could."""
    if model.is_rule_set:
        return "it is a rule set", "Train it with CART"
    if model.decision.costs:
        return "it decides by costs", "Train it without them"
    if len(model.labels) > 1:
        return "it predicts several labels", "Train one model for each"
    if model.aggregation.kind == "sum":
        if found := _boosting_obstacle(model, api):
            return found
    elif len(set(model.aggregation.weights or ())) > 1:
        return "its trees have different weights", "Train a forest instead"
    elif model.is_classifier and len(model.trees) > 1:
        if (model.aggregation.kind == "vote") != (api == "mllib"):
            other = "mllib" if api == "ml" else "ml"
            return f"forests of pyspark.{api} vote in another way", f"Save it for pyspark.{other}"
        if api == "mllib" and model.decision.thresholds:
            return "forests of pyspark.mllib have no thresholds", "Train it without them"
    arities = model.arities
    for tree in model.trees:
        multiway = (arities[tree.feature] > 0) & (tree.otherwise == STOP)
        many = multiway & ((arities[tree.feature] != 2) | (tree.child_count != 2))
        if many.any():
            return (
                f"it has a branch for each category of {_name(model, tree, many)}, and MLlib's "
                "nodes have two",
                "Train it with CART",
            )
        strays = binary.stray_sides(tree, binary.left_sets(tree, arities), arities, api)
        if (astray := tree.saw_missing & (tree.missing != strays)).any():
            return (
                f"it has learned a way for missing values of {_name(model, tree, astray)}, which "
                "MLlib cannot record",
                "Fill them in before training",
            )
        if api == "mllib" and tree.depth > MLLIB_DEPTH:
            return (
                f"it is {tree.depth} levels deep, and pyspark.mllib holds {MLLIB_DEPTH}",
                "Save it for pyspark.ml, or lower maxDepth",
            )
    return None


def _boosting_obstacle(model: Model, api: binary.Api) -> tuple[str, str] | None:
    label, link = model.labels[0], model.aggregation.link
    if link == "softmax":
        count = len(label.categories or ())
        return f"MLlib's boosting has two classes, and not {count}", "Train a forest instead"
    if link == "log":
        return "it predicts the exponential of its trees' sum", "Train it with another loss"
    if model.is_classifier and _as_numbers(label)[1].tolist() != [0, 1]:
        return "MLlib's boosting has only the classes 0 and 1", "Number them so before training"
    if api == "mllib" and model.decision.thresholds:
        return "boosting in pyspark.mllib has no thresholds", "Train it without them"
    return None


def _name(model: Model, tree: Tree, where: np.ndarray) -> str:
    return repr(model.features[tree.feature[where][0]].name)


def on_vectors(model: Model, api: binary.Api) -> Model:
    """The same trees, for one vector of the features, with classes and categories as numbers."""
    is_summed = model.aggregation.kind == "sum"
    model = _without_base_score(model) if is_summed else model
    features, places = zip(*map(_as_numbers, model.features), strict=True)
    label, classes = _as_numbers(model.labels[0])
    label = replace(label, type="double")
    thresholds = model.decision.thresholds
    if model.is_classifier:
        label = replace(label, categories=binary.classes(len(label.categories or ())))
        thresholds = thresholds and tuple(_spread(np.array([thresholds]), classes, 1)[0].tolist())
    result = replace(
        model,
        features=features,
        labels=(label,),
        vector=model.vector or "features",
        aggregation=model.aggregation if is_summed else replace(model.aggregation, weights=None),
        decision=replace(model.decision, thresholds=thresholds),
    )
    before, after = np.array([*map(len, places), 0]), result.arities
    numbers, trees = np.concatenate(places), []
    for tree in model.trees:
        left = binary.left_sets(tree, before)
        owners = ragged.owners(left.sizes)
        members = numbers[ragged.offsets(before)[tree.feature[owners]] + left.members]
        tree = binary.with_left_sets(tree, binary.Sets.of(owners, members, len(tree)), after, api)
        if binary.holds_classes(model):
            stats = tree.stats
            if tree.values.size:  # clipped by constraints; MLlib has only the classes' weights
                stats = tree.values * stats.sum(axis=1, keepdims=True)
            tree = replace(tree, stats=_spread(stats, classes, 0), values=tree.values[:, :0])
        trees.append(replace(tree, counts=tree.counts[:, :0]))
    return replace(result, trees=tuple(trees))


def _without_base_score(model: Model) -> Model:
    """MLlib has none, so it goes into the first tree. Its margin is half the log-odds."""
    aggregation, weights = model.aggregation, binary.tree_weights(model)
    first, *later = model.trees
    first = replace(first, values=first.values + (aggregation.base_score or [0])[0] / weights[0])
    factor = 0.5 if aggregation.link == "logit" else 1.0
    link = "half-logit" if model.is_classifier else "identity"
    return replace(
        model,
        trees=tuple(replace(tree, values=tree.values * factor) for tree in (first, *later)),
        aggregation=Aggregation("sum", tuple(weights), (0.0,), link),
    )


def _as_numbers(column: Column) -> tuple[Column, np.ndarray]:
    """Small whole numbers stand for themselves; other categories get their positions."""
    if column.categories is None:
        return Column(column.name), np.empty(0, int)
    values, names = column.categories, column.category_names
    if column.has_small_codes:
        places = np.array(values).astype(int)
        names = names if places.tolist() == list(range(len(values))) else None
    else:
        names = (*map(str, values), *["(any other)"] * column.partial)
        places = np.arange(len(names))
    return Column(column.name, "int", tuple(range(places.max(initial=0) + 1)), names), places


def _spread(values: np.ndarray, places: np.ndarray, blank: float) -> np.ndarray:
    spread = np.full((len(values), places.max() + 1), float(blank))
    spread[:, places] = values
    return spread


def member_nodes(number: int, nodes: pa.StructArray) -> pa.StructArray:
    return struct(treeID=_ints(np.full(len(nodes), number)), nodeData=nodes)


def ml_nodes(model: Model, tree: Tree) -> pa.StructArray:
    arities = model.arities
    ids, splits, left = preorder(tree), tree.feature >= 0, binary.left_sets(tree, arities)
    ordered = ~np.isnan(tree.threshold)
    sizes = left.sizes + ordered
    operands = np.repeat(tree.threshold, sizes)
    operands[np.isnan(operands)] = left.members
    stats = tree.stats
    if not binary.holds_classes(model):
        means = tree.values[:, 0]
        stats = np.column_stack([np.ones(len(tree)), means, tree.impurity + means**2])
        stats *= tree.weight[:, None]
    return struct(
        id=_ints(ids),
        prediction=pa.array(binary.predictions(model, tree)),
        impurity=pa.array(tree.impurity),
        impurityStats=_lists(np.full(len(tree), stats.shape[1]), stats.ravel()),
        rawCount=pa.array(tree.rows),
        gain=pa.array(np.where(splits, tree.gain, -1)),
        leftChild=_ints(np.where(splits, ids[tree.first_child * splits], -1)),
        rightChild=_ints(np.where(splits, ids[(tree.first_child + 1) * splits], -1)),
        split=struct(
            featureIndex=_ints(tree.feature),
            leftCategoriesOrThreshold=_lists(sizes, operands),
            numCategories=_ints(np.where(splits & ~ordered, arities[tree.feature], -1)),
        ),
    )


def rdd_nodes(model: Model, number: int) -> pa.StructArray:
    tree, arities = model.trees[number], model.arities
    ids, leaves = np.ones(len(tree), np.int64), tree.feature < 0
    for level in tree.levels():
        splits = level[~leaves[level]]
        ids[tree.children(splits)] = (2 * ids[splits, None] + [0, 1]).ravel()
    predicted, shares = binary.predictions(model, tree), np.full(len(tree), -1.0)
    if binary.holds_classes(model):
        shares = tree.leaf_values()[np.arange(len(tree)), predicted.astype(int)]
    return struct(
        treeId=_ints(np.full(len(tree), number)),
        nodeId=_ints(ids),
        predict=struct(predict=pa.array(predicted), prob=pa.array(shares)),
        impurity=pa.array(tree.impurity),
        isLeaf=pa.array(leaves),
        split=struct(
            leaves,
            feature=_ints(tree.feature),
            threshold=pa.array(np.where(np.isnan(tree.threshold), 0, tree.threshold)),
            featureType=_ints(np.isnan(tree.threshold)),
            categories=_lists(*binary.left_sets(tree, arities)),
        ),
        leftNodeId=_ints(2 * ids, leaves),
        rightNodeId=_ints(2 * ids + 1, leaves),
        infoGain=pa.array(tree.gain, mask=leaves),
    )


def _ints(numbers: np.ndarray, nulls: np.ndarray | None = None) -> pa.Array:
    return pa.array(numbers.astype(np.int32), mask=nulls)


def _lists(sizes: np.ndarray, numbers: np.ndarray) -> pa.Array:
    return pa.ListArray.from_arrays(_ints(ragged.offsets(sizes)), numbers.astype(np.float64))


def struct(nulls: np.ndarray | None = None, **fields: pa.Array | list[Any]) -> pa.StructArray:
    mask = None if nulls is None else pa.array(nulls)
    return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=mask)
