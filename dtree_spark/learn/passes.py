"""Rows that stay in their partitions: each level is one aggregation over all blocks."""

import logging
from collections.abc import Iterator

import numpy as np

from dtree_spark.learn import histograms
from dtree_spark.learn.blocks import Block
from dtree_spark.learn.draws import Planting
from dtree_spark.learn.grower import histogram_bytes
from dtree_spark.learn.growth import Growth
from dtree_spark.learn.histograms import Grouped
from dtree_spark.learn.rules import Rules
from dtree_spark.learn.table import BinnedTable
from dtree_spark.learn.tally import ROWS
from dtree_spark.model.router import Tests
from dtree_spark.views.words import counted

log = logging.getLogger("dtree_spark")
_PIECE = 1 << 19  # numbers in one shuffled piece of the histograms


class PartitionedRows:
    """Tasks route their blocks from the roots in every pass, so they keep no state."""

    def __init__(self, table: BinnedTable, planting: Planting, rules: Rules, budget: int) -> None:
        self.table, self.planting, self.rules, self.budget = table, planting, rules, budget
        self.threads = table.threads

    def advance(self, growth: Growth, level: np.ndarray, searched: np.ndarray) -> None:
        # A copy: when a level takes several passes, rows must stop at nodes split in earlier ones.
        self.tests = Tests(*map(np.copy, growth.tests()))
        depth, rows = growth["depth"][level[0]], growth["values"][searched, ROWS].sum()
        activity = f"level {depth}: {counted(len(searched), 'node')}"
        if depth:  # how many rows a root draws is not known yet
            activity += f", {counted(round(rows), 'row')}"
        log.info(activity)
        self.table.blocks.describe(activity)

    def wants_dense(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows), bool)

    def grouped(self, nodes: np.ndarray) -> tuple[Grouped, np.ndarray]:
        return Grouped.empty(self.rules.bins.code_type), np.zeros(len(nodes), np.int64)

    def count(self, growth: Growth, nodes: np.ndarray, slots: np.ndarray, size: int) -> np.ndarray:
        # The task needs the number of bins, not their edges.
        bins, tally = self.rules.bins._replace(tops=np.empty(0)), self.rules.tally
        shape = size, histogram_bytes(self.rules) // 8
        tests, planting = self.tests, self.planting
        roots = np.unique(growth["root"][nodes])
        slot_of = np.full(growth.size, -1, np.int32)
        slot_of[nodes] = slots

        def count_blocks(blocks: Iterator[Block]) -> Iterator[tuple[int, np.ndarray]]:
            dense = np.zeros(shape, np.int64)
            for block in blocks:
                for places in planting.places(tests, block, roots):
                    grouped = Grouped.of(block, *histograms.group(places, slot_of, size), tally)
                    histograms.count(grouped, np.arange(size), bins, dense)
            yield from enumerate(np.split(dense.ravel(), range(_PIECE, dense.size, _PIECE)))

        pieces = -(-shape[0] * shape[1] // _PIECE)
        few_tasks = max(1, self.budget // 2 // (shape[0] * shape[1] * 8))
        sums = self.table.aggregate(count_blocks, np.add, pieces, few_tasks)
        return np.concatenate([sums[piece] for piece in range(pieces)]).reshape(shape)
