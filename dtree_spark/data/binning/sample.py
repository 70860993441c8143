"""The first scan: a sample of the numeric columns, chosen by content and not by position."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.data import hashing, strata
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, Source
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix

WHOLE_ROWS = 100_000  # a table this small is its own sample
_WHOLE_CELLS = 30_000_000
_SAMPLE_CELLS = 8_000_000
_ROWS_PER_BIN = 128
_FEWEST_ROWS = 10_000
_RARE_ROWS = 1000  # of each rare stratum
_FILTER_COLUMNS = 16


class Sample(NamedTuple):
    """Every row if `whole`; else distinct rows, each with the number of its copies."""

    numbers: FeatureMatrix
    copies: np.ndarray
    weights: np.ndarray | None  # of the rows, if the sample is whole and they have any
    whole: bool
    rare: Sequence[Sample] = ()  # further rows of each rare stratum


class _Lowest(NamedTuple):
    """The distinct rows of lowest hash. A row that makes the final cut was never dropped."""

    numbers: FeatureMatrix
    hashes: np.ndarray
    copies: np.ndarray
    is_full: bool = False  # whether it was trimmed, so that no higher hash can matter

    @staticmethod
    def of(parts: list[_Lowest], size: int) -> _Lowest:
        numbers, hashes, copies, _ = zip(*parts, strict=True)
        distinct, first, groups = np.unique(
            np.concatenate(hashes), return_index=True, return_inverse=True
        )
        summed = np.bincount(groups, np.concatenate(copies), len(first))
        kept = FeatureMatrix.stack(numbers).take(first[:size])
        return _Lowest(kept, distinct[:size], summed[:size], len(first) >= size)

    @staticmethod
    def all_of(numbers: FeatureMatrix) -> _Lowest:
        return _Lowest(numbers, hashing.row_hashes(numbers), np.ones(numbers.height))

    def take(self, rows: np.ndarray) -> _Lowest:
        return _Lowest(self.numbers.take(rows), self.hashes[rows], self.copies[rows])


def is_small(rows: int, roles: Roles) -> bool:
    return rows <= WHOLE_ROWS and rows * len(roles.numbered) <= _WHOLE_CELLS


def draw(source: Source, roles: Roles, counts: RowCounts, bins: int, whole_rows: int) -> Sample:
    """A table of up to `whole_rows` rows is taken whole, if the driver has room for it."""
    width, rows = len(roles.numbered), counts.usable
    if not width:
        return Sample(FeatureMatrix.dense(np.empty((0, 0))), np.empty(0), None, True)
    size = max(_FEWEST_ROWS, min(_ROWS_PER_BIN * bins, WHOLE_ROWS, _SAMPLE_CELLS // width))
    rare = strata.rare(roles.labels[0], counts.strata)
    each = int(np.clip(size // (2 * len(rare) or 1), 100, _RARE_ROWS))
    shares = {stratum: each / count for stratum, count in rare.items()}
    everything = _sample_filter(width, 1, dict.fromkeys(rare, 1))
    if is_small(rows, roles) or rows <= max(size, min(whole_rows, 2 * _WHOLE_CELLS // width)):
        return _whole(source, roles, everything)
    sample_filter = _sample_filter(width, size / rows, shares)
    lowest, *of_rare = _lowest(source, roles, sample_filter, [2 * size, *[2 * each] * len(rare)])
    # Rows that agree in the filter's columns pass or fail together. If few such groups passed,
    # they cannot stand for the table.
    if len(np.unique(sample_filter.sums(lowest.numbers.column))) < size // 8:
        lowest, *of_rare = _lowest(source, roles, everything, [size, *[each] * len(rare)])
    samples = [Sample(part.numbers, part.copies, None, False) for part in of_rare]
    return Sample(lowest.numbers, lowest.copies, None, False, samples)


def _whole(source: Source, roles: Roles, everything: SampleFilter) -> Sample:
    batches = source.numbers(roles, everything).collect()
    numbers = FeatureMatrix.stack(
        [batch.numbers for batch in batches] or [_no_rows(len(roles.numbered))]
    )
    weights = [batch.weights for batch in batches if batch.weights is not None]
    found = np.concatenate([[], *(_strata(batch, roles, everything) for batch in batches)])
    members = (np.flatnonzero(found == at) for at in range(1, len(everything.rare) + 1))
    rare = [Sample(numbers.take(rows), np.ones(len(rows)), None, True) for rows in members]
    return Sample(
        numbers, np.ones(numbers.height), np.hstack(weights) if weights else None, True, rare
    )


def _strata(batch: Batch, roles: Roles, sample_filter: SampleFilter) -> np.ndarray:
    """Each row's position among the rare strata, from 1; less for any other row."""
    if not sample_filter.rare:
        return np.zeros(batch.numbers.height)
    if batch.targets:
        return Column("", categories=tuple(sample_filter.rare)).encode(
            strata.magnitudes(batch.targets[0])
        )
    label = replace(roles.labels[0], categories=tuple(sample_filter.rare), padded=False)
    return label.encode(batch.coded[0])


def _lowest(
    source: Source, roles: Roles, sample_filter: SampleFilter, sizes: list[int]
) -> list[_Lowest]:
    """Of all rows, and then of each rare stratum; at most so many each."""

    def measure(batch: Batch) -> list[list[_Lowest]]:
        luck = sample_filter.luck(batch.numbers.column)
        found = _strata(batch, roles, sample_filter)
        passing = [luck <= sample_filter.ceiling]
        passing += [
            (found == at) & (luck <= top) for at, top in enumerate(sample_filter.rare.values(), 1)
        ]
        return [[_Lowest.all_of(batch.numbers.take(np.flatnonzero(rows)))] for rows in passing]

    def merge(parts: list[_Lowest], more: list[_Lowest], size: int) -> list[_Lowest]:
        """Parts pile up between trims, so that no row is copied more than a few times."""
        if parts[0].is_full:
            highest = parts[0].hashes[-1]
            more = [part.take(np.flatnonzero(part.hashes <= highest)) for part in more]
        parts = [*parts, *(part for part in more if len(part.hashes))]
        piled = sum(len(part.hashes) for part in parts)
        return [_Lowest.of(parts, size)] if piled > size * 1.5 else parts

    batches = source.numbers(roles, sample_filter)
    batches.describe("sampling the numeric columns")
    piles = batches.fold(
        measure, lambda one, other: list(map(merge, one, other, sizes, strict=True))
    )
    nothing = [[_Lowest.all_of(_no_rows(len(roles.numbered)))]] * len(sizes)
    return list(map(_Lowest.of, piles or nothing, sizes, strict=True))


def _sample_filter(width: int, share: float, rare_shares: dict[Any, float]) -> SampleFilter:
    def ceiling(share: float) -> int:
        return min(int(share * 2**64) - 2**63, 2**63 - 1)

    columns = np.unique(np.linspace(0, width - 1, _FILTER_COLUMNS).astype(int))
    factors = 0.5 + hashing.uniform(hashing.mix(np.arange(len(columns) + 1)))
    rare = {stratum: ceiling(own) for stratum, own in rare_shares.items()}
    return SampleFilter(
        columns.tolist(), factors[1:].tolist(), -float(factors[0]), ceiling(share), rare
    )


def _no_rows(width: int) -> FeatureMatrix:
    return FeatureMatrix.dense(np.empty((0, width)))
