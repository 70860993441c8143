"""The columns of contributions and reasons. It needs no Spark, so the command can do without."""

from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common import ragged
from dtree_spark.model.contributions import contributions
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.rows.encoder import Given
from dtree_spark.model.scorer import Scorer
from dtree_spark.views import reasons

_LISTED_FEATURES = 1000  # the maps of a wider model leave out their zeros


class Explainer:
    """For one label. A batch's contributions are worked out once for both columns."""

    def __init__(self, output: int, most_reasons: int, threads: int = 1) -> None:
        self._output, self._most_reasons, self._threads = output, most_reasons, threads
        self._last: tuple[FeatureMatrix, np.ndarray] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A task has one core."""
        return Explainer, (self._output, self._most_reasons)

    def contributions(self, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray) -> pa.Array:
        amounts, model = self._amounts(scorer, cells, answers), scorer.model
        features = model.used_features
        if is_whole := len(model.features) <= _LISTED_FEATURES:
            amounts, of_used = np.zeros((cells.height, len(model.features))), amounts
            amounts[:, features] = of_used
            features = np.arange(len(model.features))
        listed = (amounts != 0) | is_whole
        names = pa.array([model.features[at].name for at in features], pa.string())
        bounds = ragged.offsets(listed.sum(axis=1)).astype(np.int32)
        return pa.MapArray.from_arrays(bounds, names.take(listed.nonzero()[1]), amounts[listed])

    def reasons(
        self, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray, given: Given
    ) -> pa.Array:
        if scorer.model.is_rule_set:
            texts = reasons.covering_rules(scorer, cells, answers, self._most_reasons)
            return pa.array(texts, pa.list_(pa.string()))
        amounts = self._amounts(scorer, cells, answers)
        return reasons.reasons(scorer, cells, amounts, self._most_reasons, given)

    def _amounts(self, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray) -> np.ndarray:
        if self._last is None or self._last[0] is not cells:
            targets = reasons.usual_targets(scorer.model, answers, self._output)
            self._last = cells, contributions(scorer, cells, targets, self._threads)
        return self._last[1]
