"""The bins of every feature, and the way from values to bin codes and back to thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import inlined, kernel, read_only
from dtree_spark.data.binning.edges import ColumnBins
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import Tree

MISSING = 0  # the code of a missing value; the others count from 1
_TILE = 512
_u = np.uint64


class Bins(NamedTuple):
    """A histogram has a place for each code of each feature: `starts[feature] + code`."""

    starts: np.ndarray
    tops: np.ndarray  # at each place, the highest value of the bin
    exact: np.ndarray  # per feature
    categorical: np.ndarray  # per feature

    @staticmethod
    def of(columns: Sequence[ColumnBins | int]) -> Bins:
        """From each ordered feature's bins and each categorical feature's number of categories."""
        categorical = np.array([isinstance(column, int) for column in columns], bool)
        every = [
            ColumnBins(np.arange(column, dtype=float), True) if isinstance(column, int) else column
            for column in columns
        ]
        starts = ragged.offsets(np.array([len(column.tops) + 1 for column in every], np.int64))
        tops = np.concatenate([[], *(part for column in every for part in ([np.nan], column.tops))])
        return Bins(starts, tops, np.array([column.exact for column in every], bool), categorical)

    @property
    def width(self) -> int:
        return len(self.starts) - 1

    @property
    def sizes(self) -> np.ndarray:
        """The number of codes of each feature, MISSING included."""
        return np.diff(self.starts)

    @property
    def code_type(self) -> np.dtype:
        return np.min_scalar_type(int(self.sizes.max(initial=1)) - 1)

    def encode(self, numbers: FeatureMatrix, sparse: bool) -> FeatureMatrix:
        if not sparse:
            dense = FeatureMatrix.dense(numbers.matrix()) if numbers.is_sparse else numbers
            return FeatureMatrix.dense(self._search(dense).reshape(numbers.height, self.width))
        numbers = numbers.to_sparse()
        codes = self._search(numbers)
        zeros = self._search(FeatureMatrix.dense(np.zeros((1, self.width))))
        kept = codes != zeros[numbers.columns]
        starts = ragged.offsets(kept)[numbers.row_starts]
        return FeatureMatrix.sparse(codes[kept], starts, numbers.columns[kept], zeros)

    def last_codes(self, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The highest code that each threshold sends left; NaN where it is NaN."""
        codes = np.empty(len(features))
        splits = read_only(features.astype(np.int64)), read_only(thresholds)
        _find_last_codes(*splits, read_only(self.tops), read_only(self.starts), codes)
        return codes

    def splits(self, tree: Tree) -> Splits:
        """The tree's splits, for routing bin codes."""
        return Splits.of(tree, threshold=self.last_codes(tree.feature, tree.threshold))

    def _search(self, numbers: FeatureMatrix) -> np.ndarray:
        """The code of each stored cell, row after row."""
        codes, places = np.empty(len(numbers.values), self.code_type), np.empty(_TILE, np.uint32)
        numbers = numbers._replace(values=read_only(numbers.values))
        _search_columns(numbers, self.tops, self.starts, places, codes)
        return codes


@kernel
def _find_last_codes(
    features: np.ndarray,
    thresholds: np.ndarray,
    tops: np.ndarray,
    starts: np.ndarray,
    codes: np.ndarray,
) -> None:
    for split in range(len(codes)):
        codes[split] = threshold = thresholds[split]
        if threshold != threshold:
            continue
        place = start = starts[features[split]]
        size = starts[features[split] + 1] - start
        while size > 1:
            half = size >> 1
            place += half * (tops[_u(place + half)] <= threshold)
            size -= half
        codes[split] = place - start


@kernel
def _search_columns(
    numbers: FeatureMatrix,
    tops: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    codes: np.ndarray,
) -> None:
    """A run is some rows of one column or, if the cells are sparse, one cell."""
    width, is_sparse = numbers.width, len(numbers.row_starts) > 0
    runs = len(codes) if is_sparse else (numbers.height + _TILE - 1) // _TILE * width
    for run in range(runs):
        if is_sparse:
            feature, count, first, out = int(numbers.columns[run]), 1, run, run
        else:
            feature, row = run % width, run // width * _TILE
            count, out = min(_TILE, numbers.height - row), row * width + feature
            first = row * numbers.row_step + feature * numbers.column_step
        values, step = numbers.values[first:], numbers.row_step
        own = tops[starts[feature] : starts[feature + 1] - 1]  # the last bin takes all above
        if step == 1:  # with the constant, the values are loaded several at once
            _search_in_step(values, 1, count, own, places)
        else:
            _search_in_step(values, step, count, own, places)
        for cell in range(count):
            value = values[_u(cell * step)]
            codes[_u(out + cell * width)] = (places[cell] + 1) * (value == value)


@inlined
def _search_in_step(
    values: np.ndarray, step: int, count: int, tops: np.ndarray, places: np.ndarray
) -> None:
    """Many binary searches advance together, which is ten times as fast as one after another."""
    for cell in range(count):
        places[cell] = 0
    size = len(tops)
    while size > 1:
        half = np.uint32(size >> 1)
        for cell in range(count):
            is_above = tops[_u(places[cell] + half)] < values[_u(cell * step)]
            places[cell] += half * np.uint32(is_above)
        size -= size >> 1
