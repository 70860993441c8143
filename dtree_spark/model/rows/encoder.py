"""Turns the rows that users give a model into cells for the router."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.model.columns import UNSEEN, Column
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.rows import series, tables, vectors

_CELLS_AT_ONCE = 1 << 18  # a chunk stays in the processor's cache while it is routed
_ROWS_PER_THREAD = 50_000
# What the user's column held in some rows, or None each. Cells do not tell unseen values apart.
type Given = Callable[[str, np.ndarray], list[Any]]


class RowEncoder:
    """Cells hold the features that the trees split on, in the order of `columns`.

    A vector is kept whole, since picking from it would cost more than routing it.
    """

    def __init__(self, model: Model) -> None:
        self.vector = model.vector
        self.used = model.used_features
        self.kept = np.arange(len(model.features)) if model.vector else self.used
        self.columns = [model.features[index] for index in self.kept]
        self._arities = np.array([len(column.categories or ()) for column in self.columns])
        # What pyspark.mllib saves does not say how many features follow the last one used.
        self._open_ended = bool(model.training.get("open_ended"))

    def require(self, present: Sequence[str]) -> None:
        """Raise unless every used column is there."""
        known = set(present)
        used = (self.columns[place].name for place in self.kept.searchsorted(self.used))
        lacking = [name for name in used if name not in known]
        if self.vector and (lacking or not present):
            lacking = [] if self.vector in known else [self.vector]
        if lacking:
            others = sorted(map(str, known - {column.name for column in self.columns}))
            hint = suggestion(lacking[0], others, "")
            raise DTreeError(
                f"The model needs the column{'s' * (len(lacking) > 1)} {listing(lacking)}, which "
                "the rows lack.",
                f"{hint} Add or rename it; its values may be empty.".lstrip(),
                column=lacking[0],
            )

    def one(self, row: Mapping[str, Any]) -> FeatureMatrix:
        if self.vector and self.vector in row:
            return self.from_vectors(*vectors.pack([row[self.vector]], self.vector))
        try:
            numbers = [column.encode_one(row[column.name]) for column in self.columns]
        except KeyError:
            row = {str(name): value for name, value in row.items()}
            self.require(list(row))
            numbers = [column.encode_one(row.get(column.name)) for column in self.columns]
        return FeatureMatrix.dense(np.array([numbers]))

    def chunks(self, rows: Any) -> Iterator[FeatureMatrix]:
        """From a table, a list of dicts or, for a vector model, a dense or sparse matrix."""
        if self.vector and vectors.is_matrix(rows):
            yield self.from_vectors(*vectors.from_matrix(rows))
            return
        rows = _as_table(rows)
        names = list(rows.column_names if isinstance(rows, pa.Table) else rows.columns)
        if not len(rows):
            yield FeatureMatrix.dense(np.empty((0, len(self.columns))))
        elif self.vector and self.vector in names:
            held = rows[self.vector]
            held = held.to_pylist() if isinstance(rows, pa.Table) else held
            yield self.from_vectors(*vectors.pack(held, self.vector))
        else:
            self.require(names)
            blank = np.full(len(rows), np.nan)
            yield from self._stack(
                [
                    _encode(column, rows, names) if column.name in names else blank
                    for column in self.columns
                ],
                len(rows),
            )

    def _stack(self, encoded: list[np.ndarray], height: int) -> Iterator[FeatureMatrix]:
        step = max(1024, _CELLS_AT_ONCE // max(1, len(encoded)))
        for start in range(0, height, step):
            matrix = np.empty((len(encoded), min(step, height - start)))
            for place, numbers in enumerate(encoded):
                matrix[place] = numbers[start : start + step]
            yield FeatureMatrix.dense(matrix, by_column=True)

    def from_vectors(self, lists: pa.Array, sizes: np.ndarray) -> FeatureMatrix:
        arities = self._arities
        if self._open_ended and len(sizes):
            width = len(lists[0]) if sizes[0] == vectors.DENSE else sizes[0]
            arities = np.pad(arities, (0, max(0, width - len(arities))))
        cells = vectors.unpack(lists, sizes, len(arities), str(self.vector))
        if not arities.any():
            return cells
        if cells.is_sparse:
            values = _index_codes(cells.values, arities[cells.columns])
            return cells._replace(values=values, zeros=_index_codes(cells.zeros, arities))
        return FeatureMatrix.dense(_index_codes(cells.matrix(), arities))


def in_parts(rows: Any, most: int) -> list[Any]:
    """A long table, cut up for so many threads. Anything else stays whole."""
    rows = tables.as_arrow(rows)
    is_table = isinstance(rows, pa.Table) or hasattr(type(rows), "iloc")
    count = min(most, len(rows) // _ROWS_PER_THREAD) if is_table else 1
    if count < 2:
        return [rows]
    by_position, step = getattr(rows, "iloc", rows), -(-len(rows) // count)
    return [by_position[start : start + step] for start in range(0, len(rows), step)]


def given_in(table: Any, start: int) -> Given:
    """For the cells that were made of a pandas or Arrow table's rows from `start` on."""

    def given(name: str, rows: np.ndarray) -> list[Any]:
        named = _as_table(table)
        if isinstance(named, pa.Table) and name in named.column_names:
            return named[name].take(start + rows).to_pylist()
        if isinstance(named, pd.DataFrame) and name in named:
            return named[name].iloc[start + rows].tolist()
        return [None] * len(rows)  # it lies inside a vector

    return given


def _index_codes(values: np.ndarray, arities: np.ndarray) -> np.ndarray:
    """In a vector, a category is its own position."""
    known = (values >= 0) & (values < arities) & (values == np.floor(values))
    codes = np.where(known, values + 1, UNSEEN)
    return np.where((arities == 0) | np.isnan(values), values, codes)


def _as_table(rows: Any) -> Any:
    if isinstance(rows := tables.as_arrow(rows), pa.Table):
        return rows
    if isinstance(rows, pd.DataFrame):
        return (
            rows
            if all(isinstance(name, str) for name in rows)
            else rows.set_axis([*map(str, rows)], axis=1)
        )
    if isinstance(rows, list | tuple):
        dicts = [row.asDict() if hasattr(row, "asDict") else row for row in rows]
        if all(isinstance(row, Mapping) for row in dicts):
            return _as_table(pd.DataFrame(dicts, dtype=object))
    raise DTreeError(
        f"Cannot read named columns from a {type(rows).__name__}.",
        "Give a pandas, Polars or Arrow table, a list of dicts or one dict; for a Spark DataFrame, "
        "call the Spark model's transform.",
    )


def _encode(column: Column, table: Any, names: list[str]) -> np.ndarray:
    if names.count(column.name) > 1:
        raise DTreeError(
            f"Two columns are named {column.name!r}.", "Rename or drop one.", column=column.name
        )
    values = table[column.name]
    if not isinstance(table, pa.Table):
        if isinstance(values.dtype, np.dtype) and values.dtype.kind in "fiu":
            return column.encode(values.to_numpy())
        if (array := series.from_series(values)) is None:
            return np.array([column.encode_one(value) for value in values])
        values = array
    return column.encode(values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values)
