"""Finds the files that a source names, and gets their bytes, text and format."""

import bz2
import contextlib
import glob
import gzip
import importlib.resources
import io
import itertools
import lzma
import math
import os
import re
import urllib.parse
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa
lazy from pyspark.sql import SparkSession

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.common.storage import local_path
from dtree_spark.tables import limits
from dtree_spark.tables.options import Format

SUFFIXES: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv", ".tab"], "csv"),
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **dict.fromkeys([".libsvm", ".svm"], "libsvm"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    ".orc": "orc",
    ".arff": "arff",
}
_OPENINGS: dict[Format, bytes] = {
    "parquet": rb"PAR1",
    "orc": rb"ORC[^\w,; ]",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "arff": rb"(?i)(\s|%.*\n)*@relation\s",
    "json": rb'\s*(\[\s*)?\{\s*"',
    "libsvm": rb"(\s|#.*\n)*[-+.\de]+([ \t]+(qid|\d+):[-+.\deE]+)+[ \t]*(#.*)?\r?(\n|$)",
}
TABLE_NAME = re.compile(r"(\w+|`[^`]+`)(\.(\w+|`[^`]+`)){0,2}")


def _only_member(packed: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(packed)
    names = [n for n in archive.namelist() if not n.endswith("/") and not _is_hidden(n)]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it holds {listing(names) or 'nothing'}, not one table")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda packed: pa.CompressedInputStream(packed, "zstd"),
    ".zip": _only_member,
}


@dataclass(frozen=True, eq=False)
class File:
    name: str  # as messages show it
    size: int
    open: Callable[[], IO[bytes]]
    address: str = ""  # as Spark takes it, if Spark can reach the file
    path: Path | None = None  # on this machine
    # For a large file on another store: its first bytes, unpacked, without fetching all of it.
    peek: Callable[[], bytes] | None = None

    @staticmethod
    def of_bytes(name: str, content: bytes) -> File:
        return File(name, len(content), partial(io.BytesIO, content))

    @property
    def packing(self) -> str:
        suffix = PurePosixPath(self.name).suffix.lower()
        return suffix if suffix in _UNPACKERS else ""

    @property
    def head(self) -> bytes:
        return self.peek() if self.peek else next(self.blocks(size=limits.HEAD_BYTES), b"")

    def blocks(self, start: int = 0, stop: float = math.inf, size: int = 0) -> Iterator[bytes]:
        """Unpacked: the lines that start from one byte on and before another."""
        size = size or limits.BLOCK_BYTES
        try:
            with self.open() as raw:
                stream = _UNPACKERS[self.packing](raw) if self.packing else raw
                if start:
                    start = stream.seek(start - 1) + len(stream.readline())
                while start < stop and (block := stream.read(int(min(size, stop - start)))):
                    start += len(block)
                    yield block + stream.readline() if start >= stop and block[-1] != 10 else block
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            remedy = "Give a complete file that you may read."
            raise DTreeError(f"Cannot read {self.name}: {reason}.", remedy, kind="file") from None

    def format(self) -> Format:
        suffix = PurePosixPath(self.name.lower().removesuffix(self.packing)).suffix
        if suffix in SUFFIXES:
            return SUFFIXES[suffix]
        opening = self.head.lstrip(b"\xef\xbb\xbf\xff\xfe").replace(b"\0", b"")  # as in UTF-16
        return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), "csv")


def table_name(source: str, format: str | None = None) -> str | None:
    """The catalog table that a source names: `table:NAME`, or a name that no file would have."""
    if source.startswith("table:") or format == "table":
        return source.removeprefix("table:")
    suffix = PurePosixPath(source).suffix.lower()
    is_file = format or suffix in (*SUFFIXES, *_UNPACKERS, ".txt", ".data", ".dat")
    return source if not is_file and TABLE_NAME.fullmatch(source) else None


def example(name: str) -> File:
    folder = importlib.resources.files(__package__) / "examples"
    known = {e.name.removesuffix(".csv"): e for e in folder.iterdir() if e.name.endswith(".csv")}
    if name not in known:
        raise DTreeError(f"There is no example {name!r}.", suggestion(name, sorted(known)))
    return File.of_bytes(f"example:{name}", known[name].read_bytes())


def local_roots(source: str) -> list[Path]:
    """What a path or a glob names on this machine."""
    path = local_path(source)
    if path is None or not source:
        return []
    roots = [path] if os.path.exists(path) else sorted(map(Path, glob.glob(str(path))))
    return [root for root in roots if root == path or not _is_hidden(root.name)]


def local_files(root: Path) -> list[File]:
    return [_local_file(found) for found in _walk(root)]


def stored_files(spark: SparkSession, source: str) -> list[File]:
    """Of a source that only Spark can reach."""

    @cache
    def content(address: str) -> bytes:
        return bytes(spark.read.format("binaryFile").load(address).collect()[0]["content"])

    @cache
    def peek(address: str) -> bytes:
        lines = spark.read.text(address, lineSep="\n").selectExpr("CAST(value AS BINARY)")
        for count in itertools.count(1):
            head = b"".join(row[0] + b"\n" for row in lines.take(10 ** (count + 1)))
            if len(head) >= limits.HEAD_BYTES or head.count(b"\n") < 10 ** (count + 1):
                break
        return head[: limits.HEAD_BYTES]

    def file(path: str, size: int) -> File:
        at = literal_address(urllib.parse.unquote(path))
        found = File(path, size, lambda: io.BytesIO(content(at)), at)
        is_large = size > limits.SMALL_BYTES and found.packing in ("", ".gz", ".bz2")
        return replace(found, peek=partial(peek, at)) if is_large else found

    listed = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(source)
    return [file(*row) for row in sorted(listed.select("path", "length").collect())]


def not_found(source: str) -> DTreeError:
    path, hint = local_path(source), "Check the path."
    with contextlib.suppress(OSError):
        hint = suggestion(path.name, os.listdir(path.parent), hint) if path else hint
    what = "file or table" if table_name(source) else "file"
    return DTreeError(f"There is no {what} {source}.", hint, kind="file")


def address(path: Path) -> str:
    """Spark would look for a bare path on its default store, and take brackets for a glob."""
    return literal_address(f"file:{path.absolute().as_posix()}")


def literal_address(url: str) -> str:
    return re.sub(r"[][{}*?\\]", r"\\\g<0>", url)


def _local_file(path: Path) -> File:
    if not path.is_file():  # a pipe can be read only once
        piped = File("", 0, lambda: path.open("rb")).blocks(size=limits.WHOLE_BYTES + 1)
        if len(content := next(piped, b"")) > limits.WHOLE_BYTES:
            problem = f"{path} is a pipe of over {limits.WHOLE_BYTES >> 20} MB."
            raise DTreeError(problem, "Save the table as a file.", kind="limit")
        return File.of_bytes(str(path), content)
    # Spark passes over hidden files even when they are named.
    reachable, whole = "" if _is_hidden(path.name) else address(path), path.absolute()
    return File(str(path), path.stat().st_size, lambda: whole.open("rb"), reachable, whole)


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        is_note = entry.stem.upper() in ("README", "LICENSE", "LICENCE")
        if not (_is_hidden(entry.name) or is_note) and entry.exists():
            yield from _walk(entry)


def _is_hidden(name: str) -> bool:
    """Markers such as _SUCCESS, checksums and Excel's lock files."""
    return name.startswith(("_", ".", "~$")) and "=" not in name
