"""Data that is worked on in parallel parts: by Spark's executors, or by this process's threads."""

import heapq
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, cast

import numpy as np

from dtree_spark.common.threads import in_threads

type Task[Item, Out] = Callable[[Iterator[Item]], Iterable[Out]]

FEW_TASKS = 8  # whose results the driver merges itself, unless their size is known


@dataclass(frozen=True, eq=False)
class History[Item, State]:
    """The steps that lead to a state for each item, such as its rows' scores.

    A step gets the item and its state so far, which at first is None.
    """

    name: str  # a history's states take the place of those of an earlier one of that name
    steps: list[Callable[[Item, Any], State]] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    reached: dict[int, tuple[int, State]] = field(default_factory=dict)  # by items in memory


def catch_up[Item](item: Item, state: Any, steps: Sequence[Callable[[Item, Any], Any]]) -> Any:
    return reduce(lambda so_far, step: step(item, so_far), steps, state)


class Partitions[Item](ABC):
    """A task sees one partition's items. Whatever it keeps is a cache, so it can be run again."""

    tasks: int  # at most this many partitions
    cores: int  # about this many are worked on at once

    @abstractmethod
    def map[Out](self, convert: Callable[[Item], Out]) -> Partitions[Out]:
        """Convert each item, every time that it is read."""

    def keep(self) -> Partitions[Item]:
        """Of stored items: convert each only once, if there is a place for the result."""
        return self

    def with_state[State](self, history: History[Item, State]) -> Partitions[tuple[Item, State]]:
        """Each stored item with its state after the steps so far.

        Where there is a place for it, the state is kept, and only later steps are taken next time.
        """
        steps = history.steps[:]
        return self.map(lambda item: (item, catch_up(item, None, steps)))

    @abstractmethod
    def run[Out](self, task: Task[Item, Out]) -> list[Out]:
        """Bring what the tasks yield to the driver."""

    @abstractmethod
    def collect(self) -> list[Item]:
        """Bring the items to the driver, and convert them there."""

    @abstractmethod
    def store[Out](self, task: Task[Item, Out]) -> Partitions[Out]:
        """Run the tasks now, and keep what they yield."""

    @abstractmethod
    def store_noted[Out, Note](
        self, task: Task[Item, tuple[Out, Note]], merge: Callable[[Note, Note], Note]
    ) -> tuple[Partitions[Out], Note | None]:
        """Run the tasks now and keep their items. The notes on those come back merged."""

    @abstractmethod
    def shuffle[Out](
        self, task: Task[Item, tuple[int, Out]], buckets: int
    ) -> Partitions[tuple[int, Out]]:
        """Bring together the items that the tasks yield for each bucket."""

    @abstractmethod
    def release(self) -> None:
        """Free what `store` kept."""

    @abstractmethod
    def describe(self, activity: str) -> None:
        """Name the work that follows, for whoever watches the cluster."""

    def fold_by_key[Out](
        self,
        task: Task[Item, tuple[int, Out]],
        merge: Callable[[Out, Out], Out],
        keys: int,
        few_tasks: int = FEW_TASKS,
    ) -> dict[int, Out]:
        """Merge the parts of each key: on the driver if tasks are few, else on executors first."""

        def merge_parts(parts: Iterable[tuple[int, Out]]) -> Iterable[tuple[int, Out]]:
            totals: dict[int, Out] = {}
            for key, part in parts:
                totals[key] = merge(totals[key], part) if key in totals else part
            return totals.items()

        def merge_task(items: Iterator[Item]) -> Iterable[tuple[int, Out]]:
            return merge_parts(task(items))

        if self.tasks <= few_tasks:
            return dict(merge_parts(self.run(merge_task)))
        return dict(merge_parts(self.shuffle(merge_task, keys).run(merge_parts)))

    def fold[Out](
        self, measure: Callable[[Item], Out], merge: Callable[[Out, Out], Out]
    ) -> Out | None:
        """Merge a measure of every item; None if there are no items."""
        totals = self.fold_by_key(lambda items: ((0, measure(item)) for item in items), merge, 1)
        return totals.get(0)


class LocalPartitions[Item](Partitions[Item]):
    """Items in memory. Kernels release the GIL, so threads keep the cores busy."""

    def __init__(
        self,
        parts: Sequence[Iterable[Any]],
        cores: int,
        convert: Callable[[Any], Item] = lambda item: item,
    ) -> None:
        self.parts, self.cores, self.convert = parts, cores, convert
        self.tasks = len(parts)

    @staticmethod
    def of[Out](items: Sequence[Out], cores: int) -> LocalPartitions[Out]:
        count = max(1, min(cores, len(items)))
        return LocalPartitions([items[part::count] for part in range(count)], cores)

    def map[Out](self, convert: Callable[[Item], Out]) -> Partitions[Out]:
        return LocalPartitions(self.parts, self.cores, lambda item: convert(self.convert(item)))

    def keep(self) -> Partitions[Item]:
        return self.store(iter)

    def with_state[State](self, history: History[Item, State]) -> Partitions[tuple[Item, State]]:
        count = len(history.steps)

        def attach(stored: Any) -> tuple[Item, State]:
            item, (taken, state) = self.convert(stored), history.reached.get(id(stored), (0, None))
            if taken < count:
                state = catch_up(item, state, history.steps[taken:count])
                history.reached[id(stored)] = count, state
            return item, cast(State, state)

        return LocalPartitions(self.parts, self.cores, attach)

    def run[Out](self, task: Task[Item, Out]) -> list[Out]:
        return [result for results in self._run_each(task) for result in results]

    def collect(self) -> list[Item]:
        return self.run(list)

    def store[Out](self, task: Task[Item, Out]) -> Partitions[Out]:
        return LocalPartitions(self._run_each(task), self.cores)

    def store_noted[Out, Note](
        self, task: Task[Item, tuple[Out, Note]], merge: Callable[[Note, Note], Note]
    ) -> tuple[Partitions[Out], Note | None]:
        parts = self._run_each(task)
        items = [[item for item, _ in part] for part in parts]
        notes = [note for part in parts for _, note in part]
        return LocalPartitions(items, self.cores), reduce(merge, notes) if notes else None

    def shuffle[Out](
        self, task: Task[Item, tuple[int, Out]], buckets: int
    ) -> Partitions[tuple[int, Out]]:
        parts: list[list[tuple[int, Out]]] = [[] for _ in range(buckets)]
        for bucket, item in self.run(task):
            parts[bucket].append((bucket, item))
        return LocalPartitions(parts, self.cores)

    def release(self) -> None:
        """The garbage collector does."""

    def describe(self, activity: str) -> None:
        """Nobody watches but the log."""

    def _run_each[Out](self, task: Task[Item, Out]) -> list[list[Out]]:
        return in_threads(lambda part: list(task(map(self.convert, part))), self.parts, self.cores)


def fill_evenly(sizes: np.ndarray, most: int) -> np.ndarray:
    """Give each item, the largest first, to whichever of `most` buckets has the fewest rows yet."""
    loads = [(0.0, bucket) for bucket in range(min(len(sizes), most))]
    buckets = np.empty(len(sizes), np.int32)
    for item in np.argsort(-sizes, kind="stable").tolist():
        load, buckets[item] = loads[0]
        heapq.heapreplace(loads, (load + sizes[item] + 1, loads[0][1]))
    return buckets
