"""Splits delimited text into rows, in the dialect that it turns out to have."""

import contextlib
import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from dtree_spark.common.errors import DTreeError
from dtree_spark.tables import limits
from dtree_spark.tables.text.cells import QUOTED_NA

_SEPARATORS = "\t;|, "  # on a tie the earlier wins: commas also stand in numbers and names
_SNIFFED_CHARACTERS = 1 << 18
_SNIFFED_ROWS = 200


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    escape: str | None = None  # without one, a quote inside quotes is doubled

    def reader(self, text: str, strict: bool = True) -> Iterator[list[str]]:
        if self.escape:  # it escapes only quotes and itself, so C:\data stays whole
            text = re.sub(r"\\([\\\"'])?", lambda found: found[0] if found[1] else "\\\\", text)
        return csv.reader(
            io.StringIO(text, newline=""),
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def split(
    text: str, source: str, separator: str | None, whole: bool = True
) -> tuple[list[list[str]], Dialect]:
    """The rows of a file, or of its start, where a last row that is cut short is left off."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
    text = unicodedata.normalize("NFC", text).replace('"NA"', f'"{QUOTED_NA}"')
    hinted = re.match(r'"?sep=(.)"?[\r\n]', text)
    separator = separator or (hinted[1] if hinted else _separator(text[:_SNIFFED_CHARACTERS]))
    if separator == " ":
        text = re.sub(r"(?<! ) +(?=[\r\n]|$)", "", text)
    furthest = 0
    for dialect, spelt in _readings(text, separator):
        rows: list[list[str]] = []
        try:
            rows.extend(dialect.reader(spelt))
        except csv.Error as error:
            if whole or "end of data" not in str(error) or not rows:
                furthest = max(furthest, len(rows))
                continue
        return rows, dialect
    raise DTreeError(
        f"Row {furthest + 1:,} of {source} opens a quote that does not close at the end of a cell.",
        'Close it, and write a quote inside quotes twice ("").',
    )


def _readings(text: str, separator: str) -> Iterator[tuple[Dialect, str]]:
    """The dialects that the text may be in, the likeliest first."""
    edge, opening = f"[{re.escape(separator)}\r\n]", text[:_SNIFFED_CHARACTERS]
    if re.search(rf"(^|{edge})'[^'\r\n]*[ ,][^'\r\n]*'{edge}", opening) and not re.search(
        f'(^|{edge}) *"', opening
    ):
        yield Dialect(separator, "'", "\\"), text  # Weka
    yield Dialect(separator), text
    yield Dialect(separator, escape="\\"), text  # Spark, and R's write.table
    yield Dialect(separator), re.sub(f'" +(?={edge}|$)', '"', text)  # padding after a quote
    if separator == "\t":
        yield Dialect(separator, None), text


def _separator(opening: str) -> str:
    """The one that splits the most rows into the same number of cells."""

    def regularity(separator: str) -> float:
        widths: Counter[int] = Counter()
        with contextlib.suppress(csv.Error):
            rows = Dialect(separator, escape="\\").reader(opening, strict=False)
            widths.update(len(row) for row in itertools.islice(rows, _SNIFFED_ROWS) if any(row))
        agreeing = max((count for width, count in widths.items() if width > 1), default=0)
        share = agreeing / max(1, widths.total())
        if separator == " ":  # spaces are in any text, so they count only where nothing else does
            return 0.3 if widths and agreeing >= 0.9 * (widths.total() - 1) > 0 else 0
        return share if share > 0.3 else 0

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else ","
