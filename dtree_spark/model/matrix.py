"""A matrix of feature values or bin codes, dense or sparse, in a form that kernels can read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import inlined


class FeatureMatrix(NamedTuple):
    """Dense cells lie at `row * row_step + column * column_step`; sparse ones are in CSR form."""

    values: np.ndarray
    height: int
    width: int
    row_step: int
    column_step: int
    row_starts: np.ndarray  # int64; empty when dense
    columns: np.ndarray  # int32, ascending within a row
    zeros: np.ndarray  # per column, what an omitted cell holds

    @staticmethod
    def dense(matrix: np.ndarray, by_column: bool = False) -> FeatureMatrix:
        """From a matrix of rows by columns, or of columns by rows."""
        values = np.ascontiguousarray(matrix).reshape(-1)
        height, width = matrix.shape[::-1] if by_column else matrix.shape
        row_step, column_step = (1, height) if by_column else (width, 1)
        nothing = np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0, values.dtype)
        return FeatureMatrix(values, height, width, row_step, column_step, *nothing)

    @staticmethod
    def sparse(
        values: np.ndarray, row_starts: np.ndarray, columns: np.ndarray, zeros: np.ndarray
    ) -> FeatureMatrix:
        layout = row_starts.astype(np.int64, copy=False), columns.astype(np.int32, copy=False)
        zeros = zeros.astype(values.dtype, copy=False)
        return FeatureMatrix(values, len(row_starts) - 1, len(zeros), 0, 0, *layout, zeros)

    @staticmethod
    def stack(parts: Sequence[FeatureMatrix]) -> FeatureMatrix:
        """The rows of every part; sparse if any part is."""
        if len(parts) == 1:
            return parts[0]
        if not any(part.is_sparse for part in parts):
            return FeatureMatrix.dense(np.concatenate([part.matrix() for part in parts]))
        parts = [part.to_sparse() for part in parts]
        return FeatureMatrix.sparse(
            np.concatenate([part.values for part in parts]),
            ragged.offsets(np.concatenate([np.diff(part.row_starts) for part in parts])),
            np.concatenate([part.columns for part in parts]),
            parts[0].zeros,
        )

    @property
    def is_sparse(self) -> bool:
        return len(self.row_starts) > 0

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.row_starts.nbytes + self.columns.nbytes

    def matrix(self) -> np.ndarray:
        """Rows by columns; a view, unless the cells are sparse."""
        if self.is_sparse:
            matrix = np.tile(self.zeros, (self.height, 1))
            matrix[ragged.owners(np.diff(self.row_starts)), self.columns] = self.values
            return matrix
        if self.column_step == 1:
            return self.values.reshape(self.height, self.width)
        return self.values.reshape(self.width, self.height).T

    def column(self, index: int) -> np.ndarray:
        if not self.is_sparse:
            return self.matrix()[:, index]
        places = np.flatnonzero(self.columns == index)
        values = np.full(self.height, self.zeros[index])
        values[self.row_starts.searchsorted(places, "right") - 1] = self.values[places]
        return values

    def to_sparse(self) -> FeatureMatrix:
        """The same raw values, without their zeros."""
        if self.is_sparse:
            return self
        matrix = self.matrix()
        rows, columns = np.nonzero(matrix)
        starts = ragged.offsets(np.bincount(rows, minlength=self.height))
        return FeatureMatrix.sparse(matrix[rows, columns], starts, columns, np.zeros(self.width))

    def take(self, rows: np.ndarray) -> FeatureMatrix:
        if not self.is_sparse:
            return FeatureMatrix.dense(self.matrix().take(rows, axis=0))
        lengths = self.row_starts[rows + 1] - self.row_starts[rows]
        kept = ragged.spans(self.row_starts[rows], lengths)
        starts = ragged.offsets(lengths)
        return FeatureMatrix.sparse(self.values[kept], starts, self.columns[kept], self.zeros)


@inlined
def cell(cells: FeatureMatrix, row: int, column: int) -> float:
    if len(cells.row_starts) == 0:
        return cells.values[np.uint64(row * cells.row_step + column * cells.column_step)]
    start, stop = cells.row_starts[row], cells.row_starts[row + 1]
    place = last_up_to(cells.columns, start, stop - start, column)
    stored = start < stop and cells.columns[place] == column
    return cells.values[place] if stored else cells.zeros[column]


@inlined
def last_up_to(ascending: np.ndarray, start: Any, size: int, wanted: int) -> int:
    """The last of `size` places from `start` that holds at most `wanted`, or else `start`."""
    while size > 1:
        half = size >> 1
        start += half & ~(np.int32(wanted - ascending[np.uint64(start + half)]) >> 31)  # no jump
        size -= half
    return start
