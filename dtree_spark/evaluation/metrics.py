"""How well answers match labels, from small sums that merge alike in any order."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.common.exact_sums import Totals
from dtree_spark.common.metrics import ClassTotals, ErrorSums, accuracy
from dtree_spark.data.binning.blocks import runs
from dtree_spark.data.source import check_weights
from dtree_spark.model.columns import UNSEEN, Column
from dtree_spark.model.model import Model
from dtree_spark.views import words

UNSEEN_CLASS = "(unseen)"  # stands for every label that the model does not know
RATES = ("precision", "recall", "f1", "auc")  # which each class has too
# The figures that models can be compared by. A task's first is its default.
OF_TASK = {"classification": ("accuracy", "kappa", *RATES), "regression": ("rmse", "mae", "r2")}
METRICS = tuple(name for names in OF_TASK.values() for name in names)
_NUMBERS_AT_ONCE = 1 << 18
_MOST_RANKS = 1 << 18  # of all classes together; past that, close probabilities share a rank
_RANKS_PER_CLASS = 256  # but with very many classes, there are at least so many for each
_RANK_BITS = 48


def known_metric(metric: Any) -> str:
    if (name := str(metric).lower()) not in METRICS:
        raise DTreeError(f"There is no metric {name!r}.", suggestion(name, METRICS))
    return name


def is_larger_better(metric: str) -> bool:
    return metric not in ("rmse", "mae")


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


class _Ranks(NamedTuple):
    """The weight by class, by rank of that class's probability, and by whether the row is of it.

    Ranks lose the fewest low bits that leave few enough of them. Since fewer rows never need to
    lose more, the result is the same in whatever parts the rows were counted.
    """

    totals: Totals
    lost_bits: int

    @staticmethod
    def of(shares: np.ndarray, truth: np.ndarray, weights: np.ndarray, lost_bits: int) -> _Ranks:
        rows, classes = np.nonzero(shares > 0)  # the weight at 0 follows from the class's total
        present = shares[rows, classes].clip(max=1)
        # A double's bits ascend with it, in finer steps near 0; mirrored, also near 1.
        nearer = np.minimum(present, 1 - present).view(np.int64)
        bits = np.where(present > 0.5, 2 * np.float64(0.5).view(np.int64) - nearer, nearer)
        ranks = bits >> (63 - _RANK_BITS + lost_bits) << lost_bits
        keys = (classes << _RANK_BITS | ranks) << 1 | (classes == truth.take(rows))
        return _Ranks(Totals.of(keys, weights.take(rows)), lost_bits)

    def merge(self, other: _Ranks, classes: int) -> _Ranks:
        lost = max(self.lost_bits, other.lost_bits)
        ranks = _Ranks(self._drop_bits(lost).totals.merge(other._drop_bits(lost).totals), lost)
        while len(ranks.totals.keys) > max(_MOST_RANKS, _RANKS_PER_CLASS * classes):
            ranks = ranks._drop_bits(ranks.lost_bits + 4)
        return ranks

    def areas(self, actual: np.ndarray, total: float) -> list[float | None]:
        """Each class's area under the ROC curve, against all other rows. A tie counts half."""
        keys, weights = self.totals.read()
        bounds = (keys >> (_RANK_BITS + 1)).searchsorted(np.arange(len(actual) + 1))
        areas: list[float | None] = []
        for own, start, stop in zip(actual.tolist(), bounds, bounds[1:], strict=False):
            if not 0 < own < total:
                areas.append(None)
                continue
            rank = np.unique(keys[start:stop] >> 1, return_inverse=True)[1] + 1
            is_own = keys[start:stop] & 1
            hits = np.bincount(rank, weights[start:stop] * is_own / own, 1) * 1.0
            others = np.bincount(rank, weights[start:stop] * (1 - is_own) / (total - own), 1) * 1.0
            hits[0], others[0] = 1 - hits.sum(), 1 - others.sum()
            areas.append(float((hits * (others.cumsum() - others / 2)).sum().clip(0, 1)))
        return areas

    def _drop_bits(self, bits: int) -> _Ranks:
        if bits == self.lost_bits:
            return self
        return _Ranks(self.totals.rekey(self.totals.keys & (-2 << bits | 1)), bits)


class _ClassSums:
    def __init__(self, label: Column) -> None:
        self.count = len(label.categories or ())  # which is also the position of UNSEEN_CLASS
        self.pairs = Totals.of(np.empty(0, np.int64), np.empty(0))
        self.ranks = _Ranks(self.pairs, 0)

    def add(self, outcome: Outcome) -> None:
        truth, predicted = (
            np.where(codes == UNSEEN, self.count, codes - 1).astype(np.int64)
            for codes in (outcome.truth, outcome.predicted)
        )
        pairs = Totals.of(truth * (self.count + 1) + predicted, outcome.weights)
        ranks = _Ranks.of(outcome.shares, truth, outcome.weights, self.ranks.lost_bits)
        self.pairs, self.ranks = self.pairs.merge(pairs), self.ranks.merge(ranks, self.count)

    def merge(self, other: _ClassSums) -> None:
        self.pairs = self.pairs.merge(other.pairs)
        self.ranks = self.ranks.merge(other.ranks, self.count)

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
        areas = np.array(self.ranks.areas(actual, total), float)
        areas[self.count :] = np.nan
        per_class = [
            {"class": name}
            | {
                key: None if np.isnan(of[at]) else of.item(at)
                for key, of in (rates | {"auc": areas}).items()
            }
            | {"support": _plain(actual[at])}
            for at, name in enumerate(names)
        ]
        known = ~np.isnan(areas)
        confusion: list[list[float]] = [[0] * len(names) for _ in names]
        for row, column, weight in zip(truth, guess, weights, strict=True):
            confusion[row][column] = _plain(weight)
        return {
            "accuracy": right,
            "kappa": float((right - chance) / (1 - chance)) if chance < 1 else None,
            **{name: totals.average(of) for name, of in rates.items()},
            "auc": float(np.average(areas[known], weights=actual[known])) if known.any() else None,
            "per_class": per_class,
            "classes": names,
            "confusion": confusion,
        }


class _ErrorSums:
    def __init__(self, label: Column) -> None:
        self.name, self.sums = label.name, ErrorSums()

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

    def merge(self, other: _ErrorSums) -> None:
        self.sums = self.sums.merge(other.sums)

    def figures(self, label: Column) -> dict[str, Any]:
        return {"rmse": self.sums.rmse, "mae": self.sums.mae, "r2": self.sums.r2}


class Sums:
    """A row counts if it has every label and some weight, as in training."""

    def __init__(self, labels: Sequence[Column], batches: Iterable[list[Outcome]] = ()) -> None:
        self.rows = self.unlabelled = self.unseen = 0
        self._parts: list[Any] = [
            (_ErrorSums if label.categories is None else _ClassSums)(label) for label in labels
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
