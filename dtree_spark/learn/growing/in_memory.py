"""Rows that one process holds, kept sorted by node from level to level."""

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.blocks import Block
from dtree_spark.learn.growing.grower import grow, histogram_bytes
from dtree_spark.learn.growing.growth import Growth, graft
from dtree_spark.learn.histograms import dense as dense_histograms
from dtree_spark.learn.histograms.dense import GroupedRows
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.router import RowAssignments, route, route_in_parts, rows_at
from dtree_spark.model.tree import Tree

_CELLS_PER_PLACE = 2  # below this, clearing and scanning a dense histogram outweighs filling it
_MOST_ENTRIES = 1 << 20


def grow_in_memory(
    growth: Growth,
    block: Block,
    assigned: RowAssignments,
    params: GrowerParams,
    budget: int,
    threads: int,
) -> Tree:
    """C4.5 sends a row with a gap down every branch, so a level can hold it thousands of times.

    The nodes of a level that would hold too many are therefore finished a few at a time.
    """
    rows, most = MemoryRows(block, assigned, params, threads), _MOST_ENTRIES + len(assigned.rows)

    def is_too_large(growth: Growth, nodes: np.ndarray) -> np.ndarray:
        entries = growth["stats"][rows.next_node :, ROWS].sum() if rows.next_node else 0
        return np.full(len(nodes), entries > most)

    parked = grow(growth, rows, params, budget, is_too_large)
    if not len(parked):
        return growth.tree()
    splits, above, pieces = growth.splits(), rows.assigned, []
    rows.sorted = GroupedRows.empty(params.bins.code_type)
    for part in ragged.batches(growth["stats"][parked, ROWS].astype(np.int64), _MOST_ENTRIES // 8):
        nodes = parked[part]
        at_parents = above.take(np.isin(above.nodes, growth["parent"][nodes]))
        own = rows_at(route_in_parts(splits, block.codes, at_parents), nodes, growth.size)
        piece = Growth(growth.as_roots(nodes), params.bins)
        pieces.append((nodes, grow_in_memory(piece, block, own, params, budget, threads)))
    return graft(growth.tree(), pieces)


class MemoryRows:
    def __init__(
        self, block: Block, assigned: RowAssignments, params: GrowerParams, threads: int
    ) -> None:
        self.block, self.assigned, self.params, self.threads = block, assigned, params, threads
        self.sorted = GroupedRows.empty(params.bins.code_type)
        self.first_node = self.next_node = 0
        self.histogram_size = histogram_bytes(params) // 8

    def advance(self, growth: Growth, level: np.ndarray, searched: np.ndarray) -> np.ndarray:
        splits, self.first_node = growth.splits(self.first_node), level[0]
        self.next_node = level[-1] + 1
        group_of = (np.arange(growth.size) - self.first_node).astype(np.int32)
        assigned = route(splits, self.block.codes, self.assigned)
        self.assigned, bounds = dense_histograms.group(assigned, group_of, len(level))
        layout = self.params.layout
        self.sorted = GroupedRows.of(self.block, self.assigned, bounds, layout, growth["tree"])
        if not self.params.repeats or self.params.layout.classes or not level[0]:
            return searched
        # Copies of one row have no split, which their sums of targets do not prove.
        changes = ragged.offsets(np.diff(self.assigned.rows) != 0)
        groups = searched - self.first_node
        return searched[changes[bounds[groups + 1] - 1] > changes[bounds[groups]]]

    def wants_dense(self, rows: np.ndarray) -> np.ndarray:
        cells_per_row = len(self.block.codes.values) / max(1, self.block.height)
        if 8 * (self.params.drawn_features or np.inf) < cells_per_row:
            return np.zeros(len(rows), bool)  # a dense histogram would count every feature
        return rows * cells_per_row > _CELLS_PER_PLACE * self.histogram_size

    def count(self, growth: Growth, nodes: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
        dense = dense_histograms.zeros(size, self.histogram_size)
        if size:
            slot_of = np.full(len(self.sorted.bounds) - 1, -1)
            slot_of[nodes - self.first_node] = slots
            dense_histograms.count(self.sorted, slot_of, self.params.bins, dense)
        return dense

    def grouped_rows(self, nodes: np.ndarray) -> tuple[GroupedRows, np.ndarray]:
        return self.sorted, nodes - self.first_node
