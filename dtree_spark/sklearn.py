"""The estimators for scikit-learn, with its parameter names. They need neither PySpark nor Java.

`predictor_` is the fitted model as a predictor. docs/scikit-learn.md lists the parameters.
"""

from dataclasses import dataclass
from typing import Any, Literal

from dtree_spark.common.extras import require

require("sklearn", "sklearn")

from dtree_spark.dropin.scikit.base import Classifier, Regressor  # noqa: E402

__all__ = [
    "AdaBoostClassifier",
    "C45Classifier",
    "CARTClassifier",
    "CARTRegressor",
    "ForestClassifier",
    "ForestRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "ID3Classifier",
    "RuleSetClassifier",
]


@dataclass(kw_only=True, eq=False, repr=False)
class _Pruned:
    max_leaf_nodes: int | None = None
    prune: str | None = None
    ccp_alpha: float | None = None
    critical_value: float | None = None
    pruned_leaves: int | None = None
    validate_splits: bool = False
    validation_fraction: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class _Binary:
    criterion: str | None = None
    max_features: float | str | None = None
    splitter: Literal["best", "random"] = "best"
    monotonic_cst: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class _Bagged(_Binary):
    n_estimators: int = 100
    max_features: float | str | None = "auto"
    max_leaf_nodes: int | None = None
    bootstrap: bool = True
    subsample: float = 1.0

    @property
    def oob_score_(self: Any) -> float | None:
        """Accuracy or R2 on the rows that each tree did not draw."""
        return self.predictor_.oob_score


@dataclass(kw_only=True, eq=False, repr=False)
class _Boosted:
    n_estimators: int | None = None
    learning_rate: float = 0.1
    loss: str | None = None
    l2_regularization: float = 1.0
    subsample: float = 1.0
    max_features: float | str | None = "auto"
    max_depth: int | None = 6
    n_iter_no_change: int | Literal["auto"] | None = "auto"
    validation_fraction: float | None = None
    monotonic_cst: Any = None


@dataclass(kw_only=True, eq=False, repr=False)
class ID3Classifier(_Pruned, Classifier):
    """Splits by information gain, with a branch for each category."""

    _algorithm = "id3"
    confidence_factor: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class C45Classifier(_Pruned, Classifier):
    """Splits by gain ratio among the splits of at least average gain, as Weka's J48 does."""

    _algorithm = "c45"
    confidence_factor: float | None = None
    subtree_raising: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class RuleSetClassifier(Classifier):
    """A short set of simplified rules that vote, in the manner of C5.0."""

    _algorithm = "rules"
    confidence_factor: float | None = None
    subtree_raising: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class CARTClassifier(_Pruned, _Binary, Classifier):
    """Splits in two by Gini impurity or entropy, on thresholds and on sets of categories."""

    _algorithm = "cart"
    confidence_factor: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class CARTRegressor(_Pruned, _Binary, Regressor):
    """Splits in two by variance, and predicts each leaf's mean."""

    _algorithm = "cart"


@dataclass(kw_only=True, eq=False, repr=False)
class ForestClassifier(_Bagged, Classifier):
    """Averages the class probabilities of CART trees grown on random rows and features."""

    _algorithm = "forest"


@dataclass(kw_only=True, eq=False, repr=False)
class ForestRegressor(_Bagged, Regressor):
    """Averages the predictions of CART trees grown on random rows and features."""

    _algorithm = "forest"


@dataclass(kw_only=True, eq=False, repr=False)
class AdaBoostClassifier(Classifier):
    """A vote of small trees, each weighted towards the rows that those before it got wrong."""

    _algorithm = "adaboost"
    n_estimators: int = 50
    max_depth: int | None = 1
    learning_rate: float = 1.0
    criterion: str | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostingClassifier(_Boosted, Classifier):
    """A sum of small trees, each a Newton step on the log loss, for any number of classes."""

    _algorithm = "boosting"


@dataclass(kw_only=True, eq=False, repr=False)
class GradientBoostingRegressor(_Boosted, Regressor):
    """A sum of small trees, each a step on the squared, absolute, quantile or Poisson loss."""

    _algorithm = "boosting"
    quantile: float | None = None
