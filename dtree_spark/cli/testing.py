"""Tests a model on a table, for `evaluate` and `train`."""

import logging
from collections.abc import Callable, Iterator
from typing import Any

lazy import pandas as pd

from dtree_spark.cli.flags import flag
from dtree_spark.cli.options import Paths, TableOptions
from dtree_spark.cli.training import find_column
from dtree_spark.common import storage
lazy from dtree_spark.model.rows.tables import is_spark
lazy from dtree_spark.predictor import Predictor
lazy from dtree_spark.spark.evaluation import evaluate_parts
lazy from dtree_spark.tables.text.cells import fold_name
lazy from dtree_spark.views.results.evaluation import Evaluation

log = logging.getLogger("dtree_spark")


class TestOptions(TableOptions):
    report: str | None = flag("Write an HTML report here.", "FILE")
    metrics: str | None = flag("Write the evaluation here, as JSON.", "FILE")
    json_: bool = flag("Print the evaluation as JSON.", default=False)

    @property
    def outputs(self) -> Paths:
        return self.report, self.metrics


def evaluate_table(predictor: Predictor, table: Any, weight: str | None = None) -> Evaluation:
    """On a DataFrame, or on batches."""
    more: Iterator[pd.DataFrame] = iter(())
    if not is_spark(table):
        more = (batch.to_pandas(types_mapper=pd.ArrowDtype) for batch in table)
        table = next(more)
    meant = predictor.model.settings.get("weightCol") if weight is None else weight
    return evaluate_parts(
        predictor, table, more, (meant and find_column(meant, table.columns)) or weight
    )


def verbatim_columns(
    predictor: Callable[[], Predictor], weight: str | None = None
) -> Callable[[str], bool]:
    """Tells the columns that testing does not read, whose faults therefore do not matter."""

    used: set[str] = set()  # not functools.cache, which cannot be sent to Spark's tasks

    def is_unused(name: str) -> bool:
        if not used:
            model = predictor().model
            names = [column.name for column in (*model.features, *model.labels)]
            used.update(map(fold_name, [*names, weight or model.settings.get("weightCol", "")]))
        return fold_name(name) not in used

    return is_unused


def write_outputs(options: TestOptions, predictor: Predictor, result: Evaluation | None) -> None:
    if result and options.metrics:
        storage.write(options.metrics, f"{result.to_json()}\n".encode())
        log.info("Wrote the evaluation as %s", options.metrics)
    if options.report:
        storage.write(options.report, predictor.to_html(result).encode())
        log.info("Wrote the report %s", options.report)
