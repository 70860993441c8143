"""Rows that one process holds, kept sorted by node from level to level."""

import numpy as np

from dtree_spark.learn import histograms
from dtree_spark.learn.blocks import Block
from dtree_spark.learn.grower import grow
from dtree_spark.learn.growth import Growth, graft
from dtree_spark.learn.histograms import Grouped
from dtree_spark.learn.rules import Rules
from dtree_spark.learn.tally import ROWS
from dtree_spark.model import ragged
from dtree_spark.model.router import Places, arriving, route, route_in_parts
from dtree_spark.model.tree import Tree

_CELLS_PER_PLACE = 2  # below this, clearing and scanning a dense histogram outweighs filling it


_MOST_ENTRIES = 1 << 20


def grow_in_memory(
    growth: Growth, block: Block, places: Places, rules: Rules, budget: int, threads: int
) -> Tree:
    """C4.5 sends a row with a gap down every branch, so a level can hold it thousands of times.

    The nodes of a level that would hold too many are therefore finished a few at a time.
    """
    rows, most = MemoryRows(block, places, rules, threads), _MOST_ENTRIES + len(places.rows)

    def outgrown(growth: Growth, nodes: np.ndarray) -> np.ndarray:
        entries = growth["values"][rows.next_node :, ROWS].sum() if rows.next_node else 0
        return np.full(len(nodes), entries > most)

    parked = grow(growth, rows, rules, budget, outgrown)
    if not len(parked):
        return growth.tree()
    tests, above, pieces = growth.tests(), rows.places, []
    rows.sorted = Grouped.empty(rules.bins.code_type)
    for part in ragged.batches(growth["values"][parked, ROWS].astype(np.int64), _MOST_ENTRIES // 8):
        nodes = parked[part]
        at_parents = above.take(np.isin(above.nodes, growth["parent"][nodes]))
        own = arriving(route_in_parts(tests, block.codes, at_parents), nodes, growth.size)
        piece = Growth(
            growth["values"][nodes], growth["depth"][nodes], growth["path"][nodes], rules.bins
        )
        pieces.append((nodes, grow_in_memory(piece, block, own, rules, budget, threads)))
    return graft(growth.tree(), pieces)


class MemoryRows:
    def __init__(self, block: Block, places: Places, rules: Rules, threads: int) -> None:
        self.block, self.places, self.rules, self.threads = block, places, rules, threads
        self.sorted = Grouped.empty(rules.bins.code_type)
        self.first_node = self.next_node = 0
        self.histogram_size = int(rules.bins.starts[-1]) * rules.tally.channels

    def advance(self, growth: Growth, level: np.ndarray, searched: np.ndarray) -> None:
        tests, self.first_node = growth.tests(self.first_node), level[0]
        self.next_node = level[-1] + 1
        group_of = (np.arange(growth.size) - self.first_node).astype(np.int32)
        places = route(tests, self.block.codes, self.places)
        self.places, bounds = histograms.group(places, group_of, len(level))
        self.sorted = Grouped.of(self.block, self.places, bounds, self.rules.tally)

    def wants_dense(self, rows: np.ndarray) -> np.ndarray:
        cells_per_row = len(self.block.codes.values) / max(1, self.block.height)
        if 8 * (self.rules.drawn_features or np.inf) < cells_per_row:
            return np.zeros(len(rows), bool)  # a dense histogram would count every feature
        return rows * cells_per_row > _CELLS_PER_PLACE * self.histogram_size

    def count(self, growth: Growth, nodes: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
        dense = np.zeros((size, self.histogram_size), np.int64)
        if size:
            slot_of = np.full(len(self.sorted.bounds) - 1, -1)
            slot_of[nodes - self.first_node] = slots
            histograms.count(self.sorted, slot_of, self.rules.bins, dense)
        return dense

    def grouped(self, nodes: np.ndarray) -> tuple[Grouped, np.ndarray]:
        return self.sorted, nodes - self.first_node
