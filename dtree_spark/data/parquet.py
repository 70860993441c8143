"""Parquet files as rows that Arrow reads, in this process's threads or in Spark's tasks."""

import contextlib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dtree_spark.common.threads import local_cores
from dtree_spark.data.batching import Arrays, ArrowSource, batch_rows
from dtree_spark.data.expressions import Expression, evaluate, references
from dtree_spark.data.partitions import LocalPartitions, Partitions, fill_evenly
from dtree_spark.data.roles import VECTOR, Roles
from dtree_spark.data.source import RowCounts, Unavailable, binned_bytes, task_count
from dtree_spark.model.columns import Column, is_known_type, type_name
from dtree_spark.model.rows import vectors

type Spread = Callable[[Sequence[Iterable[Any]], int], Partitions[Any]]

_OLD_CALENDAR = b"org.apache.spark.legacyDateTime", b"org.apache.spark.legacyINT96"
_SPARKS_VERSION = b"org.apache.spark.version"
_STORED_VECTOR = ["type", "size", "indices", "values"]
_BATCH_BYTES = 32 << 20
_COUNTED_HERE = 1 << 25  # cells, which the driver reads in less time than a first job takes


class File(NamedTuple):
    path: str
    size: int
    modified: int  # in milliseconds
    keys: Mapping[str, pa.Scalar] = {}  # the columns that its folders add

    @staticmethod
    def at(path: str) -> File:
        status = os.stat(path)
        return File(path, status.st_size, status.st_mtime_ns // 1_000_000)

    @contextlib.contextmanager
    def open(self, **options: Any) -> Iterator[pq.ParquetFile]:
        try:
            with pa.OSFile(self.path) as stream:
                if File.at(self.path)[:3] != self[:3]:
                    problem = f"{self.path} has changed since it was first read."
                    raise Unavailable(problem, "Train on files that are not being written.")
                yield pq.ParquetFile(stream, coerce_int96_timestamp_unit="us", **options)
        except (OSError, pa.ArrowException) as error:
            reason = str(error).partition("\n")[0].rstrip(".")
            raise Unavailable(f"Cannot read {self.path}: {reason}.", "Write it again.") from None


class RowGroup(NamedTuple):
    file: File
    number: int
    rows: int
    size: int  # in bytes, unpacked


class Footer(NamedTuple):
    groups: list[RowGroup]  # that have rows
    types: dict[str, str | None]  # as Spark spells them; None where it may read other values
    metadata: dict[bytes, bytes]

    @staticmethod
    def of(file: File) -> Footer:
        with file.open() as opened:
            footer, schema = opened.metadata, opened.schema_arrow
            int96 = {column.path for column in opened.schema if column.physical_type == "INT96"}
        metadata, folded = footer.metadata or {}, {name.lower() for name in schema.names}
        # Arrow keeps to one calendar, where Spark may have written another.
        is_old = metadata.get(_SPARKS_VERSION, b"").startswith((b"1.", b"2.", b"3.0."))
        is_old |= any(key in metadata for key in _OLD_CALENDAR)
        types = dict(zip(schema.names, (_type(kind, is_old) for kind in schema.types), strict=True))
        types |= {name: types[name] and "timestamp" for name in int96 & types.keys()}
        groups = enumerate(map(footer.row_group, range(footer.num_row_groups)))
        return Footer(
            [RowGroup(file, at, g.num_rows, g.total_byte_size) for at, g in groups if g.num_rows],
            types if len(folded) == len(schema) else dict.fromkeys(types),
            metadata,
        )


@cache  # a wide table has thousands of columns in each file
def _type(kind: pa.DataType, has_old_calendar: bool) -> str | None:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_struct(kind):
        return VECTOR if kind.names == _STORED_VECTOR else None
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        element = _type(kind.value_type, has_old_calendar)
        return element and f"array<{element}>"
    is_odd = pa.types.is_unsigned_integer(kind) or str(kind) in ("halffloat", "date64[ms]")
    if is_odd or (has_old_calendar and pa.types.is_temporal(kind)):
        return None
    return name if is_known_type(name := type_name(kind)) else None


@dataclass(frozen=True)
class Scan:
    stored: Mapping[str, str]  # the type of each column of the files that is needed
    columns: Mapping[str, Expression]
    condition: Expression | None = None

    def select(self, names: Iterable[str]) -> Scan:
        columns = {name: self.columns[name] for name in names}
        needed = (name for each in (*columns.values(), self.condition) for name in references(each))
        return Scan({name: self.stored[name] for name in needed}, columns, self.condition)


@dataclass(frozen=True)
class Part:
    """Read anew whenever it is iterated."""

    groups: Sequence[RowGroup]
    scan: Scan
    verified: bool = False  # against the pages' checksums, which one scan is enough for

    def __iter__(self) -> Iterator[Arrays]:
        stored, condition = self.scan.stored, self.scan.condition
        kinds = {name: _arrow_type(kind) for name, kind in stored.items()}
        streamed = {"buffer_size": 1 << 16, "pre_buffer": False}  # a row group can take gigabytes
        for group in self.groups:
            with group.file.open(page_checksum_verification=self.verified, **streamed) as file:
                for rows, arrays in self._batches(file, group):
                    arrays = {
                        name: _as_type(arrays.get(name), kind, rows) for name, kind in kinds.items()
                    }
                    if condition is not None:  # first, as it may drop what an assembler refuses
                        passes = _column(evaluate(condition, arrays), rows).fill_null(False)
                        kept = pa.record_batch(arrays).filter(passes)
                        rows, arrays = len(kept), dict(zip(arrays, kept.columns, strict=True))
                    yield {
                        name: _column(evaluate(expression, arrays), rows)
                        for name, expression in self.scan.columns.items()
                    }

    def _batches(self, file: pq.ParquetFile, group: RowGroup) -> Iterator[tuple[int, Any]]:
        present = set(file.schema_arrow.names) - group.file.keys.keys()
        names = [name for name in self.scan.stored if name in present]
        most = min(batch_rows(len(names)), _BATCH_BYTES * group.rows // max(1, group.size))
        batches = -(-group.rows // max(1, most))
        for batch in file.iter_batches(-(-group.rows // batches), [group.number], names, False):
            read = dict(zip(batch.schema.names, batch.columns, strict=True))
            yield len(batch), {**read, **group.file.keys}


def _arrow_type(kind: str) -> pa.DataType | None:
    return Column("", kind).arrow_type if is_known_type(kind) else None


def _column(values: Any, rows: int) -> pa.Array:
    return pa.repeat(values, rows) if isinstance(values, pa.Scalar) else values


def _as_type(values: Any, kind: pa.DataType | None, rows: int) -> pa.Array:
    """A column that the file lacks is null."""
    if kind is None:
        return vectors.from_stored(pa.nulls(rows) if values is None else values)
    if values is None:
        return pa.nulls(rows, kind)
    return _column(values if values.type == kind else values.cast(kind, safe=False), rows)


@dataclass
class ParquetSource(ArrowSource):
    columns: list[Column]
    groups: list[RowGroup]
    cores: int
    scan: Scan
    spread: Spread = LocalPartitions  # who works on the parts

    @property
    def rows(self) -> int:
        """Before any filter."""
        return sum(group.rows for group in self.groups)

    def fits(self, width: int, room: int) -> bool:
        """Whether so many columns, once binned, are about small enough for the driver."""
        size = sum(group.size for group in self.groups)  # which bounds the cells of sparse vectors
        is_vector = VECTOR in self.scan.stored.values()
        cells = min(width, 4 * size / max(1, self.rows)) if is_vector else width
        return binned_bytes(self.rows, cells) <= room

    def count(self, roles: Roles) -> RowCounts:
        cells = self.rows * len(self.scan.select(roles.deciding_names).stored)
        if self.spread is LocalPartitions or cells > _COUNTED_HERE:
            return super().count(roles)
        return ParquetSource(self.columns, self.groups, local_cores(), self.scan).count(roles)

    def arrays(self, names: Sequence[str], is_last_scan: bool = False) -> Partitions[Arrays]:
        """In parts of about as many rows each."""
        most, scan = task_count(self.rows, len(names), self.cores), self.scan.select(names)
        buckets = fill_evenly(np.array([group.rows for group in self.groups]), most)
        shares = (list(compress(self.groups, buckets == bucket)) for bucket in np.unique(buckets))
        return self.spread([Part(groups, scan, is_last_scan) for groups in shares], self.cores)
