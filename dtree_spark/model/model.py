"""A trained model: its trees, their aggregation, the decision, and the columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Decision
from dtree_spark.model.tree import BLEND, Tree


@dataclass(frozen=True)
class Model:
    """In a tree's arrays, the classes (or means) of several labels lie side by side."""

    algorithm: str  # the name of its record
    features: tuple[Column, ...]
    labels: tuple[Column, ...]
    trees: Sequence[Tree]
    vector: str | None = None  # the column that holds all the features, if one does
    aggregation: Aggregation = field(default_factory=Aggregation)
    decision: Decision = field(default_factory=Decision)
    settings: dict[str, Any] = field(default_factory=dict)  # those that shape the trees
    training: dict[str, Any] = field(default_factory=dict)  # what the fit found, as JSON values

    @property
    def is_classifier(self) -> bool:
        return self.labels[0].categories is not None

    @property
    def is_ensemble(self) -> bool:
        """Whether no one tree gives the answer."""
        return len(self.trees) > 1 or self.aggregation.kind == "sum"

    @property
    def is_rule_set(self) -> bool:
        return self.aggregation.kind == "rules"

    @cached_property
    def outputs(self) -> list[slice]:
        """Each label's part of a row of answers."""
        widths = [len(label.categories or (None,)) for label in self.labels]
        bounds = ragged.offsets(np.array(widths)).tolist()
        return list(map(slice, bounds[:-1], bounds[1:], strict=True))

    @cached_property
    def used_features(self) -> np.ndarray:
        """The features that some node splits on, ascending."""
        used = np.zeros(len(self.features), bool)
        for tree in self.trees:
            used[tree.feature[tree.feature >= 0]] = True
        return np.flatnonzero(used)

    @cached_property
    def blends(self) -> bool:
        """Whether a row can end in several leaves of one tree."""
        return any((tree.missing == BLEND).any() for tree in self.trees)

    @cached_property
    def arities(self) -> np.ndarray:
        """Each feature's number of categories, and a last 0 that a leaf's feature finds."""
        return np.array([*(len(column.categories or ()) for column in self.features), 0])

    @property
    def name_endings(self) -> list[str]:
        """With several labels, the name of an output ends in `_` and the label's."""
        return [f"_{label.name}" * (len(self.labels) > 1) for label in self.labels]

    def leaf_values(self, tree: Tree) -> np.ndarray:
        return tree.leaf_values(self.outputs)

    def with_thresholds(self, given: Sequence[float] | None) -> Model:
        classes = self.outputs[-1].stop if self.is_classifier else 0
        return replace(self, decision=self.decision.with_thresholds(given, classes))

    def with_decision(self, thresholds: Any = None, costs: Any = None) -> Model:
        """The same trees, deciding by one of the two, or with neither by the highest probability.

        Under new thresholds the old costs stay, as what an evaluation charges.
        """
        is_given = thresholds is not None or costs is not None
        if is_given and (not self.is_classifier or len(self.labels) > 1):
            predicts = "several labels" if self.is_classifier else "a number"
            raise DTreeError(
                f"Thresholds and costs choose a class of one label, but this model predicts "
                f"{predicts}.",
                "Leave them out.",
                kind="setting",
            )
        return replace(self, decision=self.decision.changed(self.labels[0], thresholds, costs))

    def cuts(self, tree: Tree) -> np.ndarray:
        """The thresholds with which values are compared; see `Column.cuts`."""
        singles = [at for at, column in enumerate(self.features) if column.type == "float"]
        if not singles:
            return tree.threshold
        rounded = self.features[singles[0]].cuts(tree.threshold)
        return np.where(np.isin(tree.feature, singles), rounded, tree.threshold)

    def decide(self, answers: np.ndarray, output: int = 0) -> np.ndarray:
        """The position of each row's predicted class."""
        return self.decision.decide(answers[:, self.outputs[output]])

    def empty_leaves(self, tree: Tree) -> np.ndarray:
        return tree.empty_leaves(self.arities)

    def importances(self) -> np.ndarray:
        """Each feature's share of the impurity that the splits remove, averaged over the trees.

        Summed trees count by what they remove, since later ones remove less and less.
        """
        total = np.zeros(len(self.features))
        for tree, weight in zip(
            self.trees, self.aggregation.weights or [1] * len(self.trees), strict=True
        ):
            splits = tree.feature >= 0
            removed = (tree.gain * tree.weight)[splits]
            own = np.bincount(tree.feature[splits], removed, len(total))
            total += own if self.aggregation.kind == "sum" else weight * _normalise(own)
        return _normalise(total)


def _normalise(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum() if amounts.sum() > 0 else amounts
