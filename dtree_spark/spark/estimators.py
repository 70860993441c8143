"""The estimators: `pyspark.ml` fronts for the one learner."""

import dtree_spark.spark.installed  # noqa: F401

from inspect import Parameter, Signature
from typing import Any, ClassVar, overload

import pandas as pd
from pyspark.ml import Estimator
from pyspark.ml.param.shared import HasWeightCol  # by which OneVsRest passes weights on
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable

from dtree_spark.common.errors import DTreeError
from dtree_spark.learn.fit import Training
from dtree_spark.learn.single_tree import pruning_path
from dtree_spark.model.model import Model
from dtree_spark.predictor import Predictor
from dtree_spark.settings.algorithms import ALGORITHMS
from dtree_spark.settings.parameters import OUTPUT_COLUMNS, Settings
from dtree_spark.spark.fitted import TreeModel
from dtree_spark.spark.fitting import Fitting
from dtree_spark.spark.opening import open_table
from dtree_spark.spark.params import Declared

_BY_KIND: dict[tuple[str, str], type[TreeEstimator]] = {}


class TreeEstimator(
    Fitting, Declared, Estimator, HasWeightCol, DefaultParamsReadable, DefaultParamsWritable
):
    """Takes the settings that apply to its algorithm and task; docs/parameters.md lists them."""

    _kind: ClassVar[dict[str, str]]

    def __init_subclass__(cls, algorithm: str = "", task: str = "classification") -> None:
        if not algorithm:
            return
        cls._kind = {"algorithm": algorithm, "task": task}
        _BY_KIND[algorithm, task] = cls
        record, declared = ALGORITHMS[algorithm], Settings.declarations()
        declared["stepSize"] = Settings.of(**cls._kind).value("stepSize"), declared["stepSize"][1]
        cls.declare({k: v for k, v in declared.items() if Settings.applies(k, record, task)})
        cls.declare(OUTPUT_COLUMNS)
        keywords = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=default)
            for name, (default, _) in cls._declared.items()
        ]
        cls.__signature__ = Signature(keywords)  # type: ignore[attr-defined]

    def __init__(self, **values: Any) -> None:
        super().__init__(**values)
        self.settings()

    def settings(self) -> Settings:
        names = self._declared.keys() - OUTPUT_COLUMNS.keys()
        return Settings.of(
            **self._kind, **{name: self.getOrDefault(name) for name in names if self.isSet(name)}
        )

    def pruningPath(self, dataset: Any) -> pd.DataFrame:
        """Each subtree that cost-complexity pruning gives: its least alpha, leaves and impurity."""
        settings = self.settings()
        if "prune" not in settings.record.parameters:
            raise DTreeError(
                f"{type(self).__name__} is not pruned.", "Use a single tree's estimator."
            )
        unpruned = settings.model_copy(update={"prune": "none", "validateSplits": False})
        with open_table(dataset) as source:
            path = pruning_path(Training(source, unpruned).trainer)
        return pd.DataFrame(path).rename(columns={"training_error": "impurity"})

    @overload
    def fit(self, dataset: Any, params: dict[Any, Any] | None = None) -> TreeModel: ...

    @overload
    def fit(self, dataset: Any, params: list[Any] | tuple[Any, ...]) -> list[TreeModel]: ...

    def fit(self, dataset: Any, params: Any = None) -> Any:
        if hasattr(type(params), "__array__"):
            raise DTreeError(
                "fit takes one table that holds the label, not X and y.",
                "Call fit(X.assign(label=y)), name the label's column as labelCol, or use "
                "dtree_spark.sklearn.",
            )
        return super().fit(dataset, params)

    def _settings(self) -> Settings:
        return self.settings()

    def _fitted(self, model: Model) -> TreeModel:
        return self._copyValues(TreeModel(Predictor(model)))._resetUid(self.uid)

    def _unknown(self, name: str) -> DTreeError:
        if name in Settings.declarations():
            return Settings.misuse_error(
                name, ALGORITHMS[self._kind["algorithm"]], self._kind["task"]
            )
        return super()._unknown(name)


class ID3Classifier(TreeEstimator, algorithm="id3"):
    """Splits by information gain, with a branch for each category."""


class C45Classifier(TreeEstimator, algorithm="c45"):
    """Splits by gain ratio among the splits of at least average gain, as Weka's J48 does."""


class RuleSetClassifier(TreeEstimator, algorithm="rules"):
    """A short set of simplified rules that vote, in the manner of C5.0."""


class CARTClassifier(TreeEstimator, algorithm="cart"):
    """Splits in two by Gini impurity or entropy, on thresholds and on sets of categories."""


class CARTRegressor(TreeEstimator, algorithm="cart", task="regression"):
    """Splits in two by variance, and predicts each leaf's mean."""


class ForestClassifier(TreeEstimator, algorithm="forest"):
    """Averages the class probabilities of CART trees grown on random rows and features."""


class ForestRegressor(TreeEstimator, algorithm="forest", task="regression"):
    """Averages the predictions of CART trees grown on random rows and features."""


class AdaBoostClassifier(TreeEstimator, algorithm="adaboost"):
    """A vote of small trees, each weighted towards the rows that those before it got wrong."""


class GradientBoostingClassifier(TreeEstimator, algorithm="boosting"):
    """A sum of small trees, each a Newton step on the log loss, for any number of classes."""


class GradientBoostingRegressor(TreeEstimator, algorithm="boosting", task="regression"):
    """A sum of small trees, each a step on the squared, absolute, quantile or Poisson loss."""


def estimator_for(settings: Settings) -> TreeEstimator:
    values = {k: v for k, v in settings.given().items() if k not in ("algorithm", "task")}
    return _BY_KIND[settings.algorithm, settings.task](**values)
