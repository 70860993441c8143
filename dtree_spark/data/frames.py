"""A pandas or Arrow table as a source of training rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data import strata
from dtree_spark.data.partitions import LocalPartitions, Partitions
from dtree_spark.data.roles import VECTOR, Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, unnamed_features
from dtree_spark.model import vectors
from dtree_spark.model.columns import Column, type_name
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.series import from_series

_BATCH_CELLS = 1 << 18


class FrameSource:
    """`arrays` holds each plain column; `packed` each vector column, as `vectors.pack` gives it."""

    def __init__(
        self,
        columns: list[Column],
        arrays: Mapping[str, pa.Array],
        packed: Mapping[str, Callable[[], tuple[pa.Array, np.ndarray]]],
        cores: int,
    ) -> None:
        self.columns, self.arrays, self.cores = columns, arrays, cores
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
        return self.arrays[name][:rows].to_pylist()

    def count(self, roles: Roles) -> RowCounts:
        labelled, usable = self._masks(roles)
        counts = RowCounts(len(labelled), int(labelled.sum()), int(usable.sum()))
        if label := roles.stratified:
            values = self.arrays[label.name].filter(pa.array(usable))
            return counts._replace(strata=strata.count(label, values))
        return counts

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        return self._batches(roles, *sample_filter.labels(roles))

    def batches(self, roles: Roles) -> Partitions[Batch]:
        return self._batches(roles, roles.coded, roles.targets)

    def fetch(self, roles: Roles, counts: RowCounts) -> FrameSource:
        return self

    def _vectors(self, name: str) -> tuple[pa.Array, np.ndarray]:
        if name not in self._packed:
            self._packed[name] = self._pack[name]()
        return self._packed[name]

    def _masks(self, roles: Roles) -> tuple[np.ndarray, np.ndarray]:
        absent = [self.arrays[label.name].is_null(nan_is_null=True) for label in roles.labels]
        labelled = ~np.any([mask.to_numpy(zero_copy_only=False) for mask in absent], axis=0)
        if roles.weight and not roles.keeps_weightless:
            return labelled, labelled & (self._doubles(Column(roles.weight)) != 0)
        return labelled, labelled

    def _doubles(self, column: Column) -> np.ndarray:
        return column.encode(self.arrays[column.name])

    def _batches(
        self, roles: Roles, coded: list[Column], targets: list[Column]
    ) -> Partitions[Batch]:
        usable = self._masks(roles)[1]
        width = len(roles.numbered)
        plain = [] if roles.vector else [self._doubles(column) for column in roles.numbered]
        numbers = [self._doubles(column) for column in targets]
        weights = self._doubles(Column(roles.weight)) if roles.weight else None
        lists, sizes = self._vectors(roles.vector) if roles.vector else (None, None)
        per_row = width if lists is None else len(lists.values) // max(1, len(lists))

        def batch(span: slice) -> Batch:
            rows = span if usable[span].all() else span.start + np.flatnonzero(usable[span])

            def pick(array: pa.Array) -> pa.Array:
                return array[rows] if isinstance(rows, slice) else array.take(rows)

            if sizes is not None:
                cells = vectors.unpack(pick(lists), sizes[rows], width, str(roles.vector))
            else:
                matrix = np.empty((width, usable[span].sum()))
                for place, column in enumerate(plain):
                    matrix[place] = column[rows]
                cells = FeatureMatrix.dense(matrix.T)
            return Batch(
                cells,
                [pick(self.arrays[column.name]) for column in coded],
                [column[rows] for column in numbers],
                None if weights is None else weights[rows],
                *(
                    pick(self.arrays[name]) if name else None
                    for name in (roles.group, roles.marker)
                ),
            )

        step = max(256, _BATCH_CELLS // max(4, per_row))
        spans = [slice(start, start + step) for start in range(0, len(usable), step)]
        return LocalPartitions.of([span for span in spans if usable[span].any()], self.cores).map(
            batch
        )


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
