"""Chooses each ordered column's bins from the sample."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.sample import Sample

_BY_CHANCE = 1e-4  # a stratum's rows are bunched if evenly spread ones would so rarely lie as close
_MOST_COPIES = 100
_MARGIN_ROWS = 50  # C4.5 cuts no fewer than 25 rows off a large node, so it gets there in two steps


class Distinct(NamedTuple):
    """A column's sampled values, ascending, without the missing ones."""

    values: np.ndarray
    counts: np.ndarray


class ColumnBins(NamedTuple):
    tops: np.ndarray  # the highest value of each bin
    exact: bool  # whether each bin holds that one value alone


def distinct_values(sample: Sample, weights: np.ndarray | None = None) -> Iterator[Distinct]:
    """For each column; counted by sampled row, or by the given weights."""
    cells = sample.numbers
    if not cells.is_sparse:
        for column in range(cells.width):
            yield _distinct(cells.column(column), weights)
        return
    order = np.argsort(cells.columns, kind="stable")
    bounds = ragged.offsets(np.bincount(cells.columns, minlength=cells.width))
    weights = np.ones(cells.height) if weights is None else weights
    of_cells, total = np.repeat(weights, np.diff(cells.row_starts)), weights.sum()
    for column in range(cells.width):
        stored = order[bounds[column] : bounds[column + 1]]
        values, counts = cells.values[stored], of_cells[stored]
        if len(stored) < cells.height:
            values, counts = np.append(values, 0.0), np.append(counts, total - counts.sum())
        yield _distinct(values, counts)


def _distinct(values: np.ndarray, weights: np.ndarray | None) -> Distinct:
    known = ~np.isnan(values)
    if weights is None:
        return Distinct(*np.unique(values[known] + 0.0, return_counts=True))
    order = np.lexsort((weights[known], values[known]))  # so that sums ignore the rows' order
    distinct, groups = np.unique(values[known][order] + 0.0, return_inverse=True)
    return Distinct(distinct, np.bincount(groups, weights[known][order], len(distinct)))


def quantile_bins(column: Distinct, most: int, whole: bool) -> ColumnBins:
    """A bin for each value if that is allowed; else bins of about equal counts."""
    values, counts = column
    if len(values) <= most:
        if whole and len(values):
            return ColumnBins(values, True)
        return _between(values[:-1], values[1:])
    # A frequent value needs one bin only, and leaves the rest to the others.
    falling = np.sort(counts)[::-1]
    shares = (counts.sum() - ragged.offsets(falling)[:most]) / np.arange(most, 0, -1)
    running = np.cumsum(np.minimum(counts, shares[np.argmax(falling[:most] <= shares)]))
    goals = np.arange(1, most) * (running[-1] / most)
    nearest = ((running[:-2] + running[1:-1]) / 2).searchsorted(goals)
    cuts = np.unique(nearest)
    return _between(values[cuts], values[cuts + 1])


def stratified_bins(
    column: Distinct, rare: list[Distinct], most: int, whole: bool, rows_each: float
) -> ColumnBins:
    """As `quantile_bins`, with up to a quarter of the edges around the rows of rare strata.

    A sampled row stands for `rows_each` of the table's.
    """
    bins = quantile_bins(column, most, whole)
    if bins.exact or not len(column.values):
        return bins
    found = [edge for stratum in rare for edge in _around(stratum, column, bins.tops, rows_each)]
    ranked = (edge for _, edge in sorted(found, reverse=True) if np.isfinite(edge))
    added = list(dict.fromkeys(ranked))[: most // 4]
    if not added:
        return bins
    return ColumnBins(
        np.union1d(quantile_bins(column, most - len(added), False).tops, added), False
    )


def _around(
    stratum: Distinct, column: Distinct, tops: np.ndarray, rows_each: float
) -> Iterator[tuple[float, float]]:
    """Where a stratum's rows bunch in part of a bin: edges close to them, each with its merit."""
    rare = np.repeat(stratum.values, np.minimum(stratum.counts, _MOST_COPIES).astype(int))
    stops = rare.searchsorted(tops, "right")
    sizes = np.diff(stops, prepend=0)
    bins = np.flatnonzero(sizes >= 3)
    stops, sizes = stops[bins], sizes[bins]
    starts, strays = stops - sizes, sizes // 20
    values, before = column.values, np.append(0, np.cumsum(column.counts))
    bounds = np.append(0, values.searchsorted(tops, "right"))
    low, high = rare[starts + strays], rare[stops - 1 - strays]
    inside = before[values.searchsorted(high, "right")] - before[values.searchsorted(low)]
    share = ((inside + 1) / (np.diff(before[bounds])[bins] + 1) / (1 - 2 * strays / sizes)).clip(
        max=1
    )
    chance = sizes * share ** (sizes - 2 * strays - 1)
    for at in np.flatnonzero(chance < _BY_CHANCE).tolist():
        own, others = rare[starts[at] : stops[at]], values[bounds[bins[at]] : bounds[bins[at] + 1]]
        merit, margin = (1 - share[at]) * len(own) / len(rare), _MARGIN_ROWS / rows_each
        for sign, bunch, rest in ((1, own, others), (-1, -own[::-1], -others[::-1])):
            edges = _below(bunch, rest, strays[at], margin if len(rare) < _MARGIN_ROWS else 0)
            yield from ((merit, sign * edge) for edge in edges)


def _below(bunch: np.ndarray, others: np.ndarray, strays: int, margin: float) -> Iterator[float]:
    """Edges under a bunch of values, with and without its strays, and `margin` of the others lower.

    The sample is too sparse to tell where the others end, so an edge keeps as close to the bunch as
    its values are to each other.
    """
    with np.errstate(invalid="ignore", over="ignore"):
        spacing = (bunch[-1] - bunch[0]) / (len(bunch) - 1)
        least = float(not (bunch % 1).any() and not (others % 1).any())
        for first in {bunch[0], bunch[strays]}:
            if place := others.searchsorted(first):
                gap = first - others[place - 1]
                start = first - max(min(gap, spacing or gap / 256), least)
                start = min(start, np.nextafter(first, -np.inf))
                yield _between(np.array([start]), np.array([first])).tops[0]
    if margin and (place := others.searchsorted(bunch[0]) - math.ceil(margin)) > 0:
        yield _between(others[place - 1 : place], others[place : place + 1]).tops[0]


def midpoints(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    """At least `below` and less than `above`, even between neighbouring or infinite doubles."""
    with np.errstate(invalid="ignore", over="ignore"):
        middle = (below + above) / 2
        middle = np.where(np.isinf(middle), below / 2 + above / 2, middle)
    return np.where(middle < above, middle, below)


def _between(below: np.ndarray, above: np.ndarray) -> ColumnBins:
    """Edges near the middle of each gap, with no more digits than it takes to be there."""
    middle = midpoints(below, above)
    with np.errstate(all="ignore"):
        digits = np.ceil(-np.log10((above - below) / 2.001))
        scale = 10.0 ** np.clip(digits, 0, 22)
        short = np.rint(middle * scale) / scale + 0.0
    edges = np.where((below < short) & (short < above), short, middle)
    return ColumnBins(np.append(edges, np.inf), False)


def mllib_bins(column: Distinct, most: int) -> ColumnBins:
    """MLlib's thresholds: each where the running count comes nearest to the next stride."""
    values, counts = column
    if len(values) <= most:
        cuts = np.arange(max(0, len(values) - 1))
    else:
        running = np.cumsum(counts)
        halfway = (running[:-1] + running[1:]) / 2
        stride = running[-1] / most
        chosen: list[int] = []
        goal, place = stride, 0
        while place < len(halfway) and len(chosen) < 65_534:
            place = max(place, int(halfway.searchsorted(goal)) - 1)  # skips only sure misses
            if abs(running[place] - goal) < abs(running[place + 1] - goal):
                chosen.append(place)
                goal += stride
            place += 1
        cuts = np.array(chosen, int)
    return ColumnBins(np.append(midpoints(values[cuts], values[cuts + 1]), np.inf), False)
