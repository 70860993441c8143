"""Decides what each column of text holds, from its cells or from the model that will score it."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.model.columns import Column, spelling_key
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import notations
from dtree_spark.tables.text.cells import QUOTED_NA, TextTable
from dtree_spark.tables.text.kinds import Kind, Number, Text, Time, Truth, fits, takes

log = logging.getLogger("dtree_spark")
_BLANKS = frozenset({"", "?"})
# Missing among numbers and dates. Among text, only if the file uses them so elsewhere.
MISSING_WORDS = _BLANKS | {QUOTED_NA, "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan"}
MISSING_WORDS |= {"NAN", "NaT", "null", "NULL", "Null", "\\N"}
_DASHES = frozenset({"-", "--", "\u2013", "\u2014", ".", "None"})  # missing among measurements
_FEW = 10  # so few distinct numbers may be categories, as in 1, 2, 3, more
_MOST_RESPELT = 10_000
_WANTED = {"boolean": "true or false", "bigint": "whole numbers", "double": "numbers"}


@dataclass(frozen=True)
class Reading:
    """How one column's cells become values."""

    name: str
    kind: Kind
    missing: frozenset[str]
    by_model: bool = False

    def stray(self, value: str) -> DTreeError:
        """The error for a value that does not fit."""
        wanted = _WANTED.get(self.kind.type, "dates written one way")
        problem = f"Column {self.name!r} holds {value!r}"
        if self.by_model:
            problem += f", but the model was trained on {wanted}."
            remedy = "Correct the value, or name it with --missing if it means that it is unknown."
        else:
            problem += f" among its {wanted}."
            remedy = (
                "Correct or remove it, name it with --missing if it means that the value is "
                f"unknown, or read the column as categories with --types {self.name + '=text'!r}."
            )
        is_number = isinstance(self.kind, Number)
        return DTreeError(
            problem, remedy, kind="number" if is_number else None, column=self.name, value=value
        )


class _ValueCounts:
    """A column's distinct cells, the commonest first."""

    def __init__(self, cells: pa.ChunkedArray) -> None:
        counted = pc.value_counts(cells.drop_null())
        counted = counted.take(pc.array_sort_indices(counted.field("counts"), "descending"))
        self._all, self._counts = counted.field("values"), counted.field("counts")

    def without(self, words: frozenset[str]) -> tuple[pa.Array, pa.Array]:
        kept = pc.invert(pc.is_in(self._all, pa.array(words, pa.string())))
        return self._all.filter(kept), self._counts.filter(kept)

    def among(self, words: frozenset[str]) -> frozenset[str]:
        found = pc.is_in(self._all, pa.array(words, pa.string()))
        return frozenset(self._all.filter(found).to_pylist())


class Guesser:
    """Columns for which `verbatim` is true stay text, as they are written."""

    def __init__(
        self,
        cells: TextTable,
        options: ReadOptions,
        known: Sequence[Column],
        verbatim: Callable[[str], bool],
    ) -> None:
        self.cells, self.options, self.verbatim = cells, options, verbatim
        self.known = {column.name: column for column in known}
        self.given = frozenset(options.missing or ())
        self.given |= {QUOTED_NA} if "NA" in self.given else set()
        self.value_counts = {
            name: _ValueCounts(column)
            for name, column in zip(cells.table.column_names, cells.table.columns, strict=True)
            if column.type == pa.string() and name not in cells.categories
        }
        for name in options.types.keys() - set(names := cells.table.column_names):
            raise DTreeError(f"--types names no column with {name!r}.", suggestion(name, names))

    def readings(self) -> dict[str, Reading]:
        typed = {
            name: reading for name in self.value_counts if (reading := self._typed_reading(name))
        }
        used = [self.value_counts[name].among(MISSING_WORDS) for name in typed]
        missing = _BLANKS.union(self.given, *used, ["NA"] * self.cells.quotes_text)
        return {name: typed.get(name) or self._text(name, missing) for name in self.value_counts}

    def _typed_reading(self, name: str) -> Reading | None:
        """The reading of a column of numbers, truth values or dates."""
        column, counted = self.known.get(name), self.value_counts[name]
        wanted = self.options.types.get(name) or (_family(column) if column else None)
        if wanted == "text" or (not wanted and self.verbatim(name)):
            return None
        missing = MISSING_WORDS | self.given
        values, counts = counted.without(missing | _DASHES)
        found = notations.candidates(values, wanted, name in self.cells.texts)
        if not found:
            return None
        parsed = found[0].parse(values)
        words = values.filter(parsed.is_null())
        has_dashes = bool(counted.among(_DASHES))
        if not wanted:
            word_cells = pc.sum(counts.filter(parsed.is_null())).as_py() or 0
            if _is_text(found[0], values, words, word_cells, pc.sum(counts).as_py(), has_dashes):
                return None
        reading = Reading(name, found[0], missing | _DASHES, by_model=column is not None)
        if len(words):
            # A category that training did not meet, or a column that is only passed on.
            is_ordered = column and column.categories is None
            if self.known and name not in self.options.types and not is_ordered:
                return None
            raise reading.stray(words[0].as_py()[:80])
        try:
            kind = self._settle(name, found, values, parsed)
        except DTreeError:
            if self.known and not wanted:
                return None
            raise
        if isinstance(kind, Number):
            whole = replace(kind, type="bigint")
            as_whole = wanted == "integer" or not wanted
            if as_whole and not kind.unit and takes(whole, values):
                kind = whole
            elif name in self.options.types and wanted == "integer":
                value = values.filter(whole.parse(values).is_null())[0].as_py()
                raise replace(reading, kind=whole).stray(value)
        return replace(reading, kind=kind)

    def _settle(self, name: str, found: list[Kind], values: pa.Array, parsed: pa.Array) -> Kind:
        """Choose between two notations that both fit, as for 1,234 or 01/02/2024."""
        rivals = [kind for kind in found[1:] if takes(kind, values)]
        kinds = {notations.convention(kind): kind for kind in [found[0], *rivals]}
        is_number = isinstance(found[0], Number)
        chosen = self.options.decimal if is_number else self.options.dates
        if chosen and kinds.keys() & ({"point", "comma", "dmy", "mdy"} - {chosen}):
            if chosen in kinds:
                return kinds[chosen]
            if not is_number:  # a written-out order outranks the option only when it is certain
                return found[0]
            raise DTreeError(
                f"Column {name!r} does not write its numbers with a decimal {chosen}, as in "
                f"{values[0].as_py()!r}.",
                "Change or leave out --decimal.",
                column=name,
            )
        differs = pc.not_equal(parsed, rivals[0].parse(values)) if rivals else None
        if differs is None or not pc.any(differs).as_py():
            # Either will do for these cells; the rest of a large file follows the file's habit.
            return kinds.get(
                "comma" if self._conventions & {"point", "comma"} == {"comma"} else "", found[0]
            )
        if len(certain := self._conventions & kinds.keys()) == 1:
            return kinds[next(iter(certain))]
        value = values.filter(differs)[0].as_py()
        separator = self.cells.separator
        if is_number and (separator == "," or (separator != ";" and "," not in value)):
            return kinds["point"]
        flag = "--decimal" if is_number else "--dates"
        raise DTreeError(
            f"Column {name!r} holds {value!r}, which can be read in two ways, and no other value "
            "tells which.",
            f"Say so with {' or '.join(f'{flag} {way}' for way in kinds)}.",
            column=name,
            value=value,
        )

    @cached_property
    def _conventions(self) -> set[str]:
        """The decimal marks and orders of dates that some column leaves no doubt about."""
        certain = set()
        for counted in self.value_counts.values():
            values = counted.without(MISSING_WORDS | _DASHES | self.given)[0][: notations.PROBED]
            found = notations.candidates(values, None, False)
            fitting = [kind for kind in found if takes(kind, values)]
            if len(fitting) == 1:
                certain.add(notations.convention(fitting[0]))
        return certain

    def _text(self, name: str, missing: frozenset[str]) -> Reading:
        column, counted = self.known.get(name), self.value_counts[name]
        is_unused = column is not None and column.categories == ()
        if self.verbatim(name) or is_unused:
            missing = frozenset({""})
        categories = [value for value in (column and column.categories) or () if type(value) is str]
        if column and not is_unused:
            missing = (missing | (MISSING_WORDS if column.missing_share else set())).difference(
                categories, [QUOTED_NA] * ("NA" in categories)
            )
        values, counts = counted.without(missing)
        respelt: dict[str, str] = {}
        if name not in self.options.types and len(values) <= _MOST_RESPELT:
            if column:
                respelt = _as_trained(values.to_pylist(), categories)
            elif not self.known and not self.verbatim(name):
                respelt = _slips(dict(zip(values.to_pylist(), counts.to_pylist(), strict=True)))
        if respelt:
            slip, meant = next(iter(respelt.items()))
            more = f", and {len(respelt) - 1:,} more alike" * (len(respelt) > 1)
            log.info("Column %r: read %r as %r%s", name, slip, meant, more)
        marked = values.filter(pc.match_substring(values, QUOTED_NA)).to_pylist()
        respelt |= {value: value.replace(QUOTED_NA, "NA") for value in marked}
        return Reading(name, Text(respelt), missing)


def _family(column: Column) -> str:
    if column.is_number:
        return "integer" if column.is_integer else "number"
    return "date" if column.is_time else "boolean" if column.type == "boolean" else "text"


def _is_text(
    kind: Kind, values: pa.Array, words: pa.Array, word_cells: int, cells: int, has_dashes: bool
) -> bool:
    """Whether a column that `kind` fits, but for some words, holds categories or codes."""
    fitting = len(values) - len(words)
    if isinstance(kind, Number):
        if _are_codes(values.filter(pc.invert(pc.is_in(values, words)))):
            return True
        if kind.unit and fitting <= _FEW:
            return True
        if len(words) > 5 and pc.mean(fits(words, r"[A-Za-z]{1,4}[-./ ]?\d.*")).as_py() > 0.5:
            return True  # diagnoses such as 250.1 and V45
    if isinstance(kind, Truth | Number) and fitting <= _FEW:
        return has_dashes or word_cells > 1 or (word_cells == 1 and cells < 4)
    is_rare = word_cells <= max(1, cells / 100)
    return not is_rare and (len(words) * 10 > fitting if isinstance(kind, Time | Number) else True)


def _are_codes(values: pa.Array) -> bool:
    """Digits alone, of which a number would lose leading zeros or the last few."""
    if not pc.all(fits(values, r"\d+")).as_py():
        return False
    return pc.any(fits(values, r"0\d+")).as_py() or bool(Number("bigint").parse(values).null_count)


def _slips(counts: Mapping[str, int]) -> dict[str, str]:
    """Rarer spellings of a word, and the usual one. Case tells codes apart: a and A, Aa and aa."""
    groups = defaultdict(list)
    for value in counts:
        groups[spelling_key(value)].append(value)
    slips: dict[str, str] = {}
    for key, (usual, *others) in groups.items():
        is_word = len(key) > 2 or key == "no" or not key.isascii()
        if others and is_word and not re.search(r"[a-z][A-Z]", " ".join([usual, *others])):
            slips |= {other: usual for other in others if counts[other] < counts[usual]}
    return slips


def _as_trained(values: list[str], categories: list[str]) -> dict[str, str]:
    unseen = set(values) - set(categories)
    if not unseen:
        return {}
    slips = _slips(dict.fromkeys(categories, 2) | dict.fromkeys(sorted(unseen), 1))
    return {slip: meant for slip, meant in slips.items() if slip in unseen}
