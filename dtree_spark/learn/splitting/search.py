"""The split search: the best split on one feature at one node, from its compact histogram."""

from typing import Any, NamedTuple

import numpy as np

from dtree_spark.common.jit import inlined, kernel, read_only
from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.compact import CompactHistograms
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.binary import EVERY_SUBSET, best_cut, best_subset
from dtree_spark.learn.splitting.criteria.base import (
    BOUNDS,
    DIRECTION,
    NODE_ROWS,
    TOTAL,
    Criterion,
    enter,
)
from dtree_spark.learn.splitting.multiway import best_known_cut, best_multiway
from dtree_spark.learn.splitting.params import (
    NO_SPLIT,
    FeatureCells,
    GrowerParams,
    SearchedNodes,
    SplitParams,
)

_FEW_ROWS = 4  # to a category
_u = np.uint64


class Scores(NamedTuple):
    gain: np.ndarray  # per pair; NO_SPLIT if it has no valid split
    merit: np.ndarray  # what features are compared by: the gain, or C4.5's ratio
    sides: np.ndarray  # per cell, its branch, or -1 if it has none; sure only if asked for


class _Job(NamedTuple):
    """A chunk to search. Each kind of split has a kernel, compiled only if some table needs it."""

    chunk: CompactHistograms
    features: np.ndarray  # of every chunk's pairs
    turns: int  # features to a node
    categorical: np.ndarray
    directions: np.ndarray
    totals: np.ndarray
    bounds: np.ndarray
    luck: np.ndarray
    order: np.ndarray
    keys: np.ndarray
    out: Scores


def score(
    chunk: CompactHistograms,
    features: np.ndarray,
    searched: SearchedNodes,
    luck: np.ndarray,
    params: GrowerParams,
    with_sides: bool = False,
) -> Scores:
    """`features` and `luck` are [node, turn], for all the chunks."""
    pairs, cells, bins, splits = len(chunk.bounds) - 1, len(chunk.codes), params.bins, params.split
    scores = Scores(np.full(pairs, NO_SPLIT), np.full(pairs, NO_SPLIT), np.empty(cells, np.int32))
    node = np.zeros((NODE_ROWS, params.layout.width))
    used = read_only(features.reshape(-1)), features.shape[1], bins.categorical
    scratch = np.empty(cells, np.uint32), np.empty(cells)
    totals, _, bounds = searched
    directions = np.empty(0) if params.directions is None else params.directions
    job = _Job(chunk, *used, directions, totals, bounds, luck.reshape(-1), *scratch, scores)
    if bins.categorical.any():
        _score_multiway(params.criterion, splits, node, job) if splits.multiway else _score_subsets(
            params.criterion, splits, node, job, bins.starts
        )
    if not bins.categorical.all():
        if splits.gain_ratio:
            _score_known_cuts(params.criterion, splits, node, job, bins, params.least_gaps)
        else:
            _score_cuts(params.criterion, splits, node, job, with_sides)
    if params.category_penalty:
        _penalise(chunk, features, totals, params, scores)
    return scores


def _penalise(
    chunk: CompactHistograms,
    features: np.ndarray,
    totals: np.ndarray,
    params: GrowerParams,
    scores: Scores,
) -> None:
    """By chance, each category beyond two gains about the node's impurity over its rows."""
    used = features.reshape(-1)[chunk.first : chunk.first + len(scores.gain)]
    spare = chunk.bounds[1:] - chunk.bounds[:-1] - 2
    if not len(pairs := np.flatnonzero(params.bins.categorical[used] & (spare > 0))):
        return
    spare, stats = spare[pairs], totals[(chunk.first + pairs) // features.shape[1]]
    chance = spare * params.impurity(stats) / stats[:, ROWS]
    if params.repeats:  # a row drawn twice is no new evidence, which tells most in small categories
        chance *= 1 + params.repeats / 2 * np.minimum(1, _FEW_ROWS * spare / stats[:, ROWS])
    merit = scores.merit[pairs] - params.category_penalty * chance
    # A few categories stay as a last resort, for an exclusive-or, unless other features are drawn.
    few = (spare + 2 <= EVERY_SUBSET) & (params.drawn_features == params.bins.width)
    last_resort = np.where(few & (merit > NO_SPLIT), 0.0, NO_SPLIT)
    scores.merit[pairs] = np.where(merit > 0, merit, last_resort)


@kernel
def _score_cuts(
    criterion: Criterion, params: SplitParams, node: np.ndarray, job: _Job, with_sides: bool
) -> None:
    for index in range(len(job.out.gain)):
        if _is_due(criterion, node, job, index, False):
            gain = best_cut(criterion, params, node, _pair(job, index), with_sides)
            job.out.gain[index] = job.out.merit[index] = gain


@kernel
def _score_subsets(
    criterion: Criterion, params: SplitParams, node: np.ndarray, job: _Job, starts: np.ndarray
) -> None:
    for index in range(len(job.out.gain)):
        if _is_due(criterion, node, job, index, True):
            feature = job.features[job.chunk.first + index]
            arity = starts[feature + 1] - starts[feature] - 1
            gain = best_subset(criterion, params, node, _pair(job, index), arity)
            job.out.gain[index] = job.out.merit[index] = gain


@kernel
def _score_multiway(criterion: Criterion, params: SplitParams, node: np.ndarray, job: _Job) -> None:
    for index in range(len(job.out.gain)):
        if _is_due(criterion, node, job, index, True):
            job.out.gain[index], job.out.merit[index] = best_multiway(
                params, node, _pair(job, index)
            )


@kernel
def _score_known_cuts(
    criterion: Criterion, params: SplitParams, node: np.ndarray, job: _Job, bins: Bins, gaps: Any
) -> None:
    for index in range(len(job.out.gain)):
        if _is_due(criterion, node, job, index, False):
            feature = job.features[job.chunk.first + index]
            tops = bins.tops[bins.starts[feature] :]
            found = best_known_cut(params, node, _pair(job, index), tops, gaps[feature])
            job.out.gain[index], job.out.merit[index] = found


@inlined
def _is_due(
    criterion: Criterion, node: np.ndarray, job: _Job, index: int, categorical: bool
) -> bool:
    """Whether the pair is of this kind and has values to tell apart. Enters a new node."""
    at, turn = divmod(_u(job.chunk.first + index), _u(job.turns))
    if index == 0 or turn == 0:
        for column in range(node.shape[1]):
            node[TOTAL, column] = job.totals[at, column]
        node[BOUNDS, 0], node[BOUNDS, 1] = job.bounds[at, 0], job.bounds[at, 1]
        enter(criterion, node)
    cells = job.chunk.bounds[index + 1] - job.chunk.bounds[index]
    feature = job.features[job.chunk.first + index]
    if len(job.directions):
        node[BOUNDS, DIRECTION] = job.directions[feature]
    return cells > 1 and job.categorical[feature] == categorical


@inlined
def _pair(job: _Job, index: int) -> FeatureCells:
    chunk, luck = job.chunk, job.luck[job.chunk.first + index] if len(job.luck) else 0.0
    start, stop = chunk.bounds[index], chunk.bounds[index + 1]
    sides = job.out.sides[start:stop]
    return FeatureCells(
        chunk.codes[start:stop], chunk.stats[start:stop], sides, job.order, job.keys, luck
    )
