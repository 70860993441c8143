"""The grower's parameters for one table, from the settings and their algorithm's record."""

from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dtree_spark.common.errors import DTreeError, listing
from dtree_spark.data import roles
from dtree_spark.data.binning.bins import Bins
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.binning.weights import case_weight
from dtree_spark.data.draws import ALL, Draw
from dtree_spark.learn.growing import node_sums
from dtree_spark.learn.histograms.stats_layout import VALUES, WEIGHT, StatsLayout, power_above
from dtree_spark.learn.splitting import criteria
from dtree_spark.learn.splitting.criteria.base import Criterion
from dtree_spark.learn.splitting.criteria.mllib import MLLIB_TWINS
from dtree_spark.learn.splitting.params import SLACK, GrowerParams, SplitParams
from dtree_spark.model.router import Splits
from dtree_spark.model.tree import Tree
from dtree_spark.settings.criteria import CRITERIA, criteria_for
lazy from dtree_spark.settings.parameters import Settings

_ROWS_PER_LEAST_LEAF = 1_000_000  # bounds the size of a tree on any table
_BOOSTED_LEAST_LEAF = 20
# The best of the splits of k categories gains 2 / pi of what a branch for each would by chance, and
# loses as much again on new rows.
_CATEGORY_PENALTY = 4 / np.pi


def layout_for(table: BinnedTable, settings: Settings) -> StatsLayout:
    divides, unit = settings.record.like_j48, power_above(table.summary.heaviest)
    has_gaps = any(column.missing_share for column in table.roles.features)
    return _criterion(settings).layout(
        table,
        weighted=table.is_weighted or (divides and has_gaps),
        weight_unit=unit,
        weight_scale=case_weight(table) if divides else unit,
    )


def grower_params(table: BinnedTable, settings: Settings) -> GrowerParams:
    record, layout = settings.record, layout_for(table, settings)
    if settings.classWeight:
        layout = replace(layout, class_weights=_class_weights(table, layout, settings.classWeight))
    # A lone tree on all the rows is CART's, whatever it is called.
    is_forest = record.bagged and (settings.draws_bags or settings.numTrees != 1)
    is_forest &= not record.like_mllib
    usual = _usual_least(table, _ROWS_PER_LEAST_LEAF // (10 if is_forest else 1))
    if record.by_gradients:
        usual = min(table.rows // 100, _BOOSTED_LEAST_LEAF)
    least = settings.minInstancesPerNode or max(settings.value("minInstancesPerNode") or 1, usual)
    fraction, depth = settings.minWeightFractionPerNode, settings.value("maxDepth")
    is_guarded = settings.pruning(table.rows).guarded and not record.multiway
    is_guarded |= is_forest or record.boosted
    directions = _directions(table, layout, settings)
    params = GrowerParams(
        table.bins,
        layout,
        _criterion(settings).of(layout),
        SplitParams(
            min_rows=float(least),
            min_weight=float(fraction and fraction * totals(table, layout)[WEIGHT]),
            multiway=record.multiway,
            random=settings.splitter == "random",
            monotone=directions is not None,
        ),
        max_depth=min(np.inf if depth is None else depth, (settings.maxLeafNodes or np.inf) - 1),
        min_gain=settings.minInfoGain and settings.minInfoGain / max(layout.gain_unit, 1e-300),
        min_split_rows=settings.minInstancesPerSplit,
        min_purity=settings.minPurity or np.inf,
        drawn_features=settings.drawn_features(table.bins.width),
        category_penalty=_CATEGORY_PENALTY * bool(is_guarded and table.bins.categorical.any()),
        repeats=settings.subsamplingRate * (is_forest and settings.bootstrap),
        splits_at_zero_gain=not record.multiway and not record.like_mllib,
        directions=directions,
        seed=settings.seed,
    )
    if table.copies > 1 and not record.boosted:
        params = _for_counts(params, table.copies, settings)
    if record.like_mllib:
        return _like_mllib(params, min(settings.maxBins or 32, table.rows))
    return _like_j48(params, table.rows) if record.like_j48 else params


def _criterion(settings: Settings) -> type[Criterion]:
    name = settings.value("impurity") or criteria_for(settings.task)[0]
    kind = resolve_name(f"{criteria.__name__}.{CRITERIA[name][1]}")
    return MLLIB_TWINS[kind] if settings.record.like_mllib else kind


def _directions(table: BinnedTable, layout: StatsLayout, settings: Settings) -> np.ndarray | None:
    if not (given := roles.directions(table.roles, settings)):
        return None
    if layout.values > 2:
        raise DTreeError(
            f"monotoneConstraints needs two classes or a number, not {layout.values} classes.",
            "Leave it out, or train one model for each class against the rest.",
            kind="setting",
        )
    return np.array([float(given.get(column.name, 0)) for column in table.roles.features])


def _for_counts(params: GrowerParams, copies: int, settings: Settings) -> GrowerParams:
    """Each row stands for up to so many, and the least sizes are of those."""
    layout, split = params.layout, params.split
    one = min(layout.class_weights or [1.0]) / layout.weight_scale * (1 - 1e-9)
    if settings.record.like_j48:  # whose least size is a weight anyway
        split = split._replace(min_rows=split.min_rows / layout.weight_scale)
    elif settings.minInstancesPerNode:
        lightest = max(split.min_weight, split.min_rows * one)
        split = split._replace(min_rows=-(-split.min_rows // copies), min_weight=lightest)
    rows = params.min_split_rows
    return replace(
        params, split=split, min_split_rows=-(-rows // copies), min_split_weight=rows * one
    )


def _usual_least(table: BinnedTable, per_leaf: int) -> int:
    """The rows in a leaf grow with the table, but stay well below those of a rare class."""
    least, strata = table.rows // per_leaf, table.counts.strata
    if table.roles.targets or not strata:
        return least
    rarest = min((rows for rows in strata.values() if rows >= 10), default=table.rows)
    return min(least, max(rarest // 4, least // 10))


def totals(table: BinnedTable, layout: StatsLayout, draw: Draw = ALL) -> np.ndarray:
    count = node_sums.on_table(table, draw, layout)
    return layout.read(count(Splits.of(Tree.leaves(1, 0))).at_nodes)[0]


def _class_weights(
    table: BinnedTable, layout: StatsLayout, wanted: str | dict[Any, float]
) -> tuple[float, ...]:
    if isinstance(wanted, str):
        weights = totals(table, layout)[VALUES:]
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


def _like_j48(params: GrowerParams, rows: int) -> GrowerParams:
    splits, bins = params.split, params.bins
    least = max(splits.min_rows - SLACK, splits.min_weight)
    many_valued = bins.categorical & (bins.sizes - 1 >= 0.3 * rows - SLACK)
    return replace(
        params,
        split=splits._replace(gain_ratio=True, min_rows=1.0, min_weight=least),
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


def _like_mllib(params: GrowerParams, bins: int) -> GrowerParams:
    subsets = (bins + 2).bit_length() - 1 if params.layout.values > 2 else 0
    splits = params.split._replace(mllib=True, mllib_subsets=subsets)
    return replace(params, split=splits, threshold="lowest", redraws=False)
