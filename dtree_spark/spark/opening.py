"""Any table that can be trained on, as a source. Spark is imported only for a DataFrame."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pandas as pd
lazy from pyspark.sql import SparkSession

from dtree_spark.common import progress
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.source import TableSource
from dtree_spark.model.rows.tables import as_pandas, is_spark
lazy from dtree_spark.spark import failures, platform
lazy from dtree_spark.spark.dataframes.scope import Scope
lazy from dtree_spark.spark.dataframes.source import SparkSource


@contextlib.contextmanager
def open_table(table: Any) -> Iterator[TableSource]:
    with contextlib.ExitStack() as stack:
        if isinstance(table := as_pandas(table), pd.DataFrame):
            table = FrameSource.from_pandas(table)
        elif is_spark(table):
            table = SparkSource(table, stack.enter_context(job_scope(table.sparkSession)))
        elif not isinstance(table, TableSource):
            raise DTreeError(
                f"Cannot train on a {type(table).__name__}.",
                "Give a Spark, pandas, Polars or Arrow table.",
            )
        with progress.show():
            yield table


@contextlib.contextmanager
def job_scope(spark: SparkSession) -> Iterator[Scope]:
    """Explains their failures. Afterwards nothing is left cached, and the session is as it was."""
    with failures.explain_failures(), platform.restore_properties(spark), Scope(spark) as scope:
        yield scope
