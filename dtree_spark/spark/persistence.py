"""Saves a fitted model as a Spark ML folder, alone or as a stage of a pipeline."""

from typing import Any

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter

from dtree_spark.errors import ModelFileError
from dtree_spark.model import file
from dtree_spark.predictor import Predictor
from dtree_spark.spark import platform, stores

_MODEL = "model.json"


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
                f"{path} already exists. Save with write().overwrite().save(path)."
            )
        remedy = "Nothing was changed there. Name a folder that you can write."
        with stores.reporting("write", path, remedy if classic else "Save it again."):
            if classic:
                with stores.replacing(spark, path) as draft:
                    self.saveImpl(draft)
            elif self.shouldOverwrite:
                stores.replace_by_rewriting(spark, path, self.saveImpl)
            else:
                self.saveImpl(path)

    def saveImpl(self, path: str) -> None:
        stores.write(f"{path}/{_MODEL}", file.dumps(self.instance.predictor.model))
        DefaultParamsWriter.saveMetadata(self.instance, path, self.sparkSession)


class ModelReader(MLReader):
    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind

    def load(self, path: str) -> Any:
        path = stores.surviving(self.sparkSession, str(path))
        source = f"{path}/{_MODEL}"
        instance = self.kind(Predictor(file.loads(stores.read(source), source)))
        metadata = DefaultParamsReader.loadMetadata(path, self.sparkSession)
        instance._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(instance, metadata)
        return instance
