"""Turns the bytes of each format that the driver reads into cells."""

import datetime as dt
import io
import json
import logging
import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
lazy import arff
lazy import python_calamine as calamine

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.tables.files import decode
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import delimited
from dtree_spark.tables.text.cells import TextTable, column_of
from dtree_spark.tables.text.layout import Layout, find_table

log = logging.getLogger("dtree_spark")
_ARFF_TYPE = re.compile(
    r"""(?im)^(\s*@attribute\s+(?:'[^'\n]*'|"[^"\n]*"|\S+)\s+)(numeric|real|integer|date)\b.*$"""
)


def from_csv(content: bytes, source: str, options: ReadOptions, known: Sequence[str]) -> TextTable:
    return sniff(decode(content, source, options.encoding)[0], source, options, known)[0]


def sniff(
    text: str, source: str, options: ReadOptions, known: Sequence[str], whole: bool = True
) -> tuple[TextTable, Layout, delimited.Dialect]:
    rows, dialect = delimited.split(text, source, options.separator, whole)
    layout = find_table(rows, source, options, known)
    words = [name for name in layout.header or () if name.isidentifier()]
    quotes_text = bool(words) and all(f'"{word}"' in text[: 1 << 16] for word in words[:20])
    return TextTable(layout.table, source, dialect.separator, quotes_text), layout, dialect


def from_excel(
    content: bytes, source: str, options: ReadOptions, known: Sequence[str]
) -> TextTable:
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if options.sheet and options.sheet not in names:
            hint = suggestion(options.sheet, names)
            raise DTreeError(f"{source} has no sheet {options.sheet!r}.", hint)
        visible = calamine.SheetVisibleEnum.Visible
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False)
            for name in ([options.sheet] if options.sheet else shown)
        )
        # The largest, since a cover or a page of notes often comes first.
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        values = sheet.to_python(skip_empty_area=not options.skip)
    except calamine.CalamineError as error:
        raise DTreeError(
            f"Cannot read {source} as a workbook: {error}.",
            "Save it again without a password, or name its format with --format.",
            kind="file",
        ) from None
    if len(names) > 1 and not options.sheet:
        log.info("Took the sheet %r of %s; --sheet names another", sheet.name, listing(names))
    rows = [list(map(_spell, row)) for row in values]
    return TextTable(find_table(rows, source, options, known).table, source)


def from_json(content: bytes, source: str, options: ReadOptions, known: Sequence[str]) -> TextTable:
    """JSON Lines, or one array of objects."""
    text = decode(content, source, options.encoding)[0]
    records: list[Any] = []
    is_array = text.lstrip().startswith("[")
    for number, line in enumerate([text] if is_array else text.split("\n")):
        try:
            found = json.loads(line) if line.strip() else []
        except json.JSONDecodeError as error:
            raise DTreeError(
                f"Line {number + error.lineno:,} of {source} is not JSON ({error.msg}).",
                "Write one complete object on each line.",
            ) from None
        records.extend(found if isinstance(found, list) else [found])
    if len(records) == 1 and records[0] and isinstance(records[0], dict):
        by_column = records[0]  # pandas' default: {column: {index: value}}
        if all(isinstance(column, dict) for column in by_column.values()):
            index = dict.fromkeys(key for column in by_column.values() for key in column)
            records = [
                {name: values.get(key) for name, values in by_column.items()} for key in index
            ]
    if not any(records) or not all(isinstance(record, dict) for record in records):
        raise DTreeError(f"{source} holds no rows.", "Write one JSON object for each row.")
    columns, texts = {}, set()
    for name in dict.fromkeys(key for record in records for key in record):
        values = [record.get(name) for record in records]
        types = set(map(type, values)) - {type(None)}
        if types == {str}:
            texts.add(name)
        try:
            nested = pa.array(values) if types & {list, dict} else None
        except pa.ArrowException:
            raise DTreeError(
                f"Column {name!r} of {source} mixes lists or objects with other values.",
                "Give it one shape in every row.",
                column=name,
            ) from None
        columns[name] = column_of(list(map(_spell, values))) if nested is None else nested
    return TextTable(pa.table(columns), source, texts=frozenset(texts))


def from_arff(content: bytes, source: str, options: ReadOptions, known: Sequence[str]) -> TextTable:
    text = decode(content, source, options.encoding)[0]
    text = re.sub(r"\r\n?", "\n", text)
    # The library would cut fractions off an `integer`, and knows neither dates nor ranges.
    text = _ARFF_TYPE.sub(lambda m: m[1] + ("string" if m[2].lower() == "date" else "real"), text)
    try:
        relation = arff.loads(text)
    except (arff.ArffException, ValueError) as error:
        raise DTreeError(
            f"Cannot read {source} as ARFF: {error}", "Mend that line.", kind="file"
        ) from None
    attributes, rows = relation["attributes"], relation["data"]
    columns = {}
    for at, (name, kind) in enumerate(attributes):
        columns[name] = pa.array(
            [row[at] for row in rows], "double" if kind == "REAL" else "string"
        )
    declared = {name: kind for name, kind in attributes if isinstance(kind, list)}
    return TextTable(pa.table(columns), source, texts=frozenset(columns), categories=declared)


def _spell(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return value.isoformat() if isinstance(value, dt.date) else "" if value is None else str(value)


READERS = {"csv": from_csv, "excel": from_excel, "json": from_json, "arff": from_arff}
