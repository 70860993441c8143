"""What an estimator's `fit` returns."""

import dtree_spark.spark.installed  # noqa: F401

import json
from dataclasses import replace
from typing import Any, Self

from pyspark.ml import Model
from pyspark.ml.util import MLReadable, MLWritable

from dtree_spark.model.decision import named_costs
from dtree_spark.model.rows.tables import is_spark
from dtree_spark.predictor import Predictor
from dtree_spark.settings.algorithms import find_algorithm
from dtree_spark.settings.parameters import OUTPUT_COLUMNS, Settings
from dtree_spark.spark.params import Declared
from dtree_spark.spark.persistence import ModelReader, ModelWriter
from dtree_spark.spark.scoring import transform
from dtree_spark.spark.scoring.outputs import Output, named

_ELSEWHERE = {
    "featureImportances": "feature_importances",
    "toDebugString": "to_text()",
    "numNodes": "num_nodes",
}


class TreeModel(Declared, Model, MLReadable, MLWritable):
    """Scores DataFrames. `predictor` is the same model without Spark."""

    def __init__(self, predictor: Predictor, **values: Any) -> None:
        super().__init__(**values)
        self._predictor, model = predictor, predictor.model
        task = "classification" if model.is_classifier else "regression"
        for name in _TRAINING:
            if not Settings.applies(name, find_algorithm(model.algorithm), task):
                del self._defaultParamMap[self.getParam(name)]
        thresholds, costs = model.decision.thresholds, model.decision.costs
        recorded = model.settings | {
            "thresholds": thresholds and list(thresholds),
            "costs": costs and named_costs(model.labels[0], costs),
        }
        self._setDefault(
            **{
                name: value
                for name, value in recorded.items()
                if name in self._declared and (value is not None or self.hasDefault(name))
            }
        )

    @property
    def predictor(self) -> Predictor:
        """The same model without Spark, with the present `featuresCol` and decision."""
        before = self._predictor.model
        vector = before.vector and (self.getOrDefault("featuresCol") or before.vector)
        thresholds, costs = (
            self.getOrDefault(name) if self.isDefined(name) else None
            for name in ("thresholds", "costs")
        )
        model = before.with_decision(costs=costs)
        model = model if thresholds is None else model.with_decision(thresholds)
        if (vector, model.decision) != (before.vector, before.decision):
            self._predictor = Predictor(replace(model, vector=vector))
        return self._predictor

    def setThresholds(self, value: Any) -> Self:
        """Any costs then only say what an evaluation charges."""
        self._predictor.model.with_decision(thresholds=value)  # refuses a mistake at once
        return self._set(thresholds=value)

    def setCosts(self, value: Any) -> Self:
        """They take the place of any thresholds."""
        self._predictor.model.with_decision(costs=value)
        return self._set(costs=None) if value is None else self._set(costs=value, thresholds=None)

    def copy(self, extra: Any = None) -> Self:
        """Costs in a param map take the place of earlier thresholds, as in `setCosts`."""
        copied, named = super().copy(extra), {param.name: v for param, v in (extra or {}).items()}
        is_new = named.get("costs") is not None and "thresholds" not in named
        return copied._set(thresholds=None) if is_new else copied

    def __repr__(self) -> str:
        return f"{self.uid}: {self.predictor!r}"

    def __getattr__(self, name: str) -> Any:
        """Points those who expect MLlib's members to where they are."""
        home = _ELSEWHERE.get(name) or (hasattr(Predictor, name) and name[0] != "_" and name)
        hint = f" Use model.predictor.{home}." if home else ""
        raise AttributeError(f"A TreeModel has no {name!r}.{hint}")

    def _repr_svg_(self) -> str | None:
        return self.predictor._repr_svg_()

    def write(self) -> ModelWriter:
        return ModelWriter(self)

    @classmethod
    def read(cls) -> ModelReader:
        return ModelReader(cls)

    def _outputs(self, dataset: Any) -> list[Output]:
        names = {key: self.getOrDefault(key) for key in OUTPUT_COLUMNS}
        if not self.isSet("rawPredictionCol") and not self._has_room_for_raw(dataset, names):
            names["rawPredictionCol"] = ""
        model = self.predictor.model
        # Beside its classes, the column of probabilities tells the evaluator the costs.
        costs = {"costs": json.dumps(model.decision.costs)} if model.decision.costs else {}
        return [
            output._replace(metadata=output.metadata | costs) if output.metadata else output
            for output in named(model, names)
        ]

    def _has_room_for_raw(self, dataset: Any, names: dict[str, str]) -> bool:
        """Outputs under other names leave the usual ones to another model of the pipeline."""
        is_usual = (
            names["predictionCol"] == "prediction" or names["probabilityCol"] == "probability"
        )
        if not is_spark(dataset) or len(self.predictor.model.labels) > 1:
            return False
        is_wanted = is_usual and bool(names["probabilityCol"])
        return is_wanted and "rawprediction" not in map(str.lower, dataset.columns)

    def _transform(self, dataset: Any) -> Any:
        if not is_spark(dataset):
            return transform.score_here(dataset, self.predictor.scorer, self._outputs(dataset))
        return transform.score(dataset, self.predictor.model, self._outputs(dataset))


_TRAINING = Settings.declarations()
TreeModel.declare(_TRAINING, settable=False)
TreeModel.declare({"featuresCol": _TRAINING["featuresCol"]} | OUTPUT_COLUMNS)
