"""What differs between a classic session and Spark Connect."""

import contextlib
import copyreg
import math
import operator
import os
import re
import shutil
import sys
import threading
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

_DESCRIPTION = "spark.job.description"
_BATCH_ROWS = "spark.sql.execution.arrow.maxRecordsPerBatch"
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_UNWEIGHED = 2**31 - 1
_swapping_python = threading.Lock()

# A function that is sent to tasks takes its globals along, and a lazy import cannot be pickled.
copyreg.pickle(types.LazyImportType, lambda name: (operator.getitem, ([name.resolve()], 0)))


def context(spark: SparkSession) -> Any:
    """The SparkContext; None under Spark Connect."""
    return None if ".connect." in type(spark).__module__ else spark.sparkContext


def cores(spark: SparkSession) -> int:
    if found := context(spark):
        per_task = float(found.getConf().get("spark.task.cpus", "1"))
        return max(1, int(found.defaultParallelism / per_task))
    # Spark Connect does not say, but it gives a range one partition for each core.
    partitions = spark.range(1 << 16).selectExpr("spark_partition_id() AS p")
    return partitions.selectExpr("max(p) + 1").collect()[0][0]


def is_local(spark: SparkSession) -> bool:
    """Whether tasks run in the driver's own JVM."""
    return bool((found := context(spark)) and re.fullmatch(r"local(\[.*\])?", found.master))


def shared_folder(spark: SparkSession) -> str | None:
    """In local mode, a scratch folder that Spark removes when it stops."""
    return context(spark)._temp_dir if is_local(spark) else None


def executors(spark: SparkSession) -> int:
    """How many are alive. Spark Connect does not say, so there it is one for each core."""
    found = context(spark)
    return len(found._jsc.sc().statusTracker().getExecutorInfos()) - 1 if found else cores(spark)


def physical_plan(frame: DataFrame) -> Any:
    """The JVM's object; None under Spark Connect."""
    return frame._jdf.queryExecution().sparkPlan() if context(frame.sparkSession) else None


def plan_text(frame: DataFrame) -> str:
    connected: Any = frame
    return plan.toString() if (plan := physical_plan(frame)) else connected._explain_string()


def estimated_bytes(frame: DataFrame) -> float:
    """The optimiser's guess; infinite under Spark Connect."""
    if not context(frame.sparkSession):
        return math.inf
    return int(frame._jdf.queryExecution().optimizedPlan().stats().sizeInBytes())


def describe(spark: SparkSession, activity: str) -> None:
    if found := context(spark):
        found.setLocalProperty(_DESCRIPTION, f"dtree-spark: {activity}")


def size_batches(spark: SparkSession, light_rows: bool) -> None:
    """Have this thread's tasks send Python a few megabytes at a time.

    Spark would send up to 64 MB, and to that end weighs a batch after every row, which nearly
    doubles the time of a scan of light rows. Its tasks read both limits from their job's
    properties, in which the session's own settings replace these.
    """
    if found := context(spark):
        found.setLocalProperty(_BATCH_ROWS, "8192")
        found.setLocalProperty(_BATCH_BYTES, str(_UNWEIGHED if light_rows else 2 << 20))


@contextlib.contextmanager
def restore_properties(spark: SparkSession) -> Iterator[None]:
    """Undo `describe` and `size_batches`, which hold for this thread's later jobs."""
    found = context(spark)
    names = (_DESCRIPTION, _BATCH_ROWS, _BATCH_BYTES) if found else ()
    before = {name: found.getLocalProperty(name) for name in names}
    try:
        yield
    finally:
        for name, value in before.items():
            found.setLocalProperty(name, value)


@contextlib.contextmanager
def own_python(spark: SparkSession) -> Iterator[None]:
    """In local mode, the functions given to Spark meanwhile will run in this environment.

    Unless it is told otherwise, Spark takes the `python3` of the PATH, which in a notebook or an
    environment that is not activated lacks this package.
    """
    found, on_path = context(spark), shutil.which("python3") or ""
    is_chosen = (
        "PYSPARK_PYTHON" in os.environ or Path(on_path).parent == Path(sys.executable).parent
    )
    if is_chosen or not is_local(spark):
        yield
        return
    with _swapping_python:
        before, found.pythonExec = found.pythonExec, sys.executable
        try:
            yield
        finally:
            found.pythonExec = before
