"""Counts rows by node, feature and code, into dense histograms that add and subtract exactly."""

from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.jit import add_four, inlined, kernel, prefetch
from dtree_spark.data.binning.bins import Bins
from dtree_spark.data.binning.blocks import Block
from dtree_spark.learn.histograms.stats_layout import RowStats, StatsLayout
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.router import RowAssignments

_AHEAD = 12  # rows between asking for one and needing it
_u = np.uint64  # an unsigned index needs no check for counting from the end


class GroupedRows(NamedTuple):
    """A block's entries, sorted into groups: `g` has those from `bounds[g]` to `bounds[g + 1]`."""

    codes: FeatureMatrix
    rows: np.ndarray
    amounts: RowStats
    bounds: np.ndarray

    @staticmethod
    def of(
        block: Block,
        assigned: RowAssignments,
        bounds: np.ndarray,
        layout: StatsLayout,
        tree_of: np.ndarray | None = None,
    ) -> GroupedRows:
        amounts = layout.amounts(block, assigned, tree_of)
        return GroupedRows(block.codes, assigned.rows, amounts, bounds)

    @staticmethod
    def empty(code_type: np.dtype) -> GroupedRows:
        amounts = RowStats(np.empty((0, 1), np.int32), np.empty((0, 0), np.int64))
        codes = FeatureMatrix.dense(np.empty((0, 0), code_type))
        return GroupedRows(codes, np.empty(0, np.int32), amounts, np.zeros(2, np.int64))


def group(
    assigned: RowAssignments, group_of: np.ndarray, groups: int
) -> tuple[RowAssignments, np.ndarray]:
    """Sort entries by the group of their node, dropping those of group -1. Also gives bounds."""
    bounds = np.zeros(groups + 2, np.int64)
    size = len(assigned.rows)
    fractions = np.empty(0) if assigned.fractions is None else assigned.fractions
    out = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(len(fractions))
    _counting_sort((assigned.rows, assigned.nodes, fractions), group_of, bounds, out)
    kept = RowAssignments(out[0], out[1], None if assigned.fractions is None else out[2])
    return kept.take(slice(bounds[-1])), bounds[:-1]


def zeros(histograms: int, size: int) -> np.ndarray:
    """Aligned, so that four channels never straddle two lines of the processor's cache."""
    room = np.zeros(histograms * size + 7, np.int64)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + histograms * size].reshape(histograms, size)


def count(grouped: GroupedRows, slots: np.ndarray, bins: Bins, dense: np.ndarray) -> None:
    """Add each group's rows to its slot of `dense`, unless that is -1."""
    channels = dense.shape[1] // bins.starts[-1]
    offsets = (bins.starts * channels).astype(np.uint64)
    if grouped.codes.is_sparse:
        _count_sparse(grouped, slots, offsets, np.empty(channels, np.int64), dense)
    elif grouped.amounts.amounts.shape[1] == channels in (4, 5):
        _count_fours(grouped, slots, offsets, np.uint64(channels), dense)
    elif grouped.amounts.amounts.shape[1]:
        _count_amounts(grouped, slots, offsets, np.uint64(channels), dense)
    else:
        _count_ones(grouped, slots, offsets, np.uint64(channels), dense)


@kernel
def _counting_sort(assigned: tuple, group_of: np.ndarray, bounds: np.ndarray, out: tuple) -> None:
    rows, nodes, fractions = assigned
    sorted_rows, sorted_nodes, sorted_fractions = out
    for entry in range(len(nodes)):
        group = group_of[_u(nodes[entry])]
        if group >= 0:
            bounds[_u(group + 2)] += 1
    for group in range(2, len(bounds)):
        bounds[group] += bounds[group - 1]
    for entry in range(len(nodes)):
        group = group_of[_u(nodes[entry])]
        if group >= 0:
            place = _u(bounds[_u(group + 1)])
            bounds[_u(group + 1)] += 1
            sorted_rows[place], sorted_nodes[place] = rows[entry], nodes[entry]
            if len(fractions):
                sorted_fractions[place] = fractions[entry]


@inlined
def add_entry(sums: np.ndarray, start: int, added: RowStats, entry: int, sign: int) -> None:
    slots, amounts = added
    for label in range(slots.shape[1]):
        first = np.int64(start) + slots[_u(entry), label]
        if amounts.shape[1] == 0:
            sums[_u(first)] += sign
        for channel in range(amounts.shape[1]):
            sums[_u(first + channel)] += sign * amounts[_u(entry), channel]


@inlined
def _fetch_row(grouped: GroupedRows, entry: int) -> np.uint64:
    """Where the entry's codes start. Those of a later entry start on their way from memory."""
    values, width, rows = grouped.codes.values, grouped.codes.width, grouped.rows
    ahead = rows[_u(min(entry + _AHEAD, len(rows) - 1))] * width
    prefetch(values, ahead)
    prefetch(values, ahead + width - 1)
    return _u(rows[_u(entry)] * width)


@kernel
def _count_ones(
    grouped: GroupedRows, slots: np.ndarray, offsets: np.ndarray, channels: Any, dense: np.ndarray
) -> None:
    values = grouped.codes.values
    for group in range(len(slots)):
        if slots[group] < 0:
            continue
        sums = dense[slots[group]]
        for entry in range(grouped.bounds[group], grouped.bounds[group + 1]):
            row = _fetch_row(grouped, entry)
            for label in range(grouped.amounts.slots.shape[1]):
                first = _u(grouped.amounts.slots[_u(entry), label])
                for feature in range(grouped.codes.width):
                    sums[first + offsets[feature] + values[row + _u(feature)] * channels] += 1


@kernel
def _count_amounts(
    grouped: GroupedRows, slots: np.ndarray, offsets: np.ndarray, channels: Any, dense: np.ndarray
) -> None:
    """Two limbs at a time, held in registers: a loop over so few channels would cost more."""
    values = grouped.codes.values
    for group in range(len(slots)):
        if slots[group] < 0:
            continue
        sums = dense[slots[group]]
        for entry in range(grouped.bounds[group], grouped.bounds[group + 1]):
            row, added = _fetch_row(grouped, entry), grouped.amounts.amounts[_u(entry)]
            for label in range(grouped.amounts.slots.shape[1]):
                for channel in range(1, len(added), 2):
                    first = _u(grouped.amounts.slots[_u(entry), label] + channel)
                    high, low = added[channel], added[channel + 1]
                    for feature in range(grouped.codes.width):
                        place = first + offsets[feature] + values[row + _u(feature)] * channels
                        if channel == 1:
                            sums[place - _u(1)] += 1
                        sums[place] += high
                        sums[place + _u(1)] += low


@kernel
def _count_fours(
    grouped: GroupedRows, slots: np.ndarray, offsets: np.ndarray, channels: Any, dense: np.ndarray
) -> None:
    """Gradients have four channels. One target has four and, before them, its count."""
    values, width = grouped.codes.values, grouped.codes.width
    for group in range(len(slots)):
        if slots[group] < 0:
            continue
        sums = dense[slots[group]]
        for entry in range(grouped.bounds[group], grouped.bounds[group + 1]):
            row, added = _fetch_row(grouped, entry), grouped.amounts.amounts[_u(entry)]
            if channels == 4:
                for feature in range(width):
                    add_four(sums, offsets[feature] + values[row + _u(feature)] * _u(4), added, 0)
                continue
            for feature in range(width):
                place = offsets[feature] + values[row + _u(feature)] * _u(5)
                sums[place] += 1
                add_four(sums, place + _u(1), added, 1)


@kernel
def _count_sparse(
    grouped: GroupedRows,
    slots: np.ndarray,
    offsets: np.ndarray,
    total: np.ndarray,
    dense: np.ndarray,
) -> None:
    """Every row counts as zero in every feature; a stored cell then moves it to its own code."""
    cells, channels = grouped.codes, len(total)
    for group in range(len(slots)):
        start, stop = grouped.bounds[group], grouped.bounds[group + 1]
        if slots[group] < 0 or start == stop:
            continue
        sums = dense[slots[group]]
        for channel in range(channels):
            total[channel] = 0
        for entry in range(start, stop):
            add_entry(total, 0, grouped.amounts, entry, 1)
            row = grouped.rows[entry]
            for stored in range(cells.row_starts[row], cells.row_starts[row + 1]):
                feature = cells.columns[stored]
                first = np.int64(offsets[feature])
                add_entry(sums, first + cells.values[stored] * channels, grouped.amounts, entry, 1)
                add_entry(sums, first + cells.zeros[feature] * channels, grouped.amounts, entry, -1)
        for feature in range(cells.width):
            zero = np.int64(offsets[feature]) + cells.zeros[feature] * channels
            for channel in range(channels):
                sums[zero + channel] += total[channel]
