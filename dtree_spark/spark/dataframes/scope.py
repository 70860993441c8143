"""What one fit leaves with Spark and on its executors' disks, and the removal of it."""

import contextlib
import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Any

from pyspark.sql import SparkSession

from dtree_spark.spark import platform
from dtree_spark.spark.dataframes.partitions import SparkPartitions
from dtree_spark.spark.dataframes.scratch import Scratch

_SWEEPS = 4
_KILLING_SECONDS = 8  # until then, a failed fit's tasks may still hold an executor's cores
_PAUSE = 0.05  # seconds, so that no core takes the tasks that are meant for the others


class Scope(contextlib.ExitStack):
    def __init__(self, spark: SparkSession) -> None:
        super().__init__()
        self.spark, self._scratches = spark, list[Scratch]()

    def new_scratch(self) -> Scratch:
        if not self._scratches:
            self.push(self._clear_all)
        self._scratches.append(Scratch(platform.shared_folder(self.spark)))
        return self._scratches[-1]

    def clear(self, scratches: Sequence[Scratch], for_good: bool = False) -> None:
        """Spark cannot address an executor, so tasks are sent until each has had one."""

        def sweep(_: Iterator[Any]) -> Iterator[str]:
            for scratch in scratches:
                scratch.clear(for_good)
            yield scratches[0].place

        def sweep_slowly(nothing: Iterator[Any]) -> Iterator[str]:
            time.sleep(_PAUSE)
            return sweep(nothing)

        if scratches[0].root:
            next(sweep(iter(())))
            return
        with contextlib.suppress(Exception):  # a stopped application has removed them itself
            platform.describe(self.spark, "removing scratch files")
            cores, reached = platform.cores(self.spark), set[str]()
            waits = for_good and platform.context(self.spark) is not None
            deadline = time.monotonic() + _KILLING_SECONDS * waits
            for attempt in itertools.count(1):
                is_late = attempt > _SWEEPS and time.monotonic() > deadline
                if is_late or len(reached) >= platform.executors(self.spark):
                    break
                tasks: SparkPartitions[Any] = SparkPartitions.of(
                    self, [()] * cores * min(attempt, _SWEEPS), cores
                )
                reached.update(tasks.run(sweep_slowly if attempt > 1 else sweep))

    def _clear_all(self, failure: type[BaseException] | None, *_: Any) -> None:
        self.clear(self._scratches, for_good=failure is not None)
