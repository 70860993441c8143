"""The losses of gradient boosting. Scores are [score, row], and doubles.

Gradients are singles, which are quicker, and precise enough for a step that later rounds correct.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import ClassVar

import numpy as np

_MOST_EXPONENT = 80.0  # within the range of singles
_RAREST = 1e-12  # the share of a class that no row has
_POISSON_DAMPING = math.exp(0.7)  # as in LightGBM; a full Newton step overshoots at low rates


@dataclass(frozen=True)
class Loss:
    unit: float = 1.0  # a power of two in which gradients are given, so that singles hold them
    quantile: float = 0.5
    link: ClassVar[str] = "identity"
    power: ClassVar[int] = 0  # of the unit in the loss
    value_limit: ClassVar[float] = math.inf  # on a step, where a flat loss would make it huge
    renews: ClassVar[bool] = False  # whether leaves get the quantile of their residuals

    def base_score(self, means: np.ndarray) -> np.ndarray:
        """The best constant, from the mean of the target or the shares of the classes."""
        return means

    def terms(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the next trees, and each row's loss."""
        raise NotImplementedError


def _labels(gradients: np.ndarray, hessians: np.ndarray | float) -> np.ndarray:
    labels = np.empty((gradients.shape[1], len(gradients), 2), np.float32)
    labels[:, :, 0], labels[:, :, 1] = gradients.T, np.transpose(hessians)
    return labels


class LogLoss(Loss):
    """Two classes share one score, the log-odds of the second."""

    value_limit = 10.0

    def base_score(self, means: np.ndarray) -> np.ndarray:
        logs = np.log(means.clip(_RAREST))
        return logs[1:] - logs[0] if len(means) == 2 else logs

    def terms(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(scores) > 1:
            return self._of_many(truth, scores)
        signs = 1 - 2 * truth.astype(np.float32)
        against = np.exp(np.minimum(scores.astype(np.float32) * signs, _MOST_EXPONENT))
        total = 1 + against
        wrong = against / total
        return _labels(wrong * signs, wrong / total), np.log(total[0])

    def _of_many(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own, classes = (truth, np.arange(len(truth))), len(scores)
        logs = (scores - scores.max(axis=0)).astype(np.float32)
        shares = np.exp(logs)
        total = reduce(np.add, shares)  # in one order, however many rows there are
        shares /= total
        hessians = shares * (1 - shares) * np.float32(classes / (classes - 1))
        shares[own] -= 1
        return _labels(shares, hessians), np.log(total) - logs[own]


class Squared(Loss):
    power = 2

    def terms(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = ((scores - truth) / self.unit).astype(np.float32)
        return _labels(errors, 1.0), errors[0] * errors[0]


class Quantile(Loss):
    power, renews = 1, True

    def terms(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = ((scores - truth) / self.unit).astype(np.float32)
        # A row on the quantile has no slope, or those beyond it could not be told from it.
        slopes = ((errors > 0) - np.float32(self.quantile)) * (errors != 0)
        return _labels(slopes, 1.0), (slopes * errors)[0]


class Absolute(Loss):
    power, renews = 1, True

    def terms(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = ((scores - truth) / self.unit).astype(np.float32)
        return _labels(np.sign(errors), 1.0), np.abs(errors[0])


class Poisson(Loss):
    """The loss is the deviance. Its unit scales gradients and hessians alike, and so no step."""

    link, power, value_limit = "log", 1, 10.0

    def base_score(self, means: np.ndarray) -> np.ndarray:
        return np.log(means.clip(self.unit * _RAREST))

    def terms(self, truth: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, logs = truth / self.unit, scores - math.log(self.unit)
        rates = np.exp(logs)
        own = np.log(counts, out=np.zeros(len(counts)), where=counts > 0)
        deviance = 2 * (counts * (own - logs[0]) - counts + rates[0])
        return _labels(rates - counts, rates * _POISSON_DAMPING), deviance.astype(np.float32)
