"""Tuning by cross-validation, on any table."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from dtree_spark.common.errors import DTreeError
from dtree_spark.evaluation import tuning, validation
from dtree_spark.spark.estimators import TreeEstimator
from dtree_spark.spark.evaluation import open_training
from dtree_spark.spark.fitted import TreeModel
from dtree_spark.views.results.tuning import Scores


class TuningResult:
    """`results` has a row for each setting, and `best_model` is fitted on all the rows."""

    def __init__(self, scores: Scores, best_model: TreeModel) -> None:
        self._scores, self.best_model, self.results = scores, best_model, scores.table()
        self.metric, self.best_score = scores.metric, scores.scores[scores.best]
        self.best_params = scores.tried[scores.best]

    def __repr__(self) -> str:
        return self._scores.text()


def tune(
    estimator: TreeEstimator,
    table: Any,
    grid: Mapping[str, Any],
    folds: int = tuning.USUAL_FOLDS,
    metric: str | None = None,
    metricLabel: Any = None,
) -> TuningResult:
    """Cross-validate every combination of the grid's values, and fit the best on all the rows.

    `grid` is such as {"maxDepth": [4, 8, 12]}. `metric` is a figure of `cross_validate`, by
    default accuracy or rmse, or else the cost or the loss that the estimator is set to minimise.
    `metricLabel` takes a rate of one class.
    """
    if not isinstance(estimator, TreeEstimator):
        raise DTreeError(
            f"Cannot tune a {type(estimator).__name__}.",
            "Give an estimator such as CARTClassifier(); for others, use PySpark's CrossValidator.",
        )
    tried = [
        {getattr(key, "name", str(key)): value for key, value in values.items()}  # also of a Param
        for values in tuning.combinations(grid)
    ]
    estimators = [estimator.copy().setParams(**values) for values in tried]
    candidates = [each.settings() for each in estimators]
    metric = tuning.checked_metric(metric, candidates, metricLabel)
    search = tuning.Search(tried, candidates, validation.checked_folds(folds), metric, metricLabel)
    with search.run(partial(open_training, table)) as (scores, training):
        model = training.model()
    return TuningResult(scores, estimators[scores.best]._fitted(model))
