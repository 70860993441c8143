"""Parquet with times in nanoseconds, which pandas writes and Spark refuses, as a DataFrame."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.parquet as pq
lazy import pyarrow.dataset
lazy from pyspark.sql import DataFrame, SparkSession
lazy from pyspark.sql.pandas.types import from_arrow_schema

from dtree_spark.common.errors import DTreeError
lazy from dtree_spark.spark import platform

_BATCH_ROWS = 1 << 14
_SIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20)}


def are_in(path: str) -> bool:
    with contextlib.suppress(OSError, pa.ArrowException), pa.OSFile(path) as file:
        columns = pq.ParquetFile(file).schema
        return any("timeUnit=nanoseconds" in str(column.logical_type) for column in columns)
    return False  # Spark will say what is wrong with the file


def read(spark: SparkSession, paths: Sequence[str], keyed_under: str | None) -> DataFrame:
    """Arrow reads a row group in each task. Spark's own switch for this is the whole session's."""
    keys = {"partitioning": "hive", "partition_base_dir": keyed_under} if keyed_under else {}
    try:
        files = pyarrow.dataset.dataset(list(paths), format="parquet", **keys)
        groups = [group for file in files.get_fragments() for group in file.split_by_row_group()]
        stored = files.schema
        wanted = pa.schema([(field.name, _in_spark(field.type)) for field in stored])
        sparks = from_arrow_schema(wanted, prefer_timestamp_ntz=True)
    except (OSError, TypeError, pa.ArrowException) as error:
        raise DTreeError(
            f"Cannot read {paths[0]} or a file beside it: {str(error).rstrip('.')}.",
            "Give complete files, whose columns have types that Spark knows.",
            kind="file",
        ) from None

    def rows(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for number in (number for batch in batches for number in batch.column(0).to_pylist()):
            for batch in groups[number].to_batches(schema=stored, batch_size=_BATCH_ROWS):
                pairs = zip(batch.columns, wanted.types, strict=True)
                columns = [column.cast(kind, safe=False) for column, kind in pairs]
                yield pa.record_batch(columns, schema=wanted)

    numbers = spark.range(len(groups), numPartitions=max(1, len(groups)))
    with platform.own_python(spark):
        return numbers.mapInArrow(rows, sparks)


def _in_spark(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return _in_spark(kind.value_type)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_unsigned_integer(kind):
        return _SIGNED[kind.bit_width]
    if pa.types.is_duration(kind):
        return pa.int64()  # as Spark reads it from any other file
    return pa.string() if pa.types.is_large_string(kind) or pa.types.is_null(kind) else kind
