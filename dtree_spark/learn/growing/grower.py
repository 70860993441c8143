"""The grower: count a level's rows, choose its splits, and go on to their children."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from dtree_spark.common import limits, ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.learn.growing.growth import Growth
from dtree_spark.learn.histograms.compact import NodeHistograms, compact
from dtree_spark.learn.histograms.dense import GroupedRows
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT
from dtree_spark.learn.splitting.choice import best_splits
from dtree_spark.learn.splitting.monotone import child_bounds
from dtree_spark.learn.splitting.params import SLACK, GrowerParams, SearchedNodes


class Rows(Protocol):
    """The training rows: in this process's memory, or spread over partitions."""

    threads: int  # that the search may use

    def advance(self, growth: Growth, level: np.ndarray, searched: np.ndarray) -> np.ndarray | None:
        """Get ready for the nodes of a level, whose numbers run without a gap.

        May return those of `searched` that are still worth searching.
        """

    def wants_dense(self, rows: np.ndarray) -> np.ndarray:
        """Whether nodes of so many rows are to be counted into dense histograms."""

    def count(self, growth: Growth, nodes: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
        """`size` dense histograms, each of the rows of the nodes that have it as their slot."""

    def grouped_rows(self, nodes: np.ndarray) -> tuple[GroupedRows, np.ndarray]:
        """The rows of nodes that have no dense histogram, and each node's group among them."""


class _Kept(NamedTuple):
    """The dense histograms of the level above."""

    nodes: np.ndarray  # ascending
    dense: np.ndarray


def histogram_bytes(params: GrowerParams) -> int:
    return int(params.bins.starts[-1]) * params.layout.channels * 8


def check_histogram(params: GrowerParams) -> None:
    if (size := histogram_bytes(params)) > limits.HISTOGRAM_BYTES:
        raise DTreeError(
            f"One node's histogram would take {size >> 20:,} MB, and the limit is "
            f"{limits.HISTOGRAM_BYTES >> 20} MB.",
            "Lower maxBins, or use fewer features, categories or classes.",
            kind="limit",
        )


def grow(
    growth: Growth,
    rows: Rows,
    params: GrowerParams,
    budget: int,
    hands_off: Callable[[Growth, np.ndarray], np.ndarray],
) -> np.ndarray:
    """Grow every root. Returns the nodes that `hands_off` chose to have finished elsewhere.

    `budget` is in bytes, for the dense histograms of two levels.
    """
    level, kept, parked = growth.roots, None, [growth.roots[:0]]
    while len(level):
        # A root's statistics are only an estimate until its rows have been counted.
        nodes = level[(growth["depth"][level] == 0) | _may_split(growth, level, params)]
        if len(nodes):
            elsewhere = hands_off(growth, nodes)
            parked.append(nodes[elsewhere])
            nodes = nodes[~elsewhere]
        if not len(nodes):
            break
        if (worthwhile := rows.advance(growth, level, nodes)) is not None:
            nodes = worthwhile
        dense = rows.wants_dense(growth["stats"][nodes, ROWS])
        passes = ragged.batches(dense * histogram_bytes(params), budget // 2)
        above, first_child = kept, growth.size
        for part in passes:
            counted = _count(growth, rows, nodes[part], dense[part], above)
            _split(growth, nodes[part], counted, params, rows.threads)
            kept = _Kept(nodes[part][dense[part]], counted.dense)
        level = np.arange(first_child, growth.size)
    return np.concatenate(parked)


def _may_split(growth: Growth, nodes: np.ndarray, params: GrowerParams) -> np.ndarray:
    stats, splits = growth["stats"][nodes], params.split
    weight = stats[:, WEIGHT]
    least_rows = max(2 * splits.min_rows, params.min_split_rows)
    least_weight = max(2 * splits.min_weight, params.min_split_weight)
    large = (stats[:, ROWS] >= least_rows) & (weight >= least_weight) & (weight > 0)
    if splits.gain_ratio:
        pure = stats[:, VALUES:].max(axis=1) >= weight - SLACK
    else:
        pure = params.criterion.is_pure(params.layout, stats, growth["depth"][nodes])
    if params.min_purity <= 1:
        pure |= params.layout.errors(stats) <= (1 - params.min_purity + 1e-12) * weight
    return large & ~pure & (growth["depth"][nodes] < params.max_depth)


def _count(
    growth: Growth, rows: Rows, nodes: np.ndarray, dense: np.ndarray, above: _Kept | None
) -> NodeHistograms:
    histograms = _dense_histograms(growth, rows, nodes[dense], above)
    slots = np.where(dense, dense.cumsum() - 1, -1)
    return NodeHistograms(histograms, slots, *rows.grouped_rows(nodes))


def _dense_histograms(
    growth: Growth, rows: Rows, wanted: np.ndarray, above: _Kept | None
) -> np.ndarray:
    """Where it saves work, a node's histogram is its parent's less those of its siblings."""
    if above is None or not len(wanted) or not len(above.nodes):
        return rows.count(growth, wanted, np.arange(len(wanted)), len(wanted))
    derived = _derivable(growth, wanted, above)
    parents = growth["parent"][wanted[derived]]
    family = growth.tree().children(parents)
    heir = derived.repeat(growth["child_count"][parents])
    # Siblings that need no histogram of their own are counted together, in the heir's slot.
    own, direct = _is_among(family, wanted), np.delete(np.arange(len(wanted)), derived)
    counted = np.concatenate([wanted[direct], family[~own]])
    histograms = rows.count(growth, counted, np.concatenate([direct, heir[~own]]), len(wanted))
    for slot, parent in zip(derived, above.nodes.searchsorted(parents), strict=True):
        np.subtract(above.dense[parent], histograms[slot], out=histograms[slot])
    for sibling, slot in zip(wanted.searchsorted(family[own]), heir[own], strict=True):
        if sibling != slot:
            histograms[slot] -= histograms[sibling]
    return histograms


def _is_among(nodes: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    return ascending.take(ascending.searchsorted(nodes), mode="clip") == nodes


def _derivable(growth: Growth, wanted: np.ndarray, above: _Kept) -> np.ndarray:
    """Positions in `wanted`: each family's largest, if the siblings not wanted are smaller."""
    parents, sizes = growth["parent"][wanted], growth["stats"][wanted, ROWS]
    by_size = np.argsort(-sizes, kind="stable")
    families, first, family = np.unique(parents[by_size], return_index=True, return_inverse=True)
    largest = by_size[first]
    unwanted = growth["stats"][families, ROWS] - np.bincount(family, sizes[by_size])
    # A row that is divided is rounded anew in each branch, so those do not add up to the parent.
    divides = growth["saw_missing"][families] & (growth["missing"][families] < 0)
    return largest[_is_among(families, above.nodes) & ~divides & (unwanted < sizes[largest])]


def _split(
    growth: Growth, nodes: np.ndarray, counted: NodeHistograms, params: GrowerParams, threads: int
) -> None:
    roots = np.flatnonzero(growth["depth"][nodes] == 0)
    if len(roots):
        growth.set_stats(nodes[roots], _totals(counted.take(roots), params))
        searched = _may_split(growth, nodes, params)
        nodes, counted = nodes[searched], counted.take(searched)
    stats, paths = growth["stats"][nodes], growth["path"][nodes]
    searched_nodes = SearchedNodes(stats, paths, growth["bounds"][nodes])
    for chosen, splits in best_splits(counted, searched_nodes, params, threads):
        growth.split(nodes[chosen], splits)
        if params.directions is not None:
            values = params.criterion.node_values(params.layout, splits.children)
            directions = params.directions[splits.arrays["feature"]]
            bounds = child_bounds(growth["bounds"][nodes[chosen]], values, directions)
            growth["bounds"][-len(bounds) :] = bounds


def _totals(counted: NodeHistograms, params: GrowerParams) -> np.ndarray:
    first_feature = np.zeros((len(counted.slots), 1), np.int32)
    totals = []
    for chunk in compact(counted, first_feature, params.bins, params.layout):
        cells = np.diff(chunk.bounds)
        totals.append(params.layout.add_up(ragged.owners(cells), chunk.stats, len(cells)))
    return np.concatenate(totals)
