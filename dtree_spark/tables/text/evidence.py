"""What every cell of a table shows about its column. It merges in any order, so that neither the
size of a file nor the place of a cell changes how the table is read."""

import contextlib
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.tables.text import cells as text
from dtree_spark.tables.text.cells import NATIVE
from dtree_spark.tables.text.notations import ANY_NOTATION, NOTATIONS, Notation, Number, Time

FEW = 10  # so few distinct numbers may be categories, as in 1, 2, 3, more
MOST_VALUES = 10_000  # the different values of a column that are counted one by one
# Shapes whose cells are counted, beside those of the notations.
SIGNS = {
    "digits": rf"\d+{NATIVE}?",
    "zeros": r"0\d+",
    "native": f".*{NATIVE}",
    "fractional": r".*\d[eE][-+]?\d.*",
    "clock": r".*\d:\d\d.*",
    "zone": r".*\d:\d\d.*(?:Z|UTC|[-+]\d\d(?::?\d\d)?)",
}
_CODES = r"[A-Za-z].*\d.*|\d+[A-DF-Za-df-z]\w*"  # such as V45, PC 17599 and 12B
_PATTERNS: dict[Any, str] = {**SIGNS, **{each: each.pattern for each in NOTATIONS}}
PLAIN_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.date32())


class Fit(NamedTuple):
    """The cells of a column that one notation takes."""

    cells: int = 0
    stray: str | None = None  # the least of the others
    telling: str | None = None  # the least that the rival notation would read otherwise
    fraction: str | None = None  # the least that is no whole number
    total: float = 0.0
    largest: float = 0.0

    def merge(self, other: Fit) -> Fit:
        examples = (_least(*pair) for pair in zip(self[1:4], other[1:4], strict=True))
        largest = max(self.largest, other.largest)
        return Fit(self.cells + other.cells, *examples, self.total + other.total, largest)  # type: ignore[call-arg, arg-type]


@dataclass
class Evidence:
    cells: int = 0  # that are not gaps
    gaps: Counter[str] = field(default_factory=Counter)
    least: str | None = None
    values: pa.Table | None = None  # each with its count, unless there are too many
    fits: dict[Notation, Fit] = field(default_factory=dict)
    signs: Counter[str] = field(default_factory=Counter)
    words: set[str] = field(default_factory=set)  # a few shapes that are like no notation
    lossy: set[pa.DataType] = field(default_factory=set)  # the PLAIN_TYPES that would respell it
    type: pa.DataType | None = None  # of a column that its format does not hold as text

    @property
    def is_countable(self) -> bool:
        return self.values is not None or not self.cells

    def fit(self, notation: Notation) -> Fit:
        return self.fits.get(notation) or Fit(stray=self.least)

    def counts(self) -> dict[str, int]:
        """The commonest first."""
        if self.values is None:
            return {}
        ranked = self.values.sort_by([("count", "descending"), ("value", "ascending")])
        return dict(zip(*ranked.to_pydict().values(), strict=True))

    def add(self, column: pa.ChunkedArray, gaps: frozenset[str], is_verbatim: bool) -> None:
        if column.type != pa.string():
            self.merge(Evidence(type=column.type))
            return
        values, places = text.distinct(column)
        counts = np.ones(len(values), int) if places is None else np.bincount(places)
        if is_verbatim:
            self.lossy |= {kind for kind in {*PLAIN_TYPES} - self.lossy if _respells(values, kind)}
        values = text.clean(values)
        is_gap = pc.is_in(values, pa.array(gaps, pa.string())).to_numpy(zero_copy_only=False)
        found = Evidence(int(counts[~is_gap].sum()))
        if is_gap.any():
            words = _count(values.filter(is_gap), counts[is_gap])
            found.gaps.update(Evidence(values=words).counts())
            values, counts = values.filter(~is_gap), counts[~is_gap]
        if len(values):
            found.values = _count(values, counts) if self.is_countable else None
            found._examine(values, counts)
        self.merge(found)

    def merge(self, other: Evidence) -> Evidence:
        tables = [part.values for part in (self, other) if part.values is not None]
        self.values = None
        if tables and len(tables) == bool(self.cells) + bool(other.cells):
            self.values = _count(*pa.concat_tables(tables).columns)
        notations = self.fits.keys() | other.fits.keys()
        self.fits = {each: self.fit(each).merge(other.fit(each)) for each in notations}
        self.cells, self.least = self.cells + other.cells, _least(self.least, other.least)
        self.gaps, self.signs = self.gaps + other.gaps, self.signs + other.signs
        self.lossy |= other.lossy
        self.words = set(sorted(self.words | other.words)[: FEW + 1])
        if kinds := [pa.schema([("", part.type)]) for part in (self, other) if part.type]:
            self.type = pa.unify_schemas(kinds, promote_options="permissive").types[0]
        return self

    def _examine(self, values: pa.Array, counts: np.ndarray) -> None:
        self.least, shaped = pc.min(values).as_py(), text.shapes(values)
        shapes, shape_of = shaped.dictionary, shaped.indices.to_numpy()
        sizes = np.bincount(shape_of, counts, len(shapes))
        self.signs["codes"] = int(sizes[text.fits(shapes, _CODES)].sum())
        likely = np.flatnonzero(is_likely := text.fits(shapes, ANY_NOTATION))
        self.words = set(shapes.filter(~is_likely)[: FEW + 1].to_pylist())
        holders = defaultdict(list)
        for at, shape in zip(likely, shapes.take(likely).to_pylist(), strict=True):
            for kind in _kinds(shape):
                holders[kind].append(at)
        for kind, places in holders.items():
            if isinstance(kind, str):
                self.signs[kind] = int(sizes[places].sum())
            elif kind.unit and places == holders.get(plain := Number(kind.name)):
                self.fits[kind] = self.fits[plain]
            else:
                takes = np.bincount(places, minlength=len(shapes)).astype(bool)
                self.fits[kind] = _fit(kind, values, counts, takes[shape_of])


@lru_cache(1 << 14)
def _kinds(shape: str) -> list[str | Notation]:
    """The signs that a shape shows, and the notations that take it."""
    return [kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, shape, re.ASCII)]


def _fit(notation: Notation, values: pa.Array, counts: np.ndarray, takes: np.ndarray) -> Fit:
    own = values if takes.all() else values.filter(takes)
    parsed = notation.parse(own)
    if parsed.null_count:
        takes[takes] = is_valid = parsed.is_valid().to_numpy(zero_copy_only=False)
        own, parsed = own.filter(is_valid), parsed.drop_null()
    fit = Fit(int(counts[takes].sum()), _least_of(values, ~takes))
    if isinstance(notation, Time):
        return fit._replace(telling=_least_of(own, pc.not_equal(pc.day(parsed), pc.month(parsed))))
    if not isinstance(notation, Number):
        return fit
    numbers, held = parsed.to_numpy(), text.content(own)
    marked = [_least_of(own, pc.match_substring(own, m)) for m in ".," if m.encode() in held]
    with np.errstate(all="ignore"):
        fraction = _least_of(own, (numbers != np.floor(numbers)) | (np.abs(numbers) >= 2.0**63))
        total, largest = float((numbers * counts[takes]).sum()), float(np.abs(numbers).max())
    return fit._replace(telling=_least(*marked), fraction=fraction, total=total, largest=largest)


def _count(values: pa.Array, counts: np.ndarray) -> pa.Table | None:
    summed = pa.table({"value": values, "count": counts}).group_by("value", use_threads=False)
    table = summed.aggregate([("count", "sum")]).rename_columns({"count_sum": "count"})
    return table.select(["value", "count"]) if len(table) <= MOST_VALUES else None


def _respells(values: pa.Array, kind: pa.DataType) -> bool:
    filled = values.filter(pc.not_equal(values, ""))
    with contextlib.suppress(pa.ArrowInvalid):
        return not filled.cast(kind).cast(pa.string()).equals(filled)
    return True


def _least(*examples: str | None) -> str | None:
    return min((each for each in examples if each is not None), default=None)


def _least_of(values: pa.Array, where: np.ndarray) -> str | None:
    where = np.asarray(where)
    return pc.min(values if where.all() else values.filter(where)).as_py()
