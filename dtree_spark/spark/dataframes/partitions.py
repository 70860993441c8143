"""Partitions as a DataFrame. A task is a `mapInArrow` function; an item is a pickled cell."""

import contextlib
import logging
import pickle
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, cast

import pyarrow as pa
from pyspark import StorageLevel, cloudpickle
from pyspark.sql import DataFrame, SparkSession

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.partitions import FEW_TASKS, Partitions, Task
from dtree_spark.spark import failures, platform
from dtree_spark.spark.dataframes import worker

log = logging.getLogger("dtree_spark")
Reader = Callable[[Iterator[pa.RecordBatch]], Iterator[Any]]
_ATTEMPTS = 4
_ITEM = pa.schema([("item", pa.binary())])
_NOTED = pa.schema([("item", pa.binary()), ("note", pa.binary())])
_KEYED = pa.schema([("item", pa.binary()), ("key", pa.int32())])


@dataclass(frozen=True, eq=False)
class SparkPartitions[Item](Partitions[Item]):
    frame: DataFrame
    read: Reader
    tasks: int
    cores: int
    cleanup: contextlib.ExitStack  # unpersists whatever is still stored when the fit ends
    light_rows: bool = False  # whether each row of `frame` is sure to take a few kilobytes at most
    stored: DataFrame | None = None

    @staticmethod
    def of[Out](
        spark: SparkSession,
        cleanup: contextlib.ExitStack,
        parts: Sequence[Iterable[Out]],
        cores: int,
    ) -> SparkPartitions[Out]:
        """Of parts that find their own items, in a task each."""

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Out]:
            for batch in batches:
                for number in batch.column(0).to_pylist():
                    yield from parts[number]

        numbers = spark.range(len(parts), numPartitions=len(parts))
        return SparkPartitions(numbers, read, len(parts), cores, cleanup)

    def map[Out](self, convert: Callable[[Item], Out]) -> Partitions[Out]:
        read = self.read
        converted = replace(self, read=lambda batches: map(convert, read(batches)))
        return cast(Partitions[Out], converted)

    def run[Out](self, task: Task[Item, Out]) -> list[Out]:
        return self._fetch(self._apply(task, _ITEM, lambda result: [_dump(result)]), _items)

    def collect(self) -> list[Item]:
        return self._fetch(self.frame, self.read)

    def store[Out](self, task: Task[Item, Out]) -> Partitions[Out]:
        items = self._cache(task, _ITEM, lambda item: [_dump(item)])
        self._fill(items.stored)
        return items

    def store_noted[Out, Note](
        self, task: Task[Item, tuple[Out, Note]], merge: Callable[[Note, Note], Note]
    ) -> tuple[Partitions[Out], Note | None]:
        def noted_once(items: Iterator[Item]) -> Iterator[list[bytes | None]]:
            notes: list[Note] = []
            for item, note in task(items):
                notes = [reduce(merge, [*notes, note])]
                yield [_dump(item), None]
            yield from ([None, _dump(note)] for note in notes)

        both = self._cache(noted_once, _NOTED, list)
        items, notes = (replace(both, frame=both.frame.select(name)) for name in _NOTED.names)
        if self.tasks <= FEW_TASKS:
            found = self._fetch(notes.frame, _items)
            return items, reduce(merge, found) if found else None
        self._fill(both.stored)  # in a job of its own, or each task would need a second worker
        return items, notes.fold(lambda note: note, merge)

    def shuffle[Out](
        self, task: Task[Item, tuple[int, Out]], buckets: int
    ) -> Partitions[tuple[int, Out]]:
        keyed = self._apply(task, _KEYED, lambda result: [_dump(result), result[0]])
        frame = keyed.repartitionById(buckets, "key").select("item")
        return replace(self._of_items(frame), tasks=buckets)

    def release(self) -> None:
        if self.stored is not None:
            self.stored.unpersist()

    def describe(self, activity: str) -> None:
        platform.describe(self.frame.sparkSession, activity)

    def _of_items(self, frame: DataFrame) -> SparkPartitions[Any]:
        return SparkPartitions(frame, _items, self.tasks, self.cores, self.cleanup)

    def _cache(
        self, task: Task[Item, Any], schema: pa.Schema, cells: Callable[[Any], list[Any]]
    ) -> SparkPartitions[Any]:
        """The cache is filled by the first job that reads it."""
        unique = uuid.uuid4()  # equal plans share a cache, which two fits at once must not

        def unique_cells(result: Any, _: object = unique) -> list[Any]:
            return cells(result)

        frame, stored = self._apply(task, schema, unique_cells), None
        try:
            stored = frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
            self.cleanup.callback(frame.unpersist)
        except Exception as refusal:  # serverless platforms, each with an error of its own
            log.warning(f"Cannot cache ({type(refusal).__name__}), so every pass reads the table")
        return replace(self._of_items(frame), stored=stored)

    def _fill(self, stored: DataFrame | None) -> None:
        if stored is not None:
            self._job(stored.selectExpr("1").write.format("noop").mode("overwrite").save)

    def _fetch(self, frame: DataFrame, read: Reader) -> list[Any]:
        # A new DataFrame for each attempt, since one that has run keeps its failed stages.
        table = self._job(lambda: frame.select("*").toArrow())
        batches = table.to_batches()[::-1]
        del table  # batches are popped one by one, so that no result is held twice
        return list(read(batches.pop() for _ in range(len(batches))))

    def _job[Out](self, action: Callable[[], Out]) -> Out:
        platform.size_batches(self.frame.sparkSession, self.light_rows)
        for _ in range(_ATTEMPTS - 1):
            try:
                return action()
            except Exception as error:
                # A lost executor's rows come back in other blocks, and Spark then gives the job up
                # rather than mix old results with new. Tasks keep no state, so it can start over.
                if "indeterminate" not in str(error).lower():
                    raise
        return action()

    def _apply(
        self, task: Task[Item, Any], schema: pa.Schema, cells: Callable[[Any], list[Any]]
    ) -> DataFrame:
        read = self.read

        def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[list[Any]]:
            # A mistake is sent on as a result: a failed task would be tried again, and log a trace.
            try:
                yield from map(cells, task(read(batches)))
            except DTreeError as mistake:
                yield failed(mistake)
            worker.settle()

        def failed(mistake: Exception) -> list[Any]:
            return [0 if name == "key" else pickle.dumps(mistake) for name in schema.names]

        sealed = cloudpickle.dumps(rows)  # so that run_task starts even where the package is absent

        def run_task(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            try:
                for row in pickle.loads(sealed)(iter(batches)):
                    yield pa.record_batch([[cell] for cell in row], schema=schema)
            except ModuleNotFoundError as absent:
                yield pa.record_batch([[cell] for cell in failed(absent)], schema=schema)
            for _ in batches:  # Spark ends a worker that leaves input unread
                pass

        types = (f"{field.name} {'int' if field.name == 'key' else 'binary'}" for field in schema)
        with platform.own_python(self.frame.sparkSession):
            return self.frame.mapInArrow(run_task, ", ".join(types))


def _items(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    for batch in batches:
        yield from (_load(cell.as_buffer()) for cell in batch.column(0) if cell.is_valid)


def _dump(item: object) -> bytes:
    return pickle.dumps(item, protocol=5)


def _load(cell: Any) -> Any:
    item = pickle.loads(cell)
    if isinstance(item, DTreeError):
        raise item
    if isinstance(item, ModuleNotFoundError):
        raise failures.not_on_executors(str(item.name))
    return item
