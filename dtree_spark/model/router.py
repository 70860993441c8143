"""Sends rows down a tree: raw values when scoring, bin codes when training."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import inlined, kernel, prefetch, read_only
from dtree_spark.model.matrix import FeatureMatrix, cell, last_up_to
from dtree_spark.model.tree import BLEND, Tree

_TILE = 256
_AHEAD = 24  # rows between asking for a cell and needing it
_TABLED_BYTES = 1 << 18
_MOST_STEPS = 1 << 17  # in a table of them, which must stay in the processor's cache
_PART_ENTRIES = 1 << 18
_u = np.uint32  # an unsigned index needs no check for counting from the end


class Splits(NamedTuple):
    """The arrays of a `Tree` that decide a row's way."""

    feature: np.ndarray
    threshold: np.ndarray
    first_child: np.ndarray
    child_count: np.ndarray
    missing: np.ndarray
    otherwise: np.ndarray
    first_listed: np.ndarray
    listed_count: np.ndarray
    listed: np.ndarray
    listed_branch: np.ndarray
    weight: np.ndarray
    # The top categorical splits, where most rows pass, also as tables of 1 + the branch by code:
    first_tabled: np.ndarray  # or -1
    tabled: np.ndarray

    @staticmethod
    def of(tree: Tree, **replaced: np.ndarray) -> Splits:
        arrays = {name: getattr(tree, name) for name in Splits._fields[:-2]} | replaced
        arrays["first_tabled"], arrays["tabled"] = _tables(tree, arrays["feature"] >= 0)
        return Splits(**arrays)


def _tables(tree: Tree, in_use: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    nodes = np.flatnonzero(in_use & (tree.listed_count > 0) & (tree.child_count < 255))
    first_tabled = np.full(len(tree), -1, np.int32)
    if not len(nodes):
        return first_tabled, np.empty(0, np.uint8)
    first, count = tree.first_listed[nodes], tree.listed_count[nodes]
    sizes = tree.listed[first + count - 1] + 2  # the last place serves all higher codes
    starts = ragged.offsets(sizes)
    kept = slice(int(starts.searchsorted(_TABLED_BYTES, "right")) - 1)
    tabled = np.repeat(tree.otherwise[nodes[kept]] + 1, sizes[kept]).astype(np.uint8)
    listed = ragged.spans(first[kept], count[kept])
    tabled[np.repeat(starts[kept], count[kept]) + tree.listed[listed]] = (
        tree.listed_branch[listed] + 1
    )
    first_tabled[nodes[kept]] = starts[kept]
    return first_tabled, tabled


class RowAssignments(NamedTuple):
    """Where rows are. A row that was divided among branches has several entries."""

    rows: np.ndarray  # int32
    nodes: np.ndarray  # int32
    fractions: np.ndarray | None = None  # None while every row is whole

    @staticmethod
    def at(node: int, rows: np.ndarray) -> RowAssignments:
        return RowAssignments(rows.astype(np.int32, copy=False), np.full(len(rows), node, np.int32))

    @staticmethod
    def join(parts: list[RowAssignments]) -> RowAssignments:
        if len(parts) == 1:
            return parts[0]
        rows = np.concatenate([part.rows for part in parts])
        nodes = np.concatenate([part.nodes for part in parts])
        if all(part.fractions is None for part in parts):
            return RowAssignments(rows, nodes)
        return RowAssignments(rows, nodes, np.concatenate([part.shares() for part in parts]))

    def shares(self) -> np.ndarray:
        return np.ones(len(self.rows)) if self.fractions is None else self.fractions

    def take(self, entries: np.ndarray | slice) -> RowAssignments:
        fractions = None if self.fractions is None else self.fractions[entries]
        return RowAssignments(self.rows[entries], self.nodes[entries], fractions)


def route(splits: Splits, cells: FeatureMatrix, assigned: RowAssignments) -> RowAssignments:
    """Move rows down as far as they go. The order is kept unless a row is divided.

    `assigned.nodes` is overwritten.
    """
    return RowAssignments.join(list(route_in_parts(splits, cells, assigned)))


def route_in_parts(
    splits: Splits, cells: FeatureMatrix, assigned: RowAssignments
) -> Iterator[RowAssignments]:
    """As `route`, in parts of bounded size, since a divided row can end in every leaf.

    There is one part unless rows are divided, and then all parts have fractions.
    """
    absent = np.nan if cells.values.dtype.kind == "f" else 0.0
    cells = cells._replace(values=read_only(cells.values))
    if (steps := _steps(splits, cells, len(assigned.rows))) is not None:
        _follow(steps, splits.feature.clip(0), cells, assigned.rows, assigned.nodes)
        yield assigned
        return
    tile = np.empty(_TILE, np.uint32), np.empty(_TILE)
    settled: list[RowAssignments] = []
    waiting: list[RowAssignments] = []
    while True:
        if _descend(splits, cells, absent, assigned.rows, assigned.nodes, *tile):
            assigned = assigned._replace(fractions=assigned.shares())
            divided = splits.missing[assigned.nodes] == BLEND
            values = split_values(splits, cells, assigned.take(divided))
            divided[divided] = np.isnan(values) | (values == absent)
            stopped, assigned = assigned.take(divided), assigned.take(~divided)
            parts = ragged.batches(splits.child_count[stopped.nodes], _PART_ENTRIES)
            waiting += map(stopped.take, parts)
        settled.append(assigned)
        if not waiting or sum(len(part.rows) for part in settled) >= _PART_ENTRIES:
            yield RowAssignments.join(settled)
            settled = []
        if not waiting:
            return
        assigned = _divide(splits, waiting.pop())


def rows_at(parts: Iterable[RowAssignments], nodes: np.ndarray, size: int) -> RowAssignments:
    """The entries that end at some of `size` nodes, which are numbered anew from 0."""
    number = np.full(size, -1, np.int32)
    number[nodes] = np.arange(len(nodes))
    renumbered = (part._replace(nodes=number.take(part.nodes)) for part in parts)
    return RowAssignments.join([part.take(np.flatnonzero(part.nodes >= 0)) for part in renumbered])


def split_values(splits: Splits, cells: FeatureMatrix, assigned: RowAssignments) -> np.ndarray:
    """Each row's value of the feature that its node splits on."""
    found = np.empty(len(assigned.rows))
    cells = cells._replace(values=read_only(cells.values))
    _look_up(cells, assigned.rows, splits.feature[assigned.nodes], found)
    return found


def _steps(splits: Splits, cells: FeatureMatrix, rows: int) -> np.ndarray | None:
    """For many rows of codes in a small tree, each node's way for each code is worked out first."""
    nodes, is_codes = len(splits.feature), cells.values.dtype.kind == "u" and not cells.is_sparse
    if (
        not is_codes
        or rows < 64 * nodes
        or not cells.width
        or cells.values.itemsize > 2
        or (splits.missing == BLEND).any()
    ):
        return None
    codes = 256 if cells.values.itemsize == 1 else int(cells.values.max()) + 1
    if nodes * codes > min(rows, _MOST_STEPS):
        return None
    _fill_steps(splits, steps := np.empty((nodes, codes), np.uint32))
    return steps


def _divide(splits: Splits, assigned: RowAssignments) -> RowAssignments:
    branches = splits.child_count[assigned.nodes]
    children = ragged.spans(splits.first_child[assigned.nodes], branches).astype(np.int32)
    shares = splits.weight[children] / np.repeat(splits.weight[assigned.nodes], branches)
    fractions = np.repeat(assigned.shares(), branches) * shares
    return RowAssignments(np.repeat(assigned.rows, branches), children, fractions)


@kernel
def _descend(
    splits: Splits,
    cells: FeatureMatrix,
    absent: float,
    rows: np.ndarray,
    nodes: np.ndarray,
    moving: np.ndarray,
    values: np.ndarray,
) -> bool:
    """Returns whether some row waits to be divided."""
    waiting, last = False, len(rows) - 1
    for start in range(0, len(rows), _TILE):
        # Rows come sorted by node, so their first step is predictable. In growing it is their last.
        count = 0
        for entry in range(start, min(start + _TILE, len(rows))):
            node = _u(nodes[_u(entry)])
            feature = splits.feature[node]
            if feature < 0:
                continue
            ahead = rows[_u(min(entry + _AHEAD, last))]
            prefetch(cells.values, ahead * cells.row_step + feature * cells.column_step)
            branch = find_branch(splits, node, cell(cells, rows[_u(entry)], feature), absent)
            if branch < 0:
                waiting |= branch == BLEND
                continue
            nodes[_u(entry)] = child = splits.first_child[node] + branch
            moving[_u(count)] = entry
            count += splits.feature[_u(child)] >= 0
        # The tile then moves in step, each part of a step in a loop of its own: only then does the
        # processor wait for many rows' cache misses at once.
        while count:
            for turn in range(count):
                place = moving[_u(turn)]
                values[_u(turn)] = cell(cells, rows[place], splits.feature[_u(nodes[place])])
            moved = 0
            for turn in range(count):
                place = moving[_u(turn)]
                node = _u(nodes[place])
                branch = find_branch(splits, node, values[_u(turn)], absent)
                if branch < 0:
                    waiting |= branch == BLEND
                    continue
                nodes[place] = splits.first_child[node] + branch
                moving[_u(moved)] = place
                moved += 1
            count = 0
            for turn in range(moved):
                moving[_u(count)] = place = moving[_u(turn)]
                count += splits.feature[_u(nodes[place])] >= 0
    return waiting


@kernel
def _fill_steps(splits: Splits, steps: np.ndarray) -> None:
    """Twice the next node, plus 1 if the row goes on from there."""
    for node in range(len(steps)):
        for code in range(steps.shape[1]):
            steps[node, code] = 2 * node
        for code in range(steps.shape[1] if splits.feature[node] >= 0 else 0):
            branch = find_branch(splits, _u(node), np.float64(code), 0.0)
            if branch >= 0:
                child = splits.first_child[node] + branch
                steps[node, code] = 2 * child + (splits.feature[child] >= 0)


@kernel
def _follow(
    steps: np.ndarray,
    features: np.ndarray,
    cells: FeatureMatrix,
    rows: np.ndarray,
    nodes: np.ndarray,
) -> None:
    values = cells.values
    for start in range(0, len(rows), _TILE):
        own, at, goes_on = rows[start : start + _TILE], nodes[start : start + _TILE], True
        while goes_on:
            seen = _u(0)
            for entry in range(len(own)):
                node = _u(at[entry])
                code = values[
                    np.uint64(own[entry] * cells.row_step + features[node] * cells.column_step)
                ]
                step = steps[node, code]
                at[entry] = step >> 1
                seen |= step
            goes_on = seen & 1 != 0


@inlined
def find_branch(splits: Splits, node: Any, value: float, absent: float) -> Any:
    """Negative if the row stops at the node, or is divided there."""
    if value != value or value == absent:
        return splits.missing[node]
    threshold = splits.threshold[node]
    if threshold == threshold:
        return np.int32(value > threshold)
    return _category_branch(splits, node, int(value))


@inlined
def _category_branch(splits: Splits, node: Any, code: int) -> Any:
    first, count, otherwise = (
        splits.first_listed[node],
        splits.listed_count[node],
        splits.otherwise[node],
    )
    if splits.first_tabled[node] >= 0:
        code = min(max(code, 0), splits.listed[np.uint64(first + count - 1)] + 1)
        return np.int32(splits.tabled[_u(splits.first_tabled[node] + code)] - 1)
    if count == 0:
        return otherwise
    place = _u(last_up_to(splits.listed, first, count, code))
    # Arithmetic, since a jump on whether the code is listed would be mispredicted half the time.
    unlisted = -abs(splits.listed[place] - code) >> 63
    return np.int32(splits.listed_branch[place] & ~unlisted | otherwise & unlisted)


@kernel
def _look_up(
    cells: FeatureMatrix, rows: np.ndarray, columns: np.ndarray, found: np.ndarray
) -> None:
    for entry in range(len(rows)):
        found[entry] = cell(cells, rows[entry], columns[entry])
