"""Grows one tree and prunes it as the settings ask."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.weights import case_weight
from dtree_spark.data.draws import Draw, Fold, Marked, Part, Share
from dtree_spark.learn.growing.trainer import Trainer
from dtree_spark.learn.histograms.stats_layout import ROWS, WEIGHT, StatsLayout
from dtree_spark.learn.pruning import alphas as node_alphas
from dtree_spark.learn.pruning import classic, error_based, measures, node_sums, sizes
from dtree_spark.learn.pruning.alphas import Steps
from dtree_spark.learn.pruning.recount import recount, with_new_branches, with_stats
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.model.tree import Tree
lazy from dtree_spark.settings.parameters import Settings

log = logging.getLogger("dtree_spark")
_FOLDS = 5
_ALL_FOLDS_ROWS = 50_000  # above this, one fold tells the strength well enough
_REGROWN_ROWS = 1_000_000  # above this, the held-out rows would hardly change the tests
_STEADY_LEAF = 10.0  # rows
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Pruner:
    trainer: Trainer
    params: GrowerParams
    settings: Settings
    method: str
    draw: Draw

    @cached_property
    def error_layout(self) -> StatsLayout:
        """Counts errors as the thresholds decide. No error counts as less than it weighs."""
        if not (thresholds := self.settings.thresholds):
            return self.params.layout
        highest = max(thresholds) or 1.0
        factors = (highest / max(threshold, highest * 1e-6) for threshold in thresholds)
        return replace(self.params.layout, error_weights=tuple(factors))

    def tree(self) -> tuple[Tree, dict[str, Any]]:
        """The tree, whose counts cover every row of the draw, and what the model says of it."""
        settings, notes = self.settings, {}
        held = (
            self._held_part() if self.method == "reduced-error" or settings.validateSplits else None
        )
        if self.method in ("auto", "cost-complexity", "critical-value"):
            tried = [replace(self, params=params)._by_alpha(held) for params in self._candidates()]
            tree, held, curve = min(tried, key=lambda outcome: _held_error(outcome[2]))
            notes = {"pruning_curve": curve}
        else:
            grown_on = held.other if held else self.draw
            tree = self._by_rule(self.grow([grown_on])[0], grown_on, held)
        if held:
            tree = self._recount(tree)
        raises = self.method == "error-based" and settings.algorithm == "c45"
        if held or raises or self.params.category_penalty:
            tree = replace(tree, gain=measures.gains(tree, self.params.layout))
        return tree, notes

    def grow(self, draws: list[Draw]) -> list[Tree]:
        """Trees as they are before pruning."""
        trees, settings = [], self.settings
        for tree in self.trainer.grow(self.params, draws, same_seed=True):
            if not tree.values[0, ROWS]:
                raise DTreeError(
                    "No rows are left to grow on once some are held out.",
                    'Give more rows or groups, hold fewer out, or set prune="none".',
                )
            if settings.algorithm == "c45":
                tree = error_based.collapse(tree, self.error_layout)
            if settings.maxLeafNodes:
                tree = sizes.best_first(tree, self._added_leaves(tree), settings.maxLeafNodes)
            trees.append(tree)
        return trees

    def path(self, tree: Tree, node_alpha: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """For each subtree of the sequence: its least alpha, leaves and training impurity."""
        layout, weight = self.params.layout, tree.values[0, WEIGHT]
        node_alpha = self._alphas(tree) if node_alpha is None else node_alpha
        alphas = node_alphas.alphas(node_alpha)
        removed = Steps.of(node_alpha, measures.gains(tree, layout) * tree.weight).at(alphas)
        impurity = (layout.impurity(tree.values[:1]) - removed / weight).clip(0)
        return {
            "alpha": alphas / self._alpha_unit(tree),
            "leaves": 1 + Steps.of(node_alpha, self._added_leaves(tree)).at(alphas),
            "training_error": impurity * layout.gain_unit,
        }

    def _candidates(self) -> list[GrowerParams]:
        """Pruning cannot undo the splits that set one outlier apart, so larger leaves are tried."""
        params, splits = self.params, self.params.split
        if self.method != "auto" or params.layout.classes or self.settings.minInstancesPerNode:
            return [params]
        steadier = replace(
            params, split=splits._replace(min_rows=max(splits.min_rows, _STEADY_LEAF))
        )
        return [steadier] if self.trainer.table.rows > _REGROWN_ROWS else [steadier, params]

    def _by_rule(self, tree: Tree, grown_on: Draw, held: Part | None) -> Tree:
        settings, layout, table = self.settings, self.error_layout, self.trainer.table
        if held and settings.validateSplits:
            tree = classic.helpful_splits(tree, self._held_out_stats(tree, held), layout)
        cases = layout.weight_scale / case_weight(table)
        if self.method == "pessimistic":
            return classic.pessimistic(tree, layout, cases)
        if self.method == "minimum-error":
            return classic.minimum_error(tree, layout, cases)
        if self.method == "reduced-error" and held:
            return classic.reduced_error(tree, self._held_out_stats(tree, held), layout)
        if self.method == "optimal" and settings.prunedLeaves:
            errors = measures.errors(tree.values, layout)
            return sizes.optimal(tree, errors, self._added_leaves(tree), settings.prunedLeaves)
        if self.method != "error-based":
            return tree
        judge = error_based.ErrorBased(layout, table.bins, settings.confidenceFactor, cases)
        if settings.algorithm != "c45" or not settings.subtreeRaising:
            return judge.without_raising(tree)
        return judge.with_raising(tree, table, grown_on, self.trainer.room(self.params))

    def _by_alpha(self, held: Part | None) -> tuple[Tree, Part | None, dict[str, Any]]:
        """Also returns the rows that the tree was not grown on, and the pruning curve."""
        settings, rows = self.settings, self.trainer.table.rows
        given = settings.criticalValue if settings.ccpAlpha is None else settings.ccpAlpha
        trials: list[Part] = []
        if given is None and (held or settings.chooses_held_rows or rows > _REGROWN_ROWS):
            held = self._held_part()
            trials = [held]
        elif given is None:
            folds = range(_FOLDS if rows <= _ALL_FOLDS_ROWS else 1)
            trials = [Fold(self.draw, True, _FOLDS, index) for index in folds]
        draws: list[Draw] = [held.other] if held else [*(part.other for part in trials), self.draw]
        trees = self.grow(draws)
        if held and settings.validateSplits:
            trees = [
                classic.helpful_splits(
                    trees[0], self._held_out_stats(trees[0], held), self.error_layout
                )
            ]
        tree, node_alpha = trees[-1], self._alphas(trees[-1])
        alphas, curve = node_alphas.alphas(node_alpha), self.path(tree, node_alpha)
        if given is None:
            # Each subtree is judged in the middle of the range of the dial that gives it.
            middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), 2 * alphas[-1])
            middles[0] = alphas[:2].mean()  # at 0, a trial's tree would keep all its noise
            errors = self._held_errors(trees, trials, middles)
            chosen = len(alphas) - 1 - int(np.argmax(errors[::-1] <= errors.min() * (1 + 1e-9)))
            curve["held_out_error"] = errors * self.params.layout.gain_unit
        else:
            chosen = int(curve["alpha"].searchsorted(given, "right")) - 1
        tree = tree.cut(node_alpha <= alphas[chosen]).subtree()
        return tree, held, _thin(curve, chosen)

    def _held_errors(self, trees: list[Tree], trials: list[Part], alphas: np.ndarray) -> np.ndarray:
        errors, weight = np.zeros(len(alphas)), 0.0
        for tree, trial in zip(trees, trials, strict=False):
            ending = self._held_out_stats(tree, trial, may_be_empty=len(trials) > 1)
            steps = node_alphas.held_out_error(tree, self._alphas(tree), ending, self.params.layout)
            errors, weight = errors + steps.at(alphas), weight + ending[:, WEIGHT].sum()
        return errors.clip(0) / weight

    def _alphas(self, tree: Tree) -> np.ndarray:
        if self.method == "critical-value":
            return node_alphas.by_critical_value(tree)
        if self.settings.algorithm == "c45":  # whose gains are corrected ones
            tree = replace(tree, gain=measures.gains(tree, self.params.layout))
        return node_alphas.by_cost_complexity(tree, self._added_leaves(tree))

    def _alpha_unit(self, tree: Tree) -> float:
        """The dial at a `ccpAlpha`, or a `criticalValue`, of 1."""
        weight = 1.0 if self.method == "critical-value" else tree.values[0, WEIGHT]
        return weight / min(max(self.params.layout.gain_unit, 1e-290), 1e290)

    def _added_leaves(self, tree: Tree) -> np.ndarray:
        return measures.added_leaves(tree, self.params.bins)

    def _held_part(self) -> Part:
        if self.settings.validationIndicatorCol:
            return Marked(self.draw, True)
        usual = 0.1 if self.trainer.table.rows > _REGROWN_ROWS else 0.25
        return Share(self.draw, True, self.settings.validationFraction or usual)

    def _held_out_stats(self, tree: Tree, held: Part, may_be_empty: bool = False) -> np.ndarray:
        """The statistics of the held-out rows that end at each node."""
        table, layout = self.trainer.table, self.params.layout
        table.blocks.describe("scoring the held-out rows")
        stats = layout.read(
            node_sums.on_table(table, held, layout)(table.bins.splits(tree)).at_nodes
        )
        if not may_be_empty and not stats[:, ROWS].any():
            raise DTreeError(
                "No row is held out to prune by.",
                "Mark some in validationIndicatorCol, give more rows or groups, or choose a way "
                "of pruning that needs none.",
            )
        return stats

    def _recount(self, tree: Tree) -> Tree:
        table, layout = self.trainer.table, self.params.layout
        cuts, everywhere = table.bins.splits(tree).threshold, np.ones(len(tree), bool)
        stats, new_branches = recount(
            tree, cuts, everywhere, node_sums.on_table(table, self.draw, layout), layout
        )
        tree = with_stats(tree, stats)
        return (
            with_new_branches(tree, new_branches)[0].subtree() if len(new_branches.nodes) else tree
        )


def _held_error(curve: dict[str, Any]) -> float:
    return curve["held_out_error"][curve["chosen"]] if "held_out_error" in curve else 0.0


def _thin(curve: dict[str, np.ndarray], chosen: int) -> dict[str, Any]:
    """Enough points to draw, closest together among the small subtrees."""
    count = len(curve["alpha"])
    spaced = count - np.geomspace(1, count, _CURVE_POINTS).round().astype(int)
    kept = np.arange(count) if count <= _CURVE_POINTS else np.union1d(spaced, [chosen])
    points = {name: np.nan_to_num(values[kept]).tolist() for name, values in curve.items()}
    return points | {"chosen": int(kept.searchsorted(chosen))}
