"""A column's reading as Spark SQL, with shortcuts for what its sample shows to be usual."""

from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import CELL, DTreeError
from dtree_spark.spark.dataframes import sql
from dtree_spark.tables.text.cells import QUOTED_NA, TextTable
from dtree_spark.tables.text.guess import Reading
from dtree_spark.tables.text.kinds import FORMULA, Number, Text, fits


def value(
    cell: str, reading: Reading, sample: pa.ChunkedArray, doubts_encoding: bool = False
) -> str:
    """The value of a cell of text. One that does not fit fails the query."""
    kind = reading.kind
    if isinstance(kind, Text):
        return _text(cell, reading, sample, doubts_encoding)
    converted = kind.sql(cell)
    if isinstance(kind, Number) and _is_bare(reading, sample):
        bare = cell if kind.mark == "." else f"translate({cell}, ',.', '.x')"
        converted = f"coalesce(try_cast({bare} AS {kind.type}), {converted})"
    # A cast that fails is slow, and a code such as -999 would pass it.
    early = _codes(reading) | _gaps(reading, sample)
    converted = f"IF({sql.among(cell, early)}, NULL, {converted})"
    return f"coalesce({converted}, {_unless_missing(cell, reading, 'NULL')})"


def is_gap(cell: str, reading: Reading) -> str:
    """For a cell that could not be converted: true if it is a missing value, else a failure."""
    return _unless_missing(cell, reading, "true")


def _unless_missing(cell: str, reading: Reading, answer: str) -> str:
    error = reading.stray(CELL)
    if isinstance(reading.kind, Number):
        also = f"If it is a number, add --types {reading.name + '=number'!r}."
        error = error.replace(remedy=f"{error.remedy} {also}")
    words = sql.among(cell, reading.missing - {QUOTED_NA})
    return f"IF({cell} IS NULL OR {words}, {answer}, {sql.failure(error, cell)})"


def plain_numbers(
    cells: TextTable, readings: dict[str, Reading], eligible: set[str]
) -> tuple[str, set[str]]:
    """The one word that Spark's CSV parser may take for null, and the columns that it can parse."""
    gaps = {
        name: _gaps(reading, cells.table[name])
        for name, reading in readings.items()
        if name in eligible and isinstance(reading.kind, Number) and reading.kind.mark == "."
        if not _codes(reading) and _is_bare(reading, cells.table[name])
    }
    everywhere = (
        word
        for word, _ in Counter(word for words in gaps.values() for word in words).most_common()
        if all(word in _missing(reading, cells.table[n]) for n, reading in readings.items())
    )
    gap = next(everywhere, "")
    return gap, {name for name, words in gaps.items() if words <= {gap}}


def _text(cell: str, reading: Reading, sample: pa.ChunkedArray, doubts_encoding: bool) -> str:
    is_guarded = f"startswith({cell}, chr(39)) AND {cell} RLIKE {sql.text('^.' + FORMULA)}"
    cases = [
        f"WHEN {sql.among(cell, _missing(reading, sample))} THEN NULL",
        f"WHEN {is_guarded} THEN substr({cell}, 2)",
    ]
    if doubts_encoding:  # bytes that are not UTF-8 are read as the replacement character
        problem = f"Column {reading.name!r} holds '{CELL}', which is not UTF-8."
        failure = sql.failure(DTreeError(problem, "Add --encoding.", column=reading.name), cell)
        cases.append(f"WHEN contains({cell}, {sql.text(chr(0xFFFD))}) THEN {failure}")
    respelt = reading.kind.sql(cell)
    return f"CASE {' '.join(cases)} ELSE {respelt} END"


def _missing(reading: Reading, sample: pa.ChunkedArray) -> frozenset[str]:
    """Spark drops the quotes that tell the category "NA" from a gap, so the category wins."""
    is_category = QUOTED_NA not in reading.missing and pc.any(pc.equal(sample, QUOTED_NA)).as_py()
    return reading.missing - {QUOTED_NA, "NA" if is_category else QUOTED_NA}


def _gaps(reading: Reading, sample: pa.ChunkedArray) -> set[str]:
    """The words for a missing value that the sample uses."""
    present = pc.unique(sample.filter(pc.is_in(sample, pa.array(reading.missing)))).to_pylist()
    return {word.replace(QUOTED_NA, "NA") for word in present} - {""}


def _codes(reading: Reading) -> set[str]:
    return {word for word in reading.missing if any(map(str.isdigit, word))}


def _is_bare(reading: Reading, sample: pa.ChunkedArray) -> bool:
    """Whether the numbers have neither units nor grouped digits."""
    mark = getattr(reading.kind, "mark", ".")
    shape = r"[-+]?\d+" if reading.kind.type == "bigint" else rf"[-+\w{mark}]+"
    is_missing = pc.is_in(sample, pa.array(reading.missing))
    return pc.all(pc.or_(fits(sample, shape), is_missing), min_count=0).as_py()
