"""Saves a fitted model as a Spark ML folder, alone or as a stage of a pipeline."""

import json
import re
from typing import Any

import pydantic_core
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter
from pyspark.sql import SparkSession

from dtree_spark.common.errors import ModelFileError, listing
from dtree_spark.model.saving import file
from dtree_spark.predictor import Predictor
from dtree_spark.spark import platform, stores

_MODEL = "model.json"
_OF_A_DRAFT = re.compile(r"\.?model\.json(/|\.crc)?|(metadata|treesMetadata)/")
_OF_ANY_MODEL = re.compile(
    rf"{_OF_A_DRAFT.pattern}|(data|stages|bestModel|estimator|evaluator|subModels)/"
)


class ModelWriter(MLWriter):
    def __init__(self, instance: Any) -> None:
        super().__init__()
        self.instance = instance

    def save(self, path: str) -> None:
        """Unlike Spark's own writers, this deletes the old model only once the new one is whole."""
        spark, path = self.sparkSession, str(path)
        classic = bool(platform.context(spark))
        if not self.shouldOverwrite and (
            stores.names(spark, path) is not None if classic else stores.holds_model(spark, path)
        ):
            raise ModelFileError(
                f"{path} already exists.", "Save with write().overwrite().save(path)."
            )
        if self.shouldOverwrite:
            _check_replaceable(spark, path)
        remedy = "Nothing was changed there. Name a folder that you can write."
        with stores.report_errors("write", path, remedy if classic else "Save it again."):
            if classic:
                with stores.replace_safely(spark, path) as draft:
                    self.saveImpl(draft)
            elif self.shouldOverwrite:
                stores.replace_by_rewriting(spark, path, self.saveImpl)
            else:
                self.saveImpl(path)

    def saveImpl(self, path: str) -> None:
        self._write_model(path)
        values = {param.name: value for param, value in self.instance._paramMap.items()}
        plain = json.loads(pydantic_core.to_json(values, fallback=str))
        DefaultParamsWriter.saveMetadata(self.instance, path, self.sparkSession, paramMap=plain)

    def _write_model(self, path: str) -> None:
        stores.write(f"{path}/{_MODEL}", file.dumps(self.instance.predictor.model))


def _check_replaceable(spark: SparkSession, path: str) -> None:
    """A save that was killed leaves a folder of a model's own files without its metadata."""
    own = _OF_ANY_MODEL if stores.holds_model(spark, path) else _OF_A_DRAFT
    if others := [name for name in stores.contents(spark, path) if not own.fullmatch(name)]:
        raise ModelFileError(
            f"Overwriting {path} would delete {listing(sorted(others), 3)}, which no saved model "
            "holds.",
            "Name another folder.",
        )


class ModelReader(MLReader):
    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def load(self, path: str) -> Any:
        path = stores.surviving_path(self.sparkSession, str(path))
        source = f"{path}/{_MODEL}"
        instance = self.kind(Predictor(file.loads(stores.read(source), source)))
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        instance._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(instance, metadata)
        return instance
