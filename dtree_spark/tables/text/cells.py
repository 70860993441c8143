"""A table whose cells are still text."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.tables.text.kinds import FORMULA

QUOTED_NA = "NA\ue000"  # how `"NA"` is told from `NA` once the quotes are gone
_PADDING = " \t\r\n\0\u00a0\u3000\ufeff"


@dataclass(frozen=True)
class TextTable:
    table: pa.Table  # a column of another type than string is taken as it is
    source: str
    separator: str | None = None
    quotes_text: bool = False  # as R does, so that a bare NA is no category
    texts: frozenset[str] = frozenset()  # columns that the format itself says are not numbers
    categories: dict[str, list[str]] = field(default_factory=dict)  # declared, in their order


def column_of(values: Sequence[str | None]) -> pa.Array:
    """Without padding, and without the apostrophe that keeps a spreadsheet from running a cell."""
    cells = pc.utf8_trim(pa.array(values, pa.string()), _PADDING)
    return pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")


def fold_name(text: str) -> str:
    """What two spellings of one name have in common."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", text).casefold())


def stack(parts: list[TextTable]) -> TextTable:
    """Several files as one table. Their columns match by name."""
    first = parts[0]
    names = first.table.column_names
    for part in parts[1:]:
        if differing := sorted(set(names) ^ set(part.table.column_names)):
            raise DTreeError(
                f"{first.source} and {part.source} differ in the columns {listing(differing)}.",
                "Name only the files of one table, with a glob if need be.",
            )
    tables = [part.table.select(names) for part in parts]
    categories = {
        name: list(dict.fromkeys(v for part in parts for v in part.categories.get(name, ())))
        for name in first.categories
    }
    table = pa.concat_tables(tables, promote_options="permissive")
    return TextTable(
        table, first.source, first.separator, first.quotes_text, first.texts, categories
    )
