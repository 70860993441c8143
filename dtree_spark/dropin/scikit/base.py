"""What the estimators of `dtree_spark.sklearn` share: from X and y to the one learner, and back."""

from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from dtree_spark.common import progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.roles import VECTOR
from dtree_spark.dropin.scikit import parameters
from dtree_spark.learn.fit import fit
from dtree_spark.model.columns import Column
from dtree_spark.model.rows import tables, vectors
from dtree_spark.predictor import Predictor
from dtree_spark.settings.algorithms import ALGORITHMS
from dtree_spark.settings.parameters import Settings

_VECTOR = "features"


@dataclass(kw_only=True, eq=False, repr=False)
class Estimator(BaseEstimator):
    """Its fields are its parameters. One that is left at its default is not passed on."""

    _algorithm: ClassVar[str]
    _task: ClassVar[str]

    max_depth: int | None = None
    max_bins: int | None = None
    min_samples_leaf: float | None = None
    min_samples_split: float = 2
    min_weight_fraction_leaf: float = 0.0
    min_info_gain: float = 0.0
    categorical_features: Any = None
    frequency_weights: bool | None = None
    random_state: int | np.random.RandomState | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, or a table, which may hold text and dates."""
        if y is None:
            problem = f"{type(self).__name__} requires y to be passed, but the target y is None."
            raise DTreeError(problem, "Give the labels.")
        rows = self._checked(X, reset=True)
        is_sparse, height = vectors.is_matrix(rows), rows.shape[0]
        features = self._feature_names(is_sparse)
        labels = self._labels(y, [*features, _VECTOR])
        check_consistent_length(rows, *labels.values())
        added, roles = dict(labels), dict[str, Any]()
        roles |= {"labelCols": [*labels]} if len(labels) > 1 else {"labelCol": next(iter(labels))}
        roles |= {"featuresCol": _VECTOR} if is_sparse else {"featureCols": features}
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, rows, dtype=np.float64)
            added[name := _free_name("weight", [*features, *labels])] = weights
            # By scikit-learn's contract, a whole weight is so many copies of its row.
            roles |= {"weightCol": name, "frequencyWeights": bool((weights % 1 == 0).all())}
        names = {
            parameters.setting_name(field.name, ALGORITHMS[self._algorithm]): field.name
            for field in fields(self)
        }
        try:
            given = {
                setting: parameters.setting_value(name, getattr(self, name), features, height)
                for setting, name in names.items()
                if name != "n_jobs" and not self._is_default(name)
            }
            settings = Settings.of(algorithm=self._algorithm, task=self._task, **roles | given)
            with progress.show():
                self.predictor_ = Predictor(fit(self._source(rows, added), settings))
        except DTreeError as error:
            raise parameters.in_own_words(error, names) from None
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        return self.predictor_.model.importances()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.target_tags.multi_output = "labelCols" in ALGORITHMS[self._algorithm].parameters
        return tags

    def _is_default(self, name: str) -> bool:
        value, default = getattr(self, name), self.__dataclass_fields__[name].default
        return type(value) is type(default) and value == default

    def _checked(self, X: Any, reset: bool) -> Any:
        """As a sparse matrix, or as a pandas table whose columns have the features' names."""
        X = tables.as_pandas(X)
        if not isinstance(X, pd.DataFrame):
            kind = None if _holds_text(X) else "numeric"
            X = check_array(X, "csr", dtype=kind, ensure_all_finite=False, estimator=self)
        validate_data(self, X, reset=reset, skip_check_array=True)
        if hasattr(type(X), "tocsr"):
            return X
        frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, copy=False).infer_objects()
        return frame.set_axis(self._feature_names(False), axis=1)

    def _feature_names(self, is_sparse: bool) -> list[str]:
        if hasattr(self, "feature_names_in_"):
            return self.feature_names_in_.tolist()
        return [f"feature {at}" if is_sparse else f"x{at}" for at in range(self.n_features_in_)]

    def _labels(self, y: Any, taken: list[str]) -> dict[str, Any]:
        y = tables.as_pandas(y)
        names = list(getattr(y, "columns", [getattr(y, "name", None)]))
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        is_wide = (
            y.ndim == 2 and y.shape[1] > 1 and self.__sklearn_tags__().target_tags.multi_output
        )
        columns = list(y.T) if is_wide else [column_or_1d(y, warn=True)]
        self.n_outputs_, labels = len(columns), dict[str, Any]()
        names += [None] * len(columns)
        for name, values in zip(names, self._encode(columns), strict=False):
            wanted = name if name and isinstance(name, str) else "label"
            labels[_free_name(wanted, [*taken, *labels])] = values
        return labels

    def _encode(self, labels: list[np.ndarray]) -> list[Any]:
        return [values.astype(np.float64) for values in labels]

    def _source(self, rows: Any, added: dict[str, Any]) -> FrameSource:
        is_sparse, jobs = vectors.is_matrix(rows), self.n_jobs or -1
        table = FrameSource.from_pandas(pd.DataFrame(added) if is_sparse else rows.assign(**added))
        cores = jobs if jobs > 0 else max(1, local_cores() + 1 + jobs)
        packed = {_VECTOR: partial(vectors.from_matrix, rows)} if is_sparse else {}
        columns = [*table.columns, *(Column(name, VECTOR) for name in packed)]
        return FrameSource(columns, table.plain, packed, cores)

    def _answers(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        rows, model = self._checked(X, reset=False), self.predictor_.model
        if model.vector and not vectors.is_matrix(rows):
            rows = rows.to_numpy(np.float64, na_value=np.nan)
        elif not model.vector and vectors.is_matrix(rows):
            used = model.used_features
            names = [model.features[at].name for at in used]
            rows = pd.DataFrame(rows[:, used].toarray(), columns=names, copy=False)
        return self.predictor_.scorer.table_answers(rows)


@dataclass(kw_only=True, eq=False, repr=False)
class Classifier(ClassifierMixin, Estimator):
    _task = "classification"

    class_weight: dict[Any, float] | Literal["balanced"] | None = None
    thresholds: list[float] | None = None
    costs: dict[Any, dict[Any, float]] | None = None
    min_purity: float | None = None

    def predict(self, X: Any) -> np.ndarray:
        answers, decide = self._answers(X), self.predictor_.model.decide
        if self.n_outputs_ == 1:
            return self.classes_[decide(answers)]
        return np.column_stack([own[decide(answers, at)] for at, own in enumerate(self.classes_)])

    def predict_proba(self, X: Any) -> Any:
        """In the order of `classes_`; with several labels, an array for each."""
        answers = self._answers(X)
        shares = [answers[:, output] for output in self.predictor_.model.outputs]
        return shares if self.n_outputs_ > 1 else shares[0]

    def predict_log_proba(self, X: Any) -> Any:
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, shares)) if self.n_outputs_ > 1 else np.log(shares)

    def _encode(self, labels: list[np.ndarray]) -> list[Any]:
        """The classes are declared, so that one whose rows weigh nothing keeps its place."""
        found = []
        for values in labels:
            codes, distinct = pd.factorize(values, sort=True)  # which is quick on text too
            check_classification_targets(distinct[:20] if distinct.dtype == object else values)
            found.append((codes, distinct.astype(values.dtype)))
        classes = [distinct for _, distinct in found]
        self.classes_: Any = classes if len(classes) > 1 else classes[0]
        return [pd.Categorical.from_codes(*each) for each in found]


class Regressor(RegressorMixin, Estimator):
    _task = "regression"

    def predict(self, X: Any) -> np.ndarray:
        answers = self._answers(X)
        return answers if self.n_outputs_ > 1 else answers[:, 0]


def _holds_text(X: Any) -> bool:
    if hasattr(type(X), "tocsr") or (array := np.asarray(X)).dtype.kind not in "OU":
        return False
    return any(isinstance(cell, str) for cell in array.flat)


def _free_name(wanted: str, taken: list[str]) -> str:
    while wanted in taken:
        wanted += "_"
    return wanted
