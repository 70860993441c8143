"""Turns the winning splits into what a tree stores: thresholds, category lists and children."""

from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.bins import MISSING
from dtree_spark.data.binning.edges import midpoints
from dtree_spark.learn.histograms.compact import CompactHistograms
from dtree_spark.learn.histograms.stats_layout import ROWS, WEIGHT, StatsLayout
from dtree_spark.learn.splitting.params import GrowerParams
from dtree_spark.learn.splitting.search import Scores
from dtree_spark.model.tree import BLEND, STOP


class ChosenSplits(NamedTuple):
    arrays: dict[str, np.ndarray]  # per node, by the names of `Tree`'s arrays
    listed: np.ndarray
    listed_branch: np.ndarray
    children: np.ndarray  # their statistics, node after node


def describe(
    chunk: CompactHistograms, features: np.ndarray, scores: Scores, params: GrowerParams
) -> ChosenSplits:
    """`chunk` holds one pair for each node."""
    starts, sides = chunk.bounds[:-1], scores.sides
    cells = np.diff(chunk.bounds)
    child_count = np.maximum.reduceat(sides, starts) + 1
    first_child = ragged.offsets(child_count)
    child = np.repeat(first_child[:-1], cells) + sides
    child[sides < 0] = -1
    children = params.layout.add_up(child, chunk.stats, first_child[-1])
    saw_missing = chunk.codes[starts] == MISSING
    categorical = params.bins.categorical[features]
    multiway = categorical & params.split.multiway
    if params.split.gain_ratio:
        missing = np.full(len(features), BLEND)
        lacking = chunk.stats[starts] * saw_missing[:, None]
        children = share_out(children, child_count, lacking, params.layout)
    else:
        weights = children[:, WEIGHT]
        heavier = weights[first_child[:-1] + (child_count > 1)] > weights[first_child[:-1]]
        unmet = np.where(multiway, STOP, 1 if params.split.mllib else heavier)
        missing = np.where(saw_missing, sides[starts], unmet)
    # A split in two lists one side. The other takes missing values, and so what is unseen.
    otherwise = np.where(categorical & ~multiway, missing, STOP)
    owner = np.repeat(np.flatnonzero(categorical), cells[categorical])
    listed = ragged.spans(starts[categorical], cells[categorical])
    kept = (sides[listed] >= 0) & (sides[listed] != otherwise[owner])
    kept &= chunk.codes[listed] != MISSING
    owner, listed = owner[kept], listed[kept]
    threshold = np.full(len(features), np.nan)
    threshold[~categorical] = _thresholds(chunk, sides, features, ~categorical, params)
    splits = {
        "feature": features,
        "threshold": threshold,
        "child_count": child_count,
        "missing": missing,
        "saw_missing": saw_missing,
        "otherwise": otherwise,
        "listed_count": np.bincount(owner, minlength=len(features)),
        "gain": scores.merit if params.category_penalty else scores.gain,  # pruning goes by it
    }
    return ChosenSplits(splits, chunk.codes[listed], sides[listed], children)


def share_out(
    children: np.ndarray, child_count: np.ndarray, lacking: np.ndarray, layout: StatsLayout
) -> np.ndarray:
    """Add the rows that lack a node's feature to each child, in proportion to its known weight."""
    parent = ragged.owners(child_count)
    known = layout.add_up(parent, children[:, WEIGHT, None], len(child_count))[parent]
    equal = 1 / child_count[parent, None]
    shares = np.divide(children[:, WEIGHT, None], known, out=equal, where=known > 0)
    added = lacking[parent] * shares
    added[:, ROWS] = lacking[parent, ROWS]
    return children + added


def _thresholds(
    chunk: CompactHistograms,
    sides: np.ndarray,
    features: np.ndarray,
    ordered: np.ndarray,
    params: GrowerParams,
) -> np.ndarray:
    bins, features = params.bins, features[ordered]
    stops, on_left = chunk.bounds[1:][ordered], np.flatnonzero(sides == 0)
    last = on_left[on_left.searchsorted(stops) - 1]  # the known values ascend, the left ones first
    only_missing = last + 1 == stops
    below, above = chunk.codes[last], chunk.codes[last + ~only_missing]
    first = bins.starts[features]
    if params.threshold == "lowest":
        threshold = bins.tops[first + below]
    else:
        exact = midpoints(bins.tops[first + below], bins.tops[first + above])
        if params.threshold == "value":
            exact = bins.tops[first + bins.last_codes(features, exact).astype(np.int64)]
        binned = bins.tops[first + (below + above - 1) // 2]
        threshold = np.where(bins.exact[features], exact, binned)
    return np.where(only_missing, np.inf, threshold)
