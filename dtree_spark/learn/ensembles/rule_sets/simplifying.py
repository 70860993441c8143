"""Drops the conditions that a rule does not need, and the rules that are not worth stating."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.jit import kernel, lowest_bit
from dtree_spark.data.binning.bins import MISSING, Bins
from dtree_spark.learn.ensembles.rule_sets import bits
from dtree_spark.learn.ensembles.rule_sets.candidates import Candidate
from dtree_spark.learn.ensembles.rule_sets.sample import WORD, Sample
from dtree_spark.views.conditions import Condition

BIT_PRICE = 0.23  # many wordings of a rule cover the same rows, so its bits count only in part
_CONDITION_PRICE = 0.5  # the share of its bits that a condition must save
_PLAIN_BITS = 24  # up to which a condition is no long list
_LEAST_LIFT = 0.95
_ONE = np.uint64(1)


class Pool(NamedTuple):
    """The simplified rules, from which a set is selected."""

    rules: list[Candidate]
    covers: np.ndarray  # [rule, word], with a bit for each row of the sample
    confidences: np.ndarray
    bits: np.ndarray  # that state each rule and its vote


def confidence(right: Any, covered: Any) -> Any:
    """Laplace's estimate, from cases."""
    return (right + 1) / (covered + 2)


class Simplifier:
    def __init__(self, paths: Sequence[Candidate], sample: Sample, bins: Bins) -> None:
        self._sample, self._total = sample, float(sample.class_cases.sum())
        distinct = dict.fromkeys(each for path in paths for each in path.conditions)
        self._conditions = sorted(distinct, key=lambda each: each.feature)
        numbers = {each: at for at, each in enumerate(self._conditions)}
        self._paths = [([numbers[each] for each in way], target) for way, target in paths]
        self._passes = _passing_rows(self._conditions, sample, bins)
        sizes, naming = bins.sizes, math.log2(bins.width)
        self._bits = [naming + bits.of_value(each, sizes[each.feature] - 1) for each in numbers]

    def simplify_all(self) -> Pool:
        met: set[tuple[frozenset[int], int]] = set()
        rules, covers, confidences, lengths = [], [], [], []
        for kept, target in self._paths:
            if found := self._simplify(list(kept), target, met):
                numbers, cover, estimate = found
                rules.append(Candidate(tuple(self._conditions[at] for at in numbers), target))
                covers.append(cover)
                confidences.append(estimate)
                lengths.append(self._charged_bits(numbers))
        stacked = np.array(covers, np.uint64).reshape(len(rules), self._passes.shape[1])
        return Pool(rules, stacked, np.array(confidences), np.array(lengths))

    def _simplify(
        self, kept: list[int], target: int, met: set[tuple[frozenset[int], int]]
    ) -> tuple[list[int], np.ndarray, float] | None:
        """None if the rule is not worth stating, or if it comes to one that was `met` before."""
        sample, cover = self._sample, np.empty(self._passes.shape[1], np.uint64)
        of_class = sample.class_cases.item(target)
        while (key := (frozenset(kept), target)) not in met:
            met.add(key)
            cases = np.zeros((len(kept) + 1, 2))
            _tally(self._passes, np.array(kept), sample.labels, sample.cases, target, cover, cases)
            cases[:-1] += cases[-1]  # now those of the rule without each condition, and with all
            estimates = confidence(cases[:, 1], cases.sum(axis=1))
            weakest = int(estimates[:-1].argmax())
            own, wider = cases[-1].tolist(), cases[weakest].tolist()
            saved = bits.saved(own, [self._total - of_class, of_class])
            repays = saved >= BIT_PRICE * self._rule_bits(kept)
            is_needed = (
                estimates[weakest] < estimates[-1]
                and bits.saved(own, wider) > _CONDITION_PRICE * self._bits[kept[weakest]]
            )
            if len(kept) == 1 or (repays and is_needed):
                lifts = estimates[-1] >= _LEAST_LIFT * of_class / self._total
                return (kept, cover, estimates[-1]) if repays and lifts else None
            del kept[weakest]
        return None

    def _charged_bits(self, kept: list[int]) -> float:
        """With the vote. A long list of categories can memorise rows, so it pays in full."""
        excess = math.fsum(max(0, self._bits[at] - _PLAIN_BITS) for at in kept)
        return self._rule_bits(kept) + math.log2(1 + self._total) + excess * (1 / BIT_PRICE - 1)

    def _rule_bits(self, kept: list[int]) -> float:
        """The order of the conditions says nothing."""
        return max(1.0, math.fsum(self._bits[at] for at in kept) - bits.of_order(len(kept)))


def _passing_rows(conditions: list[Condition], sample: Sample, bins: Bins) -> np.ndarray:
    """For each condition, a bit for each row. Those of one feature lie together."""
    features = np.array([each.feature for each in conditions], np.int64)
    lows, highs = (
        bins.last_codes(features, np.array(bounds, float))
        for bounds in (
            [-math.inf if each.above is None else each.above for each in conditions],
            [each.up_to for each in conditions],
        )
    )
    passes = np.zeros((len(conditions), len(sample.labels) // 8), np.uint8)
    for feature, numbers in groupby(range(len(conditions)), features.item):
        codes = np.ascontiguousarray(sample.codes.column(feature))
        for at in numbers:
            if bins.categorical[feature]:
                meets = np.isin(codes, conditions[at].codes, invert=conditions[at].negated)
                meets &= codes != MISSING
            else:
                meets = (codes > int(lows[at])) & (codes <= int(highs[at]))
            packed = np.packbits(meets, bitorder="little")
            passes[at, : len(packed)] = packed
    return passes.view("<u8")


@kernel
def _tally(
    passes: np.ndarray,
    kept: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    target: int,
    cover: np.ndarray,
    cases: np.ndarray,
) -> None:
    """The wrong and the right cases that fail only each condition and, last, that fail none."""
    for word in range(len(cover)):
        once = twice = np.uint64(0)
        for condition in kept:
            twice |= once & ~passes[condition, word]
            once |= ~passes[condition, word]
        cover[word] = ~once
        for place in range(len(kept) + 1):
            rows: Any = ~passes[kept[place], word] & ~twice if place < len(kept) else ~once
            while rows:
                row = word * WORD + np.int64(lowest_bit(rows))
                cases[place, np.int64(labels[row] == target)] += weights[row]
                rows &= rows - _ONE
