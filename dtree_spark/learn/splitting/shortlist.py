"""Spares the search the features that cannot win at a node. That never changes the winner."""

from collections.abc import Iterator

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import inlined, kernel
from dtree_spark.common.threads import in_threads
from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.histograms.compact import NO_FEATURE, NodeHistograms
from dtree_spark.learn.histograms.dense import GroupedRows
from dtree_spark.learn.histograms.stats_layout import VALUES
from dtree_spark.learn.splitting.criteria.base import Criterion, side_purity
from dtree_spark.learn.splitting.params import NO_SPLIT, GrowerParams

_MANY_CLASSES = 12  # from here on, the search costs more than sorting a node's rows does
_NEAR = 1e-7  # far more than a gain's rounding, or than the difference of tied gains
_BITS = 16  # of a class, and of an ordered feature's code
_u = np.uint64


def shortlists(
    counted: NodeHistograms,
    features: np.ndarray,
    totals: np.ndarray,
    params: GrowerParams,
    threads: int,
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Positions of nodes, and what is left of their rows of `features`, padded with NO_FEATURE."""
    split, grouped, from_rows = params.split, counted.grouped, np.flatnonzero(counted.slots < 0)
    has_many = params.layout.reading.plain and params.layout.values >= _MANY_CLASSES
    has_many &= params.criterion.has_class_terms and features.shape[1] > 1
    has_many &= not split.gain_ratio and not split.random
    if not len(from_rows) or not (grouped.codes.is_sparse or has_many):
        yield np.arange(len(features)), features
        return
    kept, groups = np.ones(features.shape, bool), counted.groups[from_rows]
    if grouped.codes.is_sparse:
        stored = np.zeros((len(groups), params.bins.width), bool)
        _mark_stored(grouped, groups.astype(np.int64), stored)
        if features.shape[1] < params.bins.width:
            stored = np.take_along_axis(stored, features[from_rows], axis=1)
        kept[from_rows] = stored
    else:
        gains = _cut_gains(grouped, groups, features[from_rows], totals[from_rows], params, threads)
        kept[from_rows] = gains >= gains.max(axis=1, keepdims=True) - _NEAR
        kept[from_rows] &= gains > NO_SPLIT
        kept |= params.bins.categorical[features]
    nodes, turns = np.divmod(np.flatnonzero(kept), features.shape[1])
    lengths, listed = np.bincount(nodes, minlength=len(features)), features[nodes, turns]
    starts, sizes = ragged.offsets(lengths), np.frexp(lengths)[1] // 3  # like lengths go together
    for size in np.unique(sizes[lengths > 0]):
        some = np.flatnonzero((sizes == size) & (lengths > 0))
        filled = np.arange(lengths[some].max()) < lengths[some, None]
        padded = np.full(filled.shape, NO_FEATURE, np.int32)
        padded[filled] = listed[ragged.spans(starts[some], lengths[some])]
        yield some, padded


@kernel
def _mark_stored(grouped: GroupedRows, groups: np.ndarray, stored: np.ndarray) -> None:
    """A feature of which a node stores no cell is zero throughout."""
    cells = grouped.codes
    for node in range(len(groups)):
        for entry in range(grouped.bounds[groups[node]], grouped.bounds[groups[node] + 1]):
            row = grouped.rows[entry]
            for place in range(cells.row_starts[row], cells.row_starts[row + 1]):
                stored[node, _u(cells.columns[_u(place)])] = True


def _cut_gains(
    grouped: GroupedRows,
    groups: np.ndarray,
    features: np.ndarray,
    totals: np.ndarray,
    params: GrowerParams,
    threads: int,
) -> np.ndarray:
    """The gain of each ordered feature's best cut, up to rounding and a constant for each node.

    The search visits every class at every cut. Here a row changes one term on each side.
    """
    sizes = np.diff(grouped.bounds)[groups]
    entries, bounds = ragged.spans(grouped.bounds[groups], sizes), ragged.offsets(sizes)
    codes, least = grouped.codes, max(params.split.min_rows, params.split.min_weight, 1.0)
    places = grouped.rows[entries].astype(np.int64) * codes.width
    rest = ragged.owners(sizes) << 2 * _BITS | grouped.amounts.slots[entries, 0]
    classes = totals[:, VALUES:].astype(np.int64)
    terms = params.criterion.class_terms(np.arange(sizes.max() + 1.0))

    def of_turn(turn: np.ndarray) -> np.ndarray:
        gains, ordered = np.full(len(groups), NO_SPLIT), ~params.bins.categorical[turn]
        if ordered.any():
            own = codes.values.take(places + np.repeat(turn, sizes)).astype(np.uint16)
            keys = np.sort(own.astype(np.int64) << _BITS | rest)
            left = np.empty(classes.shape[1], np.int64)
            _scan(params.criterion, keys, bounds, classes, terms, least, left, gains)
        return np.where(ordered, gains, NO_SPLIT)

    return np.stack(in_threads(of_turn, list(features.T), threads), axis=1)


@kernel
def _scan(
    criterion: Criterion,
    keys: np.ndarray,
    bounds: np.ndarray,
    classes: np.ndarray,
    terms: np.ndarray,
    least: float,
    left: np.ndarray,
    gains: np.ndarray,
) -> None:
    """`keys` are each node's codes and classes, ascending."""
    for node in range(len(gains)):
        own, total = keys[bounds[node] : bounds[node + 1]], classes[node]
        lacking, best = 0, NO_SPLIT
        while lacking < len(own) and _code(own[lacking]) == MISSING:
            lacking += 1
        for missing_left in range(1 + (lacking > 0)):
            on_left = on_right = 0.0
            for each in range(len(total)):
                left[each] = 0
                on_right += terms[_u(total[each])]
            first = 0 if missing_left else lacking
            for entry in range(first, len(own)):
                label, moved = _u(own[entry] & ((1 << _BITS) - 1)), entry + 1 - first
                count, others = left[label], total[label] - left[label]
                on_left += terms[_u(count + 1)] - terms[_u(count)]
                on_right += terms[_u(others - 1)] - terms[_u(others)]
                left[label] += 1
                is_last = entry + 1 == len(own) or _code(own[entry + 1]) != _code(own[entry])
                if is_last and min(moved, len(own) - moved) >= least:
                    purity = side_purity(criterion, on_left, moved, terms)
                    purity += side_purity(criterion, on_right, len(own) - moved, terms)
                    best = max(best, purity)
        gains[node] = best / len(own)


@inlined
def _code(key: int) -> int:
    return key >> _BITS & ((1 << _BITS) - 1)
