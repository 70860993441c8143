"""Splits in two, as CART and MLlib make them: at a threshold, or into two sets of categories."""

import numpy as np

from dtree_spark.common.jit import helper, inlined
from dtree_spark.data.binning.bins import MISSING
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, WEIGHT
from dtree_spark.learn.splitting.criteria.base import (
    BOUNDS,
    CENTRE,
    DIRECTION,
    LEFT,
    TOTAL,
    UNTRIED,
    Criterion,
    clear,
    side_values,
    sort_key,
    split_gain,
)
from dtree_spark.learn.splitting.params import NO_SPLIT, TIED_SHARE, FeatureCells, SplitParams

EVERY_SUBSET = 10  # categories at a node, up to which no ordering has to stand in for all subsets
_ORDERINGS = 8  # above that, so many of the heaviest classes each give one
_u = np.uint64


@inlined
def _move_left(node: np.ndarray, stats: np.ndarray, cell: int, sign: float, width: int) -> None:
    weight = stats[_u(cell), WEIGHT]
    for column in range(width):
        node[LEFT, column] += sign * (stats[_u(cell), column] - weight * node[CENTRE, column])


@inlined
def _gain(criterion: Criterion, params: SplitParams, node: np.ndarray, width: int) -> float:
    """Of LEFT against the rest, if both are large enough."""
    fewer = min(node[LEFT, ROWS], node[TOTAL, ROWS] - node[LEFT, ROWS])
    lighter = min(node[LEFT, WEIGHT], node[TOTAL, WEIGHT] - node[LEFT, WEIGHT])
    if fewer >= params.min_rows and lighter >= params.min_weight and (lighter > 0 or params.mllib):
        return split_gain(criterion, node, width)
    return NO_SPLIT


@helper
def _is_monotone(criterion: Criterion, node: np.ndarray) -> bool:
    """Whether the sides' values are in the right order, and are not clipped to the same bound."""
    left, right = side_values(criterion, node)
    low, high = node[BOUNDS, 0], node[BOUNDS, 1]
    is_flat = max(left, right) < low or min(left, right) > high
    return not is_flat and (right - left) * node[BOUNDS, DIRECTION] >= 0


@inlined
def _is_better(
    criterion: Criterion, params: SplitParams, node: np.ndarray, gain: float, best: float
) -> bool:
    if not gain > (best if params.mllib else best * (1 + TIED_SHARE) + criterion.noise):
        return False
    return not params.monotone or _is_monotone(criterion, node)


@helper
def _best_prefix(
    criterion: Criterion,
    params: SplitParams,
    node: np.ndarray,
    pair: FeatureCells,
    fixed: int,
    count: int,
    best: float,
) -> tuple[float, int]:
    """Send the first 1 to `count` cells of the order left, but at least `fixed` + 1 of them.

    Returns the gain and the number of cells if that beats `best`, else `best` and 0.
    """
    if params.random:
        fixed += int(pair.luck * (count - fixed))
        count = min(count, fixed + 1)
    clear(node[LEFT])
    chosen, width = 0, node.shape[1]
    # Two classes or one target, by far the commonest case, get loops of a constant length.
    for taken in range(count):
        if width == 4:
            _move_left(node, pair.stats, pair.order[_u(taken)], 1.0, 4)
            gain = _gain(criterion, params, node, 4)
        else:
            _move_left(node, pair.stats, pair.order[_u(taken)], 1.0, width)
            gain = _gain(criterion, params, node, width)
        if taken >= fixed and _is_better(criterion, params, node, gain, best):
            best, chosen = gain, taken + 1
    return best, chosen


@inlined
def _take_sides(pair: FeatureCells, left: int) -> None:
    for taken in range(len(pair.codes)):
        pair.sides[pair.order[taken]] = taken >= left


@inlined
def best_cut(
    criterion: Criterion,
    params: SplitParams,
    node: np.ndarray,
    pair: FeatureCells,
    with_sides: bool,
) -> float:
    """A threshold, with the missing values on the right (perhaps alone) or else on the left."""
    cells, best = len(pair.codes), NO_SPLIT
    lacking = int(pair.codes[0] == MISSING)
    for missing_left in range(1 + lacking):
        shift = lacking - missing_left
        for taken in range(cells):
            pair.order[taken] = taken + shift
        pair.order[cells - 1] = 0 if shift else cells - 1
        best, left = _best_prefix(criterion, params, node, pair, missing_left, cells - 1, best)
        if left and with_sides:
            _take_sides(pair, left)
    return best


@inlined
def best_subset(
    criterion: Criterion, params: SplitParams, node: np.ndarray, pair: FeatureCells, arity: int
) -> float:
    """Two sets of categories; a missing value counts as one more category.

    For two classes or one target, the best pair of sets is a cut of the categories in the order of
    their means (Breiman and others, 1984), unless a branch's least size rules that cut out.
    """
    cells, stats = len(pair.codes), pair.stats
    if params.mllib:
        orderings, every = 1, arity <= params.mllib_subsets
    else:
        present = 0
        for column in range(VALUES, VALUES + criterion.values):
            node[UNTRIED, column] = 1.0 if not criterion.of_classes else node[TOTAL, column]
            present += node[UNTRIED, column] > 0
        two_classes = criterion.of_classes and present <= criterion.outputs + 1
        orderings = 1 if two_classes and criterion.outputs == 1 else min(present, _ORDERINGS)
        every = orderings > 1
        for cell in range(cells):
            every |= stats[cell, ROWS] < params.min_rows or stats[cell, WEIGHT] < params.min_weight
        every &= cells <= EVERY_SUBSET and not params.random
    if every:
        # MLlib's last category is always on the right; where it is absent, each set comes twice.
        free = cells if params.mllib and pair.codes[cells - 1] < arity else cells - 1
        return _best_mask(criterion, params, node, pair, free)
    best = NO_SPLIT
    for _ in range(1 if params.random else orderings):
        column = VALUES
        for other in range(VALUES, VALUES + criterion.values):
            column = other if node[UNTRIED, other] > node[UNTRIED, column] else column
        node[UNTRIED, column] = 0.0
        for cell in range(cells):
            pair.keys[cell] = _sort_key(criterion, params, pair, cell, column)
        _sort(pair.order, pair.keys, cells)
        best, left = _best_prefix(criterion, params, node, pair, 0, cells - 1, best)
        if left:
            _take_sides(pair, left)
    return best


@inlined
def _sort_key(
    criterion: Criterion, params: SplitParams, pair: FeatureCells, cell: int, column: int
) -> float:
    stats = pair.stats[cell]
    if params.random:
        word = _u(pair.luck * 2.0**53) * _u(pair.codes[cell] + 1) * _u(0x9E3779B97F4A7C15)
        return np.float64((word ^ (word >> _u(29))) * _u(0xBF58476D1CE4E5B9))
    return sort_key(criterion, stats, column) if stats[WEIGHT] > 0 else np.inf


@helper
def _sort(order: np.ndarray, keys: np.ndarray, count: int) -> None:
    """Shell's sort, by key and then by position: it needs no memory and compiles quickly."""
    for cell in range(count):
        order[cell] = cell
    gap = 1
    while gap * 5 < count:
        gap = gap * 9 // 4 + 1
    while gap:
        for place in range(gap, count):
            key, cell = keys[place], order[place]
            while place >= gap:
                other, other_key = order[_u(place - gap)], keys[_u(place - gap)]
                if other_key < key or (other_key == key and other < cell):
                    break
                keys[_u(place)], order[_u(place)] = other_key, other
                place -= gap
            keys[_u(place)], order[_u(place)] = key, cell
        gap = (gap * 4 - 1) // 9


@helper
def _best_mask(
    criterion: Criterion, params: SplitParams, node: np.ndarray, pair: FeatureCells, free: int
) -> float:
    """Try every set of the first `free` cells on the left, counting upwards in binary."""
    clear(node[LEFT])
    best, chosen = NO_SPLIT, 0
    for mask in range(1, 1 << free):
        cell = 0
        while not mask >> cell & 1:
            _move_left(node, pair.stats, cell, -1.0, node.shape[1])
            cell += 1
        _move_left(node, pair.stats, cell, 1.0, node.shape[1])
        gain = _gain(criterion, params, node, node.shape[1])
        if _is_better(criterion, params, node, gain, best):
            best, chosen = gain, mask
    for cell in range(len(pair.codes)):
        pair.sides[cell] = 1 - (chosen >> cell & 1)
    return best
