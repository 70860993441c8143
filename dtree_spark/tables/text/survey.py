"""The first of the two passes over text gathers the evidence, from which the recipes follow."""

import itertools
import json
import logging
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial

import pyarrow as pa

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.model.columns import Column
from dtree_spark.tables.folders import keys_of
from dtree_spark.tables.text import layout
from dtree_spark.tables.text.cells import DASHES, MISSING_WORDS, fold_name
from dtree_spark.tables.text.evidence import Evidence
from dtree_spark.tables.text.layout import Layout
from dtree_spark.tables.text.notations import Number
from dtree_spark.tables.text.parsing import Chunk, Parser, Piece
from dtree_spark.tables.text.recipes import Decider, Recipe, given_words
lazy from dtree_spark.tables.text import libsvm

log = logging.getLogger("dtree_spark")

type Place = tuple[str, int]  # a file, and a byte in it


@dataclass
class Survey:
    rows: int = 0
    columns: dict[str, Evidence] = field(default_factory=lambda: defaultdict(Evidence))
    # Rows that look like totals are kept apart, until it is known whether they add up.
    totals: dict[str, Evidence] = field(default_factory=lambda: defaultdict(Evidence))
    total_rows: int = 0
    total_text: str = ""
    places: dict[str, tuple[Place, int, int]] = field(default_factory=dict)  # of columns
    layouts: set[Layout] = field(default_factory=set)
    declared: dict[str, dict[str, object]] = field(default_factory=dict)  # by the format
    span: tuple[int, int] = (1, 1)  # of LIBSVM's indexes
    faults: list[tuple[Place, DTreeError]] = field(default_factory=list)

    def merge(self, other: Survey) -> Survey:
        for own, theirs in ((self.columns, other.columns), (self.totals, other.totals)):
            for name, found in theirs.items():
                own[name].merge(found)
        self.rows, self.total_rows = self.rows + other.rows, self.total_rows + other.total_rows
        self.total_text = max(self.total_text, other.total_text)
        self.layouts |= other.layouts
        self.places |= {
            name: min(at, self.places.get(name, at)) for name, at in other.places.items()
        }
        self.declared = other.declared | self.declared
        self.span = min(self.span[0], other.span[0]), max(self.span[1], other.span[1])
        self.faults = sorted(self.faults + other.faults, key=lambda fault: fault[0])[:1]
        return self


@dataclass(frozen=True)
class Surveyor:
    """It travels to the tasks, for both passes."""

    parser: Parser
    known: Mapping[str, Column]
    verbatim: Callable[[str], bool]
    roots: tuple[str, ...]  # below which folders named key=value add a column

    def chunks(self, piece: Piece) -> Iterable[Chunk]:
        """With the keys of the file's folders, and with columns named as the model names them."""
        keys = keys_of(piece.name, self.roots)
        for table, found in self.parser.parse(piece):
            for at, (key, value) in enumerate(keys.items()):
                if key not in table.column_names and self.parser.format != "libsvm":
                    table = table.add_column(at, key, pa.repeat(pa.scalar(value), len(table)))
            names, present = table.column_names, set(table.column_names)
            absent = {fold_name(name): name for name in self.known if name not in present}
            names = [n if n in self.known else absent.pop(fold_name(n), n) for n in names]
            yield Chunk(table.rename_columns(names), found)

    def survey(self, piece: Piece) -> Survey:
        """A fault is passed on, since one further up the file may be its cause."""
        found, place = Survey(), (piece.name, piece.start)
        try:
            for number, (table, own) in enumerate(self.chunks(piece)):
                found.layouts.add(own)
                found.rows += len(table)
                if self.parser.format == "libsvm":
                    found.merge(Survey(span=libsvm.span(table)))
                    continue
                for at, each in enumerate(table.schema):
                    found.places.setdefault(each.name, (place, number, at))
                    declared = (each.metadata or {}).items()
                    found.declared[each.name] = {k.decode(): json.loads(v) for k, v in declared}
                may_total = own.names and not self.parser.keeps_rows
                if may_total and len(rows := layout.total_rows(table)):
                    totals, table = table.take(rows), layout.without_rows(table, rows)
                    found.total_rows += len(rows)
                    found.total_text = layout.row_text([str(cell[0]) for cell in totals.columns])
                    self._add(found.totals, totals)
                self._add(found.columns, table)
        except DTreeError as fault:
            found.faults.append((place, fault))
        return found

    def _add(self, columns: dict[str, Evidence], table: pa.Table) -> None:
        for name, column in zip(table.column_names, table.columns, strict=True):
            gaps = MISSING_WORDS | DASHES | given_words(self.parser.options, self.known.get(name))
            columns[name].add(column, gaps, self.verbatim(name))


class Typist:
    """Turns chunks into typed tables, by the recipes that follow from a survey."""

    def __init__(self, survey: Survey, surveyor: Surveyor, files: int, source: str) -> None:
        for level, note in sorted({note for each in survey.layouts for note in each.notes}):
            log.log(level, note)
        self.drops_totals = 0 < survey.total_rows <= files and _adds_up(survey)
        if self.drops_totals:
            log.warning(f"Left out the row of totals {survey.total_text}")
        for name, found in {} if self.drops_totals else survey.totals.items():
            survey.columns[name].merge(found)
        self.rows = survey.rows - survey.total_rows * self.drops_totals
        self.aliases = _merge_alike(survey)
        names, layouts = _names(survey, source), survey.layouts
        width = len(names) if all(each.names and not each.header for each in layouts) else None
        _check_width(width, surveyor.known, source)
        self.recipes: dict[str, Recipe] = Decider(
            {name: survey.columns[name] for name in names},
            surveyor.parser.options,
            surveyor.known,
            surveyor.verbatim,
            frozenset(each.separator for each in layouts),
            all(each.quotes_text for each in layouts),
            surveyor.parser.format == "json",
        ).recipes()
        self.metadata = {}
        for name, recipe in self.recipes.items():
            kept = {k: v for k, v in (recipe.remembered | {"columns": width}).items() if v}
            self.metadata[name] = {"recipe": kept} | survey.declared[name]

    @cached_property
    def schema(self) -> pa.Schema:
        kinds = {name: recipe.type for name, recipe in self.recipes.items()}
        plain = {pa.large_string(): pa.string()}
        return pa.schema({name: plain.get(kind, kind) for name, kind in kinds.items()})

    def __call__(self, table: pa.Table) -> pa.Table:
        if self.drops_totals:
            table = layout.without_rows(table, layout.total_rows(table))
        table = table.rename_columns([self.aliases.get(n, n) for n in table.column_names])
        present, absent = set(table.column_names), partial(pa.nulls, len(table))
        columns = [
            recipe.apply(table[name]) if name in present else absent(recipe.type)
            for name, recipe in self.recipes.items()
        ]
        return pa.table(columns, list(self.recipes)).cast(self.schema)


def _adds_up(survey: Survey) -> bool:
    """In half of its figures at least, since others may be means."""
    sums = [
        any(
            math.isclose(fit.total, survey.columns[name].fit(notation).total, rel_tol=1e-3)
            for notation, fit in found.fits.items()
            if isinstance(notation, Number) and fit.cells
        )
        for name, found in survey.totals.items()
        if found.fits
    ]
    return survey.rows - survey.total_rows > 1 and 0 < len(sums) <= 2 * sum(sums)


def _merge_alike(survey: Survey) -> dict[str, str]:
    """Files may write a column's name in different cases. Gives each later way the first."""
    titled = {name for each in survey.layouts for name in each.names}
    first, aliases = dict[str, str](), {}
    for name in sorted(titled & survey.places.keys(), key=survey.places.__getitem__):
        if (usual := first.setdefault(name.lower(), name)) != name:
            survey.columns[usual].merge(survey.columns[name])
            aliases[name] = usual
            del survey.places[name]
    return aliases


def _names(survey: Survey, source: str) -> list[str]:
    """Of every file's columns, but for empty ones that have no name."""
    names = sorted(survey.places, key=survey.places.__getitem__)
    if not names:
        raise DTreeError(f"{source} holds no rows.", "Give a file that holds a table.", kind="file")
    filled = {name for name, each in survey.columns.items() if each.cells or any(each.gaps)}
    empty = {name for each in survey.layouts for name in each.unnamed} - filled
    if all(not each.header for each in survey.layouts):  # places are all the names that there are
        empty = set(itertools.takewhile(empty.__contains__, names[:0:-1]))
    own = {name.lower(): name for name in names}
    named = [{own.get(n.lower(), n) for n in each.names} - empty for each in survey.layouts]
    if some := sorted(set().union(*named) - set.intersection(*named)):
        if not set.intersection(*named) or not all(each.header for each in survey.layouts):
            raise DTreeError(
                f"The files of {source} differ in the columns {listing(some)}: compare "
                f"{' with '.join(survey.places[name][0][0] for name in (names[0], names[-1]))}.",
                "Name only the files of one table, with a glob if need be.",
            )
        log.warning(f"Only some files have {listing(some)}, which are missing in the others' rows")
    return [name for name in names if name not in empty]


def _check_width(width: int | None, known: Mapping[str, Column], source: str) -> None:
    """Without a header, a column is known by its place. Only a label at the end may be absent."""
    places = [int(name[6:]) for name in known if re.fullmatch(r"column\d+", name)]
    if width and places and len(places) == len(known):
        widths = ((column.recipe or {}).get("columns", 0) for column in known.values())
        trained = max(*places, *widths)
        if width not in (trained, trained - (places[-1] == trained)):
            raise DTreeError(
                f"{source} has no header and {width:,} columns, but training had {trained:,}.",
                "Keep every column in its place, if need be empty, or add a header that names them "
                "column1, column2 and so on, as in training.",
            )
