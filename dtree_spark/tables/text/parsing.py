"""The one way from a file's bytes to columns of text, in this process or in a task."""

import codecs
import itertools
import json
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError
from dtree_spark.tables import limits
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import cells, layout
from dtree_spark.tables.text.delimited import Dialect, RaggedRow
from dtree_spark.tables.text.layout import Layout
lazy from dtree_spark.tables.text import arff, libsvm, workbooks

_LINE_END = re.compile(r"\r\n?|\n")
_LETTER = re.compile(rb"[\xc0-\xff]|[\x80-\xff].?[\x80-\xff]")  # not a lone £ or °
# Those in which programs save tables. Among rarer ones, a few words are often misplaced.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp874"]
_ENCODINGS += [*(f"cp{n}" for n in range(1250, 1257)), "gb18030", "big5", "cp932", "cp949"]
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


class Piece(NamedTuple):
    """Whole lines of one file, unpacked, from a place in it on."""

    name: str
    start: int
    head: bytes  # the file's first bytes
    blocks: Iterable[bytes]


class Chunk(NamedTuple):
    table: pa.Table  # a column of another type than string is taken as it is
    layout: Layout = Layout()


@dataclass(frozen=True)
class Parser:
    format: str
    options: ReadOptions
    known: Sequence[str]  # the names that a model expects
    keeps_rows: bool  # for scoring, where no row may be taken for empty, units or totals
    late_sample: bytes = b""  # of the letters of files whose heads show none
    is_standard: bool = False  # whether a pass has shown that no quoting needs to be rewritten

    def parse(self, piece: Piece) -> Iterator[Chunk]:
        if self.format == "excel":
            yield self._sheet(piece)
            return
        encoding = self.options.encoding or self._guess_encoding(piece.head)
        texts = _decode(piece, encoding)
        if self.format == "csv":
            head = codecs.getincrementaldecoder(encoding)("replace").decode(piece.head)
            chunks = self._delimited(piece, head.replace("\ufeff", ""), _whole_lines(texts))
        elif self.format == "json":
            chunks = map(Chunk, _json_tables(piece, texts))
        elif self.format == "libsvm":
            chunks = map(Chunk, map(libsvm.parse, _whole_lines(texts)))
        else:
            chunks = iter([Chunk(arff.parse(_whole(texts, piece.name, ""), piece.name))])
        is_usual = self.options.encoding or encoding.startswith("utf")
        note = logging.WARNING, f"Took the text for {encoding}; --encoding names another"
        for table, found in chunks:
            yield Chunk(table, found if is_usual else replace(found, notes=(note, *found.notes)))

    def _sheet(self, piece: Piece) -> Chunk:
        content = _whole(piece.blocks, piece.name, b"")
        rows, notes = workbooks.rows(content, piece.name, self.options)
        found = layout.find_layout(rows, piece.name, self.options, self.known, self.keeps_rows)
        columns = [[row[at] for row in rows[found.start :]] for at in range(len(found.names))]
        table = pa.table([pa.array(column, pa.string()) for column in columns], found.names)
        return self._tidy(table, found, *notes)

    def _guess_encoding(self, head: bytes) -> str:
        """From the cells with letters beyond ASCII, which all the others would drown."""
        text = self.late_sample if head.isascii() and self.late_sample else head
        lettered = filter(_LETTER.search, dict.fromkeys(re.split(rb'[,;\t\r\n"]', text)))
        sample = text if text.isascii() or b"\0" in text else b" ".join(lettered)
        found = chardet.detect(sample, include_encodings=_ENCODINGS, empty_input_encoding="cp1252")
        return codecs.lookup(found["encoding"] or "utf-8").name.replace("ascii", "utf-8")

    def _delimited(self, piece: Piece, head: str, texts: Iterable[str]) -> Iterator[Chunk]:
        if len(piece.head) >= limits.HEAD_BYTES:
            head = next(_whole_lines([head]))
        dialect = Dialect.of(head, self.options.separator, self.known)
        rows, ends = dialect.rows(head)
        is_quoted = bool(re.search(r'(?m)^"\d+"', head))
        found = layout.find_layout(
            rows, piece.name, self.options, self.known, self.keeps_rows, is_quoted
        )
        words = [name for name in found.header or () if name.isidentifier()][:20]
        quotes_text = bool(words) and all(f'"{word}"' in head for word in words)
        found = replace(found, separator=dialect.separator, quotes_text=quotes_text)
        width, line, pending = len(found.names), 0, ""
        keeps_blank, footnotes = self.keeps_rows and width == 1, set[str]()
        above = ends[found.start - 1] if found.start and not piece.start else 0

        def where(text: str, place: int) -> str:
            number = line + len(_LINE_END.findall(text, 0, place)) + 1
            return f"{'A row' if piece.start else f'Row {number:,}'} of {piece.name}"

        for text in itertools.chain(texts, [None]):
            pending += text or ""
            if line < above:
                *skipped, pending = _LINE_END.split(pending, maxsplit=above - line)
                line += len(skipped)
            standard = pending if self.is_standard else dialect.standardize(pending, text is None)
            is_last = text is None or len(pending) > limits.CELL_CHARACTERS + len(text)
            if standard is None and is_last:
                opening = re.match(r'(?:[^"]|"(?:[^"]|"")*+"(?=\W|\Z))*+', pending)
                raise DTreeError(
                    f"{where(pending, opening.end() if opening else 0)} opens a quote that does "
                    "not close at the end of a cell.",
                    'Close it, and write a quote inside quotes twice ("").',
                    kind="quote",
                )
            if standard is None:
                found = replace(found, is_standard=False)
                continue
            try:
                table = dialect.parse(standard, width, found.least, keeps_blank, footnotes)
            except RaggedRow as ragged:
                row, count = ragged.args
                at = re.search(f"(?m)(?<![^\r\n]){re.escape(row)}(?![^\r\n])", standard)
                shown = layout.row_text(dialect.rows(row)[0][0])
                place = where(standard, at.start() if at else 0)
                raise layout.ragged(place, shown, width, count) from None
            found = replace(found, is_standard=found.is_standard and standard == pending)
            notes = [
                (logging.WARNING, f"Left out the note {n!r:.80}") for n in sorted(footnotes)[:3]
            ]
            yield self._tidy(table.rename_columns(found.names), found, *notes)
            line, pending = line + standard.count("\n"), ""

    def _tidy(self, table: pa.Table, found: Layout, *notes: tuple[int, str]) -> Chunk:
        """Without empty rows, and without the header where it recurs because files were joined."""
        first, dropped = table.column(0).combine_chunks(), []
        if not self.keeps_rows and pc.min(pc.binary_length(cells.clean(first))).as_py() == 0:
            dropped.append(layout.rows_like(table, [""] * table.num_columns))
        if found.header and found.header[0].encode() in cells.content(first):
            dropped.append(layout.rows_like(table, [f"\\Q{title}\\E" for title in found.header]))
            notes += ((logging.WARNING, "Left out a repeated header"),) * bool(len(dropped[-1]))
        if dropped:
            table = layout.without_rows(table, np.concatenate(dropped))
        return Chunk(table, replace(found, notes=(*found.notes, *notes)))


def _decode(piece: Piece, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for block in piece.blocks:  # joined files have a byte-order mark each
            yield decoder.decode(block).replace("\ufeff", "")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        lines = (line for line in error.object.splitlines(keepends=True) if not line.isascii())
        raise DTreeError(
            f"{piece.name} is not text in {encoding}.",
            "Name its encoding with --encoding, or its format with --format.",
            kind="encoding",
            value=b"".join(lines)[: limits.HEAD_BYTES],
        ) from None


def _whole_lines(texts: Iterable[str]) -> Iterator[str]:
    rest = ""
    for text in texts:
        rest += text
        if end := rest.rfind("\n") + 1 or rest.rfind("\r", 0, -1) + 1:
            yield rest[:end]
            rest = rest[end:]
        _check_size(len(rest), "A line")
    yield rest


def _whole[Content: (str, bytes)](parts: Iterable[Content], name: str, content: Content) -> Content:
    for part in parts:
        content += part
        _check_size(len(content), name)
    return content


def _check_size(size: int, what: str) -> None:
    if size > limits.WHOLE_BYTES:
        raise DTreeError(
            f"{what} holds over {limits.WHOLE_BYTES >> 20} MB in a form that has to be read whole.",
            "Save the table as Parquet, or as CSV or JSON with a line for each row.",
            kind="limit",
        )


def _json_tables(piece: Piece, texts: Iterable[str]) -> Iterator[pa.Table]:
    """Of objects one after another, on lines or in an array."""
    decode, rest, line, records, count = json.JSONDecoder().raw_decode, "", 0, [], 0
    for text in itertools.chain(texts, [None]):
        rest, place = rest + (text or ""), 0
        while (place := _BETWEEN_OBJECTS.match(rest, place).end()) < len(rest):  # type: ignore[union-attr]
            try:
                record, place = decode(rest, place)
            except json.JSONDecodeError as error:
                if text is not None:  # the rest of it may follow
                    break
                number = line + rest.count("\n", 0, min(error.pos, len(rest.rstrip()))) + 1
                where = "A line" if piece.start else f"Line {number:,}"
                raise DTreeError(
                    f"{where} of {piece.name} is not JSON ({error.msg}).",
                    "Write one complete object on each line.",
                    kind="quote",
                ) from None
            if not isinstance(record, dict):
                problem = f"{piece.name} holds {record!r:.40} in place of a row."
                raise DTreeError(problem, "Write one JSON object for each row.")
            records.append(record)
        line, rest = line + rest.count("\n", 0, place), rest[place:]
        _check_size(len(rest), piece.name)
        if text is None and not count and not piece.start and len(records) == 1:
            records = _by_row(records[0])
        if records and (text is None or count or len(records) > 1):
            yield _json_table(records)
            records, count = [], count + len(records)


def _by_row(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A file's only object may hold the rows under `data`, or be {column: {index: value}}."""
    if isinstance(rows := record.get("data"), list) and rows:
        if all(isinstance(row, dict) for row in rows):
            return rows
        if "columns" in record and all(isinstance(row, list) for row in rows):
            return [dict(zip(record["columns"], row, strict=False)) for row in rows]
    if not all(isinstance(column, dict) for column in record.values()):
        return [record]
    index = dict.fromkeys(key for column in record.values() for key in column)
    if all(map(str.isdigit, record)) and not all(map(str.isdigit, index)):  # by index, then column
        return list(record.values())
    return [{name: column.get(key) for name, column in record.items()} for key in index]


def _json_table(records: list[dict[str, Any]]) -> pa.Table:
    columns = {}
    for name in dict.fromkeys(key for record in records for key in record):
        values = [record.get(name) for record in records]
        if not any(isinstance(value, list | dict) for value in values):
            columns[name] = pa.array(map(cells.spell, values), pa.string())
            continue
        try:
            columns[name] = pa.array(values)
        except pa.ArrowException:
            raise cells.mixed_shapes(name) from None
    return pa.table(columns)
