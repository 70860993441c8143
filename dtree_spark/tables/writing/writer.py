"""Writes a table under a draft name, and gives it the real one only when it is complete."""

import contextlib
import csv
import gzip
import io
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path, PurePosixPath

import pyarrow as pa
lazy import pyarrow.dataset
lazy from pyspark.errors import AnalysisException
lazy from pyspark.sql import DataFrame, SparkSession

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.common.storage import local_path
from dtree_spark.tables import files
from dtree_spark.tables.writing import parts
from dtree_spark.views.words import spreadsheet_text
lazy from dtree_spark.spark import platform, stores

FORMATS = ("parquet", "csv", "json", "orc", "table")
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# The names of the files that Spark, Databricks' Spark and `parts` write, and of their checksums.
_WRITTEN = (
    rf"part-\d{{5,}}-((tid-\d+-)?{_UUID}(-\d+-\d+)?[-.]c\d{{3,}}|rows)(\.\w+)?\.(parquet|orc|csv|json)"
    r"(\.gz)?|_SUCCESS|_(started|committed)_(vacuum)?\d+"
)
_PART = re.compile(rf"{_WRITTEN}|\.({_WRITTEN})\.crc")


class Output:
    """Where a table goes. What can be checked without Spark is checked at once."""

    def __init__(self, target: str, format: str | None = None, overwrite: bool = False) -> None:
        self.target, self.overwrite, self._work = target, overwrite, f".{_tag()}.part"
        suffix = PurePosixPath(target.lower().removesuffix(".gz")).suffix
        named = "table" if target.startswith("table:") else files.SUFFIXES.get(suffix)
        self.format = format or named or ("" if suffix else "parquet")
        self.is_text = self.format in ("csv", "json")
        self._is_gzipped = target.lower().endswith(".gz")
        if self.format not in FORMATS or (self._is_gzipped and not self.is_text):
            raise DTreeError(
                f"Cannot tell how to write {target}.",
                "End the name in .csv, .tsv, .jsonl, .parquet or .orc, or write table:NAME for a "
                "catalog table.",
            )
        self._separator = "\t" if suffix in (".tsv", ".tab") else ","
        self._path = None if self.format == "table" else local_path(target)
        if self._path:
            check_writable(self._path)
            self._path = self._path.resolve()  # through a link, which stays
            if self._path.exists():
                self._check_replaceable(_entries(self._path))

    def __enter__(self) -> None:
        """Around the life of Spark's session."""

    def __exit__(self, *_: object) -> None:
        """The tasks of a job that was interrupted go on writing until Spark has stopped."""
        if self._path:
            shutil.rmtree(self._path.with_name(self._work), ignore_errors=True)

    @property
    def suits_arrow(self) -> bool:
        is_described = self.format == "parquet" and find_spec("pyspark") is not None
        return self._path is not None and (self.format == "csv" or is_described)

    def write(self, frame: DataFrame, count_rows: Callable[[], int] | None = None) -> None:
        """`count_rows` tells, once Spark has written them, how many rows there should be."""
        if self.format == "table":
            self._write_table(frame)
        elif self._path:
            self._write_here(
                lambda draft: self._save(frame, f"file:{draft.as_posix()}"),
                frame.columns,
                count_rows,
            )
        else:
            self._write_on_store(frame)

    def write_batches(self, batches: Iterator[pa.Table], vectors: parts.Vectors) -> None:
        """At least one batch, to an output that `suits_arrow`."""
        first = next(batches)

        def save(draft: Path) -> None:
            draft.mkdir()
            if self.is_text:
                parts.csv_by_arrow(chain([first], batches), draft, self._separator)
            else:
                parts.parquet_by_arrow(chain([first], batches), draft, vectors)

        self._write_here(save, first.column_names, None)

    def _check_replaceable(self, entries: Iterable[str]) -> None:
        if not self.overwrite:
            raise DTreeError(f"{self.target} exists.", "Add --overwrite, or name another output.")
        if others := sorted(entry for entry in entries if not _PART.fullmatch(entry)):
            raise DTreeError(
                f"The folder {self.target} holds {listing(others, 3)}, which --overwrite would "
                "delete.",
                "Name another output.",
            )

    def _save(self, frame: DataFrame, address: str) -> None:
        is_final = not self._path  # here, the parts of a text file are yet to be joined
        gzipped = is_final and self._is_gzipped
        parts.by_spark(frame, address, self.format, self._separator, is_final, gzipped)

    def _write_here(
        self, save: Callable[[Path], None], names: list[str], count_rows: Callable[[], int] | None
    ) -> None:
        assert self._path
        path, tag = self._path, _tag()
        work = path.with_name(self._work)
        draft, old = work / "parts", path.with_name(f"{path.name}.{tag}.old")
        try:
            work.mkdir(parents=True)
            save(draft)
            saved = sorted(draft.glob("part-*"), key=lambda part: int(part.name.split("-")[1]))
            if self.is_text:
                draft = work / "whole"
                arrived = self._join(saved, draft, names)
            else:
                arrived = pyarrow.dataset.dataset(saved, format=self.format).count_rows()
            if count_rows and arrived < count_rows():
                raise DTreeError(
                    f"Some executors wrote their rows of {self.target} on their own disks. Name "
                    "an output that all machines share, such as hdfs://...",
                    "or table:NAME.",
                )
            if path.exists():
                self._check_replaceable(_entries(path))
                if path.is_dir() == draft.is_dir():
                    shutil.copymode(path, draft)
            if path.exists() and (path.is_dir() or draft.is_dir()):
                _swap(os.rename, _remove, str(draft), str(path), str(old))
            else:
                os.replace(draft, path)
        except OSError as error:
            raise DTreeError(
                f"Cannot write {self.target}: {error.strerror or error}. Nothing was changed "
                "there.",
                "Name a place that you can write to and that has room.",
                kind="file",
            ) from None
        finally:
            shutil.rmtree(work, ignore_errors=True)

    def _join(self, saved: list[Path], whole: Path, names: list[str]) -> int:
        """Make one file of Spark's parts, and count its lines."""
        lines = 0
        with gzip.open(whole, "wb", 3) if self._is_gzipped else open(whole, "wb") as joined:
            if self.format == "csv":
                header = io.StringIO()
                writer = csv.writer(header, delimiter=self._separator, lineterminator="\n")
                writer.writerow(map(spreadsheet_text, names))
                joined.write(header.getvalue().encode())
            for part in saved:
                with part.open("rb") as rows:
                    while block := rows.read(1 << 22):
                        lines += block.count(b"\n")
                        joined.write(block)
        return lines

    def _write_on_store(self, frame: DataFrame) -> None:
        spark, target = frame.sparkSession, self.target.rstrip("/")
        if self.overwrite or platform.context(spark):  # Spark Connect can write only new paths
            if (entries := stores.names(spark, target)) is not None:
                self._check_replaceable(entries)
            with stores.replace_safely(spark, target) as draft:
                self._save(frame, draft)
            return
        try:
            self._save(frame, target)
        except AnalysisException as error:
            if error.getCondition() == "PATH_ALREADY_EXISTS":
                self._check_replaceable([])
            raise

    def _write_table(self, frame: DataFrame) -> None:
        spark, name = frame.sparkSession, self.target.removeprefix("table:")
        if not files.TABLE_NAME.fullmatch(name):
            raise DTreeError(f"{name!r} is not a table's name.", "Write it as table:database.name.")
        if not spark.catalog.tableExists(name):
            return frame.write.saveAsTable(name)
        self._check_replaceable([])
        _check_plain_table(spark, name)
        # Spark's own overwrite drops the table before it writes, and cannot read from it.
        tag = _tag()
        draft, old = (re.sub(r"(`?)$", rf"_{tag}_{end}\1", name, count=1) for end in ("new", "old"))

        def drop(table: str) -> None:
            spark.sql(f"DROP TABLE IF EXISTS {table}")

        try:
            frame.write.saveAsTable(draft)
            _swap(lambda a, b: spark.sql(f"ALTER TABLE {a} RENAME TO {b}"), drop, draft, name, old)
        finally:
            drop(draft)


def _entries(path: Path) -> list[str]:
    """A subfolder's name ends in /."""
    return [entry.name + "/" * entry.is_dir() for entry in path.iterdir()] if path.is_dir() else []


def _check_plain_table(spark: SparkSession, name: str) -> None:
    """Its successor will be a managed table in the default format, with no partitions."""
    kind = spark.catalog.getTable(name).tableType
    if kind == "MANAGED":
        facts = {row[0]: row[1] for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()}
        usual = str(spark.conf.get("spark.sql.sources.default")).lower()
        if facts.keys() & {"# Partition Information", "# Partitioning", "Num Buckets"}:
            kind = "partitioned or bucketed"
        elif (kind := facts.get("Provider", "")).lower() == usual:
            return
    what = {"EXTERNAL": "an external table", "VIEW": "a view", "TEMPORARY": "a view"}
    raise DTreeError(
        f"{name} is {what.get(kind, f'a {kind} table')}, and --overwrite would put a plain "
        "managed table in its place.",
        "Name another output.",
    )


def _tag() -> str:
    return uuid.uuid4().hex[:12]


def _swap(
    move: Callable[[str, str], object], remove: Callable[[str], None], new: str, name: str, old: str
) -> None:
    move(name, old)
    try:
        move(new, name)
    except BaseException:
        move(old, name)
        raise
    remove(old)


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        shutil.rmtree(path) if os.path.isdir(path) else os.unlink(path)


def check_writable(path: Path) -> None:
    """Folders that are lacking will be made."""
    path = path.resolve()
    folder = next(parent for parent in [*path.parents, path] if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise DTreeError(
            f"Cannot write {path}: {folder} is not a folder that you can write to.",
            "Name another.",
            kind="file",
        )
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise DTreeError(
            f"Cannot write {path}: it is a device or a pipe.", "Name a file.", kind="file"
        )
