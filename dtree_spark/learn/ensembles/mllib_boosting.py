"""MLlib's gradient-boosted trees: each is a regression tree of the loss's negative gradient."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common import progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import Bag, Draw, Marked
from dtree_spark.learn.ensembles.scores import Measures, Scores
from dtree_spark.learn.growing.growth import check_nodes
from dtree_spark.learn.growing.presets import totals
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.learn.histograms.stats_layout import WEIGHT, power_above
from dtree_spark.learn.splitting.criteria.mllib import MllibVariance
from dtree_spark.learn.splitting.criteria.variance import TargetSums
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.tree import Tree

_LEAST_LOSS = 0.01  # below this, validationTol is no longer relative to the loss


class Loss(NamedTuple):
    """Both functions take the truth, which is -1 or 1 for classes, and the score."""

    value: Callable[[np.ndarray, np.ndarray], np.ndarray]
    target: Callable[[np.ndarray, np.ndarray], np.ndarray]
    power: int  # of the label's unit in the value


LOSSES = {
    "logistic": Loss(
        lambda y, f: 2 * np.logaddexp(0, -2 * y * f),
        lambda y, f: 4 * y / (1 + np.exp(2 * y * f)),
        0,
    ),
    "squared": Loss(lambda y, f: (y - f) ** 2, lambda y, f: 2 * (y - f), 2),
    "absolute": Loss(lambda y, f: np.abs(y - f), lambda y, f: np.where(y < f, -1.0, 1.0), 1),
}


def fit(trainer: Trainer, draw: Draw) -> Trained:
    settings: Any = trainer.settings
    table, layout, rate = trainer.table, trainer.params.layout, settings.subsamplingRate
    held = Marked(draw, True) if settings.validationIndicatorCol else None
    grown_on = held.other if held else draw
    if not (weight := totals(table, layout, grown_on)[WEIGHT]):
        raise DTreeError(
            "No row of any weight is left to train on.",
            "Mark fewer rows in validationIndicatorCol, or give some rows a weight.",
        )
    least = weight * settings.minWeightFractionPerNode
    split = trainer.params.split._replace(min_weight=float(least))
    trainer = replace(trainer, params=replace(trainer.params, split=split, category_penalty=0.0))
    peak = 1.0
    if table.roles.targets:
        peak = float(np.abs(table.summary.extremes[0, [0, -1]]).max())
    else:
        table = replace(table, blocks=table.blocks.map(_with_signs))
    # Losses are summed as singles, whose range is too short for the label's own unit.
    unit = power_above(peak or 1.0) if LOSSES[settings.lossType].power else 1.0
    terms = partial(_terms, settings.lossType, unit)
    scores = Scores(table, terms, np.zeros(1), draw, held, rate, layout.weight_unit)
    trees: list[Tree] = []
    weights = [1.0] + [settings.stepSize] * (settings.maxIter - 1)
    training, held_out = list[float](), list[float]()
    kept, best, nodes = 0, math.inf, 0
    # There is no base score: the first tree fits the label itself.
    rows = Bag(grown_on, 0, rate, False) if rate < 1 else grown_on
    targets = table
    for number, step in enumerate(weights):
        trees.append(tree := _grow(trainer, targets, peak, rows, number))
        check_nodes(nodes := nodes + len(tree), 1)
        scores.add([(table.bins.splits(tree), tree.values[:, 0] * step)])
        measures = _in_own_units(scores.measure(), unit, LOSSES[settings.lossType].power)
        _check(measures, bool(held))
        targets, peak, rows = scores.table(), float(measures.peaks[0]), scores.draw
        training.append(measures.training)
        text = f"Round {number + 1:,} of {len(weights):,}: training loss {training[-1]:.6g}"
        if held:
            held_out.append(loss := measures.held_out)
            progress.report(f"{text}, validation loss {loss:.6g}", number + 1, len(weights))
            if best - loss < settings.validationTol * max(loss, _LEAST_LOSS):
                break
            if loss < best:
                kept, best = number + 1, loss
        else:
            progress.report(text, number + 1, len(weights))
            kept = number + 1
    history = {"training_loss": training} | ({"validation_loss": held_out} if held else {})
    link = "identity" if table.roles.targets else "half-logit"
    aggregation = Aggregation("sum", tuple(weights[:kept]), (0.0,), link)
    return Trained(trees[:kept], {"history": history}, aggregation)


def _grow(trainer: Trainer, table: BinnedTable, peak: float, rows: Draw, number: int) -> Tree:
    """A regression tree of the labels of `table`, none of which is larger than `peak`."""
    labels = trainer.params.layout
    weighting = labels.weighted, labels.weight_unit, labels.weight_scale
    layout = TargetSums(table.rows, *weighting, units=(power_above(peak or 1.0),), centres=(0.0,))
    params = replace(
        trainer.params,
        layout=layout,
        criterion=MllibVariance.of(layout),
        min_gain=trainer.settings.minInfoGain / max(layout.gain_unit, 1e-300),
    )
    return params.finish(Trainer(table, trainer.settings, params).grow([rows], number)[0])


def _in_own_units(measures: Measures, unit: float, power: int) -> Measures:
    training, held_out = (
        min(math.prod([unit] * power, start=loss), np.finfo(float).max.item())
        for loss in (measures.training, measures.held_out)
    )
    return measures._replace(training=training, held_out=held_out)


def _check(measures: Measures, validates: bool) -> None:
    if validates and math.isnan(measures.held_out):
        raise DTreeError(
            "No row is held out for validation.",
            "Mark some in validationIndicatorCol, or leave it out.",
        )
    if not np.isfinite(measures.peaks).all():
        raise DTreeError("The loss overflowed.", "Scale the label down.")


def _with_signs(block: Block) -> Block:
    return block._replace(labels=2.0 * block.labels - 1)


def _terms(
    name: str, unit: float, truth: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    loss, score = LOSSES[name], scores[0]
    values = loss.value(truth / unit, score / unit)
    return loss.target(truth, score)[:, None], values.astype(np.float32)
