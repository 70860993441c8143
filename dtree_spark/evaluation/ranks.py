"""Counts rows by the rank of each class's probability, in bounded memory and in any order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dtree_spark.common.exact_sums import Totals
from dtree_spark.common.ranking import Ranking

_MOST_RANKS = 1 << 18  # of all classes together; past that, close probabilities share a rank
_RANKS_PER_CLASS = 256  # but with very many classes, there are at least so many for each
_RANK_BITS = 48
_HALF = np.float64(0.5).view(np.int64)
_ROUNDING = 1e-12  # of a sum of weights


class Ranks(NamedTuple):
    """The weight by class, by rank of that class's probability, and by whether the row is of it.

    Ranks lose the fewest low bits that leave few enough of them. Since fewer rows never need to
    lose more, the result is the same in whatever parts the rows were counted.
    """

    totals: Totals
    lost_bits: int

    @staticmethod
    def of(shares: np.ndarray, truth: np.ndarray, weights: np.ndarray, lost_bits: int) -> Ranks:
        rows, classes = np.nonzero(shares > 0)  # the weight at 0 follows from the class's total
        present = shares[rows, classes].clip(max=1)
        # A double's bits ascend with it, in finer steps near 0; mirrored, also near 1.
        nearer = np.minimum(present, 1 - present).view(np.int64)
        bits = np.where(present > 0.5, 2 * _HALF - nearer, nearer)
        ranks = bits >> (63 - _RANK_BITS + lost_bits) << lost_bits
        keys = (classes << _RANK_BITS | ranks) << 1 | (classes == truth.take(rows))
        return Ranks(Totals.of(keys, weights.take(rows)), lost_bits)

    def merge(self, other: Ranks, classes: int) -> Ranks:
        lost = max(self.lost_bits, other.lost_bits)
        ranks = Ranks(self._drop_bits(lost).totals.merge(other._drop_bits(lost).totals), lost)
        while len(ranks.totals.keys) > max(_MOST_RANKS, _RANKS_PER_CLASS * classes):
            ranks = ranks._drop_bits(ranks.lost_bits + 4)
        return ranks

    def rankings(self, actual: np.ndarray, total: float) -> Iterator[Ranking]:
        """One for each class, given the weight of its rows and of all rows."""
        keys, weights = self.totals.read()
        bounds = (keys >> (_RANK_BITS + 1)).searchsorted(np.arange(len(actual) + 1))
        for own, start, stop in zip(actual.tolist(), bounds, bounds[1:], strict=False):
            found = np.append(0, keys[start:stop] >> 1 & (1 << _RANK_BITS) - 1)
            ranks, steps = np.unique(found, return_inverse=True)
            sides = np.zeros((2, len(ranks)))
            sides[keys[start:stop] & 1, steps[1:]] = weights[start:stop]
            at_zero = [total - own, own] - sides.sum(axis=1)
            sides[:, 0] += at_zero * (at_zero > _ROUNDING * np.array([total, own]))
            kept = np.flatnonzero(sides.any(axis=0))[::-1]
            ends = _least(ranks[kept]), _least(ranks[kept] + (1 << self.lost_bits))
            yield Ranking(*ends, sides[1, kept], sides[0, kept])

    def _drop_bits(self, bits: int) -> Ranks:
        if bits == self.lost_bits:
            return self
        return Ranks(self.totals.rekey(self.totals.keys & (-2 << bits | 1)), bits)


def _least(ranks: np.ndarray) -> np.ndarray:
    """The least probability of each rank."""
    bits = np.minimum(ranks << (63 - _RANK_BITS), 2 * _HALF)
    nearer = np.minimum(bits, 2 * _HALF - bits).view(np.float64)
    mirrored = 1 - nearer
    mirrored = np.where(1 - mirrored > nearer, np.nextafter(mirrored, 1), mirrored)
    return np.where(bits > _HALF, mirrored, nearer)
