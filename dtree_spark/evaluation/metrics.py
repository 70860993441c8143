"""How well answers match labels, from small sums that merge alike in any order."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.exact_sums import Totals, exact_sum
from dtree_spark.common.metrics import ClassTotals, ErrorSums, accuracy
from dtree_spark.common.ranking import Ranking
from dtree_spark.data.binning.blocks import runs
from dtree_spark.data.source import check_weights
from dtree_spark.evaluation.metric_names import PLAIN, Yardstick
from dtree_spark.evaluation.ranks import Ranks
from dtree_spark.model.columns import UNSEEN, Column
from dtree_spark.model.model import Model
from dtree_spark.views import words
from dtree_spark.views.results.curves import Curves

UNSEEN_CLASS = "(unseen)"  # stands for every label that the model does not know
_NUMBERS_AT_ONCE = 1 << 18
_LEAST_PROBABILITY = np.finfo(np.float64).eps  # for the log loss, as in scikit-learn


class Outcome(NamedTuple):
    """What a model made of some rows, for one label."""

    truth: np.ndarray  # as `Column.encode` gives it
    predicted: np.ndarray  # likewise
    shares: np.ndarray  # [row, class]; without columns if there are no probabilities
    weights: np.ndarray

    @staticmethod
    def join(*parts: Outcome) -> Outcome:
        return Outcome(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> Outcome:
        return Outcome(*(array.take(rows, axis=0) for array in self))


def outcomes(
    model: Model, answers: np.ndarray, truths: Iterable[np.ndarray], weights: np.ndarray | None
) -> list[Outcome]:
    """One for each of the model's labels."""
    weights = np.ones(len(answers)) if weights is None else weights
    return [
        Outcome(truth, model.decide(answers, at) + 1.0, answers[:, model.outputs[at]], weights)
        if model.is_classifier
        else Outcome(truth, answers[:, at], answers[:, :0], weights)
        for at, truth in enumerate(truths)
    ]


class _ClassSums:
    def __init__(self, label: Column, yardstick: Yardstick) -> None:
        self.count = len(label.categories or ())  # which is also the position of UNSEEN_CLASS
        self.costs = yardstick.costs
        self.pairs = Totals.of(np.empty(0, np.int64), np.empty(0))
        self.ranks = Ranks(self.pairs, 0)
        self.losses: dict[str, Fraction] = {}

    def add(self, outcome: Outcome) -> None:
        truth, predicted = (
            np.where(codes == UNSEEN, self.count, codes - 1).astype(np.int64)
            for codes in (outcome.truth, outcome.predicted)
        )
        pairs = Totals.of(truth * (self.count + 1) + predicted, outcome.weights)
        ranks = Ranks.of(outcome.shares, truth, outcome.weights, self.ranks.lost_bits)
        self.pairs, self.ranks = self.pairs.merge(pairs), self.ranks.merge(ranks, self.count)
        if outcome.shares.size:
            losses = _probability_losses(outcome.shares, truth).items()
            self._add_losses({name: exact_sum(each * outcome.weights) for name, each in losses})

    def merge(self, other: _ClassSums) -> None:
        self.pairs = self.pairs.merge(other.pairs)
        self.ranks = self.ranks.merge(other.ranks, self.count)
        self._add_losses(other.losses)

    def rankings(self) -> list[Ranking]:
        keys, weights = self.pairs.read()
        actual = np.bincount(keys // (self.count + 1), weights, self.count)
        return list(self.ranks.rankings(actual[: self.count], actual.sum()))

    def figures(self, label: Column) -> dict[str, Any]:
        keys, weights = self.pairs.read()
        truth, guess = np.divmod(keys, self.count + 1)
        names = words.category_texts(label)
        names += [UNSEEN_CLASS] * bool(max(truth.max(), guess.max()) == self.count)
        totals = ClassTotals.of(truth, guess, weights, len(names))
        actual, total = totals.actual, totals.actual.sum()
        right = accuracy(truth == guess, weights)
        chance = (actual / total * (totals.predicted / total)).sum()
        rates = {"precision": totals.precision, "recall": totals.recall, "f1": totals.f_measure()}
        areas = {name: np.full(len(names), np.nan) for name in ("auc", "average_precision")}
        for at, ranking in enumerate(self.rankings() if self.losses else ()):
            areas["auc"][at], areas["average_precision"][at] = (
                ranking.auc,
                ranking.average_precision,
            )
        per_class = [
            {"class": name}
            | {
                key: None if np.isnan(of[at]) else of.item(at)
                for key, of in (rates | areas).items()
            }
            | {"support": _plain(actual[at])}
            for at, name in enumerate(names)
        ]
        averages = {name: _defined_mean(of, actual) for name, of in areas.items()}
        if self.count == 2:
            averages["average_precision"] = _defined_mean(areas["average_precision"][1:2], None)
        confusion: list[list[float]] = [[0] * len(names) for _ in names]
        for row, column, weight in zip(truth, guess, weights, strict=True):
            confusion[row][column] = _plain(weight)
        return {
            "accuracy": right,
            "kappa": float((right - chance) / (1 - chance)) if chance < 1 else None,
            **{name: totals.average(of) for name, of in rates.items()},
            **averages,
            **{name: float(loss / Fraction(total)) for name, loss in self.losses.items()},
            "cost": float(np.average(self._charges(truth, guess), weights=weights)),
            **({"costs": list(map(list, self.costs))} if self.costs else {}),
            "per_class": per_class,
            "classes": names,
            "confusion": confusion,
        }

    def _add_losses(self, more: dict[str, Fraction]) -> None:
        self.losses |= {name: self.losses.get(name, 0) + loss for name, loss in more.items()}

    def _charges(self, truth: np.ndarray, guess: np.ndarray) -> np.ndarray:
        """Of cells of the confusion matrix. Like any error not listed, an unseen class costs 1."""
        if not self.costs:
            return truth != guess
        return np.pad(self.costs, (0, 1), constant_values=1)[truth, guess]


def _probability_losses(shares: np.ndarray, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Each row's. An unseen class has the probability 0."""
    classes = shares.shape[1]
    is_known = truth < classes
    cells = np.arange(len(truth)) * classes + truth * is_known
    errors = shares.flatten()  # row by row, so that each is summed in one order
    own = errors.take(cells) * is_known
    errors[cells] -= is_known
    squares = np.square(errors).reshape(-1, classes).sum(axis=1) + ~is_known
    return {
        "log_loss": -np.log(own.clip(_LEAST_PROBABILITY, 1)),
        "brier": squares / 2 if classes == 2 else squares,
    }


def _defined_mean(rates: np.ndarray, weights: np.ndarray | None) -> float | None:
    known = ~np.isnan(rates)
    weights = None if weights is None else weights[known]
    return float(np.average(rates[known], weights=weights)) if known.any() else None


class _ErrorSums:
    def __init__(self, label: Column, yardstick: Yardstick) -> None:
        self.name, self.yardstick, self.sums = label.name, yardstick, ErrorSums()
        self.loss, self.is_defined = Fraction(), True

    def add(self, outcome: Outcome) -> None:
        try:
            more = ErrorSums.of(outcome.truth, outcome.predicted, outcome.weights)
        except OverflowError:
            raise DTreeError(
                f"The label {self.name!r} holds a number that is infinite, or too large to square.",
                "Filter those rows out, or rescale it.",
                column=self.name,
            ) from None
        self.sums = self.sums.merge(more)
        if self.yardstick.loss_metric:
            losses = self._losses(outcome.truth, outcome.predicted) * outcome.weights
            self.is_defined &= bool(np.isfinite(losses).all())
            self.loss += exact_sum(losses) if self.is_defined else 0

    def merge(self, other: _ErrorSums) -> None:
        self.sums = self.sums.merge(other.sums)
        self.loss += other.loss
        self.is_defined &= other.is_defined

    def figures(self, label: Column) -> dict[str, Any]:
        figures = {"rmse": self.sums.rmse, "mae": self.sums.mae, "r2": self.sums.r2}
        if name := self.yardstick.loss_metric:
            figures[name] = float(self.loss / self.sums.weight) if self.is_defined else None
        return figures

    def _losses(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        errors = truth - predicted
        if self.yardstick.loss_metric == "pinball":
            return errors * (self.yardstick.quantile - (errors < 0))
        with np.errstate(all="ignore"):  # a negative count leaves the deviance undefined
            return 2 * (truth * np.log(np.where(truth == 0, 1, truth / predicted)) - errors)


class Sums:
    """A row counts if it has every label and some weight, as in training."""

    def __init__(
        self,
        labels: Sequence[Column],
        batches: Iterable[list[Outcome]] = (),
        yardstick: Yardstick = PLAIN,
    ) -> None:
        self.rows = self.unlabelled = self.unseen = 0
        self._parts: list[Any] = [
            (_ErrorSums if label.categories is None else _ClassSums)(label, yardstick)
            for label in labels
        ]
        # Adding a batch costs as much as the sums are long, so small ones are added together.
        for run in runs(batches, _numbers_in, _NUMBERS_AT_ONCE):
            self._add(list(map(Outcome.join, *run, strict=True)))

    def merge(self, other: Sums) -> Sums:
        """This one, with the other added to it."""
        self.rows += other.rows
        self.unlabelled += other.unlabelled
        self.unseen += other.unseen
        for part, others in zip(self._parts, other._parts, strict=True):
            part.merge(others)
        return self

    def figures(self, labels: Sequence[Column]) -> dict[str, Any]:
        """Those of the first label, with any others' under `other_labels`."""
        if not self.rows:
            raise DTreeError(
                f"No row has a value in {labels[0].name!r} and a weight above 0.",
                "Give labelled rows to test on.",
            )
        first, *others = (
            {"label": label.name} | part.figures(label)
            for label, part in zip(labels, self._parts, strict=True)
        )
        counts = {"rows": self.rows, "unlabelled_rows": self.unlabelled}
        return counts | first | ({"other_labels": others} if others else {})

    def curves(self, labels: Sequence[Column]) -> Curves | None:
        """Those of the first label, if it has classes."""
        part = self._parts[0]
        is_of_classes = isinstance(part, _ClassSums)
        return Curves(labels[0], part.rankings(), part.costs) if is_of_classes else None

    def _add(self, batch: list[Outcome]) -> None:
        weights = batch[0].weights
        labelled = ~np.any([np.isnan(outcome.truth) for outcome in batch], axis=0)
        kept = np.flatnonzero(labelled & (weights != 0))
        check_weights(weights[labelled])
        self.rows += len(kept)
        self.unlabelled += len(labelled) - int(labelled.sum())
        if isinstance(self._parts[0], _ClassSums):
            self.unseen += int((batch[0].truth.take(kept) == UNSEEN).sum())
        for part, outcome in zip(self._parts, batch, strict=True):
            part.add(outcome if len(kept) == len(weights) else outcome.take(kept))


def _numbers_in(batch: list[Outcome]) -> int:
    return max(batch[0].shares.size, 4 * len(batch[0].truth))


def _plain(weight: float) -> float:
    return int(weight) if weight.is_integer() and weight < 2**53 else float(weight)
