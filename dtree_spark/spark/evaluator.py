"""An evaluator for `CrossValidator` and `TrainValidationSplit`, on labels of any type."""

import dtree_spark.spark.installed  # noqa: F401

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
from dtree_spark.evaluation import metric_names
from dtree_spark.evaluation.metric_names import METRICS, OF_PROBABILITIES, OF_TASK, Yardstick
from dtree_spark.evaluation.metrics import Outcome, Sums
from dtree_spark.model.columns import Column, type_name
from dtree_spark.model.decision import Costs, cost_matrix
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
        return metric_names.is_larger_better(self._metric())

    def _evaluate(self, dataset: Any) -> float:
        metric, wanted = self._metric(), self.getOrDefault("metricLabel")
        dataset = evaluation.checked_table(dataset)
        roles = ["labelCol", "predictionCol"]
        roles += ["weightCol"] * bool(self.getOrDefault("weightCol"))
        roles += ["probabilityCol"] * (metric in OF_PROBABILITIES)
        names = dict(zip(roles, self._columns(dataset, *roles), strict=True))
        evaluation.require(dataset, list(names.values()))
        label = Column(names["labelCol"]) if metric in _OF_NUMBERS else self._label(dataset)
        yardstick = Yardstick(self._costs(dataset, label) if metric == "cost" else None)
        figures = _sums(dataset, label, names, yardstick).figures([label])
        found = metric_names.read_metric(figures, metric, label, wanted)
        # Spark's tuning would take a NaN for the best, so a rate of nothing is 0, as in MLlib.
        undefined = {"auc": 0.5}.get(metric, 0.0)
        return undefined if found is None else found

    def _columns(self, dataset: Any, *roles: str) -> list[str]:
        return evaluation.spellings(dataset, list(map(self.getOrDefault, roles)))

    def _metric(self) -> str:
        metric = metric_names.known_metric(self.getOrDefault("metricName"))
        metric_names.check_metric_label(metric, self.getOrDefault("metricLabel"))
        return metric

    def _described(self, dataset: Any) -> dict[str, str]:
        """What `transform` noted on the column of probabilities."""
        (name,) = self._columns(dataset, "probabilityCol")
        if isinstance(dataset, pd.DataFrame):
            return dataset.attrs.get(name, {})
        return next((field.metadata for field in dataset.schema if field.name == name), {})

    def _costs(self, dataset: Any, label: Column) -> Costs | None:
        if (given := self.getOrDefault("costs")) is not None:
            return cost_matrix(label, given)
        if "label" not in (described := self._described(dataset)):
            raise DTreeError(
                "Without the model's column of probabilities, its costs are unknown.",
                "Keep that column, or give the evaluator costs.",
            )
        return tuple(map(tuple, json.loads(described.get("costs", "[]")))) or None

    def _label(self, dataset: Any) -> Column:
        """The model's classes, which its probabilities carry; without them, those that occur."""
        roles = "labelCol", "predictionCol", "probabilityCol"
        name, prediction, probability = self._columns(dataset, *roles)
        if "label" in (described := self._described(dataset)):
            return replace(Column.from_json(json.loads(described["label"])), name=name)
        if self._metric() in OF_PROBABILITIES:
            raise DTreeError(
                f"Column {probability!r} does not say which classes it is about.",
                "Give it as a dtree-spark model's transform returned it. A Polars table keeps no "
                "such notes, so call dtree_spark.evaluate(model, table) for that.",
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
        "metricLabel": (None, "The one class to give a rate for."),
        "costs": (None, "For cost, as {actual: {predicted: cost}}. Default: the model's."),
        "labelCol": ("label", "The column of true labels. Rows without one are left out."),
        "predictionCol": ("prediction", "The column of predictions."),
        "probabilityCol": ("probability", "The column of class probabilities."),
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


def _sums(dataset: Any, label: Column, names: dict[str, str], yardstick: Yardstick) -> Sums:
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
        return Sums([label], [read(arrays)] if len(dataset) else [], yardstick)
    frame, plain = schema.by_position(dataset)
    frame = frame.selectExpr(*(f"{plain[name]} AS {role}" for role, name in names.items()))
    if "probabilityCol" in names:
        frame = frame.withColumn("probabilityCol", vector_to_array(functions.col("probabilityCol")))
    return evaluation.sum_outcomes(frame, [label], lambda batches: map(read, batches), yardstick)
