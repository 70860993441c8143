"""Types a table on the driver, where every cell is checked before Spark sees any."""

import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import DataFrame, SparkSession
lazy from pyspark.sql.pandas.types import from_arrow_schema

from dtree_spark.model.columns import Column, is_known_type, type_name
from dtree_spark.tables.text.cells import TextTable
from dtree_spark.tables.text.guess import Reading
lazy from dtree_spark.data.frames import FrameSource


def typed(cells: TextTable, readings: dict[str, Reading]) -> pa.Table:
    columns = {name: cells.table[name] for name in cells.table.column_names}
    for name, reading in readings.items():
        coded = columns[name].combine_chunks().dictionary_encode()
        is_missing = pc.is_in(coded.dictionary, pa.array(reading.missing, pa.string()))
        values = reading.kind.parse(pc.if_else(is_missing, None, coded.dictionary))
        columns[name] = values.take(coded.indices)
    return pa.table(columns)


def is_plain(type: str) -> bool:
    """Whether a column needs no Spark, which gives times the session's zone and makes vectors."""
    return is_known_type(type) and type not in ("timestamp", "binary")


def source(table: pa.Table, categories: dict[str, list[str]], cores: int) -> FrameSource:
    declared = {name: tuple(values) for name, values in categories.items()}
    columns = [Column(f.name, type_name(f.type), declared.get(f.name)) for f in table.schema]
    arrays = {c.name: table[c.name].combine_chunks().cast(c.arrow_type) for c in columns}
    return FrameSource(columns, arrays, {}, cores)


def frame(spark: SparkSession, table: pa.Table, categories: dict[str, list[str]]) -> DataFrame:
    """Through Arrow, which needs no job and no Python worker."""
    schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
    for column in schema:
        if column.name in categories:
            column.metadata = {"categories": categories[column.name]}
    return spark.createDataFrame(table, schema)
