"""MLlib's trees as a preset of the one learner."""

import math
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from dtree_spark.common import limits, progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.source import Source
from dtree_spark.dropin import binary
from dtree_spark.learn.fit import fit
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree
from dtree_spark.settings.algorithms import MLLIB_BOOSTING, MLLIB_FOREST, MLLIB_TREE, Algorithm
from dtree_spark.settings.parameters import Settings, parameter

_MOST_BINS = 65_535


class Preset(Settings):
    algorithm: Literal["mllib"] = parameter("mllib", "MLlib's tree.")
    api: binary.Api = parameter("ml", "Which of MLlib's two interfaces is followed.")
    forest: bool = parameter(False, "Whether a forest is grown.")
    numClasses: int | None = parameter(
        None, "Default: from the label's metadata, else its largest value.", ge=2, le=limits.CLASSES
    )
    pruneTree: bool = parameter(True, "Whether sibling leaves that predict the same are merged.")

    @classmethod
    def from_mllib(cls, **values: Any) -> Self:
        """From MLlib's parameters, some of which have a wider range there."""
        if isinstance(values["maxBins"], int):
            values["maxBins"] = min(values["maxBins"], _MOST_BINS)
        return cls.of(
            **{"minInstancesPerNode": 1, "prune": "none", "frequencyWeights": False} | values
        )

    def for_file(self) -> dict[str, Any]:
        given = self.model_dump(exclude_defaults=True).keys() - {"frequencyWeights"}
        return {name: value for name, value in super().for_file().items() if name in given}

    @property
    def record(self) -> Algorithm:
        return MLLIB_FOREST if self.forest else MLLIB_TREE

    def declared_label(self, label: Column, present: list[Any]) -> Column:
        if not label.is_number:
            raise DTreeError(
                f"The label {label.name!r} holds {label.type}, but MLlib's classes are the "
                "numbers 0, 1, 2 and so on.",
                "Index it with StringIndexer, or use dtree_spark.CARTClassifier.",
                column=label.name,
            )
        declared = self.numClasses or len(label.categories or ())
        count = declared or max(1, min(int(min(max(present), limits.CLASSES)) + 1, limits.CLASSES))
        if outside := [value for value in present if not 0 <= value < count or value % 1]:
            source = "numClasses" if self.numClasses else "its metadata"
            reason = f"{source} allows only" if declared else "a class is one of"
            remedy = ", or raise numClasses" if self.numClasses else ""
            raise DTreeError(
                f"The label {label.name!r} holds {float(min(outside)):g}, but {reason} the whole "
                f"numbers from 0 to {(declared or limits.CLASSES) - 1}.",
                f"Number the classes from 0{remedy}.",
                column=label.name,
            )
        return replace(label, categories=binary.classes(count))


class BoostingPreset(Preset):
    maxIter: int = parameter(20, "The most trees.", ge=1, le=100_000)
    stepSize: float = parameter(0.1, "The weight of each tree after the first.", gt=0, le=1)
    lossType: Literal["logistic", "squared", "absolute"] = parameter("squared", "What is reduced.")
    validationTol: float = parameter(0.01, "The least relative fall in the validation loss.", ge=0)

    @classmethod
    def from_mllib(cls, **values: Any) -> Self:
        """The trees are regression trees whatever the task, and each is a forest of one."""
        if (impurity := values.pop("impurity", None) or "variance").lower() != "variance":
            raise DTreeError(
                f"impurity {impurity!r} does not apply to boosting.",
                "Use variance.",
                kind="setting",
            )
        if (values.get("featureSubsetStrategy") or "auto").lower() == "auto":
            values["featureSubsetStrategy"] = "all"
        return super().from_mllib(**values)

    @property
    def record(self) -> Algorithm:
        return MLLIB_BOOSTING

    def holds_out(self, rows: float = math.inf) -> bool:
        return bool(self.validationIndicatorCol)

    def for_binning(self) -> dict[str, Any]:
        later = ("maxIter", "lossType", "validationTol")
        return {name: value for name, value in super().for_binning().items() if name not in later}

    def for_file(self) -> dict[str, Any]:
        own = {name: value for name, value in super().for_file().items() if name != "loss"}
        return own | {"lossType": self.lossType}

    def declared_label(self, label: Column, present: list[Any]) -> Column:
        if label.is_number:
            binary.check_two_classes(label.name, present)
        return super().declared_label(replace(label, categories=binary.classes(2)), present)


def grow(source: Source, preset: Preset) -> Model:
    with progress.show():
        return as_mllib(fit(source, preset), preset)


def as_mllib(model: Model, preset: Preset) -> Model:
    """The learner's model in the form that MLlib gives its own."""
    label = model.labels[0]
    classes = label.categories and binary.classes(len(label.categories))
    arities = model.arities
    trees = []
    for tree in model.trees:
        tree = _merge_leaves(tree, binary.predictions(model, tree)) if preset.pruneTree else tree
        trees.append(
            binary.with_left_sets(tree, binary.left_sets(tree, arities), arities, preset.api)
        )
    is_summed = model.aggregation.kind == "sum"
    votes = preset.forest and preset.api == "mllib" and model.is_classifier
    return replace(
        model,
        labels=(replace(label, type="double", categories=classes),),
        trees=tuple(trees),
        aggregation=model.aggregation if is_summed else Aggregation("vote" if votes else "mean"),
    )


def _merge_leaves(tree: Tree, predicted: np.ndarray) -> Tree:
    """Sibling leaves that predict the same become one, from the bottom up."""
    is_leaf = tree.feature < 0
    for level in reversed(list(tree.levels())):
        splits = level[~is_leaf[level]]
        left = tree.first_child[splits]
        same = is_leaf[left] & is_leaf[left + 1] & (predicted[left] == predicted[left + 1])
        is_leaf[splits[same]] = True
        predicted[splits[same]] = predicted[left[same]]  # the parent's own mean may round otherwise
    values = predicted[:, None] if tree.values.size else tree.values
    return replace(tree, values=values).cut(np.flatnonzero(is_leaf)).subtree()
