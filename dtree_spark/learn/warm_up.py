"""Gets the kernels that a fit will need compiled or loaded, by fitting a few made-up rows."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import fit
from dtree_spark.model.columns import Column
from dtree_spark.settings.algorithms import ALGORITHMS
from dtree_spark.settings.parameters import Settings

log = logging.getLogger("dtree_spark")


def fit_toy_table(algorithm: str, task: str) -> None:
    """Meant for a thread of its own, while Spark starts. It logs nothing."""
    rows, thread = np.arange(64), threading.get_ident()
    columns = [Column("number"), Column("kind", "string"), Column("label")]
    arrays = [pa.array(rows % 7.0), pa.array((rows % 3).astype(str)), pa.array(rows % 21 // 11.0)]
    by_name = {column.name: array for column, array in zip(columns, arrays, strict=True)}
    few = {"numTrees": 1} if "numTrees" in ALGORITHMS[algorithm].parameters else {}
    settings = Settings.of(algorithm=algorithm, task=task, **few)
    with filter_log(lambda record: record.thread != thread):
        fit(FrameSource(columns, by_name, {}, 1), settings)


@contextlib.contextmanager
def filter_log(keeps: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    log.addFilter(keeps)
    try:
        yield
    finally:
        log.removeFilter(keeps)
