"""An evaluation's tables for one class against the rest: by threshold, and by probability."""

import numbers
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.common.ranking import Ranking
from dtree_spark.model.columns import Column
from dtree_spark.model.decision import Costs, class_position
from dtree_spark.views import words

USUAL_BUCKETS = 10
_MOST_POINTS = 200  # of a curve in the JSON


class Curves(NamedTuple):
    label: Column
    rankings: list[Ranking]  # one for each class
    costs: Costs | None

    def by_threshold(self, target: Any) -> pd.DataFrame:
        at = self._position(target)
        ranking = self.rankings[at]
        hits, alarms = ranking.positives.cumsum(), ranking.negatives.cumsum()
        own, others, flagged = hits[-1], alarms[-1], hits + alarms
        outcomes = hits, own - hits, alarms, others - alarms
        sizes = [each.positives.sum() for each in self.rankings]
        spent = sum(map(np.multiply, outcomes, prices(self.costs, at, sizes), strict=True))
        return pd.DataFrame(
            {
                "threshold": ranking.thresholds(),
                "precision": hits / flagged,
                "recall": hits / (own or np.nan),
                "false_positive_rate": alarms / (others or np.nan),
                "share_flagged": flagged / flagged[-1],
                "lift": hits / flagged / (own / flagged[-1] or np.nan),
                "cost": spent / flagged[-1],
            }
        )

    def calibration(self, target: Any, buckets: int, strategy: str) -> pd.DataFrame:
        if not isinstance(buckets, numbers.Integral) or buckets < 1:
            raise DTreeError(f"There cannot be {buckets!r} buckets.", "Give a whole number from 1.")
        if strategy not in ("uniform", "quantile"):
            raise DTreeError(f"There is no strategy {strategy!r}.", "Use uniform or quantile.")
        ranking = self.rankings[self._position(target)]
        return pd.DataFrame(ranking.calibration(buckets, strategy == "quantile"))

    def summary(self, classes: list[int]) -> list[dict[str, Any]]:
        """Enough to draw the curves of these classes, as JSON values."""
        names = words.category_texts(self.label)
        return [{"class": names[at]} | _summary(self.rankings[at]) for at in classes]

    def _position(self, target: Any) -> int:
        if target is not None:
            return class_position(self.label, target, "target")
        if len(self.rankings) != 2:
            raise DTreeError(
                "The table is about one class against the rest.",
                f"Name one of {listing(words.category_values(self.label))}.",
            )
        return 1


def prices(costs: Any, at: int, weights: list[float]) -> tuple[float, ...]:
    """Of a hit, a miss, a false alarm and a right rejection. Other classes count by weight."""
    if not costs or len(costs) < 2:
        return 0, 1, 1, 0
    matrix, others = np.array(costs), np.arange(len(costs)) != at
    own = np.array(weights)[others]
    means = (
        float(np.average(each[others], weights=own if own.any() else None))
        for each in (matrix[at], matrix[:, at], matrix.diagonal())
    )
    return matrix.item(at, at), *means


def _summary(ranking: Ranking) -> dict[str, Any]:
    kept, buckets = ranking.spread(_MOST_POINTS), ranking.calibration(USUAL_BUCKETS)
    return {
        "thresholds": ranking.thresholds()[kept].tolist(),
        "positives": ranking.positives.cumsum()[kept].tolist(),
        "negatives": ranking.negatives.cumsum()[kept].tolist(),
        "calibration": {name: values.tolist() for name, values in buckets.items()},
    }
