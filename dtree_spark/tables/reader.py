"""Reads any source: a small one in this process, and any as a DataFrame."""

import contextlib
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import pyarrow as pa
lazy from pyspark.errors import AnalysisException
lazy from pyspark.sql import DataFrame, SparkSession

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.common.storage import local_path
from dtree_spark.model.columns import Column, type_name
from dtree_spark.model.model import Model
from dtree_spark.tables import files, folders, limits
from dtree_spark.tables.files import File
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text.evidence import Evidence
from dtree_spark.tables.text.parsing import Parser
from dtree_spark.tables.text.recipes import Decider
from dtree_spark.tables.text.scan import Convert, Scan, convert_batches
from dtree_spark.tables.text.survey import Surveyor, Typist
lazy from dtree_spark.data.frames import FrameSource
lazy from dtree_spark.tables import frames
lazy from dtree_spark.tables.parquet import PlainParquet, is_plain
lazy from dtree_spark.tables.text import libsvm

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
    reading = ReadOptions.of(**options)
    return Source(os.fspath(source), reading, trained, keeps_rows=bool(model)).read(spark)


class Source:
    """Whatever needs no Spark is done at once, so that a mistake shows before Spark starts.

    In a text file, the columns for which `verbatim` is true are kept as they are written. With
    `keeps_rows`, no row is taken for empty, for units or for totals.
    """

    def __init__(
        self,
        name: str,
        options: ReadOptions,
        model: Model | None = None,
        verbatim: Callable[[str], bool] = lambda name: False,
        keeps_rows: bool = False,
    ) -> None:
        self.name, self.options, self.model = name, options, model
        self.verbatim, self.keeps_rows = verbatim, keeps_rows
        self.files: list[File] = []
        self.table: pa.Table | None = None  # if it is small text
        self._metadata: dict[str, dict[str, Any]] = {}
        self._delta: str | None = None
        self._rows: int | None = None
        self._surveyed: tuple[Scan, Convert, pa.Schema] | None = None
        if name.startswith("example:"):
            self.files = [files.example(name.removeprefix("example:"))]
        elif options.format != "table" and not name.startswith("table:"):
            self._find_here()
        if self.files and not self._delta:
            self._read_if_small()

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
            problem = f"Cannot read {self.name}: {str(error).partition('\n')[0]}"
            raise DTreeError(problem, "Check it and --format.", kind="file") from None
        self._log(self._rows, frame.dtypes)
        return frame

    def read_small(self, cores: int, fits: Fits = lambda *_: True) -> FrameSource | None:
        """A table that has been read here, without the way through Spark and back."""
        if self.table is None or not fits(*self.table.shape):
            return None
        return self._as_source(self.table, cores)

    def read_text(self, cores: int, room: int) -> FrameSource | None:
        """Larger CSV on this machine, in threads, if its columns take at most `room` bytes."""
        if self._delta or self.table is not None or not 0 < len(self.files) <= limits.LISTED_FILES:
            return None
        is_here = all(file.path and not file.packing for file in self.files)
        size = sum(file.size for file in self.files)
        if not is_here or size > min(2 * room, limits.ARROW_BYTES) or self._format() != "csv":
            return None
        scan, convert, schema = self._surveyed = self._survey(None, cores)
        are_plain = all(is_plain(type_name(kind)) for kind in schema.types)
        if not are_plain or 8 * len(schema) * (self._rows or 0) > room:
            return None
        return self._as_source(_read_here(scan, convert, schema), cores)

    def read_parquet(self, cores: int, fits: Callable[[PlainParquet], bool]) -> PlainParquet | None:
        """Of files on this machine, whose folders add no column."""
        if self._delta or not 0 < len(self.files) <= limits.LISTED_FILES:
            return None
        has_keys = any(folders.keys_of(file.name, self._roots) for file in self.files)
        if has_keys or not self.files[0].path or self._format() != "parquet":
            return None
        found = PlainParquet.of([str(file.path) for file in self.files], cores)
        if not found or not fits(found):
            return None
        self._log(found.rows, [(column.name, column.type) for column in found.columns])
        return found

    def read_batches(self, fits: Fits) -> Iterator[pa.Table] | None:
        """At least one, if the table can be read without Spark."""
        if found := self.read_small(1, fits):
            return iter([pa.table(found.plain)])
        parquet = self.read_parquet(1, lambda found: fits(found.rows, len(found.columns)))
        return parquet.tables() if parquet else None

    def _as_source(self, table: pa.Table, cores: int) -> FrameSource | None:
        """None if a column is of a type that only Spark reads."""
        columns = []
        for name, kind in zip(table.column_names, table.schema.types, strict=True):
            own = self._metadata.get(name, {})
            categories, recipe = tuple(own.get("categories", ())) or None, own.get("recipe") or None
            columns.append(Column(name, type_name(kind), categories, recipe=recipe))
        if not all(is_plain(column.type) for column in columns):
            return None
        self._log(len(table), [(column.name, column.type) for column in columns])
        arrays = {c.name: table[c.name].combine_chunks().cast(c.arrow_type) for c in columns}
        return FrameSource(columns, arrays, {}, cores)

    def _log(self, rows: int | None, types: list[tuple[str, str]]) -> None:
        counted = "" if rows is None else f"{rows:,} rows and "
        log.info("Read %s: %s%s", self.name, counted, _description(types))

    @property
    def _roots(self) -> tuple[str, ...]:
        """The source's path up to any glob, without the scheme that Spark may spell otherwise."""
        path = str(local_path(self.name) or re.sub(r"^\w+:(//[^/]*)?", "", self.name)).rstrip("/")
        if f"/{self.files[0].name}".endswith(f"/{path.lstrip('/')}"):  # it names one file
            return ()
        return (re.sub(r"/?[^/]*[*?[{].*", "", path) or "\0",)

    def _find_here(self) -> None:
        roots = files.local_roots(self.name)
        self.files = [file for root in roots for file in files.local_files(root)]
        is_glob = roots != [local_path(self.name)]
        holders = {root if root.is_dir() or not is_glob else root.parent for root in roots}
        for folder in {folder for holder in holders for folder in folders.around(holder)}:
            if folders.is_delta(str(folder), partial(folders.has_file, folder)):
                if roots != [folder]:
                    problem = f"{self.name} takes files from the Delta table {folder}."
                    raise DTreeError(problem, "Name that table's folder alone.", kind="file")
                self._delta = str(folder.absolute())
            self.files = folders.committed(folder, self.files)
        if roots and not self.files and not self._delta:
            raise DTreeError(f"The folder {self.name} holds no files.", "Give the path of a table.")

    def _find_on_store(self, spark: SparkSession) -> DataFrame | None:
        """Gives a Delta table, which only its connector can read there."""

        def holds(mark: str) -> bool:
            with contextlib.suppress(AnalysisException):
                return any(spark.read.format("binaryFile").load(f"{self.name}/{mark}").inputFiles())
            return False

        self.files = files.stored_files(spark, self.name)
        if not self.files:
            raise DTreeError(f"{self.name} holds no data.", "Give the path of a table.")
        if self._roots and folders.is_delta(self.name, holds):
            try:
                return spark.read.format("delta").load(self.name)
            except Exception:  # whichever way this Spark says that it lacks the connector
                remedy = "Start Spark with Delta's connector, or copy the table to this machine."
                raise DTreeError(f"{self.name} is a Delta table.", remedy, kind="file") from None
        self._read_if_small()
        return None

    def _frame(self, spark: SparkSession) -> DataFrame:
        if self._delta:
            return frames.delta(spark, self._delta)
        if not self.files:
            if table := files.table_name(self.name, self.options.format):
                return spark.table(table)
            if (found := self._find_on_store(spark)) is not None:
                return found
        if self.table is not None:
            return frames.of_table(spark, self.table, self._metadata)
        if (format := self._format()) in ("parquet", "orc"):
            return frames.columnar(spark, self.files, format, self._keys())
        scan, convert, schema = self._surveyed or self._survey(spark)
        scan = replace(scan, spark=spark)
        wanted = frames.spark_schema(schema, self._metadata)
        parts = (
            frames.in_tasks(rows, partial(convert_batches, scan.surveyor, convert, read), wanted)
            for rows, read in scan.sources()
        )
        return reduce(lambda one, other: one.union(other), parts)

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

    def _keys(self) -> pa.Table:
        """For each file, the columns that its folders add, typed as cells of text are."""
        keys = [folders.keys_of(file.name, self._roots) for file in self.files]
        names = dict.fromkeys(name for own in keys for name in own)
        cells = {name: pa.chunked_array([[own.get(name, "") for own in keys]]) for name in names}
        evidence = {name: Evidence() for name in names}
        for name, found in evidence.items():
            found.add(cells[name], frozenset({""}), True)
        known = {c.name: c for c in (self.model.features if self.model else ()) if c.name in names}
        recipes = Decider(evidence, ReadOptions.of(), known, lambda key: key not in known).recipes()
        return pa.table({name: recipe.apply(cells[name]) for name, recipe in recipes.items()})

    def _read_if_small(self) -> None:
        self.files = [file for file in self.files if file.size] or self.files[:1]
        if (format := self._format()) in ("parquet", "orc"):
            if not all(file.address for file in self.files):
                raise DTreeError(f"Spark passes over {self.name}.", "Give a file another name.")
            return
        is_only_here = not all(file.path or file.address for file in self.files)
        if is_only_here or format in ("excel", "arff") or self._is_small():
            self.table = _read_here(*self._survey(None))

    def _is_small(self) -> bool:
        room = limits.SMALL_BYTES
        is_many = len(self.files) > (limits.LISTED_FILES if self.files[0].path else 20)
        if is_many or sum(file.size for file in self.files) > room:
            return False
        for file in self.files:
            room -= len(next(file.blocks(size=room + 1), b"")) if file.packing else file.size
            if room < 0:
                return False
        return True

    def _survey(
        self, spark: SparkSession | None, threads: int = 0
    ) -> tuple[Scan, Convert, pa.Schema]:
        """The first pass over text. It gives the way to make the second, and the columns."""
        model, format = self.model, self._format()
        known = {c.name: c for c in ((*model.features, *model.labels) if model else ())}
        parser = Parser(format, self.options, [*known], self.keeps_rows)
        surveyor = Surveyor(parser, known, self.verbatim, self._roots)
        scan, found = Scan(self.files, surveyor, spark, threads=threads).survey()
        if format == "libsvm":
            first, width = libsvm.numbering(*found.span, model, self.name)
            self._metadata, self._rows = {"features": libsvm.attributes(first, width)}, found.rows
            schema = pa.schema({"label": pa.float64(), "features": libsvm.VECTOR})
            return scan, partial(libsvm.with_vectors, first, width), schema
        typist = Typist(found, scan.surveyor, len(self.files), self.name)
        self._metadata, self._rows = typist.metadata, typist.rows
        return scan, typist, typist.schema


def _read_here(scan: Scan, convert: Convert, schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([schema.empty_table(), *scan.tables(convert)])


def _description(types: list[tuple[str, str]]) -> str:
    names = defaultdict(list)
    for name, type in types:
        names[next((kind for part, kind in _KINDS.items() if part in type), type)].append(name)
    kinds = "".join(f"\n  {kind}: {listing(columns)}" for kind, columns in names.items())
    return f"{len(types):,} columns{kinds}"
