"""scikit-learn's names for the settings, and the forms in which its users give them."""

import math
import re
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.settings.algorithms import Algorithm
from dtree_spark.settings.parameters import Settings

_RENAMED = {
    "criterion": "impurity",
    "min_samples_leaf": "minInstancesPerNode",
    "min_samples_split": "minInstancesPerSplit",
    "min_weight_fraction_leaf": "minWeightFractionPerNode",
    "n_estimators": "numTrees",
    "learning_rate": "stepSize",
    "random_state": "seed",
    "monotonic_cst": "monotoneConstraints",
    "categorical_features": "categoricalCols",
    "l2_regularization": "regParam",
    "subsample": "subsamplingRate",
    "n_iter_no_change": "earlyStoppingRounds",
}
_CHOICES = {
    "criterion": {"log_loss": "entropy", "squared_error": "variance"},
    "loss": {"log_loss": "log", "squared_error": "squared", "absolute_error": "absolute"},
}
_NO_LIMIT = {"max_features": "all", "max_depth": 2**31 - 1, "n_iter_no_change": 0}


def setting_name(name: str, algorithm: Algorithm) -> str:
    """Any that is not renamed only changes its case."""
    if name == "max_features" and "featureSubsetStrategy" in algorithm.parameters:
        return "featureSubsetStrategy"
    return _RENAMED.get(name) or re.sub(r"_(\w)", lambda found: found[1].upper(), name)


def setting_value(name: str, value: Any, features: list[str], rows: int) -> Any:
    if value is None:
        return _NO_LIMIT.get(name)
    if isinstance(value, str):
        return _CHOICES.get(name, {}).get(value, value)
    if isinstance(value, np.random.RandomState):
        return int(value.randint(2**31))
    if name == "monotonic_cst" and not isinstance(value, Mapping):
        if len(value) != len(features):
            problem = f"monotonic_cst has {len(value):,} entries, and X {len(features):,} features."
            raise DTreeError(problem, "Give one for each.", kind="setting")
        return dict(zip(features, np.asarray(value).tolist(), strict=True))
    if name == "categorical_features":
        return _chosen(np.asarray(value), features)
    is_fraction = isinstance(value, Real) and not isinstance(value, Integral)
    if name.startswith("min_samples_") and is_fraction and 0 < value <= 1:
        return max(math.ceil(value * rows), 2 if name.endswith("split") else 1)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def in_own_words(error: DTreeError, names: Mapping[str, str]) -> DTreeError:
    """`names` gives the estimator's name for each setting."""
    pattern = re.compile(rf"(?<!')\b({'|'.join(Settings.model_fields)})\b(?!')")

    def reword(text: str) -> str:
        text = text.replace("leave it out with dropCols", "drop it from X")
        return pattern.sub(lambda found: names.get(found[0], found[0]), text)

    return error.replace(problem=reword(error.problem), remedy=reword(error.remedy))


def _chosen(given: np.ndarray, features: list[str]) -> list[str] | None:
    """By name, by position or by a mask."""
    try:
        picked = given if given.dtype.kind not in "biu" else np.array(features)[given]
    except IndexError:
        problem = f"categorical_features does not fit the {len(features):,} features of X."
        raise DTreeError(problem, "Give their names or positions.", kind="setting") from None
    return picked.tolist() or None
