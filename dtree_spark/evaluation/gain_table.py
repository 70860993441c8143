"""What each column alone says about the label: the figures by which a root is chosen."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from dtree_spark.data.binning.bins import MISSING
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import TreeBatch
from dtree_spark.learn.fit import Training
from dtree_spark.learn.growing.growth import Growth
from dtree_spark.learn.growing.passes import PartitionedRows
from dtree_spark.learn.histograms.compact import CompactHistograms, NodeHistograms, compact
from dtree_spark.learn.histograms.dense import GroupedRows
from dtree_spark.learn.histograms.stats_layout import VALUES, WEIGHT
from dtree_spark.learn.splitting.chosen import describe
from dtree_spark.learn.splitting.criteria.gini import Gini
from dtree_spark.learn.splitting.params import NO_SPLIT, GrowerParams, SearchedNodes
from dtree_spark.learn.splitting.search import score
from dtree_spark.model.columns import Column
from dtree_spark.model.router import RowAssignments
from dtree_spark.views import words
from dtree_spark.views.results.evaluation import align

_FIGURES = {
    "conditional_entropy": "Conditional entropy",
    "gain": "Gain",
    "gain_ratio": "Gain ratio",
    "gini": "Gini index",
}


@dataclass(frozen=True, eq=False, repr=False)
class GainTable:
    """Entropies are in bits."""

    label: str
    rows: int
    entropy: float
    gini: float
    features: pd.DataFrame  # by name, highest gain first: the figures, and any threshold as text
    counts: pd.DataFrame  # by feature and value: the weight of each class

    def __repr__(self) -> str:
        rows = [
            [
                words.printable(name),
                *(f"{one[key]:.3f}" for key in _FIGURES),
                one["threshold"] or "",
            ]
            for name, one in self.features.to_dict("index").items()
        ]
        last = "Threshold" if self.features["threshold"].notna().any() else ""
        return (
            f"{words.printable(self.label)}: entropy {self.entropy:.3f} bits, Gini index "
            f"{self.gini:.3f}, {words.count_text(self.rows, 'row')}\n\n"
            + align([["Feature", *_FIGURES.values(), last], *rows])
        )

    def counts_text(self) -> str:
        rows = [
            [words.printable(name), _or_missing(value), *(f"{count:,.10g}" for count in counts)]
            for (name, value), *counts in self.counts.itertuples()
        ]
        return align([["Feature", "Value", *self.counts.columns], *rows], left=(0, 1))

    def to_json(self, counts: bool = False) -> str:
        described = {name: getattr(self, name) for name in ("label", "rows", "entropy", "gini")}
        described["features"] = self.features.reset_index().to_dict("records")
        if counts:
            described["classes"] = list(self.counts.columns)
            described["counts"] = [
                {"feature": name, "value": None if pd.isna(value) else value, "counts": weights}
                for (name, value), *weights in self.counts.itertuples()
            ]
        return json.dumps(described, ensure_ascii=False, allow_nan=False)


def gain_table(training: Training) -> GainTable:
    """By the training's parameters, which are ID3's."""
    params, roles = training.trainer.params, training.table.roles
    layout, figures, keys, counts = params.layout, {}, [], []
    gini = replace(params, criterion=Gini.of(layout))
    for feature, cells in enumerate(_histograms(training)):
        column = roles.features[feature]
        total = layout.add_up(np.zeros(len(cells.stats), np.int64), cells.stats, 1)
        values, stats, threshold = _values(column, feature, cells, total, params)
        shares, entropy = stats[:, WEIGHT] / total[0, WEIGHT], params.impurity(total).item()
        remaining = min(entropy, float((shares * params.impurity(stats)).sum()))
        spread = -(shares * np.log2(shares, np.zeros(len(shares)), where=shares > 0)).sum()
        figures[column.name] = {
            "conditional_entropy": remaining,
            "gain": entropy - remaining,
            "gain_ratio": (entropy - remaining) / spread if spread > 1e-12 else 0.0,
            "gini": float((shares * gini.impurity(stats)).sum()),
            "threshold": threshold,
        }
        keys += [(column.name, value) for value in values]
        counts.append(stats[:, VALUES:] * layout.weight_scale)
    ranked = sorted(figures, key=lambda name: -round(figures[name]["gain"], 12))
    features = pd.DataFrame([figures[name] for name in ranked], pd.Index(ranked, name="feature"))
    # In a column of text, None would become NaN.
    thresholds = pd.Series([figures[name]["threshold"] for name in ranked], features.index, object)
    return GainTable(
        roles.labels[0].name,
        training.table.rows,
        entropy,
        gini.impurity(total).item(),
        features.assign(threshold=thresholds),
        pd.DataFrame(
            np.concatenate(counts).astype(np.float64 if roles.weight else np.int64),
            pd.MultiIndex.from_tuples(keys, names=["feature", "value"]),
            words.category_texts(roles.labels[0]),
        ),
    )


def _histograms(training: Training) -> Iterator[CompactHistograms]:
    """The root's, one feature after another."""
    table, params, root = training.table, training.trainer.params, np.zeros(1, np.int64)
    if table.is_local:  # straight from the rows: a dense histogram of exact bins could be huge
        block = Block.stack(table.blocks.run(list))
        assigned = RowAssignments.at(0, np.arange(block.height))
        grouped = GroupedRows.of(block, assigned, np.array([0, block.height]), params.layout)
        counted = NodeHistograms(np.empty((0, 0), np.int64), root - 1, grouped, root)
    else:
        growth = Growth.of_trees(np.full((1, params.layout.width), table.rows), root, params)
        rows = PartitionedRows(table, TreeBatch(), params, training.trainer.histogram_budget)
        rows.advance(growth, root, root)
        counted = NodeHistograms(rows.count(growth, root, root, 1), root, *rows.grouped_rows(root))
    for chunk in compact(counted, np.arange(params.bins.width)[None], params.bins, params.layout):
        for start, stop in zip(chunk.bounds, chunk.bounds[1:], strict=False):
            cells = slice(start, stop)
            yield CompactHistograms(
                0, np.array([0, stop - start]), chunk.codes[cells], chunk.stats[cells]
            )


def _values(
    column: Column, feature: int, cells: CompactHistograms, total: np.ndarray, params: GrowerParams
) -> tuple[list[str | None], np.ndarray, str | None]:
    """Texts and statistics of the categories, or of the sides of the best threshold, and that."""
    if column.categories is not None:
        known = [None, *words.category_texts(column)]
        order = np.argsort(cells.codes == MISSING, kind="stable")
        texts = [known[code] for code in cells.codes[order]]
        return texts, cells.stats[order], None
    features = np.array([[feature]], np.int32)
    scores = score(
        cells, features, SearchedNodes.free(total), np.empty((0, 0)), params, with_sides=True
    )
    if scores.gain[0] == NO_SPLIT:
        return [None if cells.codes[0] == MISSING else "any"], total, None
    splits = describe(cells, features[0], scores, params)
    split = {name: array.item() for name, array in splits.arrays.items()}
    if split["threshold"] == np.inf:
        return ["any", None], splits.children, None
    threshold = words.threshold_text(column, split["threshold"])
    sides = [
        f"{sign} {threshold}" + " or missing" * (split["saw_missing"] and split["missing"] == side)
        for side, sign in enumerate(("<=", ">"))
    ]
    return [*sides], splits.children, threshold


def _or_missing(value: Any) -> str:
    return "(missing)" if pd.isna(value) else value
