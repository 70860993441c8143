"""ID3, C4.5, CART and MLlib's tree: one tree, grown and then pruned."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dtree_spark.data.draws import ALL, Draw
from dtree_spark.learn import pruning
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.learn.pruning import alphas, measures, selection
from dtree_spark.learn.pruning.outliers import clip_outliers
from dtree_spark.learn.pruning.pruner import REGROWN_ROWS, Pruner

_STEADY_LEAF = 10.0  # rows
_KEPT_SHARE = 0.8  # of the gain
_NOISE_SHARE = 0.1  # of the share of the error that the clipped tree explains
_PREDICTED_SHARE = 0.05  # of the held-out error


def fit(trainer: Trainer, draw: Draw) -> Trained:
    """Outliers that no split predicts make every tree seem worse than a leaf on held-out rows.

    So a tree is also grown with them clipped. It wins unless the first does predict them or, where
    they may be a mere heavy tail, unless the first has kept what there is to learn.
    """
    settings, trained = trainer.settings, _grow_and_prune(trainer, draw)
    if not settings.pruning(trainer.table.rows).guarded:
        return trained
    for after_gap in (True, False):
        whole, gain = _held_out_gain(trained)
        if (after_gap or gain < whole / 2) and (table := clip_outliers(trainer.table, after_gap)):
            other = _grow_and_prune(Trainer.of(table, settings), draw)
            other_whole, other_gain = _held_out_gain(other)
            leaves = (len(trained.trees[0]) + 1) // 2
            is_too_small = _held_out_gain(other, leaves)[1] < _KEPT_SHARE * other_gain
            has_lost = is_too_small or gain * other_whole < _NOISE_SHARE * other_gain * whole
            if (after_gap or has_lost) and not gain > other_gain + _PREDICTED_SHARE * whole:
                ends = table.summary.extremes[:, [0, -1]].tolist()
                other.notes["clipped"] = dict(zip(settings.label_names, ends, strict=True))
                trained = other
    return trained


def pruning_path(trainer: Trainer) -> dict[str, np.ndarray]:
    """Every subtree that cost-complexity pruning can give."""
    pruner = Pruner(trainer, ALL)
    tree = pruner.grow([ALL])[0]
    return selection.path(tree, alphas.cost_complexity(tree, pruner), pruner)[1]


def _grow_and_prune(trainer: Trainer, draw: Draw) -> Trained:
    settings, params, pruner = trainer.settings, trainer.params, Pruner(trainer, draw)
    method, notes = settings.pruning(trainer.table.rows), dict[str, Any]()
    function = resolve_name(f"{pruning.__name__}.{method.function}")
    if method.holds_out or settings.validateSplits:
        pruner = pruner.hold_out()
    if method.by_alpha:
        tried = [replace(pruner, trainer=each) for each in _candidates(trainer, method.guarded)]
        selections = (selection.select(each, function) for each in tried)
        tree, pruner, notes["pruning_curve"] = min(selections, key=lambda s: s.held_out_error)
    else:
        tree = function(pruner.grow([pruner.grown_on])[0], pruner)
    if pruner.held:
        tree = pruner.recount(tree)
    raises = settings.record.like_j48 and "subtreeRaising" in method.parameters
    if pruner.held or raises or params.category_penalty:
        tree = replace(tree, gain=measures.gains(tree, params))
    return Trained([params.finish(tree)], notes)


def _candidates(trainer: Trainer, guarded: bool) -> list[Trainer]:
    """Pruning cannot undo the splits that set one far target apart, so larger leaves are tried."""
    params = trainer.params
    if not guarded or params.layout.classes or trainer.settings.minInstancesPerNode:
        return [trainer]
    split = params.split._replace(min_rows=max(params.split.min_rows, _STEADY_LEAF))
    steadier = replace(trainer, params=replace(params, split=split))
    return [steadier] if trainer.table.rows > REGROWN_ROWS else [steadier, trainer]


def _held_out_gain(trained: Trained, leaves: float = np.inf) -> tuple[float, float]:
    """A single leaf's error, and by how much the best subtree of up to so many leaves lowers it."""
    curve = trained.notes["pruning_curve"]
    errors = np.array(curve["held_out_error"])
    return errors[-1], errors[-1] - errors[np.array(curve["leaves"]) <= leaves].min()
