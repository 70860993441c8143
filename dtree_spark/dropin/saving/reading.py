"""Opens the folders in which MLlib saves trees and ensembles. Needs neither PySpark nor Java."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dtree_spark.common import limits, ragged, storage
from dtree_spark.common.errors import DTreeError, ModelFileError
from dtree_spark.dropin import binary
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.model import Model
from dtree_spark.model.saving import file
from dtree_spark.model.saving.checks import check_model, check_shape
from dtree_spark.model.tree import LEAF, Tree

OWN_FILE = "model.json"  # beside MLlib's files, with what they have no place for
_MLLIB_MODEL = re.compile(
    r"org\.apache\.spark\.(ml|mllib)\..*\.(DecisionTree|RandomForest|GBT|GradientBoostedTrees)"
    r"(Classification|Regression)?Model"
)


class Folder(Protocol):
    def metadata(self) -> str: ...

    def table(self, name: str) -> pa.Table: ...

    def own_file(self) -> bytes | None: ...


class LocalFolder(NamedTuple):
    path: Path

    def metadata(self) -> str:
        parts = [part for part in self.path.glob("metadata/part-*") if part.is_file()]
        return "".join(part.read_text("utf-8") for part in parts)

    def table(self, name: str) -> pa.Table:
        return pq.read_table(self.path / name)

    def own_file(self) -> bytes | None:
        own = self.path / OWN_FILE
        # Under Spark Connect it is a folder of versions.
        own = max(own.glob("*/part-*"), default=own) if own.is_dir() else own
        return storage.read_local(own) if own.exists() else None


class _Nodes(NamedTuple):
    """Those of every tree, in any order."""

    tree: np.ndarray
    id: np.ndarray
    left: np.ndarray  # a child's id, or -1
    right: np.ndarray
    feature: np.ndarray
    arity: np.ndarray  # of a categorical split; else 0
    threshold: np.ndarray
    categories: pa.Array  # lists of those that go left
    statistics: dict[str, np.ndarray]  # by the names of `Tree`'s arrays


def open_folder(path: Path) -> Model:
    """A saved model, or the one tree or ensemble in a saved pipeline or cross-validation."""
    path = path / "bestModel" if (path / "bestModel").is_dir() else path
    stages = [
        stage
        for stage in sorted(path.glob("stages/*"))
        if (stage / OWN_FILE).exists() or _MLLIB_MODEL.search(LocalFolder(stage).metadata())
    ]
    if len(stages) > 1:
        raise ModelFileError(
            f"{path} holds several models.", f"Name one of them, such as {stages[0]}."
        )
    path = stages[0] if stages else path
    return read(LocalFolder(path), str(path))[0]


def read(folder: Folder, source: str) -> tuple[Model, dict[str, Any]]:
    """The model and its metadata, trusting nothing in them. `source` names it in messages."""
    try:
        if not (text := folder.metadata()):
            raise ModelFileError(
                f"{source} holds no saved model.",
                "Give a model file, or the folder with `metadata` and `data` in it.",
            )
        metadata = json.loads(text)
        if own := folder.own_file():
            return file.loads(own, source), metadata
        if not (kind := _MLLIB_MODEL.fullmatch(metadata["class"])):
            raise ModelFileError(
                f"{source} holds a {metadata['class'].rpartition('.')[2]}.",
                "Give the folder of a trained decision tree, random forest or boosted model.",
            )
        read_as = _ml_model if kind[1] == "ml" else _rdd_model
        model = read_as(_columns(folder.table("data")), metadata)
        if kind[2] == "GBT":
            ids, _, weights = folder.table("treesMetadata").columns  # their names vary by release
            model = _summed(model, weights.take(pc.sort_indices(ids)).to_pylist(), kind[3])
        elif kind[2] == "GradientBoostedTrees":
            details = metadata["metadata"]
            model = _summed(model, details["treeWeights"], details["algo"])
        check_model(model)
        return model, metadata
    except DTreeError:
        raise
    except OSError, pa.ArrowException, json.JSONDecodeError, UnicodeDecodeError:
        reason = "a file in it is absent, cut short or unreadable"
    except ValueError as error:
        reason = str(error)
    except LookupError, TypeError, AttributeError:
        reason = "a part of it is absent or malformed"
    raise ModelFileError(
        f"{source} is not a whole MLlib model: {reason}.",
        "Restore it from a copy, or save the model again.",
    )


def _summed(model: Model, weights: list[float], task: str) -> Model:
    """Boosting's, from a model of its regression trees."""
    if not np.isfinite(weights).all():
        raise ValueError("there is a fault in a tree's weight")
    label, link = model.labels[0], "identity"
    if task.lower() == "classification":
        label, link = replace(label, categories=binary.classes(2)), "half-logit"
    aggregation = Aggregation("sum", tuple(map(float, weights)), (0.0,), link)
    return replace(model, labels=(label,), aggregation=aggregation)


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    """Nested fields by their dotted names; a forest's are named like a tree's."""
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    names = (name.removeprefix("nodeData.") for name in table.column_names)
    return {name: array.combine_chunks() for name, array in zip(names, table.columns, strict=True)}


def _numbers(array: pa.Array, blank: float = -1) -> np.ndarray:
    return array.fill_null(blank).to_numpy(zero_copy_only=False)


def _ml_model(columns: dict[str, pa.Array], metadata: dict[str, Any]) -> Model:
    params = metadata.get("defaultParamMap", {}) | metadata["paramMap"]
    ids, classes = _numbers(columns["id"]), metadata.get("numClasses")
    stats = _numbers(columns["impurityStats"].flatten()).reshape(len(ids), -1)
    if stats.shape[1] != (classes or 3):
        raise ValueError("its nodes and its metadata differ in their classes")
    weight = stats.sum(axis=1) if classes else stats[:, 0]
    values = stats if classes else _numbers(columns["prediction"])[:, None]
    operands = columns["split.leftCategoriesOrThreshold"]
    firsts = np.append(_numbers(operands.values), np.nan)[operands.offsets.to_numpy()[:-1]]
    nodes = _Nodes(
        _numbers(columns["treeID"]) if "treeID" in columns else np.zeros(len(ids), int),
        ids,
        _numbers(columns["leftChild"]),
        _numbers(columns["rightChild"]),
        _numbers(columns["split.featureIndex"]),
        _numbers(columns["split.numCategories"]).clip(0),
        firsts,
        operands,
        {
            "rows": _numbers(columns["rawCount"]) if "rawCount" in columns else np.rint(weight),
            "weight": weight,
            "stats" if classes else "values": values,
            "impurity": _impurity(stats, weight, params["impurity"].lower()),
            "gain": _numbers(columns["gain"]).clip(0),
        },
    )
    model = _model(nodes, metadata["numFeatures"], classes, metadata.get("numTrees", 1), "ml")
    return replace(
        model,
        labels=(replace(model.labels[0], name=params.get("labelCol", "label")),),
        vector=params.get("featuresCol", "features"),
        decision=Decision(tuple(map(float, params.get("thresholds", ()))) or None),
        settings={"impurity": params["impurity"].lower()},
        training={"rows": int(model.trees[0].rows[0])} if len(model.trees) == 1 else {},
    )


def _impurity(stats: np.ndarray, weight: np.ndarray, kind: str) -> np.ndarray:
    """MLlib stores -1 for a node that it searched in vain."""
    means = stats / np.where(weight > 0, weight, 1)[:, None]
    if kind == "variance":
        return (means[:, 2] - means[:, 1] ** 2).clip(0)
    terms = 1 - means if kind == "gini" else -np.log2(np.where(means > 0, means, 1))
    return (means * terms).sum(axis=1) + 0.0


def _rdd_model(columns: dict[str, pa.Array], metadata: dict[str, Any]) -> Model:
    """This format records no counts, and neither the number of features nor that of classes."""
    forest = metadata.get("metadata")
    is_classifier = (forest["treeAlgo"] if forest else metadata["algo"]).lower() == "classification"
    predicted, features = _numbers(columns["predict.predict"]), _numbers(columns["split.feature"])
    categories = columns["split.categories"]
    highest = np.zeros(len(features), int)
    owners = pc.list_parent_indices(categories).to_numpy()
    np.maximum.at(highest, owners, _numbers(categories.flatten()).astype(int))
    shares = _numbers(columns["predict.prob"])
    values = _class_shares(predicted, shares) if is_classifier else predicted[:, None]
    nodes = _Nodes(
        _numbers(columns["treeId"]),
        _numbers(columns["nodeId"]),
        _numbers(columns["leftNodeId"]),
        _numbers(columns["rightNodeId"]),
        features,
        np.where(_numbers(columns["split.featureType"]) == 1, highest + 2, 0),
        _numbers(columns["split.threshold"]),
        categories,
        {
            "stats" if is_classifier else "values": values,
            "impurity": _numbers(columns["impurity"]).clip(0),
            "gain": _numbers(columns["infoGain"]).clip(0),
        },
    )
    width, count = max(1, int(features.max()) + 1), len(forest["treeWeights"]) if forest else 1
    model = _model(nodes, width, values.shape[1] if is_classifier else None, count, "mllib")
    vote = "vote" if forest and is_classifier else "mean"
    return replace(model, aggregation=Aggregation(vote), training={"open_ended": True})  # type: ignore[arg-type]


def _class_shares(predicted: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Only the predicted class's share is known. The others divide the rest, and never win."""
    if not ((predicted >= 0) & (predicted < limits.CLASSES)).all():
        raise ValueError("there is a fault in a node's class")
    count = max(2, int(predicted.max()) + 1)
    shares = np.where(shares > 0, shares, 1)
    others = np.minimum((1 - shares) / (count - 1), shares * (1 - 1e-12)).clip(0)
    return np.where(predicted[:, None] == np.arange(count), shares[:, None], others[:, None])


def _model(nodes: _Nodes, width: int, classes: int | None, count: int, api: binary.Api) -> Model:
    if not 0 < width <= limits.FEATURES or nodes.arity.max() > limits.CATEGORIES:
        raise ValueError("it has more features or categories than any model")
    arities = np.zeros(width + 1, int)
    np.maximum.at(arities, nodes.feature, nodes.arity)
    features = tuple(
        Column(f"feature {index}", "int" if arity else "double", tuple(range(arity)) or None)
        for index, arity in enumerate(arities[:-1].tolist())
    )
    order = np.lexsort((nodes.id, nodes.tree))
    members = np.split(order, np.flatnonzero(np.diff(nodes.tree[order])) + 1)
    trees = tuple(_tree(nodes, rows, arities, api) for rows in members)
    if len(trees) != count:
        raise ValueError("some of its trees are absent")
    label = Column("label", "double", binary.classes(classes) if classes else None)
    return Model("mllib", features, (label,), trees, vector="features")


def _tree(nodes: _Nodes, rows: np.ndarray, arities: np.ndarray, api: binary.Api) -> Tree:
    """`rows` are one tree's, by ascending id."""
    rows = _breadth_first(nodes, rows)
    splits = nodes.left[rows] >= 0
    categorical = nodes.arity[rows] > 0
    tree = Tree.leaves(len(rows), 0)
    given = nodes.statistics.items()
    tree = replace(tree, **{k: v[rows].astype(getattr(tree, k).dtype) for k, v in given})
    tree.feature[:] = np.where(splits, nodes.feature[rows], LEAF)
    tree.threshold[:] = np.where(splits & ~categorical, nodes.threshold[rows], np.nan)
    tree.child_count[:] = 2 * splits
    tree.first_child[:] = ragged.offsets(tree.child_count)[:-1] + 1
    lists = nodes.categories.take(rows[categorical])
    owners = np.flatnonzero(categorical)[pc.list_parent_indices(lists).to_numpy()]
    members = _numbers(lists.flatten()).astype(np.int64)
    if ((members < 0) | (members >= arities[tree.feature[owners]])).any():
        raise ValueError("there is a fault in a node's category")
    tree = binary.with_left_sets(tree, binary.Sets.of(owners, members, len(rows)), arities, api)
    check_shape(tree)
    return tree


def _breadth_first(nodes: _Nodes, rows: np.ndarray) -> np.ndarray:
    ids, levels, count = nodes.id[rows], [rows[:1]], 1
    while len(levels[-1]) and count <= len(rows):
        splits = levels[-1][nodes.left[levels[-1]] >= 0]
        wanted = np.column_stack([nodes.left[splits], nodes.right[splits]]).ravel()
        places = ids.searchsorted(wanted).clip(max=len(ids) - 1)
        if (ids[places] != wanted).any():
            raise ValueError("some of its nodes are absent")
        levels.append(rows[places])
        count += len(places)
    if count != len(rows):
        raise ValueError("its nodes do not make a tree")
    return np.concatenate(levels)
