"""Finds the table among the rows of a CSV file or a sheet: its title, header, body and totals."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text.cells import QUOTED_NA, column_of, fold_name
from dtree_spark.tables.text.guess import MISSING_WORDS
from dtree_spark.views.words import count_text

Row = list[str]
log = logging.getLogger("dtree_spark")
_TITLE_ROWS = 50
_EVIDENCE_ROWS = 500
_WORD_ABOVE_NUMBERS = 3  # votes for a header
_FIGURE = re.compile(r"[-+$€£¥ ]*[.,]?\d[-+\d.,:/'eET %€]*|(?i:[-+]?inf(inity)?)")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(
    r"(?i)(grand )?totals?:?|sum(me)?|gesamt\w*|totale|totaal|итого|合计|总计|合計|總計"
)


@dataclass(frozen=True)
class Layout:
    table: pa.Table
    places: list[int]  # each column's position in a row
    width: int
    above: list[Row]  # titles and units
    header: Row | None


def find_table(rows: list[Row], source: str, options: ReadOptions, known: Sequence[str]) -> Layout:
    """`known` holds the names that a model expects."""
    skip = options.skip or 0
    numbers = [at for at in range(skip, len(rows)) if "".join(rows[at]).strip(" \t\0\x1a\u00a0")]
    if not numbers:
        raise DTreeError(f"{source} is empty.", "Give a file that holds a table.")
    opening = [[cell.strip() for cell in rows[at]] for at in numbers[:_EVIDENCE_ROWS]]
    start = 0 if options.skip is not None else _start(opening)
    above = rows[:skip] + [rows[at] for at in numbers[:start]]
    if start:
        log.info(
            "Passed over %s above the table, from %s",
            count_text(start, "row"),
            row_text(opening[0]),
        )
    first, numbers = rows[numbers[start]], numbers[start:]
    has_header = options.header
    if has_header is None:
        has_header = _is_header(opening[start], opening[start + 1 :], known)
    header = first if has_header else None
    if not header and options.header is None:
        log.info("Took the first row for data, not names; --header says otherwise")
    if header:  # it recurs where files were joined
        numbers = [at for at in numbers if rows[at] != header]
    if header and len(numbers) > 2 and _is_units(opening[start + 1], opening[start + 2 :]):
        above.append(rows[numbers.pop(0)])
        log.info("Left out the row of units %s", row_text(above[-1]))
    if len(numbers) > 2 and _is_total(rows[numbers[-1]], [rows[at] for at in numbers[:-1]]):
        log.info("Left out the row of totals %s", row_text(rows[numbers.pop()]))

    body = [rows[at] for at in numbers]
    titles = header or [""] * len(first)
    if header and _has_row_names(header, body):
        titles = ["", *header]
    width = len(titles)
    needed = _extent(titles) if header else width
    for at, row in zip(numbers, body, strict=True):
        if len(row) != width:
            if len(row) < needed or _extent(row) > width:
                raise ragged(f"Row {at + 1:,} of {source}", row_text(row), width, len(row))
            row[:] = (row + [""] * width)[:width]

    columns = [column_of(values) for values in zip(*body, strict=True)] or [column_of([])] * width
    titles = [title.replace(QUOTED_NA, "NA") for title in column_of(titles).to_pylist()]
    places = [
        at for at in range(width) if titles[at] or pc.any(pc.not_equal(columns[at], "")).as_py()
    ]
    if not header:  # an empty column keeps its place, since places are all the names there are
        places = list(range(places[-1] + 1))
    elif not titles[0]:
        titles[0] = "row_id"  # pandas' index and R's row names
    names = _distinct([titles[at] or f"column{at + 1}" for at in places])
    return Layout(pa.table([columns[at] for at in places], names), places, width, above, header)


def ragged(where: str, row: str, width: int, found: int | None = None) -> DTreeError:
    count = "another number of cells" if found is None else f"{found:,} cell{'s' * (found != 1)}"
    return DTreeError(
        f"{where} has {count} where the table has {width:,}: {row}.",
        "Mend or remove the row; a cell that holds the separator needs quotes. --separator and "
        "--skip set the layout.",
        kind="row",
        value=row,
    )


def row_text(row: Row) -> str:
    text = ", ".join(row[: _extent(row)]).replace(QUOTED_NA, "NA")
    return repr(text if len(text) <= 80 else f"{text[:77]}...")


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
    if any(
        _FIGURE.fullmatch(c) or [c] in (other[at : at + 1] for other in below) for at, c in cells
    ):
        return False
    if cells and all(re.fullmatch(r"\(.*\)|\[.*\]", cell) for _, cell in cells):
        return True
    return sum(_votes([""] * at + [cell], below) == _WORD_ABOVE_NUMBERS for at, cell in cells) > 1


def _is_total(row: Row, above: list[Row]) -> bool:
    """A word such as Total, in a column that lacks it, followed by nothing but figures."""
    cells = [(at, cell.strip()) for at, cell in enumerate(row) if cell.strip()]
    (place, word), rest = cells[0], [cell for _, cell in cells[1:]]
    if not _TOTAL.fullmatch(word) or not rest or not all(map(_FIGURE.fullmatch, rest)):
        return False
    return not any(other[place : place + 1] == [row[place]] for other in above)


def _has_row_names(header: Row, body: list[Row]) -> bool:
    """R's write.table gives its column of row numbers no name."""
    numbered = all(len(row) == len(header) + 1 and row[0].isdigit() for row in body)
    return numbered and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)


def _distinct(titles: list[str]) -> list[str]:
    """Spark does not tell names apart by their case."""
    taken: dict[str, str] = {}
    for title in titles:
        name, copy = title, 1
        while name.lower() in taken:
            copy += 1
            name = f"{title}_{copy}"
        if name != title:
            log.info("Another column is named %r, so this one is %r", title, name)
        taken[name.lower()] = name
    return list(taken.values())
