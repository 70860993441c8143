"""Reads any source as a DataFrame: on the driver if it is small text, else through Spark."""

import io
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import pyarrow as pa
lazy from pyspark.errors import AnalysisException
lazy from pyspark.sql import DataFrame, SparkSession

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.common.storage import local_path
from dtree_spark.model.columns import Column, type_name
from dtree_spark.model.model import Model
from dtree_spark.tables import files, libsvm, limits, small
from dtree_spark.tables.files import File
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import formats, large
from dtree_spark.tables.text.cells import TextTable, fold_name, stack
from dtree_spark.tables.text.guess import Guesser, Reading
lazy from dtree_spark.data.frames import FrameSource
lazy from dtree_spark.tables import nanoseconds
lazy from dtree_spark.tables.parquet import ParquetSource

Fits = Callable[[int, int], bool]  # given a table's rows and columns
log = logging.getLogger("dtree_spark")
_KINDS = {"string": "text", "boolean": "true/false", "date": "dates", "timestamp": "times"}
_KINDS |= {"int": "whole numbers", "double": "numbers", "float": "numbers", "decimal": "numbers"}


def read_table(
    spark: SparkSession, source: str | os.PathLike[str], *, model: Any = None, **options: Any
) -> DataFrame:
    """Read a file, folder, glob, catalog table or `example:NAME`.

    Given the `model` (or its predictor) that will score the table, text is read by the model's
    column types. The other keywords override guesses; `ReadOptions` lists them.
    """
    if not hasattr(spark, "createDataFrame"):
        raise DTreeError("read_table needs a SparkSession.", "Call it as read_table(spark, path).")
    trained = model and getattr(model, "predictor", model).model
    return Source(os.fspath(source), ReadOptions.of(**options), trained).read(spark)


class Source:
    """Whatever needs no Spark is done at once, so that a mistake shows before Spark starts.

    In a text file, the columns for which `verbatim` is true are kept as they are written.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        model: Model | None = None,
        verbatim: Callable[[str], bool] = lambda name: False,
    ) -> None:
        self.name, self.options, self.model, self.verbatim = name, options, model, verbatim
        self.known: Sequence[Column] = (*model.features, *model.labels) if model else ()
        self.files: list[File] = []
        self.addresses: list[str] = []
        if name.startswith("example:"):
            self.files = [files.example(name.removeprefix("example:"))]
        elif options.format != "table" and not name.startswith("table:"):
            self.files, self.addresses = files.local_files(name)
        self._categories: dict[str, list[str]] = {}
        self.table = self._read_here() if self.files else None

    def read(self, spark: SparkSession) -> DataFrame:
        try:
            frame = self._frame(spark)
        except AnalysisException as error:
            if error.getCondition() in ("PATH_NOT_FOUND", "TABLE_OR_VIEW_NOT_FOUND"):
                raise files.not_found(self.name.removeprefix("table:")) from None
            if "NANOS" in (error.getMessageParameters() or {}).get("parquetType", ""):
                raise DTreeError(
                    f"Spark cannot read {self.name}, which holds times in nanoseconds.",
                    "Copy it to this machine, or write it with to_parquet(coerce_timestamps='us').",
                ) from None
            reason = str(error).partition("\n")[0]
            raise DTreeError(
                f"Cannot read {self.name}: {reason}", "Check it and --format.", kind="file"
            ) from None
        self._log(None if self.table is None else len(self.table), frame.dtypes)
        return frame

    def read_small(self, cores: int, fits: Fits = lambda *_: True) -> FrameSource | None:
        """A table that has been read here, without the way through Spark and back."""
        if self.table is None or not fits(*self.table.shape):
            return None
        if not all(small.is_plain(type_name(field.type)) for field in self.table.schema):
            return None
        found = small.source(self.table, self._categories, cores)
        self._log(len(self.table), [(column.name, column.type) for column in found.columns])
        return found

    def read_parquet(self, cores: int, fits: Fits = lambda *_: True) -> ParquetSource | None:
        """Only from one folder on this machine, since Spark has its own rules for folders."""
        paths = self._paths()
        if not 0 < len(paths) <= limits.LISTED_FILES or self._format() != "parquet":
            return None
        if self._is_keyed() or len(set(map(os.path.dirname, paths))) > 1:
            return None
        found = ParquetSource.of(paths, cores)
        if not found or not fits(found.rows, len(found.columns)):
            return None
        self._log(found.rows, [(column.name, column.type) for column in found.columns])
        return found

    def read_batches(self, fits: Fits) -> Iterator[pa.Table] | None:
        """At least one, if the table can be read without Spark."""
        if found := self.read_small(1, fits):
            return iter([pa.table(found.arrays)])
        parquet = self.read_parquet(1, fits)
        return parquet.tables() if parquet else None

    def _log(self, rows: int | None, types: list[tuple[str, str]]) -> None:
        counted = "" if rows is None else f"{rows:,} rows and "
        log.info("Read %s: %s%s", self.name, counted, _description(types))

    def _paths(self) -> list[str]:
        return [os.path.abspath(file.name) for file in self.files]

    def _is_keyed(self) -> bool:
        """Folders named key=value hold a column, which Spark adds."""
        return any(re.search(r"=[^/]*/", f.name.removeprefix(self.name)) for f in self.files)

    def _frame(self, spark: SparkSession) -> DataFrame:
        if not self.files:
            if table := files.table_name(self.name, self.options.format):
                return spark.table(table)
            self.files, self.addresses = _stored_files(spark, self.name), [self.name]
            self.table = self._read_here()
        if self.table is not None:
            return small.frame(spark, self.table, self._categories)
        first, format = self.files[0], self._format()
        if format == "csv":
            names = [column.name for column in self.known]
            csv = large.LargeCsv(first, self.addresses, self.options, names)
            return csv.read(spark, self._guess)
        if format == "json":
            return large.read_json(spark, first, self.addresses, self.options, self._guess)
        if format == "libsvm":
            return libsvm.read(spark, first, self.addresses, self.model)
        if format == "parquet" and not first.peek and nanoseconds.are_in(first.name):
            folder = local_path(self.name) if self._is_keyed() else None
            return nanoseconds.read(
                spark, self._paths(), os.path.abspath(folder) if folder else None
            )
        return spark.read.format(format).load(self.addresses)

    def _format(self) -> str:
        if self.options.format:
            return self.options.format
        found = Counter(file.format() for file in self.files[:20])
        if len(found) > 1:
            raise DTreeError(
                f"{self.name} holds files of several formats: {listing([*found])}.",
                "Name those of one table with a glob, such as 'folder/*.csv'.",
            )
        return next(iter(found))

    def _read_here(self) -> pa.Table | None:
        """The whole table, unless it is for Spark to read."""
        self.files = [file for file in self.files if file.size] or self.files[:1]
        format = self._format()
        if format not in formats.READERS:
            if not all(file.address for file in self.files):
                raise DTreeError(f"Spark passes over {self.name}.", "Give a file another name.")
            return None
        is_shared = format in ("csv", "json") and all(file.suits_spark for file in self.files)
        room = limits.SMALL_BYTES if is_shared else limits.DRIVER_BYTES
        is_many = len(self.files) > (20 if self.files[0].peek else limits.LISTED_FILES)
        if is_shared and (self._is_keyed() or is_many):
            return None
        contents = []
        if sum(file.size for file in self.files) <= room:
            for file in self.files:
                contents.append(file.head(room + 1))
                if (room := room - len(contents[-1])) < 0:
                    break
        if not contents or room < 0:
            if is_shared:
                return None
            raise DTreeError(
                f"{self.name} holds over {limits.DRIVER_BYTES >> 20} MB in a form that Spark "
                "cannot read in parallel.",
                "Save it as Parquet, or as CSV, plain or gzipped.",
                kind="limit",
            )
        names = [column.name for column in self.known]
        read = formats.READERS[format]
        pairs = zip(contents, self.files, strict=True)
        cells = stack([read(content, file.name, self.options, names) for content, file in pairs])
        cells, readings = self._guess(cells)
        self._categories = cells.categories
        return small.typed(cells, readings)

    def _guess(self, cells: TextTable) -> tuple[TextTable, dict[str, Reading]]:
        names = cells.table.column_names
        absent = {fold_name(c.name): c.name for c in self.known if c.name not in set(names)}
        exact = {column.name for column in self.known}
        names = [name if name in exact else absent.pop(fold_name(name), name) for name in names]
        cells = replace(cells, table=cells.table.rename_columns(names))
        return cells, Guesser(cells, self.options, self.known, self.verbatim).readings()


def _stored_files(spark: SparkSession, source: str) -> list[File]:
    """The first files of a source that only Spark can reach."""

    @cache
    def content(address: str) -> bytes:
        return bytes(spark.read.format("binaryFile").load(address).collect()[0]["content"])

    def peek(address: str, most: int) -> bytes:
        lines = spark.read.text(address, lineSep="\n").selectExpr("CAST(value AS BINARY)")
        count = 100
        while True:
            rows = lines.take(count)
            head = b"".join(row[0] + b"\n" for row in rows)
            if len(head) >= most or len(rows) < count:
                return head[:most]
            count = int(count * 1.2 * most / len(head)) + 1

    def open_file(address: str) -> io.BytesIO:
        return io.BytesIO(content(address))

    listed = spark.read.format("binaryFile").load(source).select("path", "length")
    found = []
    for path, size in sorted(listed.take(limits.LISTED_FILES + 1)):
        address = files.literal_address(path)
        found.append(File(path, size, partial(open_file, address), address, partial(peek, address)))
    if not found:
        raise DTreeError(f"{source} holds no data.", "Give the path of a table.")
    return found


def _description(types: list[tuple[str, str]]) -> str:
    names = defaultdict(list)
    for name, type in types:
        names[next((kind for part, kind in _KINDS.items() if part in type), type)].append(name)
    kinds = "".join(f"\n  {kind}: {listing(columns)}" for kind, columns in names.items())
    return f"{len(types):,} columns{kinds}"
