"""What is timed on Spark: our fits, and those of MLlib and XGBoost."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

from pyspark.ml import PipelineModel
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import Imputer, StringIndexer, StringIndexerModel, VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import DataFrame, functions

from bench.inputs import Inputs
from bench.tables import WEIGHT, Skipped, Table

Work = Callable[[], Any]


def installed(dotted: str) -> Any:
    module, _, name = dotted.rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except ImportError, AttributeError:
        raise Skipped(f"{dotted} is not installed") from None


@dataclass(frozen=True)
class Side(ABC):
    """Equal sides share their measurements."""

    table: Table
    learner: str  # a dotted name
    settings: dict[str, Any] = field(default_factory=dict)
    seeded: ClassVar[bool] = False  # whether each run has its own seed, and so its own quality
    is_warm: ClassVar[bool] = True  # whether its learner gets one earlier run in the session

    @property
    def name(self) -> str:
        names = {"pyspark": "MLlib", "xgboost": "xgboost.spark", "sklearn": "scikit-learn"}
        names |= {"lightgbm": "LightGBM"}
        package = self.learner.partition(".")[0]
        if package == "xgboost" and ".spark." not in self.learner:
            return "XGBoost"
        return names.get(package, package.replace("_", "-"))

    @property
    def source(self) -> Side | None:
        """The side whose model `prepare` needs."""
        return None

    def check(self) -> None:
        """Raise Skipped if this side cannot run here."""
        installed(self.learner)

    @abstractmethod
    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        """Do what is not timed, and return what is."""

    def seconds(self, result: Any, elapsed: float) -> float:
        return elapsed

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        """Accuracy, or R2."""
        return None

    def but(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings | settings)


@dataclass(frozen=True)
class Ours(Side):
    """From uncached Parquet to a model."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        return partial(self.estimator().fit, inputs.frame)

    def estimator(self) -> Any:
        return installed(self.learner)(labelCol=self.table.label, **self.settings)

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        return _quality(result.transform(held_out.frame), self.table.label, self.table.regression)


@dataclass(frozen=True)
class Repartitioned(Ours):
    """The same files, read as more partitions."""

    times: int = 4

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        partitions = self.times * inputs.frame.rdd.getNumPartitions()

        def fit() -> Any:
            with _configured(inputs, "spark.sql.files.minPartitionNum", str(partitions)):
                return self.estimator().fit(replace(inputs).frame)

        return fit


@dataclass(frozen=True)
class Folds(Ours):
    folds: int = 10

    def check(self) -> None:
        installed("dtree_spark.cross_validate")

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        validate = installed("dtree_spark.cross_validate")
        return partial(validate, self.estimator(), inputs.frame, folds=self.folds)

    def quality(self, result: Any, held_out: Inputs) -> None:
        return None


@dataclass(frozen=True)
class Tuned(Ours):
    """By PySpark's `CrossValidator`, or else by `tune`. Both end with a fit on all the rows."""

    grid: dict[str, list[Any]] = field(default_factory=dict)
    by_pyspark: bool = False

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        if self.by_pyspark:
            validator = _validator(self.estimator(), self.grid, self.table.label)
            return lambda: validator.fit(inputs.frame).bestModel
        tune = installed("dtree_spark.tune")
        return lambda: tune(self.estimator(), inputs.frame, grid=self.grid, folds=3).best_model


@dataclass(frozen=True)
class Gains(Side):
    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        return partial(installed(self.learner), inputs.frame, self.table.label)


@dataclass(frozen=True)
class Assembled(Side):
    """A learner that needs numbers in a vector. One indexer reads all the text in one scan."""

    seeded = True

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        frame, label = inputs.frame, self.table.label
        codes = {name: f"{name} code" for name, kind in frame.dtypes if kind == "string"}
        texts = [name for name in inputs.features if name in codes]
        features = [codes.get(name, name) for name in inputs.features if name != WEIGHT]
        holes = [name for name in features if name in self.table.holes]

        def fit() -> PipelineModel:
            stages: list[Any] = []
            if holes:
                stages.append(Imputer(inputCols=holes, outputCols=holes).fit(frame))
            if codes:
                indexer = StringIndexer(inputCols=list(codes), outputCols=list(codes.values()))
                found = dict(zip(codes, indexer.fit(frame).labelsArray, strict=True))
            if texts:
                values, outputs = [found[name] for name in texts], [codes[name] for name in texts]
                stages.append(_indexer(values, texts, outputs, "keep"))
            if label in codes:  # keeping unseen values would add a class
                stages.append(_indexer([found[label]], [label], [codes[label]], "skip"))
            if features != ["features"]:
                stages.append(VectorAssembler(inputCols=features, outputCol="features"))
            learner = self.estimator(inputs, codes.get(label, label), seed)
            return PipelineModel([*stages, learner.fit(PipelineModel(stages).transform(frame))])

        return fit

    def estimator(self, inputs: Inputs, label: str, seed: int) -> Any:
        return installed(self.learner)(labelCol=label, seed=seed, **self.settings)

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        scored, label = result.transform(held_out.frame), self.table.label
        label = f"{label} code" if f"{label} code" in scored.columns else label
        # The indexer skips rows of a class that training lacked. They are errors.
        return _quality(scored, label, self.table.regression, held_out.frame.count())


@dataclass(frozen=True)
class CrossValidated(Assembled):
    """Three folds for each setting of the grid, and then a fit on all the rows."""

    grid: dict[str, list[Any]] = field(default_factory=dict)

    def estimator(self, inputs: Inputs, label: str, seed: int) -> Any:
        return _validator(super().estimator(inputs, label, seed), self.grid, label)


@dataclass(frozen=True)
class XGBoost(Assembled):
    def estimator(self, inputs: Inputs, label: str, seed: int) -> Any:
        workers = inputs.spark.sparkContext.defaultParallelism
        learner = installed(self.learner)
        return learner(label_col=label, num_workers=workers, random_state=seed, **self.settings)


@dataclass(frozen=True)
class FromVectors(Side):
    """`pyspark.ml` or its drop-in, on cached vectors."""

    seeded = True

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        return partial(installed(self.learner)(seed=seed, **self.settings).fit, inputs.vectors)

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        return _quality(result.transform(held_out.vectors), self.table.label, False)


@dataclass(frozen=True)
class FromPoints(Side):
    """`pyspark.mllib` or its drop-in, on cached LabeledPoints. Neither takes a seed."""

    def prepare(self, inputs: Inputs, seed: int, model: Any) -> Work:
        train = installed(self.learner).trainClassifier
        return partial(train, inputs.points, 2, {}, **self.settings)

    def quality(self, result: Any, held_out: Inputs) -> float | None:
        predictions = result.predict(held_out.points.map(lambda point: point.features)).collect()
        labels = held_out.points.map(lambda point: point.label).collect()
        return sum(map(float.__eq__, map(float, predictions), labels, strict=True)) / len(labels)


def _validator(learner: Any, grid: dict[str, list[Any]], label: str) -> CrossValidator:
    builder = ParamGridBuilder()
    for name, values in grid.items():
        builder.addGrid(learner.getParam(name), values)
    judge = MulticlassClassificationEvaluator(labelCol=label, metricName="accuracy")
    return CrossValidator(
        estimator=learner, estimatorParamMaps=builder.build(), evaluator=judge, seed=1
    )


def _indexer(values: Any, columns: list[str], outputs: list[str], invalid: str) -> Any:
    return StringIndexerModel.from_arrays_of_labels(values, columns, outputs, invalid)


def _quality(scored: DataFrame, label: str, regression: bool, rows: int | None = None) -> float:
    truth, prediction = functions.col(label), functions.col("prediction")
    if regression:
        r2 = 1 - functions.avg((truth - prediction) ** 2) / functions.var_pop(truth)
        return scored.agg(r2).collect()[0][0]
    right, count = scored.agg(functions.count_if(truth == prediction), functions.count("*")).head(
        1
    )[0]
    return right / (rows or count)


@contextmanager
def _configured(inputs: Inputs, name: str, value: str) -> Iterator[None]:
    inputs.spark.conf.set(name, value)
    try:
        yield
    finally:
        inputs.spark.conf.unset(name)
