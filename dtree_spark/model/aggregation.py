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
    value in a leaf, and where there are several scores, the trees take them in turn.

    Of `rules`, each tree is a chain whose values are all 0, but for a 1 at the rule's class in the
    leaf that the rule covers. The last tree is a lone leaf, which counts the rows that no rule
    covers. A row's answer is the shares of its summed `terms` or, if those are all 0, `default`.
    """

    kind: Literal["mean", "vote", "sum", "rules"] = "mean"
    weights: tuple[float, ...] | None = None  # each tree's estimator weight, or each rule's vote
    base_score: tuple[float, ...] | None = None
    link: str = "identity"
    default: tuple[float, ...] | None = None  # the probabilities where no rule applies
    # Votes weigh each class by the cost of missing it, which probabilities must not.
    error_weights: tuple[float, ...] | None = None

    def terms(self, tree: int, values: np.ndarray) -> np.ndarray:
        """For each node of a tree, what a row that ends there adds to its total."""
        if self.kind == "rules":
            assert self.weights
            doubt = self.doubt(tree) * values.sum(axis=1, keepdims=True)
            return (self.weights[tree] * values + doubt) / (self.error_weights or 1.0)
        if self.kind == "vote":
            values = (Decision().decide(values)[:, None] == np.arange(values.shape[1])) * 1.0
        return self.weights[tree] * values if self.weights else values

    def doubt(self, rule: int) -> float:
        """What a rule gives every class alike. It changes no winner, and keeps a weak rule's class
        from seeming certain."""
        assert self.weights and self.default
        return (1 - self.weights[rule]) / max(1, len(self.default) - 1)

    def score_of(self, tree: int) -> int:
        """The position of the score that a summed tree adds to."""
        return tree % len(self.base_score or [0])

    def divisor(self, trees: int) -> float:
        return 1 if self.kind == "sum" else sum(self.weights) if self.weights else trees

    def answers(self, totals: np.ndarray, trees: int) -> np.ndarray:
        if self.kind == "sum":
            return LINKS[self.link](totals + (self.base_score or 0.0))
        if self.kind == "rules":
            whole = totals.sum(axis=1, keepdims=True)
            return np.where(whole > 0, totals / np.where(whole > 0, whole, 1), self.default or 0)
        return totals if (divisor := self.divisor(trees)) == 1 else totals / divisor
