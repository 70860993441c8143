"""Cells that are still text."""

import math
import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError

QUOTED_NA = "NA\ue000"  # how `"NA"` is told from `NA` once the quotes are gone
NATIVE = "\ue001"  # ends a cell that its format holds as a number or a truth value, not as text
FORMULA = r"[=+\-@\t\r]"  # a spreadsheet would run a cell that starts so

BLANKS = frozenset({"", "?"})
# Missing among numbers and dates. Among text, only if the file uses them so elsewhere.
MISSING_WORDS = BLANKS | {QUOTED_NA, "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN"}
MISSING_WORDS |= {"NaT", "null", "NULL", "Null", "\\N"}
MISSING_WORDS |= {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
DASHES = frozenset({"-", "--", "\u2013", "\u2014", ".", "None"})  # missing among measurements

_PADDING = " \t\r\n\0\x1a\u00a0\u3000\ufeff"
_WIDE_FIGURE = "[-+.,:/%0-9\uff05\uff0b-\uff1a]*[\uff10-\uff19][-+.,:/%0-9\uff05\uff0b-\uff1a]*"
_ONES = bytes.maketrans(b"0123456789", b"1" * 10)


def content(cells: pa.Array) -> bytes:
    """The bytes of all the cells, in which one search tells whether any needs a closer look."""
    data = cells.buffers()[2]
    return data.to_pybytes() if data else b""


def clean(cells: pa.Array) -> pa.Array:
    """Without padding or a formula's apostrophe, with plain digits and composed accents."""
    cells = pc.utf8_trim(cells, _PADDING)
    held = content(cells)
    if b"'" in held:
        cells = pc.replace_substring_regex(cells, f"^'({FORMULA})", r"\1")
    if held.isascii():
        return cells
    if (is_wide := fits(cells, _WIDE_FIGURE)).any():
        cells = pc.if_else(is_wide, pc.utf8_normalize(cells, "NFKC"), cells)
    if unicodedata.is_normalized("NFC", held.decode(errors="ignore")):
        return cells
    return pa.array([unicodedata.normalize("NFC", cell) for cell in cells.to_pylist()], pa.string())


def distinct(column: pa.ChunkedArray) -> tuple[pa.Array, pa.Array | None]:
    """The values to work on, and each cell's place among them, if repeats make that worthwhile."""
    cells = column.combine_chunks()
    if 2 * pc.count_distinct(first := cells[:2000]).as_py() > len(first):
        return cells, None
    coded = cells.dictionary_encode()
    return coded.dictionary, coded.indices


def shapes(cells: pa.Array) -> pa.DictionaryArray:
    """Each cell with its digits as 1, but for leading zeros. A column has few, however long."""
    held = content(cells) + b"  "
    shaped = np.frombuffer(bytearray(held.translate(_ONES)), np.uint8)
    bytes_of = np.frombuffer(held, np.uint8)
    offsets = cells.buffers()[1]
    starts = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells)]
    for places in (starts, starts + 1):
        shaped[places[bytes_of[places] == ord("0")]] = ord("0")
    buffers = [None, offsets, pa.py_buffer(shaped)]
    array = pa.Array.from_buffers(pa.string(), len(cells), buffers, 0, cells.offset)
    return array.dictionary_encode()


def fits(cells: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def spell(value: Any) -> str:
    """A value of a workbook or of JSON. A number gets no decimal mark, so any notation fits."""
    if isinstance(value, bool | int):
        return f"{value}{NATIVE}".lower()
    if not isinstance(value, float) or not math.isfinite(value):
        return "" if value is None else str(value)
    if value.is_integer() and abs(value) < 2**53:
        return spell(int(value))
    digits, _, exponent = repr(value).partition("e")
    whole, _, fraction = digits.partition(".")
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}{NATIVE}"


def as_written(cell: str) -> str:
    """Without this module's marks."""
    if cell.endswith(NATIVE) and re.fullmatch(r"-?\d+e-?\d+.", cell):
        return repr(float(cell[:-1]))
    return "NA" if cell == QUOTED_NA else cell.removesuffix(NATIVE)


def fold_name(text: str) -> str:
    """What two spellings of one name have in common."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", text).casefold())


def mixed_shapes(name: str) -> DTreeError:
    problem = f"Column {name!r} mixes lists or objects with other values."
    return DTreeError(problem, "Give it one shape in every row.", column=name)
