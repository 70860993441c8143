"""What every method of pruning is given: it grows trees, and counts the held-out rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.weights import case_weight
from dtree_spark.data.draws import Draw, Marked, Part, Share
from dtree_spark.learn.growing import node_sums
from dtree_spark.learn.growing.trainer import Trainer
from dtree_spark.learn.histograms.stats_layout import ROWS, WEIGHT, StatsLayout
from dtree_spark.learn.pruning import measures, sizes, walks
from dtree_spark.learn.pruning.recount import recount, with_new_branches, with_stats
from dtree_spark.learn.splitting.criteria.classes import weigh_errors
from dtree_spark.model.tree import Tree

REGROWN_ROWS = 1_000_000  # above this, the held-out rows would hardly change the splits


def cases(stats: np.ndarray, layout: StatsLayout, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Each node's number of cases, and of those that it gets wrong as a leaf."""
    return weigh_errors(stats, layout)[:, WEIGHT] * scale, layout.errors(stats) * scale


@dataclass(frozen=True)
class Pruner:
    trainer: Trainer
    draw: Draw  # the rows of the model
    held: Part | None = None  # those of them that the tree is not grown on

    @property
    def grown_on(self) -> Draw:
        return self.held.other if self.held else self.draw

    @cached_property
    def layout(self) -> StatsLayout:
        """Counts errors as the model will decide."""
        decision = self.trainer.decision()
        return replace(
            self.trainer.params.layout,
            error_weights=decision.error_weights(),
            error_costs=decision.error_costs(),
        )

    @property
    def case_scale(self) -> float:
        """The cases in one unit of weight."""
        return self.layout.weight_scale / case_weight(self.trainer.table)

    def added_leaves(self, tree: Tree) -> np.ndarray:
        return measures.added_leaves(tree, self.trainer.table.bins)

    def saved_costs(self, tree: Tree) -> np.ndarray:
        """By how much each split, taken alone, lowers the cost of the training rows."""
        costs = self.layout.errors(tree.stats)
        saved = costs - walks.over_children(tree, costs)
        return np.where((tree.child_count > 0) & (saved > walks.slack(costs)), saved, 0.0)

    def hold_out(self) -> Pruner:
        settings = self.trainer.settings
        if settings.validationIndicatorCol:
            return replace(self, held=Marked(self.draw, True))
        usual = 0.1 if self.trainer.table.rows > REGROWN_ROWS else 0.25
        return replace(self, held=Share(self.draw, True, settings.validationFraction or usual))

    def grow(self, draws: list[Draw]) -> list[Tree]:
        """Trees as they are before pruning."""
        return list(map(self._stop_early, self.trainer.grow(draws, same_seed=True)))

    def held_out_stats(
        self, tree: Tree, held: Part | None, may_be_empty: bool = False
    ) -> np.ndarray:
        """Of the held-out rows that end at each node."""
        assert held
        table, layout = self.trainer.table, self.layout
        table.blocks.describe("scoring the held-out rows")
        stats = layout.read(
            node_sums.on_table(table, held, layout)(table.bins.splits(tree)).at_nodes
        )
        if not may_be_empty and not stats[:, ROWS].any():
            raise DTreeError(
                "No row is held out to prune by.",
                "Mark some in validationIndicatorCol, give more rows or groups, or choose a way of "
                "pruning that needs none.",
            )
        return stats

    def held_out_errors(self, tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        """Each node's as a leaf, and those of the rows that stop at its split."""
        ending, errors = self.held_out_stats(tree, self.held), self.layout.errors
        return errors(walks.roll_up(tree, ending), tree.stats), errors(ending, tree.stats)

    def recount(self, tree: Tree) -> Tree:
        """With the statistics of all the rows of the draw."""
        table, layout = self.trainer.table, self.layout
        cuts, everywhere = table.bins.splits(tree).threshold, np.ones(len(tree), bool)
        count = node_sums.on_table(table, self.draw, layout)
        stats, branches = recount(tree, cuts, everywhere, count, layout)
        tree = with_stats(tree, stats)
        return with_new_branches(tree, branches)[0].subtree() if len(branches.nodes) else tree

    def _stop_early(self, tree: Tree) -> Tree:
        settings = self.trainer.settings
        if not tree.stats[0, ROWS]:
            raise DTreeError(
                "No rows are left to grow on once some are held out.",
                'Give more rows or groups, hold fewer out, or set prune="none".',
            )
        if settings.record.like_j48:  # which collapses subtrees that save no training error
            errors = self.layout.errors(tree.stats)
            tree = tree.cut(walks.over_leaves(tree, errors) >= errors - 0.001).subtree()
        if settings.maxLeafNodes:
            tree = sizes.best_first(tree, self.added_leaves(tree), settings.maxLeafNodes)
        if settings.validateSplits:
            as_leaf, as_split = self.held_out_errors(tree)
            once_split = as_split + walks.over_children(tree, as_leaf)
            tree = tree.cut(as_leaf <= once_split + walks.slack(as_leaf)).subtree()
        return tree
