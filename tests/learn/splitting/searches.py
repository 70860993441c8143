"""Runs the search on a case's rows, and scores a division of them by the textbook's formulas."""

from typing import NamedTuple

import numpy as np

from dtree_spark.learn.histograms.compact import compact
from dtree_spark.learn.splitting.criteria.entropy import Entropy
from dtree_spark.learn.splitting.criteria.gini import Gini
from dtree_spark.learn.splitting.criteria.variance import Variance
from dtree_spark.learn.splitting.params import (
    NO_SPLIT,
    SLACK,
    GrowerParams,
    SearchedNodes,
    SplitParams,
)
from dtree_spark.learn.splitting.search import score
from tests.learn.histograms.cases import LAYOUTS

CRITERIA = [
    (kind, criterion)
    for kind, layout in LAYOUTS.items()
    for criterion in ((Gini, Entropy) if layout.classes else (Variance,))
]


class Found(NamedTuple):
    gain: float
    merit: float
    sides: np.ndarray  # of each row


def params_for(case, criterion, min_rows=1, min_weight=0, multiway=False, split=(), **others):
    split = SplitParams(float(min_rows), float(min_weight), multiway, **dict(split))
    return GrowerParams(case.bins, case.layout, criterion.of(case.layout), split, **others)


def c45_params(case, least=2, gap=0.0):
    width, split = case.bins.width, {"gain_ratio": True}
    others = {"averaged": np.ones(width, bool), "least_gaps": np.full(width, gap)}
    return params_for(case, Entropy, 1, least - SLACK, True, split, threshold="value", **others)


def search(case, params, luck=0.0):
    """On the first feature of one node that has all the rows."""
    counted, features = case.counted(np.zeros(len(case)), 1), np.zeros((1, 1), np.int32)
    [chunk] = compact(counted, features, case.bins, case.layout)
    totals = case.row_stats().sum(axis=0, keepdims=True)
    searched = SearchedNodes.free(totals)
    [gain], [merit], sides = score(chunk, features, searched, np.array([luck]), params, True)
    return Found(gain, merit, sides[chunk.codes.searchsorted(case.codes[:, 0])])


def bits(shares):
    shares = shares[shares > 0]
    return -(shares * np.log2(shares)).sum()


class Textbook:
    def __init__(self, case, params):
        self.weights, self.values = case.row_weights(), case.row_values()
        self.params, self.everything = params, np.ones(len(case), bool)

    def impurity(self, rows):
        shares, values = self.weights[rows] / self.weights[rows].sum(), self.values[rows]
        means, labels = shares @ values, self.params.layout.outputs
        if isinstance(self.params.criterion, Entropy):
            return bits(means) / labels
        if isinstance(self.params.criterion, Gini):
            return 1 - (means**2).sum() / labels
        return (shares @ (values - means) ** 2).sum() / labels

    def share(self, rows):
        return self.weights[rows].sum() / self.weights.sum()

    def is_large(self, rows):
        split = self.params.split
        return rows.sum() >= split.min_rows and self.weights[rows].sum() >= split.min_weight

    def gain(self, branches):
        """Rows in no branch gain nothing."""
        if sum(map(self.is_large, branches)) < 2:
            return NO_SPLIT
        known = np.any(branches, axis=0)
        after = sum(self.share(rows) * self.impurity(rows) for rows in branches)
        return self.share(known) * self.impurity(known) - after

    def best(self, lefts):
        return max((self.gain([left, ~left]) for left in lefts), default=NO_SPLIT)
