"""Moves a model between Python and the JVM, through the folder that MLlib saves."""

import contextlib
import uuid
from collections.abc import Iterator
from typing import Any

from pyspark.ml import PipelineModel, classification, regression
from pyspark.ml.tuning import CrossValidatorModel, TrainValidationSplitModel
from pyspark.sql import SparkSession

from dtree_spark.common.errors import DTreeError
from dtree_spark.dropin.saving import folders
from dtree_spark.dropin.stages import Fitted
from dtree_spark.model.model import Model
from dtree_spark.spark import platform, stores
from dtree_spark.spark.fitted import TreeModel

_KINDS = ("DecisionTree", "RandomForest", "GBT")
_TASKS = {"Classification": classification, "Regression": regression}
MLLIB_MODELS = {
    name: getattr(module, name)
    for task, module in _TASKS.items()
    for name in (f"{kind}{task}Model" for kind in _KINDS)
}


def best_of(model: Any) -> Any:
    is_tuned = isinstance(model, CrossValidatorModel | TrainValidationSplitModel)
    return best_of(model.bestModel) if is_tuned else model


def to_mllib(model: Any, scratch: str | None = None) -> Any:
    """A drop-in model, or a pipeline that holds one, as MLlib's own object.

    It passes through a folder under `scratch`, which every executor must reach.
    """
    if not isinstance(model := best_of(model), (PipelineModel, Fitted, *MLLIB_MODELS.values())):
        raise _native_error(model)
    return _converted(model, scratch)


def from_mllib(model: Any, scratch: str | None) -> Model:
    with _passing_folder(scratch) as path:
        model.save(path)
        return folders.read(path)[0]


def _converted(stage: Any, scratch: str | None) -> Any:
    if isinstance(stage := best_of(stage), PipelineModel):
        return PipelineModel([_converted(each, scratch) for each in stage.stages])
    if isinstance(stage, TreeModel):
        raise _native_error(stage)
    if not isinstance(stage, Fitted):
        return stage
    folders.require_held(stage.predictor.model, "ml")
    kind = next(filter(None, (MLLIB_MODELS.get(each.__name__) for each in type(stage).__mro__)))
    with _passing_folder(scratch) as path:
        stage.save(path)
        return kind.load(path)


def _native_error(model: Any) -> DTreeError:
    return DTreeError(
        f"A {type(model).__name__} is no fitted model of dtree_spark.ml.",
        "Give one, or a PipelineModel that holds one. A native model takes raw columns, so hand "
        "it to MLlib with save_for_mllib.",
    )


@contextlib.contextmanager
def _passing_folder(scratch: str | None) -> Iterator[str]:
    """On a cluster, the warehouse is the one folder that all executors are known to reach."""
    spark = SparkSession.builder.getOrCreate()
    local = platform.shared_folder(spark)
    root = scratch or (f"file:{local}" if local else spark.conf.get("spark.sql.warehouse.dir"))
    path = f"{root}/dtree-spark-{uuid.uuid4().hex}"
    try:
        yield path
    finally:
        stores.remove(spark, path)
