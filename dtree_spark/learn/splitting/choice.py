"""Chooses, for each node, among the best splits of its features."""

from collections.abc import Iterator

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.threads import in_threads
from dtree_spark.data import hashing
from dtree_spark.learn.histograms.compact import NodeHistograms, compact
from dtree_spark.learn.histograms.stats_layout import ROWS
from dtree_spark.learn.splitting.chosen import ChosenSplits, describe
from dtree_spark.learn.splitting.params import (
    NO_SPLIT,
    SLACK,
    TIED_SHARE,
    GrowerParams,
    SearchedNodes,
)
from dtree_spark.learn.splitting.search import score
from dtree_spark.learn.splitting.shortlist import shortlists

_PAIRS_AT_ONCE = 1 << 20
_SHARED = 1 << 15  # cells, from which on the search is worth starting threads for


def best_splits(
    counted: NodeHistograms, searched: SearchedNodes, params: GrowerParams, threads: int
) -> Iterator[tuple[np.ndarray, ChosenSplits]]:
    """Yields the positions of nodes that are to be split, with their splits."""
    for part in ragged.batches(np.full(len(searched.totals), params.bins.width), _PAIRS_AT_ONCE):
        among = np.arange(part.start, part.stop)
        chosen = _best_features(counted.take(part), searched.take(part), params, threads)
        nodes = among[chosen >= 0]
        features = chosen[chosen >= 0, None].astype(np.int32)
        # Searching the winners again costs little, and spares keeping every feature's split.
        winners = searched.take(nodes)
        luck = _luck(winners.paths, features, params)
        for chunk in compact(counted.take(nodes), features, params.bins, params.layout):
            scores = score(chunk, features, winners, luck, params, with_sides=True)
            done = slice(chunk.first, chunk.first + len(scores.gain))
            yield nodes[done], describe(chunk, features[done, 0], scores, params)


def feature_scores(
    counted: NodeHistograms,
    features: np.ndarray,
    searched: SearchedNodes,
    params: GrowerParams,
    threads: int = 1,
) -> tuple[np.ndarray, np.ndarray]:
    """The gain and the merit of each node's features, both shaped like `features`."""

    def of_columns(columns: slice) -> np.ndarray:
        some = np.ascontiguousarray(features[:, columns], np.int32)
        luck, found = _luck(searched.paths, some, params), np.empty((2, some.size))
        for chunk in compact(counted, some, params.bins, params.layout):
            scores = score(chunk, some, searched, luck, params)
            found[:, chunk.first : chunk.first + len(scores.gain)] = scores.gain, scores.merit
        return found.reshape(2, *some.shape)

    cells = searched.totals[:, ROWS].clip(max=params.bins.starts[-1] / params.bins.width).sum()
    if cells * features.shape[1] * params.layout.values < _SHARED:
        threads = 1
    step = -(-features.shape[1] // threads)
    parts = [slice(first, first + step) for first in range(0, features.shape[1], step)]
    gain, merit = np.concatenate(in_threads(of_columns, parts, threads), axis=2)
    return gain, merit


def _best_features(
    counted: NodeHistograms, searched: SearchedNodes, params: GrowerParams, threads: int
) -> np.ndarray:
    """-1 for a node that stays a leaf."""
    width, totals = params.bins.width, searched.totals
    features = np.broadcast_to(np.arange(width, dtype=np.int32), (len(totals), width))
    step = params.drawn_features or width
    if step < width:
        features = _shuffle(searched.paths, width)
    chosen, nodes = np.full(len(totals), -1), np.arange(len(totals))
    for first in range(0, width if params.redraws else 1, step):
        drawn = features[nodes, first : first + step] if first else features[:, :step]
        for some, listed in shortlists(counted.take(nodes), drawn, totals[nodes], params, threads):
            at = nodes[some]
            own = searched.take(at)
            scores = feature_scores(counted.take(at), listed, own, params, threads)
            turn = _choose(listed, *scores, own.totals, params)
            chosen[at] = np.where(turn >= 0, listed[np.arange(len(at)), turn], -1)
        nodes = nodes[chosen[nodes] < 0]
        if not len(nodes):
            break
    return chosen


def _shuffle(paths: np.ndarray, width: int) -> np.ndarray:
    """For each node, the features in an order that its path decides."""
    words = hashing.mix(hashing.mix(paths, -3)[:, None], np.arange(width))
    mask = np.uint64((1 << width.bit_length()) - 1)
    words = words & ~mask | np.arange(width, dtype=np.uint64)
    words.sort(axis=1)
    return (words & mask).astype(np.int32)


def _choose(
    features: np.ndarray,
    gain: np.ndarray,
    merit: np.ndarray,
    totals: np.ndarray,
    params: GrowerParams,
) -> np.ndarray:
    """The column of each row's winner, or -1."""
    if params.split.gain_ratio:
        return _best_ratio(features, gain, merit, params)
    noise = 0.0 if params.split.mllib else params.criterion.noise
    floor = np.full(len(gain), NO_SPLIT if params.splits_at_zero_gain else noise)
    if not params.layout.classes:  # without gain, it may be that all targets are equal
        floor[params.impurity(totals) == 0] = 0
    allowed = (gain > floor[:, None]) & (gain >= params.min_gain) & (merit > NO_SPLIT)
    merit = np.where(allowed, merit, NO_SPLIT)
    best = merit.max(axis=1, keepdims=True)
    tied = best if params.split.mllib else best - np.abs(best) * TIED_SHARE - noise
    return np.where(allowed.any(axis=1), (merit >= tied).argmax(axis=1), -1)


def _best_ratio(
    features: np.ndarray, gain: np.ndarray, ratio: np.ndarray, params: GrowerParams
) -> np.ndarray:
    """C4.5: the best gain ratio among the splits of at least average gain."""
    averaged = (gain > NO_SPLIT) & np.asarray(params.averaged)[features]
    with np.errstate(invalid="ignore"):
        # A running sum rounds alike wherever the features without a split lie.
        average = np.where(averaged, gain, 0).cumsum(axis=1)[:, -1] / averaged.sum(axis=1)
    ratio = np.where((gain >= average[:, None] - 0.001) & (gain >= params.min_gain), ratio, 0)
    chosen, best = np.full(len(gain), -1), np.zeros(len(gain))
    for feature in np.flatnonzero((ratio > SLACK).any(axis=0)):
        better = ratio[:, feature] > best + SLACK
        chosen[better], best[better] = feature, ratio[better, feature]
    return chosen


def _luck(paths: np.ndarray, features: np.ndarray, params: GrowerParams) -> np.ndarray:
    if not params.split.random:
        return np.empty((0, 0))
    return hashing.uniform(hashing.mix(~paths[:, None], features))
