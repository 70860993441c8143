"""The columns that MLlib's models add. Executors import this, so it needs no settings."""

from functools import lru_cache

import numpy as np
import pyarrow as pa

from dtree_spark.dropin import binary
from dtree_spark.model.decision import Decision
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.scorer import Scorer
from dtree_spark.spark.scoring.outputs import as_lists


def probabilities(scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray) -> pa.Array:
    return as_lists(answers)


def prediction(
    by_thresholds: bool, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray
) -> pa.Array:
    if not scorer.model.is_classifier:
        return pa.array(answers[:, 0])
    decision = scorer.model.decision if by_thresholds else Decision()
    return pa.array(decision.decide(answers).astype(np.float64))


def raw_predictions(
    is_forest: bool, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray
) -> pa.Array:
    if is_forest:
        return as_lists(answers * len(scorer.model.trees))
    return as_lists(scorer.model.trees[0].stats.take(scorer.ends(cells), axis=0))


def variance(scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray) -> pa.Array:
    return pa.array(scorer.model.trees[0].impurity[scorer.ends(cells)])


def leaves(is_forest: bool, scorer: Scorer, cells: FeatureMatrix, answers: np.ndarray) -> pa.Array:
    found = [leaves[scorer.ends(cells, tree)] for tree, leaves in enumerate(_leaf_numbers(scorer))]
    return as_lists(np.column_stack(found)) if is_forest else pa.array(found[0])


@lru_cache(maxsize=1)
def _leaf_numbers(scorer: Scorer) -> list[np.ndarray]:
    return list(map(binary.leaf_numbers, scorer.model.trees))
