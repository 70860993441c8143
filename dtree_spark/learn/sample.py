"""The first scan: a sample of the numeric columns, chosen by content and not by position."""

from typing import NamedTuple

import numpy as np

from dtree_spark.learn import hashing
from dtree_spark.learn.roles import Roles
from dtree_spark.learn.source import Batch, Sieve, Source
from dtree_spark.model.cells import Cells

WHOLE_ROWS = 100_000  # a table this small is its own sample
_WHOLE_CELLS = 30_000_000
_SAMPLE_CELLS = 8_000_000
_ROWS_PER_BIN = 128
_FEWEST_ROWS = 10_000
_SIEVE_COLUMNS = 16


class Sample(NamedTuple):
    """Every row if `whole`; else distinct rows, each with the number of its copies."""

    numbers: Cells
    copies: np.ndarray
    weights: np.ndarray | None  # of the rows, if the sample is whole and they have any
    whole: bool


class _Lowest(NamedTuple):
    """The distinct rows of lowest hash. A row that makes the final cut was never dropped."""

    numbers: Cells
    hashes: np.ndarray
    copies: np.ndarray
    is_full: bool = False  # whether it was trimmed, so that no higher hash can matter

    @staticmethod
    def of(parts: list[_Lowest], size: int) -> _Lowest:
        numbers, hashes, copies, _ = zip(*parts, strict=True)
        return _Lowest(
            Cells.stack(numbers), np.concatenate(hashes), np.concatenate(copies)
        ).trimmed(size)

    def trimmed(self, size: int) -> _Lowest:
        _, first, groups = np.unique(self.hashes, return_index=True, return_inverse=True)
        copies = np.bincount(groups, self.copies, len(first))
        return self.take(first[:size])._replace(copies=copies[:size], is_full=len(first) >= size)

    def take(self, rows: np.ndarray) -> _Lowest:
        return _Lowest(self.numbers.take(rows), self.hashes[rows], self.copies[rows])


def is_small(rows: int, roles: Roles) -> bool:
    return rows <= WHOLE_ROWS and rows * len(roles.numbered) <= _WHOLE_CELLS


def draw(source: Source, roles: Roles, rows: int, bins: int, whole_rows: int) -> Sample:
    """A table of up to `whole_rows` rows is taken whole, if the driver has room for it."""
    width = len(roles.numbered)
    if not width:
        return Sample(Cells.dense(np.empty((0, 0))), np.empty(0), None, True)
    size = max(_FEWEST_ROWS, min(_ROWS_PER_BIN * bins, WHOLE_ROWS, _SAMPLE_CELLS // width))
    if is_small(rows, roles) or rows <= max(size, min(whole_rows, 2 * _WHOLE_CELLS // width)):
        return _whole(source.numbers(roles, None).collect(), width)
    sieve = _sieve(width, size / rows)
    lowest = _lowest(source, roles, sieve, 2 * size)
    # Rows that agree in the sieve's columns pass or fail together. If few such groups passed,
    # they cannot stand for the table.
    if len(np.unique(_sums(lowest.numbers, sieve))) < size // 8:
        lowest = _lowest(source, roles, None, size)
    return Sample(lowest.numbers, lowest.copies, None, False)


def _whole(batches: list[Batch], width: int) -> Sample:
    numbers = Cells.stack([batch.numbers for batch in batches] or [_no_rows(width)])
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return Sample(numbers, np.ones(numbers.height), np.hstack(weights) if weights else None, True)


def _lowest(source: Source, roles: Roles, sieve: Sieve | None, size: int) -> _Lowest:
    def measure(batch: Batch) -> _Lowest:
        numbers = batch.numbers
        if sieve:
            passes = hashing.xxhash64(_sums(numbers, sieve)) <= sieve.ceiling
            numbers = numbers.take(np.flatnonzero(passes))
        return _Lowest(numbers, hashing.row_hashes(numbers), np.ones(numbers.height))

    def merge(parts: list[_Lowest], more: list[_Lowest]) -> list[_Lowest]:
        """Parts pile up between trims, so that no row is copied more than a few times."""
        if parts[0].is_full:
            highest = parts[0].hashes[-1]
            more = [part.take(np.flatnonzero(part.hashes <= highest)) for part in more]
        parts = [*parts, *(part for part in more if len(part.hashes))]
        piled = sum(len(part.hashes) for part in parts)
        return [_Lowest.of(parts, size)] if piled > size * 1.5 else parts

    batches = source.numbers(roles, sieve)
    batches.describe("sampling the numeric columns")
    parts = batches.fold(lambda batch: [measure(batch)], merge)
    return _Lowest.of(parts or [measure(Batch(_no_rows(len(roles.numbered))))], size)


def _sieve(width: int, share: float) -> Sieve:
    columns = np.unique(np.linspace(0, width - 1, _SIEVE_COLUMNS).astype(int))
    factors = 0.5 + hashing.uniform(hashing.mix(np.arange(len(columns) + 1)))
    ceiling = min(int(share * 2**64) - 2**63, 2**63 - 1)
    return Sieve(columns.tolist(), factors[1:].tolist(), -float(factors[0]), ceiling)


def _sums(numbers: Cells, sieve: Sieve) -> np.ndarray:
    """Term by term, as Spark adds them."""
    total = np.zeros(numbers.height)
    with np.errstate(all="ignore"):
        for column, factor in zip(sieve.columns, sieve.factors, strict=True):
            values = numbers.column(column)
            total += np.where(np.isnan(values), sieve.blank, values) * factor
    return total


def _no_rows(width: int) -> Cells:
    return Cells.dense(np.empty((0, width)))
