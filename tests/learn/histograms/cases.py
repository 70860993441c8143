"""Seeded binned rows of every layout, and their histograms summed row by row."""

from dataclasses import dataclass, replace

import numpy as np

from dtree_spark.data.binning.bins import MISSING, Bins
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.edges import ColumnBins
from dtree_spark.learn.histograms import dense
from dtree_spark.learn.histograms.compact import NodeHistograms
from dtree_spark.learn.histograms.stats_layout import StatsLayout
from dtree_spark.learn.splitting.criteria.classes import ClassWeights
from dtree_spark.learn.splitting.criteria.variance import TargetSums
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.router import RowAssignments

_PLAIN, _WEIGHTED = (4096, False, 1.0, 1.0), (4096, True, 4.0, 2.0)
LAYOUTS = {
    "two classes": ClassWeights(*_PLAIN, classes=(2,)),
    "four classes": ClassWeights(*_PLAIN, classes=(4,)),
    "weights": ClassWeights(*_WEIGHTED, classes=(3,)),
    "class weights": ClassWeights(*_PLAIN, classes=(2,), class_weights=(1.0, 2.5)),
    "two labels": ClassWeights(*_PLAIN, classes=(2, 3)),
    "two weighted labels": ClassWeights(*_WEIGHTED, classes=(3, 2)),
    "a target": TargetSums(*_PLAIN, units=(4.0,), centres=(0.0,)),
    "two weighted targets": TargetSums(*_WEIGHTED, units=(2.0, 8.0), centres=(100.0, 0.0)),
}


def ordered(values):
    """A feature whose value is ten times its code. A bare number is so many categories."""
    return ColumnBins(10.0 * np.arange(1, values + 1), True)


COLUMNS = ordered(9), 4, ordered(2), ordered(150), 6


@dataclass(frozen=True)
class Case:
    bins: Bins
    layout: StatsLayout
    codes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None

    @staticmethod
    def of(kind, seed, rows=200, columns=COLUMNS, missing=0.1):
        random, layout, bins = np.random.default_rng(seed), LAYOUTS[kind], Bins.of(columns)
        codes = random.integers(1, bins.sizes, (rows, bins.width))
        codes[random.random(codes.shape) < 0.3] = 2  # what sparse rows omit
        codes[random.random(codes.shape) < missing] = MISSING
        effects = random.normal(size=(bins.starts[-1], layout.outputs))
        signal = effects[bins.starts[:-1] + codes].sum(axis=1) + np.sin(codes[:, :1] / 2)
        shares = (signal + random.normal(size=signal.shape)).argsort(0).argsort(0) / rows
        if layout.classes:
            labels = (shares * layout.classes).astype(np.uint8)
        else:
            labels = (2 * shares - 1) * layout.units + layout.centres
        weights = random.uniform(0.1, 4, rows) if layout.weighted else None
        return Case(bins, layout, codes.astype(bins.code_type), labels, weights)

    def __len__(self):
        return len(self.codes)

    def take(self, rows):
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, codes=self.codes[rows], labels=self.labels[rows], weights=weights)

    def block(self, sparse=False):
        cells = FeatureMatrix.dense(self.codes)
        if sparse:
            zeros = 2 - np.arange(self.bins.width) % 2
            stored = self.codes != zeros
            starts = np.append(0, stored.sum(axis=1).cumsum())
            cells = FeatureMatrix.sparse(self.codes[stored], starts, stored.nonzero()[1], zeros)
        return Block(cells, self.labels, self.weights)

    def counted(self, nodes, size, sparse=False, slots=None):
        """The rows are at `nodes`, of which there are `size`. By default each has a slot."""
        slots = np.arange(size) if slots is None else np.array(slots)
        assigned = RowAssignments(np.arange(len(self), dtype=np.int32), nodes.astype(np.int32))
        by_node = dense.group(assigned, np.arange(size, dtype=np.int32), size)
        grouped = dense.GroupedRows.of(self.block(sparse), *by_node, self.layout)
        sums = np.zeros((slots.max() + 1, self.bins.starts[-1] * self.layout.channels), np.int64)
        dense.count(grouped, slots, self.bins, sums)
        return NodeHistograms(sums, slots, grouped, np.arange(size))

    def row_weights(self):
        weights = np.ones(len(self)) if self.weights is None else self.weights
        if self.layout.class_weights:
            weights = weights * np.take(self.layout.class_weights, self.labels[:, 0])
        return weights / self.layout.weight_scale

    def row_values(self):
        """Each class's indicator, or the targets in the unit of the widest."""
        layout = self.layout
        if layout.classes:
            return np.hstack([np.eye(n)[self.labels[:, at]] for at, n in enumerate(layout.classes)])
        return (self.labels - layout.centres) / max(layout.units)

    def row_stats(self):
        weights, values = self.row_weights()[:, None], self.row_values()
        values = values if self.layout.classes else np.hstack([values, values**2])
        return np.hstack([np.ones_like(weights), weights, weights * values])

    def histogram(self):
        """[place, statistic]"""
        sums = np.zeros((self.bins.starts[-1], self.layout.width))
        for codes, stats in zip(self.codes, self.row_stats(), strict=True):
            sums[self.bins.starts[:-1] + codes] += stats
        return sums

    def read(self, sums):
        return self.layout.read(sums.reshape(-1, self.layout.channels))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-11)
