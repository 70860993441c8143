"""How much a split in two reduces a node's impurity."""

from typing import NamedTuple

import numpy as np

from dtree_spark.common.jit import helper, inlined
from dtree_spark.learn.histograms.stats_layout import ENTROPY, GINI, ROWS, VALUES, VARIANCE, WEIGHT
from dtree_spark.learn.splitting.params import SLACK, SplitParams

NO_SPLIT = -np.inf  # the gain where no test is allowed
# Gains this close are tied, so that rounding cannot overrule "first column, lowest threshold".
TIED_SHARE = 1e-9
TIED_BITS = 1e-13
_ROUNDING = 8 * 2.0**-52


# A node that is being searched is a matrix of statistics, with these rows:
TOTAL = 0
LEFT, RIGHT = 1, 2  # of the candidate at hand
CENTRE = 3  # the node's mean, for variance. Sums of deviations from it keep the digits that matter
UNTRIED = 4  # the classes that have not yet ordered the categories
BEFORE = 5  # starts with the node's own term in the gain
NODE_ROWS = 6


class Pair(NamedTuple):
    """The cells of one feature at one node."""

    codes: np.ndarray
    stats: np.ndarray
    sides: np.ndarray
    order: np.ndarray  # scratch: the cells in the order of a scan
    keys: np.ndarray  # scratch: what they were sorted by
    luck: float  # for a random cut


@inlined
def clear(stats: np.ndarray) -> None:
    for column in range(len(stats)):
        stats[column] = 0.0


@helper
def enter(params: SplitParams, total: np.ndarray, node: np.ndarray) -> None:
    before = params.outputs * information(params, total[WEIGHT])
    for column in range(len(total)):
        node[TOTAL, column] = total[column]
    for column in range(VALUES, VALUES + params.values):
        if params.criterion == ENTROPY:
            before -= information(params, total[column])
        elif params.criterion == VARIANCE and not params.mllib:
            node[CENTRE, column], node[TOTAL, column] = total[column] / total[WEIGHT], 0.0
    node[BEFORE, 0] = impurity_of(params, total) if params.mllib else before


@inlined
def is_allowed(params: SplitParams, node: np.ndarray) -> bool:
    """Whether both sides are large enough."""
    fewer = min(node[LEFT, ROWS], node[TOTAL, ROWS] - node[LEFT, ROWS])
    lighter = min(node[LEFT, WEIGHT], node[TOTAL, WEIGHT] - node[LEFT, WEIGHT])
    return (
        fewer >= params.min_rows and lighter >= params.min_weight and (lighter > 0 or params.mllib)
    )


@inlined
def split_gain(params: SplitParams, node: np.ndarray) -> float:
    """Of LEFT against the rest; NO_TEST if that is not allowed."""
    if not is_allowed(params, node):
        return NO_SPLIT
    if params.mllib:
        return _mllib_gain(params, node)
    if params.criterion == ENTROPY:
        return _entropy_gain(params, node)
    return variance_gain(params, node, VALUES + params.values)


@inlined
def variance_gain(params: SplitParams, node: np.ndarray, width: int) -> float:
    """The variance between the sides; Gini is the variance of the classes' indicators.

    This form does not subtract nearly equal impurities.
    """
    weight, on_left, squares = node[TOTAL, WEIGHT], node[LEFT, WEIGHT], 0.0
    for column in range(VALUES, width):
        excess = node[LEFT, column] * weight - node[TOTAL, column] * on_left
        noise = _ROUNDING * abs(node[CENTRE, column]) * on_left + params.quantum * node[TOTAL, ROWS]
        counts = (abs(excess) > noise * weight) & (column < VALUES + params.values)
        squares += excess * excess * counts
    return squares / (weight * weight * on_left * (weight - on_left) * params.outputs)


@inlined
def is_better(params: SplitParams, gain: float, best: float) -> bool:
    if params.mllib:
        return gain > best
    return gain > best * (1 + TIED_SHARE) + (TIED_BITS if params.criterion == ENTROPY else 0.0)


@inlined
def information(params: SplitParams, weight: float) -> float:
    """An entropy in bits, times its weight, is this of the whole less this of each part."""
    return weight * np.log2(weight) if weight > (SLACK if params.gain_ratio else 0.0) else 0.0


@helper
def _entropy_gain(params: SplitParams, node: np.ndarray) -> float:
    total, left = node[TOTAL], node[LEFT]
    sides = information(params, left[WEIGHT]) + information(params, total[WEIGHT] - left[WEIGHT])
    gain = node[BEFORE, 0] - params.outputs * sides
    for column in range(VALUES, len(total)):
        gain += information(params, left[column]) + information(
            params, total[column] - left[column]
        )
    return max(gain / (total[WEIGHT] * params.outputs), 0.0)


@helper
def _mllib_gain(params: SplitParams, node: np.ndarray) -> float:
    """MLlib has no tolerance, so the order of its operations decides its ties."""
    total, left, right = node[TOTAL], node[LEFT], node[RIGHT]
    for column in range(len(total)):
        right[column] = total[column] - left[column]
    weight = left[WEIGHT] + right[WEIGHT]
    gain = node[BEFORE, 0] - left[WEIGHT] / weight * impurity_of(params, left)
    return gain - right[WEIGHT] / weight * impurity_of(params, right)


@helper
def impurity_of(params: SplitParams, stats: np.ndarray) -> float:
    """As MLlib computes it."""
    weight = stats[WEIGHT]
    if weight <= 0:
        return 0.0
    if params.criterion == VARIANCE:
        return (stats[VALUES + 1] - stats[VALUES] * stats[VALUES] / weight) / weight
    impurity = 1.0 if params.criterion == GINI else 0.0
    for column in range(VALUES, len(stats)):
        share = stats[column] / weight
        if share > 0:
            impurity -= share * (share if params.criterion == GINI else np.log(share) / np.log(2.0))
    return impurity
