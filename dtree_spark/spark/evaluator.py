"""An evaluator for `CrossValidator` and `TrainValidationSplit`, on labels of any type."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.ml.evaluation import Evaluator
from pyspark.ml.functions import vector_to_array
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import functions

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.evaluation.metrics import (
    METRICS,
    OF_TASK,
    RATES,
    Outcome,
    Sums,
    is_larger_better,
    known_metric,
)
from dtree_spark.model.columns import Column, type_name
from dtree_spark.spark import evaluation, failures
from dtree_spark.spark.dataframes import schema
from dtree_spark.spark.params import Declared

_OF_NUMBERS = OF_TASK["regression"]


class TreeEvaluator(Declared, Evaluator, DefaultParamsReadable, DefaultParamsWritable):
    """One figure of `dtree_spark.evaluate`, from the columns that `transform` added."""

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self._metric()

    def isLargerBetter(self) -> bool:
        return is_larger_better(self._metric())

    def _evaluate(self, dataset: Any) -> float:
        metric, wanted = self._metric(), self.getOrDefault("metricLabel")
        evaluation.check_table(dataset)
        roles = ["labelCol", "predictionCol"]
        roles += ["weightCol"] * bool(self.getOrDefault("weightCol"))
        roles += ["probabilityCol"] * (metric == "auc")
        names = dict(zip(roles, self._columns(dataset, *roles), strict=True))
        evaluation.require(dataset, list(names.values()))
        label = Column(names["labelCol"]) if metric in _OF_NUMBERS else self._label(dataset)
        figures = _sums(dataset, label, names).figures([label])
        if wanted is not None:
            if not (code := label.encode_one(wanted)) > 0:
                raise DTreeError(
                    f"metricLabel is {wanted!r}, which is no class of {label.name!r}.",
                    f"Use one of {listing(label.categories or ())}.",
                )
            figures = figures["per_class"][int(code) - 1]
        # Spark's tuning would take a NaN for the best, so a rate of nothing is 0, as in MLlib.
        undefined = {"auc": 0.5}.get(metric, 0.0)
        return undefined if figures[metric] is None else figures[metric]

    def _columns(self, dataset: Any, *roles: str) -> list[str]:
        return evaluation.spellings(dataset, list(map(self.getOrDefault, roles)))

    def _metric(self) -> str:
        metric = known_metric(self.getOrDefault("metricName"))
        if self.getOrDefault("metricLabel") is not None and metric not in RATES:
            raise DTreeError(
                f"metricLabel does not apply to {metric}.",
                f"Leave it out, or use {listing(RATES)}.",
            )
        return metric

    def _label(self, dataset: Any) -> Column:
        """The model's classes, which its probabilities carry; without them, those that occur."""
        roles = "labelCol", "predictionCol", "probabilityCol"
        name, prediction, probability = self._columns(dataset, *roles)
        if isinstance(dataset, pd.DataFrame):
            described = dataset.attrs.get(probability, {})
        else:
            described = next((f.metadata for f in dataset.schema if f.name == probability), {})
        if "label" in described:
            return replace(Column.from_json(json.loads(described["label"])), name=name)
        if self._metric() == "auc":
            raise DTreeError(
                f"Column {probability!r} does not say which classes it is about.",
                "Evaluate it as a dtree-spark model's transform returned it.",
                column=probability,
            )
        found = _distinct(dataset, [prediction, name])
        fractional = pa.types.is_floating(found.type) and (found.to_numpy() % 1).any()
        if fractional or len(found) > limits.CLASSES:
            raise DTreeError(
                f"{name!r} and its predictions hold fractions, or too many values to be classes.",
                f"For regression, set metricName to one of {listing(_OF_NUMBERS)}.",
            )
        return Column(name, type_name(found.type), tuple(found.sort().to_pylist()))


TreeEvaluator.declare(
    {
        "metricName": ("accuracy", f"One of {', '.join(METRICS)}."),
        "metricLabel": (None, "The class to give a rate for. Default: their weighted average."),
        "labelCol": ("label", "The column of true labels. Rows without one are left out."),
        "predictionCol": ("prediction", "The column of predictions."),
        "probabilityCol": ("probability", "The column of class probabilities, for auc."),
        "weightCol": ("", "A column of row weights."),
    }
)


def _distinct(dataset: Any, names: list[str]) -> pa.Array:
    """The values of two columns, in the type of the first."""
    if isinstance(dataset, pd.DataFrame):
        arrays = evaluation.arrays_of(dataset, names)
    else:
        frame, plain = schema.by_position(dataset)
        with failures.explain_failures():
            found = [frame.select(plain[n]).distinct().take(limits.CLASSES + 2) for n in names]
        arrays = [pa.array([row[0] for row in rows], from_pandas=True) for rows in found]
    try:
        joined = pa.concat_arrays([array.cast(arrays[0].type) for array in arrays])
    except pa.ArrowException:
        raise DTreeError(
            f"{names[1]!r} holds {type_name(arrays[1].type)}, but {names[0]!r} holds "
            f"{type_name(arrays[0].type)}.",
            "Cast them to one type.",
        ) from None
    return joined.filter(pc.invert(joined.is_null(nan_is_null=True))).unique()


def _sums(dataset: Any, label: Column, names: dict[str, str]) -> Sums:
    def read(arrays: list[pa.Array]) -> list[Outcome]:
        given, rows = dict(zip(names, arrays, strict=True)), len(arrays[0])
        truth, predicted = label.encode(given["labelCol"]), label.encode(given["predictionCol"])
        if np.isnan(predicted).any():
            raise DTreeError(f"A row has no {names['predictionCol']!r}.", "Filter those rows out.")
        weights, shares = np.ones(rows), np.empty((rows, 0))
        if "weightCol" in given:
            weights = Column(names["weightCol"]).encode(given["weightCol"])
        if "probabilityCol" in given:
            shares = given["probabilityCol"].flatten().to_numpy().reshape(rows, -1)
        return [Outcome(truth, predicted, shares, weights)]

    if isinstance(dataset, pd.DataFrame):
        arrays = [
            pa.array(dataset[name])
            if role == "probabilityCol"
            else evaluation.arrays_of(dataset, [name])[0]
            for role, name in names.items()
        ]
        return Sums([label], [read(arrays)] if len(dataset) else [])
    frame, plain = schema.by_position(dataset)
    frame = frame.selectExpr(*(f"{plain[name]} AS {role}" for role, name in names.items()))
    if "probabilityCol" in names:
        frame = frame.withColumn("probabilityCol", vector_to_array(functions.col("probabilityCol")))
    return evaluation.sum_outcomes(frame, [label], lambda batches: map(read, batches))
