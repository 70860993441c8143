"""Random forests: trees that share the blocks and the passes, each with its own draw of rows."""

import os
from dataclasses import replace

import numpy as np

from dtree_spark.common import limits, progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.metrics import ErrorSums, accuracy
from dtree_spark.common.threads import in_threads
from dtree_spark.data import hashing
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import Bag, Draw
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.pruning import measures, sizes
from dtree_spark.model.decision import Decision
from dtree_spark.model.router import RowAssignments, route
from dtree_spark.model.tree import Tree

_OUT_OF_BAG_ROWS = 100_000  # the score of a larger table comes from about so many
_OUT_OF_BAG_BYTES = 64 << 20
_GROUP_BYTES = 128 << 20  # of trees that one job returns


def fit(trainer: Trainer, within: Draw) -> Trained:
    """Trees are grown in groups, so that the size of the forest is known early."""
    table, settings, params = trainer.table, trainer.settings, trainer.params
    count = settings.value("numTrees")
    rate, bootstrap = settings.subsamplingRate, settings.bootstrap
    bags = [Bag(within, tree, rate, bootstrap) for tree in range(count)]
    out_of_bag = _OutOfBag(trainer, within) if settings.draws_bags else None

    def finish(tree: Tree) -> Tree:
        if params.category_penalty:
            tree = replace(tree, gain=measures.gains(tree, params))
        return params.finish(tree)

    trees: list[Tree] = []
    size, group = 0, table.blocks.cores
    while len(trees) < count:
        batch = bags[len(trees) : len(trees) + group]
        draws: list[Draw] = [*batch] if settings.draws_bags else [within] * len(batch)
        grown = []
        for number, tree in enumerate(trainer.grow(draws, len(trees)), len(trees)):
            if not tree.stats[0, ROWS]:  # a tiny table's bag can be empty
                tree = trainer.grow([within], number)[0]
            if settings.maxLeafNodes:
                added = measures.added_leaves(tree, table.bins)
                tree = sizes.best_first(tree, added, settings.maxLeafNodes)
            grown.append(tree)
        grown = in_threads(finish, grown, table.threads)
        if out_of_bag:
            out_of_bag.add(grown, batch)
        trees += grown
        size += sum(tree.nbytes for tree in trees[-len(grown) :])
        _check_size(size * count // len(trees), count)
        progress.report(f"{len(trees):,} of {count:,} trees grown", len(trees), count)
        rounds = _GROUP_BYTES * len(trees) // (size * table.blocks.cores)
        group = table.blocks.cores * int(np.clip(rounds, 1, 16))
    score = out_of_bag.score(trainer.decision()) if out_of_bag else None
    return Trained(trees, {} if score is None else {"oob_score": score})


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

        def sample(block: Block) -> Block:
            rows = within.rows(block)
            keys = np.asarray(block.keys).take(rows)
            return block.take(rows[hashing.uniform(hashing.mix(keys, -2)) < share])

        self.block = Block.stack(table.blocks.map(sample).run(list))
        self.sums = np.zeros((self.block.height, trainer.params.layout.values))
        self.votes = np.zeros(self.block.height)

    def add(self, trees: list[Tree], bags: list[Bag]) -> None:
        def answers(member: int) -> tuple[np.ndarray, np.ndarray]:
            rows = np.flatnonzero(bags[member].copies(np.asarray(self.block.keys)) == 0)
            tree = trees[member]
            ended = route(
                self.table.bins.splits(tree), self.block.codes, RowAssignments.at(0, rows)
            )
            return rows, tree.leaf_values()[ended.nodes]

        for rows, values in in_threads(answers, range(len(trees)), self.table.threads):
            self.sums[rows] += values
            self.votes[rows] += 1

    def score(self, decision: Decision) -> float | None:
        """Accuracy, or R2."""
        voted = self.votes > 0
        if not voted.any():
            return None
        answers, truth = self.sums[voted] / self.votes[voted, None], self.block.labels[voted, 0]
        weights = None if self.block.weights is None else self.block.weights[voted]
        if self.table.roles.targets:
            return ErrorSums.of(truth, answers[:, 0], weights).r2
        return accuracy(decision.decide(answers) == truth, weights)
