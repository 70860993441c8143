"""Newton's step on any loss, from the sums of its gradients G and hessians H.

A leaf's value is -G / (H + penalty), and a side of value v scores -(2 G + (H + penalty) v) v.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from dtree_spark.common.jit import inlined, kernel
from dtree_spark.data.binning.blocks import Block
from dtree_spark.learn.histograms.stats_layout import (
    VALUES,
    WEIGHT,
    Reading,
    RowStats,
    StatsLayout,
    positive,
)
from dtree_spark.learn.splitting.criteria.base import BEFORE, BOUNDS, LEFT, TOTAL, Criterion
from dtree_spark.model.router import RowAssignments
from dtree_spark.model.tree import Tree

GRADIENT, HESSIAN = VALUES, VALUES + 1
_LEAST_HESSIAN = 1e-3  # of a side, in ordinary rows
_SMOOTHING = 10.0  # ordinary rows, which draw a rare category to the middle of the order
_ROUNDING = 1e-12  # of the scores


@dataclass(frozen=True)
class GradientSums(StatsLayout):
    """A block's labels are [row, tree, gradient or hessian], in the label's unit.

    Each amount is rounded to one integer, of some 40 bits on four million rows.
    """

    peaks: tuple[float, float] = 1.0, 1.0  # powers of two that no gradient, or hessian, exceeds
    case: float = 1.0  # the weight of an ordinary row
    penalty: float = 0.0  # in ordinary rows
    dispersion: float = 1.0  # what a split of noise gains

    @property
    def span(self) -> int:
        return 4

    @cached_property
    def reading(self) -> Reading:
        step = self.weight_unit / self.weight_scale / self.limb
        rows, weight = np.eye(4)[:2]
        sums = np.array([0, 0, *self.peaks]) * step
        return Reading(rows, weight * step, sums, np.array([GRADIENT] * 3 + [HESSIAN]))

    def amounts(
        self, block: Block, assigned: RowAssignments, tree_of: np.ndarray | None = None
    ) -> RowStats:
        assert tree_of is not None
        weights = np.empty(0) if block.weights is None else block.weights
        scales = self.limb / np.array([1, *self.peaks])
        amounts = np.empty((len(assigned.rows), 4), np.int64)
        where = assigned.rows, assigned.nodes, tree_of
        _round(block.labels, weights, 1 / self.weight_unit, *where, scales, amounts)
        return RowStats(np.zeros((len(amounts), 1), np.int32), amounts)

    def steps(self, stats: np.ndarray) -> np.ndarray:
        return -stats[:, GRADIENT] / positive(stats[:, HESSIAN] + self.penalty * self.case)

    def with_leaf_values(self, tree: Tree) -> Tree:
        """In the label's unit, and not yet clipped."""
        values = self.steps(tree.stats)[:, None]
        return replace(tree, values=values, stats=tree.stats[:, :0].copy(), impurity=tree.gain)


class Gradient(Criterion):
    @classmethod
    def of(cls, layout: Any) -> Self:
        return cls(1, 1, False, 0.0, case=layout.case, penalty=layout.penalty * layout.case)

    def impurity_terms(self, layout: Any, stats: np.ndarray) -> np.ndarray:
        return np.full((len(stats), 1), layout.dispersion)

    def node_values(self, layout: Any, stats: np.ndarray) -> np.ndarray:
        return layout.steps(stats)

    def enter(self, node: np.ndarray) -> None:
        node[BEFORE, 0] = _score(node, node[TOTAL, GRADIENT], node[TOTAL, HESSIAN] + self.penalty)

    def gain(self, node: np.ndarray, width: int) -> float:
        gradient, left = node[LEFT, GRADIENT], node[LEFT, HESSIAN]
        right = node[TOTAL, HESSIAN] - left
        score = _score(node, gradient, left + self.penalty)
        score += _score(node, node[TOTAL, GRADIENT] - gradient, right + self.penalty)
        gain = score - node[BEFORE, 0]
        is_sure = (gain > _ROUNDING * abs(score)) & (min(left, right) >= _LEAST_HESSIAN * self.case)
        return gain * is_sure / node[TOTAL, WEIGHT]

    def side_values(self, node: np.ndarray) -> tuple[float, float]:
        gradient, hessian = node[LEFT, GRADIENT], node[LEFT, HESSIAN]
        right = (gradient - node[TOTAL, GRADIENT]) / (node[TOTAL, HESSIAN] - hessian + self.penalty)
        return -gradient / (hessian + self.penalty), right

    def sort_key(self, stats: np.ndarray, column: int) -> float:
        return -stats[GRADIENT] / (stats[HESSIAN] + _SMOOTHING * self.case)


@inlined
def _score(node: np.ndarray, gradient: float, hessian: float) -> float:
    value = min(max(-gradient / max(hessian, 1e-300), node[BOUNDS, 0]), node[BOUNDS, 1])
    return -(2 * gradient + hessian * value) * value


@kernel
def _round(
    labels: np.ndarray,
    weights: np.ndarray,
    per_weight: float,
    rows: np.ndarray,
    nodes: np.ndarray,
    tree_of: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    of_weight, of_gradient, of_hessian = scales[0], scales[1], scales[2]
    for entry in range(len(out)):
        row, tree = np.uint64(rows[entry]), np.uint64(tree_of[np.uint64(nodes[entry])])
        weight = weights[row] * per_weight if len(weights) else 1.0
        gradient, hessian = labels[row, tree, 0], labels[row, tree, 1]
        out[entry, 0], out[entry, 1] = 1, np.int64(weight * of_weight)
        out[entry, 2] = np.int64(weight * of_gradient * gradient)
        out[entry, 3] = np.int64(weight * of_hessian * hessian)
