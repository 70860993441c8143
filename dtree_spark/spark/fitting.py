"""What the estimators and the drop-ins share: one fit, and many fits of one binned table."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyspark.ml import Estimator

from dtree_spark.learn import warm_up
from dtree_spark.learn.fit import binning_groups, fit, fit_alike
from dtree_spark.model.model import Model
from dtree_spark.settings.parameters import Settings
from dtree_spark.spark.dataframes.source import SparkSource
from dtree_spark.spark.opening import open_table


class Fitting:
    """Comes before `Estimator` among a class's bases."""

    def _settings(self) -> Settings:
        raise NotImplementedError

    def _fitted(self, model: Model) -> Any:
        """The learner's model as this estimator returns it."""
        raise NotImplementedError

    def _fit(self, dataset: Any) -> Any:
        settings = self._settings()
        with open_table(dataset) as source:
            if isinstance(source, SparkSource) and source.is_large():
                warm_up.start(settings, any(c.type == "string" for c in source.columns))
            model = fit(source, settings)
        return self._fitted(model)

    def fitMultiple(self: Any, dataset: Any, paramMaps: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        """Each map's index and model, in any order. Maps that bin alike share one binned table."""
        # A user's subclass may do more in a fit than the learner knows of.
        owners = (getattr(type(self), name).__module__ for name in ("fit", "_fit"))
        if not all(owner.startswith(("dtree_spark.", "pyspark.")) for owner in owners):
            return Estimator.fitMultiple(self, dataset, paramMaps)
        estimators = [self.copy(values) for values in paramMaps]
        settings = [each._settings() for each in estimators]

        def fit_group(group: list[int]) -> list[Any]:
            with open_table(dataset) as source:
                models = fit_alike(source, [settings[at] for at in group])
            return [estimators[at]._fitted(model) for at, model in zip(group, models, strict=True)]

        return _Models([_Group(group, fit_group) for group in binning_groups(settings)])


class _Group:
    """All its models are fitted when the first is taken, so nothing stays cached in between."""

    def __init__(self, indices: list[int], fit_group: Callable[[list[int]], list[Any]]) -> None:
        self.indices, self._fit_group, self._lock = indices, fit_group, threading.Lock()
        self._models: dict[int, Any] = {}
        self._failure: Exception | None = None

    def take(self, index: int) -> Any:
        with self._lock:
            if self._failure:
                raise self._failure
            if not self._models:
                try:
                    models = self._fit_group(self.indices)
                except Exception as failure:
                    self._failure = failure
                    raise
                self._models = dict(zip(self.indices, models, strict=True))
            return self._models.pop(index)


class _Models(Iterator[tuple[int, Any]]):
    """A tuner's threads all take from it."""

    def __init__(self, groups: list[_Group]) -> None:
        self._waiting = iter([(index, group) for group in groups for index in group.indices])
        self._lock = threading.Lock()

    def __next__(self) -> tuple[int, Any]:
        with self._lock:
            index, group = next(self._waiting)
        return index, group.take(index)
