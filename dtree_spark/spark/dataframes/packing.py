"""Brings many columns from the JVM to Python as a few.

Spark writes a batch cell by cell, and a cell of an array costs less than a cell of a column. A text
costs most, so a row's texts cross as one, with their lengths.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

_IN_ARRAYS = ("double", "float", "int", "bigint")


@dataclass(frozen=True)
class ColumnPacker:
    """Select `sql`; `restore` then turns a batch of that into the columns that were asked for."""

    sql: list[str]
    groups: list[tuple[str | None, list[int]]]  # a type, and the places of its columns

    @staticmethod
    def of(columns: Sequence[tuple[str, str | None]]) -> ColumnPacker:
        """Each column is its SQL and its type. One of no type crosses as it is."""
        by_type = defaultdict(list)
        for place, (_, kind) in enumerate(columns):
            by_type[kind if kind in ("string", *_IN_ARRAYS) else None].append(place)
        sql: list[str] = []
        groups: list[tuple[str | None, list[int]]] = []
        for kind, places in by_type.items():
            cells = [columns[place][0] for place in places]
            if kind == "string":
                cells = [f"CAST({cell} AS string)" for cell in cells]  # without a collation
            if kind is None or len(cells) == 1:
                sql += cells
                groups += [(None, [place]) for place in places]
                continue
            if kind == "string":
                sql.append(f"concat_ws('', {', '.join(cells)})")
                cells = [f"octet_length({cell})" for cell in cells]
            sql.append(f"array({', '.join(cells)})")
            groups.append((kind, places))
        return ColumnPacker(sql, groups)

    def unpack(self, arrays: Sequence[pa.Array]) -> list[pa.Array]:
        columns: dict[int, pa.Array] = {}
        crossed = iter(arrays)
        for kind, places in self.groups:
            cells = next(crossed)
            if kind is None:
                columns[places[0]] = cells
                continue
            cells = _cut(cells, next(crossed).flatten()) if kind == "string" else cells.flatten()
            for turn, place in enumerate(places):
                columns[place] = cells.take(np.arange(turn, len(cells), len(places)))
        return [columns[place] for place in range(len(columns))]


def _cut(joined: pa.Array, lengths: pa.Array) -> pa.Array:
    """All the texts, row after row, on the bytes of `joined`. A missing text has no length."""
    joined = joined.cast(pa.string())
    _, starts, content = joined.buffers()
    bounds = np.empty(len(lengths) + 1, np.int32)
    bounds[0] = np.frombuffer(starts, np.int32)[joined.offset] if len(joined) else 0
    bounds[1:] = lengths.fill_null(0).to_numpy()
    buffers = [lengths.is_valid().buffers()[1], pa.py_buffer(bounds.cumsum(out=bounds)), content]
    return pa.Array.from_buffers(pa.string(), len(lengths), buffers)
