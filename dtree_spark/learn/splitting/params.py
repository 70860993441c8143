"""An algorithm is a set of parameters for the one grower."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.stats_layout import ROWS, WEIGHT, StatsLayout
from dtree_spark.learn.splitting.criteria.base import Criterion
from dtree_spark.learn.splitting.monotone import constrain
from dtree_spark.model.tree import Tree

NO_SPLIT = -np.inf  # the gain where no split is allowed
# Gains this close are tied, so that rounding cannot overrule "first column, lowest threshold".
TIED_SHARE = 1e-9
SLACK = 1e-6  # C4.5 compares weights, gains and ratios with this much tolerance


class SplitParams(NamedTuple):
    """Which splits on one feature are candidates, and how they score. The kernels read these."""

    min_rows: float  # in a branch
    min_weight: float
    multiway: bool = False  # a branch for each category, not two sets of them
    gain_ratio: bool = False  # C4.5's splits: on the known values, the others going every way
    mllib: bool = False  # MLlib's candidates, and its arithmetic to the last bit
    mllib_subsets: int = 0  # the most categories for which it tries every subset
    random: bool = False  # one random cut for each feature
    monotone: bool = False  # whether any feature has a direction


class SearchedNodes(NamedTuple):
    totals: np.ndarray  # [node, statistic]
    paths: np.ndarray  # which seed their draws
    bounds: np.ndarray  # [node, end], of the values that they may predict

    @staticmethod
    def free(totals: np.ndarray) -> SearchedNodes:
        """Nodes without bounds."""
        paths = np.arange(len(totals), dtype=np.uint64)
        return SearchedNodes(totals, paths, np.tile([-np.inf, np.inf], (len(totals), 1)))

    def take(self, nodes: np.ndarray | slice) -> SearchedNodes:
        return SearchedNodes(*(array[nodes] for array in self))


class FeatureCells(NamedTuple):
    """The histogram of one feature at one node."""

    codes: np.ndarray
    stats: np.ndarray
    sides: np.ndarray
    order: np.ndarray  # scratch: the cells in the order of a scan
    keys: np.ndarray  # scratch: what they were sorted by
    luck: float  # for a random cut


@dataclass(frozen=True, eq=False)
class GrowerParams:
    bins: Bins
    layout: StatsLayout
    criterion: Criterion
    split: SplitParams
    max_depth: float = np.inf
    min_gain: float = 0.0  # in the units of the statistics
    min_split_rows: int = 2
    min_split_weight: float = 0.0
    min_purity: float = np.inf
    drawn_features: int | None = None  # at each node, if not all
    redraws: bool = True  # whether a node whose features offer no split draws others
    # Takes from a split on many categories the gain that so many would show by chance alone.
    category_penalty: float = 0.0
    repeats: float = 0.0  # how often a bootstrap draws a row, on average
    splits_at_zero_gain: bool = False
    # Among the thresholds that divide a node's rows alike: the middle, the highest value of the
    # table up to the middle, or the lowest.
    threshold: Literal["middle", "value", "lowest"] = "middle"
    averaged: np.ndarray | None = None  # the features whose gains C4.5 averages
    least_gaps: np.ndarray | None = None  # per feature, between two values that C4.5 separates
    directions: np.ndarray | None = None  # per feature: 1 if predictions may only rise, or -1
    value_limit: float = np.inf  # on the size of a leaf value
    seed: int = 0

    def impurity(self, stats: np.ndarray) -> np.ndarray:
        return self.criterion.impurity(self.layout, stats)

    def finish(self, tree: Tree) -> Tree:
        """A grown tree as a model holds it, in the label's own units."""
        stats, layout = tree.stats, self.layout
        tree = layout.with_leaf_values(replace(tree, impurity=self.impurity(stats)))
        if self.directions is not None:
            tree = constrain(tree, self.directions)
        with np.errstate(over="ignore", invalid="ignore"):
            return replace(
                tree,
                rows=stats[:, ROWS].astype(np.int64),
                weight=stats[:, WEIGHT] * layout.weight_scale,
                impurity=np.nan_to_num(tree.impurity * layout.gain_unit),
                gain=np.nan_to_num(tree.gain * layout.gain_unit),
            )
