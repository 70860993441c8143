"""Writes rows into a folder of parts: a DataFrame's by Spark, and this process's by Arrow."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
lazy import pyarrow.parquet as pq
lazy from pyspark.ml.linalg import VectorUDT
lazy from pyspark.sql import DataFrame
lazy from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type

from dtree_spark.spark.dataframes import sql
from dtree_spark.tables.text.cells import FORMULA
from dtree_spark.views.words import spreadsheet_text

Vectors = dict[str, dict[str, Any]]  # columns of lists to store as ML vectors, with their metadata
# Keys of Parquet's footer.
SPARKS_SCHEMA, PANDAS_SCHEMA = b"org.apache.spark.sql.parquet.row.metadata", b"pandas"
_PART = "part-00000-rows"
_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
# Text that a spreadsheet would run gets an apostrophe, unless it is a number.
_FORMULA = rf"(?s)^\s*{FORMULA}."
_SIGNED_NUMBER = r"^[-+](\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?$"
_SPARKS_NUMBERS = {r"^(-?\d+)$": r"\1.0", "inf": "Infinity", "nan": "NaN"}


def by_spark(
    frame: DataFrame, address: str, format: str, separator: str, header: bool, gzipped: bool
) -> None:
    if format == "csv":
        writer = _as_cells(frame).write.options(
            header=header,
            sep=separator,
            escape='"',
            ignoreLeadingWhiteSpace=False,
            ignoreTrailingWhiteSpace=False,
        )
    else:
        writer = frame.write.options(ignoreNullFields=False)
    if format in ("csv", "json"):
        writer = writer.options(compression="gzip" if gzipped else "none", **_TIMES)
    writer.format(format).save(address)


def _as_cells(frame: DataFrame) -> DataFrame:
    cells = []
    for name, type in frame.dtypes:
        cell = sql.name(name)
        if type == "string":
            formula, number = (f"{cell} RLIKE {sql.text(p)}" for p in (_FORMULA, _SIGNED_NUMBER))
            cell = f"IF({formula} AND NOT {number}, chr(39) || {cell}, {cell})"
        elif type.startswith(("array", "map", "struct")):
            cell = f"to_json({cell})"
        elif type in ("binary", "void"):
            cell = f"hex({cell})"
        cells.append(cell)
    return frame.selectExpr(*cells).toDF(*map(spreadsheet_text, frame.columns))


def csv_by_arrow(batches: Iterator[pa.Table], folder: Path, separator: str) -> None:
    """Spelt as by Spark. Arrow quotes all text or none, so a batch gets quotes if it needs any."""
    with open(folder / f"{_PART}.csv", "wb") as part:
        for batch in batches:
            cells = [_spell(column.combine_chunks()) for column in batch.columns]
            special = (pc.match_substring_regex(each, f'^$|["\r\n{separator}]') for each in cells)
            options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator)
            options.quoting_style = "needed" if any(s.true_count for s in special) else "none"
            pyarrow.csv.write_csv(pa.table(cells, batch.column_names), part, options)


def _spell(values: pa.Array) -> pa.Array:
    texts = values.cast(pa.string())
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring(texts, " ", "T")
    if pa.types.is_floating(values.type):
        numbers = values.to_numpy(zero_copy_only=False)
        differs = pa.array((numbers == np.floor(numbers)) | np.isnan(numbers))
        respelt = texts.filter(differs)
        for arrows, sparks in _SPARKS_NUMBERS.items():
            respelt = pc.replace_substring_regex(respelt, arrows, sparks)
        return pc.replace_with_mask(texts, differs, respelt)
    if not pa.types.is_string(values.type):
        return texts
    matches, joined = pc.match_substring_regex, pc.binary_join_element_wise
    runs = pc.and_not(matches(texts, _FORMULA), matches(texts, _SIGNED_NUMBER))
    return pc.if_else(runs, joined("'", texts, ""), texts)


def parquet_by_arrow(batches: Iterator[pa.Table], folder: Path, vectors: Vectors) -> None:
    first = next(batches)
    sparks = from_arrow_schema(first.schema, prefer_timestamp_ntz=True)
    for name, metadata in vectors.items():
        sparks[name].dataType, sparks[name].metadata = VectorUDT(), metadata
    stored = to_arrow_type(VectorUDT.sqlType())
    fields = [field.with_type(stored) if field.name in vectors else field for field in first.schema]
    schema = pa.schema(fields, (first.schema.metadata or {}) | {SPARKS_SCHEMA: sparks.json()})

    def dense(lists: pa.Array) -> pa.Array:
        rows, (_, size, indices, values) = len(lists), stored
        parts = np.ones(rows, np.int8), pa.nulls(rows, size.type), pa.nulls(rows, indices.type)
        return pa.StructArray.from_arrays([*parts, lists.cast(values.type)], fields=list(stored))

    texts = [field.name for field in fields if pa.types.is_string(field.type)]
    with (
        pa.OSFile(str(folder / f"{_PART}.parquet"), "wb") as file,
        pq.ParquetWriter(file, schema, use_dictionary=texts) as part,
    ):
        for batch in itertools.chain([first], batches):
            columns = [
                dense(batch[name].combine_chunks()) if name in vectors else batch[name]
                for name in schema.names
            ]
            part.write_table(pa.table(columns, schema=schema))
    (folder / "_SUCCESS").touch()
