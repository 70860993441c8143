"""Counts missing and unseen values while Spark writes a table, so that it is read only once."""

import uuid

from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from dtree_spark.evaluation.drift import Drift
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.spark.dataframes import sql

_MOST_CATEGORIES = 50_000  # listing more would slow the query more than the note is worth
_MOST_COLUMNS = 500


class Watch:
    def __init__(self, frame: DataFrame, model: Model) -> None:
        types, self._drift = dict(frame.dtypes), Drift(model)
        self._drift.columns = [c for c in self._drift.columns if c.name in types][:_MOST_COLUMNS]
        counts = ["count(1) AS rows"]
        for at, column in enumerate(self._drift.columns):
            cell = sql.name(column.name)
            if types[column.name] in ("float", "double"):
                cell = f"nanvl({cell}, NULL)"
            counts.append(f"count({cell}) AS filled{at}")
            if known := _is_known(cell, column):
                counts.append(f"count_if({known}) AS known{at}")
        self._observation = Observation(uuid.uuid4().hex)
        self.frame = frame.observe(self._observation, *map(F.expr, counts))

    def drift(self) -> Drift:
        """Once `frame` has been written."""
        counts, drift = self._observation.get, self._drift
        drift.rows = counts["rows"]
        for at in range(len(drift.columns)):
            filled = counts[f"filled{at}"]
            drift.missing[at] = drift.rows - filled
            drift.unseen[at] = filled - counts.get(f"known{at}", filled)
        return drift


def _is_known(cell: str, column: Column) -> str | None:
    if not column.categories or len(column.categories) > _MOST_CATEGORIES:
        return None
    if column.type == "binary" or column.partial:
        return None
    values = (f"CAST({sql.text(str(value))} AS {column.type})" for value in column.categories)
    return f"try_cast({cell} AS {column.type}) IN ({', '.join(values)})"
