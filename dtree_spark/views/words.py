"""How numbers and values are spelt in every view."""

import math
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.model.columns import Column

# Line breaks would end a line of the tree early, and XML cannot hold the rest at all.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def value_text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return exact_number(value)
    return printable(str(value)) or '""'


def category_values(column: Column) -> tuple[Any, ...]:
    """The categories as people know them: by name, where the column holds an indexer's codes."""
    return column.category_names or column.categories or ()


def category_texts(column: Column) -> list[str]:
    return [value_text(value) for value in category_values(column)]


def exact_number(number: float) -> str:
    """The shortest text that reads back as the same double."""
    return repr(number + 0.0).removesuffix(".0")


def exact_numbers(numbers: np.ndarray) -> pa.Array:
    """`exact_number` of many. Arrow has the same digits, but other rules for an exponent."""
    texts, sizes = pa.array(numbers + 0.0).cast(pa.string()), np.abs(numbers)
    is_extreme = (sizes >= 1e9) | (sizes < 1e-4) & (sizes > 0)
    extremes = pa.array(map(exact_number, numbers[is_extreme].tolist()), pa.string())
    return pc.replace_with_mask(texts, is_extreme, extremes)


def threshold_text(column: Column, threshold: float, like_j48: bool = False) -> str:
    if column.is_time:
        return str(column.decode(threshold)).removeprefix("1970-01-01 " * column.is_time_of_day)
    if like_j48 and 1e-4 <= abs(threshold) < 1e9:
        return f"{threshold:.6f}".rstrip("0").rstrip(".")
    # Halving a sum leaves noise in the last bit, as in 0.15000000000000002.
    digits, noise = (6, 2.0**-23) if column.type == "float" else (12, 2.0**-52)
    short = float(f"{threshold:.{digits}g}")
    is_noise = abs(short - threshold) <= noise * abs(threshold) and (2 * threshold) % 1 != 0
    return exact_number(short if is_noise else threshold)


def weight_text(weight: float) -> str:
    """Rounded half up to two decimals, with at least one."""
    return repr(math.floor(weight * 100 + 0.5) / 100) if weight < 1e13 else repr(weight)


def estimate_text(number: float, spread: float) -> str:
    """A predicted number, to a thousandth of the predictions' spread and to four digits or more."""
    if number == 0:
        return "0"
    scale = min(abs(number), spread or abs(number))
    return exact_number(round(number, max(0, 3 - math.floor(math.log10(scale)))))


def count_text(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def percent(share: float) -> str:
    """Two digits of the share, or of the rest if that is less: 37%, 1.4%, 99.98%."""
    rarer = min(share, 1 - share)
    if rarer < 1e-9:
        return f"{share:.0%}"
    decimals = max(0, 1 - math.floor(math.log10(100 * rarer)))
    text = f"{100 * share:.{decimals}f}"
    return f"{text.rstrip('0').rstrip('.') if decimals else text}%"


def spreadsheet_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; an apostrophe keeps it text."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text
