"""The compact form of a histogram, which the split search reads: only the codes that occur.

It is made from a dense histogram or, for a node too small to be worth one, straight from its rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import helper, inlined, kernel, lowest_bit, read_only
from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.dense import GroupedRows, add_entry
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT, Reading, StatsLayout
from dtree_spark.model.matrix import cell as matrix_cell

NO_FEATURE = -1  # pads a row of features, and has no cells
_COMPACT_NUMBERS = 1 << 17  # a chunk stays in the processor's cache until it has been searched
_TILE = 512
_u = np.uint64


class NodeHistograms(NamedTuple):
    """Where the counts of some nodes are."""

    dense: np.ndarray  # int64 [slot, place * channel]
    slots: np.ndarray  # each node's histogram in `dense`, or -1
    grouped: GroupedRows
    groups: np.ndarray  # each node's rows in `grouped`, if it has no slot

    def take(self, nodes: np.ndarray | slice) -> NodeHistograms:
        return self._replace(slots=self.slots[nodes], groups=self.groups[nodes])


class CompactHistograms(NamedTuple):
    """Pair `first + p` of node and feature has the cells from `bounds[p]` to `bounds[p + 1]`."""

    first: int
    bounds: np.ndarray
    codes: np.ndarray  # ascending within a pair
    stats: np.ndarray  # [cell, statistic]


class _Scratch(NamedTuple):
    sums: np.ndarray  # one feature's dense histogram, all zero between uses
    used: np.ndarray  # a bit for each of its codes
    used_words: np.ndarray  # a bit for each word of `used`
    codes: np.ndarray  # of a tile of rows


class _ByFeature(NamedTuple):
    """A sparse node's stored cells."""

    starts: np.ndarray
    codes: np.ndarray
    entries: np.ndarray
    total: np.ndarray  # the node's channels
    node: np.ndarray  # which it is, since its features can fill many chunks


def compact(
    counted: NodeHistograms, features: np.ndarray, bins: Bins, layout: StatsLayout
) -> Iterator[CompactHistograms]:
    """For each node's row of `features`, a chunk at a time. A chunk's arrays are reused."""
    widest = int(bins.sizes.max())
    cells = counted.grouped.codes
    by_feature = None  # which also spares dense tables compiling the sparse code
    if cells.is_sparse and features.shape[1] > 1:  # one feature is quicker looked up row by row
        stored, total = (
            np.empty((2, _most_stored(counted)), np.int32),
            np.empty(layout.channels, np.int64),
        )
        starts = np.empty(cells.width + 2, np.int64)
        by_feature = _ByFeature(starts, stored[0], stored[1], total, np.full(1, -1))
    scratch = _Scratch(
        np.zeros(widest * layout.channels, np.int64),
        np.zeros(widest // 64 + 1, np.uint64),
        np.zeros(widest // 4096 + 1, np.uint64),
        np.empty(_TILE, np.uint32),
    )
    room = widest + 1 + _COMPACT_NUMBERS // layout.width
    bounds, codes = np.zeros(min(room, features.size) + 1, np.int64), np.empty(room, np.int32)
    chunk = CompactHistograms(0, bounds, codes, np.empty((room, layout.width)))
    features = read_only(features.astype(np.int32, copy=False))
    while chunk.first < features.size:
        pairs = _compact(counted, features, bins.starts, layout.reading, scratch, by_feature, chunk)
        end = bounds[pairs]
        yield CompactHistograms(chunk.first, bounds[: pairs + 1], codes[:end], chunk.stats[:end])
        chunk = chunk._replace(first=chunk.first + pairs)


def _most_stored(counted: NodeHistograms) -> int:
    """The most stored cells of one node that has no slot."""
    grouped, groups = counted.grouped, counted.groups[counted.slots < 0]
    entries = np.diff(grouped.bounds)[groups]
    rows = grouped.rows[ragged.spans(grouped.bounds[groups], entries)]
    stored = grouped.codes.row_starts[rows + 1] - grouped.codes.row_starts[rows]
    return int(np.diff(ragged.offsets(stored)[ragged.offsets(entries)]).max(initial=0))


@kernel
def _compact(
    counted: NodeHistograms,
    features: np.ndarray,
    starts: np.ndarray,
    reading: Reading,
    scratch: _Scratch,
    by_feature: _ByFeature | None,
    out: CompactHistograms,
) -> int:
    """Returns the number of pairs for which there was room."""
    grouped, channels = counted.grouped, len(reading.column)
    node, turn = divmod(out.first, features.shape[1])
    pairs = end = 0
    while node < len(features) and pairs + 1 < len(out.bounds):
        feature = features[node, turn]
        if feature == NO_FEATURE:
            pairs += 1
            out.bounds[pairs] = end
            node, turn = (node + 1, 0) if turn + 1 == features.shape[1] else (node, turn + 1)
            continue
        size = starts[feature + 1] - starts[feature]
        start, stop = 0, size
        if counted.slots[node] < 0:
            start = grouped.bounds[counted.groups[node]]
            stop = grouped.bounds[counted.groups[node] + 1]
        if end + min(size, stop - start) >= len(out.codes):
            break
        first, sums, marked = end, scratch.sums, False
        if counted.slots[node] >= 0:
            sums = counted.dense[counted.slots[node], starts[feature] * channels :]
        else:
            marked = stop - start < 2 * size  # else scanning every code is quicker
            if by_feature is not None:
                if by_feature.node[0] != node:
                    _transpose(grouped, start, stop, by_feature)
                    by_feature.node[0] = node
                _gather_sparse(grouped, stop - start, feature, scratch, by_feature)
                marked = True
            else:
                _gather_dense(grouped, start, stop, feature, channels, scratch, marked)
        if marked:
            end = _list_marked(scratch, size, out.codes, end)
        else:
            end = _list_occupied(sums, size, channels, out.codes, end)
        clears = counted.slots[node] < 0
        if reading.plain and channels == 2:  # with the constant, the loops over it unroll
            _read_counts(sums, 2, out, first, end, clears)
        elif reading.plain:
            _read_counts(sums, channels, out, first, end, clears)
        elif reading.one_target:
            _read_target(reading, sums, out, first, end, clears)
        else:
            _read(reading, sums, channels, out, first, end, clears)
        pairs += 1
        out.bounds[pairs] = end
        node, turn = (node + 1, 0) if turn + 1 == features.shape[1] else (node, turn + 1)
    return pairs


@inlined
def _mark(scratch: _Scratch, code: int) -> None:
    scratch.used[_u(code) >> _u(6)] |= _u(1) << (_u(code) & _u(63))
    scratch.used_words[_u(code) >> _u(12)] |= _u(1) << ((_u(code) >> _u(6)) & _u(63))


@inlined
def _gather_dense(
    grouped: GroupedRows,
    start: int,
    stop: int,
    feature: int,
    channels: int,
    scratch: _Scratch,
    marks: bool,
) -> None:
    cells, rows = grouped.codes, grouped.rows
    (slots, amounts), codes = grouped.amounts, scratch.codes
    ones = amounts.shape[1] == 0 and slots.shape[1] == 1
    for first in range(start, stop, _TILE):
        count = min(_TILE, stop - first)
        for turn in range(count):
            codes[_u(turn)] = matrix_cell(cells, rows[_u(first + turn)], feature)
        if ones:
            for turn in range(count):
                scratch.sums[_u(codes[_u(turn)] * channels + slots[_u(first + turn), 0])] += 1
        elif amounts.shape[1] == channels == 5:  # one target; a loop so short must be unrolled
            for turn in range(count):
                place, entry = _u(codes[_u(turn)] * 5), _u(first + turn)
                for channel in range(5):
                    scratch.sums[place + _u(channel)] += amounts[entry, channel]
        else:
            for turn in range(count):
                add_entry(
                    scratch.sums, codes[_u(turn)] * channels, grouped.amounts, first + turn, 1
                )
        if marks:
            for turn in range(count):
                _mark(scratch, codes[_u(turn)])


@helper
def _transpose(grouped: GroupedRows, start: int, stop: int, out: _ByFeature) -> None:
    """A counting sort of a sparse node's stored cells by feature."""
    cells, bounds = grouped.codes, out.starts
    for feature in range(len(bounds)):
        bounds[feature] = 0
    for channel in range(len(out.total)):
        out.total[channel] = 0
    for entry in range(start, stop):
        add_entry(out.total, 0, grouped.amounts, entry, 1)
        row = grouped.rows[entry]
        for stored in range(cells.row_starts[row], cells.row_starts[row + 1]):
            bounds[cells.columns[stored] + 2] += 1
    for feature in range(2, len(bounds)):
        bounds[feature] += bounds[feature - 1]
    for entry in range(start, stop):
        row = grouped.rows[entry]
        for stored in range(cells.row_starts[row], cells.row_starts[row + 1]):
            place = bounds[cells.columns[stored] + 1]
            bounds[cells.columns[stored] + 1] += 1
            out.codes[place], out.entries[place] = cells.values[stored], entry


@inlined
def _gather_sparse(
    grouped: GroupedRows, entries: int, feature: int, scratch: _Scratch, stored: _ByFeature
) -> None:
    channels, zero = len(stored.total), grouped.codes.zeros[feature]
    first, last = stored.starts[feature], stored.starts[feature + 1]
    for place in range(first, last):
        code, entry = stored.codes[place], stored.entries[place]
        add_entry(scratch.sums, code * channels, grouped.amounts, entry, 1)
        add_entry(scratch.sums, zero * channels, grouped.amounts, entry, -1)
        _mark(scratch, code)
    for channel in range(channels):
        scratch.sums[zero * channels + channel] += stored.total[channel]
    if last - first < entries:
        _mark(scratch, zero)


@inlined
def _list_marked(scratch: _Scratch, size: int, codes: np.ndarray, end: int) -> int:
    """Append the marked codes, ascending, in time that hardly depends on `size`."""
    for outer in range((size + 4095) >> 12):
        words, scratch.used_words[outer] = scratch.used_words[outer], 0
        while words:
            word = outer * 64 + np.int64(lowest_bit(words))
            words &= words - _u(1)
            marks, scratch.used[_u(word)] = scratch.used[_u(word)], 0
            while marks:
                codes[_u(end)] = word * 64 + np.int64(lowest_bit(marks))
                marks &= marks - _u(1)
                end += 1
    return end


@inlined
def _list_occupied(sums: np.ndarray, size: int, channels: int, codes: np.ndarray, end: int) -> int:
    for code in range(size):
        occurs = 0
        for channel in range(channels):
            occurs |= sums[_u(code * channels + channel)]
        codes[_u(end)] = code
        end += occurs != 0
    return end


@inlined
def _read(
    reading: Reading,
    sums: np.ndarray,
    channels: int,
    out: CompactHistograms,
    first: int,
    end: int,
    clears: bool,
) -> None:
    """Fill in the statistics of the listed codes."""
    for cell in range(first, end):
        start, stats = out.codes[_u(cell)] * channels, out.stats[_u(cell)]
        rows = weight = total = 0.0
        for channel in range(channels):
            amount = np.float64(sums[_u(start + channel)])
            rows += amount * reading.to_rows[channel]
            weight += amount * reading.to_weight[channel]
            column = reading.column[channel]
            continues = channel > 0 and column == reading.column[_u(channel - 1)]
            total = (total if continues else 0.0) + amount * reading.to_column[channel]
            stats[_u(column)] = total
            if clears:
                sums[_u(start + channel)] = 0
        stats[ROWS], stats[WEIGHT] = rows, weight


@inlined
def _read_counts(
    sums: np.ndarray, channels: int, out: CompactHistograms, first: int, end: int, clears: bool
) -> None:
    for cell in range(first, end):
        start, stats, rows = out.codes[_u(cell)] * channels, out.stats[_u(cell)], 0
        for channel in range(channels):
            stats[_u(VALUES + channel)] = count = sums[_u(start + channel)]
            rows += count
            if clears:
                sums[_u(start + channel)] = 0
        stats[ROWS] = stats[WEIGHT] = rows


@inlined
def _read_target(
    reading: Reading, sums: np.ndarray, out: CompactHistograms, first: int, end: int, clears: bool
) -> None:
    high, low = reading.to_column[1], reading.to_column[2]
    for cell in range(first, end):
        own, stats = sums[_u(out.codes[_u(cell)] * 5) :], out.stats[_u(cell)]
        stats[ROWS] = stats[WEIGHT] = own[0]
        stats[VALUES] = own[1] * high + own[2] * low
        stats[VALUES + 1] = own[3] * high + own[4] * low
        if clears:
            for channel in range(5):
                own[channel] = 0
