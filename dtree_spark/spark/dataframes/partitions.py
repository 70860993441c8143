"""Partitions as a DataFrame. A task is a `mapInArrow` function; an item is a pickled cell."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.partitions import Partitions, Task
from dtree_spark.spark import failures, platform
from dtree_spark.spark.dataframes import worker
from dtree_spark.spark.dataframes.scratch import Absent
lazy from dtree_spark.spark.dataframes import stored
lazy from dtree_spark.spark.dataframes.scope import Scope

Reader = Callable[[Iterator[pa.RecordBatch]], Iterator[Any]]
_ATTEMPTS = 4
_ITEM = pa.schema([("item", pa.binary())])
_KEYED = pa.schema([("item", pa.binary()), ("key", pa.int32())])


@dataclass(frozen=True, eq=False)
class SparkPartitions[Item](Partitions[Item]):
    frame: DataFrame
    read: Reader
    tasks: int
    cores: int
    scope: Scope
    light_rows: bool = False  # whether each row of `frame` is sure to take a few kilobytes at most
    # If `read` relies on scratch files, the same items by a way that does not.
    surely: Callable[[], SparkPartitions[Item]] | None = None

    @staticmethod
    def of[Out](scope: Scope, parts: Sequence[Iterable[Out]], cores: int) -> SparkPartitions[Out]:
        """Of parts that find their own items, in a task each."""

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Out]:
            for batch in batches:
                for number in batch.column(0).to_pylist():
                    yield from parts[number]

        numbers = scope.spark.range(len(parts), numPartitions=len(parts))
        return SparkPartitions(numbers, read, len(parts), cores, scope)

    def map[Out](self, convert: Callable[[Item], Out]) -> Partitions[Out]:
        read, surely = self.read, self._then(lambda sure: sure.map(convert))
        converted = replace(self, read=lambda batches: map(convert, read(batches)), surely=surely)
        return cast(Partitions[Out], converted)

    def run[Out](self, task: Task[Item, Out]) -> list[Out]:
        try:
            return self.fetch(self.apply(task, _ITEM, lambda result: [dump(result)]), items)
        except Absent:
            if not self.surely:
                raise
        return self.surely().run(task)

    def collect(self) -> list[Item]:
        return self.fetch(self.frame, self.read)

    def store[Out](self, task: Task[Item, Out]) -> Partitions[Out]:
        return stored.store(self, task)

    def store_noted[Out, Note](
        self, task: Task[Item, tuple[Out, Note]], merge: Callable[[Note, Note], Note]
    ) -> tuple[Partitions[Out], Note | None]:
        return stored.store_noted(self, task, merge)

    def shuffle[Out](
        self, task: Task[Item, tuple[int, Out]], buckets: int
    ) -> Partitions[tuple[int, Out]]:
        keyed = self.apply(task, _KEYED, lambda result: [dump(result), result[0]])
        frame = keyed.repartitionById(buckets, "key").select("item")
        surely = self._then(lambda sure: sure.shuffle(task, buckets))
        return SparkPartitions(frame, items, buckets, self.cores, self.scope, surely=surely)

    def release(self) -> None:
        """Nothing is stored."""

    def describe(self, activity: str) -> None:
        platform.describe(self.frame.sparkSession, activity)

    def _then(self, change: Callable[[Any], Any]) -> Callable[[], Any] | None:
        surely = self.surely
        return surely and (lambda: change(surely()))

    def fetch(self, frame: DataFrame, read: Reader) -> list[Any]:
        # A new DataFrame for each attempt, since one that has run keeps its failed stages.
        table = self.job(lambda: frame.select("*").toArrow())
        batches = table.to_batches()[::-1]
        del table  # batches are popped one by one, so that no result is held twice
        return list(read(batches.pop() for _ in range(len(batches))))

    def job[Out](self, action: Callable[[], Out]) -> Out:
        platform.size_batches(self.frame.sparkSession, self.light_rows)
        for _ in range(_ATTEMPTS - 1):
            try:
                return action()
            except Exception as error:
                # A lost executor's rows come back in other blocks, and Spark then gives the job up
                # rather than mix old results with new. Tasks can be repeated, so it starts over.
                if "indeterminate" not in str(error).lower():
                    raise
        return action()

    def apply(
        self, task: Task[Item, Any], schema: pa.Schema, cells: Callable[[Any], list[Any]]
    ) -> DataFrame:
        read = self.read

        def rows(batches: Iterator[pa.RecordBatch]) -> Iterator[list[Any]]:
            worker.acknowledge_at_once()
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


def items(batches: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    for batch in batches:
        yield from (load(cell.as_buffer()) for cell in batch.column(0) if cell.is_valid)


def dump(item: object) -> bytes:
    return pickle.dumps(item, protocol=5)


def load(cell: Any) -> Any:
    item = pickle.loads(cell)
    if isinstance(item, DTreeError):
        raise item
    if isinstance(item, ModuleNotFoundError):
        raise failures.not_on_executors(str(item.name))
    return item
