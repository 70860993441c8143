"""The rules of ID3, C4.5, CART and MLlib's tree, for one table."""

from dataclasses import replace
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.data.binning.bins import Bins
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.binning.weights import case_weight
from dtree_spark.data.draws import ALL
from dtree_spark.learn.histograms.stats_layout import (
    ENTROPY,
    GINI,
    VALUES,
    VARIANCE,
    WEIGHT,
    StatsLayout,
    centre,
    power_above,
)
from dtree_spark.learn.pruning import node_sums
from dtree_spark.learn.splitting.params import SLACK, GrowerParams, SplitParams
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import Tree
lazy from dtree_spark.settings.parameters import Settings

_ROWS_PER_LEAST_LEAF = 1_000_000  # bounds the size of a tree on any table
# The best of the splits of k categories gains 2 / pi of what a branch for each would by chance, and
# loses as much again on new rows.
_CATEGORY_PENALTY = 4 / np.pi


def layout_for(table: BinnedTable, settings: Settings) -> StatsLayout:
    roles, summary = table.roles, table.summary
    c45 = settings.algorithm == "c45"
    unit = power_above(summary.heaviest)
    layout = StatsLayout(
        ENTROPY if settings.impurity == "entropy" or settings.algorithm in ("id3", "c45") else GINI,
        tuple(len(label.categories) for label in roles.labels if label.categories),
        summary.rows,
        weighted=table.is_weighted or (c45 and any(f.missing_share for f in roles.features)),
        weight_unit=unit,
        weight_scale=case_weight(table) if c45 else unit,
    )
    if not roles.targets:
        return layout
    ranges = summary.extremes[:, [0, -1]].tolist()
    centres = [0.0 if settings.algorithm == "mllib" else centre(*ends) for ends in ranges]
    reaches = [max(mid - low, high - mid) for mid, (low, high) in zip(centres, ranges, strict=True)]
    units = tuple(power_above(reach or max(reaches) or 1.0) for reach in reaches)
    return replace(layout, criterion=VARIANCE, centres=tuple(centres), units=units)


def grower_params(table: BinnedTable, layout: StatsLayout, settings: Settings) -> GrowerParams:
    algorithm = settings.algorithm
    # A lone tree on all the rows is CART's, whatever it is called.
    ensemble = algorithm == "forest" and (settings.draws_bags or settings.numTrees != 1)
    per_leaf = _ROWS_PER_LEAST_LEAF // (10 if ensemble else 1)
    usual = max(1 + (algorithm == "c45"), _usual_least(table, per_leaf))
    least = settings.minInstancesPerNode or usual
    if settings.classWeight:
        layout = replace(layout, class_weights=_class_weights(table, layout, settings.classWeight))
    fraction = settings.minWeightFractionPerNode
    splits = SplitParams(
        layout.criterion,
        layout.outputs,
        layout.values,
        quantum=0.0 if layout.span == 1 else 1 / layout.limb**2,
        min_rows=float(least),
        min_weight=float(fraction and fraction * _totals(table, layout)[WEIGHT]),
        random=settings.splitter == "random",
    )
    least_split, least_split_weight = settings.minInstancesPerSplit, 0.0
    if table.copies > 1 and algorithm != "adaboost":  # the sizes are of the rows that were counted
        one = min(layout.class_weights or [1.0]) / layout.weight_scale * (1 - 1e-9)
        least_split, least_split_weight = -(-least_split // table.copies), least_split * one
        if algorithm == "c45":  # whose least size is a weight anyway
            splits = splits._replace(min_rows=least / layout.weight_scale)
        elif settings.minInstancesPerNode:
            lightest = max(splits.min_weight, least * one)
            splits = splits._replace(min_rows=float(-(-least // table.copies)), min_weight=lightest)
    usual_depth = 1 if algorithm == "adaboost" else np.inf
    depth = usual_depth if settings.maxDepth is None else settings.maxDepth
    params = GrowerParams(
        table.bins,
        layout,
        splits,
        max_depth=min(depth, (settings.maxLeafNodes or np.inf) - 1),
        min_gain=settings.minInfoGain and settings.minInfoGain / max(layout.gain_unit, 1e-300),
        min_split_rows=least_split,
        min_split_weight=least_split_weight,
        min_purity=settings.minPurity or np.inf,
        drawn_features=settings.drawn_features(table.bins.width),
        category_penalty=_category_penalty(table, settings, ensemble),
        repeats=settings.subsamplingRate * (ensemble and settings.bootstrap),
        seed=settings.seed,
    )
    if algorithm == "id3":
        return replace(params, split=splits._replace(multiway=True))
    if algorithm == "c45":
        return _c45(params, table.rows)
    if algorithm == "mllib":
        return _mllib(params, min(settings.maxBins or 32, table.rows))
    return replace(params, splits_at_zero_gain=True)


def _usual_least(table: BinnedTable, per_leaf: int) -> int:
    """The rows in a leaf grow with the table, but stay well below those of a rare class."""
    least, strata = table.rows // per_leaf, table.counts.strata
    if table.roles.targets or not strata:
        return least
    rarest = min((rows for rows in strata.values() if rows >= 10), default=table.rows)
    return min(least, max(rarest // 4, least // 10))


def _category_penalty(table: BinnedTable, settings: Settings, ensemble: bool) -> float:
    automatic = settings.algorithm == "cart" and settings.pruning(table.rows) == "auto"
    guarded = ensemble or automatic or settings.algorithm == "adaboost"
    if not guarded or not table.bins.categorical.any():
        return 0.0
    return _CATEGORY_PENALTY


def _totals(table: BinnedTable, layout: StatsLayout) -> np.ndarray:
    count = node_sums.on_table(table, ALL, layout)
    return layout.read(count(Splits.of(Tree.leaves(1, 0))).at_nodes)[0]


def _class_weights(
    table: BinnedTable, layout: StatsLayout, wanted: str | dict[Any, float]
) -> tuple[float, ...]:
    if isinstance(wanted, str):
        weights = _totals(table, layout)[VALUES:]
        even = weights.sum() / np.count_nonzero(weights)
        return tuple((even / np.where(weights > 0, weights, even)).tolist())
    label, factors = table.roles.labels[0], np.ones(layout.values)
    for value, factor in wanted.items():
        if not (code := label.encode_one(value)) > 0:
            raise DTreeError(
                f"classWeight names the class {value!r}, which {label.name!r} does not hold.",
                f"Use {listing(label.categories or ())}.",
                value=value,
            )
        factors[int(code) - 1] = factor
    # C4.5 and pruning count weights as cases, which factors that are all below 1 cannot mean.
    return tuple((factors / min(factors.max(), 1.0)).tolist())


def _c45(params: GrowerParams, rows: int) -> GrowerParams:
    splits, bins = params.split, params.bins
    least = max(splits.min_rows - SLACK, splits.min_weight)
    many_valued = bins.categorical & (bins.sizes - 1 >= 0.3 * rows - SLACK)
    return replace(
        params,
        split=splits._replace(multiway=True, gain_ratio=True, min_rows=1.0, min_weight=least),
        threshold="value",
        averaged=~many_valued | many_valued.all(),
        least_gaps=_least_gaps(bins),
    )


def _least_gaps(bins: Bins) -> np.ndarray:
    """C4.5 takes values within 1e-5 as equal, which would blind it to a column of tiny numbers."""
    with np.errstate(invalid="ignore", over="ignore"):
        last = bins.starts[1:] - 1
        spread = bins.tops[last] - bins.tops[np.minimum(bins.starts[:-1] + 1, last)]
    return np.where(bins.exact & (spread > 1e-3), 1e-5, 0.0)


def _mllib(params: GrowerParams, bins: int) -> GrowerParams:
    subsets = (bins + 2).bit_length() - 1 if params.layout.values > 2 else 0
    splits = params.split._replace(mllib=True, mllib_subsets=subsets)
    return replace(params, split=splits, threshold="lowest", redraws=False)
