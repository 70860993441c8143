"""Tables that Arrow reads, and Parquet and ORC that Spark does, as DataFrames."""

import contextlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession, functions, types
from pyspark.sql.pandas.types import from_arrow_schema
lazy import deltalake
lazy from pyspark.ml.linalg import VectorUDT

from dtree_spark.common.errors import DTreeError
from dtree_spark.spark import failures, platform
from dtree_spark.tables.files import File

type Metadata = Mapping[str, Mapping[str, Any]]  # by column

_BATCH_ROWS = 1 << 14
_SIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20)}


def spark_schema(schema: pa.Schema, metadata: Metadata) -> types.StructType:
    found = from_arrow_schema(schema, prefer_timestamp_ntz=True)
    for column in found:
        own = metadata.get(column.name, {})
        column.metadata = {k: json.dumps(v) if k == "recipe" else v for k, v in own.items() if v}
        column.dataType = VectorUDT() if "ml_attr" in own else column.dataType
    return found


def of_table(spark: SparkSession, table: pa.Table, metadata: Metadata) -> DataFrame:
    schema = spark_schema(table.schema, metadata)
    table = table.combine_chunks()  # Spark would take an empty chunk for the table's end
    if any("ml_attr" in own for own in metadata.values()):  # only a task can hand Spark vectors
        return in_tasks(spark.createDataFrame(table), partial(map, pa.table), schema)
    return spark.createDataFrame(table, schema)


def in_tasks(
    rows: DataFrame,
    read: Callable[[Iterable[pa.RecordBatch]], Iterable[pa.Table]],
    schema: types.StructType,
) -> DataFrame:
    """The tables that tasks make of some rows."""
    with platform.own_python(rows.sparkSession):
        return rows.mapInArrow(partial(_batches, read), schema)


def _batches(
    read: Callable[..., Iterable[pa.Table]], rows: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    with failures.tag_mistakes():
        for table in read(rows):
            yield from filter(len, table.to_batches(_BATCH_ROWS))


def columnar(spark: SparkSession, files: Sequence[File], format: str, keys: pa.Table) -> DataFrame:
    """With the columns of every file, and then the `keys`, which have a row for each file."""
    paths = [str(file.path) for file in files]
    if format == "parquet" and files[0].path and _has_nanoseconds(paths[0]):
        return _with_nanoseconds(spark, paths, keys)
    frame = spark.read.format(format).load([file.address for file in files], mergeSchema=True)
    keys = keys.drop_columns([name for name in keys.column_names if name in frame.columns])
    if not keys.num_columns:
        return frame
    # Spark spells a file's path as a URL.
    path = functions.expr("url_decode(replace(parse_url(_metadata.file_path, 'PATH'), '+', '%2B'))")
    paths = [str(file.path or unquote(urlsplit(file.name).path)) for file in files]
    by_file = spark.createDataFrame(keys.append_column("_file", pa.array(paths))).hint("broadcast")
    return frame.select("*", path.alias("_file")).join(by_file, "_file", "left").drop("_file")


def delta(spark: SparkSession, folder: str) -> DataFrame:
    """Its current version. Only a scan applies deletion vectors, so one task reads it."""
    try:
        table = deltalake.DeltaTable(folder)
        stored, version = pa.RecordBatchReader.from_stream(table.scan()).schema, table.version()
    except deltalake.exceptions.DeltaError as error:
        problem = f"Cannot read the Delta table {folder}: {str(error).rstrip('.')}."
        raise DTreeError(problem, "Read it as table:NAME.", kind="file") from None
    return _of_parts(spark, [partial(_scan_delta, folder, version)], stored)


def _scan_delta(folder: str, version: int) -> Iterable[pa.RecordBatch]:
    return pa.RecordBatchReader.from_stream(deltalake.DeltaTable(folder, version).scan())


def _has_nanoseconds(path: str) -> bool:
    with contextlib.suppress(OSError, pa.ArrowException), pa.OSFile(path) as file:
        columns = pq.ParquetFile(file).schema
        return any("timeUnit=nanoseconds" in str(column.logical_type) for column in columns)
    return False  # Spark will say what is wrong with the file


def _with_nanoseconds(spark: SparkSession, paths: list[str], keys: pa.Table) -> DataFrame:
    """pandas writes them and Spark refuses them, unless the whole session is told otherwise."""
    try:
        found = list(pyarrow.dataset.dataset(paths, format="parquet").get_fragments())
        schemas = [each.physical_schema for each in found]
        stored = pa.unify_schemas(schemas, promote_options="permissive")
        keys = keys.drop_columns([name for name in keys.column_names if name in stored.names])
        parts = [
            partial(_scan_group, group, stored, keys.slice(at, 1))
            for at, file in enumerate(found)
            for group in file.split_by_row_group()
        ]
        return _of_parts(spark, parts, pa.schema([*stored, *keys.schema]))
    except (OSError, TypeError, pa.ArrowException) as error:
        raise DTreeError(
            f"Cannot read {paths[0]} or a file beside it: {str(error).rstrip('.')}.",
            "Give complete files, whose columns have types that Spark knows.",
            kind="file",
        ) from None


def _scan_group(group: Any, stored: pa.Schema, keys: pa.Table) -> Iterator[pa.RecordBatch]:
    for batch in group.to_batches(schema=stored, batch_size=_BATCH_ROWS):
        repeated = [pa.repeat(column[0], len(batch)) for column in keys.columns]
        yield pa.record_batch([*batch.columns, *repeated], [*stored.names, *keys.column_names])


def _of_parts(
    spark: SparkSession, parts: Sequence[Callable[[], Iterable[pa.RecordBatch]]], stored: pa.Schema
) -> DataFrame:
    wanted = pa.schema([(field.name, _in_spark(field.type)) for field in stored])

    def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
        for number in (number for batch in batches for number in batch.column(0).to_pylist()):
            yield from (pa.table(batch).cast(wanted, safe=False) for batch in parts[number]())

    numbers = spark.range(len(parts), numPartitions=max(1, len(parts)))
    return in_tasks(numbers, read, spark_schema(wanted, {}))


def _in_spark(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _in_spark(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_unsigned_integer(kind):
        return _SIGNED[kind.bit_width]
    if pa.types.is_duration(kind):
        return pa.int64()  # as Spark reads it from any other file
    plain = {pa.large_string(): pa.string(), pa.string_view(): pa.string(), pa.null(): pa.string()}
    return (plain | {pa.binary_view(): pa.binary()}).get(kind, kind)
