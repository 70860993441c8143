"""Recognises columns that name rows instead of describing them."""

import re

import numpy as np

from dtree_spark.data.binning.edges import Distinct
from dtree_spark.data.binning.sample import Sample
from dtree_spark.data.binning.summary import Values
from dtree_spark.data.source import RowCounts
from dtree_spark.model.columns import Column

_FEWEST_ROWS = 10
_DISTINCT_TEXT = 0.95
_NAMED_VALUES, _NAMED_ROWS = 20, 10  # at least so many values, each in at most so many rows
_FEW_ROWS_EACH = "it is an identifier: each of its values is in a few rows only"
_NUMBER_WORDS = {"no", "nr", "nbr", "number"}
_TIME_WORDS = {"time", "second", "minute", "hour", "day", "week", "month", "year", "period", "age"}
_ID_WORDS = {"id", "key", "pk", "uuid", "guid", "index", "idx", "rowid", "rownum", "unnamed"}
_ID_ENDINGS = ("编号", "序号", "編號", "番号")


def text_reason(distinct: float, rows: int) -> str | None:
    if rows >= _FEWEST_ROWS and distinct >= _DISTINCT_TEXT * rows:
        return "it is an identifier: nearly every row has its own text"
    return None


def repeated_text_reason(name: str, values: Values, known: int, rows: int) -> str | None:
    """`known` of the rows hold a text. A long tail beside some frequent values is no identifier."""
    fewest, most = (_NAMED_VALUES, _NAMED_ROWS) if _has_id_name(name) else (100, 6)
    is_filled = 2 * known >= rows  # else it may tell by its gaps
    if is_filled and values.distinct >= fewest and values.rows_in_groups(most) >= 0.8 * known:
        return _FEW_ROWS_EACH
    return None


def number_reason(column: Column, found: Distinct, sample: Sample, rows: RowCounts) -> str | None:
    """On a table larger than the sample, the sample decides whether all values differ."""
    values = found.values
    all_differ = len(values) == sample.copies.sum()
    if not column.is_integer or len(values) < _FEWEST_ROWS or not all_differ:
        return None
    if _has_id_name(column.name):
        return "it is an identifier: named like one, and different in every row"
    if _TIME_WORDS.intersection(_words(column.name)):
        return None
    if sample.whole:
        # Rows that were left out for want of a label leave gaps.
        numbers_rows = values[0] >= 0 and values[-1] <= rows.total and np.ptp(values) < rows.total
    else:
        numbers_rows = values[0] >= 0 and 0.99 * rows.usable <= values[-1] <= rows.total
    return "it is an identifier: it numbers the rows" if numbers_rows else None


def repeated_number_reason(
    column: Column, found: Distinct, sample: Sample, rows: RowCounts
) -> str | None:
    """Only its name tells a customer's number from a measure. With gaps, it may be of floats."""
    values, counts = found
    if not column.is_number or len(values) < _NAMED_VALUES or not _has_id_name(column.name):
        return None
    copies = sample.copies.mean()
    sampled = sample.copies.sum() / rows.usable
    companions = (counts * (counts - 1)).sum() / counts.sum() / sampled  # of a row, on average
    is_few = (1 + companions) * copies <= _NAMED_ROWS
    return _FEW_ROWS_EACH if is_few and (values == np.floor(values)).all() else None


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def _has_id_name(name: str) -> bool:
    words = _words(name)
    ends = {*words[:1], *words[-1:]}
    if len(words) > 1:
        ends -= {"index", "key"}  # price_index and key_rate are measures
    is_numbered = len(words) > 1 and words[-1] in _NUMBER_WORDS
    return bool(ends & _ID_WORDS) or is_numbered or name.endswith(_ID_ENDINGS)
