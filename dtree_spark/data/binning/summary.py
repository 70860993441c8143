"""What the blocks report about their rows, in a form that merges in any order."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dtree_spark.common.exact_sums import exact_sum

EXTREMES = 257  # at each end
_SAMPLED_ROWS = 4096
_SKETCH = 1 << 14  # distinct counts are exact below this, and within 1% or so above


class Values(NamedTuple):
    """The distinct values of a coded column."""

    sketch: np.ndarray  # their lowest hashes
    rows: np.ndarray  # that hold each of those
    dictionary: pa.Array | None  # None if too many to send before they are known to matter

    @staticmethod
    def of(dictionary: pa.Array, hashes: np.ndarray, rows: np.ndarray) -> Values:
        lowest = np.argsort(hashes)[:_SKETCH]
        return Values(hashes[lowest], rows[lowest], dictionary if len(hashes) < _SKETCH else None)

    def merge(self, other: Values) -> Values:
        sketch, places = np.unique(np.append(self.sketch, other.sketch), return_inverse=True)
        rows = np.bincount(places, np.append(self.rows, other.rows))
        if len(sketch) >= _SKETCH:
            return Values(sketch[:_SKETCH], rows[:_SKETCH], None)
        return Values(sketch, rows, union(self.dictionary, other.dictionary))

    def rows_in_groups(self, most: int) -> float:
        """The rows that share their value with so few, themselves included."""
        return self.rows[self.rows <= most].sum() * self.distinct / max(1, len(self.sketch))

    @property
    def distinct(self) -> float:
        if len(self.sketch) < _SKETCH:
            return len(self.sketch)
        return (_SKETCH - 1) * 2.0**64 / float(self.sketch[-1])


class Weights(NamedTuple):
    total: Fraction
    heaviest: float
    are_whole: bool
    # A sample of rows that holds all those with the same features: hashes of features and labels.
    rows: np.ndarray

    @staticmethod
    def of(weights: np.ndarray, features: np.ndarray, labels: np.ndarray) -> Weights:
        are_whole = not (weights % 1).any()
        rows = _lowest_rows(np.column_stack([features, labels])[: None if are_whole else 0])
        return Weights(exact_sum(weights), float(weights.max()), are_whole, rows)

    def merge(self, other: Weights) -> Weights:
        return Weights(
            self.total + other.total,
            max(self.heaviest, other.heaviest),
            self.are_whole and other.are_whole,
            _lowest_rows(np.vstack([self.rows, other.rows])),
        )


def _lowest_rows(rows: np.ndarray) -> np.ndarray:
    if len(rows) > _SAMPLED_ROWS:
        rows = rows[rows[:, 0] <= np.partition(rows[:, 0], _SAMPLED_ROWS)[_SAMPLED_ROWS]]
    return rows[np.lexsort(rows.T[::-1])[:_SAMPLED_ROWS]]


class Summary(NamedTuple):
    rows: int
    stored_cells: int  # of the numbers
    code_bytes: int
    dictionary_bytes: int
    fingerprint: int  # the sum of the rows' hashes
    missing: np.ndarray  # for each of `Roles.numbered`, then of `Roles.coded`
    values: list[Values]  # for each of `Roles.coded`
    extremes: np.ndarray  # for each of `Roles.targets`, its lowest and highest values, ascending
    weights: Weights | None

    @property
    def heaviest(self) -> float:
        return self.weights.heaviest if self.weights else 1.0

    def merge(self, other: Summary) -> Summary:
        return Summary(
            self.rows + other.rows,
            self.stored_cells + other.stored_cells,
            self.code_bytes + other.code_bytes,
            self.dictionary_bytes + other.dictionary_bytes,
            (self.fingerprint + other.fingerprint) % 2**64,
            self.missing + other.missing,
            list(map(Values.merge, self.values, other.values, strict=True)),
            extremes_of(np.hstack([self.extremes, other.extremes])),
            self.weights and other.weights and self.weights.merge(other.weights),
        )


def extremes_of(targets: np.ndarray) -> np.ndarray:
    if targets.shape[1] > 2 * EXTREMES:
        ends = np.partition(targets, [EXTREMES, -EXTREMES - 1])
        targets = np.hstack([ends[:, :EXTREMES], ends[:, -EXTREMES:]])
    return np.sort(targets)


def union(*dictionaries: pa.Array) -> pa.Array:
    return pa.concat_arrays(dictionaries).unique()
