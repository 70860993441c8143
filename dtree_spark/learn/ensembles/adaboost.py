"""AdaBoost for any number of classes: SAMME (Zhu, Zou, Rosset and Hastie, 2009)."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from dtree_spark.common import progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import Draw, TreeBatch
from dtree_spark.data.partitions import History
from dtree_spark.learn.growing.growth import check_nodes
from dtree_spark.learn.growing.trainer import Trained, Trainer
from dtree_spark.learn.histograms.stats_layout import VALUES, WEIGHT, power_above
from dtree_spark.learn.pruning import measures
from dtree_spark.model.aggregation import Aggregation
from dtree_spark.model.decision import Decision
from dtree_spark.model.router import Splits


def fit(trainer: Trainer, draw: Draw) -> Trained:
    """The total weight of the rows stays as it is at the start."""
    table, settings, params = trainer.table, trainer.settings, trainer.params
    classes = params.layout.values
    by_class = np.array(params.layout.class_weights or np.ones(classes))
    unit = power_above(table.summary.heaviest * by_class.max())
    layout = replace(params.layout, weighted=True, class_weights=None, weight_unit=unit)
    params = replace(params, layout=layout)
    history = History[Block, np.ndarray]("weights", [partial(_first_weights, by_class, draw)])
    trees, estimator_weights, rounds = [], [], settings.value("numTrees")
    nodes = 0
    for number in range(rounds):
        blocks = table.blocks.with_state(history).map(_weigh)
        tree = Trainer(replace(table, blocks=blocks), settings, params).grow([draw], number)[0]
        if not number:  # a class may be declared and have no rows
            classes = int(np.count_nonzero(tree.stats[0, VALUES:]))
        leaves = tree.stats[tree.child_count == 0]
        error = layout.errors(leaves).sum() / leaves[:, WEIGHT].sum()
        text = f"Round {number + 1:,} of {rounds:,}: weighted error {error:.4f}"
        progress.report(text, number + 1, rounds)
        if error >= 1 - 1 / classes - 1e-12 and error > 0:
            break
        trees.append(params.finish(replace(tree, gain=measures.gains(tree, params))))
        nodes += len(tree)
        check_nodes(nodes, layout.width)
        if error < 1e-15:
            estimator_weights.append(1.0)
            break
        estimator_weights.append(settings.stepSize * math.log((1 - error) / error * (classes - 1)))
        kept = math.exp(-estimator_weights[-1])
        factors = np.array([kept, 1]) / ((1 - error) * kept + error)
        predicted = Decision().decide(tree.stats[:, VALUES:])
        history.steps.append(partial(_reweigh, table.bins.splits(tree), predicted, factors))
    if not trees:
        raise DTreeError(
            "The first tree is no better than chance, so there is nothing to boost.",
            "Raise maxDepth, or add features.",
        )
    return Trained(trees, {}, Aggregation("vote", tuple(estimator_weights)))


def _weigh(weighted: tuple[Block, np.ndarray]) -> Block:
    return weighted[0]._replace(weights=weighted[1])


def _first_weights(by_class: np.ndarray, draw: Draw, block: Block, _: None) -> np.ndarray:
    """Rows outside the draw weigh nothing, so that their weights cannot run away."""
    weights, rows = np.zeros(block.height), draw.rows(block)
    weights[rows] = by_class[block.labels[rows, 0]]
    return weights if block.weights is None else weights * block.weights


def _reweigh(
    splits: Splits, predicted: np.ndarray, factors: np.ndarray, block: Block, weights: np.ndarray
) -> np.ndarray:
    wrong = predicted.take(next(TreeBatch().route(splits, block)).nodes) != block.labels[:, 0]
    return factors.take(wrong.view(np.uint8)) * weights
