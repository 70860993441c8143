"""Rows that stay in their partitions: each level is one aggregation over all blocks."""

import logging
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from dtree_spark.common import progress
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import TreeBatch
from dtree_spark.data.partitions import History
from dtree_spark.learn.growing.grower import histogram_bytes
from dtree_spark.learn.growing.growth import Growth
from dtree_spark.learn.histograms import dense as dense_histograms
from dtree_spark.learn.histograms.dense import GroupedRows
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.router import RowAssignments, Splits, route
from dtree_spark.views.words import count_text

_PIECE = 1 << 19  # numbers in one shuffled piece of the histograms
_KEPT_FROM_DEPTH = 3  # above it, routing anew costs less than writing the rows' nodes down
_KEPT_PER_ROW = 2  # entries; C4.5's divided rows would make many more


class PartitionedRows:
    """Rows are routed from the roots or, deep in a few trees, from their nodes of the last pass."""

    def __init__(
        self,
        table: BinnedTable,
        batch: TreeBatch,
        params: GrowerParams,
        budget: int,
        log_level: int = logging.INFO,
    ) -> None:
        self.table, self.batch, self.params, self.budget = table, batch, params, budget
        self.threads, self.log_level = table.threads, log_level
        self.history = History[Block, list[RowAssignments]]("nodes")

    def advance(self, growth: Growth, level: np.ndarray, searched: np.ndarray) -> None:
        # A copy: when a level takes several passes, rows must stop at nodes split in earlier ones.
        self.splits = Splits(*map(np.copy, growth.splits()))
        depth, rows = growth["depth"][level[0]], growth["stats"][searched, ROWS].sum()
        is_light = sum(draw.share for draw in self.batch.draws) <= _KEPT_PER_ROW
        is_deep = depth >= (1 if self.table.is_local else _KEPT_FROM_DEPTH)
        if is_deep and is_light and not self.params.split.gain_ratio:
            self.history.steps.append(partial(_descend, self.batch, self.splits))
        activity = f"level {depth}: {count_text(len(searched), 'node')}"
        if depth:  # how many rows a root draws is not known yet
            activity += f", {count_text(round(rows), 'row')}"
        progress.report(activity, level=self.log_level)
        self.table.blocks.describe(activity)

    def wants_dense(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)

    def grouped_rows(self, nodes: np.ndarray) -> tuple[GroupedRows, np.ndarray]:
        return GroupedRows.empty(self.params.bins.code_type), np.zeros(len(nodes), np.int64)

    def count(self, growth: Growth, nodes: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
        # The task needs the number of bins, not their edges.
        bins, layout = self.params.bins._replace(tops=np.empty(0)), self.params.layout
        shape = size, histogram_bytes(self.params) // 8
        splits, batch, tree_of = self.splits, self.batch, growth["tree"]
        roots = np.unique(growth["root"][nodes])
        slot_of = np.full(growth.size, -1, np.int32)
        slot_of[nodes] = slots

        history = self.history if self.history.steps else None
        is_kept = history is not None

        def count_blocks(items: Iterator[Any]) -> Iterator[tuple[int, np.ndarray]]:
            dense = dense_histograms.zeros(*shape)
            for item in items:
                block, parts = item if is_kept else (item, batch.route(splits, item, roots))
                for assigned in parts:
                    by_slot = dense_histograms.group(assigned, slot_of, size)
                    grouped = GroupedRows.of(block, *by_slot, layout, tree_of)
                    dense_histograms.count(grouped, np.arange(size), bins, dense)
            yield from enumerate(np.split(dense.ravel(), range(_PIECE, dense.size, _PIECE)))

        pieces = -(-shape[0] * shape[1] // _PIECE)
        few_tasks = max(1, self.budget // 2 // (shape[0] * shape[1] * 8))
        sums = self.table.aggregate(count_blocks, np.add, pieces, few_tasks, history)
        return np.concatenate([sums[piece] for piece in range(pieces)]).reshape(shape)


def _descend(
    batch: TreeBatch, splits: Splits, block: Block, above: list[RowAssignments] | None
) -> list[RowAssignments]:
    if above is None:
        return list(batch.route(splits, block, range(len(batch.draws))))
    return [route(splits, block.codes, part._replace(nodes=part.nodes.copy())) for part in above]
