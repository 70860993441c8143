"""The last part of a model: which class a row's probabilities come to."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.model.columns import Column
from dtree_spark.settings.costs import NamedCosts, checked_costs

type Costs = tuple[tuple[float, ...], ...]  # [actual][predicted]
_TIED_COSTS = 1e-6  # of the highest


@dataclass(frozen=True)
class Decision:
    """By default, the class of highest probability. The first class wins a tie.

    Beside thresholds, costs decide nothing, and only say what an evaluation charges.
    """

    thresholds: tuple[float, ...] | None = None  # the highest probability over threshold wins
    costs: Costs | None = None  # the least expected cost wins
    tie_slack: float = 0.0  # scores this close are tied

    def decide(self, shares: np.ndarray) -> np.ndarray:
        """The position of each row's class. Weights will do for probabilities."""
        scores = shares
        if self.thresholds is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = np.where(shares > 0, shares / np.array(self.thresholds), 0)
        elif self.costs is not None:
            scores = np.zeros(shares.shape)
            # A matrix product would round by the number of rows.
            for share, costs in zip(shares.T, self.costs, strict=True):
                scores -= share[:, None] * costs
        if self.tie_slack:
            scores = scores >= scores.max(axis=1, keepdims=True) - self.tie_slack
        return scores.argmax(axis=1)

    def error_weights(self) -> tuple[float, ...] | None:
        """The most that missing each class costs. Thresholds are the best decision under these.

        No error counts as less than it weighs.
        """
        if not self.thresholds:
            return tuple(map(max, costs)) if (costs := self.error_costs()) else None
        highest = max(self.thresholds) or 1.0
        return tuple(highest / max(threshold, highest * 1e-6) for threshold in self.thresholds)

    def error_costs(self) -> Costs | None:
        """What each prediction costs beyond the best one, in the units of `error_weights`."""
        if self.thresholds or not self.costs:
            return None
        excess = np.array(self.costs) - np.min(self.costs, axis=1, keepdims=True)
        unit = min(filter(None, excess.max(axis=1)), default=1.0)
        return _as_costs(excess / unit)

    def with_thresholds(self, given: Sequence[float] | None, classes: int) -> Decision:
        if given is None:
            return replace(self, thresholds=None)
        listed = list(given) if np.iterable(given) and not isinstance(given, Mapping) else []
        are_fine = all(isinstance(t, numbers.Real) and 0 <= t < math.inf for t in listed)
        if not listed or len(listed) != classes or not are_fine or listed.count(0) > 1:
            raise DTreeError(
                f"thresholds cannot be {given}.",
                f"Give one number for each of the {classes} classes, in the order of `classes`, "
                "which is sorted unless the label declares one. None may be negative, and at most "
                "one 0.",
                kind="setting",
                value=given,
            )
        return replace(self, thresholds=tuple(map(float, listed)))

    def changed(self, label: Column, thresholds: Any = None, costs: Any = None) -> Decision:
        """By one of the two, as users give them, or with neither by the highest probability."""
        if thresholds is None:
            matrix = cost_matrix(label, costs)
            # Small costs would all lie within a slack that is meant for probabilities.
            slack = min(self.tie_slack, _TIED_COSTS * np.max(matrix)) if matrix else self.tie_slack
            return Decision(None, matrix, float(slack))
        if costs is not None:
            raise DTreeError(
                "thresholds and costs contradict each other.", "Set one of them.", kind="setting"
            )
        return self.with_thresholds(thresholds, len(label.categories or ()))


def cost_matrix(label: Column, given: Any) -> Costs | None:
    """From {actual: {predicted: cost}}. An error that is not listed costs 1."""
    if given is None:
        return None
    matrix = 1 - np.eye(len(label.categories or ()))
    for actual, row in checked_costs(given).items():
        at = class_position(label, actual, "costs")
        for predicted, cost in row.items():
            matrix[at, class_position(label, predicted, "costs")] = cost
    return _as_costs(matrix)


def named_costs(label: Column, costs: Costs) -> NamedCosts:
    """What `cost_matrix` reads back, in a form that JSON holds."""
    names = list(map(str, label.categories or ()))
    named: NamedCosts = {}
    for actual, predicted in np.argwhere(np.array(costs) != 1 - np.eye(len(names))).tolist():
        named.setdefault(names[actual], {})[names[predicted]] = costs[actual][predicted]
    return named


def class_position(label: Column, value: Any, parameter: str) -> int:
    """A class may be named by its value, by that as text, or by what an indexer's code means."""
    if (code := label.encode_one(value)) > 0:
        return int(code) - 1
    for names in (label.category_names or (), list(map(str, label.categories or ()))):
        if value in names:
            return names.index(value)
    raise DTreeError(
        f"{parameter} names {value!r}, which is no class of {label.name!r}.",
        f"Use one of {listing(label.category_names or label.categories or ())}.",
        kind="setting",
        value=value,
    )


def _as_costs(matrix: np.ndarray) -> Costs:
    return tuple(map(tuple, matrix.tolist()))
