"""Drop-ins for `pyspark.mllib.tree`, with its signatures, defaults and trees. See docs/mllib.md.

`data` is an RDD or a list of LabeledPoint, or a DataFrame with `label` and `features`.
"""

import dtree_spark.spark.installed  # noqa: F401

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from dtree_spark.common.errors import DTreeError, ModelFileError
from dtree_spark.dropin import debug, points
from dtree_spark.dropin.preset import BoostingPreset, Preset, grow
from dtree_spark.dropin.saving import folders, reading
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.predictor import Predictor

__all__ = [
    "DecisionTree",
    "DecisionTreeModel",
    "GradientBoostedTrees",
    "GradientBoostedTreesModel",
    "RandomForest",
    "RandomForestModel",
    "save_for_mllib",
]
_VOTE_BUCKETS = 16  # MLlib counts votes in a hash table, whose order breaks their ties
_POINTS = {"api": "mllib", "labelCol": points.LABEL, "featuresCol": points.FEATURES}
_LOSSES = {"logLoss": "logistic", "leastSquaresError": "squared", "leastAbsoluteError": "absolute"}
_OWN_NAMES = {"maxIter": "numIterations", "stepSize": "learningRate"}  # of pyspark.ml's parameters


class _Model:
    """`predictor` is the same model without Spark."""

    def __init__(self, model: Model) -> None:
        self.predictor = Predictor(model)

    def predict(self, x: Any) -> Any:
        """The prediction for a vector, or an RDD of them for an RDD of vectors.

        Unlike MLlib's, this also works inside `map` and other functions that run on executors.
        """
        if hasattr(type(x), "mapPartitions"):
            return x.mapPartitions(partial(_predict_partition, self.predictor.model))
        return _predict(self.predictor.scorer, [x])[0]

    def save(self, sc: Any, path: str | os.PathLike[str]) -> None:
        """Write a folder that MLlib loads too."""
        folders.RddWriter(self).save(os.fspath(path))

    @classmethod
    def load(cls, sc: Any, path: str | os.PathLike[str]) -> Self:
        """Open what MLlib or `save` wrote. With None for `sc`, from this machine without Spark."""
        model = reading.open_folder(Path(path)) if sc is None else folders.read(os.fspath(path))[0]
        kind = _model_class(model)
        is_lone_tree = kind is DecisionTreeModel and issubclass(cls, RandomForestModel)
        if not issubclass(cls, kind) and not is_lone_tree:  # a forest may have one tree
            name = kind.__name__
            raise ModelFileError(f"{path} holds a {name}.", f"Open it with {name}.load.")
        return cls(model)

    @property
    def _kind(self) -> str:
        return "classifier" if self.predictor.model.is_classifier else "regressor"


class DecisionTreeModel(_Model):
    def depth(self) -> int:
        return self.predictor.depth

    def numNodes(self) -> int:
        return self.predictor.num_nodes

    def __repr__(self) -> str:
        size = f"depth {self.depth()} with {self.numNodes()} nodes"
        return f"DecisionTreeModel {self._kind} of {size}"

    def toDebugString(self) -> str:
        return f"{self!r}\n{debug.tree_text(self.predictor.model)}"


class _Ensemble(_Model):
    def numTrees(self) -> int:
        return len(self.predictor.model.trees)

    def totalNumNodes(self) -> int:
        return self.predictor.num_nodes

    def __repr__(self) -> str:
        return f"TreeEnsembleModel {self._kind} with {self.numTrees()} trees\n"

    def toDebugString(self) -> str:
        return f"{self!r}\n{debug.forest_text(self.predictor.model, 'mllib')}"


class RandomForestModel(_Ensemble):
    """What RandomForest trains."""


class GradientBoostedTreesModel(_Ensemble):
    """What GradientBoostedTrees trains."""


class DecisionTree:
    @classmethod
    def trainClassifier(
        cls,
        data: Any,
        numClasses: int,
        categoricalFeaturesInfo: Mapping[int, int],
        impurity: str = "gini",
        maxDepth: int = 5,
        maxBins: int = 32,
        minInstancesPerNode: int = 1,
        minInfoGain: float = 0.0,
    ) -> DecisionTreeModel:
        """Labels are 0 to `numClasses` - 1. `categoricalFeaturesInfo` is {index: arity}."""
        return DecisionTreeModel(_train("classification", **locals()))

    @classmethod
    def trainRegressor(
        cls,
        data: Any,
        categoricalFeaturesInfo: Mapping[int, int],
        impurity: str = "variance",
        maxDepth: int = 5,
        maxBins: int = 32,
        minInstancesPerNode: int = 1,
        minInfoGain: float = 0.0,
    ) -> DecisionTreeModel:
        return DecisionTreeModel(_train("regression", **locals()))


class RandomForest:
    supportedFeatureSubsetStrategies = ("auto", "all", "sqrt", "log2", "onethird")

    @classmethod
    def trainClassifier(
        cls,
        data: Any,
        numClasses: int,
        categoricalFeaturesInfo: Mapping[int, int],
        numTrees: int,
        featureSubsetStrategy: str = "auto",
        impurity: str = "gini",
        maxDepth: int = 4,
        maxBins: int = 32,
        seed: int | None = None,
    ) -> RandomForestModel:
        """Each tree gives one vote. Without a seed, a fixed one is used."""
        return RandomForestModel(_train("classification", **locals()))

    @classmethod
    def trainRegressor(
        cls,
        data: Any,
        categoricalFeaturesInfo: Mapping[int, int],
        numTrees: int,
        featureSubsetStrategy: str = "auto",
        impurity: str = "variance",
        maxDepth: int = 4,
        maxBins: int = 32,
        seed: int | None = None,
    ) -> RandomForestModel:
        return RandomForestModel(_train("regression", **locals()))


class GradientBoostedTrees:
    @classmethod
    def trainClassifier(
        cls,
        data: Any,
        categoricalFeaturesInfo: Mapping[int, int],
        loss: str = "logLoss",
        numIterations: int = 100,
        learningRate: float = 0.1,
        maxDepth: int = 3,
        maxBins: int = 32,
    ) -> GradientBoostedTreesModel:
        """Labels are 0 or 1. `loss` is logLoss, leastSquaresError or leastAbsoluteError."""
        return GradientBoostedTreesModel(_boost("classification", **locals()))

    @classmethod
    def trainRegressor(
        cls,
        data: Any,
        categoricalFeaturesInfo: Mapping[int, int],
        loss: str = "leastSquaresError",
        numIterations: int = 100,
        learningRate: float = 0.1,
        maxDepth: int = 3,
        maxBins: int = 32,
    ) -> GradientBoostedTreesModel:
        return GradientBoostedTreesModel(_boost("regression", **locals()))


def save_for_mllib(model: Any, path: str | os.PathLike[str]) -> None:
    """Save any model or predictor of ours for `pyspark.mllib.tree`, or say why it cannot be."""
    held = folders.for_mllib(model, "mllib")
    _model_class(held)(held).save(None, path)


def _model_class(model: Model) -> type[_Model]:
    if model.aggregation.kind == "sum":
        return GradientBoostedTreesModel
    return RandomForestModel if model.is_ensemble else DecisionTreeModel


def _train(task: str, cls: type, data: Any, **values: Any) -> Model:
    if issubclass(cls, RandomForest):
        values |= {"forest": True, "bootstrap": values["numTrees"] != 1}
    if isinstance(values.get("minInfoGain"), int | float):  # no gain below 0 splits a node anyway
        values["minInfoGain"] = max(values["minInfoGain"], 0)
    return _grow(data, Preset.from_mllib(task=task, **_POINTS, **values))


def _boost(task: str, cls: type, data: Any, loss: str, **values: Any) -> Model:
    if loss not in _LOSSES:
        remedy = f"Use {' or '.join(_LOSSES)}."
        raise DTreeError(f"loss cannot be {loss!r}.", remedy, kind="setting", value=loss)
    values |= {theirs: values.pop(own) for theirs, own in _OWN_NAMES.items()}
    try:
        preset = BoostingPreset.from_mllib(task=task, lossType=_LOSSES[loss], **_POINTS, **values)
    except DTreeError as mistake:
        name, _, rest = mistake.problem.partition(" ")
        raise mistake.replace(problem=f"{_OWN_NAMES.get(name, name)} {rest}") from None
    return _grow(data, preset)


def _grow(data: Any, preset: Preset) -> Model:
    with points.open_points(data) as source:
        return grow(source, preset)


def _predict_partition(model: Model, vectors: Iterable[Any]) -> Iterator[float]:
    scorer = Scorer(model)
    for chunk in points.chunks(vectors):
        yield from _predict(scorer, chunk)


def _predict(scorer: Scorer, vectors: list[Any]) -> list[float]:
    model = scorer.model
    answers = scorer.answers(scorer.encoder.from_vectors(*points.pack_vectors(vectors)))
    if not model.is_classifier:
        return answers[:, 0].tolist()
    order = np.arange(answers.shape[1])
    if model.aggregation.kind == "vote":
        order = np.argsort(order % _VOTE_BUCKETS, kind="stable")
    return order[model.decide(answers[:, order])].astype(float).tolist()
