"""Counts where rows end in a finished tree, on all partitions or in one task."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import Draw, TreeBatch
from dtree_spark.learn.histograms.stats_layout import StatsLayout
from dtree_spark.model.router import RowAssignments, Splits, route_in_parts, split_values


class NodeSums(NamedTuple):
    """Sums of channels."""

    at_nodes: np.ndarray  # of the rows that end at each node, be it a leaf or a split
    stops: np.ndarray  # each split at which some end, with their code: node << 32 | code
    at_stops: np.ndarray

    def merge(self, other: NodeSums) -> NodeSums:
        stops, slots = np.unique(np.concatenate([self.stops, other.stops]), return_inverse=True)
        at_stops = np.zeros((len(stops), self.at_stops.shape[1]), np.int64)
        np.add.at(at_stops, slots, np.concatenate([self.at_stops, other.at_stops]))
        return NodeSums(self.at_nodes + other.at_nodes, stops, at_stops)


Counter = Callable[[Splits], NodeSums]


def on_table(table: BinnedTable, draw: Draw, layout: StatsLayout) -> Counter:
    batch = TreeBatch((draw,))

    def counter(splits: Splits) -> NodeSums:
        def task(blocks: Iterator[Block]) -> Iterator[tuple[int, NodeSums]]:
            routed = ((block, part) for block in blocks for part in batch.route(splits, block))
            yield 0, _count(routed, splits, layout)

        return table.aggregate(task, NodeSums.merge)[0]

    return counter


def in_memory(block: Block, assigned: RowAssignments, layout: StatsLayout) -> Counter:
    def counter(splits: Splits) -> NodeSums:
        ended = route_in_parts(splits, block.codes, assigned._replace(nodes=assigned.nodes.copy()))
        return _count(((block, part) for part in ended), splits, layout)

    return counter


def _count(
    routed: Iterable[tuple[Block, RowAssignments]], splits: Splits, layout: StatsLayout
) -> NodeSums:
    """Rows that end at a node of weight -1 are of no interest."""
    at_nodes = np.zeros((len(splits.feature), layout.channels), np.int64)
    stopped = NodeSums(at_nodes[:0], np.empty(0, np.int64), at_nodes[:0])
    wanted, is_split = splits.weight != -1, splits.feature >= 0
    for block, assigned in routed:
        assigned = assigned.take(np.flatnonzero(wanted.take(assigned.nodes)))
        layout.add_rows(block, assigned, assigned.nodes, at_nodes)
        assigned = assigned.take(np.flatnonzero(is_split.take(assigned.nodes)))
        if len(assigned.rows):
            codes = split_values(splits, block.codes, assigned).astype(np.int64)
            stops, slots = np.unique(
                assigned.nodes.astype(np.int64) << 32 | codes, return_inverse=True
            )
            at_stops = np.zeros((len(stops), layout.channels), np.int64)
            layout.add_rows(block, assigned, slots, at_stops)
            stopped = stopped.merge(NodeSums(at_nodes[:0], stops, at_stops))
    return stopped._replace(at_nodes=at_nodes)
