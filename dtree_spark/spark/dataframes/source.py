"""A DataFrame as a source of training rows."""

import contextlib
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, functions

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data import strata
from dtree_spark.data.batching import Arrays, batch_rows
from dtree_spark.data.binning.blocks import runs
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.parquet import ParquetSource
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, Source, task_count
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.rows import vectors
from dtree_spark.spark import platform
from dtree_spark.spark.dataframes import direct, schema, spill
from dtree_spark.spark.dataframes.packing import ColumnPacker
from dtree_spark.spark.dataframes.partitions import SparkPartitions
from dtree_spark.spark.dataframes.scope import Scope

_COUNTS = ("total", "labelled", "usable")
_LIGHT_COLUMNS = 256
_LIGHT_TEXT = 512  # bytes
_MEASURED_TEXTS = 4  # columns; measuring more costs more than weighing every row does
_SPILLED_BYTES = 16 << 20  # in one file
_FETCHED_TEXT = 128 << 20  # bytes


class SparkSource(Source):
    def __init__(self, frame: DataFrame, scope: Scope) -> None:
        if frame.isStreaming:
            raise DTreeError("A stream cannot be trained on.", "Read its table as a batch instead.")
        self.frame, self.scope = frame, scope
        self.columns = schema.describe(frame)
        self.cores = self.tasks = platform.cores(frame.sparkSession)
        self.longest_text: int | None = None  # among the features, once `count` has measured it
        self._hashes: dict[Any, int] = {}  # of the strata, which SQL can name whatever their type
        self.shares_host = platform.is_local(frame.sparkSession)
        self.ignores_case = schema.ignores_case(frame)

    def vector_features(self, name: str) -> list[Column]:
        metadata = self.frame.schema[name].metadata
        size = metadata.get("ml_attr", {}).get("num_attrs")
        if size is None:
            unwrapped = schema.by_position(self.frame, name)[0]
            present = unwrapped.where(f"{schema.UNWRAPPED} IS NOT NULL")
            first = present.selectExpr(schema.VECTOR_SIZE).head()
            if first is None:
                raise DTreeError(
                    f"Column {name!r} holds no vectors.", "Give rows with features.", column=name
                )
            size = first[0]
        return schema.attribute_features(metadata, size)

    def first_values(self, name: str, rows: int) -> list[Any]:
        frame, names = schema.by_position(self.frame)
        return [row[0] for row in frame.selectExpr(names[name]).limit(rows).collect()]

    def is_large(self) -> bool:
        """By Spark's estimate, where it gives one."""
        # Of a new frame, since the user's would remember the plan even if it were cached later.
        return spill.LARGE_BYTES < platform.estimated_bytes(self.frame.select("*")) < math.inf

    def shortcut(self, roles: Roles, room: int) -> contextlib.AbstractContextManager[Source | None]:
        frame, names = schema.by_position(self.frame)
        needed = schema.select(frame, [names[name] for name in roles.names])
        width = len(roles.features) + len(roles.labels)
        if found := direct.find_files(needed, roles.names):
            scan, groups = found
            here = ParquetSource(self.columns, groups, min(self.cores, local_cores()), scan)
            if here.fits(width, room):
                return contextlib.nullcontext(here)
            in_tasks = partial(SparkPartitions.of, self.scope)
            return contextlib.nullcontext(replace(here, cores=self.cores, spread=in_tasks))
        if spill.is_worthwhile(needed, room):
            return spill.spill(self.columns, self._arrays(roles), width, room)
        return contextlib.nullcontext()

    def count(self, roles: Roles) -> RowCounts:
        frame, names = schema.by_position(self.frame)
        labelled, usable = _conditions(roles, names)
        platform.describe(frame.sparkSession, "counting the rows")
        texts = _texts(roles.coded, roles)
        longest = _longest(texts, names) if len(texts) <= _MEASURED_TEXTS else "NULL"
        flags = [labelled, usable, "spark_partition_id()", longest]
        groups = _count_by_stratum(frame, flags, _stratum(roles, names))
        is_stratified = bool(roles.stratified) and len(groups) <= limits.CLASSES + 1
        if len(groups) > limits.CLASSES + 1:  # cut short
            groups = _count_by_stratum(frame, flags, "0")
        counts = RowCounts(*(pc.sum(groups[name], min_count=0).as_py() for name in _COUNTS))
        last, self.longest_text = (pc.max(groups[name]).as_py() for name in ("last", "longest"))
        partitions = (last or 0) + 1
        if is_stratified:
            groups = groups.filter(pc.greater(groups["usable"], 0))
            found = groups["stratum"].combine_chunks()
            counts = counts._replace(strata=strata.of(roles.labels[0], found, groups["usable"]))
            self._hashes = dict(zip(found.to_pylist(), groups["hash"].to_pylist(), strict=True))
        if platform.context(frame.sparkSession):  # executors have had time to register by now
            self.cores = platform.cores(frame.sparkSession)
        self.tasks = min(partitions, task_count(counts.usable, len(roles.features) + 1, self.cores))
        return counts

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        frame, names = schema.by_position(self.frame, roles.vector)
        passes = _passes(sample_filter, roles, names, self._hashes)
        labels = sample_filter.labels(roles)
        return self._partitions(_usable(frame, roles, names, passes), names, roles, *labels)

    def batches(self, roles: Roles) -> Partitions[Batch]:
        frame, names = schema.by_position(self.frame, roles.vector)
        usable, extras = _usable(frame, roles, names), (roles.group, roles.marker)
        return self._partitions(usable, names, roles, roles.coded, roles.targets, extras)

    def fetch(self, roles: Roles, counts: RowCounts) -> Source:
        frame, names = schema.by_position(self.frame, roles.vector)
        plain, packer = self._as_they_are(roles, names)
        # Long texts are left to the executors, by way of a count that comes out short.
        longest = _longest([column for column in plain if column.type == "string"], names)
        frame = _usable(frame, roles, names, f"{longest} <= {_FETCHED_TEXT // counts.usable}")
        platform.describe(frame.sparkSession, "collecting a small table")
        platform.size_batches(frame.sparkSession, False)
        table = schema.select(frame, packer.sql).toArrow()
        if table.num_rows != counts.usable:
            return self
        batches = [packer.unpack(batch.columns) for batch in table.to_batches()]
        arrays = list(map(pa.concat_arrays, zip(*batches, strict=True)))
        packed = {roles.vector: lambda: (arrays[-2], arrays[-1].to_numpy())} if roles.vector else {}
        by_name = {column.name: array for column, array in zip(plain, arrays, strict=False)}
        return FrameSource(self.columns, by_name, packed, min(self.cores, local_cores()))

    def _as_they_are(
        self, roles: Roles, names: dict[str, str]
    ) -> tuple[list[Column], ColumnPacker]:
        """The plain columns that are read. The packer has those, and then the vector."""
        wanted = {*roles.plain_names}
        plain = [column for column in self.columns if column.name in wanted]
        selected = [(names[column.name], column.type) for column in plain]
        return plain, ColumnPacker.of([*selected, *_vector(roles)])

    def _arrays(self, roles: Roles) -> SparkPartitions[Arrays]:
        frame, names = schema.by_position(self.frame, roles.vector)
        plain, packer = self._as_they_are(roles, names)
        own, vector = [column.name for column in plain], roles.vector
        full = batch_rows(len(roles.features)), _SPILLED_BYTES

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Arrays]:
            for run in runs(filter(len, batches), lambda some: (len(some), some.nbytes), full):
                arrays = packer.unpack(pa.concat_batches(run).columns)
                packed = {vector: vectors.as_array(*arrays[-2:])} if vector else {}
                yield dict(zip(own, arrays, strict=False)) | packed

        light = not _texts(plain, roles) and len(roles.features) <= _LIGHT_COLUMNS
        selected = schema.select(frame, packer.sql).coalesce(self.tasks)
        return SparkPartitions(selected, read, self.tasks, self.cores, self.scope, light)

    def _partitions(
        self,
        frame: DataFrame,
        names: dict[str, str],
        roles: Roles,
        coded: list[Column],
        targets: list[Column],
        extras: tuple[str | None, ...] = (None, None),
    ) -> Partitions[Batch]:
        """The numbers, the weights and the given columns. `extras` are the group and the mark."""
        doubles = [*targets, Column(roles.weight)] if roles.weight else targets
        selected: list[tuple[str, str | None]] = [(names[c.name], c.type) for c in coded]
        selected += [(schema.as_double(column, names[column.name]), None) for column in doubles]
        selected += [(names[name], None) for name in extras if name]
        selected += _vector(roles)
        if roles.numbered and not roles.vector:  # as the matrix that binning reads
            numbers = (schema.as_double(column, names[column.name]) for column in roles.numbered)
            selected.append((f"array({', '.join(numbers)})", None))
        packer = ColumnPacker.of(selected)
        frame = schema.select(frame, packer.sql).coalesce(self.tasks)
        is_short = self.longest_text is not None and self.longest_text <= _LIGHT_TEXT
        light = is_short or not _texts(coded, roles)
        light &= not roles.group and len(roles.features) <= _LIGHT_COLUMNS
        # Plain values, so that the roles need not travel to the tasks.
        first, count, width = len(coded), len(targets), len(roles.numbered)
        weighted, vector = bool(roles.weight), roles.vector

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
            for batch in batches:
                arrays, rows = packer.unpack(batch.columns), batch.num_rows
                rest = iter(arrays[first:])
                outcomes = [_doubles(next(rest)) for _ in range(count)]
                weights = _doubles(next(rest)) if weighted else None
                groups, marks = (name and next(rest) for name in extras)
                if vector:
                    numbers = vectors.unpack(arrays[-2], arrays[-1].to_numpy(), width, vector)
                else:
                    values = _doubles(arrays[-1].flatten()) if width else np.empty(0)
                    numbers = FeatureMatrix.dense(values.reshape(rows, width))
                if rows:
                    yield Batch(numbers, arrays[:first], outcomes, weights, groups, marks)

        return SparkPartitions(frame, read, self.tasks, self.cores, self.scope, light)


def _doubles(array: pa.Array) -> np.ndarray:
    return array.to_numpy(zero_copy_only=False)


def _texts(columns: list[Column], roles: Roles) -> list[Column]:
    return [c for c in columns if c.type in ("string", "binary") and c not in roles.labels]


def _longest(texts: list[Column], names: dict[str, str]) -> str:
    lengths = (f"octet_length({names[column.name]})" for column in texts)
    return f"greatest({', '.join(['0', '0', *lengths])})"


def _vector(roles: Roles) -> list[tuple[str, str | None]]:
    return [(sql, None) for sql in schema.PACKED_VECTOR] if roles.vector else []


def _usable(frame: DataFrame, roles: Roles, names: dict[str, str], also: str = "true") -> DataFrame:
    """One filter, which Spark moves below the renaming at once.

    With two, it first derives constraints for every mix of old and new names, and after a filter on
    many columns, such as `dropna`, that never ends.
    """
    return frame.where(f"{_conditions(roles, names)[1]} AND {also}")


def _conditions(roles: Roles, names: dict[str, str]) -> tuple[str, str]:
    """For a row to be labelled, and to be usable."""
    conditions = [f"{names[label.name]} IS NOT NULL" for label in roles.labels]
    conditions += [
        f"NOT isnan({names[c.name]})" for c in roles.labels if c.type in ("float", "double")
    ]
    labelled = f"({' AND '.join(conditions)})"
    if roles.weight and not roles.keeps_weightless:
        return labelled, f"({labelled} AND NOT {names[roles.weight]} <=> 0)"
    return labelled, labelled


def _stratum(roles: Roles, names: dict[str, str]) -> str:
    if not (label := roles.stratified):
        return "0"
    name = names[label.name]
    if label.categories is None:
        return strata.magnitude_sql(schema.as_double(label, name))
    return f"CAST({name} AS string)" if label.type == "string" else name  # without a collation


def _count_by_stratum(frame: DataFrame, flags: list[str], stratum: str) -> pa.Table:
    """By stratum: the counts, the last partition and the longest text."""
    figures = ("count(*)", "count_if(s0)", "count_if(s1)", "max(s2)", "max(s3)")
    named = zip(figures, (*_COUNTS, "last", "longest"), strict=True)
    groups = schema.select(frame, [*flags, stratum]).groupBy(functions.col("s4").alias("stratum"))
    totals = groups.agg(*(functions.expr(f"{figure} AS {name}") for figure, name in named))
    few = totals.coalesce(1).limit(limits.CLASSES + 2)
    return few.selectExpr("*", "xxhash64(stratum) AS hash").toArrow()


def _passes(
    sample_filter: SampleFilter, roles: Roles, names: dict[str, str], hashes: dict[Any, int]
) -> str:
    if sample_filter.passes_all:
        return "true"
    columns, blank, terms = roles.numbered, f"{sample_filter.blank!r}D", []
    for place, factor in zip(sample_filter.columns, sample_filter.factors, strict=True):
        if roles.vector:
            number = schema.vector_element(place)
        else:
            number = schema.as_double(columns[place], names[columns[place].name])
        terms.append(f"nanvl(coalesce({number}, {blank}), {blank}) * {factor!r}D")
    ceiling = f"{sample_filter.ceiling}L"
    if sample_filter.rare:
        cases = (
            f"WHEN {hashes[s]}L THEN {max(own, sample_filter.ceiling)}L"
            for s, own in sample_filter.rare.items()
        )
        ceiling = f"CASE xxhash64({_stratum(roles, names)}) {' '.join(cases)} ELSE {ceiling} END"
    return f"xxhash64({' + '.join(terms)}) <= {ceiling}"
