"""A boosted classifier's outputs. They come from its margin, the sum of its trees, since a
probability near 0 or 1 no longer tells what that was."""

import numpy as np
import pyarrow as pa

from dtree_spark.model.aggregation import LINKS
from dtree_spark.model.decision import Decision
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.scorer import Scorer
from dtree_spark.spark.scoring.outputs import as_lists


def raw_predictions(scorer: Scorer, cells: FeatureMatrix, margins: np.ndarray) -> pa.Array:
    return as_lists(np.hstack([-margins, margins]))


def probabilities(scorer: Scorer, cells: FeatureMatrix, margins: np.ndarray) -> pa.Array:
    return as_lists(LINKS["half-logit"](margins))


def predictions(
    decision: Decision, scorer: Scorer, cells: FeatureMatrix, margins: np.ndarray
) -> pa.Array:
    if decision.thresholds:
        return pa.array(decision.decide(LINKS["half-logit"](margins)).astype(np.float64))
    return pa.array((margins[:, 0] > 0).astype(np.float64))
