"""Watches one run: its time, our time per phase, what it caches and the memory that it takes."""

import contextlib
import ctypes
import gc
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil
import pyarrow as pa
from pyspark.sql import SparkSession

_SAMPLE_SECONDS = 0.2


@dataclass
class Run:
    seconds: float = 0.0
    phases: dict[str, float] = field(default_factory=dict)
    cached_bytes: int = 0  # in Spark's copy of the blocks
    scratch_bytes: int = 0  # in their files
    worker_bytes: int = 0  # the most that one Python worker held
    driver_bytes: int = 0  # the most by which this Python process grew
    quality: float | None = None


class _Phases(logging.Handler):
    """A record with a `phase` ends that phase."""

    def __init__(self, run: Run, spark: SparkSession) -> None:
        super().__init__()
        self.run, self.context = run, spark.sparkContext._jsc.sc()
        self.scratch = Path(spark.sparkContext._temp_dir)
        self.others = {stored.id() for stored in self.context.getRDDStorageInfo()}
        self.since = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        if not (phase := getattr(record, "phase", None)):
            return
        self.run.phases[phase] = self.run.phases.get(phase, 0) + record.created - self.since
        self.since = record.created
        ours = (rdd for rdd in self.context.getRDDStorageInfo() if rdd.id() not in self.others)
        cached = sum(stored.memSize() + stored.diskSize() for stored in ours)
        self.run.cached_bytes = max(self.run.cached_bytes, cached)
        files = sum(path.stat().st_size for path in self.scratch.glob("dtree-spark-*/*"))
        self.run.scratch_bytes = max(self.run.scratch_bytes, files)


def watched(work: Callable[[], Any], spark: SparkSession) -> tuple[Run, Any]:
    _return_free_memory()
    run, driver, done = Run(), psutil.Process(), threading.Event()
    before = driver.memory_info().rss

    def sample() -> None:
        while not done.wait(_SAMPLE_SECONDS):
            run.driver_bytes = max(run.driver_bytes, driver.memory_info().rss - before)
            for child in driver.children(recursive=True):
                with contextlib.suppress(psutil.Error):  # it has just ended
                    if "pyspark.daemon" in child.cmdline():
                        run.worker_bytes = max(run.worker_bytes, child.memory_info().rss)

    log, phases = logging.getLogger("dtree_spark"), _Phases(run, spark)
    log.setLevel(logging.INFO)
    log.addHandler(phases)
    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        started = time.perf_counter()
        result = work()
        run.seconds = time.perf_counter() - started
    finally:
        done.set()
        sampler.join()
        log.removeHandler(phases)
    return run, result


def _return_free_memory() -> None:
    """Or what an earlier run freed would hide this one's growth."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    with contextlib.suppress(AttributeError, OSError, TypeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)
