"""From a source to a binned table: count, sample, choose the bins, draft and translate blocks."""

import logging
from dataclasses import replace
from functools import partial

import numpy as np

from dtree_spark.errors import DTreeError
from dtree_spark.learn import categories, edges, identifiers, sample
from dtree_spark.learn.bins import Bins
from dtree_spark.learn.drafts import Codebook, Draft, Drafter
from dtree_spark.learn.partitions import Partitions
from dtree_spark.learn.roles import Roles
from dtree_spark.learn.source import RowCounts, Source
from dtree_spark.learn.summary import Summary
from dtree_spark.learn.table import BinnedTable
from dtree_spark.model.columns import Column
lazy from dtree_spark.settings import Settings

log = logging.getLogger("dtree_spark")
_ID3_CATEGORIES = 32  # ID3 takes an integer column of up to this many values as categories
_SPARSE_DENSITY = 0.15  # a stored cell takes five bytes, a dense one a byte
ColumnBins = dict[str, edges.ColumnBins]


def bin_table(source: Source, roles: Roles, settings: Settings) -> BinnedTable:
    counts = source.count(roles)
    _check_counts(counts, roles)
    small = sample.is_small(counts.usable, roles)
    if small and settings.localMemoryInMB:
        source = source.fetched(roles, counts)
    most = settings.maxBins or (65_535 if small else 255)
    drawn = sample.draw(source, roles, counts.usable, most, settings.whole_rows)
    sparse = bool(roles.vector) and _density(drawn) < _SPARSE_DENSITY
    roles, chosen, few_valued = _choose_bins(roles, drawn, counts, most, settings)
    del drawn
    while True:
        drafted = replace(roles, features=tuple(_as_drafted(roles, few_valued)))
        batches = source.batches(drafted)
        batches.describe("binning the rows")
        drafter = Drafter(drafted, _bins(drafted, chosen, True), sparse)
        drafts, summary = batches.store_noted(drafter, Summary.merged)
        if summary is None:
            raise DTreeError("The table was empty when read again. Train on a stable copy of it.")
        found = zip(drafted.coded, summary.values, strict=True)
        mistaken = {column.name for column, values in found if values.distinct > _ID3_CATEGORIES}
        if not few_valued & mistaken:
            return _translate(drafted, chosen, drafts, summary, counts, settings)
        few_valued -= mistaken  # the sample missed their rare values
        drafts.release()


def _check_counts(counts: RowCounts, roles: Roles) -> None:
    names = " and ".join(repr(label.name) for label in roles.labels)
    if not counts.total:
        raise DTreeError("The table has no rows. Check its path and the filters applied to it.")
    if not counts.labelled:
        raise DTreeError(f"No row has a value in {names}. Fill the label in, or name another.")
    if not counts.usable:
        raise DTreeError(f"Every weight in {roles.weight!r} is 0. Give some rows a weight.")
    if unlabelled := counts.total - counts.labelled:
        log.info(f"Left out {unlabelled:,} of {counts.total:,} rows, which have no {names}")


def _density(drawn: sample.Sample) -> float:
    cells = drawn.numbers
    return np.count_nonzero(cells.values) / max(1, cells.height * cells.width)


def _choose_bins(
    roles: Roles, drawn: sample.Sample, counts: RowCounts, most: int, settings: Settings
) -> tuple[Roles, ColumnBins, set[str]]:
    """Also leaves out numeric identifiers, and names the columns that ID3 takes as categories."""
    mllib = settings.algorithm == "mllib"
    chosen, reasons, few_valued = {}, {}, set()
    found = edges.distinct_values(drawn, drawn.weights if mllib else None)
    for column, values in zip(roles.numbered, found, strict=True):
        if column.name in roles.removable and (
            reason := identifiers.number_reason(column, values, drawn, counts)
        ):
            reasons[column.name] = reason
        # Where MLlib would draw a sample, there is no one tree to match, and our bins are better.
        if mllib and drawn.whole and counts.usable <= settings.whole_rows:
            chosen[column.name] = edges.mllib_bins(values, min(most, counts.usable))
        else:
            chosen[column.name] = edges.quantile_bins(values, most, drawn.whole and not mllib)
        is_code = column.is_integer and not roles.vector and len(values.values) <= _ID3_CATEGORIES
        if settings.algorithm == "id3" and is_code:
            few_valued.add(column.name)
    return roles.without(reasons), chosen, few_valued


def _as_drafted(roles: Roles, few_valued: set[str]) -> list[Column]:
    return [
        replace(column, categories=()) if column.name in few_valued else column
        for column in roles.features
    ]


def _bins(roles: Roles, chosen: ColumnBins, numbers_only: bool) -> Bins:
    return Bins.of(
        [
            chosen[column.name] if column.categories is None else len(column.categories)
            for column in (roles.numbered if numbers_only else roles.features)
        ]
    )


def _translate(
    drafted: Roles,
    chosen: ColumnBins,
    drafts: Partitions[Draft],
    summary: Summary,
    counts: RowCounts,
    settings: Settings,
) -> BinnedTable:
    roles, dictionaries = categories.settle(drafted, drafts, summary, settings)
    bins = _bins(roles, chosen, False)
    coded = np.array([not roles.vector and c.categories is not None for c in roles.features])
    codebook = Codebook(dictionaries, np.flatnonzero(~coded), np.flatnonzero(coded), bins.code_type)
    if summary.dictionary_bytes > max(summary.code_bytes // 10, 1 << 20):
        # So many strings would weigh on the cache and on every pass.
        drafts.describe("replacing text by codes")
        translated = drafts.store(partial(map, codebook.translate))
        drafts.release()
        drafts = translated
    cells = summary.stored_cells / summary.rows + coded.sum()
    if cells < bins.width:
        size = summary.code_bytes / summary.rows
    else:
        label_bytes = 8 * len(roles.targets) or 2 * len(roles.labels)
        size = cells * bins.code_type.itemsize + label_bytes + 8 * bool(roles.weight)
    for name, reason in roles.left_out.items():
        log.info(f"Left out column {name!r}: {reason}. Name it as a feature to keep it.")
    return BinnedTable(
        roles, bins, drafts.map(codebook.block), summary, counts, max(1, cells), size
    )
