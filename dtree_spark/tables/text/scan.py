"""Brings the bytes of text files to their parser: in this process, or in Spark's tasks."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from pyspark.sql import DataFrame, SparkSession

from dtree_spark.common import ragged
from dtree_spark.common.threads import in_threads
from dtree_spark.tables import limits
from dtree_spark.tables.files import File
from dtree_spark.tables.text.parsing import Piece
from dtree_spark.tables.text.survey import Survey, Surveyor
lazy from dtree_spark.spark import platform
lazy from dtree_spark.spark.dataframes.partitions import SparkPartitions
lazy from dtree_spark.spark.opening import job_scope

type Read = Callable[[Iterable[pa.RecordBatch]], Iterator[Piece]]
type Convert = Callable[[pa.Table], pa.Table]

_BY_SPARK = ("", ".gz")  # which its reader of lines unpacks, in one task


@dataclass(frozen=True)
class Scan:
    """Without `spark`, this process reads the files: whole, or with `threads` in parts."""

    files: Sequence[File]
    surveyor: Surveyor
    spark: SparkSession | None = None
    cuts: bool = True  # whether a large file may be cut at line ends
    threads: int = 0

    def survey(self) -> tuple[Scan, Survey]:
        """Also gives the way of reading that proved right, since a file's head cannot show all."""
        found, parser = self._survey(), self.surveyor.parser
        for (name, _), fault in found.faults:
            file = next(file for file in self.files if file.name == name)
            is_cut = bool(self.spark or self.threads) and self._is_cut(file)
            if fault.kind == "quote" and is_cut:  # inside a cell
                return replace(self, cuts=False).survey()
            if fault.kind == "encoding" and not (parser.options.encoding or parser.late_sample):
                return self._with_parser(late_sample=fault.value).survey()
            raise fault
        # On another store, blocks may end elsewhere in the second pass.
        is_standard = bool(self.files[0].path) and all(each.is_standard for each in found.layouts)
        return self._with_parser(is_standard=is_standard), found

    def _with_parser(self, **facts: Any) -> Scan:
        parser = replace(self.surveyor.parser, **facts)
        return replace(self, surveyor=replace(self.surveyor, parser=parser))

    def tables(self, convert: Convert) -> list[pa.Table]:
        def of_piece(piece: Piece) -> list[pa.Table]:
            return list(convert_batches(self.surveyor, convert, iter, [piece]))

        return [
            table for some in in_threads(of_piece, self._pieces(), self.threads) for table in some
        ]

    def sources(self) -> list[tuple[DataFrame, Read]]:
        """Frames from whose rows tasks make pieces. A file here is read by the tasks themselves."""
        assert self.spark
        if self.files[0].path:
            cores = platform.cores(self.spark)  # a job of its own under Spark Connect
            parts = [part for file in self.files for part in self._parts(file, cores)]
            sizes = np.array([min(stop, file.size) - start for file, start, stop in parts])
            room = min(limits.PART_BYTES, sizes.sum() / cores + 1)
            tasks = [parts[some] for some in ragged.batches(sizes, room)]
            numbers = self.spark.range(len(tasks), numPartitions=len(tasks))
            return [(numbers, partial(_ranges, tasks))]
        found: list[tuple[DataFrame, Read]] = []
        if whole := [file for file in self.files if not self._is_cut(file, packings=_BY_SPARK)]:
            contents = self.spark.read.format("binaryFile").load([file.address for file in whole])
            found.append((contents.select("path", "content"), _contents))
        for file in (file for file in self.files if self._is_cut(file, packings=_BY_SPARK)):
            lines = self.spark.read.text(file.address, lineSep="\n")
            lines = lines.selectExpr("_metadata.file_block_start", "CAST(value AS binary)")
            found.append((lines, partial(_lines, file.name, file.head)))
        return found

    def _survey(self) -> Survey:
        if not self.spark:
            return reduce(
                Survey.merge, in_threads(self.surveyor.survey, self._pieces(), self.threads)
            )
        found = []
        with job_scope(self.spark) as scope:
            for frame, read in self.sources():
                pieces = SparkPartitions[Piece](frame, read, 1, 1, scope)
                pieces.describe("surveying the text")
                found.append(pieces.fold(self.surveyor.survey, Survey.merge) or Survey())
        return reduce(Survey.merge, found)

    def _pieces(self) -> list[Piece]:
        if not self.threads:
            return list(map(_whole, self.files))
        return [_range(*part) for file in self.files for part in self._parts(file, self.threads)]

    def _is_cut(self, file: File, packings: Sequence[str] = ("",)) -> bool:
        parser = self.surveyor.parser
        if file.size <= limits.PART_BYTES / 8 or file.packing not in packings:
            return False
        if not file.packing and (not self.cuts or parser.options.multiline):
            return False
        first, has_lines, _ = file.head.lstrip().partition(b"\n")
        is_lined = parser.format in ("csv", "libsvm") or (
            parser.format == "json" and first.rstrip().endswith(b"}") and not first.startswith(b"[")
        )
        return is_lined and bool(has_lines) and b"\0" not in file.head  # as UTF-16 has

    def _parts(self, file: File, cores: int) -> list[tuple[File, int, float]]:
        """The header lies within the first."""
        step = min(limits.PART_BYTES, file.size // cores + 1)
        cuts = range(max(step, limits.HEAD_BYTES), file.size, step) if self._is_cut(file) else ()
        return [(file, start, stop) for start, stop in itertools.pairwise([0, *cuts, np.inf])]  # type: ignore[misc]


def convert_batches(
    surveyor: Surveyor, convert: Convert, read: Callable[[Any], Iterable[Piece]], rows: Any
) -> Iterator[pa.Table]:
    return (convert(chunk.table) for piece in read(rows) for chunk in surveyor.chunks(piece))


def _whole(file: File) -> Piece:
    return Piece(file.name, 0, file.head, file.blocks())


def _range(file: File, start: int, stop: float) -> Piece:
    return Piece(file.name, start, file.head, file.blocks(start, stop))


def _ranges(
    tasks: list[list[tuple[File, int, float]]], batches: Iterable[pa.RecordBatch]
) -> Iterator[Piece]:
    for number in (number for batch in batches for number in batch.column(0).to_pylist()):
        yield from itertools.starmap(_range, tasks[number])


def _contents(batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    for row in (row for batch in batches for row in batch.to_pylist()):
        yield _whole(File.of_bytes(row["path"], row["content"]))


def _lines(name: str, head: bytes, batches: Iterable[pa.RecordBatch]) -> Iterator[Piece]:
    def blocks() -> Iterator[tuple[int, bytes]]:
        for batch in batches:
            for start in pc.unique(batch.column(0)).to_pylist():
                lines = batch.column(1).filter(pc.equal(batch.column(0), start))
                yield start, b"\n".join([*lines.to_pylist(), b""])

    for start, own in itertools.groupby(blocks(), lambda block: block[0]):
        yield Piece(name, start, head, (content for _, content in own))
