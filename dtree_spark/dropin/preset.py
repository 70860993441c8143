"""MLlib's trees as a preset of the one learner."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.source import Source
from dtree_spark.dropin import binary
from dtree_spark.learn.fit import fit
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.tree import Tree
from dtree_spark.settings.algorithms import MLLIB_FOREST, MLLIB_TREE, Algorithm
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
    def from_mllib(cls, **values: Any) -> Preset:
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


def grow(source: Source, preset: Preset) -> Model:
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
    votes = preset.forest and preset.api == "mllib" and model.is_classifier
    return replace(
        model,
        labels=(replace(label, type="double", categories=classes),),
        trees=tuple(trees),
        aggregation=Aggregation("vote" if votes else "mean"),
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
