"""What each feature adds to a model's answer for a row: the SHAP values of its trees, added up.

A *target* is a column of the answers. For summed trees, its score before the link is explained.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import in_threads
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.model.shapley import Game

_ROWS_PER_THREAD = 128


class _Sum(NamedTuple):
    """A target's figure is `(start + the sum of the trees' terms) / divisor`."""

    trees: list[int]
    start: float
    divisor: float


def require_additive(model: Model) -> None:
    if model.is_rule_set:
        raise DTreeError(
            "A rule set's answer is not a sum over its rules, so it has no contributions.",
            "Use explain or reasonsCol, which give the rules that cover a row.",
            kind="setting",
        )
    if len(first := model.trees[0]) > 1 and not first.weight[0] > 0:
        raise DTreeError(
            "Contributions need the training rows' counts, which pyspark.mllib's format omits.",
            "Train the model again, and save it with predictor.save.",
            kind="setting",
        )


def base_value(scorer: Scorer, target: int) -> float:
    """The figure of a row of which nothing is known."""
    whole = _sum_of(scorer.model, target)
    column = 0 if scorer.model.aggregation.kind == "sum" else target
    terms = (game.expected[column] for game in _games(scorer, whole))
    return math.fsum([whole.start, *terms]) / whole.divisor


def contributions(
    scorer: Scorer, cells: FeatureMatrix, targets: np.ndarray, threads: int = 1
) -> np.ndarray:
    """[row, used feature], each row's to its own target."""
    is_summed = scorer.model.aggregation.kind == "sum"
    players = scorer.encoder.kept.searchsorted(scorer.encoder.used)
    found = np.empty((cells.height, len(players)))

    def fill(rows: np.ndarray) -> None:
        whole = _sum_of(scorer.model, targets[rows[0]])
        columns = np.zeros(len(rows), np.int64) if is_summed else targets[rows].astype(np.int64)
        amounts = np.zeros((len(players), len(rows)))
        for game in _games(scorer, whole):
            game.add_contributions(cells, rows, columns, players, amounts)
        found[rows] = amounts.T / whole.divisor + 0.0  # no negative zeros

    groups = targets if is_summed else np.zeros_like(targets)  # of rows that need the same trees
    parts = []
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        parts += np.array_split(rows, max(1, min(threads, len(rows) // _ROWS_PER_THREAD)))
    in_threads(fill, parts, threads if cells.height > _ROWS_PER_THREAD else 1)
    return found


def _sum_of(model: Model, target: int) -> _Sum:
    aggregation, count = model.aggregation, len(model.trees)
    if aggregation.kind != "sum":
        return _Sum(list(range(count)), 0.0, aggregation.divisor(count))
    starts = aggregation.base_score or (0.0,)
    if len(starts) < model.outputs[-1].stop:  # two classes share the second's score
        return _Sum(list(range(count)), starts[0], 1 if target else -1)
    own = [tree for tree in range(count) if aggregation.score_of(tree) == target]
    return _Sum(own, starts[target], 1)


def _games(scorer: Scorer, whole: _Sum) -> Iterator[Game]:
    return (Game.of(*scorer.member(tree)) for tree in whole.trees)
