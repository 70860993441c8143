"""Grows one tree and prunes it as the settings ask."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dtree_spark.errors import DTreeError
from dtree_spark.learn.draws import Draw, Fold, Marked, Part, Share
from dtree_spark.learn.pruning import classic, ends, error_based, measures, sizes, strengths
from dtree_spark.learn.pruning.recount import recount, with_sprouts, with_stats
from dtree_spark.learn.pruning.strengths import Steps
from dtree_spark.learn.rules import Rules
from dtree_spark.learn.tally import ROWS, WEIGHT, Tally
from dtree_spark.learn.trainer import Trainer
from dtree_spark.learn.weights import case_weight
from dtree_spark.model.tree import Tree
lazy from dtree_spark.settings import Settings

log = logging.getLogger("dtree_spark")
_FOLDS = 5
_ALL_FOLDS_ROWS = 50_000  # above this, one fold tells the strength well enough
_REGROWN_ROWS = 1_000_000  # above this, the held-out rows would hardly change the tests
_STEADY_LEAF = 10.0  # rows
_CURVE_POINTS = 200


@dataclass(frozen=True)
class Pruner:
    trainer: Trainer
    rules: Rules
    settings: Settings
    method: str
    draw: Draw

    @cached_property
    def judging(self) -> Tally:
        """Counts errors as the thresholds decide. No error counts as less than it weighs."""
        if not (thresholds := self.settings.thresholds):
            return self.rules.tally
        highest = max(thresholds) or 1.0
        factors = (highest / max(threshold, highest * 1e-6) for threshold in thresholds)
        return replace(self.rules.tally, error_weights=tuple(factors))

    def tree(self) -> tuple[Tree, dict[str, Any]]:
        """The tree, whose counts cover every row of the draw, and what the model says of it."""
        settings, notes = self.settings, {}
        held = self._held() if self.method == "reduced-error" or settings.validateSplits else None
        if self.method in ("auto", "cost-complexity", "critical-value"):
            tried = [replace(self, rules=rules)._by_dial(held) for rules in self._candidates()]
            tree, held, curve = min(tried, key=lambda outcome: _held_error(outcome[2]))
            notes = {"pruning_curve": curve}
        else:
            grown_on = held.other if held else self.draw
            tree = self._by_rule(self.grow([grown_on])[0], grown_on, held)
        if held:
            tree = self._recounted(tree)
        raises = self.method == "error-based" and settings.algorithm == "c45"
        if held or raises or self.rules.category_penalty:
            tree = replace(tree, gain=measures.gains(tree, self.rules.tally))
        return tree, notes

    def grow(self, draws: list[Draw]) -> list[Tree]:
        """Trees as they are before pruning."""
        trees, settings = [], self.settings
        for tree in self.trainer.grow(self.rules, draws, same_seed=True):
            if not tree.values[0, ROWS]:
                raise DTreeError(
                    "No rows are left to grow on once some are held out. Give more rows or groups, "
                    'hold fewer out, or set prune="none".'
                )
            if settings.algorithm == "c45":
                tree = error_based.collapse(tree, self.judging)
            if settings.maxLeafNodes:
                tree = sizes.best_first(tree, self._added(tree), settings.maxLeafNodes)
            trees.append(tree)
        return trees

    def path(self, tree: Tree, strength: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """For each subtree of the sequence: its least alpha, leaves and training impurity."""
        tally, weight = self.rules.tally, tree.values[0, WEIGHT]
        strength = self._strengths(tree) if strength is None else strength
        dials = strengths.dials(strength)
        removed = Steps.of(strength, measures.gains(tree, tally) * tree.weight).at(dials)
        impurity = (tally.impurity(tree.values[:1]) - removed / weight).clip(0)
        return {
            "alpha": dials / self._dial_unit(tree),
            "leaves": 1 + Steps.of(strength, self._added(tree)).at(dials),
            "training_error": impurity * tally.gain_unit,
        }

    def _candidates(self) -> list[Rules]:
        """Pruning cannot undo the splits that set one outlier apart, so larger leaves are tried."""
        rules, tests = self.rules, self.rules.tests
        if self.method != "auto" or rules.tally.classes or self.settings.minInstancesPerNode:
            return [rules]
        steadier = replace(rules, tests=tests._replace(min_rows=max(tests.min_rows, _STEADY_LEAF)))
        return [steadier] if self.trainer.table.rows > _REGROWN_ROWS else [steadier, rules]

    def _by_rule(self, tree: Tree, grown_on: Draw, held: Part | None) -> Tree:
        settings, tally, table = self.settings, self.judging, self.trainer.table
        if held and settings.validateSplits:
            tree = classic.helpful_splits(tree, self._ending(tree, held), tally)
        cases = tally.weight_scale / case_weight(table)
        if self.method == "pessimistic":
            return classic.pessimistic(tree, tally, cases)
        if self.method == "minimum-error":
            return classic.minimum_error(tree, tally, cases)
        if self.method == "reduced-error" and held:
            return classic.reduced_error(tree, self._ending(tree, held), tally)
        if self.method == "optimal" and settings.prunedLeaves:
            errors = measures.errors(tree.values, tally)
            return sizes.optimal(tree, errors, self._added(tree), settings.prunedLeaves)
        if self.method != "error-based":
            return tree
        judge = error_based.ErrorBased(tally, table.bins, settings.confidenceFactor, cases)
        if settings.algorithm != "c45" or not settings.subtreeRaising:
            return judge.without_raising(tree)
        return judge.with_raising(tree, table, grown_on, self.trainer.room(self.rules))

    def _by_dial(self, held: Part | None) -> tuple[Tree, Part | None, dict[str, Any]]:
        """Also returns the rows that the tree was not grown on, and the pruning curve."""
        settings, rows = self.settings, self.trainer.table.rows
        given = settings.criticalValue if settings.ccpAlpha is None else settings.ccpAlpha
        trials: list[Part] = []
        if given is None and (held or settings.chooses_held_rows or rows > _REGROWN_ROWS):
            held = self._held()
            trials = [held]
        elif given is None:
            folds = range(_FOLDS if rows <= _ALL_FOLDS_ROWS else 1)
            trials = [Fold(self.draw, True, _FOLDS, index) for index in folds]
        draws: list[Draw] = [held.other] if held else [*(part.other for part in trials), self.draw]
        trees = self.grow(draws)
        if held and settings.validateSplits:
            trees = [classic.helpful_splits(trees[0], self._ending(trees[0], held), self.judging)]
        tree, strength = trees[-1], self._strengths(trees[-1])
        dials, curve = strengths.dials(strength), self.path(tree, strength)
        if given is None:
            # Each subtree is judged in the middle of the range of the dial that gives it.
            middles = np.append(np.sqrt(dials[:-1]) * np.sqrt(dials[1:]), 2 * dials[-1])
            middles[0] = dials[:2].mean()  # at 0, a trial's tree would keep all its noise
            errors = self._held_errors(trees, trials, middles)
            chosen = len(dials) - 1 - int(np.argmax(errors[::-1] <= errors.min() * (1 + 1e-9)))
            curve["held_out_error"] = errors * self.rules.tally.gain_unit
        else:
            chosen = int(curve["alpha"].searchsorted(given, "right")) - 1
        tree = tree.cut(strength <= dials[chosen]).subtree()
        return tree, held, _thinned(curve, chosen)

    def _held_errors(self, trees: list[Tree], trials: list[Part], dials: np.ndarray) -> np.ndarray:
        errors, weight = np.zeros(len(dials)), 0.0
        for tree, trial in zip(trees, trials, strict=False):
            ending = self._ending(tree, trial, may_be_empty=len(trials) > 1)
            steps = strengths.held_out_error(tree, self._strengths(tree), ending, self.rules.tally)
            errors, weight = errors + steps.at(dials), weight + ending[:, WEIGHT].sum()
        return errors.clip(0) / weight

    def _strengths(self, tree: Tree) -> np.ndarray:
        if self.method == "critical-value":
            return strengths.by_critical_value(tree)
        if self.settings.algorithm == "c45":  # whose gains are corrected ones
            tree = replace(tree, gain=measures.gains(tree, self.rules.tally))
        return strengths.by_cost_complexity(tree, self._added(tree))

    def _dial_unit(self, tree: Tree) -> float:
        """The dial at a `ccpAlpha`, or a `criticalValue`, of 1."""
        weight = 1.0 if self.method == "critical-value" else tree.values[0, WEIGHT]
        return weight / min(max(self.rules.tally.gain_unit, 1e-290), 1e290)

    def _added(self, tree: Tree) -> np.ndarray:
        return measures.added_leaves(tree, self.rules.bins)

    def _held(self) -> Part:
        if self.settings.validationIndicatorCol:
            return Marked(self.draw, True)
        usual = 0.1 if self.trainer.table.rows > _REGROWN_ROWS else 0.25
        return Share(self.draw, True, self.settings.validationFraction or usual)

    def _ending(self, tree: Tree, held: Part, may_be_empty: bool = False) -> np.ndarray:
        """The statistics of the held-out rows that end at each node."""
        table, tally = self.trainer.table, self.rules.tally
        table.blocks.describe("scoring the held-out rows")
        stats = tally.read(ends.on_table(table, held, tally)(table.bins.tests(tree)).at_nodes)
        if not may_be_empty and not stats[:, ROWS].any():
            raise DTreeError(
                "No row is held out to prune by. Mark some in validationIndicatorCol, give more "
                "rows or groups, or choose a way of pruning that needs none."
            )
        return stats

    def _recounted(self, tree: Tree) -> Tree:
        table, tally = self.trainer.table, self.rules.tally
        cuts, everywhere = table.bins.tests(tree).threshold, np.ones(len(tree), bool)
        stats, sprouts = recount(
            tree, cuts, everywhere, ends.on_table(table, self.draw, tally), tally
        )
        tree = with_stats(tree, stats)
        return with_sprouts(tree, sprouts)[0].subtree() if len(sprouts.nodes) else tree


def _held_error(curve: dict[str, Any]) -> float:
    return curve["held_out_error"][curve["chosen"]] if "held_out_error" in curve else 0.0


def _thinned(curve: dict[str, np.ndarray], chosen: int) -> dict[str, Any]:
    """Enough points to draw, closest together among the small subtrees."""
    count = len(curve["alpha"])
    spaced = count - np.geomspace(1, count, _CURVE_POINTS).round().astype(int)
    kept = np.arange(count) if count <= _CURVE_POINTS else np.union1d(spaced, [chosen])
    points = {name: np.nan_to_num(values[kept]).tolist() for name, values in curve.items()}
    return points | {"chosen": int(kept.searchsorted(chosen))}
