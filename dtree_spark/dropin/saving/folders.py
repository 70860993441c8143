"""Saves and loads MLlib's folders through Spark, and so on any store that it reaches."""

import json
import logging
import re
import time
from typing import Any, NamedTuple

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from dtree_spark.common.errors import DTreeError, ModelFileError
from dtree_spark.dropin import binary
from dtree_spark.dropin.saving import reading, writing
from dtree_spark.model.model import Model
from dtree_spark.spark import stores
from dtree_spark.spark.persistence import ModelReader, ModelWriter

log = logging.getLogger("dtree_spark")
# Where PySpark's pipelines and tuners put their parts. Only Python can load those that hold a
# drop-in, and it picks a part's class by the name in its metadata. They write their own first.
_PART = re.compile(r"/(stages/\d+_[^/]+|bestModel|model_\d+|subModels/(fold\d+/)?\d+)/*$")


class SparkFolder(NamedTuple):
    spark: SparkSession
    path: str

    def metadata(self) -> str:
        try:
            return "".join(row[0] for row in self.spark.read.text(f"{self.path}/metadata").head(1))
        except AnalysisException:
            return ""

    def table(self, name: str) -> pa.Table:
        try:
            return self.spark.read.parquet(f"{self.path}/{name}").toArrow()
        except Exception as error:  # each store has errors of its own
            raise OSError from error

    def own_file(self) -> bytes | None:
        path = f"{self.path}/{reading.OWN_FILE}"
        try:
            return stores.read(path)
        except ModelFileError:
            return None


def read(path: str, spark: SparkSession | None = None) -> tuple[Model, dict[str, Any]]:
    spark = spark or SparkSession.builder.getOrCreate()  # users of RDDs may have only a context
    return reading.read(SparkFolder(spark, stores.surviving_path(spark, str(path))), str(path))


def for_mllib(trained: Any, api: binary.Api) -> Model:
    """From any model or predictor of ours, the one that MLlib is given."""
    model = getattr(trained, "predictor", trained).model
    require_held(model, api)
    require_held(model := writing.on_vectors(model, api), api)  # which can change the way for NaN
    return model


def require_held(model: Model, api: binary.Api) -> None:
    if obstacle := writing.obstacle(model, api):
        raise DTreeError(f"MLlib cannot hold this model: {obstacle[0]}.", f"{obstacle[1]}.")


class _Writer(ModelWriter):
    """Writes MLlib's files where MLlib can hold the model, and always our own beside them."""

    api: binary.Api

    def _holds(self, model: Model) -> bool:
        if obstacle := writing.obstacle(model, self.api):
            reason = ". ".join(obstacle)
            log.warning(f"Only dtree-spark will load this model. MLlib cannot, because {reason}.")
        return not obstacle

    def _own_class(self) -> str:
        return f"dtree_spark.{self.api}.{type(self.instance).__name__}"

    def _write_metadata(self, path: str, metadata: dict[str, Any]) -> None:
        line = self.sparkSession.createDataFrame([(json.dumps(metadata),)], "value string")
        line.coalesce(1).write.text(f"{path}/metadata")

    def _write_table(self, path: str, parts: list[pa.StructArray]) -> None:
        table = pa.Table.from_struct_array(pa.chunked_array(parts))
        self.sparkSession.createDataFrame(table).coalesce(1).write.parquet(path)


class EstimatorWriter(_Writer):
    api = "ml"

    def saveImpl(self, path: str) -> None:
        self._write_metadata(path, self._description(self._own_class()))

    def _description(self, name: str) -> dict[str, Any]:
        def by_name(values: dict[Any, Any]) -> dict[str, Any]:
            return {param.name: value for param, value in values.items() if value is not None}

        return {
            "class": name,
            "timestamp": int(time.time() * 1000),
            "sparkVersion": self.sparkSession.version,
            "uid": self.instance.uid,
            "paramMap": by_name(self.instance._paramMap),
            "defaultParamMap": by_name(self.instance._defaultParamMap),
        }


class MlWriter(EstimatorWriter):
    def save(self, path: str) -> None:
        place = _PART.search(str(path))
        owner = place and SparkFolder(self.sparkSession, str(path)[: place.start()]).metadata()
        self._is_part = bool(owner and re.search(r'"class": ?"pyspark\.ml\.', owner))
        super().save(path)

    def saveImpl(self, path: str) -> None:
        model, name = self.instance.predictor.model, type(self.instance).__name__
        self._write_model(path)
        if self._is_part or not self._holds(model):
            super().saveImpl(path)
            return
        package = "classification" if model.is_classifier else "regression"
        metadata = self._description(f"org.apache.spark.ml.{package}.{name}")
        for params in (metadata["paramMap"], metadata["defaultParamMap"]):
            if params.get("pruneTree"):  # the default, under a name that Spark before 4.3 refuses
                del params["pruneTree"]
            if params.get("maxDepth", 0) > writing.MLLIB_DEPTH:  # it checks this, and not the tree
                params["maxDepth"] = writing.MLLIB_DEPTH
        counts = {"numFeatures": len(model.features)}
        counts |= {"numClasses": model.outputs[0].stop} if binary.holds_classes(model) else {}
        undecided = model.with_thresholds(None)
        nodes = [writing.ml_nodes(undecided, tree) for tree in model.trees]
        if hasattr(type(self.instance), "trees"):
            nodes = [writing.member_nodes(*each) for each in enumerate(nodes)]
            counts["numTrees"] = len(model.trees)
            self._write_table(f"{path}/treesMetadata", [_members(metadata, model)])
        self._write_table(f"{path}/data", nodes)
        self._write_metadata(path, metadata | counts)


def _members(forest: dict[str, Any], model: Model) -> pa.StructArray:
    count, name = len(model.trees), "regression.DecisionTreeRegression"
    if binary.holds_classes(model):
        name = "classification.DecisionTreeClassification"
    params = forest["defaultParamMap"] | forest["paramMap"]
    tree = forest | {
        "class": f"org.apache.spark.ml.{name}Model",
        "paramMap": {"impurity": params["impurity"]},
        "defaultParamMap": {},
    }
    described = [json.dumps(tree | {"uid": f"{forest['uid']}_{n}"}) for n in range(count)]
    numbers = pa.array(range(count), pa.int32())
    return writing.struct(treeID=numbers, metadata=described, weights=binary.tree_weights(model))


class RddWriter(_Writer):
    api = "mllib"

    def saveImpl(self, path: str) -> None:
        model = self.instance.predictor.model
        self._write_model(path)
        if not self._holds(model):
            self._write_metadata(path, {"class": self._own_class()})
            return
        algo = "Classification" if model.is_classifier else "Regression"
        if hasattr(self.instance, "numTrees"):
            name, strategy = "model.RandomForestModel", "Vote" if model.is_classifier else "Average"
            if model.aggregation.kind == "sum":
                name, strategy = "model.GradientBoostedTreesModel", "Sum"
            forest = {
                "algo": algo,
                "treeAlgo": algo if binary.holds_classes(model) else "Regression",
                "combiningStrategy": strategy,
                "treeWeights": binary.tree_weights(model),
            }
            details: dict[str, Any] = {"metadata": forest}
        else:
            name, details = "DecisionTreeModel", {"algo": algo, "numNodes": len(model.trees[0])}
        nodes = [writing.rdd_nodes(model, number) for number in range(len(model.trees))]
        self._write_table(f"{path}/data", nodes)
        metadata = {"class": f"org.apache.spark.mllib.tree.{name}", "version": "1.0"}
        self._write_metadata(path, metadata | details)


class Reader(ModelReader):
    """Of estimators and models of `dtree_spark.ml`, saved by it or by MLlib."""

    def load(self, path: str) -> Any:
        path = stores.surviving_path(self.sparkSession, str(path))
        text = SparkFolder(self.sparkSession, path).metadata()
        found = re.search(r'"class": ?"[\w.]*?(\w+)"', text)
        if not found or found[1] != self.kind.__name__:
            raise ModelFileError(
                f"{path} holds {f'a {found[1]}' if found else 'no saved model'}.",
                f"Give the folder of a saved {self.kind.__name__}.",
            )
        if hasattr(self.kind, "predictor"):
            model, metadata = read(path, self.sparkSession)
            instance = self.kind(model)
        else:
            instance, metadata = self.kind(), json.loads(text)
        instance._resetUid(metadata["uid"])
        for key, put in (("defaultParamMap", instance._setDefault), ("paramMap", instance._set)):
            saved = metadata.get(key, {})  # another Spark may know other parameters
            put(**{name: value for name, value in saved.items() if hasattr(self.kind, name)})
        return instance
