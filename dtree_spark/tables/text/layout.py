"""Finds the table among the rows of a CSV file or a sheet: its title, header, body and totals."""

import itertools
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import cells as text
from dtree_spark.tables.text.cells import MISSING_WORDS, NATIVE, as_written, clean, fold_name
from dtree_spark.views.words import count_text

Row = list[str]
_TITLE_ROWS = 50
_EVIDENCE_ROWS = 500
_WORD_ABOVE_NUMBERS = 3  # votes for a header
_FIGURE = re.compile(r"[-+$€£¥ ]*[.,]?\d[-+\d.,:/'eET %€]*|(?i:[-+]?inf(inity)?)")
_BRACKETED = re.compile(r"\(.*\)|\[.*\]")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = r"(?i:(grand )?totals?:?|sum(me)?|gesamt\w*|totale|totaal|итого|合计|总计|合計|總計)"
# Searching for these spares most columns the pattern.
_TOTAL_HINTS = [hint.encode() for hint in ("tota", "sum", "gesamt", "того", "ТОГО", "计", "計")]


@dataclass(frozen=True)
class Layout:
    names: tuple[str, ...] = ()
    start: int = 0  # the rows above the data
    header: tuple[str, ...] | None = None
    least: int = 0  # cells in a row
    unnamed: frozenset[str] = frozenset()  # columns that count only if they hold something
    notes: tuple[tuple[int, str], ...] = ()  # for the log, each with its level
    separator: str | None = None
    quotes_text: bool = False
    is_standard: bool = True  # whether each block was quoted as RFC 4180 says, and ended a row


def find_layout(
    rows: list[Row],
    source: str,
    options: ReadOptions,
    known: Sequence[str],
    keeps_rows: bool,
    quotes_digits: bool = False,
) -> Layout:
    """From a file's first rows. `known` holds the names that a model expects."""
    skip, notes = options.skip or 0, []
    filled = (at for at in range(skip, len(rows)) if "".join(rows[at]).strip(" \t\0\x1a\u00a0"))
    numbers = list(itertools.islice(filled, _EVIDENCE_ROWS))
    if not numbers:
        raise DTreeError(f"{source} is empty.", "Give a file that holds a table.", kind="file")
    opening = [[as_written(cell).strip() for cell in rows[at]] for at in numbers]
    if start := 0 if options.skip is not None else _start(opening):
        above = f"{count_text(start, 'row')} above the table, from {row_text(opening[0])}"
        notes.append((logging.WARNING, f"Passed over {above}"))
    first, *below = opening[start:]
    has_header = _is_header(first, below, known) if options.header is None else options.header
    if not has_header:
        if options.header is None:
            notes.append((logging.INFO, "Took the first row for data; --header says otherwise"))
        names = tuple(f"column{at + 1}" for at in range(len(first)))
        return Layout(names, numbers[start], None, len(first), frozenset(names), tuple(notes))
    last, below = numbers[start], [row for row in below if row != first]
    may_go = not keeps_rows or (below and _has_no_answer(first, below, known))
    if may_go and len(below) > 2 and _is_units(below[0], below[1:]):
        notes.append((logging.WARNING, f"Left out the row of units {row_text(below.pop(0))}"))
        last = numbers[start + 1]
    first = [""] * _has_row_names(first, below, quotes_digits) + first
    titles = clean(pa.array(first, pa.string())).to_pylist()
    given = [title or (f"column{at + 1}" if at else "row_id") for at, title in enumerate(titles)]
    names = _distinct(given)
    for title, name in zip(given, names, strict=True):
        if name != title:
            notes.append((logging.WARNING, f"Renamed a second column {title!r} to {name!r}"))
    unnamed = frozenset(name for name, title in zip(names, titles, strict=True) if not title)
    return Layout(names, last + 1, tuple(titles), _extent(titles), unnamed, tuple(notes))


def ragged(where: str, row: str, width: int, found: int) -> DTreeError:
    return DTreeError(
        f"{where} has {count_text(found, 'cell')} where the table has {width:,}: {row}.",
        "Mend or remove the row; a cell that holds the separator needs quotes. --separator and "
        "--skip set the layout.",
        kind="row",
        value=row,
    )


def rows_like(table: pa.Table, patterns: Sequence[str]) -> np.ndarray:
    """The positions of the rows whose cells fit the patterns, of which the first is the rarest."""
    rows = np.arange(len(table))
    for column, pattern in zip(table.columns, patterns, strict=True):
        rows = rows[text.fits(clean(column.take(rows).combine_chunks()), pattern)]
    return rows


def without_rows(table: pa.Table, rows: np.ndarray) -> pa.Table:
    return table.take(np.setdiff1d(np.arange(len(table)), rows)) if len(rows) else table


def total_rows(table: pa.Table) -> np.ndarray:
    """Rows of a word such as Total, in one of the first columns, and else nothing but figures."""
    found = [np.empty(0, int)]
    texts = [at for at, kind in enumerate(table.schema.types) if kind == pa.string()]
    for at in texts[:3]:
        held = text.content(table.column(at).combine_chunks()).lower()
        if any(hint in held for hint in _TOTAL_HINTS):
            others = {other: f"|{_FIGURE.pattern}|.*{NATIVE}" * (other > at) for other in texts}
            patterns = {at: _TOTAL} | others | {at: _TOTAL}
            found.append(rows_like(table.select([*patterns]), [*patterns.values()]))
    return np.unique(np.concatenate(found))


def row_text(row: Row) -> str:
    shown = ", ".join(map(as_written, row[: _extent(row)]))
    return repr(shown if len(shown) <= 80 else f"{shown[:77]}...")


def _extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return max((at for at, cell in enumerate(row, 1) if cell.strip()), default=0)


def _start(rows: list[Row]) -> int:
    """How many rows are titles, export details or names of groups of columns."""
    usual = Counter(map(_extent, rows[len(rows) // 2 :])).most_common(1)[0][0]
    variety = [len(set(row) - {""}) for row in rows]
    # An index has no name, so a header may lack its first cell.
    is_full = [
        len(row) >= usual - 1 and count >= usual - (not row[0])
        for row, count in zip(rows, variety, strict=True)
    ]
    reach = min(_TITLE_ROWS, len(rows) - 1)
    comments = next((at for at in range(reach) if not rows[at][0].startswith("#")), 0)
    if comments and is_full[comments] and _votes(rows[comments], rows[comments + 1 :]) > 0:
        return comments
    full = next((at for at in range(reach) if is_full[at]), None)
    if full is not None and (full == 0 or _votes(rows[full], rows[full + 1 :]) > 0):
        return full
    for at, row in enumerate(rows[:reach]):  # a header with gaps or repeats, or a row of data
        is_wide = len(row) >= usual - 1 and sum(map(bool, row)) > max(1, usual / 3)
        if is_wide or (len(row) >= usual and _votes(row, rows[at + 1 :]) < 0):
            return at
    return 0


def _is_header(row: Row, below: list[Row], known: Sequence[str]) -> bool:
    if set(map(fold_name, row)) & set(map(fold_name, known)):
        return True
    if known and all(re.fullmatch(r"column\d+", name) for name in known):
        return False
    # Columns that are numbered, as by pandas, say nothing either way.
    figures = [cell for cell in row if _FIGURE.fullmatch(cell)]
    runs = ([str(at) for at in range(first, first + len(figures))] for first in (0, 1))
    if figures in runs and (len(figures) > 2 or row == ["0", "1"]):
        row = ["" if cell in figures else cell for cell in row]
    return _votes(row, below) >= 0


def _votes(row: Row, below: list[Row]) -> float:
    """Above zero if the row looks like names for the columns below it, below zero if like data."""
    votes = 0.0
    others = [other for other in below if other != row]
    for at, cell in enumerate(row):
        column = [o[at] for o in others if at < len(o) and o[at] not in MISSING_WORDS]
        if cell in MISSING_WORDS or not column:
            continue
        if sum(bool(_FIGURE.fullmatch(value)) for value in column) > 0.7 * len(column):
            if not _FIGURE.fullmatch(cell):
                votes += _WORD_ABOVE_NUMBERS
            elif _YEAR.fullmatch(cell) and not any(len(value) == 4 for value in column):
                votes += 0.5
            else:
                votes -= 1
        elif cell in column:
            votes -= 1
        elif len(set(column)) <= len(column) / 2:
            votes += 1
    return votes


def _is_units(row: Row, below: list[Row]) -> bool:
    """No figure and no cell that recurs: only words in brackets, or above several numbers."""
    cells = [(at, cell) for at, cell in enumerate(row) if cell not in MISSING_WORDS]
    recurs = any([cell] == other[at : at + 1] for at, cell in cells for other in below)
    if recurs or any(_FIGURE.fullmatch(cell) for _, cell in cells):
        return False
    if cells and all(_BRACKETED.fullmatch(cell) for _, cell in cells):
        return True
    return sum(_votes([""] * at + [cell], below) == _WORD_ABOVE_NUMBERS for at, cell in cells) > 1


def _has_no_answer(header: Row, rows: list[Row], known: Sequence[str]) -> bool:
    """Whether the first row has a word in brackets where a model takes numbers."""
    names = set(map(fold_name, known))
    return any(
        fold_name(title) in names
        and _BRACKETED.fullmatch(cell)
        and _votes([""] * at + [cell], rows[1:]) == _WORD_ABOVE_NUMBERS
        for at, (title, cell) in enumerate(zip(header, rows[0], strict=False))
    )


def _has_row_names(header: Row, body: list[Row], quotes_digits: bool) -> bool:
    """R's write.table gives its column of row numbers no name. It quotes them, or they count up."""
    numbered = all(len(row) == len(header) + 1 and row[0].isdigit() for row in body)
    counts_up = len(body) > 2 and all(row[0] == str(at) for at, row in enumerate(body, 1))
    return numbered and any(row[-1] for row in body) and (quotes_digits or counts_up)


def _distinct(titles: list[str]) -> tuple[str, ...]:
    """Spark does not tell names apart by their case."""
    taken: dict[str, str] = {}
    for title in titles:
        name, copy = title, 1
        while name.lower() in taken:
            copy += 1
            name = f"{title}_{copy}"
        taken[name.lower()] = name
    return tuple(taken.values())
