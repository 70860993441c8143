"""Tests a model on other rows than its own: those of a table, a share or each fold in turn."""

import contextlib
import itertools
import logging
import numbers
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from dtree_spark.common import progress
from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.common.threads import in_threads
from dtree_spark.data.binning.blocks import Block, runs
from dtree_spark.data.draws import ALL, Fold, Part, Share
from dtree_spark.evaluation.metric_names import Yardstick
from dtree_spark.evaluation.metrics import Outcome, Sums, outcomes
from dtree_spark.learn.fit import Training, families, sharing_trees
from dtree_spark.learn.growing.cutting import CuttingTrainer, Grown
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
from dtree_spark.views import words
from dtree_spark.views.results.evaluation import Evaluation

log = logging.getLogger("dtree_spark")
_MOST_FOLDS = 1000
_FOLDS_AT_ONCE = 10  # whose trees share passes
_ANSWERS_AT_ONCE = 1 << 20
_TESTED_BYTES = 32 << 20  # of held-out rows, which one model after another scores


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
    return _of_sums(sums, model.labels, "Tested on a table", weight)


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
    return _evaluation(training, method, _held_out_sums([training], held)[0])


def by_folds(training: Training, count: int) -> Evaluation:
    """The figures are those of all folds' answers together."""
    [(total, each)] = fold_figures([training], count, ("rows", "accuracy", "rmse"))
    result = _evaluation(training, f"{len(each):,}-fold cross-validation", total)
    result["folds"] = each
    return result


def fold_figures(
    trainings: Sequence[Training], count: int, keys: Sequence[str], ranks: bool = True
) -> list[tuple[Sums, list[dict[str, Any]]]]:
    """For each training of one table, the sums of all folds, and some figures of each fold.

    Without `ranks`, which take most of the time of scoring, nothing judges the probabilities.
    """
    folds, labels = _folds(trainings[0], count), trainings[0].table.roles.labels
    results = [
        (Sums(labels, (), _yardstick(each)), [dict[str, Any]() for _ in folds])
        for each in trainings
    ]
    lock = threading.Lock()

    def test(job: tuple[list[int], tuple[int, ...]]) -> None:
        members, numbers = job
        family, grown = [trainings[at] for at in members], None
        if len(numbers) > 1:
            grown = _grow_together(family[0], [folds[number] for number in numbers])
        for number in numbers:
            progress.report(f"Fold {number + 1:,} of {len(folds):,}", number, len(folds))
            tested = _held_out_sums([*sharing_trees(family, grown)], folds[number], ranks)
            for at, sums in zip(members, tested, strict=True):
                (total, each), figures = results[at], sums.figures(labels)
                each[number] = {key: figures[key] for key in keys if key in figures}
                with lock:
                    total.merge(sums)

    jobs = [
        (members, numbers)
        for members in families(trainings)
        for numbers in itertools.batched(
            range(len(folds)), _folds_at_once(trainings[members[0]]), strict=False
        )
    ]
    in_threads(test, jobs, trainings[0].at_once)
    return results


def _folds_at_once(training: Training) -> int:
    """On Spark they share passes, if each fold's model is one tree of all its rows."""
    table, settings = training.table, training.settings
    is_plain = not (settings.record.bagged or settings.record.boosted or settings.holds_out())
    return _FOLDS_AT_ONCE if is_plain and not table.is_local else 1


def _grow_together(training: Training, folds: Sequence[Fold]) -> Grown:
    grown: Grown = {}
    CuttingTrainer.around(training.trainer, grown).grow([f.other for f in folds], same_seed=True)
    return grown


def _folds(training: Training, count: int) -> list[Fold]:
    """Those that hold any rows."""
    folds = [Fold(ALL, True, count, index) for index in range(count)]
    folds = [fold for fold, rows in zip(folds, _sizes(training, folds), strict=True) if rows]
    if len(folds) < count:
        if len(folds) < 2 or not training.table.roles.group:
            raise DTreeError(
                f"{count:,} folds are too many for {_extent(training)}.",
                "Ask for fewer folds, or give more of them.",
            )
        log.warning(f"The groups fill only {len(folds):,} of {count:,} folds")
    return folds


def _held_out_sums(family: Sequence[Training], held: Part, ranks: bool = True) -> list[Sums]:
    """Single trees are tested in one pass. Forests are too large to be held together."""
    if len(family) > 1 and family[0].settings.record.bagged:
        return [_held_out_sums([member], held, ranks)[0] for member in family]
    table, scorers = family[0].table, [each.scorer(each.grow(held.other)) for each in family]
    labels, step = table.roles.labels, 1 + _ANSWERS_AT_ONCE // scorers[0].model.outputs[-1].stop
    yardsticks = list(map(_yardstick, family))

    def score(scorer: Scorer, part: Block) -> list[Outcome]:
        truths = part.labels.T + 1.0 if scorer.model.is_classifier else part.labels.T
        made = outcomes(scorer.model, scorer.answers(part.codes), truths, part.weights)
        return made if ranks else [each._replace(shares=each.shares[:, :0]) for each in made]

    def held_rows(blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            rows = held.rows(block)
            for start in range(0, len(rows), step):
                yield block.take(rows[start : start + step])

    def test(blocks: Iterator[Block]) -> Iterator[tuple[int, Sums]]:
        for run in runs(held_rows(blocks), lambda part: part.codes.nbytes, _TESTED_BYTES):
            for at, scorer in enumerate(scorers):
                yield at, Sums(labels, (score(scorer, part) for part in run), yardsticks[at])

    table.blocks.describe("testing on the held-out rows")
    totals = table.aggregate(test, Sums.merge, len(scorers))
    return [totals[at] for at in range(len(scorers))]


def _yardstick(training: Training) -> Yardstick:
    return Yardstick.of(training.settings.for_file(), training.decision.costs)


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
    return _of_sums(sums, roles.labels, method, roles.weight)


def _of_sums(sums: Sums, labels: Sequence[Column], method: str, weight: str | None) -> Evaluation:
    method += f", with rows weighted by {weight!r}." if weight else "."
    return Evaluation({"method": method} | sums.figures(labels), sums.curves(labels))
