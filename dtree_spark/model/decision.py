"""The last part of a model: which class a row's probabilities come to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dtree_spark.common.errors import DTreeError


@dataclass(frozen=True)
class Decision:
    """By default, the class of highest probability. The first class wins a tie."""

    thresholds: tuple[float, ...] | None = None  # the highest probability over threshold wins
    costs: tuple[tuple[float, ...], ...] | None = None  # [actual][predicted]; the least wins
    tie_slack: float = 0.0  # scores this close are tied

    def decide(self, shares: np.ndarray) -> np.ndarray:
        """The position of each row's class. Weights will do for probabilities."""
        scores = shares
        if self.thresholds is not None:
            with np.errstate(divide="ignore", invalid="ignore"):
                scores = np.where(shares > 0, shares / np.array(self.thresholds), 0)
        elif self.costs is not None:
            scores = -(shares[:, :, None] * np.array(self.costs)).sum(axis=1)
        if self.tie_slack:
            scores = scores >= scores.max(axis=1, keepdims=True) - self.tie_slack
        return scores.argmax(axis=1)

    def error_weights(self) -> tuple[float, ...] | None:
        """What missing each class costs, if the thresholds are to be the best decision.

        No error counts as less than it weighs.
        """
        if not self.thresholds:
            return None
        highest = max(self.thresholds) or 1.0
        return tuple(highest / max(threshold, highest * 1e-6) for threshold in self.thresholds)

    def with_thresholds(self, given: Sequence[float] | None, classes: int) -> Decision:
        if given is None:
            return replace(self, thresholds=None)
        if len(given) != classes or min(given, default=-1) < 0 or list(given).count(0) > 1:
            raise DTreeError(
                f"thresholds cannot be {given}.",
                f"Give one number for each of the {classes} classes, in their order, none negative "
                "and at most one of them 0.",
                kind="setting",
                value=given,
            )
        return replace(self, thresholds=tuple(map(float, given)), costs=None)
