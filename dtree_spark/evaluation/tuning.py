"""Finds the best of several settings by cross-validation."""

import contextlib
import itertools
import logging
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.evaluation import metrics, validation
from dtree_spark.learn.fit import Training, binning_groups
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.tuning import Scores
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")
USUAL_FOLDS = 3


def combinations(grid: Any) -> list[dict[str, Any]]:
    """Every choice of one value for each parameter. The last parameter varies fastest."""
    if not isinstance(grid, Mapping) or not grid:
        raise DTreeError(
            "The grid names no parameter." if not grid else "The grid is not a dict.",
            'Give one such as {"maxDepth": [4, 8, 12]}.',
            kind="setting",
        )
    choices = []
    for name, values in grid.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        listed = [*values] if is_list else []
        if not listed:
            raise DTreeError(
                f"The grid has no list of values for {name}.",
                "List at least one.",
                kind="setting",
            )
        choices.append(
            [v.tolist() if isinstance(v, np.generic | np.ndarray) else v for v in listed]
        )
    return [dict(zip(grid, chosen, strict=True)) for chosen in itertools.product(*choices)]


def checked_metric(metric: Any, candidates: Sequence[Settings]) -> str:
    task, losses = candidates[0].task, {each.loss_name for each in candidates}
    if metric is None and "quantile" in losses:
        raise DTreeError(
            "No metric measures a quantile, and the usual one would favour the mean.",
            "Compare the validation loss in each fit's history, or name a metric anyway.",
            kind="setting",
        )
    metric = "mae" if metric is None and losses == {"absolute"} else metric
    fitting = metrics.OF_TASK[task]
    name = fitting[0] if metric is None else metrics.known_metric(metric)
    if name not in fitting:
        raise DTreeError(
            f"The metric {name} does not apply to {task}.",
            f"Use one of {listing(fitting)}.",
            kind="setting",
        )
    return name


class Search(NamedTuple):
    tried: list[dict[str, Any]]  # the values that set the candidates apart
    candidates: Sequence[Settings]
    folds: int
    metric: str

    @contextlib.contextmanager
    def run(
        self, open_training: Callable[[Settings], contextlib.AbstractContextManager[Training]]
    ) -> Iterator[tuple[Scores, Training]]:
        """Also gives the table binned for the best candidate. Only one is held at a time."""
        groups, found = binning_groups(self.candidates), dict[int, tuple[float, float]]()
        for group in groups:
            log.info(f"Trying {count_text(len(group), 'setting')} in {self.folds:,} folds")
            with open_training(self.candidates[group[0]]) as binned:
                trainings = {at: binned.with_settings(self.candidates[at]) for at in group}
                found |= zip(group, self._score([*trainings.values()]), strict=True)
                if group is groups[-1] and (scores := self._scores(found)).best in group:
                    yield scores, trainings[scores.best]
                    return
            del binned, trainings
        with open_training(self.candidates[scores.best]) as binned:
            yield scores, binned

    def _score(self, trainings: list[Training]) -> Iterator[tuple[float, float]]:
        """Each one's metric on all folds together, and its deviation among the folds."""
        labels = trainings[0].table.roles.labels
        for total, of_folds in validation.fold_figures(
            trainings, self.folds, [self.metric], ranks=self.metric == "auc"
        ):
            score = total.figures(labels)[self.metric]
            defined = [each[self.metric] for each in of_folds if each[self.metric] is not None]
            spread = statistics.pstdev(defined) if defined else np.nan
            yield np.nan if score is None else score, spread

    def _scores(self, found: dict[int, tuple[float, float]]) -> Scores:
        scores, spreads = np.array([found[at] for at in range(len(found))]).T
        if np.isnan(scores).all():
            raise DTreeError(
                f"The rows leave {self.metric} undefined, as a label of one value does.",
                "Check the label, or choose another metric.",
            )
        losses = pd.Series(-scores if metrics.is_larger_better(self.metric) else scores)
        ranks = losses.rank(method="min", na_option="bottom").astype(int).tolist()
        return Scores(self.tried, self.metric, self.folds, scores.tolist(), spreads.tolist(), ranks)
