"""The second part of a model: how its trees' leaf values come to one answer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dtree_spark.model.decision import Decision


def _softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


# From summed scores to answers. Two classes may share one score, that of the second.
LINKS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda scores: scores,
    "log": np.exp,
    "logit": lambda scores: _softmax(np.column_stack([0 * scores, scores])),
    "half-logit": lambda scores: _softmax(np.column_stack([0 * scores, 2 * scores])),  # MLlib's
    "softmax": _softmax,
}


@dataclass(frozen=True)
class Aggregation:
    """`mean` averages the leaf values. `vote` gives each tree's weight to its best class. `sum`
    adds them to a base score, and passes that through a link. Each summed tree has one
    value in a leaf, and where there are several scores, the trees take them in turn."""

    kind: Literal["mean", "vote", "sum"] = "mean"
    weights: tuple[float, ...] | None = None  # each tree's estimator weight
    base_score: tuple[float, ...] | None = None
    link: str = "identity"

    def terms(self, tree: int, values: np.ndarray) -> np.ndarray:
        """For each node of a tree, what a row that ends there adds to its total."""
        if self.kind == "vote":
            values = (Decision().decide(values)[:, None] == np.arange(values.shape[1])) * 1.0
        return self.weights[tree] * values if self.weights else values

    def score_of(self, tree: int) -> int:
        """The position of the score that a summed tree adds to."""
        return tree % len(self.base_score or [0])

    def divisor(self, trees: int) -> float:
        return 1 if self.kind == "sum" else sum(self.weights) if self.weights else trees

    def answers(self, totals: np.ndarray, trees: int) -> np.ndarray:
        if self.kind == "sum":
            return LINKS[self.link](totals + (self.base_score or 0.0))
        return totals if (divisor := self.divisor(trees)) == 1 else totals / divisor
