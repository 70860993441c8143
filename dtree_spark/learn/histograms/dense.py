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
_TILE = 1024  # rows, whose codes stay in the processor's cache from one feature to the next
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
    bounds, size = np.zeros(groups + 2, np.int64), len(assigned.rows)
    fractions = np.empty(0) if assigned.fractions is None else assigned.fractions
    out = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(len(fractions))
    entries = assigned.rows, assigned.nodes, fractions
    _counting_sort(entries, group_of, np.empty(size, np.uint32), bounds, out)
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
    elif not (span := grouped.amounts.amounts.shape[1]):
        _count_ones(grouped, slots, offsets, _u(channels), dense)
    elif span == channels in (4, 5):
        _count_fours(grouped, slots, offsets, _u(channels), dense)
    else:
        _count_amounts(grouped, slots, offsets, _u(channels), dense)


@kernel
def _counting_sort(
    assigned: tuple, group_of: np.ndarray, kept: np.ndarray, bounds: np.ndarray, out: tuple
) -> None:
    rows, nodes, fractions = assigned
    sorted_rows, sorted_nodes, sorted_fractions = out
    count = 0
    for entry in range(len(nodes)):  # without a jump, which would often be mispredicted
        kept[_u(count)] = entry
        count += group_of[_u(nodes[entry])] >= 0
    is_one = len(bounds) == 3  # then each addition would have to wait for the last
    for entry in kept[: 0 if is_one else count]:
        bounds[_u(group_of[_u(nodes[entry])] + 2)] += 1
    for group in range(2, len(bounds)):
        bounds[group] += bounds[group - 1]
    for turn in range(count):
        entry, place = kept[turn], _u(turn)
        if not is_one:
            after = _u(group_of[_u(nodes[entry])] + 1)
            place = _u(bounds[after])
            bounds[after] += 1
        sorted_rows[place], sorted_nodes[place] = rows[entry], nodes[entry]
        if len(fractions):
            sorted_fractions[place] = fractions[entry]
    if is_one:
        bounds[1] = bounds[2] = count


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
def _fetch_row(grouped: GroupedRows, entry: Any) -> np.uint64:
    """Where the entry's codes start. Those of a later entry start on their way from memory."""
    values, width, rows = grouped.codes.values, grouped.codes.width, grouped.rows
    ahead = rows[_u(min(entry + _AHEAD, len(rows) - 1))] * width
    prefetch(values, ahead)
    prefetch(values, ahead + width - 1)
    return _u(rows[_u(entry)] * width)


@inlined
def _add(sums: np.ndarray, place: Any, amounts: np.ndarray, entry: Any, span: int) -> None:
    """Gradients span four channels. One target spans four and, before them, its count."""
    if span != 4:
        sums[place] += 1
    if span > 1:
        add_four(sums, place + _u(span - 4), amounts, entry * _u(span) + _u(span - 4))


@inlined
def _count_tile(
    grouped: GroupedRows,
    start: int,
    stop: int,
    label: int,
    offsets: np.ndarray,
    channels: Any,
    span: int,
    sums: np.ndarray,
) -> None:
    """Four features at a time: so their histograms fit the fastest cache."""
    values, width, rows = grouped.codes.values, grouped.codes.width, grouped.rows
    slots, amounts = grouped.amounts
    for feature in range(0, width - 3, 4):
        one, two = sums[offsets[feature] :], sums[offsets[feature + 1] :]
        three, four = sums[offsets[feature + 2] :], sums[offsets[feature + 3] :]
        for entry in range(_u(start), _u(stop)):
            if feature:
                at = _u(rows[entry] * width + feature)
            else:
                at = _fetch_row(grouped, np.int64(entry))
            first = _u(slots[entry, _u(label)] if span == 1 else 0)
            codes = values[at], values[at + _u(1)], values[at + _u(2)], values[at + _u(3)]
            _add(one, first + codes[0] * channels, amounts, entry, span)
            _add(two, first + codes[1] * channels, amounts, entry, span)
            _add(three, first + codes[2] * channels, amounts, entry, span)
            _add(four, first + codes[3] * channels, amounts, entry, span)
    for feature in range(width // 4 * 4, width):
        one = sums[offsets[feature] :]
        for entry in range(_u(start), _u(stop)):
            first = _u(slots[entry, _u(label)] if span == 1 else 0)
            _add(
                one,
                first + values[_u(rows[entry] * width + feature)] * channels,
                amounts,
                entry,
                span,
            )


@kernel
def _count_ones(
    grouped: GroupedRows, slots: np.ndarray, offsets: np.ndarray, channels: Any, dense: np.ndarray
) -> None:
    for group in range(len(slots)):
        end = grouped.bounds[group + 1] if slots[group] >= 0 else 0
        for start in range(grouped.bounds[group], end, _TILE):
            stop, sums = min(start + _TILE, end), dense[slots[group]]
            for label in range(grouped.amounts.slots.shape[1]):
                _count_tile(grouped, start, stop, label, offsets, channels, 1, sums)


@kernel
def _count_fours(
    grouped: GroupedRows, slots: np.ndarray, offsets: np.ndarray, channels: Any, dense: np.ndarray
) -> None:
    for group in range(len(slots)):
        end = grouped.bounds[group + 1] if slots[group] >= 0 else 0
        for start in range(grouped.bounds[group], end, _TILE):
            stop, sums = min(start + _TILE, end), dense[slots[group]]
            if channels == 4:
                _count_tile(grouped, start, stop, 0, offsets, _u(4), 4, sums)
            else:
                _count_tile(grouped, start, stop, 0, offsets, _u(5), 5, sums)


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
