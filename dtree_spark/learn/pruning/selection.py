"""Chooses among the subtrees of a rising alpha: by the given one, or on held-out rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.data.draws import Fold, Part
from dtree_spark.learn.histograms.stats_layout import WEIGHT
from dtree_spark.learn.pruning import measures, walks
from dtree_spark.learn.pruning.alphas import NodeAlphas
from dtree_spark.learn.pruning.pruner import REGROWN_ROWS, Pruner
from dtree_spark.model.tree import Tree

type Method = Callable[[Tree, Pruner], NodeAlphas]

_FOLDS = 5
_ALL_FOLDS_ROWS = 50_000  # above this, one fold tells the alpha well enough
_STANDARD_ERRORS = 0.5
_CURVE_POINTS = 200


class Selection(NamedTuple):
    tree: Tree
    pruner: Pruner  # which says what the tree was not grown on
    curve: dict[str, Any]

    @property
    def held_out_error(self) -> float:
        errors = self.curve.get("held_out_error")
        return errors[self.curve["chosen"]] if errors else 0.0


def select(pruner: Pruner, method: Method) -> Selection:
    settings, rows = pruner.trainer.settings, pruner.trainer.table.rows
    trials: list[Part] = []
    if settings.alpha is None:
        if settings.chooses_held_rows or rows > REGROWN_ROWS:
            pruner = pruner.hold_out()
        folds = range(_FOLDS if rows <= _ALL_FOLDS_ROWS else 1)
        trials = (
            [pruner.held] if pruner.held else [Fold(pruner.draw, True, _FOLDS, at) for at in folds]
        )
    trees = pruner.grow([*(part.other for part in trials if not pruner.held), pruner.grown_on])
    tree, of_nodes = trees[-1], method(trees[-1], pruner)
    alphas, curve = path(tree, of_nodes, pruner)
    if settings.alpha is None:
        # Each subtree is judged in the middle of the range of alpha that gives it.
        middles = np.append(np.sqrt(alphas[:-1]) * np.sqrt(alphas[1:]), 2 * alphas[-1])
        middles[0] = alphas[:2].mean()  # at 0, a trial's tree would keep all its noise
        errors = _held_out_errors(trees, trials, middles, pruner, method)
        enough = errors.min() * (1 + 1e-9) + _cost_slack(errors.min(), trials, pruner)
        chosen = len(alphas) - 1 - int(np.argmax(errors[::-1] <= enough))
        curve["held_out_error"] = errors * pruner.layout.gain_unit
    else:
        chosen = int(curve["alpha"].searchsorted(settings.alpha, "right")) - 1
    tree = tree.cut(of_nodes.values <= alphas[chosen]).subtree()
    return Selection(tree, pruner, _thin(curve, chosen))


def _cost_slack(cost: float, trials: list[Part], pruner: Pruner) -> float:
    """A few dear rows decide a mean cost, so a smaller tree may exceed the least by some luck."""
    if not (costs := pruner.layout.error_costs):
        return 0.0
    rows = pruner.trainer.table.rows * sum(trial.share for trial in trials)
    return _STANDARD_ERRORS * float(np.sqrt(cost * np.max(costs) / rows))


def path(
    tree: Tree, of_nodes: NodeAlphas, pruner: Pruner
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The least alpha that gives each subtree, from 0 up, and their figures in users' units."""
    params, values = pruner.trainer.params, of_nodes.values
    found = np.unique(np.append(values[values > 0], 0.0))
    alphas = found[np.append(found[1:] > found[:-1] * (1 + 1e-12), True)]
    root, weight = tree.stats[:1], tree.stats[0, WEIGHT]
    if pruner.layout.error_costs:
        at_root, removed = pruner.layout.errors(root) / weight, pruner.saved_costs(tree)
    else:
        at_root, removed = params.impurity(root), measures.gains(tree, params) * tree.weight
    error = (at_root - _sum_kept(removed, values, alphas) / weight).clip(0)
    unit = params.layout.gain_unit
    return alphas, {
        "alpha": alphas / (of_nodes.weight / min(max(unit, 1e-290), 1e290)),
        "leaves": 1 + _sum_kept(pruner.added_leaves(tree), values, alphas),
        "training_error": error * unit,
    }


def _sum_kept(terms: np.ndarray, of_nodes: np.ndarray, alphas: np.ndarray) -> np.ndarray:
    """For each alpha, the sum over the splits that stay."""
    splits = np.flatnonzero(of_nodes > -np.inf)
    order = splits[np.argsort(of_nodes[splits], kind="stable")]
    sums = np.append(np.cumsum(terms[order][::-1])[::-1], 0)
    return sums[of_nodes[order].searchsorted(alphas, "right")]


def _held_out_errors(
    trees: list[Tree], trials: list[Part], alphas: np.ndarray, pruner: Pruner, method: Method
) -> np.ndarray:
    """The mean squared error at each alpha or, if there are costs, the mean cost."""
    errors, weight, layout = np.zeros(len(alphas)), 0.0, pruner.layout
    measure = layout.errors if layout.error_costs else layout.squared_errors
    for tree, trial in zip(trees, trials, strict=False):
        ending = pruner.held_out_stats(tree, trial, may_be_empty=len(trials) > 1)
        as_leaf = measure(walks.roll_up(tree, ending), tree.stats)
        once_split = measure(ending, tree.stats) + walks.over_children(tree, as_leaf)
        errors += _sum_kept(once_split - as_leaf, method(tree, pruner).values, alphas) + as_leaf[0]
        weight += ending[:, WEIGHT].sum()
    return errors.clip(0) / weight


def _thin(curve: dict[str, np.ndarray], chosen: int) -> dict[str, Any]:
    """Enough points to draw, closest together among the small subtrees."""
    count = len(curve["alpha"])
    spaced = count - np.geomspace(1, count, _CURVE_POINTS).round().astype(int)
    kept = np.arange(count) if count <= _CURVE_POINTS else np.union1d(spaced, [chosen])
    points = {name: np.nan_to_num(values[kept]).tolist() for name, values in curve.items()}
    return points | {"chosen": int(kept.searchsorted(chosen))}
