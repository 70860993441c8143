"""Exact sums of doubles by key, for numbers whose range is not known beforehand."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

_DIGIT_BITS = 26  # leaves an int64 room for 137 billion rows


class Totals(NamedTuple):
    """Numbers are cut into digits at fixed binary places, which add up alike in any order."""

    keys: np.ndarray  # distinct, in no order
    digits: dict[int, np.ndarray]  # by place, each key's sum of digits

    @staticmethod
    def of(keys: np.ndarray, numbers: np.ndarray) -> Totals:
        """The numbers must be finite."""
        return Totals(keys, dict(_digits(numbers))).rekey(keys)

    def rekey(self, keys: np.ndarray) -> Totals:
        """With a new key for each old one. Those that meet are added up."""
        coded = pa.array(keys).dictionary_encode()
        slots, distinct = coded.indices.to_numpy().astype(np.intp), coded.dictionary.to_numpy()
        digits = {place: np.zeros(len(distinct), np.int64) for place in self.digits}
        for place, sums in digits.items():
            np.add.at(sums, slots, self.digits[place])
        return Totals(distinct, digits)

    def merge(self, other: Totals) -> Totals:
        digits = {
            place: np.concatenate([self._at(place), other._at(place)])
            for place in self.digits.keys() | other.digits.keys()
        }
        keys = np.concatenate([self.keys, other.keys])
        return Totals(keys, digits).rekey(keys)

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The keys, ascending, and their sums."""
        sums, order = np.zeros(len(self.keys)), np.argsort(self.keys)
        for place in sorted(self.digits):
            sums += np.ldexp(self.digits[place].astype(np.float64), place)
        return self.keys[order], sums[order]

    def _at(self, place: int) -> np.ndarray:
        return self.digits[place] if place in self.digits else np.zeros(len(self.keys), np.int64)


def exact_sum(*factors: np.ndarray) -> Fraction:
    """The sum of the factors' products, without any rounding."""
    terms = [factors[0]]
    for factor in factors[1:]:
        terms = [part for term in terms for part in _product(term, factor) if part.any()]
    total = Fraction()
    for term in terms:
        if not np.isfinite(term).all():
            raise OverflowError
        total += sum(int(digit.sum()) * Fraction(2) ** place for place, digit in _digits(term))
    return total


def _digits(rest: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each place, as a power of two, at which some number has a digit."""
    while largest := np.abs(rest).max(initial=0):
        place = (math.frexp(largest)[1] - 1) // _DIGIT_BITS * _DIGIT_BITS
        digit = np.trunc(np.ldexp(rest, -place))
        yield place, digit.astype(np.int64)
        rest = rest - np.ldexp(digit, place)


def _product(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rounded product and its rounding error (Dekker, 1971)."""
    with np.errstate(over="ignore", invalid="ignore"):
        (high, low), (other_high, other_low), rounded = _halves(one), _halves(other), one * other
        error = high * other_high - rounded + high * other_low + low * other_high + low * other_low
    return rounded, error


def _halves(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    scaled = numbers * (2.0**27 + 1)
    high = scaled - (scaled - numbers)
    return high, numbers - high
