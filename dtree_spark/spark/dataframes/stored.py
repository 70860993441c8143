"""Stored items: each is a file on its executor's scratch disk, and a row of a persisted DataFrame.

A pass selects only the rows' ids, so that Spark places the task beside the files, and the task maps
them. If one is absent, the job is run again with the rows' copies, which writes the file anew.
"""

import contextlib
import logging
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, cast

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame

from dtree_spark.data.partitions import (
    FEW_TASKS,
    History,
    LocalPartitions,
    Partitions,
    Task,
    catch_up,
)
from dtree_spark.data.source import Unavailable
from dtree_spark.spark.dataframes.partitions import SparkPartitions, dump, items, load
from dtree_spark.spark.dataframes.scratch import Absent, Scratch

log = logging.getLogger("dtree_spark")
_ROW = pa.schema([("id", pa.binary()), ("item", pa.binary()), ("note", pa.binary())])
_PASSES_PER_MISS = 4  # where files are absent more often, trying them first does not pay


class _Row(NamedTuple):
    id: str
    copy: pa.Scalar | None
    scratch: Scratch
    may_write: bool


type _Load = Callable[[_Row], Any]


@dataclass(eq=False)
class _Cache:
    rows: SparkPartitions[Any]
    scratch: Scratch
    has_copies: bool
    passes: int = 0
    misses: int = 0

    @cached_property
    def ids(self) -> DataFrame:
        return self.rows.frame.select("id")


@dataclass(frozen=True, eq=False)
class StoredPartitions[Item](Partitions[Item]):
    cache: _Cache
    # Makes the way from a row to its item; if told to be sure, one that needs no file.
    loader: Callable[[bool], _Load]
    tasks: int
    cores: int

    def map[Out](self, convert: Callable[[Item], Out]) -> Partitions[Out]:
        return self._with(lambda sure: partial(_converted, convert, self.loader(sure)))

    def keep(self) -> Partitions[Item]:
        name = uuid.uuid4().hex
        return self._with(lambda sure: partial(_kept, name, self.loader(sure)))

    def with_state[State](self, history: History[Item, State]) -> Partitions[tuple[Item, State]]:
        count = len(history.steps)

        def loader(sure: bool) -> _Load:
            first = 0 if sure else count - 1
            steps = history.steps[first:count]
            return partial(_with_state, history.name, history.id, first, steps, self.loader(sure))

        return self._with(loader)

    def run[Out](self, task: Task[Item, Out]) -> list[Out]:
        return self._quickly().run(task)

    def collect(self) -> list[Item]:
        with contextlib.suppress(Absent):
            if here := self.on_driver(1):
                return here.collect()
        if not self.cache.has_copies:
            return self.run(iter)
        return self._reading(True, may_write=False).collect()

    def on_driver(self, threads: int) -> Partitions[Item] | None:
        """If the driver shares the tasks' files, the same items for its own threads."""
        if not (scratch := self.cache.scratch).root:
            return None
        ids, load_item = self.cache.rows.fetch(self.cache.ids, items), self.loader(False)
        return LocalPartitions.of([_Row(id, None, scratch, False) for id in ids], threads).map(
            load_item
        )

    def store[Out](self, task: Task[Item, Out]) -> Partitions[Out]:
        return self._quickly().store(task)

    def store_noted[Out, Note](
        self, task: Task[Item, tuple[Out, Note]], merge: Callable[[Note, Note], Note]
    ) -> tuple[Partitions[Out], Note | None]:
        return self._quickly().store_noted(task, merge)

    def shuffle[Out](
        self, task: Task[Item, tuple[int, Out]], buckets: int
    ) -> Partitions[tuple[int, Out]]:
        return self._quickly().shuffle(task, buckets)

    def release(self) -> None:
        self.cache.rows.frame.unpersist()
        self.cache.rows.scope.clear([self.cache.scratch])

    def describe(self, activity: str) -> None:
        self.cache.rows.describe(activity)

    def _with(self, loader: Callable[[bool], _Load]) -> StoredPartitions[Any]:
        return StoredPartitions(self.cache, loader, self.tasks, self.cores)

    def _quickly(self) -> SparkPartitions[Item]:
        cache = self.cache
        cache.passes += 1
        return self._reading(
            cache.has_copies and cache.misses > 2 + cache.passes / _PASSES_PER_MISS
        )

    def _reading(self, sure: bool, may_write: bool = True) -> SparkPartitions[Item]:
        cache, scratch, load_item = self.cache, self.cache.scratch, self.loader(sure)

        def read(batches: Iterator[pa.RecordBatch]) -> Iterator[Item]:
            scratch.touch()
            for batch in batches:
                copies = batch.column(1) if sure else [None] * len(batch)
                for key, copy in zip(batch.column(0), copies, strict=True):
                    if key.is_valid:
                        yield load_item(_Row(load(key.as_buffer()), copy, scratch, may_write))

        def surely() -> SparkPartitions[Item]:
            cache.misses += 1
            return self._reading(True)

        frame = cache.rows.frame.select("id", "item") if sure else cache.ids
        retry = surely if cache.has_copies and not sure else None
        return SparkPartitions(
            frame, read, self.tasks, self.cores, cache.rows.scope, not sure, retry
        )


def store[Item, Out](
    source: SparkPartitions[Item],
    task: Task[Item, Out],
) -> Partitions[Out]:
    found, rows = _cache(source, lambda some: ((item, None) for item in task(some)), True)
    _fill(found, rows)
    return found


def spill[Item](source: SparkPartitions[Item]) -> StoredPartitions[Item]:
    """As files alone, so that reading an item whose file is gone raises `Absent`."""
    found, rows = _cache(source, lambda some: ((item, None) for item in some), False)
    _fill(found, rows)
    return cast(StoredPartitions[Item], found)


def store_noted[Item, Out, Note](
    source: SparkPartitions[Item],
    task: Task[Item, tuple[Out, Note]],
    merge: Callable[[Note, Note], Note],
) -> tuple[Partitions[Out], Note | None]:
    def noted_once(some: Iterator[Item]) -> Iterator[tuple[Out | None, Note | None]]:
        notes: list[Note] = []
        for item, note in task(some):
            notes = [reduce(merge, [*notes, note])]
            yield item, None
        yield from ((None, note) for note in notes)

    found, rows = _cache(source, noted_once, True)
    notes = _column(rows, "note")
    try:
        if source.tasks <= FEW_TASKS:
            merged = notes.collect()
            return found, reduce(merge, merged) if merged else None
        _fill(found, rows)  # in a job of its own, or each task would need a second worker
        return found, notes.fold(lambda note: note, merge)
    except Unavailable:  # the fit goes on by another way, which needs the room
        found.release()
        raise


def _cache(
    source: SparkPartitions[Any], task: Task[Any, tuple[Any, Any]], with_copies: bool
) -> tuple[Partitions[Any], SparkPartitions[Any]]:
    """The items, and the persisted rows. The first job that reads those fills the cache."""
    # Spark may compute a lost partition again at any time, and nobody could then retry.
    source = source.surely() if source.surely else source

    def rows_of(scratch: Scratch | None) -> SparkPartitions[Any]:
        frame = source.apply(task, _ROW, partial(_cells, scratch, with_copies))
        light = source.light_rows
        return SparkPartitions(frame, items, source.tasks, source.cores, source.scope, light)

    # Equal plans share a cache, which two fits at once must not. The scratch sets them apart.
    rows = rows_of(scratch := source.scope.new_scratch())
    try:
        rows.frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
    except Exception as refusal:  # serverless platforms, each with an error of its own
        if not with_copies:
            raise Absent("Nothing can be cached.") from refusal
        log.warning(f"Cannot cache ({type(refusal).__name__}), so every pass reads the table")
        return _column(rows := rows_of(None), "item"), rows
    source.scope.callback(rows.frame.unpersist)
    cache = _Cache(rows, scratch, with_copies)
    return StoredPartitions(cache, lambda sure: _original, source.tasks, source.cores), rows


def _column(rows: SparkPartitions[Any], name: str) -> SparkPartitions[Any]:
    light = rows.light_rows and name == "note"
    return SparkPartitions(
        rows.frame.select(name), items, rows.tasks, rows.cores, rows.scope, light
    )


def _fill(found: Partitions[Any], rows: SparkPartitions[Any]) -> None:
    if isinstance(found, StoredPartitions):
        rows.job(rows.frame.selectExpr("1").write.format("noop").mode("overwrite").save)


def _cells(scratch: Scratch | None, with_copy: bool, result: tuple[Any, Any]) -> list[bytes | None]:
    """An id is new with each attempt, since the same rows may come in another order."""
    (item, note), key = result, uuid.uuid4().hex
    if item is None:
        return [None, None, dump(note)]
    if scratch:
        scratch.write(key, item)
    return [dump(key), dump(item) if with_copy else None, None]


def _original(row: _Row) -> Any:
    try:
        return row.scratch.read(row.id)
    except Absent:
        if row.copy is None:
            raise
    item = load(row.copy.as_buffer())
    if row.may_write:
        row.scratch.write(row.id, item)
    return item


def _converted(convert: Callable[[Any], Any], before: _Load, row: _Row) -> Any:
    return convert(before(row))


def _kept(name: str, before: _Load, row: _Row) -> Any:
    """Its file takes the place of the original's."""
    with contextlib.suppress(Absent):
        return row.scratch.read(f"{row.id}-{name}")
    item = before(row._replace(may_write=False))
    if row.may_write:
        row.scratch.remove(row.id)
        row.scratch.write(f"{row.id}-{name}", item)
    return item


def _with_state(name: str, id: str, first: int, steps: list[Any], before: _Load, row: _Row) -> Any:
    """`steps` are those from the `first` on. A state is stamped with the number that it has had."""
    item, taken, state, count = before(row), 0, None, first + len(steps)
    with contextlib.suppress(Absent):
        taken, state = row.scratch.read(f"{row.id}-{name}").get(id, (0, None))
    if not first <= taken <= count:
        if first:
            raise Absent("The state of some rows is stale.")
        taken, state = 0, None
    if taken < count:
        state = catch_up(item, state, steps[taken - first :])
        if row.may_write:
            row.scratch.write(f"{row.id}-{name}", {id: (count, state)})
    return item, state
