"""A column's recipe says how its cells become values. It follows from the evidence, the user's
options and, for a table to be scored, the recipe that the model remembers."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.model.columns import Column, spelling_key
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text import cells as text
from dtree_spark.tables.text.cells import BLANKS, DASHES, MISSING_WORDS, NATIVE, QUOTED_NA
from dtree_spark.tables.text.evidence import FEW, PLAIN_TYPES, Evidence
from dtree_spark.tables.text.notations import NOTATIONS, RIVALS, Notation, Number, Time, Truth
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")
_FAMILIES = {"integer": Number, "number": Number, "boolean": Truth, "date": Time}
_WANTED = {Number: "numbers", Truth: "true or false", Time: "dates or times"}


@dataclass(frozen=True)
class Recipe:
    type: pa.DataType
    notation: Notation | None = None
    missing: frozenset[str] = frozenset()
    spellings: dict[str, str] = field(default_factory=dict)  # a slip, and the category it means
    is_verbatim: bool = False
    remembered: dict[str, Any] = field(default_factory=dict)  # what a model is to keep of it

    def apply(self, column: pa.ChunkedArray) -> pa.Array:
        if column.type != pa.string():
            return column.combine_chunks().cast(self.type)
        values, places = text.distinct(column)
        values = values if self.is_verbatim else text.clean(values)
        is_missing = pc.is_in(values, pa.array(self.missing | {""}, pa.string()))
        if self.notation:  # which is given no nulls
            is_filled = pc.invert(is_missing)
            parsed = self.notation.parse(values.filter(is_filled), self.type)
            values = pc.replace_with_mask(pa.nulls(len(values), self.type), is_filled, parsed)
        else:
            values = self._respell(pc.if_else(is_missing, None, values))
        return values if places is None else values.take(places)

    def _respell(self, values: pa.Array) -> pa.Array:
        held = text.content(values)
        if self.spellings or NATIVE.encode() in held or QUOTED_NA.encode() in held:
            meant = (self.spellings.get(cell, cell) for cell in values.to_pylist())
            values = pa.array([cell and text.as_written(cell) for cell in meant], pa.string())
        return values.cast(self.type)


def given_words(options: ReadOptions, column: Column | None) -> frozenset[str]:
    """Those that the user has named as missing, now or for training."""
    words = {*(options.missing or ()), *((column and column.recipe) or {}).get("missing", ())}
    return frozenset(words | {QUOTED_NA} if "NA" in (options.missing or ()) else words)


@dataclass
class Decider:
    """Columns for which `verbatim` is true are kept as they are written."""

    evidence: dict[str, Evidence]
    options: ReadOptions
    known: Mapping[str, Column]
    verbatim: Callable[[str], bool]
    separators: frozenset[str | None] = frozenset(",")
    quotes_text: bool = False  # as R does, so that a bare NA is no category
    types_numbers: bool = False  # as JSON does, so that a text is none

    def recipes(self) -> dict[str, Recipe]:
        for name in self.options.types.keys() - self.evidence.keys():
            hint = suggestion(name, [*self.evidence])
            raise DTreeError(f"--types names no column with {name!r}.", hint, kind="setting")
        typed = {name: recipe for name in self.evidence if (recipe := self._typed(name))}
        measured = (self.evidence[name] for name, recipe in typed.items() if recipe.notation)
        used = {word for found in measured for word in found.gaps if word in MISSING_WORDS}
        return {name: typed.get(name) or self._text(name, used) for name in self.evidence}

    def _typed(self, name: str) -> Recipe | None:
        """Of a column of numbers, truth values or times, or one that is kept as it is."""
        found, column = self.evidence[name], self.known.get(name)
        stated = self.options.types.get(name)
        if found.type and found.cells:
            raise text.mixed_shapes(name)
        if found.type:
            return Recipe(found.type)
        is_verbatim = self.verbatim(name) and not stated
        if is_verbatim and not found.signs["native"] == found.cells > 0:
            plain = (kind for kind in PLAIN_TYPES if kind not in found.lossy and found.cells)
            kind = pa.string() if self.types_numbers else next(plain, pa.string())
            return Recipe(kind, is_verbatim=True)
        wanted = stated or (column and not is_verbatim and _family(column)) or None
        if wanted == "text" or not (notations := self._best(name, wanted)):
            return None
        fit = found.fit(notations[0])
        if not wanted and _is_text(notations[0], found):
            return None
        if fit.stray is not None:
            # A category that training did not meet, or a column that is only passed on.
            if self.known and not stated and (not column or column.categories is not None):
                return None
            raise self._stray(name, fit.stray, _WANTED[type(notations[0])])
        try:
            notation, is_certain = self._settle(name, notations)
        except DTreeError:
            if self.known and not wanted:
                return None
            raise
        given = given_words(self.options, column)
        remembered: dict[str, Any] = {
            "notation": is_certain and notation.name,
            "unit": notation.unit,
        }
        remembered |= {"missing": sorted(given)}
        kind = self._type(name, notation, wanted)
        return Recipe(kind, notation, MISSING_WORDS | DASHES | given, remembered=remembered)

    def _best(self, name: str, wanted: str | None) -> list[Notation]:
        """The notation that takes the most cells, and its rival if that takes as many."""
        found = self.evidence[name]
        is_quoted = self.types_numbers and not found.signs["native"]
        family = _FAMILIES[wanted] if wanted else Time if is_quoted else object
        best = max(
            (n for n in NOTATIONS if isinstance(n, family)), key=lambda n: found.fit(n).cells
        )
        is_most = 2 * found.fit(best).cells > found.cells
        if not (wanted or is_most or (len(found.words) <= FEW and _distinct(best, found) > FEW**2)):
            return []
        rivals = (n for n in NOTATIONS if n.name == RIVALS.get(best.name) and n.unit == best.unit)
        return [best, *(n for n in rivals if found.fit(n).cells == found.fit(best).cells)]

    def _settle(self, name: str, notations: list[Notation]) -> tuple[Notation, bool]:
        """Choose between two that both fit, as for 1,234 or 01/02/2024, and say if it is sure."""
        by_name: dict[Any, Notation] = {each.name: each for each in notations}
        fit = self.evidence[name].fit(notations[0])
        is_number = isinstance(notations[0], Number)
        option = "decimal" if is_number else "dates"
        flag, chosen = f"--{option}", getattr(self.options, option)
        if is_number and chosen and chosen not in by_name:
            raise DTreeError(
                f"Column {name!r} does not write its numbers with a decimal {chosen}, as in "
                f"{fit.telling!r}.",
                "Change or leave out --decimal.",
                column=name,
            )
        if len(notations) == 1:  # a written-out order of dates outranks the option
            return notations[0], True
        habits = (self._habits | {self._remembered(name).get("notation")}) & by_name.keys()
        if self._remembered(name).get("notation") in self._habits:  # the file has both
            habits = {self._remembered(name)["notation"]}
        likely = {",": "point", ";": "comma"}.get("".join(filter(None, self.separators)))
        is_learnt = is_number and fit.telling and not chosen and habits - self._habits
        if is_learnt and likely and likely not in habits:
            log.warning(f"Column {name!r}: read {fit.telling!r} in the notation of training")
        if chosen or len(habits) == 1:
            return by_name[chosen or habits.pop()], True
        if fit.telling is None:
            return notations[0], False
        is_usual = ";" not in self.separators and "," not in fit.telling
        if (
            is_number
            and (is_usual or self.separators == {","})
            and not self._remembered(name).get("notation")
        ):
            return by_name["point"], True
        raise DTreeError(
            f"Column {name!r} holds {fit.telling!r}, which can be read in two ways, and no other "
            "value tells which.",
            f"Say so with {' or '.join(f'{flag} {way}' for way in by_name)}.",
            column=name,
            value=fit.telling,
        )

    @cached_property
    def _habits(self) -> set[Any]:
        """The decimal marks and orders of dates that some column leaves no doubt about."""
        return {
            best[0].name
            for name, found in self.evidence.items()
            if len(best := self._best(name, None)) == 1 and found.fit(best[0]).stray is None
        }

    def _type(self, name: str, notation: Notation, wanted: str | None) -> pa.DataType:
        found, stated = self.evidence[name], self.options.types.get(name)
        if isinstance(notation, Truth):
            return pa.bool_()
        if isinstance(notation, Time):
            if 0 < found.signs["zone"] < found.cells:
                problem = f"Column {name!r} gives some of its times a zone, and others none."
                raise DTreeError(problem, "Write them all one way.", column=name)
            zone = "UTC" if found.signs["zone"] else None
            return pa.timestamp("us", zone) if found.signs["clock"] else pa.date32()
        fit, learnt = found.fit(notation), self._remembered(name)
        if (
            (learnt or wanted == "integer")
            and not stated
            and (unit := learnt.get("unit", "")) != notation.unit
        ):
            is_share = unit == "%" and fit.largest <= 1
            if notation.unit == "%" or (unit and notation.unit) or (unit == "%" and not is_share):
                raise DTreeError(
                    f"Column {name!r} is in {notation.unit or 'plain numbers'}, but the model was "
                    f"trained on {unit or 'plain numbers'}.",
                    f"Write it as in training, or add --types {name + '=number'!r}.",
                    column=name,
                )
        if stated == "integer" and fit.fraction:
            raise self._stray(name, fit.fraction, "whole numbers")
        is_whole = not (fit.fraction or notation.unit or found.signs["fractional"])
        return pa.int64() if is_whole and wanted != "number" else pa.float64()

    def _text(self, name: str, used: set[str]) -> Recipe:
        """`used` are the words that the table's numbers and dates use for gaps."""
        found, column = self.evidence[name], self.known.get(name)
        categories = [value for value in (column and column.categories) or () if type(value) is str]
        given = given_words(self.options, column) | ({"NA"} if self.quotes_text else set())
        inferred = used | (MISSING_WORDS if column and column.missing_share else set())
        trained = {*categories, *[QUOTED_NA] * ("NA" in categories)}
        missing = (BLANKS | given | inferred) - (trained - given_words(self.options, None))
        for word in sorted((missing - BLANKS - given) & found.gaps.keys() if not column else ()):
            shown, cells = text.as_written(word), found.gaps[word]
            log.warning(
                f"Column {name!r}: took {shown!r} for missing in {count_text(cells, 'row')}"
            )
        spellings: dict[str, str] = {}
        if name not in self.options.types and (column or not self.known):
            counts = found.counts()
            spellings = _as_trained(counts, categories) if column else _slips(counts)
        if spellings:
            slip, meant = next(iter(spellings.items()))
            more = f", and {len(spellings) - 1:,} more alike" * (len(spellings) > 1)
            log.warning(f"Column {name!r}: read {slip!r} as {meant!r}{more}")
        remembered = {"missing": sorted(missing - BLANKS)}
        return Recipe(pa.string(), None, frozenset(missing), spellings, remembered=remembered)

    def _remembered(self, name: str) -> dict[str, Any]:
        column = self.known.get(name)
        return (column and column.recipe) or {}

    def _stray(self, name: str, cell: str, wanted: str) -> DTreeError:
        value = text.as_written(cell)[:80]
        problem = f"Column {name!r} holds {value!r}"
        remedy = "Correct or remove it, or name it with --missing if the value is unknown."
        family = next((kind for kind, words in _WANTED.items() if words == wanted), None)
        if any(type(each) is family and re.fullmatch(each.pattern, cell) for each in NOTATIONS):
            problem += f", which does not fit the notation of its other {wanted}."
            remedy = "Write them all in one notation, in every file."
        elif name in self.known:
            problem += f", but the model was trained on {wanted}."
        else:
            problem += f" among its {wanted}."
            remedy += f" To read the column as categories, add --types {name + '=text'!r}."
        return DTreeError(problem, remedy, column=name, value=value)


def _family(column: Column) -> str:
    if column.is_number:
        return "integer" if column.is_integer else "number"
    return "date" if column.is_time else "boolean" if column.type == "boolean" else "text"


def _is_text(notation: Notation, found: Evidence) -> bool:
    """Whether a column that a notation fits, but for some words, holds categories or codes."""
    fit, signs = found.fit(notation), found.signs
    words = found.cells - fit.cells
    if isinstance(notation, Number):
        if signs["digits"] == fit.cells and (signs["zeros"] or fit.fraction):
            return True  # a number would lose its leading zeros, or its last digits
        if signs["codes"] > max(5, words / 2, found.cells / 100):
            return True  # such as the diagnoses 250.1 and V45
    if isinstance(notation, Time) or _distinct(notation, found) > FEW:
        return False
    return bool(DASHES & found.gaps.keys()) or words > 1 or (words == 1 and found.cells < 4)


def _distinct(notation: Notation, found: Evidence) -> int:
    """How many different values a notation takes, or more if they were too many to count."""
    if found.values is None or not found.fit(notation).cells:
        return found.fit(notation).cells
    return text.fits(found.values["value"].combine_chunks(), notation.pattern).sum()


def _slips(counts: Mapping[str, int]) -> dict[str, str]:
    """Rare spellings of a word, and the usual one. Case tells codes apart: a and A, Aa and aa."""
    groups = defaultdict(list)
    for value in counts:
        groups[spelling_key(value)].append(value)
    slips: dict[str, str] = {}
    for key, (usual, *others) in groups.items():
        is_word = len(key) > 2 or key == "no" or not key.isascii()
        if others and is_word and not re.search(r"[a-z][A-Z]", " ".join([usual, *others])):
            rare = min(counts[usual] - 1, max(3, counts[usual] / 10))
            slips |= {other: usual for other in others if counts[other] <= rare}
    return slips


def _as_trained(values: Mapping[str, int], categories: Sequence[str]) -> dict[str, str]:
    unseen = sorted(values.keys() - set(categories))
    slips = _slips(dict.fromkeys(categories, 2) | dict.fromkeys(unseen, 1)) if unseen else {}
    return {slip: meant for slip, meant in slips.items() if slip in values}
