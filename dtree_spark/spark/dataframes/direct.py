"""The Parquet files of a DataFrame that is nothing more, so that no row has to leave the JVM."""

import json
import logging
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from dtree_spark.common.threads import in_threads, local_cores
from dtree_spark.data.parquet import File, Footer, RowGroup, Scan
from dtree_spark.data.source import Unavailable
from dtree_spark.model.columns import Column
from dtree_spark.spark import platform
from dtree_spark.spark.dataframes import plans

log = logging.getLogger("dtree_spark")
_PARQUET = "org.apache.spark.sql.execution.datasources.parquet.ParquetFileFormat"
_MOST_FILES = 20_000  # the driver reads every footer
# The options that only choose the files and their columns, which the plan reflects.
_OPTIONS = {
    "path", "paths", "mergeschema", "basepath", "pathglobfilter", "recursivefilelookup",
    "modifiedbefore", "modifiedafter", "compression", "serialization.format",
}  # fmt: skip
_SETTINGS = {"spark.sql.parquet.fieldId.read.enabled": "false"}
_TIME_SETTINGS = {
    "spark.sql.parquet.int96TimestampConversion": "false",
    "spark.sql.parquet.int96RebaseModeInRead": "corrected",
    "spark.sql.parquet.datetimeRebaseModeInRead": "corrected",
}


def find_files(frame: DataFrame, names: list[str]) -> tuple[Scan, list[RowGroup]] | None:
    """For a frame with a column for each of `names`. None on any doubt."""
    try:
        plan = platform.physical_plan(frame)
        if plan is None or plan.collectLeaves().size() != 1:
            return None
        leaf = plan.collectLeaves().head()
        _check_reader(leaf)
        scan = plans.scan_of(plan, names)
        _check_settings(frame, scan)
        footers = in_threads(Footer.of, list(_files(leaf, scan)), local_cores())
        _check_columns(footers, scan, _key_types(leaf))
    except Exception as doubt:  # these are Spark's internals, which any platform may have changed
        log.debug(f"Spark reads the table: {doubt}")
        return None
    groups = [group for footer in footers for group in footer.groups]
    return (scan, groups) if groups else None


def _check_reader(leaf: Any) -> None:
    if leaf.getClass().getSimpleName() != "FileSourceScanExec":
        raise Unavailable("The plan reads no files.")
    relation = leaf.relation()
    if relation.fileFormat().getClass().getName() != _PARQUET:  # Delta's is a subclass
        raise Unavailable("The files are not plain Parquet.")
    options = filter(None, relation.options().keys().mkString("\n").lower().split("\n"))
    if odd := set(options) - _OPTIONS:
        raise Unavailable(f"The reader has the options {odd}.")
    if found := re.search("EXISTS_DEFAULT|__COLLATIONS|metadata_col", leaf.schema().json()):
        raise Unavailable(f"A column has {found[0]}.")


def _check_settings(frame: DataFrame, scan: Scan) -> None:
    has_times = any(Column("", kind).is_time for kind in scan.stored.values())
    for name, usual in (_SETTINGS | (_TIME_SETTINGS if has_times else {})).items():
        if str(frame.sparkSession.conf.get(name)).lower() != usual:
            raise Unavailable(f"{name} is set.")


def _key_types(leaf: Any) -> dict[str, Any]:
    fields = json.loads(leaf.relation().partitionSchema().json())["fields"]
    return {field["name"]: field["type"] for field in fields}


def _files(leaf: Any, scan: Scan) -> Iterator[File]:
    """Spark's own listing, once it has applied the filters on folders."""
    relation, count = leaf.relation(), 0
    keys = {
        name: (place, relation.partitionSchema().apply(place).dataType())
        for place, name in enumerate(_key_types(leaf))
        if name in scan.stored
    }
    listing = relation.location().listFiles(leaf.partitionFilters(), leaf.dataFilters())
    for folder in _each(listing):
        own = {n: _key(folder.values(), *where, scan.stored[n]) for n, where in keys.items()}
        for file in _each(folder.files()):
            address, count = file.getPath().toUri(), count + 1
            if address.getScheme() != "file" or count > _MOST_FILES:
                raise Unavailable("The files are too many, or on a store of Hadoop's.")
            yield File(address.getPath(), file.getLen(), file.getModificationTime(), own)


def _each(sequence: Any) -> Iterator[Any]:
    items = sequence.iterator()
    return (items.next() for _ in range(sequence.size()))


def _key(row: Any, place: int, spark_type: Any, kind: str) -> pa.Scalar:
    """Spark holds a date as its day and a time as its microsecond, as Arrow does."""
    value = row.get(place, spark_type)
    if value is not None and kind == "string":
        value = value.toString()
    elif value is not None and kind.startswith("decimal"):
        value = value.toJavaBigDecimal()
    return pa.scalar(value, Column("", kind).arrow_type)


def _check_columns(footers: list[Footer], scan: Scan, keys: dict[str, Any]) -> None:
    """A file may lack a column that others have, which is then null."""
    wanted = {name: kind for name, kind in scan.stored.items() if name not in keys}
    found = set[str]()
    for footer in footers:
        folded = {name.lower() for name in footer.types}
        for name, kind in wanted.items():
            if name.lower() in folded and footer.types.get(name) != kind:
                raise Unavailable(f"A file holds {name!r} under another type or spelling.")
        found |= footer.types.keys()
    if absent := wanted.keys() - found:
        raise Unavailable(f"No file holds {absent}.")
