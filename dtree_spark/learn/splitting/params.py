"""An algorithm is a set of rules for the one grower."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dtree_spark.data.binning.bins import Bins
from dtree_spark.learn.histograms.stats_layout import StatsLayout

SLACK = 1e-6  # C4.5 compares weights, gains and ratios with this much tolerance


class SplitParams(NamedTuple):
    """Which tests on one feature are candidates, and how they score. The kernels read these."""

    criterion: int
    outputs: int
    values: int
    quantum: float  # the most by which a row's amounts were rounded
    min_rows: float  # in a branch
    min_weight: float
    multiway: bool = False  # a branch for each category, not two sets of them
    gain_ratio: bool = False  # C4.5's tests: on the known values, the others going every way
    mllib: bool = False  # MLlib's candidates, and its arithmetic to the last bit
    mllib_subsets: int = 0  # the most categories for which it tries every subset
    random: bool = False  # one random cut for each feature


@dataclass(frozen=True, eq=False)
class GrowerParams:
    bins: Bins
    layout: StatsLayout
    split: SplitParams
    max_depth: float = np.inf
    min_gain: float = 0.0  # in the units of the statistics
    min_split_rows: int = 2
    min_split_weight: float = 0.0
    min_purity: float = np.inf
    drawn_features: int | None = None  # at each node, if not all
    redraws: bool = True  # whether a node whose features offer no test draws others
    # Takes from a test on many categories the gain that so many would show by chance alone.
    category_penalty: float = 0.0
    repeats: float = 0.0  # how often a bootstrap draws a row, on average
    splits_at_zero_gain: bool = False
    # Among the thresholds that divide a node's rows alike: the middle, the highest value of the
    # table up to the middle, or the lowest.
    threshold: Literal["middle", "value", "lowest"] = "middle"
    averaged: np.ndarray | None = None  # the features whose gains C4.5 averages
    least_gaps: np.ndarray | None = None  # per feature, between two values that C4.5 separates
    seed: int = 0
