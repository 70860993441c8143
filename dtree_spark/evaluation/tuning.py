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
from dtree_spark.evaluation import metric_names, validation
from dtree_spark.evaluation.metric_names import Yardstick, read_metric
from dtree_spark.learn.fit import Training, binning_groups
from dtree_spark.model.decision import class_position
from dtree_spark.settings.parameters import Settings
from dtree_spark.views.results.tuning import Scores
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


def checked_metric(metric: Any, candidates: Sequence[Settings], metric_label: Any = None) -> str:
    task, of_losses = candidates[0].task, tuple(metric_names.OF_LOSS.values())
    first, *others = {Yardstick.of(each.for_file()) for each in candidates}
    shared = None if others else first.loss_metric
    if metric is None:
        metric = shared or _usual_metric(candidates)
    name = metric_names.known_metric(metric, metric_names.METRICS + of_losses)
    fitting = [*metric_names.OF_TASK[task], *filter(None, [shared])]
    if name not in fitting:
        scope = "settings that do not all have that very loss" if name in of_losses else task
        raise DTreeError(
            f"The metric {name} does not apply to {scope}.",
            f"Use one of {listing(fitting)}.",
            kind="setting",
        )
    if name == "cost" and not _share_costs(candidates):
        raise DTreeError(
            "Settings with different costs cannot be compared by cost.",
            "Choose another metric, or tune with one set of costs.",
            kind="setting",
        )
    metric_names.check_metric_label(name, metric_label)
    return name


def _share_costs(candidates: Sequence[Settings]) -> bool:
    return all(each.costs == candidates[0].costs for each in candidates)


def _usual_metric(candidates: Sequence[Settings]) -> str:
    losses = {each.loss_name for each in candidates}
    if "quantile" in losses:
        raise DTreeError(
            "These settings predict different things, and the usual metric would favour the mean.",
            "Tune one quantile at a time, or name a metric anyway.",
            kind="setting",
        )
    if candidates[0].costs and _share_costs(candidates):
        return "cost"
    return "mae" if losses == {"absolute"} else metric_names.OF_TASK[candidates[0].task][0]


class Search(NamedTuple):
    tried: list[dict[str, Any]]  # the values that set the candidates apart
    candidates: Sequence[Settings]
    folds: int
    metric: str
    metric_label: Any = None  # the one class that the metric is about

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
        labels, key = trainings[0].table.roles.labels, self.metric
        if self.metric_label is not None:
            class_position(labels[0], self.metric_label, "metricLabel")  # before any tree is grown
            key = "per_class"
        for total, of_folds in validation.fold_figures(
            trainings, self.folds, [key], ranks=self.metric in metric_names.OF_PROBABILITIES
        ):
            score, *each = (
                read_metric(figures, self.metric, labels[0], self.metric_label)
                for figures in (total.figures(labels), *of_folds)
            )
            defined = [figure for figure in each if figure is not None]
            spread = statistics.pstdev(defined) if defined else np.nan
            yield np.nan if score is None else score, spread

    def _scores(self, found: dict[int, tuple[float, float]]) -> Scores:
        scores, spreads = np.array([found[at] for at in range(len(found))]).T
        if np.isnan(scores).all():
            raise DTreeError(
                f"The rows leave {self.metric} undefined, as a label of one value does.",
                "Check the label, or choose another metric.",
            )
        losses = pd.Series(-scores if metric_names.is_larger_better(self.metric) else scores)
        ranks = losses.rank(method="min", na_option="bottom").astype(int).tolist()
        return Scores(self.tried, self.metric, self.folds, scores.tolist(), spreads.tolist(), ranks)
