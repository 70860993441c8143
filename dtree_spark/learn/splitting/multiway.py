"""The splits of ID3 and C4.5: a branch for each category, and a cut of the known values."""

import numpy as np

from dtree_spark.common.jit import helper, inlined
from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT
from dtree_spark.learn.splitting.criteria.base import (
    LEFT,
    RIGHT,
    TOTAL,
    clear,
)
from dtree_spark.learn.splitting.criteria.entropy import information
from dtree_spark.learn.splitting.params import (
    NO_SPLIT,
    SLACK,
    FeatureCells,
    SplitParams,
)


@helper
def _sum_known(node: np.ndarray, pair: FeatureCells, first: int) -> None:
    """Sum the cells from `first` on into `node[RIGHT]`."""
    clear(node[RIGHT])
    for cell in range(first, len(pair.codes)):
        for column in range(len(node[RIGHT])):
            node[RIGHT, column] += pair.stats[cell, column]


@inlined
def best_multiway(params: SplitParams, node: np.ndarray, pair: FeatureCells) -> tuple[float, float]:
    """A branch for each category. ID3 adds one for missing values; C4.5 leaves them out."""
    cells, weight = len(pair.codes), node[TOTAL, WEIGHT]
    lacking = int(pair.codes[0] == MISSING)
    first = lacking if params.gain_ratio else 0
    _sum_known(node, pair, first)
    gain, spread = _entropy(params, node[RIGHT]), _information(params, weight)
    branches = large = 0
    for turn in range(cells - first):
        cell = (turn + lacking) % cells
        stats = pair.stats[cell]
        gain -= _entropy(params, stats)
        spread -= _information(params, stats[WEIGHT])
        large += stats[ROWS] >= params.min_rows and stats[WEIGHT] >= params.min_weight
        pair.sides[cell] = branches if stats[WEIGHT] > 0 else -1
        branches += stats[WEIGHT] > 0
    if large < 2:
        return NO_SPLIT, NO_SPLIT
    if not params.gain_ratio:
        return max(gain / weight, 0.0), max(gain / weight, 0.0)
    if first:
        pair.sides[0] = -1
        spread -= _information(params, pair.stats[0, WEIGHT])
    gain = 0.0 if abs(gain * node[RIGHT, WEIGHT] / weight) < SLACK else gain
    return gain / weight, 0.0 if abs(spread) < SLACK else gain / spread


@inlined
def best_known_cut(
    params: SplitParams, node: np.ndarray, pair: FeatureCells, tops: np.ndarray, least_gap: float
) -> tuple[float, float]:
    """C4.5's threshold on the known values. Its gain pays for the number of cuts it came from."""
    cells, weight, left = len(pair.codes), node[TOTAL, WEIGHT], node[LEFT]
    first = int(pair.codes[0] == MISSING)
    _sum_known(node, pair, first)
    known, right = node[RIGHT, WEIGHT], node[RIGHT]
    least = max(min(0.1 * known / (len(left) - VALUES), 25.0) - SLACK, params.min_weight)
    if max(right[ROWS], known) < 2 * least:
        return NO_SPLIT, NO_SPLIT
    before = _entropy(params, right)
    clear(left)
    best, chosen, cuts, spread = 0.0, 0, 0, 0.0
    for cell in range(first, cells - 1):
        for column in range(len(left)):
            left[column] += pair.stats[cell, column]
            right[column] -= pair.stats[cell, column]
        apart = least_gap == 0 or tops[pair.codes[cell]] + least_gap < tops[pair.codes[cell + 1]]
        if apart and left[WEIGHT] >= least and right[WEIGHT] >= least:
            cuts += 1
            gain = (before - _entropy(params, left) - _entropy(params, right)) / weight
            if gain > best + SLACK:
                best, chosen = gain, cell + 1
                spread = _information(params, left[WEIGHT]) + _information(params, right[WEIGHT])
    best -= np.log2(max(cuts, 1)) / weight
    if best < SLACK:
        return NO_SPLIT, NO_SPLIT
    for cell in range(cells):
        pair.sides[cell] = -1 if cell < first else cell >= chosen
    spread = _information(params, weight) - spread - _information(params, weight - known)
    return best, 0.0 if abs(spread) < SLACK else best * weight / spread


@helper
def _entropy(params: SplitParams, stats: np.ndarray) -> float:
    """In bits, times the weight."""
    entropy = _information(params, stats[WEIGHT])
    for column in range(VALUES, len(stats)):
        entropy -= _information(params, stats[column])
    return entropy


@inlined
def _information(params: SplitParams, weight: float) -> float:
    return information(weight, SLACK if params.gain_ratio else 0.0)
