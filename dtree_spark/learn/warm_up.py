"""Gets the kernels that a fit will need compiled or loaded, by fitting a few made-up rows."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.data.frames import FrameSource
from dtree_spark.learn.fit import fit
from dtree_spark.model.columns import Column
from dtree_spark.settings.parameters import Settings

log = logging.getLogger("dtree_spark")
_CHOOSE_KERNELS = ("algorithm", "task", "impurity", "loss")
_started: set[tuple[str, str, bool]] = set()


def start(settings: Settings, has_categories: bool) -> None:
    """Beside the first scans of a large table, during which the driver mostly waits."""

    def quietly() -> None:
        with contextlib.suppress(Exception):  # the real fit meets whatever matters
            fit_toy_table(settings, has_categories)

    if (kind := (settings.record.fit, str(_chosen(settings)), has_categories)) not in _started:
        _started.add(kind)
        threading.Thread(target=quietly, name="dtree-spark warm-up").start()


def fit_toy_table(settings: Settings, has_categories: bool = True) -> None:
    """Meant for a thread of its own. It logs nothing."""
    rows, thread = np.arange(64), threading.get_ident()
    columns = [Column("number"), *[Column("kind", "string")] * has_categories, Column("label")]
    arrays = {"number": rows % 7.0, "kind": (rows % 3).astype(str), "label": rows % 21 // 11.0}
    source = FrameSource(columns, {name: pa.array(each) for name, each in arrays.items()}, {}, 1)
    few = {"numTrees": 1} if "numTrees" in settings.record.parameters else {}
    with filter_log(lambda record: record.thread != thread):
        fit(source, settings.of(**_chosen(settings), **few))


def _chosen(settings: Settings) -> dict[str, Any]:
    return {name: value for name, value in settings.given().items() if name in _CHOOSE_KERNELS}


@contextlib.contextmanager
def filter_log(keeps: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    log.addFilter(keeps)
    try:
        yield
    finally:
        log.removeFilter(keeps)
