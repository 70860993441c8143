"""Rows that stay in their partitions: each level is one aggregation over all blocks."""

import logging
from collections.abc import Iterator

import numpy as np

from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import TreeBatch
from dtree_spark.learn.growing.grower import histogram_bytes
from dtree_spark.learn.growing.growth import Growth
from dtree_spark.learn.histograms import dense as dense_histograms
from dtree_spark.learn.histograms.dense import GroupedRows
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.router import Splits
from dtree_spark.views.words import count_text

log = logging.getLogger("dtree_spark")
_PIECE = 1 << 19  # numbers in one shuffled piece of the histograms


class PartitionedRows:
    """Tasks route their blocks from the roots in every pass, so they keep no state."""

    def __init__(
        self, table: BinnedTable, batch: TreeBatch, params: GrowerParams, budget: int
    ) -> None:
        self.table, self.batch, self.params, self.budget = table, batch, params, budget
        self.threads = table.threads

    def advance(self, growth: Growth, level: np.ndarray, searched: np.ndarray) -> None:
        # A copy: when a level takes several passes, rows must stop at nodes split in earlier ones.
        self.splits = Splits(*map(np.copy, growth.splits()))
        depth, rows = growth["depth"][level[0]], growth["stats"][searched, ROWS].sum()
        activity = f"level {depth}: {count_text(len(searched), 'node')}"
        if depth:  # how many rows a root draws is not known yet
            activity += f", {count_text(round(rows), 'row')}"
        log.info(activity)
        self.table.blocks.describe(activity)

    def wants_dense(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)

    def grouped_rows(self, nodes: np.ndarray) -> tuple[GroupedRows, np.ndarray]:
        return GroupedRows.empty(self.params.bins.code_type), np.zeros(len(nodes), np.int64)

    def count(self, growth: Growth, nodes: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
        # The task needs the number of bins, not their edges.
        bins, layout = self.params.bins._replace(tops=np.empty(0)), self.params.layout
        shape = size, histogram_bytes(self.params) // 8
        splits, batch = self.splits, self.batch
        roots = np.unique(growth["root"][nodes])
        slot_of = np.full(growth.size, -1, np.int32)
        slot_of[nodes] = slots

        def count_blocks(blocks: Iterator[Block]) -> Iterator[tuple[int, np.ndarray]]:
            dense = np.zeros(shape, np.int64)
            for block in blocks:
                for assigned in batch.route(splits, block, roots):
                    grouped = GroupedRows.of(
                        block, *dense_histograms.group(assigned, slot_of, size), layout
                    )
                    dense_histograms.count(grouped, np.arange(size), bins, dense)
            yield from enumerate(np.split(dense.ravel(), range(_PIECE, dense.size, _PIECE)))

        pieces = -(-shape[0] * shape[1] // _PIECE)
        few_tasks = max(1, self.budget // 2 // (shape[0] * shape[1] * 8))
        sums = self.table.aggregate(count_blocks, np.add, pieces, few_tasks)
        return np.concatenate([sums[piece] for piece in range(pieces)]).reshape(shape)
