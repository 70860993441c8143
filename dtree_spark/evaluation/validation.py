"""Tests a model on other rows than its own: those of a table, a share or each fold in turn."""

import contextlib
import logging
import numbers
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.common.threads import in_threads
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import ALL, Fold, Part, Share
from dtree_spark.evaluation.metrics import Outcome, Sums, outcomes
from dtree_spark.learn.fit import Training
from dtree_spark.model.model import Model
from dtree_spark.views import words
from dtree_spark.views.evaluation import Evaluation

log = logging.getLogger("dtree_spark")
_MOST_FOLDS = 1000
_ANSWERS_AT_ONCE = 1 << 20


def of_test_table(model: Model, sums: Sums, weight: str | None) -> Evaluation:
    label = model.labels[0]
    if sums.unseen and sums.unseen == sums.rows:
        raise DTreeError(
            f"No value of {label.name!r} is a class that the model knows.",
            f"Spell them as in training: {listing(label.categories or ())}.",
        )
    if sums.unseen:
        rows = words.count_text(sums.unseen, "row")
        log.warning(f"Counted as wrong {rows} whose {label.name!r} is no class of the model")
    return Evaluation(method=_method("Tested on a table", weight), **sums.figures(model.labels))


def checked_folds(folds: Any) -> int:
    if not isinstance(folds, numbers.Integral) or not 2 <= int(folds) <= _MOST_FOLDS:
        raise DTreeError(
            f"There cannot be {folds!r} folds.",
            f"Give a whole number from 2 to {_MOST_FOLDS:,}.",
            value=folds,
        )
    return int(folds)


def checked_share(percent: Any) -> float:
    """The share of the rows to train on, from 66, "66%" or 0.66."""
    with contextlib.suppress(ValueError):
        number = float(str(percent).removesuffix("%"))
        if 0 < number < 100 and percent != 1:
            return number if number < 1 and "%" not in str(percent) else number / 100
    raise DTreeError(
        f"A split cannot train on {percent!r} of the rows.", "Give a percentage such as 66."
    )


def by_split(training: Training, share: float) -> Evaluation:
    held, table = Share(ALL, True, 1 - share), training.table
    if not 0 < _sizes(training, [held])[0] < table.rows:
        raise DTreeError(
            f"A {100 * share:g}% split of {_extent(training)} leaves one side empty.",
            "Give a percentage nearer to 50, or more of them.",
        )
    method = f"Trained on {100 * share:g}% of the rows and tested on the rest"
    return _evaluation(training, method, _held_out_sums(training, held))


def by_folds(training: Training, count: int) -> Evaluation:
    """The figures are those of all folds' answers together."""
    folds = [Fold(ALL, True, count, index) for index in range(count)]
    folds = [fold for fold, rows in zip(folds, _sizes(training, folds), strict=True) if rows]
    if len(folds) < count:
        if len(folds) < 2 or not training.table.roles.group:
            raise DTreeError(
                f"{count:,} folds are too many for {_extent(training)}.",
                "Ask for fewer folds, or give more of them.",
            )
        log.warning(f"The groups fill only {len(folds):,} of {count:,} folds")
    labels = training.table.roles.labels

    def test_fold(number: int) -> Sums:
        log.info(f"Fold {number + 1:,} of {len(folds):,}")
        return _held_out_sums(training, folds[number])

    # A tree's first levels and its pruning leave cores idle, which a second fold can use.
    at_once = 2 if training.table.is_local and not training.settings.record.bagged else 1
    total, each = Sums(labels), []
    for sums in in_threads(test_fold, range(len(folds)), min(at_once, training.table.threads)):
        figures = sums.figures(labels)
        each.append({key: figures[key] for key in ("rows", "accuracy", "rmse") if key in figures})
        total = total.merge(sums)
    result = _evaluation(training, f"{len(folds):,}-fold cross-validation", total)
    result["folds"] = each
    return result


def _held_out_sums(training: Training, held: Part) -> Sums:
    model, table = training.grow(held.other), training.table
    labels, step = model.labels, 1 + _ANSWERS_AT_ONCE // model.outputs[-1].stop
    scorer = training.scorer(model)

    def score(blocks: Iterator[Block]) -> Iterator[list[Outcome]]:
        for block in blocks:
            rows = held.rows(block)
            for start in range(0, len(rows), step):
                part = block.take(rows[start : start + step])
                truths = part.labels.T + 1.0 if model.is_classifier else part.labels.T
                yield outcomes(model, scorer.answers(part.codes), truths, part.weights)

    table.blocks.describe("testing on the held-out rows")
    return table.aggregate(lambda blocks: [(0, Sums(labels, score(blocks)))], Sums.merge)[0]


def _sizes(training: Training, parts: Sequence[Part]) -> np.ndarray:
    def count(blocks: Iterator[Block]) -> Iterator[tuple[int, np.ndarray]]:
        return ((0, np.array([len(part.rows(block)) for part in parts])) for block in blocks)

    training.table.blocks.describe("counting the held-out rows")
    return training.table.aggregate(count, np.add)[0]


def _extent(training: Training) -> str:
    group = training.table.roles.group
    return f"the groups in {group!r}" if group else words.count_text(training.table.rows, "row")


def _evaluation(training: Training, method: str, sums: Sums) -> Evaluation:
    roles, counts = training.table.roles, training.table.counts
    sums.unlabelled = counts.total - counts.labelled
    method += f", keeping each {roles.group!r} on one side" if roles.group else ""
    return Evaluation(method=_method(method, roles.weight), **sums.figures(roles.labels))


def _method(method: str, weight: str | None) -> str:
    return f"{method}, with rows weighted by {weight!r}." if weight else f"{method}."
