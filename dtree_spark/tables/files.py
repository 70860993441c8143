"""Finds the files that a source names, and gets their bytes, text and format."""

import bz2
import contextlib
import glob
import gzip
import importlib.resources
import io
import logging
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any

import charset_normalizer
import pyarrow as pa

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.common.storage import local_path
from dtree_spark.tables import limits
from dtree_spark.tables.options import Format

log = logging.getLogger("dtree_spark")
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
    "libsvm": rb"(\s|#.*\n)*[-+.\de]+( +\d+:[-+.\deE]+)+ *\r?(\n|$)",
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]  # a longer list makes the guess worse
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


@dataclass(frozen=True)
class File:
    name: str  # as messages show it
    size: int
    open: Callable[[], IO[bytes]]
    address: str | None = None  # as Spark takes it, if Spark can reach the file
    # For a file on another store: its first bytes, unpacked, without fetching all of it.
    peek: Callable[[int], bytes] | None = None

    @property
    def packing(self) -> str:
        suffix = PurePosixPath(self.name).suffix.lower()
        return suffix if suffix in _UNPACKERS else ""

    @property
    def suits_spark(self) -> bool:
        return self.address is not None and self.packing in ("", ".gz", ".bz2")

    def head(self, most: int) -> bytes:
        """The first bytes, unpacked."""
        if self.peek and self.size > limits.SMALL_BYTES and most <= limits.SAMPLE_BYTES:
            return self.peek(most)
        try:
            with self.open() as raw:
                return (_UNPACKERS[self.packing](raw) if self.packing else raw).read(most)
        except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
            reason = getattr(error, "strerror", None) or error
            raise DTreeError(
                f"Cannot read {self.name}: {reason}.",
                "Give a complete file that you may read.",
                kind="file",
            ) from None

    def format(self) -> Format:
        suffix = PurePosixPath(self.name.lower().removesuffix(self.packing)).suffix
        if suffix in SUFFIXES:
            return SUFFIXES[suffix]
        opening = self.head(1 << 16).removeprefix(b"\xef\xbb\xbf")
        return next((name for name, start in _OPENINGS.items() if re.match(start, opening)), "csv")


def decode(content: bytes, name: str, encoding: str | None) -> tuple[str, str]:
    """The text and its encoding."""
    if encoding is None:
        matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1)
        # Bytes are hardly ever valid UTF-8 by chance, however odd the text looks.
        ranked = sorted(matches, key=lambda match: "utf_8" not in match.could_be_from_charset)
        encoding = ranked[0].encoding if ranked else "utf_8"
        if encoding not in ("utf_8", "ascii"):
            log.info("Took %s for text in %s; --encoding names another", name, encoding)
    try:
        return content.decode(encoding).removeprefix("\ufeff"), encoding
    except UnicodeError:
        raise DTreeError(
            f"{name} is not text in {encoding}.",
            "Name its encoding with --encoding, or its format with --format.",
        ) from None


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
    content = known[name].read_bytes()
    return File(f"example:{name}", len(content), lambda: io.BytesIO(content))


def local_files(source: str) -> tuple[list[File], list[str]]:
    """The files that a path, folder or glob names on this machine, and its addresses for Spark."""
    path = local_path(source)
    if path is None or not source:
        return [], []
    roots = [path] if os.path.exists(path) else sorted(map(Path, glob.glob(str(path))))
    roots = [root for root in roots if root == path or not _is_hidden(root.name)]
    files = [_local_file(found) for root in roots for found in _walk(root)]
    if roots and not files:
        raise DTreeError(f"The folder {source} holds no files.", "Give the path of a table.")
    return files, [address(root) for root in roots]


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
        piped = File(str(path), 0, lambda: path.open("rb")).head(limits.DRIVER_BYTES + 1)
        return File(str(path), len(piped), lambda: io.BytesIO(piped))
    # Spark passes over hidden files even when they are named.
    reachable = None if _is_hidden(path.name) else address(path)
    return File(str(path), path.stat().st_size, lambda: path.open("rb"), reachable)


def _walk(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for entry in sorted(path.iterdir()):
        if not _is_hidden(entry.name) and entry.exists():
            yield from _walk(entry)


def _is_hidden(name: str) -> bool:
    """Markers such as _SUCCESS, checksums and Excel's lock files."""
    return name.startswith(("_", ".", "~$")) and "=" not in name
