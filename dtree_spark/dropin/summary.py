"""What `evaluate` and `summary` of MLlib's forest classifier report."""

from functools import cached_property
from typing import ClassVar

import numpy as np
from pyspark.ml.functions import vector_to_array
from pyspark.sql import Column, DataFrame, functions

from dtree_spark.common.metrics import ClassTotals
from dtree_spark.spark.dataframes import sql

_CURVE_POINTS = 1000  # as in MLlib
_SCORE_DIGITS = 6  # bounds what the driver collects


def _by_label(rate: str) -> property:
    return property(lambda self: np.nan_to_num(getattr(self._counts[1], rate)).tolist())


def _average(rate: str) -> property:
    return property(lambda self: self._counts[1].average(getattr(self._counts[1], rate)))


class Summary:
    objectiveHistory: ClassVar[list[float]] = [0.0]
    totalIterations = 0

    def __init__(
        self,
        predictions: DataFrame,
        labelCol: str,
        predictionCol: str,
        scoreCol: str,
        weightCol: str | None,
    ) -> None:
        self.predictions, self.labelCol, self.predictionCol = predictions, labelCol, predictionCol
        self.scoreCol, self.weightCol = scoreCol, weightCol or "weightCol"
        self._weight = _column(weightCol) if weightCol else functions.lit(1)

    @property
    def labels(self) -> list[float]:
        return self._counts[0].tolist()

    recallByLabel = truePositiveRateByLabel = _by_label("recall")
    precisionByLabel = _by_label("precision")
    falsePositiveRateByLabel = _by_label("false_positive_rate")
    weightedRecall = weightedTruePositiveRate = accuracy = _average("recall")
    weightedPrecision = _average("precision")
    weightedFalsePositiveRate = _average("false_positive_rate")

    def fMeasureByLabel(self, beta: float = 1.0) -> list[float]:
        return np.nan_to_num(self._counts[1].f_measure(beta)).tolist()

    def weightedFMeasure(self, beta: float = 1.0) -> float:
        return self._counts[1].average(self._counts[1].f_measure(beta))

    @cached_property
    def _counts(self) -> tuple[np.ndarray, ClassTotals]:
        """The labels that occur, and their totals."""
        truth, guess, weights = self._weights_by(_column(self.predictionCol))
        totals = ClassTotals.of(
            truth.astype(int), guess.astype(int), weights, int(max(*truth, *guess)) + 1
        )
        labels = np.unique(truth)
        return labels, ClassTotals(*(part[labels.astype(int)] for part in totals))

    def _weights_by(self, key: Column) -> np.ndarray:
        label = _column(self.labelCol).cast("double")
        rows = self.predictions.select(label.alias("l"), key.alias("k"), self._weight.alias("w"))
        return np.array(rows.dropna().groupBy("l", "k").sum("w").collect(), np.float64).T


class BinarySummary(Summary):
    @property
    def areaUnderROC(self) -> float:
        wrong, found = self._roc
        return float(np.diff(wrong) @ (found[1:] + found[:-1]) / 2)

    @property
    def roc(self) -> DataFrame:
        return self._frame(FPR=self._roc[0], TPR=self._roc[1])

    @property
    def pr(self) -> DataFrame:
        _, precision, recall, _ = self._curve
        return self._frame(recall=np.r_[0, recall], precision=np.r_[precision[0], precision])

    @property
    def precisionByThreshold(self) -> DataFrame:
        return self._frame(threshold=self._curve[0], precision=self._curve[1])

    @property
    def recallByThreshold(self) -> DataFrame:
        return self._frame(threshold=self._curve[0], recall=self._curve[2])

    @property
    def fMeasureByThreshold(self) -> DataFrame:
        thresholds, precision, recall, _ = self._curve
        measure = _ratio(2 * precision * recall, precision + recall)
        return self._frame(threshold=thresholds, **{"F-Measure": measure})

    @property
    def _roc(self) -> tuple[np.ndarray, np.ndarray]:
        return np.r_[0, self._curve[3], 1], np.r_[0, self._curve[2], 1]

    @cached_property
    def _curve(self) -> tuple[np.ndarray, ...]:
        """Thresholds, descending, each with its precision, recall and false positive rate."""
        score = functions.get(vector_to_array(_column(self.scoreCol)), 1)
        truth, scores, weight = self._weights_by(functions.round(score, _SCORE_DIGITS))
        thresholds, places = np.unique(-scores, return_inverse=True)
        step = max(1, len(thresholds) // _CURVE_POINTS)
        kept = np.unique(np.r_[step - 1 : len(thresholds) : step, len(thresholds) - 1])
        right, wrong = (np.bincount(places, weight * (truth == c)).cumsum()[kept] for c in (1, 0))
        rates = _ratio(right, right + wrong), _ratio(right, right[-1]), _ratio(wrong, wrong[-1])
        return -thresholds[kept], *rates

    def _frame(self, **columns: np.ndarray) -> DataFrame:
        rows = np.column_stack(list(columns.values())).tolist()
        return self.predictions.sparkSession.createDataFrame(rows, list(columns))


def _column(name: str) -> Column:
    return functions.col(sql.name(name))


def _ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.where(whole > 0, whole, 1)
