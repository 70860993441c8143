"""A trained model: its trees, the columns that they speak of, and how they vote."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.model.tree import BLEND, STOP, Tree


@dataclass(frozen=True)
class Model:
    """In `Tree.values`, the classes (or means) of several labels lie side by side."""

    algorithm: str  # id3, c45, cart, forest, adaboost or mllib
    features: tuple[Column, ...]
    labels: tuple[Column, ...]
    trees: Sequence[Tree]
    vector: str | None = None  # the column that holds all the features, if one does
    # `mean` averages the trees' answers. `majority` gives each tree's weight to its best class.
    vote: Literal["mean", "majority"] = "mean"
    tree_weights: tuple[float, ...] | None = None
    thresholds: tuple[float, ...] | None = None  # the class of highest probability / threshold wins
    class_weights: tuple[float, ...] | None = None  # the factors in the trees' `values`
    settings: dict[str, Any] = field(default_factory=dict)  # those that shape the trees
    training: dict[str, Any] = field(default_factory=dict)  # what the fit found, as JSON values

    @property
    def is_classifier(self) -> bool:
        return self.labels[0].categories is not None

    @property
    def tie_slack(self) -> float:
        """C4.5's blended probabilities tie only up to rounding."""
        return 1e-6 if self.algorithm == "c45" else 0.0

    @cached_property
    def outputs(self) -> list[slice]:
        """Each label's part of a row of `Tree.values`."""
        widths = [len(label.categories or (None,)) for label in self.labels]
        bounds = ragged.offsets(np.array(widths)).tolist()
        return list(map(slice, bounds[:-1], bounds[1:], strict=True))

    @cached_property
    def used_features(self) -> np.ndarray:
        """The features that some node tests, ascending."""
        tested = np.zeros(len(self.features), bool)
        for tree in self.trees:
            tested[tree.feature[tree.feature >= 0]] = True
        return np.flatnonzero(tested)

    @cached_property
    def blends(self) -> bool:
        """Whether a row can end in several leaves of one tree."""
        return any((tree.missing == BLEND).any() for tree in self.trees)

    def answers(self, tree: Tree) -> np.ndarray:
        """For a row that ends at each node: the class probabilities, or the predicted numbers."""
        if not self.is_classifier:
            return tree.values
        shares = np.empty_like(tree.values)
        for output in self.outputs:
            totals = tree.values[:, output].sum(axis=1, keepdims=True)
            shares[:, output] = tree.values[:, output] / np.where(totals > 0, totals, 1)
        return shares

    def checked_thresholds(self, given: Sequence[float] | None) -> tuple[float, ...] | None:
        if given is None:
            return None
        classes = self.outputs[-1].stop if self.is_classifier else 0
        if len(given) != classes or min(given, default=-1) < 0 or list(given).count(0) > 1:
            raise DTreeError(
                f"thresholds cannot be {given}.",
                f"Give one number for each of the {classes} classes, none negative and at most "
                "one of them 0.",
            )
        return tuple(map(float, given))

    def cuts(self, tree: Tree) -> np.ndarray:
        """The thresholds with which values are compared; see `Column.cuts`."""
        singles = [at for at, column in enumerate(self.features) if column.type == "float"]
        if not singles:
            return tree.threshold
        rounded = self.features[singles[0]].cuts(tree.threshold)
        return np.where(np.isin(tree.feature, singles), rounded, tree.threshold)

    def counts(self, tree: Tree) -> np.ndarray:
        """Each node's training rows by class, or in all, with their own weights but no others."""
        if not self.is_classifier:
            return tree.weight[:, None]
        return tree.values / self.class_weights if self.class_weights else tree.values

    def decide(self, answers: np.ndarray, output: int = 0) -> np.ndarray:
        """The position of each row's predicted class; the first one on a tie."""
        shares = answers[:, self.outputs[output]]
        if self.thresholds is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                shares = np.where(shares > 0, shares / np.array(self.thresholds), 0)
        if self.tie_slack:
            shares = shares >= shares.max(axis=1, keepdims=True) - self.tie_slack
        return shares.argmax(axis=1)

    def empty_leaves(self, tree: Tree) -> np.ndarray:
        """For each node, the branches of a multiway test that no training row took."""
        arities = np.array([len(column.categories or ()) for column in self.features])
        multiway = (tree.feature >= 0) & np.isnan(tree.threshold) & (tree.otherwise == STOP)
        return np.where(multiway, arities[tree.feature] - tree.listed_count, 0)

    def importances(self) -> np.ndarray:
        """Each feature's share of the impurity that the tests remove, averaged over the trees."""
        total = np.zeros(len(self.features))
        for tree, total_weight in zip(
            self.trees, self.tree_weights or [1] * len(self.trees), strict=True
        ):
            splits = tree.feature >= 0
            removed = (tree.gain * tree.weight)[splits]
            total += total_weight * _normalise(
                np.bincount(tree.feature[splits], removed, len(total))
            )
        return _normalise(total)


def _normalise(amounts: np.ndarray) -> np.ndarray:
    return amounts / amounts.sum() if amounts.sum() > 0 else amounts
