"""Selects the rules that, with the cases that their vote gets wrong, take the fewest bits."""

import math
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.jit import inlined, kernel, lowest_bit
from dtree_spark.learn.ensembles.rule_sets import bits
from dtree_spark.learn.ensembles.rule_sets.sample import WORD, Sample
from dtree_spark.learn.ensembles.rule_sets.simplifying import BIT_PRICE, Pool

_WHOLE_VOTE = 1 << 18  # votes are integers, so that one can be taken back exactly
_DEFAULTS_TRIED = 2
_NOBODY = -1
_ONE = np.uint64(1)


class _Poll(NamedTuple):
    """The votes of the chosen rules on each row of the sample."""

    covers: np.ndarray
    targets: np.ndarray
    changes: np.ndarray  # each rule's vote; negative once it is chosen
    labels: np.ndarray
    cases: np.ndarray
    votes: np.ndarray  # [row, class]
    winners: np.ndarray
    uncovered: np.ndarray  # by class, the error of a case that no rule covers


def select(pool: Pool, sample: Sample) -> list[int]:
    """The best of several hill climbs, with each of the commonest classes as the first default.

    A climb from no rules tends to find fewer, but stalls where each alone hardly beats chance. One
    from a greedy cover of the rows does not.
    """
    if not pool.rules:
        return []
    defaults = np.argsort(-sample.class_cases, kind="stable")[:_DEFAULTS_TRIED]
    starts = product(defaults.tolist(), (False, True))
    return min(_Climb(pool, sample).run(*start) for start in starts)[1]


class _Climb:
    def __init__(self, pool: Pool, sample: Sample) -> None:
        self._pool, self._total = pool, float(sample.class_cases.sum())
        self._rivals = max(1, int(np.count_nonzero(sample.class_cases)) - 1)
        classes = len(sample.class_cases)
        self._poll = _Poll(
            pool.covers,
            np.array([rule.target for rule in pool.rules]),
            np.ceil(pool.confidences * _WHOLE_VOTE).astype(np.int32),
            sample.labels,
            sample.cases,
            np.zeros((len(sample.labels), classes), np.int32),
            np.full(len(sample.labels), _NOBODY, np.int32),
            np.full(classes, 0.5),  # so that a rule helps if it is right more often than wrong
        )
        self._count, self._errors = 0, self._total / 2

    def run(self, default: int, from_cover: bool) -> tuple[float, list[int]]:
        """The bits at the end, and the chosen rules."""
        poll = self._poll
        for rule in np.argsort(-self._pool.confidences, kind="stable").tolist():
            if from_cover and _toggle(poll, rule, False) < 0:
                self._switch(rule)
        self._set_default(default)
        while self._improve() or self._set_default(self._best_default()):
            pass
        chosen = np.flatnonzero(poll.changes < 0)
        stating = math.fsum(self._pool.bits[chosen]) - bits.of_order(len(chosen))
        return BIT_PRICE * stating + self._error_bits(self._errors), chosen.tolist()

    def _improve(self) -> bool:
        """Adds or removes each rule that saves bits, the best first, if it still does by then."""
        savings = np.array([self._saving(rule) for rule in range(len(self._pool.rules))])
        promising = np.argsort(-savings, kind="stable")[: np.count_nonzero(savings > 0)]
        for rule in promising.tolist():
            if self._saving(rule) > 0:
                self._switch(rule)
        return len(promising) > 0

    def _saving(self, rule: int) -> float:
        errors, length = self._errors + _toggle(self._poll, rule, False), self._pool.bits.item(rule)
        if self._poll.changes[rule] < 0:
            stating = math.log2(self._count) - length
        else:
            stating = length - math.log2(self._count + 1)
        naming = self._error_bits(errors) - self._error_bits(self._errors)
        return -(BIT_PRICE * stating + naming) - 1e-6  # so that rounding cannot make it circle

    def _switch(self, rule: int) -> None:
        self._count += 1 if self._poll.changes[rule] > 0 else -1
        self._errors += _toggle(self._poll, rule, True)
        self._poll.changes[rule] *= -1

    def _best_default(self) -> int:
        poll = self._poll
        left = np.bincount(poll.labels, poll.cases * (poll.winners == _NOBODY), len(poll.uncovered))
        present = int(poll.uncovered.argmin())
        return int(left.argmax()) if left.max() > left[present] else present

    def _set_default(self, default: int) -> bool:
        """Returns whether that saves errors."""
        poll, before = self._poll, self._errors
        poll.uncovered[:] = np.arange(len(poll.uncovered)) != default
        predicted = np.where(poll.winners == _NOBODY, default, poll.winners)
        self._errors = float(poll.cases[predicted != poll.labels].sum())
        return self._errors < before

    def _error_bits(self, errors: float) -> float:
        """That name the wrong cases and their classes. Worse than chance saves nothing."""
        errors = min(errors, self._total * self._rivals / (self._rivals + 1))
        return bits.of_choice(errors, self._total - errors) + errors * math.log2(self._rivals)


@kernel
def _toggle(poll: _Poll, rule: int, is_final: bool) -> float:
    """The errors that adding or removing a rule adds. Only if `is_final` do the votes change."""
    target, change, added = poll.targets[rule], poll.changes[rule], 0.0
    for word in range(poll.covers.shape[1]):
        rows = poll.covers[rule, word]
        while rows:
            row = word * WORD + np.int64(lowest_bit(rows))
            rows &= rows - _ONE
            before = np.int64(poll.winners[row])
            after = before
            if (before == target) == (change < 0):  # else the winner only gets further ahead
                after = _winner(poll, row, target, change)
            if after != before:
                added += poll.cases[row] * (_error(poll, row, after) - _error(poll, row, before))
            if is_final:
                poll.votes[row, target] += change
                poll.winners[row] = after
    return added


@inlined
def _winner(poll: _Poll, row: Any, target: int, change: int) -> Any:
    """Once the votes of `target` have changed. The first class wins a tie, as in the decision."""
    winner, most = _NOBODY, 0
    for rival in range(poll.votes.shape[1]):
        votes = poll.votes[row, rival] + change * (rival == target)
        if votes > most:
            winner, most = rival, votes
    return winner


@inlined
def _error(poll: _Poll, row: Any, winner: Any) -> float:
    label = poll.labels[row]
    return poll.uncovered[label] if winner == _NOBODY else 1.0 * (winner != label)
