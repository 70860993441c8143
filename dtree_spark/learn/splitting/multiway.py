"""The tests of ID3 and C4.5: a branch for each category, and a cut of the known values."""

import numpy as np

from dtree_spark.common.jit import helper, inlined
from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT
from dtree_spark.learn.splitting.gains import LEFT, NO_SPLIT, RIGHT, TOTAL, Pair, clear, information
from dtree_spark.learn.splitting.params import SLACK, SplitParams


@helper
def _sum_known(node: np.ndarray, pair: Pair, first: int) -> None:
    """Sum the cells from `first` on into `node[RIGHT]`."""
    clear(node[RIGHT])
    for cell in range(first, len(pair.codes)):
        for column in range(len(node[RIGHT])):
            node[RIGHT, column] += pair.stats[cell, column]


@inlined
def best_multiway(params: SplitParams, node: np.ndarray, pair: Pair) -> tuple[float, float]:
    """A branch for each category. ID3 adds one for missing values; C4.5 leaves them out."""
    cells, weight = len(pair.codes), node[TOTAL, WEIGHT]
    lacking = int(pair.codes[0] == MISSING)
    first = lacking if params.gain_ratio else 0
    _sum_known(node, pair, first)
    gain, spread = _entropy(params, node[RIGHT]), information(params, weight)
    branches = large = 0
    for turn in range(cells - first):
        cell = (turn + lacking) % cells
        stats = pair.stats[cell]
        gain -= _entropy(params, stats)
        spread -= information(params, stats[WEIGHT])
        large += stats[ROWS] >= params.min_rows and stats[WEIGHT] >= params.min_weight
        pair.sides[cell] = branches if stats[WEIGHT] > 0 else -1
        branches += stats[WEIGHT] > 0
    if large < 2:
        return NO_SPLIT, NO_SPLIT
    if not params.gain_ratio:
        return max(gain / weight, 0.0), max(gain / weight, 0.0)
    if first:
        pair.sides[0] = -1
        spread -= information(params, pair.stats[0, WEIGHT])
    gain = 0.0 if abs(gain * node[RIGHT, WEIGHT] / weight) < SLACK else gain
    return gain / weight, 0.0 if abs(spread) < SLACK else gain / spread


@inlined
def best_known_cut(
    params: SplitParams, node: np.ndarray, pair: Pair, tops: np.ndarray, least_gap: float
) -> tuple[float, float]:
    """C4.5's threshold on the known values. Its gain pays for the number of cuts it came from."""
    cells, weight, left = len(pair.codes), node[TOTAL, WEIGHT], node[LEFT]
    first = int(pair.codes[0] == MISSING)
    _sum_known(node, pair, first)
    known, right = node[RIGHT, WEIGHT], node[RIGHT]
    least = max(min(0.1 * known / params.values, 25.0) - SLACK, params.min_weight)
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
                spread = information(params, left[WEIGHT]) + information(params, right[WEIGHT])
    best -= np.log2(max(cuts, 1)) / weight
    if best < SLACK:
        return NO_SPLIT, NO_SPLIT
    for cell in range(cells):
        pair.sides[cell] = -1 if cell < first else cell >= chosen
    spread = information(params, weight) - spread - information(params, weight - known)
    return best, 0.0 if abs(spread) < SLACK else best * weight / spread


@helper
def _entropy(params: SplitParams, stats: np.ndarray) -> float:
    """In bits, times the weight."""
    entropy = information(params, stats[WEIGHT])
    for column in range(VALUES, len(stats)):
        entropy -= information(params, stats[column])
    return entropy
