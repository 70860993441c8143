"""Random forests: trees that share the blocks and the passes, each with its own draw of rows."""

import logging
import os
from dataclasses import replace
from typing import Any

import numpy as np

from dtree_spark.common import limits
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import in_threads
from dtree_spark.data import hashing
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import Bag, Draw
from dtree_spark.learn.growing.trainer import Trainer
from dtree_spark.learn.histograms.stats_layout import ROWS, StatsLayout
from dtree_spark.learn.pruning import measures, sizes
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.router import RowAssignments, route
from dtree_spark.model.tree import Tree
lazy from dtree_spark.settings.parameters import Settings

log = logging.getLogger("dtree_spark")
_OUT_OF_BAG_ROWS = 100_000  # the score of a larger table comes from about so many
_OUT_OF_BAG_BYTES = 64 << 20
_GROUP_BYTES = 128 << 20  # of trees that one job returns


def grow_forest(
    trainer: Trainer, params: GrowerParams, settings: Settings, within: Draw
) -> tuple[list[Tree], dict[str, Any]]:
    """Finished trees, grown in groups so that the size of the forest is known early."""
    count, table = settings.numTrees or 100, trainer.table
    rate, bootstrap = settings.subsamplingRate, settings.bootstrap
    bags = [Bag(within, tree, rate, bootstrap) for tree in range(count)]
    out_of_bag = _OutOfBag(trainer, within) if settings.draws_bags else None
    trees: list[Tree] = []
    size, group = 0, table.blocks.cores
    while len(trees) < count:
        batch = bags[len(trees) : len(trees) + group]
        draws: list[Draw] = [*batch] if settings.draws_bags else [within] * len(batch)
        grown = []
        for number, tree in enumerate(trainer.grow(params, draws, len(trees)), len(trees)):
            if not tree.values[0, ROWS]:  # a tiny table's bag can be empty
                tree = trainer.grow(params, [within], number)[0]
            if settings.maxLeafNodes:
                added = measures.added_leaves(tree, table.bins)
                tree = sizes.best_first(tree, added, settings.maxLeafNodes)
            grown.append(tree)
        if out_of_bag:
            out_of_bag.add(grown, batch, params.layout)
        trees += in_threads(lambda tree: _finish(tree, params), grown, table.threads)
        size += sum(tree.nbytes for tree in trees[-len(grown) :])
        _check_size(size * count // len(trees), count)
        log.info(f"{len(trees):,} of {count:,} trees grown")
        rounds = _GROUP_BYTES * len(trees) // (size * table.blocks.cores)
        group = table.blocks.cores * int(np.clip(rounds, 1, 16))
    score = out_of_bag.score(params.layout, settings.thresholds) if out_of_bag else None
    return trees, {} if score is None else {"oob_score": score}


def _finish(tree: Tree, params: GrowerParams) -> Tree:
    if params.category_penalty:
        tree = replace(tree, gain=measures.gains(tree, params.layout))
    return params.layout.finish(tree)


def _check_size(expected: int, count: int) -> None:
    room = limits.MODEL_BYTES
    if hasattr(os, "sysconf"):  # saving takes as much again
        room = min(room, os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 3)
    if expected > room:
        raise DTreeError(
            f"A forest of {count:,} such trees would take about {expected >> 20:,} MB, and the "
            f"driver has room for {room >> 20:,} MB.",
            "Lower numTrees, maxDepth or subsamplingRate, or raise minInstancesPerNode.",
            kind="limit",
        )


class _OutOfBag:
    """Sums, for some rows on the driver, the answers of the trees that did not draw them."""

    def __init__(self, trainer: Trainer, within: Draw) -> None:
        self.table = table = trainer.table
        wanted = min(_OUT_OF_BAG_ROWS, _OUT_OF_BAG_BYTES / (8 * table.cells_per_row))
        share = max(wanted, 1000) / table.rows

        def sampled(block: Block) -> Block:
            rows = within.rows(block)
            keys = np.asarray(block.keys).take(rows)
            return block.take(rows[hashing.uniform(hashing.mix(keys, -2)) < share])

        self.block = Block.stack(table.blocks.map(sampled).run(list))
        self.sums: np.ndarray | float = 0.0
        self.votes = np.zeros(self.block.height)

    def add(self, trees: list[Tree], bags: list[Bag], layout: StatsLayout) -> None:
        def answers(member: int) -> tuple[np.ndarray, np.ndarray]:
            rows = np.flatnonzero(bags[member].copies(np.asarray(self.block.keys)) == 0)
            tree = trees[member]
            ended = route(
                self.table.bins.splits(tree), self.block.codes, RowAssignments.at(0, rows)
            )
            return rows, layout.means(tree.values[ended.nodes])

        sums = self.sums + np.zeros((self.block.height, layout.values))
        for rows, means in in_threads(answers, range(len(trees)), self.table.threads):
            sums[rows] += means
            self.votes[rows] += 1
        self.sums = sums

    def score(self, layout: StatsLayout, thresholds: list[float] | None) -> float | None:
        """Accuracy, or R2. Sums are sorted first, so that the order of the rows plays no part."""
        voted = self.votes > 0
        if not voted.any():
            return None
        answers, truth = np.asarray(self.sums)[voted], self.block.labels[voted, 0]
        weights = np.ones(len(truth)) if self.block.weights is None else self.block.weights[voted]

        def mean(values: np.ndarray) -> float:
            return float(np.sort(values * weights).sum() / np.sort(weights).sum())

        if layout.classes:
            answers = answers / np.maximum(thresholds or 1.0, 1e-300)
            return mean(answers.argmax(axis=1) == truth)
        truth = (truth - layout.centres[0]) / layout.units[0]
        spread = mean((truth - mean(truth)) ** 2)
        return (
            1 - mean((truth - answers[:, 0] / self.votes[voted]) ** 2) / spread if spread else None
        )
