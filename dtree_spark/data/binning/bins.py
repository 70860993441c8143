"""The bins of every feature, and the way from values to bin codes and back to thresholds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import kernel, read_only
from dtree_spark.data.binning.edges import ColumnBins
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import Tree

MISSING = 0  # the code of a missing value; the others count from 1
_TILE = 1024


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
            values = numbers.matrix().reshape(-1)
            codes = self._search(values, np.arange(self.width))
            return FeatureMatrix.dense(codes.reshape(numbers.height, self.width))
        numbers = numbers.to_sparse()
        codes = self._search(numbers.values, numbers.columns)
        zeros = self._search(np.zeros(self.width), np.arange(self.width))
        kept = codes != zeros[numbers.columns]
        starts = ragged.offsets(kept)[numbers.row_starts]
        return FeatureMatrix.sparse(codes[kept], starts, numbers.columns[kept], zeros)

    def last_codes(self, features: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
        """The highest code that each threshold sends left; NaN where it is NaN."""
        codes, ordered = np.full(len(features), np.nan), np.flatnonzero(~np.isnan(thresholds))
        start, thresholds = self.starts[features[ordered]], thresholds[ordered]
        low, high = np.zeros_like(start), self.starts[features[ordered] + 1] - start - 1
        for _ in range(int(high.max(initial=0)).bit_length()):
            middle = (low + high + 1) // 2
            left = self.tops[start + middle] <= thresholds
            low = np.where(left, middle, low)
            high = np.where(left, high, np.maximum(low, middle - 1))
        codes[ordered] = low
        return codes

    def splits(self, tree: Tree) -> Splits:
        """The tree's splits, for routing bin codes."""
        return Splits.of(tree, threshold=self.last_codes(tree.feature, tree.threshold))

    def _search(self, values: np.ndarray, features: np.ndarray) -> np.ndarray:
        """`features` names each value's feature, repeating if it is shorter."""
        edges = self.sizes - 2  # the last bin takes whatever lies above
        codes = np.empty(len(values), self.code_type)
        if len(values):
            features = np.tile(features, max(1, _TILE // len(features)))
            first = self.starts[features].astype(np.uint32)
            last = first + edges[features].clip(0).astype(np.uint32)
            step = 1 << max(0, int(edges.max()).bit_length() - 1)
            places = np.empty(_TILE, np.uint32)
            _search_in_step(read_only(values), self.tops, first, last, step, places, codes)
        return codes


@kernel
def _search_in_step(
    values: np.ndarray,
    tops: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    longest_step: int,
    places: np.ndarray,
    codes: np.ndarray,
) -> None:
    """Many binary searches advance together, which is ten times as fast as one after another."""
    start = 0
    while start < len(values):
        phase = start % len(first)
        count = min(_TILE, len(first) - phase, len(values) - start)
        tile, lowest, highest = values[start:], first[phase:], last[phase:]
        for cell in range(count):
            places[cell] = lowest[cell]
        step = longest_step
        while step:
            for cell in range(count):
                place = places[cell]
                further = min(np.uint32(place + step), highest[cell])
                places[cell] = place + (further - place) * np.uint32(tops[further] < tile[cell])
            step >>= 1
        out = codes[start:]
        for cell in range(count):
            out[cell] = (places[cell] - lowest[cell] + 1) * (tile[cell] == tile[cell])
        start += count
