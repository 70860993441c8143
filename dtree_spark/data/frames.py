"""A pandas or Arrow table as a source of training rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data.batching import Arrays, ArrowSource, batch_rows
from dtree_spark.data.partitions import LocalPartitions, Partitions
from dtree_spark.data.roles import VECTOR
from dtree_spark.data.source import unnamed_features
from dtree_spark.model.columns import Column, type_name
from dtree_spark.model.rows import vectors
from dtree_spark.model.rows.series import from_series


class FrameSource(ArrowSource):
    """`plain` holds each plain column; `packed` each vector column, as `vectors.pack` gives it."""

    def __init__(
        self,
        columns: list[Column],
        plain: Arrays,
        packed: Mapping[str, Callable[[], tuple[pa.Array, np.ndarray]]],
        cores: int,
    ) -> None:
        self.columns, self.plain, self.cores = columns, plain, cores
        self._pack = packed
        self._packed: dict[str, tuple[pa.Array, np.ndarray]] = {}

    @staticmethod
    def from_pandas(frame: Any) -> FrameSource:
        columns, arrays, packed = [], {}, {}
        for label, series in frame.items():
            name = str(label)
            if _holds_vectors(series):
                columns.append(Column(name, VECTOR))
                packed[name] = lambda series=series, name=name: vectors.pack(series, name)
                continue
            array = _to_arrow(series)
            column = Column(name, type_name(array.type))
            if pa.types.is_dictionary(array.type):
                declared = tuple(array.dictionary.to_pylist())
                column = replace(column, categories=declared, ordered=array.type.ordered)
                array = array.dictionary_decode()
            if zone := getattr(array.type, "tz", None):
                column = replace(column, zone=zone)
            columns.append(column)
            arrays[name] = array
        return FrameSource(columns, arrays, packed, local_cores())

    def vector_features(self, name: str) -> list[Column]:
        lists, sizes = self._vectors(name)
        present = np.flatnonzero(sizes != vectors.ABSENT)
        if not len(present):
            raise DTreeError(
                f"Column {name!r} holds no vectors.", "Give rows with features.", column=name
            )
        size = sizes[present[0]]
        return unnamed_features(len(lists[present[0]]) if size == vectors.DENSE else size)

    def first_values(self, name: str, rows: int) -> list[Any]:
        return self.plain[name][:rows].to_pylist()

    def arrays(self, names: Sequence[str], is_last_scan: bool = False) -> Partitions[Arrays]:
        packed = {name: self._vectors(name) for name in names if name in self._pack}
        whole = {name: self.plain[name] for name in names if name not in packed}
        whole |= {name: vectors.as_array(*parts) for name, parts in packed.items()}
        height, stored = len(whole[names[0]]), sum(len(each.values) for each, _ in packed.values())
        step = batch_rows(len(whole) + stored / max(1, height))
        starts = LocalPartitions.of(range(0, height, step), self.cores)
        return starts.map(lambda at: {name: array.slice(at, step) for name, array in whole.items()})

    def _vectors(self, name: str) -> tuple[pa.Array, np.ndarray]:
        if name not in self._packed:
            self._packed[name] = self._pack[name]()
        return self._packed[name]


def _holds_vectors(series: Any) -> bool:
    if series.dtype != object:
        return False
    first = next((value for value in series if value is not None), None)
    if isinstance(first, list | tuple | np.ndarray):
        return all(isinstance(value, int | float | np.number) for value in first)
    return hasattr(first, "toArray")


def _to_arrow(series: Any) -> pa.Array:
    array = from_series(series)
    if array is None:
        return _to_arrow(series.astype(object).map(str, na_action="ignore"))
    return array
