"""Excel and ODS: the rows of one sheet, as text."""

import io
import itertools
import logging
from functools import partial

import python_calamine as calamine

from dtree_spark.common.errors import DTreeError, listing, suggestion
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text.cells import spell


def rows(
    content: bytes, source: str, options: ReadOptions
) -> tuple[list[list[str]], list[tuple[int, str]]]:
    """Also gives notes for the log."""
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names
        if options.sheet and options.sheet not in names:
            hint = suggestion(options.sheet, names)
            raise DTreeError(f"{source} has no sheet {options.sheet!r}.", hint)
        visible = calamine.SheetVisibleEnum.Visible
        shown = [sheet.name for sheet in book.sheets_metadata if sheet.visible == visible]
        # The fullest, since a cover or a page of notes often comes first.
        name = options.sheet or max(shown, key=partial(_filled_cells, book))
        is_ods = b"opendocument" in content[:100]  # whose merged cells calamine does not give
        sheet = book.get_sheet_by_name(name, load_merged_cells=not is_ods)
        cells = [list(map(spell, row)) for row in sheet.to_python(skip_empty_area=False)]
    except calamine.CalamineError as error:
        raise DTreeError(
            f"Cannot read {source} as a workbook: {error}.",
            "Save it again without a password, or name its format with --format.",
            kind="file",
        ) from None
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row, at in itertools.product(cells[top : bottom + 1], range(left, right + 1)):
            if at < len(row):
                row[at] = cells[top][left]
    note = logging.INFO, f"Took the sheet {sheet.name!r} of {listing(names)}; --sheet names another"
    margin = (sheet.start or (0, 0))[1]
    return [row[margin:] for row in cells], [note] * (len(names) > 1 and not options.sheet)


def _filled_cells(book: calamine.CalamineWorkbook, name: str) -> int:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    return sum(cell != "" for row in sheet.to_python() for cell in row)
