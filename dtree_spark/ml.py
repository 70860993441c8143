"""Drop-ins for the trees and ensembles of `pyspark.ml`, with its parameters, columns and trees.

docs/mllib.md lists what differs.
"""

import dtree_spark.spark.installed  # noqa: F401

import os
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from pyspark.ml import classification, regression
from pyspark.ml.linalg import DenseVector

from dtree_spark.common.errors import DTreeError
from dtree_spark.dropin import binary, constructors, debug, iterations, margins
from dtree_spark.dropin.pipelines.crossing import to_mllib
from dtree_spark.dropin.pipelines.folding import to_predictor
from dtree_spark.dropin.saving import folders
from dtree_spark.dropin.stages import BoostingTrainer, Compute, Fitted, Trainer
from dtree_spark.dropin.summary import BinarySummary, Summary
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.rows.tables import is_spark
from dtree_spark.model.scorer import Scorer
from dtree_spark.settings.algorithms import find_algorithm

__all__ = [
    "DecisionTreeClassificationModel",
    "DecisionTreeClassifier",
    "DecisionTreeRegressionModel",
    "DecisionTreeRegressor",
    "GBTClassificationModel",
    "GBTClassifier",
    "GBTRegressionModel",
    "GBTRegressor",
    "RandomForestClassificationModel",
    "RandomForestClassifier",
    "RandomForestRegressionModel",
    "RandomForestRegressor",
    "save_for_mllib",
    "to_mllib",
    "to_predictor",
]


class _Tree(Fitted):
    @property
    def depth(self) -> int:
        return self._predictor.depth

    @property
    def numNodes(self) -> int:
        return self._predictor.num_nodes

    @property
    def toDebugString(self) -> str:
        return f"{self!r}\n{debug.tree_text(self._predictor.model)}"

    def __repr__(self) -> str:
        return self._header(depth=self.depth, numNodes=self.numNodes)


class _Ensemble(Fitted):
    _member: ClassVar[type[_Tree]]
    _trees: list[Any] | None = None

    @property  # PySpark would compute a cached_property while it looks for the parameters
    def trees(self) -> list[Any]:
        if self._trees is None:
            model = self._predictor.model
            if model.aggregation.kind == "sum":
                model = replace(binary.as_regression(model), aggregation=Aggregation())
            members = (replace(model, trees=(tree,), training={}) for tree in model.trees)
            self._trees = [self._copyValues(self._member(member)) for member in members]
        return self._trees

    @property
    def getNumTrees(self) -> int:
        """A property, as it is on MLlib's models."""
        return len(self._predictor.model.trees)

    @property
    def treeWeights(self) -> list[float]:
        return binary.tree_weights(self._predictor.model)

    @property
    def totalNumNodes(self) -> int:
        return self._predictor.num_nodes

    @property
    def toDebugString(self) -> str:
        return f"{self!r}\n{debug.forest_text(self._predictor.model, 'ml')}"

    def __repr__(self) -> str:
        return self._header(numTrees=self.getNumTrees)


class _Classifies(Fitted, classification.ProbabilisticClassificationModel):
    @property
    def numClasses(self) -> int:
        return self._predictor.model.outputs[0].stop

    def predictRaw(self, value: Any) -> DenseVector:
        """A tree's class weights at the leaf, the sum of a forest's probabilities, or for
        boosting the margin, negated and as it is."""
        return self._one(self._computations()[0], value)

    def predictProbability(self, value: Any) -> DenseVector:
        return self._one(self._computations()[1], value)


class DecisionTreeClassificationModel(
    _Tree, _Classifies, classification._DecisionTreeClassifierParams
):
    """A fitted DecisionTreeClassifier."""


class DecisionTreeRegressionModel(
    _Tree, regression.RegressionModel, regression._DecisionTreeRegressorParams
):
    """A fitted DecisionTreeRegressor."""


class RandomForestClassificationModel(  # type: ignore[misc]
    _Ensemble, _Classifies, classification._RandomForestClassifierParams
):
    """A fitted RandomForestClassifier."""

    _member = DecisionTreeClassificationModel
    _training: Any = None  # the DataFrame
    _summary: Summary | None = None

    @property
    def hasSummary(self) -> bool:
        return self._training is not None

    @property
    def summary(self) -> Summary:
        """Of the training rows. Nothing is computed until it is asked for."""
        if not self.hasSummary:
            raise DTreeError("This model has no training summary.", "Call evaluate(dataset).")
        self._summary = self._summary or self.evaluate(self._training)
        return self._summary

    def evaluate(self, dataset: Any) -> Summary:
        outputs = {
            self.getParam(f"{name}Col"): self._value(f"{name}Col") or f"{name}_{self.uid}"
            for name in ("prediction", "probability")
        }
        predictions = self.transform(dataset, outputs)
        kind = BinarySummary if self.numClasses <= 2 else Summary
        prediction, score = outputs.values()
        return kind(predictions, self.getLabelCol(), prediction, score, self._value("weightCol"))

    def __getstate__(self) -> dict[str, Any]:
        """A DataFrame cannot be pickled."""
        return {k: v for k, v in vars(self).items() if k not in ("_training", "_summary")}

    def copy(self, extra: Any = None) -> RandomForestClassificationModel:
        copied = super().copy(extra)
        copied._training = self._training
        return copied


class RandomForestRegressionModel(  # type: ignore[misc]
    _Ensemble, regression.RegressionModel, regression._RandomForestRegressorParams
):
    """A fitted RandomForestRegressor."""

    _member = DecisionTreeRegressionModel


class _Boosted(_Ensemble):
    _member = DecisionTreeRegressionModel

    def _losses(self, dataset: Any, loss: str) -> list[float]:
        columns = self._value("labelCol"), self._value("weightCol")
        return iterations.mean_losses(self.predictor.model, dataset, self._loss(loss), *columns)


class GBTClassificationModel(_Boosted, _Classifies, classification._GBTClassifierParams):
    """A fitted GBTClassifier."""

    _margins: Scorer | None = None

    def predict(self, value: Any) -> float:
        return self._one(self._computations()[2], value)

    def evaluateEachIteration(self, dataset: Any) -> list[float]:
        """The mean loss after each tree."""
        return self._losses(dataset, self.getLossType())

    def __repr__(self) -> str:
        return super().__repr__().replace("uid=", "uid = ", 1)

    @property
    def _scorer(self) -> Scorer:
        model = self.predictor.model
        if not self._margins or self._margins.model.vector != model.vector:
            self._margins = Scorer(binary.as_regression(model))
        return self._margins

    def _computations(self) -> tuple[Compute, Compute, Compute]:
        predictions = partial(margins.predictions, self.predictor.model.decision)
        return margins.raw_predictions, margins.probabilities, predictions


class GBTRegressionModel(_Boosted, regression.RegressionModel, regression._GBTRegressorParams):
    """A fitted GBTRegressor."""

    def evaluateEachIteration(self, dataset: Any, loss: str) -> list[float]:
        """The mean "squared" or "absolute" loss after each tree."""
        return self._losses(dataset, loss)


class DecisionTreeClassifier(
    constructors.DecisionTreeClassifier,
    Trainer,
    classification.ProbabilisticClassifier,
    classification._DecisionTreeClassifierParams,
):
    """Takes the keyword arguments of `pyspark.ml.classification.DecisionTreeClassifier`."""

    _task, _model = "classification", DecisionTreeClassificationModel


class DecisionTreeRegressor(
    constructors.DecisionTreeRegressor,
    Trainer,
    regression.Regressor,
    regression._DecisionTreeRegressorParams,
):
    """Takes the keyword arguments of `pyspark.ml.regression.DecisionTreeRegressor`."""

    _task, _model = "regression", DecisionTreeRegressionModel


class RandomForestClassifier(
    constructors.RandomForestClassifier,
    Trainer,
    classification.ProbabilisticClassifier,
    classification._RandomForestClassifierParams,
):
    """Takes the keyword arguments of `pyspark.ml.classification.RandomForestClassifier`."""

    _task, _model = "classification", RandomForestClassificationModel

    def _fit(self, dataset: Any) -> RandomForestClassificationModel:
        model = super()._fit(dataset)
        model._training = dataset if is_spark(dataset) else None
        return model


class RandomForestRegressor(
    constructors.RandomForestRegressor,
    Trainer,
    regression.Regressor,
    regression._RandomForestRegressorParams,
):
    """Takes the keyword arguments of `pyspark.ml.regression.RandomForestRegressor`."""

    _task, _model = "regression", RandomForestRegressionModel


class GBTClassifier(
    constructors.GBTClassifier,
    BoostingTrainer,
    classification.ProbabilisticClassifier,
    classification._GBTClassifierParams,
):
    """Takes the keyword arguments of `pyspark.ml.classification.GBTClassifier`."""

    _task, _model = "classification", GBTClassificationModel


class GBTRegressor(
    constructors.GBTRegressor, BoostingTrainer, regression.Regressor, regression._GBTRegressorParams
):
    """Takes the keyword arguments of `pyspark.ml.regression.GBTRegressor`."""

    _task, _model = "regression", GBTRegressionModel


def save_for_mllib(model: Any, path: str | os.PathLike[str]) -> None:
    """Save any model or predictor of ours for `pyspark.ml` and Scala, or say why it cannot be."""
    held = folders.for_mllib(model, "ml")
    forest: Any = (
        RandomForestClassificationModel if held.is_classifier else RandomForestRegressionModel
    )
    if held.aggregation.kind == "sum":
        boosted: Any = GBTClassificationModel if held.is_classifier else GBTRegressionModel
        fitted = boosted(held)._set(maxIter=len(held.trees))
    elif held.is_ensemble:
        fitted = forest(held)._set(numTrees=len(held.trees))
    else:
        fitted = forest._member(held)
    fitted._set(featuresCol=held.vector, labelCol=held.labels[0].name)
    if (find_algorithm(held.algorithm).defaults | held.settings).get("impurity") == "entropy":
        fitted._set(impurity="entropy")
    if held.decision.thresholds:
        fitted.setThresholds(held.decision.thresholds)
    fitted.save(os.fspath(path))
