"""Notices columns whose share of missing or unseen values is far from the training table's."""

import math

import numpy as np

from dtree_spark.model.columns import UNSEEN
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.model import Model

_FAR = 0.1  # a difference of shares


class Drift:
    """Counts, for each used column, among the rows that have been scored."""

    def __init__(self, model: Model) -> None:
        self.columns = [] if model.vector else [model.features[at] for at in model.used_features]
        self.rows = 0
        self.missing, self.unseen = np.zeros((2, len(self.columns)), np.int64)

    def add(self, cells: FeatureMatrix) -> None:
        self.rows += cells.height
        if self.columns:
            categorical = np.array([bool(c.categories) and not c.partial for c in self.columns])
            self.missing += np.isnan(cells.matrix()).sum(axis=0)
            self.unseen += (cells.matrix() == UNSEEN).sum(axis=0) * categorical

    def notes(self) -> list[str]:
        notes = []
        for at, column in enumerate(self.columns if self.rows else []):
            missing, unseen = self.missing[at] / self.rows, self.unseen[at] / self.rows
            usual = column.missing_share
            # A few rows differ by chance.
            if abs(missing - usual) >= max(_FAR, 3 * math.sqrt(usual * (1 - usual) / self.rows)):
                notes.append(
                    f"Column {column.name!r} is missing in {missing:.0%} of the rows, against "
                    f"{usual:.0%} in training."
                )
            if unseen >= _FAR:
                notes.append(
                    f"Column {column.name!r} holds a value that training did not meet in "
                    f"{unseen:.0%} of the rows."
                )
        return notes
