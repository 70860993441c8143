"""Splits delimited text into cells. Arrow does that, once other ways of quoting are rewritten."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, InvalidRow, ParseOptions, ReadOptions, read_csv

from dtree_spark.tables import limits
from dtree_spark.tables.text.cells import QUOTED_NA, fold_name

_SEPARATORS = "\t;|, "  # on a tie the earlier wins: commas also stand in numbers and names
_NO_SEPARATOR = "\x1f"
_SNIFFED_ROWS = 200
_NOTE = re.compile(
    r"(?i)\(\d+ rows?\b.*\)|(sources?|notes?|quelle|exported|generated)[: ].*|[#*©`].*"
)


class RaggedRow(Exception):
    """With the row's text and its number of cells."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    escapes: bool = False  # whether a backslash before a quote is likelier an escape than a path's
    is_weka: bool = False  # whether single quotes may span separators

    @staticmethod
    def of(head: str, separator: str | None, known: Sequence[str]) -> Dialect:
        """`known` holds the names that a model expects."""
        first, second, *_ = re.split(r"[\r\n]+", head.replace('"', "").lstrip() + "\n", maxsplit=2)
        names, below = (set(map(fold_name, row)) for row in (known, re.split("[,;|\t]", second)))
        if not separator and fold_name(first) in names and not names & below:
            return Dialect(_NO_SEPARATOR)  # one column, whose commas and spaces belong to its cells
        hinted = re.match(r'"?sep=(.)"?[\r\n]', head)
        separator = separator or (hinted[1] if hinted else _separator(head))
        edge = f"[{re.escape(separator)}\r\n]"
        is_weka: object = re.search(rf"(^|{edge})'[^'\r\n]*[ ,][^'\r\n]*'{edge}", head)
        escapes = re.search(rf'\\"(?!{edge}|"[^{edge[1:]}|$)', head)
        is_weka = is_weka and not re.search(f'(^|{edge}) *"', head)
        return Dialect(separator, bool(escapes), bool(is_weka))

    @property
    def _edges(self) -> str:
        return f"{re.escape(self.separator)}\r\n".replace("\\\t", "\t").replace("\\ ", " ")

    def standardize(self, text: str, is_last: bool) -> str | None:
        """Whole lines in the quoting of RFC 4180. None if they end inside quotes."""
        if self.separator == " ":
            text = re.sub(r"""(?m)("[^"]*"|'[^'\n]*')|^ +| +(?=\r|$)|( ) +""", r"\1\2", text)
        if ('"' not in text and "'" not in text) or self._is_standard(text, "\"'"):
            return text
        edges, pad = self._edges, "" if self.separator == " " else " *"
        ways = [r'"(?P<doubled>(?:[^"]|"")*+)"', r'"(?P<escaped>(?:[^"\\]|\\.)*+)"']
        ways = ways[::-1] if self.escapes else ways
        ways.append(rf"'(?P<single>(?:[^'\\\r\n{'' if self.is_weka else edges}]|\\.)*+)'")
        if self.separator == "\t":  # which many programs write without any quoting
            ways.append(("" if is_last else r'(?!"(?:[^"]|"")*+\Z)') + r'(?P<bare>"[^\t\r\n]*)')
        cell = f"(?s)(?<![^{edges}]){pad}(?:{'|'.join(ways)}){pad}(?![^{edges}])"
        text = re.sub(cell, _in_double_quotes, text)
        return text if self._is_standard(text, '"') else None

    def rows(self, head: str) -> tuple[list[list[str]], list[int]]:
        """Of any width, for finding the table among them; and the line at which each ends."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_CHARACTERS))
        lines = io.StringIO(self.standardize(head, True) or head, newline="")
        reader = csv.reader(lines, delimiter=self.separator)
        found = [(row, reader.line_num) for row in reader]
        return [row for row, _ in found], [line for _, line in found]

    def parse(self, text: str, width: int, least: int, blank: bool, notes: set[str]) -> pa.Table:
        """Standard text as columns. A row needs `least` cells, and any beyond `width` empty.

        With `blank`, an empty line is a row. Footnotes are left out, and put among the `notes`.
        """
        mended: dict[str, str] = {}
        ragged: list[RaggedRow] = []

        def mend(row: InvalidRow) -> str:
            bare = row.text.rstrip(f"{self.separator} \t\0\x1a\u00a0")
            cells = row.actual_columns - row.text[len(bare) :].count(self.separator)
            if cells == 1 < least and _NOTE.fullmatch(bare.strip('"')):
                notes.add(bare)
                return "skip"
            if bare and (row.actual_columns < least or cells > width):
                ragged.append(RaggedRow(row.text, row.actual_columns))
                return "error"
            mended[row.text] = bare and bare + self.separator * (width - cells)
            return "skip"

        names, content = list(map(str, range(width))), text.encode() or b"\n"
        reading = ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names)
        parsing = ParseOptions(delimiter=self.separator, newlines_in_values=True)
        parsing.invalid_row_handler = mend
        parsing.ignore_empty_lines = not (blank and text)
        # A bare NA becomes null, which is the one way to tell it from "NA".
        converting = ConvertOptions(check_utf8=False, null_values=["NA"], strings_can_be_null=True)
        converting.quoted_strings_can_be_null = False
        converting.column_types = dict.fromkeys(names, pa.string())
        try:
            table = read_csv(pa.py_buffer(content), reading, parsing, converting)
        except pa.ArrowInvalid as error:
            raise (ragged[0] if ragged else error) from None
        if any(mended.values()) or (mended and blank):
            cell = f'(?:"(?:[^"]|"")*+"|[^{self._edges}]*)'
            row = f"{cell}(?:{re.escape(self.separator)}{cell})*"
            text = re.sub(row, lambda found: mended.get(found[0], found[0]), text)
            return self.parse(text, width, least, blank, notes)
        columns = table.columns
        if '"NA"' in text:
            columns = [pc.if_else(pc.equal(each, "NA"), QUOTED_NA, each) for each in columns]
        return pa.table([c.fill_null("NA") if c.null_count else c for c in columns], names)

    def _is_standard(self, text: str, openers: str) -> bool:
        edges = self._edges
        pad = "" if self.separator == " " else " *"
        cell = f'(?:"(?:[^"]|"")*"|{pad}(?:[^ {openers}{edges}][^{edges}]*)?)'
        whole = f"\\A{cell}(?:[{edges}]{cell})*\\z"
        return pc.match_substring_regex(pa.scalar(text), whole).as_py()


def _in_double_quotes(found: re.Match[str]) -> str:
    inside = found[found.lastgroup or 0]
    if found.lastgroup in ("escaped", "single"):  # only quotes and itself, so C:\data stays whole
        inside = re.sub(r"""\\([\\"'])""", r"\1", inside)
    return f'"{inside if found.lastgroup == "doubled" else inside.replace('"', '""')}"'


def _separator(head: str) -> str:
    """The one that splits the most rows into the same number of cells."""
    lines = "".join(itertools.islice(io.StringIO(head, newline=""), _SNIFFED_ROWS))

    def regularity(separator: str) -> float:
        rows = Dialect(separator, is_weka=True).rows(lines)[0]
        widths = Counter(len(row) for row in rows if any(row))
        agreeing = max((count for width, count in widths.items() if width > 1), default=0)
        share = agreeing / max(1, widths.total())
        if separator == " ":  # spaces are in any text, so they count only where nothing else does
            return 0.3 if widths and agreeing >= 0.9 * (widths.total() - 1) > 0 else 0
        return share if share > 0.3 else 0

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) else ","
