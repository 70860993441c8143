"""The ways in which a column of text spells its values.

Each kind converts cells in Arrow, for a file read on the driver, and in SQL, for one read by Spark.
Both give null for a cell that does not fit.
"""

import datetime as dt
import re
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.spark.dataframes import sql

_SPACES = " \u00a0\u202f"
_GROUPERS = {".": f",'\u2019{_SPACES}", ",": f".'\u2019{_SPACES}"}
_STRPTIME = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "M": "%m", "d": "%d"}
_STRPTIME |= {"H": "%H", "h": "%I", "mm": "%M", "ss": "%S", "a": "%p"}
_ISO = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ISO_SHAPES = {
    "date": _ISO,
    "timestamp_ntz": f"{_ISO}({_ISO_TIME})?",
    "timestamp": rf"{_ISO}{_ISO_TIME}(Z|[-+]\d\d(:?\d\d)?)",
}
FORMULA = r"[=+\-@\t\r]"  # a spreadsheet would run a cell that starts so


class Kind(Protocol):
    @property
    def type(self) -> str:
        """As Spark SQL spells it."""

    def parse(self, cells: pa.Array) -> pa.Array: ...

    def sql(self, cell: str) -> str: ...


@dataclass(frozen=True)
class Text:
    respelt: dict[str, str] = field(default_factory=dict)  # a slip, and the category that it means
    type = "string"

    def parse(self, cells: pa.Array) -> pa.Array:
        if not self.respelt:
            return cells
        return pa.array([self.respelt.get(cell, cell) for cell in cells.to_pylist()], pa.string())

    def sql(self, cell: str) -> str:
        cases = [f"WHEN {sql.text(old)} THEN {sql.text(new)}" for old, new in self.respelt.items()]
        return f"CASE {cell} {' '.join(cases)} ELSE {cell} END" if cases else cell


@dataclass(frozen=True)
class Truth:
    type = "boolean"

    def parse(self, cells: pa.Array) -> pa.Array:
        return _matches(cells, "(?i:true|false)").cast(pa.bool_())

    def sql(self, cell: str) -> str:
        return f"CASE lower({cell}) WHEN 'true' THEN true WHEN 'false' THEN false END"


@dataclass(frozen=True)
class Number:
    type: str = "double"  # or bigint
    mark: str = "."
    unit: str = ""  # a currency's sign, or % for hundredths

    @property
    def _shape(self) -> str:
        mark, unit = f"[{self.mark}]", f"(?:[{_SPACES}]?[{self.unit}][{_SPACES}]?)?"
        digits = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{_GROUPERS[self.mark]}]\d{{3}})+)"
        number = rf"(?:{digits}(?:{mark}\d*)?|{mark}\d+)"
        if self.type == "bigint":
            return rf"[-+]?{digits}(?:{mark}0*)?"
        if self.unit:
            return f"[-+]?{number}{unit}" if self.unit == "%" else f"[-+]?{unit}-?{number}{unit}"
        return rf"[-+]?(?:{number}(?:[eE][-+]?\d+)?|(?i:inf|infinity))"

    @property
    def _rewrites(self) -> list[tuple[str, str]]:
        """Steps from a cell that has the shape to one that a cast takes."""
        steps = [(f"^[+]|[{_GROUPERS[self.mark]}{self.unit.strip('%')}]", "")]
        if self.type == "bigint":
            return [*steps, (f"[{self.mark}].*", "")]
        return steps + [(",", ".")] * (self.mark == ",") + [("%", "e-2")] * (self.unit == "%")

    def parse(self, cells: pa.Array) -> pa.Array:
        usual = r"-?\d{1,18}" + r"(\.\d+)?" * (self.type == "double" and self.mark == ".")
        if pc.all(fits(cells, usual)).as_py():
            return cells.cast(pa.int64() if self.type == "bigint" else pa.float64())
        cells = _matches(cells, self._shape)
        for old, new in self._rewrites:
            cells = pc.replace_substring_regex(cells, old, new)
        if self.type == "bigint":
            return _matches(cells, r"-?(\d{1,18}|[1-8]\d{18})").cast(pa.int64())
        return _matches(cells, "-?[^-].*").cast(pa.float64())

    def sql(self, cell: str) -> str:
        bare = cell
        for old, new in self._rewrites:
            bare = f"regexp_replace({bare}, {sql.text(old)}, {sql.text(new)})"
        return _cast_matching(cell, self._shape, bare, self.type)


@dataclass(frozen=True)
class Time:
    type: str  # date, timestamp_ntz or timestamp
    patterns: tuple[str, ...] = ()  # in Spark's letters; none for ISO 8601

    def parse(self, cells: pa.Array) -> pa.Array:
        if not self.patterns:
            cells = _matches(cells, _ISO_SHAPES[self.type])
        forms = [re.sub(r"(\w)\1*", lambda m: _STRPTIME[m[0]], form) for form in self.patterns]
        moments = [cell and _moment(cell, forms) for cell in cells.to_pylist()]
        times = pa.array(moments, pa.timestamp("us", "UTC" if self.type == "timestamp" else None))
        return times.cast(pa.date32()) if self.type == "date" else times

    def sql(self, cell: str) -> str:
        if not self.patterns:
            return _cast_matching(cell, _ISO_SHAPES[self.type], cell, self.type)
        # Read as UTC, since the session's zone may skip an hour that the file has.
        tries = (f"try_to_timestamp({cell} || ' Z', '{form} X')" for form in self.patterns)
        seconds = f"unix_seconds(coalesce({', '.join(tries)}))"
        moment = f"TIMESTAMP_NTZ'1970-01-01 00:00:00' + {seconds} * INTERVAL '1' SECOND"
        return f"CAST({moment} AS {self.type})"


def _moment(cell: str, forms: list[str]) -> dt.datetime | None:
    for form in forms or [""]:
        try:
            return dt.datetime.strptime(cell, form) if form else dt.datetime.fromisoformat(cell)
        except ValueError:
            continue
    return None


def takes(kind: Kind, cells: pa.Array) -> bool:
    """Whether every cell fits. The first few usually settle it."""
    return not kind.parse(cells[:100]).null_count and not kind.parse(cells).null_count


def fits(cells: pa.Array, shape: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{shape})$")


def _matches(cells: pa.Array, shape: str) -> pa.Array:
    return pc.if_else(fits(cells, shape), cells, None)


def _cast_matching(cell: str, shape: str, bare: str, type: str) -> str:
    return f"IF({cell} RLIKE {sql.text(f'^(?:{shape})$')}, try_cast({bare} AS {type}), NULL)"
