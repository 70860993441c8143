"""Has Spark read text files in parallel, by the layout and types that a sample shows.

The rest is checked as it is read: a row or a cell that does not fit fails the query.
"""

import codecs
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc
lazy import pandas as pd
lazy from pyspark.sql import DataFrame, SparkSession
lazy from pyspark.sql import functions as F

from dtree_spark.common.errors import CELL, DTreeError
from dtree_spark.spark.dataframes import sql
from dtree_spark.tables import limits
from dtree_spark.tables.files import File, decode
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import conversions, formats
from dtree_spark.tables.text.cells import QUOTED_NA, TextTable, column_of
from dtree_spark.tables.text.guess import MISSING_WORDS, Reading
from dtree_spark.tables.text.kinds import fits
from dtree_spark.tables.text.layout import ragged

Guess = Callable[[TextTable], tuple[TextTable, dict[str, Reading]]]
_RAW = "_unparsed_row"
_JSON_SAMPLE_ROWS = 20_000


class LargeCsv:
    """Spark's own parser converts plain numbers, which is half again as fast as casting text.

    A row that it cannot convert is parsed once more, as text, to be kept, dropped or refused.
    """

    def __init__(
        self, first: File, addresses: list[str], options: ReadOptions, known: Sequence[str]
    ) -> None:
        self.source, self.addresses = first.name, addresses
        text, encoding = _opening(first, options)
        self.cells, layout, dialect = formats.sniff(text, first.name, options, known, whole=False)
        self.typed_by_user = set(options.types)
        self.places = layout.places
        is_wide = encoding.startswith(("utf-16", "utf-32"))  # Spark cannot find their line ends
        self.foreign = None if is_wide or encoding.startswith(("utf-8", "ascii")) else encoding
        self.doubts_encoding = text.isascii() and not options.encoding
        breaks = (pc.any(fits(c, r"(?s).*[\r\n].*")).as_py() for c in self.cells.table.columns)
        self.multiline = is_wide or (
            any(breaks) if options.multiline is None else options.multiline
        )
        header = layout.header or []
        # Spark checks each file's header against the schema, if the header is the first row.
        is_checked = not layout.above and len({n.lower() for n in header if n}) == layout.width
        is_checked &= all(name.isascii() and name == name.strip() for name in header)
        self.fields = header if is_checked else [f"_c{at}" for at in range(layout.width)]
        others = layout.above + ([] if is_checked or not header else [header])
        self.others = [[self._as_read(value) for value in row] for row in others]
        self.has_more_headers = bool(header) and not is_checked and addresses != [first.address]
        self.dialect = {
            "sep": dialect.separator,
            "quote": dialect.quote or "",
            "escape": dialect.escape or dialect.quote or "\0",
            "ignoreLeadingWhiteSpace": "true",
            "ignoreTrailingWhiteSpace": "true",
            "columnNameOfCorruptRecord": _RAW,
            "maxColumns": str(max(20_480, 2 * layout.width)),
        }
        self.options = self.dialect | {
            "encoding": encoding if is_wide else "ISO-8859-1" if self.foreign else "UTF-8",
            "header": str(is_checked),
            "enforceSchema": "false",
            "multiLine": str(self.multiline),
            "columnPruning": "false",  # it would hide ragged rows
        }

    def read(self, spark: SparkSession, guess: Guess) -> DataFrame:
        fields = [self.fields[at] for at in self.places]
        sources = dict(zip(self.cells.table.column_names, map(sql.name, fields), strict=True))
        cells = _with_late_values(lambda: self._rows(spark, {}, ""), self.cells, sources)
        cells, readings = guess(cells)
        by_field = dict(zip(fields, readings.values(), strict=True))
        eligible = set() if self.multiline else readings.keys() - self.typed_by_user
        gap, plain = conversions.plain_numbers(cells, readings, eligible)
        numbers = {field: r for field, r in by_field.items() if r.name in plain}
        frame = self._rows(spark, numbers, gap)
        columns = []
        for field, reading in by_field.items():
            value = sql.name(field)
            if field not in numbers:
                sample = cells.table[reading.name]
                value = conversions.value(value, reading, sample, self.doubts_encoding)
            columns.append(f"{value} AS {sql.name(reading.name)}")
        # Folders named key=value add columns.
        taken = {*self.fields, _RAW}
        return frame.selectExpr(*(sql.name(n) for n in frame.columns if n not in taken), *columns)

    def _rows(self, spark: SparkSession, numbers: dict[str, Reading], gap: str) -> DataFrame:
        """The rows of data. Fields other than `numbers` are text."""
        types = {field: reading.kind.type for field, reading in numbers.items()}
        reader = spark.read.schema(self._schema(types)).options(**self.options, nullValue=gap)
        is_data = self._is_data("", types)
        if numbers:
            gaps = [
                f"({cell} IS NOT NULL OR {conversions.is_gap(f'r.{cell}', reading)})"
                for cell, reading in zip(map(sql.name, numbers), numbers.values(), strict=True)
            ]
            examined = self._parse_again(f"IF({self._is_data('r.', {})}, {sql.every(gaps)}, false)")
            is_data = f"IF({_RAW} IS NULL, {is_data}, {examined})"
        # Spark derives no constraints from a filter that is not deterministic. From one on so many
        # columns it would derive exponentially many, as soon as the caller filters too.
        frame = reader.csv(self.addresses).where(f"IF(spark_partition_id() < 0, false, {is_data})")
        return self._recode(frame, self.foreign) if self.foreign else frame

    def _schema(self, types: dict[str, str]) -> str:
        return ", ".join(f"{sql.name(n)} {types.get(n, 'string')}" for n in [*self.fields, _RAW])

    def _parse_again(self, expression: str) -> str:
        """An expression over `r`, the row as text."""
        options = ", ".join(map(sql.text, sum(self.dialect.items(), ())))
        row = f"from_csv({_RAW}, {sql.text(self._schema({}))}, map({options}))"
        # Spark interprets zip_with, which keeps this rare branch from bloating the compiled loop.
        return f"zip_with(array({row}), array(0), (r, unused) -> {expression})[0]"

    def _is_data(self, row: str, types: dict[str, str]) -> str:
        """A filter that drops empty rows, titles and headers, and fails on a ragged row."""
        cell = [row + sql.name(name) for name in self.fields]
        cases = [f"WHEN {sql.every([f'{name} IS NULL' for name in cell])} THEN false"]
        for other in self.others:
            values = zip(cell, self.fields, other + [""] * len(cell), strict=False)
            # The filled cells come first, so that a row of data fails the first comparison.
            same = [
                f"{name} <=> try_cast({sql.text(value)} AS {types[field]})"
                if field in types
                else f"coalesce({name}, '') = {sql.text(value)}"
                for name, field, value in sorted(values, key=lambda triple: not triple[2])
            ]
            cases.append(f"WHEN {sql.every(same)} THEN false")
        if self.has_more_headers and not types:
            named = [sql.among(f"coalesce({name}, '')", self.others[-1]) for name in cell[:20]]
            problem = f"A file beside {self.source} has the columns '{CELL}'."
            error = DTreeError(problem, "Put them in its order.")
            names = f"concat_ws(', ', {', '.join(cell)})"
            cases.append(f"WHEN {sql.every(named)} THEN {sql.failure(error, names)}")
        error = ragged(f"A row of {self.source}", f"'{CELL}'", len(cell))
        error = error.replace(remedy=f"{error.remedy} If cells hold line breaks, add --multiline.")
        failure = sql.failure(error, f"translate({_RAW}, chr(10) || chr(13), '  ')")
        return f"CASE {' '.join(cases)} WHEN {row}{_RAW} IS NULL THEN true ELSE {failure} END"

    def _as_read(self, value: str) -> str:
        """A cell of the sample as Spark will see it."""
        value = value.strip().replace(QUOTED_NA, "NA")
        return value.encode(self.foreign).decode("latin-1") if self.foreign else value

    def _recode(self, frame: DataFrame, encoding: str) -> DataFrame:
        """Spark 4 decodes only Unicode and Latin-1, so workers decode the bytes of other text."""

        def recode(values: pd.Series) -> pd.Series:
            distinct = values.dropna().unique()
            decoded = {v: v.encode("latin-1").decode(encoding) for v in distinct}
            return values.map(decoded).astype(object)

        decoded = F.pandas_udf(recode, "string")  # type: ignore[call-overload]
        types = dict(frame.dtypes)
        wordy = [
            self.fields[at]
            for at, column in zip(self.places, self.cells.table.columns, strict=True)
            if not pc.all(fits(column, r"[-+\d.,]+")).as_py() and types[self.fields[at]] == "string"
        ]
        return frame.withColumns({name: decoded(F.col(sql.name(name))) for name in wordy})


def read_json(
    spark: SparkSession, first: File, addresses: list[str], options: ReadOptions, guess: Guess
) -> DataFrame:
    text, _ = _opening(first, options)
    is_array = text.lstrip().startswith("[")
    reader = spark.read.options(primitivesAsString=True, mode="FAILFAST", multiLine=is_array)
    frame = reader.json(addresses)
    # Spark sorts the keys, but the label is by default the file's last column.
    keys = {key: at for at, key in enumerate(dict.fromkeys(re.findall(r'"([^"]*)"\s*:', text)))}
    types = dict(sorted(frame.dtypes, key=lambda column: keys.get(column[0], len(keys))))
    plain = [name for name, kind in types.items() if kind == "string"]
    rows = frame.selectExpr(*map(sql.name, plain)).take(_JSON_SAMPLE_ROWS) if plain else []
    sample = {name: column_of([row[at] for row in rows]) for at, name in enumerate(plain)}
    unquoted = set(re.findall(r'"([^"]*)"\s*:\s*[-\dtf]', text))
    texts = frozenset(re.findall(r'"([^"]*)"\s*:\s*"', text)) - unquoted
    sources = {name: f"trim({sql.name(name)})" for name in plain}
    cells = TextTable(pa.table(sample), first.name, texts=texts)
    cells, readings = guess(_with_late_values(lambda: frame, cells, sources))
    columns = {name: sql.name(name) for name in types}
    for (name, cell), reading in zip(sources.items(), readings.values(), strict=True):
        value = conversions.value(cell, reading, cells.table[reading.name])
        columns[name] = f"{value} AS {sql.name(reading.name)}"
    return frame.selectExpr(*columns.values())


def _opening(file: File, options: ReadOptions) -> tuple[str, str]:
    """The file's first whole lines, and its encoding."""
    head = file.head(limits.SAMPLE_BYTES)
    line_end = b"\n\0" if head.startswith(codecs.BOM_UTF16_LE) else b"\n"
    lines, end, _ = head.rpartition(line_end)
    text, encoding = decode(lines + end or head, file.name, options.encoding)
    return text, codecs.lookup(encoding).name


def _with_late_values(
    frame: Callable[[], DataFrame], cells: TextTable, sources: dict[str, str]
) -> TextTable:
    """Look through the whole file for values of the columns that the sample leaves empty."""
    table, blanks = cells.table, pa.array(MISSING_WORDS)
    picks = {}
    for name, cell in sources.items():
        if pc.all(pc.is_in(table[name].drop_null(), blanks), min_count=0).as_py():
            c = f"IF({sql.among(cell, MISSING_WORDS)}, NULL, {cell})"
            picks[name] = f"array(min({c}), max({c}), max_by({c}, length({c})))"
    if not picks:
        return cells
    found = frame().selectExpr(*picks.values()).collect()[0]
    late = pa.table({name: column_of(values) for name, values in zip(picks, found, strict=True)})
    return replace(cells, table=pa.concat_tables([table, late], promote_options="default"))
