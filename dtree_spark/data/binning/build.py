"""From a source to a binned table: count, sample, choose the bins, encode and translate blocks."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning import dictionaries, edges, identifiers, sample, weights
from dtree_spark.data.binning.bins import Bins
from dtree_spark.data.binning.encoding import BlockEncoder, Codebook, LocalBlock
from dtree_spark.data.binning.summary import Summary
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import RowCounts, Source, Unavailable
from dtree_spark.model.columns import Column
lazy from dtree_spark.settings.parameters import Settings

log = logging.getLogger("dtree_spark")
_FEWEST_BINS = 255
_SPARSE_DENSITY = 0.15  # a stored cell takes five bytes, a dense one a byte
ColumnBins = dict[str, edges.ColumnBins]


def bin_table(source: Source, roles: Roles, settings: Settings, room: int) -> BinnedTable:
    """The driver has `room` for so many bytes of binned rows."""
    try:
        with source.shortcut(roles, room) as quicker:
            if quicker:
                return _scan(quicker, roles, settings)
    except Unavailable as reason:
        log.debug(f"Reading the table anew: {reason.problem}")
    return _scan(source, roles, settings)


def _scan(source: Source, roles: Roles, settings: Settings) -> BinnedTable:
    counts = source.count(roles)
    _check_counts(counts, roles)
    small = sample.is_small(counts.usable, roles)
    if small and settings.localMemoryInMB:
        source = source.fetch(roles, counts)
    most = settings.value("maxBins") or (65_535 if small else 255)
    drawn = sample.draw(source, roles, counts, most, _whole_rows(settings))
    sparse = bool(roles.vector) and _density(drawn) < _SPARSE_DENSITY
    roles, chosen, few_valued, repeated = _choose_bins(roles, drawn, counts, most, settings)
    del drawn
    few = settings.record.integer_categories
    # In a table of counts every value is in a few rows, so that has to be known first.
    kept = roles if roles.weight else roles.without(repeated)
    while True:
        features = (replace(c, categories=()) if c.name in few_valued else c for c in kept.features)
        scanned = replace(kept, features=tuple(features))
        batches = source.batches(scanned)
        batches.describe("binning the rows")
        encoder = BlockEncoder(scanned, _bins(scanned.numbered, chosen), sparse)
        encoded, summary = batches.store_noted(encoder, Summary.merge)
        if summary is None:
            raise DTreeError(
                "The table was empty when read again.", "Train on a stable copy of it."
            )
        found = zip(scanned.coded, summary.values, strict=True)
        mistaken = {column.name for column, values in found if values.distinct > few}
        sizes = [len(chosen[column.name].tops) for column in scanned.numbered]
        are_counts = weights.are_counts(summary, sizes, settings)
        if few_valued & mistaken:  # the sample missed their rare values
            few_valued -= mistaken
        elif (
            kept is roles and not are_counts and roles.without(repeated).features != roles.features
        ):
            kept = roles.without(repeated)
        else:
            table = _translate(scanned, chosen, encoded, summary, counts, settings, are_counts)
            return weights.expand(table) if are_counts else table
        encoded.release()


def _check_counts(counts: RowCounts, roles: Roles) -> None:
    names = " and ".join(repr(label.name) for label in roles.labels)
    if not counts.total:
        raise DTreeError("The table has no rows.", "Check its path and the filters applied to it.")
    if not counts.labelled:
        raise DTreeError(f"No row has a value in {names}.", "Fill the label in, or name another.")
    if not counts.usable:
        raise DTreeError(f"Every weight in {roles.weight!r} is 0.", "Give some rows a weight.")
    if unlabelled := counts.total - counts.labelled:
        log.warning(f"Left out {unlabelled:,} of {counts.total:,} rows, which have no {names}")


def _whole_rows(settings: Settings) -> int:
    """Up to so many rows, MLlib takes its bins from all of them however wide the table is."""
    return max((settings.maxBins or 0) ** 2, 10_000) if settings.record.like_mllib else 0


def _density(drawn: sample.Sample) -> float:
    cells = drawn.numbers
    return np.count_nonzero(cells.values) / max(1, cells.height * cells.width)


def _choose_bins(
    roles: Roles, drawn: sample.Sample, counts: RowCounts, most: int, settings: Settings
) -> tuple[Roles, ColumnBins, set[str], dict[str, str]]:
    """Also leaves out numeric identifiers, and names the columns that ID3 takes as categories and
    those that identify a few rows each."""
    mllib = settings.record.like_mllib
    chosen, reasons, repeated, few_valued = {}, {}, {}, set()
    found = list(edges.distinct_values(drawn, drawn.weights if mllib else None))
    if not settings.value("maxBins"):
        most = _affordable_bins(
            most, [len(values.values) for values in found], roles, counts, settings
        )
    rare = [edges.distinct_values(stratum, stratum.copies) for stratum in drawn.rare]
    rows_each = counts.usable / max(1, drawn.numbers.height)
    for column, values, *of_rare in zip(roles.numbered, found, *rare, strict=True):
        if column.name in roles.removable:
            if reason := identifiers.number_reason(column, values, drawn, counts):
                reasons[column.name] = reason
            elif reason := identifiers.repeated_number_reason(column, values, drawn, counts):
                repeated[column.name] = reason
        # Where MLlib would draw a sample, there is no one tree to match, and our bins are better.
        if mllib and drawn.whole and counts.usable <= _whole_rows(settings):
            chosen[column.name] = edges.mllib_bins(values, min(most, counts.usable))
        else:
            chosen[column.name] = edges.stratified_bins(
                values, of_rare, most, drawn.whole and not mllib, rows_each
            )
        few = settings.record.integer_categories
        if few and column.is_integer and not roles.vector and len(values.values) <= few:
            few_valued.add(column.name)
    constant = (
        c.name
        for c, values in zip(roles.numbered, found, strict=True)
        if _is_constant(values, drawn)
    )
    if len({*reasons, *constant}) == len(roles.features):  # nothing would be left to split on
        reasons = {}
    return roles.without(reasons), chosen, few_valued, repeated


def _is_constant(found: edges.Distinct, drawn: sample.Sample) -> bool:
    return drawn.whole and len(found.values) == 1 and found.counts[0] == drawn.numbers.height


def _affordable_bins(
    most: int, distinct: list[int], roles: Roles, counts: RowCounts, settings: Settings
) -> int:
    """The default number of bins, halved until a histogram is well within its limit."""
    weighs = bool(roles.weight) or settings.record.like_j48 or settings.record.boosted
    classes = 1 if roles.targets else len(counts.strata or ()) * len(roles.labels)
    per_bin = 8 * classes * (1 + 2 * weighs + 4 * len(roles.targets))
    # With fewer bins than classes no leaf gets pure, and the tree outgrows what the bins saved.
    while most // 2 >= max(_FEWEST_BINS, 2 * classes):
        sizes = np.minimum(distinct, most) * per_bin
        if max(sizes.sum() * 4 / 3, sizes.max(initial=0) * 8) <= limits.HISTOGRAM_BYTES:
            break
        most //= 2
    return most


def _bins(columns: Sequence[Column], chosen: ColumnBins) -> Bins:
    return Bins.of([chosen[c.name] if c.categories is None else _category_bins(c) for c in columns])


def _category_bins(column: Column) -> edges.ColumnBins | int:
    """Ordered categories are split as the numbers that code them."""
    count = len(column.categories or ())
    return edges.ColumnBins(np.arange(1.0, count + 1), True) if column.ordered and count else count


def _translate(
    scanned: Roles,
    chosen: ColumnBins,
    encoded: Partitions[LocalBlock],
    summary: Summary,
    counts: RowCounts,
    settings: Settings,
    are_counts: bool,
) -> BinnedTable:
    roles, known = dictionaries.settle(scanned, encoded, summary, settings, are_counts)
    bins = _bins(roles.features, chosen)
    coded = np.array([not roles.vector and c.categories is not None for c in roles.features])
    codebook = Codebook(known, np.flatnonzero(~coded), np.flatnonzero(coded), bins.code_type)
    if summary.dictionary_bytes > max(summary.code_bytes // 10, 1 << 20):
        # So many strings would weigh on the cache and on every pass.
        encoded.describe("replacing text by codes")
        translated = encoded.store(partial(map, codebook.translate))
        encoded.release()
        encoded = translated
    cells = summary.stored_cells / summary.rows + coded.sum()
    if cells < bins.width:
        size = summary.code_bytes / summary.rows
    else:
        label_bytes = 8 * len(roles.targets) or 2 * len(roles.labels)
        size = cells * bins.code_type.itemsize + label_bytes + 8 * bool(roles.weight)
    for name, reason in roles.left_out.items():
        log.info(f"Left out column {name!r}: {reason}. Name it as a feature to keep it.")
    return BinnedTable(
        roles, bins, encoded.map(codebook.block), summary, counts, max(1, cells), size
    )
