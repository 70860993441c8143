"""A boosted model's mean loss after each of its trees."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.source import check_weights
from dtree_spark.dropin import binary
from dtree_spark.learn.ensembles.mllib_boosting import LOSSES
from dtree_spark.model.columns import Column
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model
from dtree_spark.model.scorer import Scorer
lazy from dtree_spark.spark import evaluation, opening, platform
lazy from dtree_spark.spark.dataframes import schema
lazy from dtree_spark.spark.dataframes.feed import feed
lazy from dtree_spark.spark.dataframes.partitions import SparkPartitions


def mean_losses(model: Model, table: Any, loss: str, label: str, weight: str | None) -> list[float]:
    """One pass. Rows without a label are left out."""
    names = [label, weight] if weight else [label]
    table = evaluation.checked_table(table)
    evaluation.require(table, names)
    classifies, summing = model.is_classifier, binary.as_regression(model)

    def sums(scorer: Scorer, cells: FeatureMatrix, arrays: list[pa.Array]) -> np.ndarray:
        truth, *given = map(Column.encode, map(Column, names), arrays, strict=True)
        known = ~np.isnan(truth)
        truth, weights = truth[known], given[0][known] if given else np.ones(known.sum())
        check_weights(weights, weight)
        if classifies:
            binary.check_two_classes(label, np.unique(truth).tolist())
            truth = 2 * truth - 1
        score, found = np.zeros(len(truth)), []
        for tree in range(len(scorer.model.trees)):
            score += scorer.member(tree).votes[scorer.ends(cells, tree)[known], 0]
            found.append(weights @ LOSSES[loss].value(truth, score))
        return np.array([*found, weights.sum()])

    if isinstance(table, pd.DataFrame):
        scorer, arrays, start, parts = Scorer(summing), evaluation.arrays_of(table, names), 0, []
        for cells in scorer.encoder.chunks(table) if len(table) else ():
            parts.append(sums(scorer, cells, [each.slice(start, cells.height) for each in arrays]))
            start += cells.height
    else:
        fed = feed(table, summing, names)
        batch_scorer, first = fed.batch_scorer, len(fed.inputs)

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[np.ndarray]:
            for run, scorer, cells, _ in batch_scorer(b.columns for b in batches if b.num_rows):
                columns = zip(*(arrays[first:] for arrays in run), strict=True)
                yield sums(scorer, cells, list(map(pa.concat_arrays, columns)))

        frame = schema.select(fed.frame, [*fed.inputs, *(fed.names[name] for name in names)])
        cores = platform.cores(table.sparkSession)
        with opening.job_scope(table.sparkSession) as scope:
            spread: SparkPartitions[np.ndarray] = SparkPartitions(
                frame.coalesce(cores), read, cores, cores, scope
            )
            parts = spread.run(lambda found: [sum(found, np.zeros(1))])
    total = sum(parts, np.zeros(1))
    if not total[-1]:
        raise DTreeError("No row has both a label and a weight.", "Give labelled rows.")
    return (total[:-1] / total[-1]).tolist()
