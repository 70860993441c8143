"""Counts and batches from Arrow columns, wherever those were read."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dtree_spark.data import strata
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, Source
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.rows import vectors

type Arrays = Mapping[str, pa.Array]  # some rows, by column; a vector as `vectors.as_array` has it

_BATCH_CELLS = 1 << 20
_BATCH_ROWS = 4096, 1 << 18  # with fewer, the time goes to handling each column
_MOST_CELLS = 1 << 22


class ArrowSource(Source, ABC):
    @abstractmethod
    def arrays(self, names: Sequence[str], is_last_scan: bool = False) -> Partitions[Arrays]:
        """At least these columns of every row, in about `batch_rows` at a time."""

    def count(self, roles: Roles) -> RowCounts:
        parts = self.arrays(roles.deciding_names)
        parts.describe("counting the rows")
        return parts.fold(partial(count_rows, roles), RowCounts.merge) or RowCounts(0, 0, 0)

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        names = [roles.vector] if roles.vector else [column.name for column in roles.numbered]
        parts = self.arrays([*roles.deciding_names, *names])
        return parts.map(partial(_sampled_batch, roles, sample_filter))

    def batches(self, roles: Roles) -> Partitions[Batch]:
        return self.arrays(roles.names, True).map(partial(_whole_batch, roles))


def batch_rows(cells_per_row: float) -> int:
    rows = np.clip(_BATCH_CELLS / max(1, cells_per_row), *_BATCH_ROWS)
    return max(1, int(min(rows, _MOST_CELLS / max(1, cells_per_row))))


def count_rows(roles: Roles, arrays: Arrays) -> RowCounts:
    labelled, usable = _masks(roles, arrays)
    counts = RowCounts(len(labelled), int(labelled.sum()), int(usable.sum()))
    if label := roles.stratified:
        values = _pick(arrays[label.name], _positions(usable))
        return counts._replace(strata=strata.count(label, values))
    return counts


def _masks(roles: Roles, arrays: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is labelled, and whether it is usable."""
    absent = [arrays[label.name].is_null(nan_is_null=True) for label in roles.labels]
    labelled = ~np.any([mask.to_numpy(zero_copy_only=False) for mask in absent], axis=0)
    if roles.weight and not roles.keeps_weightless:
        return labelled, labelled & (Column(roles.weight).encode(arrays[roles.weight]) != 0)
    return labelled, labelled


def _positions(wanted: np.ndarray) -> np.ndarray | None:
    """None for all."""
    return None if wanted.all() else np.flatnonzero(wanted)


def _pick(array: pa.Array | np.ndarray, rows: np.ndarray | None) -> pa.Array:
    return array if rows is None else array.take(rows)


def _numbers(roles: Roles, arrays: Arrays, rows: np.ndarray | None) -> FeatureMatrix:
    columns = roles.numbered
    if roles.vector:
        lists, sizes = _pick(arrays[roles.vector], rows).flatten()
        return vectors.unpack(lists, sizes.to_numpy(), len(columns), roles.vector)
    height = len(arrays[roles.labels[0].name] if rows is None else rows)
    matrix = np.empty((len(columns), height))
    for place, column in enumerate(columns):
        matrix[place] = _pick(column.encode(arrays[column.name]), rows)
    return FeatureMatrix.dense(matrix, by_column=True)


def _batch(
    roles: Roles,
    arrays: Arrays,
    rows: np.ndarray | None,
    coded: list[Column],
    targets: list[Column],
) -> Batch:
    def doubles(column: Column) -> np.ndarray:
        return _pick(column.encode(arrays[column.name]), rows)

    return Batch(
        _numbers(roles, arrays, rows),
        [_pick(arrays[column.name], rows) for column in coded],
        list(map(doubles, targets)),
        doubles(Column(roles.weight)) if roles.weight else None,
    )


def _whole_batch(roles: Roles, arrays: Arrays) -> Batch:
    rows = _positions(_masks(roles, arrays)[1])
    groups, marks = (name and _pick(arrays[name], rows) for name in (roles.group, roles.marker))
    batch = _batch(roles, arrays, rows, roles.coded, roles.targets)
    return batch._replace(groups=groups, marks=marks)


def _sampled_batch(roles: Roles, sample_filter: SampleFilter, arrays: Arrays) -> Batch:
    """Plain columns are filtered before they are copied into a matrix."""
    wanted, columns = _masks(roles, arrays)[1], roles.numbered
    if not roles.vector and not sample_filter.passes_all:
        luck = sample_filter.luck(lambda at: columns[at].encode(arrays[columns[at].name]))
        wanted = wanted & (luck <= max([sample_filter.ceiling, *sample_filter.rare.values()]))
    return _batch(roles, arrays, _positions(wanted), *sample_filter.labels(roles))
