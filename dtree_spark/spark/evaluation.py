"""Evaluation and gains, on any table.

Spark is imported lazily, so that a saved model can be tested on pandas rows without it.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
lazy from pyspark.sql import DataFrame

from dtree_spark.common.errors import DTreeError, suggestion
from dtree_spark.data.frames import FrameSource
from dtree_spark.evaluation import validation
from dtree_spark.evaluation.gain_table import GainTable, gain_table
from dtree_spark.evaluation.metric_names import PLAIN, Yardstick
from dtree_spark.evaluation.metrics import Outcome, Sums, outcomes
from dtree_spark.learn.fit import Training
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model
from dtree_spark.model.rows.tables import as_pandas, is_spark
from dtree_spark.predictor import Predictor
from dtree_spark.settings.parameters import GAIN_SETTINGS, Settings
from dtree_spark.spark.opening import job_scope, open_table
from dtree_spark.views.results.evaluation import Evaluation
lazy from dtree_spark.spark import platform
lazy from dtree_spark.spark.dataframes import schema
lazy from dtree_spark.spark.dataframes.feed import feed
lazy from dtree_spark.spark.dataframes.partitions import SparkPartitions

_TASKS_PER_CORE = 4


def evaluate(model: Any, table: Any, weightCol: str | None = None) -> Evaluation:
    """Test a fitted model, a pipeline that ends in one, or a predictor on labelled rows.

    Rows weigh as in training if the table has that weight column. `weightCol` names another, or
    with "" none.
    """
    *before, last = getattr(model, "stages", None) or [model]
    predictor = getattr(last, "predictor", last)
    if not isinstance(predictor, Predictor):
        raise DTreeError(
            f"Cannot test a {type(last).__name__}.",
            "Give a fitted model, or what load() returns; for an estimator, call cross_validate.",
        )
    table = checked_table(table)
    for stage in before:
        table = stage.transform(table)
    return evaluate_parts(predictor, table, (), weightCol)


def evaluate_parts(
    predictor: Predictor, table: Any, more: Iterable[pd.DataFrame], weightCol: str | None
) -> Evaluation:
    """A pandas `table` may be the first of several parts, which are then read one by one."""
    trained = predictor.model
    if weightCol is None and (trained_by := trained.settings.get("weightCol")):
        weightCol = (
            trained_by if spellings(table, [trained_by])[0] in map(str, table.columns) else None
        )
    needed = [*trained.labels, Column(weightCol)] if weightCol else [*trained.labels]
    require(table, [column.name for column in needed])
    yardstick = Yardstick.of(trained.settings, trained.decision.costs)
    if isinstance(table, pd.DataFrame):
        parts = (_in_process(predictor, part, needed) for part in chain([table], more))
        sums = Sums(trained.labels, chain.from_iterable(parts), yardstick)
    else:
        sums = _on_spark(trained, table, needed, yardstick)
    return validation.of_test_table(trained, sums, weightCol)


def cross_validate(estimator: Any, table: Any, folds: int = 10) -> Evaluation:
    """Test on each fold a model of the other folds. The table is read and binned once."""
    count = validation.checked_folds(folds)
    with open_training(table, _settings(estimator)) as training:
        return validation.by_folds(training, count)


def percentage_split(estimator: Any, table: Any, percent: float = 66) -> Evaluation:
    """Train on so many percent of the rows, and test on the others."""
    share = validation.checked_share(percent)
    with open_training(table, _settings(estimator)) as training:
        return validation.by_split(training, share)


def gains(table: Any, labelCol: str = "label", **settings: Any) -> GainTable:
    """Each column's information gain, gain ratio, Gini index and class counts.

    The keywords choose the features, weights and bins, as an estimator's do.
    """
    for name in settings.keys() - set(GAIN_SETTINGS):
        raise DTreeError(f"gains has no setting {name!r}.", suggestion(name, GAIN_SETTINGS))
    chosen = Settings.of(
        algorithm="id3",
        minInstancesPerNode=1,
        frequencyWeights=False,
        labelCol=labelCol,
        **settings,
    )
    try:
        with open_training(table, chosen, will_draw=False) as training:
            return gain_table(training)
    except DTreeError as error:
        if error.kind != "label":
            raise
        raise error.replace(
            remedy="Gains are about classes: put its numbers into groups."
        ) from None


@contextlib.contextmanager
def open_training(table: Any, settings: Settings, will_draw: bool = True) -> Iterator[Training]:
    with open_table(table) as source:
        yield Training(source, settings, will_draw)


def checked_table(table: Any) -> Any:
    """As a Spark or a pandas DataFrame."""
    table = as_pandas(table)
    if not isinstance(table, pd.DataFrame) and not is_spark(table):
        raise DTreeError(
            f"Cannot test on a {type(table).__name__}.",
            "Give a Spark, pandas, Polars or Arrow table.",
        )
    if not isinstance(table, pd.DataFrame) and table.isStreaming:
        raise DTreeError("A stream cannot be tested on.", "Read its table as a batch instead.")
    return table


def spellings(table: Any, names: Sequence[str]) -> list[str]:
    return list(names) if isinstance(table, pd.DataFrame) else schema.found_as(table, names)


def require(table: Any, names: Sequence[str]) -> None:
    present = list(map(str, table.columns))
    for name in spellings(table, names):
        if name not in present:
            hint = suggestion(name, present, "Add it, or rename the one that is meant.")
            raise DTreeError(
                f"Testing needs the column {name!r}, which the table lacks.", hint, column=name
            )
        if present.count(name) > 1:
            raise DTreeError(f"Two columns are named {name!r}.", "Rename or drop one.", column=name)


def arrays_of(table: pd.DataFrame, names: Sequence[str]) -> list[pa.Array]:
    arrays = FrameSource.from_pandas(table.loc[:, [str(name) in names for name in table]]).plain
    return [arrays[name] for name in names]


def sum_outcomes(
    frame: DataFrame,
    labels: Sequence[Column],
    read: Callable[[Iterator[list[pa.Array]]], Iterator[list[Outcome]]],
    yardstick: Yardstick = PLAIN,
) -> Sums:
    """One pass, in which `read` gets the columns of each batch."""

    def read_all(batches: Iterator[pa.RecordBatch]) -> Iterator[list[Outcome]]:
        return read(batch.columns for batch in batches if batch.num_rows)

    cores = platform.cores(frame.sparkSession)
    tasks = _TASKS_PER_CORE * cores
    with job_scope(frame.sparkSession) as scope:
        parts: SparkPartitions[list[Outcome]] = SparkPartitions(
            frame.coalesce(tasks), read_all, tasks, cores, scope
        )
        parts.describe("testing the model")
        totals = parts.fold_by_key(lambda part: [(0, Sums(labels, part, yardstick))], Sums.merge, 1)
    return totals.get(0) or Sums(labels)


def _settings(estimator: Any) -> Settings:
    if not callable(getattr(estimator, "settings", None)):
        raise DTreeError(
            f"Cannot draw rows for a {type(estimator).__name__}.",
            "Give an estimator such as CARTClassifier(); for a fitted model, call evaluate.",
        )
    return estimator.settings()


def _outcomes(model: Model, answers: np.ndarray, encoded: list[np.ndarray]) -> list[Outcome]:
    """`encoded` holds the labels, then any weights."""
    count = len(model.labels)
    return outcomes(model, answers, encoded[:count], encoded[-1] if encoded[count:] else None)


def _in_process(
    predictor: Predictor, table: pd.DataFrame, needed: list[Column]
) -> Iterator[list[Outcome]]:
    arrays = arrays_of(table, [column.name for column in needed])
    encoded, start = list(map(Column.encode, needed, arrays, strict=True)), 0
    for cells in predictor.scorer.encoder.chunks(table) if len(table) else ():
        rows, start = slice(start, start + cells.height), start + cells.height
        answers = predictor.scorer.answers(cells)
        yield _outcomes(predictor.model, answers, [column[rows] for column in encoded])


def _on_spark(model: Model, table: DataFrame, needed: list[Column], yardstick: Yardstick) -> Sums:
    fed = feed(table, model, [column.name for column in needed])
    batch_scorer, first = fed.batch_scorer, len(fed.inputs)

    def read(batches: Iterator[list[pa.Array]]) -> Iterator[list[Outcome]]:
        for run, scorer, _, answers in batch_scorer(batches):
            parts = zip(*(arrays[first:] for arrays in run), strict=True)
            encoded = list(map(Column.encode, needed, map(pa.concat_arrays, parts), strict=True))
            yield _outcomes(scorer.model, answers, encoded)

    selected = [*fed.inputs, *(fed.names[column.name] for column in needed)]
    return sum_outcomes(schema.select(fed.frame, selected), model.labels, read, yardstick)
