"""The figures by which predictions are judged. Sums are exact, so row order plays no part."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from dtree_spark.common.exact_sums import exact_sum


def accuracy(is_right: np.ndarray, weights: np.ndarray | None = None) -> float:
    if weights is None:
        return float(is_right.mean())
    return float(exact_sum(weights[is_right]) / (exact_sum(weights) or 1))


def r2(error: float | Fraction, variance: float | Fraction) -> float | None:
    return float(1 - error / variance) if variance > 0 else None


class ErrorSums(NamedTuple):
    """Weighted, of one regression label."""

    weight: Fraction = Fraction()
    absolute: Fraction = Fraction()
    squared: Fraction = Fraction()
    truth: Fraction = Fraction()
    truth_squared: Fraction = Fraction()

    @staticmethod
    def of(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> ErrorSums:
        """Raises OverflowError for a number that is too large to square."""
        error = np.abs(truth - predicted)
        factor = [] if weights is None or (weights == 1).all() else [weights]
        products = [error], [error, error], [truth], [truth, truth]
        weight = exact_sum(*factor) if factor else Fraction(len(truth))
        return ErrorSums(weight, *(exact_sum(*each, *factor) for each in products))

    def merge(self, other: ErrorSums) -> ErrorSums:
        return ErrorSums(*(one + another for one, another in zip(self, other, strict=True)))

    @property
    def rmse(self) -> float:
        return math.sqrt(self.squared / self.weight)

    @property
    def mae(self) -> float:
        return float(self.absolute / self.weight)

    @property
    def r2(self) -> float | None:
        return r2(self.squared, self.truth_squared - self.truth**2 / self.weight)


class ClassTotals(NamedTuple):
    """For each class, a weight of rows. A rate of no rows is NaN."""

    right: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray

    @staticmethod
    def of(truth: np.ndarray, guess: np.ndarray, weights: np.ndarray, classes: int) -> ClassTotals:
        """From the cells of a confusion matrix."""
        right = np.bincount(truth, weights * (truth == guess), classes)
        return ClassTotals(right, *(np.bincount(side, weights, classes) for side in (truth, guess)))

    @property
    def precision(self) -> np.ndarray:
        return _rate(self.right, self.predicted)

    @property
    def recall(self) -> np.ndarray:
        return _rate(self.right, self.actual)

    @property
    def false_positive_rate(self) -> np.ndarray:
        return _rate(self.predicted - self.right, self.actual.sum() - self.actual)

    def f_measure(self, beta: float = 1.0) -> np.ndarray:
        return _rate((1 + beta**2) * self.right, beta**2 * self.actual + self.predicted)

    def average(self, rates: np.ndarray) -> float:
        """Weighted by the classes' rows, with 0 for NaN."""
        return float(np.average(np.nan_to_num(rates), weights=self.actual))


def _rate(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, np.nan)
