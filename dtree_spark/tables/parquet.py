"""Parquet files on this machine as rows that Arrow reads, so that none has to leave the JVM.

Only files that Spark is sure to read alike are taken.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.partitions import LocalPartitions, Partitions, fill_evenly
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, task_count
from dtree_spark.model.columns import Column, type_name
from dtree_spark.tables.writing.parts import PANDAS_SCHEMA, SPARKS_SCHEMA

_PLAIN = re.compile(
    r"bool|int\d+|float|double|decimal128.*|(large_)?string|null|date32.*|timestamp\[\w+\]"
)
_OLD_CALENDAR, _SPARKS_VERSION = b"org.apache.spark.legacyDateTime", b"org.apache.spark.version"
_BATCH_ROWS = 1 << 14
_BATCH_BYTES = 16 << 20


class RowGroup(NamedTuple):
    path: str
    number: int
    rows: int
    size: int  # in bytes, unpacked


@dataclass(frozen=True)
class _Part[Item]:
    """Read anew whenever it is iterated."""

    groups: Sequence[RowGroup]
    columns: list[Column]
    convert: Callable[[FrameSource], Iterable[Item]]
    verified: bool = False  # against the pages' checksums, which one scan is enough for

    def __iter__(self) -> Iterator[Item]:
        for group in self.groups:
            try:
                for batch in self._batches(group):
                    arrays = {
                        c.name: batch[c.name].cast(c.arrow_type, safe=False) for c in self.columns
                    }
                    yield from self.convert(FrameSource(self.columns, arrays, {}, 1))
            except (OSError, pa.ArrowException) as error:
                reason = str(error).partition("\n")[0].rstrip(".")
                raise DTreeError(
                    f"Cannot read {group.path}: {reason}.", "Write it again.", kind="file"
                ) from None

    def _batches(self, group: RowGroup) -> Iterator[pa.RecordBatch]:
        rows = np.clip(_BATCH_BYTES * group.rows // max(1, group.size), 1, _BATCH_ROWS)
        streamed = {"buffer_size": 1 << 16, "pre_buffer": False}  # a row group can take gigabytes
        with pq.ParquetFile(
            pa.OSFile(group.path), page_checksum_verification=self.verified, **streamed
        ) as file:
            names = [column.name for column in self.columns]
            yield from file.iter_batches(int(rows), [group.number], names, use_threads=False)


@dataclass(frozen=True)
class ParquetSource:
    columns: list[Column]
    groups: list[RowGroup]
    cores: int
    for_pandas: bytes | None  # the types and index that pandas would restore
    # Who works on the parts: this process's threads, or Spark's tasks.
    spread: Callable[[Sequence[Iterable[Any]], int], Partitions[Any]] = LocalPartitions

    @staticmethod
    def of(paths: Sequence[str], cores: int) -> ParquetSource | None:
        """None unless the files have the same plain columns."""
        groups: list[RowGroup] = []
        found: list[Column] | None = None
        for path in paths:
            try:
                with pq.ParquetFile(pa.OSFile(path)) as file:
                    footer, columns = file.metadata, _plain_columns(file)
            except OSError, pa.ArrowException:
                return None
            if not columns or columns != (found := found or columns):
                return None
            for number, group in enumerate(map(footer.row_group, range(footer.num_row_groups))):
                groups.append(RowGroup(path, number, group.num_rows, group.total_byte_size))
        filled = [group for group in groups if group.rows]
        for_pandas = (footer.metadata or {}).get(PANDAS_SCHEMA) if found else None
        return ParquetSource(found, filled, cores, for_pandas) if found else None

    @property
    def rows(self) -> int:
        return sum(group.rows for group in self.groups)

    def tables(self) -> Iterator[pa.Table]:
        """Every column of every row, in order, in at least one table."""
        described = {PANDAS_SCHEMA: self.for_pandas} if self.for_pandas else None
        schema = pa.schema([(c.name, c.arrow_type) for c in self.columns], described)
        if not self.groups:
            return iter([schema.empty_table()])
        return iter(
            _Part(
                self.groups, self.columns, lambda some: [pa.table(some.arrays, schema=schema)], True
            )
        )

    def vector_features(self, name: str) -> list[Column]:
        raise DTreeError(
            f"Column {name!r} holds no vectors.", "Name the features as columns.", column=name
        )

    def first_values(self, name: str, rows: int) -> list[Any]:
        values = _Part(
            self.groups, self._by_name([name]), lambda some: some.first_values(name, rows)
        )
        return list(islice(values, rows))

    def count(self, roles: Roles) -> RowCounts:
        parts = self._parts(_deciding_columns(roles), lambda some: [some.count(roles)])
        counts = LocalPartitions(parts, self.cores).fold(lambda some: some, RowCounts.merge)
        return counts or RowCounts(0, 0, 0)

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        names = [*_deciding_columns(roles), *(column.name for column in roles.numbered)]
        return self.spread(self._parts(names, partial(_numbers, roles, sample_filter)), self.cores)

    def batches(self, roles: Roles) -> Partitions[Batch]:
        parts = self._parts(roles.plain_names, partial(_batches, roles))
        return self.spread([replace(part, verified=True) for part in parts], self.cores)

    def fetch(self, roles: Roles, counts: RowCounts) -> ParquetSource:
        return replace(self, spread=LocalPartitions)

    def _by_name(self, names: Iterable[str]) -> list[Column]:
        wanted = set(names)
        return [column for column in self.columns if column.name in wanted]

    def _parts[Item](
        self, names: Iterable[str], convert: Callable[[FrameSource], Iterable[Item]]
    ) -> list[_Part[Item]]:
        """Of about as many rows each."""
        most = task_count(self.rows, len(self.columns), self.cores)
        buckets = fill_evenly(np.array([group.rows for group in self.groups]), most)
        shares = (list(compress(self.groups, buckets == bucket)) for bucket in np.unique(buckets))
        return [_Part(groups, self._by_name(names), convert) for groups in shares]


def _plain_columns(file: pq.ParquetFile) -> list[Column] | None:
    schema, footer = file.schema_arrow, file.metadata.metadata or {}
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in schema.types]
    if not all(_PLAIN.fullmatch(str(kind)) for kind in kinds):
        return None
    # Arrow gives INT96 no zone, and keeps to one calendar where Spark may have written another.
    has_old_times = any(column.physical_type == "INT96" for column in file.schema) or (
        _OLD_CALENDAR in footer or footer.get(_SPARKS_VERSION, b"").startswith((b"1.", b"2."))
    )
    has_attributes = b'"metadata":{"' in footer.get(SPARKS_SCHEMA, b"")
    is_named_twice = len({name.lower() for name in schema.names}) < len(schema)
    if has_old_times or has_attributes or is_named_twice:
        return None
    return list(map(Column, schema.names, map(type_name, kinds), strict=True))


def _deciding_columns(roles: Roles) -> list[str]:
    """The columns that tell whether a row is used."""
    return [*(label.name for label in roles.labels), *([roles.weight] if roles.weight else [])]


def _numbers(roles: Roles, sample_filter: SampleFilter, some: FrameSource) -> list[Batch]:
    return some.numbers(roles, sample_filter).collect()


def _batches(roles: Roles, some: FrameSource) -> list[Batch]:
    return some.batches(roles).collect()
