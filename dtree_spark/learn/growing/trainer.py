"""Grows trees on a binned table: by passes while nodes are large, then as subtrees in tasks."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import progress
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.sample import WHOLE_ROWS
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import Draw, TreeBatch
from dtree_spark.learn.growing.grower import check_histogram, grow, histogram_bytes
from dtree_spark.learn.growing.growth import Growth, graft
from dtree_spark.learn.growing.in_memory import grow_in_memory
from dtree_spark.learn.growing.passes import PartitionedRows
from dtree_spark.learn.growing.presets import grower_params
from dtree_spark.learn.growing.subtrees import in_tasks
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.decision import Decision
from dtree_spark.model.router import RowAssignments
from dtree_spark.model.tree import Tree
from dtree_spark.views.words import count_text
lazy from dtree_spark.settings.parameters import Settings

_TASK_HISTOGRAMS = 128 << 20  # the most that a subtree's task spends on them
_WORTH_SHARING = 1 << 21  # cells; a smaller node is not split up just to keep cores busy
_PASSES_PER_SHUFFLE = 2  # a shuffle costs about as much as this many passes
_J48_TIE = 1e-6  # blended probabilities tie only up to rounding


class Trained(NamedTuple):
    """What an algorithm's function returns."""

    trees: list[Tree]  # finished
    notes: dict[str, Any]  # for the model's `training`
    aggregation: Aggregation = Aggregation()


@dataclass(frozen=True)
class Trainer:
    """Where the work is done never changes the trees."""

    table: BinnedTable
    settings: Settings
    params: GrowerParams

    @staticmethod
    def of(table: BinnedTable, settings: Settings) -> Trainer:
        params = grower_params(table, settings)
        check_histogram(params)
        return Trainer(table, settings, params)

    def decision(self) -> Decision:
        """How the model will choose a class."""
        settings = self.settings
        plain = Decision(tie_slack=_J48_TIE * settings.record.like_j48)
        return plain.changed(
            self.table.roles.labels[0], settings.thresholds or None, settings.costs
        )

    @property
    def histogram_budget(self) -> int:
        return self.settings.maxMemoryInMB << 20

    @property
    def task_budget(self) -> int:
        return self.settings.localMemoryInMB << 20

    def grow(self, draws: Sequence[Draw], first: int = 0, same_seed: bool = False) -> list[Tree]:
        """One tree for each draw. Their numbers, from `first` on, seed their nodes."""
        table, params, batch = self.table, self.params, TreeBatch(tuple(draws))
        estimates = np.zeros((len(draws), params.layout.width))
        estimates[:, ROWS] = [table.rows * draw.share for draw in draws]
        numbers = first + np.arange(len(draws)) * (not same_seed)
        growth = Growth.of_trees(estimates, numbers, params)
        parked = grow(
            growth,
            PartitionedRows(table, batch, params, self.histogram_budget, self._log_level),
            params,
            self.histogram_budget,
            self._fits_a_task,
        )
        pieces = self._finish(growth, parked, batch) if len(parked) else []
        whole = graft(growth.tree(), pieces)
        return [whole.subtree(root) for root in range(len(draws))]

    def room(self) -> float:
        """The rows that a task has room for."""
        return self.task_budget / self.table.task_bytes_per_row(self.params.layout.span)

    @property
    def _log_level(self) -> int:
        """Gradient boosting reports its rounds instead."""
        return logging.DEBUG if self.settings.record.by_gradients else logging.INFO

    def _fits_a_task(self, growth: Growth, nodes: np.ndarray) -> np.ndarray:
        table, params, rows = self.table, self.params, growth["stats"][nodes, ROWS]
        depth, cores, room = growth["depth"][nodes[0]], table.blocks.cores, self.room()
        if not room:
            return np.zeros(len(nodes), bool)
        is_large = table.rows > WHOLE_ROWS and self.settings.record.by_gradients
        if is_large and len(nodes) * histogram_bytes(params) <= self.histogram_budget / 8:
            return np.zeros(len(nodes), bool)  # moving the rows anew for each tree would not pay
        if depth <= math.log2(cores) + 2:
            fair_share = 1.2 * table.rows * len(growth.roots) / cores
            room = min(room, max(fair_share, _WORTH_SHARING / table.cells_per_row))
        if not table.is_local and params.max_depth - depth <= _PASSES_PER_SHUFFLE:
            last_level = len(nodes) * 2.0 ** (params.max_depth - depth) * histogram_bytes(params)
            room *= last_level > self.histogram_budget / 8 or growth.size > len(nodes) * 4
        # Sending rows is always better than sending histograms that are larger than they are.
        lighter = rows * table.bytes_per_row <= min(histogram_bytes(params), 2 * self.task_budget)
        return (rows <= room) | lighter

    def _finish(
        self, growth: Growth, nodes: np.ndarray, batch: TreeBatch
    ) -> list[tuple[np.ndarray, Tree]]:
        roots = growth.as_roots(nodes)
        stats, depth = roots.stats, roots.depth
        params, budget = self.params, min(self.histogram_budget, _TASK_HISTOGRAMS)
        threads = max(1, self.table.threads // len(nodes)) if self.table.is_local else 1
        activity = f"{count_text(len(nodes), 'tree')} in memory"
        if depth.min():
            subtrees = count_text(len(nodes), "subtree")
            rows = count_text(round(stats[:, ROWS].sum()), "row")
            activity = f"level {depth.min()} down: {subtrees} in memory, {rows}"
        progress.report(activity, level=logging.DEBUG if self.table.is_local else self._log_level)
        self.table.blocks.describe(activity)

        def finish(mine: np.ndarray, block: Block, assigned: RowAssignments) -> Tree:
            piece = Growth(roots.take(mine), params.bins)
            return grow_in_memory(piece, block, assigned, params, budget, threads)

        where = nodes, growth["root"][nodes], stats[:, ROWS]
        done = in_tasks(self.table, batch, growth.splits(), *where, self.room(), finish)
        return [(nodes[mine], piece) for mine, piece in done]
