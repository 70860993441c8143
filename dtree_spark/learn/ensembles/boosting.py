"""Gradient boosting (Friedman, 2001), with Newton steps and penalised leaves."""

import logging
import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dtree_spark.common import progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.weights import case_weight
from dtree_spark.data.draws import Draw, Marked, Part, Share, TreeBatch
from dtree_spark.learn.ensembles import losses
from dtree_spark.learn.ensembles.quantiles import quantiles
from dtree_spark.learn.ensembles.scores import Measures, RowScores, Scores
from dtree_spark.learn.growing.growth import check_nodes
from dtree_spark.learn.growing.presets import totals
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.learn.histograms.stats_layout import WEIGHT, positive, power_above
from dtree_spark.learn.pruning import walks
from dtree_spark.learn.splitting.criteria.gradient import Gradient, GradientSums
from dtree_spark.learn.splitting.monotone import constrain
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import Tree
from dtree_spark.settings.losses import LOSSES, USUAL_QUANTILE

log = logging.getLogger("dtree_spark")
_HELD_OUT_SHARE = 0.1
_MOST_ROUNDS, _FIXED_ROUNDS = 500, 100  # with early stopping, and without


def fit(trainer: Trainer, draw: Draw) -> Trained:
    settings = trainer.settings
    booster = _Booster(trainer, draw)
    patience = settings.patience(trainer.table.rows)
    most = settings.numTrees or (_MOST_ROUNDS if patience else _FIXED_ROUNDS)
    rounds: list[list[Tree]] = []
    training, held_out = list[float](), list[float]()
    best, least, nodes = 0, math.inf, 0
    measures = booster.measure()
    for number in range(most):
        rounds.append(booster.grow(number, measures))
        check_nodes(nodes := nodes + sum(map(len, rounds[-1])), 1)
        measures = booster.measure()
        training.append(booster.in_own_units(measures.training))
        text = f"Round {number + 1:,} of {most:,}: training loss {training[-1]:.6g}"
        if booster.held:
            held_out.append(booster.in_own_units(measures.held_out))
            text += f", validation loss {held_out[-1]:.6g}"
        progress.report(text, number + 1, most)
        if not patience or measures.held_out < least:
            best, least = number, measures.held_out
        is_spent = not patience and settings.subsamplingRate == 1 and max(map(len, rounds[-1])) == 1
        if is_spent or number - best >= patience > 0:
            break
    if best + 1 < len(rounds):
        log.info(f"Kept the best {best + 1:,} of {len(rounds):,} rounds")
    history = {"training_loss": training} | ({"validation_loss": held_out} if held_out else {})
    trees = [tree for of_round in rounds[: best + 1] for tree in of_round]
    return Trained(trees, {"history": history}, booster.aggregation)


class _Booster:
    def __init__(self, trainer: Trainer, draw: Draw) -> None:
        table, settings, labels = trainer.table, trainer.settings, trainer.params.layout
        self.settings, self.params, self.held = settings, trainer.params, _held_out(trainer, draw)
        grown_on, self.loss = self.held.other if self.held else draw, _loss(trainer)
        stats = totals(table, labels, grown_on)[None]
        if not stats[0, WEIGHT]:
            raise DTreeError(
                "No rows are left to train on once some are held out.",
                "Hold fewer out, or give more rows or groups.",
            )
        by_class = np.array(labels.class_weights or [1.0])
        if labels.class_weights:
            table = replace(table, blocks=table.blocks.map(partial(_weigh, by_class)))
        self.table, unit = table, labels.weight_unit * power_above(by_class.max())
        case = case_weight(table) / labels.weight_scale
        # Poisson's gradients and hessians both grow with the label, as they do with weights.
        self.rate_unit = self.loss.unit if self.loss.link == "log" else 1.0
        self.step_unit = self.loss.unit if self.loss.power == 2 else 1.0
        self.layout = GradientSums(
            table.rows,
            weighted=True,
            weight_unit=unit,
            weight_scale=labels.weight_scale,
            units=(self.step_unit * math.sqrt(self.rate_unit),),
            case=case / max(1.0, self.rate_unit),
            penalty=settings.regParam,
        )
        if self.loss.renews:
            every = partial(_targets, grown_on, unit)
            base = quantiles(table, every, 1, self.loss.quantile, np.float64)
        else:
            leaf = labels.with_leaf_values(replace(Tree.leaves(1, 0), stats=stats))
            base = self.loss.base_score(leaf.leaf_values()[0])
        link = self.loss.link
        if labels.classes:
            link = "logit" if labels.values == 2 else "softmax"
        self.aggregation = Aggregation("sum", None, tuple(base.tolist()), link)
        rate = settings.subsamplingRate
        self.scores = Scores(table, self.loss.terms, base, draw, self.held, rate, unit)

    def in_own_units(self, loss: float) -> float:
        return min(math.prod([self.loss.unit] * self.loss.power, start=loss), np.finfo(float).max)

    def measure(self) -> Measures:
        measures = self.scores.measure()
        if self.held and math.isnan(measures.held_out):
            raise DTreeError(
                "No row is held out for validation.",
                "Mark some in validationIndicatorCol, give more rows or groups, or set "
                "earlyStoppingRounds=0 and hold none out.",
            )
        found = measures.training, measures.held_out if self.held else 0, *measures.peaks
        if not np.isfinite(found).all():
            raise DTreeError(
                f"The loss overflowed in round {len(self.scores.history.steps) - 1:,}.",
                "Lower stepSize, or raise regParam.",
                kind="setting",
            )
        return measures

    def grow(self, number: int, measures: Measures) -> list[Tree]:
        """A round's trees, one for each score, with the learning rate in their values."""
        peaks = tuple(power_above(float(peak)) for peak in measures.peaks)
        layout = replace(self.layout, peaks=(peaks[0], peaks[1]), dispersion=measures.dispersion)
        params = replace(
            self.params,
            layout=layout,
            criterion=Gradient.of(layout),
            min_gain=self.settings.minInfoGain / max(layout.gain_unit, 1e-300),
            splits_at_zero_gain=False,
            value_limit=self.loss.value_limit,
        )
        count, trees = len(self.aggregation.base_score or ()), []
        trainer = Trainer(self.scores.table(), self.settings, params)
        for grown in trainer.grow([self.scores.draw] * count, number * count):
            tree = replace(params, directions=None).finish(grown)
            values = tree.values.clip(-params.value_limit, params.value_limit) * self.step_unit
            tree = replace(tree, values=self._renewed(tree) if self.loss.renews else values)
            if params.directions is not None:
                tree = constrain(tree, params.directions)
            trees.append(replace(tree, values=tree.values * self.settings.value("stepSize") + 0.0))
        self.scores.add([(self.table.bins.splits(tree), tree.values[:, 0]) for tree in trees])
        return trees

    def _renewed(self, tree: Tree) -> np.ndarray:
        """A leaf gets the quantile of its residuals, and a split the mean of its leaves."""
        scored: Any = self.table.blocks.with_state(self.scores.history)
        table = replace(self.table, blocks=scored)
        units = self.loss.unit, self.layout.weight_unit
        residuals = partial(_residuals, self.table.bins.splits(tree), self.scores.draw, *units)
        found = quantiles(table, residuals, len(tree), self.loss.quantile, np.float32)
        found = np.nan_to_num(found).astype(np.float64) * self.loss.unit
        shares = tree.weight / positive(tree.weight[:1])
        means = walks.over_leaves(tree, found * shares) / positive(shares)
        return np.where(tree.child_count > 0, means, found)[:, None]


def _held_out(trainer: Trainer, draw: Draw) -> Part | None:
    settings = trainer.settings
    if settings.validationIndicatorCol:
        return Marked(draw, True)
    share = Share(draw, True, settings.validationFraction or _HELD_OUT_SHARE)
    return share if settings.holds_out(trainer.table.rows) else None


def _loss(trainer: Trainer) -> losses.Loss:
    settings, table = trainer.settings, trainer.table
    kind = getattr(losses, LOSSES[settings.loss_name][1])
    if not table.roles.targets:
        return kind()
    (low, high), name = table.summary.extremes[0, [0, -1]].tolist(), table.roles.labels[0].name
    if kind is losses.Poisson:
        if low < 0 or not high:
            raise DTreeError(
                f"The label {name!r} holds {f'{low:g}' if low else 'only 0'}, but the Poisson loss "
                "needs counts or rates: none negative, and some above 0.",
                "Filter the rows, or choose another loss.",
                column=name,
            )
        # Tiny rates are counted in their own unit, or the penalty would outweigh them.
        return kind(max(min(1.0, power_above(high)), power_above(high) / 2**40))
    share = settings.quantile or (USUAL_QUANTILE if kind is losses.Quantile else 0.5)
    return kind(power_above(high / 2 - low / 2), share)


def _weigh(by_class: np.ndarray, block: Block) -> Block:
    weights = by_class.take(block.labels[:, 0])
    return block._replace(weights=weights if block.weights is None else weights * block.weights)


def _weights(block: Block, rows: np.ndarray, unit: float) -> np.ndarray | None:
    return None if block.weights is None else block.weights.take(rows) / unit


def _targets(draw: Draw, weight_unit: float, block: Block) -> tuple:
    rows = draw.rows(block)
    return np.zeros(len(rows), np.int32), block.labels[rows, 0], _weights(block, rows, weight_unit)


def _residuals(
    splits: Splits, draw: Draw, unit: float, weight_unit: float, scored: tuple[Block, RowScores]
) -> tuple:
    block, state = scored
    rows, nodes, _ = next(TreeBatch((draw,)).route(splits, block._replace(marked=state.skipped)))
    residuals = (block.labels[:, 0] - state.scores[0]).take(rows) / unit
    return nodes, residuals, _weights(block, rows, weight_unit)
