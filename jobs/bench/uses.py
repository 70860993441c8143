"""What is timed on a fitted model: scoring, explaining, exporting, testing, saving and loading."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow.parquet as pq
from pyspark.ml.evaluation import MulticlassClassificationEvaluator

from bench.inputs import Inputs
from bench.sides import FromVectors, Side, Work, installed

SINGLE_ROWS = 2000


@dataclass(frozen=True)
class Applied(Side):
    """Uses the model of another side."""

    fitted: Side | None = None

    @classmethod
    def of(cls, fitted: Side) -> Self:
        return cls(fitted.table, fitted.learner, fitted=fitted)

    @property
    def source(self) -> Side | None:
        return self.fitted


@dataclass(frozen=True)
class Scoring(Applied):
    """From the form of the table that the model was fitted on, to every row's prediction."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        frame = inputs.vectors if isinstance(self.fitted, FromVectors) else inputs.frame

        return lambda: _discard(model.transform(frame).select("prediction"))


@dataclass(frozen=True)
class Reasons(Applied):
    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        explaining = model.copy().setReasonsCol("reasons")
        return lambda: _discard(explaining.transform(inputs.frame).select("prediction", "reasons"))


@dataclass(frozen=True)
class Testing(Applied):
    """Every figure of ours, against MLlib's accuracy alone."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        if hasattr(model, "predictor"):
            return partial(installed("dtree_spark.evaluate"), model, inputs.frame)
        judge = MulticlassClassificationEvaluator(labelCol=self.table.label, metricName="accuracy")
        return lambda: judge.evaluate(model.transform(inputs.frame))


@dataclass(frozen=True)
class Reloading(Applied):
    """As a Spark ML folder."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        path = f"{inputs.new_folder()}/model"

        def reload() -> None:
            model.save(path)
            type(model).load(path)

        return reload


@dataclass(frozen=True)
class PredictingAll(Applied):
    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        rows = inputs.pandas[inputs.features]
        if hasattr(model, "predictor"):
            return partial(model.predictor.predict, rows)
        return lambda: model.predict(rows.to_numpy())


@dataclass(frozen=True)
class PredictingEach(Applied):
    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        rows = inputs.pandas[:SINGLE_ROWS][inputs.features].to_dict("records")
        if hasattr(model, "predictor"):
            return lambda: [model.predictor.predict(row) for row in rows]
        return lambda: [model.predict([list(row.values())]) for row in rows]


@dataclass(frozen=True)
class PredictingFolded(Applied):
    """MLlib's pipeline through `to_predictor`, from Parquet to every row's prediction."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        predictor = installed("dtree_spark.ml.to_predictor")(model, inputs.frame)
        return lambda: predictor.predict(pq.read_table(inputs.path, columns=inputs.features))


@dataclass(frozen=True)
class Exporting(Applied):
    def check(self) -> None:
        installed("onnx.ModelProto")

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        return partial(model.predictor.export, self.settings["format"])


@dataclass(frozen=True)
class Explaining(Applied):
    """Every row's SHAP values. shap would hand a LightGBM model back to LightGBM."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        rows = inputs.pandas[inputs.features]
        if hasattr(model, "predictor"):
            return partial(model.predictor.contributions, rows)
        if self.learner.startswith("lightgbm"):
            return lambda: model.predict(rows.to_numpy(), pred_contrib=True)
        explainer = installed(self.learner)(model)
        return lambda: explainer.shap_values(rows.to_numpy(), check_additivity=False)


@dataclass(frozen=True)
class Reading(Side):
    """From CSV to typed rows, which go nowhere."""

    @property
    def name(self) -> str:
        return "Spark's `inferSchema`" if self.learner.startswith("pyspark") else super().name

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        read, path = installed(self.learner), str(inputs.csv)

        def typed() -> Any:
            if self.learner.startswith("pyspark"):
                return read(inputs.spark).csv(path, header=True, inferSchema=True)
            return read(inputs.spark, path)

        return lambda: _discard(typed())


def _discard(frame: Any) -> None:
    frame.write.format("noop").mode("overwrite").save()
