"""Parquet files on this machine that the command reads without starting Spark."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from dtree_spark.data.parquet import File, Footer, ParquetSource, Part, Scan
from dtree_spark.data.source import Unavailable
from dtree_spark.model.columns import Column, is_known_type
from dtree_spark.tables.writing.parts import PANDAS_SCHEMA, SPARKS_SCHEMA


def is_plain(type: str) -> bool:
    """Whether a column needs no Spark, which gives times the session's zone and makes vectors."""
    return is_known_type(type) and type not in ("timestamp", "binary")


@dataclass
class PlainParquet(ParquetSource):
    for_pandas: bytes | None = None  # the types and index that pandas would restore

    @staticmethod
    def of(paths: Sequence[str], cores: int) -> PlainParquet | None:
        """None unless the files have the same plain columns."""
        try:
            footers = [Footer.of(File.at(path)) for path in paths]
        except Unavailable, OSError:
            return None
        types = {name: kind or "" for name, kind in footers[0].types.items()}
        if not types or not all(map(is_plain, types.values())):
            return None
        for footer in footers:
            has_attributes = b'"metadata":{"' in footer.metadata.get(SPARKS_SCHEMA, b"")
            if has_attributes or [*footer.types.items()] != [*types.items()]:
                return None
        return PlainParquet(
            [Column(*column) for column in types.items()],
            [group for footer in footers for group in footer.groups],
            cores,
            Scan(types, {name: name for name in types}),
            for_pandas=footers[-1].metadata.get(PANDAS_SCHEMA),
        )

    def tables(self) -> Iterator[pa.Table]:
        """Every column of every row, in order, in at least one table."""
        described = {PANDAS_SCHEMA: self.for_pandas} if self.for_pandas else None
        schema = pa.schema([(c.name, c.arrow_type) for c in self.columns], described)
        if not self.groups:
            return iter([schema.empty_table()])
        return (pa.table(arrays, schema=schema) for arrays in Part(self.groups, self.scan, True))

    def first_values(self, name: str, rows: int) -> list[Any]:
        part = Part(self.groups, self.scan.select([name]))
        return list(islice(chain.from_iterable(some[name][:rows].tolist() for some in part), rows))
