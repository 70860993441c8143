"""A training table once it is binned, and the two ways of working on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data.binning.bins import Bins
from dtree_spark.data.binning.blocks import Block, share_evenly
from dtree_spark.data.binning.summary import Summary
from dtree_spark.data.partitions import History, LocalPartitions, Partitions, Task
from dtree_spark.data.roles import Roles
from dtree_spark.data.source import RowCounts


@dataclass(frozen=True, eq=False)
class BinnedTable:
    roles: Roles  # with every column's categories
    bins: Bins
    blocks: Partitions[Block]
    summary: Summary
    counts: RowCounts
    cells_per_row: float
    bytes_per_row: float  # in a block
    copies: int = 0  # in an expanded table of counts, the most rows that one row stands for

    @property
    def rows(self) -> int:
        return self.summary.rows

    @property
    def is_weighted(self) -> bool:
        return bool(self.roles.weight) and self.copies != 1

    @property
    def is_local(self) -> bool:
        return isinstance(self.blocks, LocalPartitions)

    @property
    def threads(self) -> int:
        """That the driver may use."""
        return min(local_cores(), self.blocks.cores)

    def task_bytes_per_row(self, span: int) -> float:
        """A task also holds each row's place, twice while it sorts them, and its amounts."""
        return self.bytes_per_row + 16 + 8 * (span - 1)

    def collect(self) -> BinnedTable:
        """The same table in this process."""
        self.blocks.describe("collecting the binned rows")
        blocks = self.blocks.collect()
        self._verify(sum(block.fingerprint for block in blocks))
        self.blocks.release()
        return self.in_memory(blocks)

    def in_memory(self, blocks: list[Block]) -> BinnedTable:
        parts = share_evenly(blocks, self.threads)
        return replace(self, blocks=LocalPartitions(parts, self.threads))

    def aggregate[Part](
        self,
        task: Task[Any, tuple[int, Part]],
        merge: Callable[[Any, Any], Any],
        keys: int = 1,
        few_tasks: int = 8,
        history: History[Block, Any] | None = None,
    ) -> dict[int, Part]:
        """One pass. `task` yields parts under keys from 0 up to `keys`, and they are merged.

        It gets the blocks or, with a `history`, each block with its state.
        """

        def merge_any(first: Any, second: Any) -> Any:
            return first + second if isinstance(first, _Seen) else merge(first, second)

        items = self.blocks.with_state(history) if history else self.blocks
        totals = items.fold_by_key(_watch(task, keys), merge_any, keys + 1, few_tasks)
        self._verify(totals.pop(keys))
        return totals

    def regroup[Part, Result](
        self,
        send: Task[Block, tuple[int, Part]],
        buckets: int,
        receive: Task[tuple[int, Part], Result],
    ) -> list[Result]:
        """One shuffle. `receive` sees all the parts that `send` yields for a bucket."""

        def receive_and_count(parts: Iterator[tuple[int, Any]]) -> Iterator[Any]:
            seen: list[_Seen] = []

            def own_parts() -> Iterator[tuple[int, Part]]:
                for bucket, part in parts:
                    seen.append(part) if isinstance(part, _Seen) else (yield bucket, part)

            yield from receive(own_parts())
            yield _Seen(sum(seen))

        results = self.blocks.shuffle(_watch(send, 0), buckets).run(receive_and_count)
        self._verify(sum(result for result in results if isinstance(result, _Seen)))
        return [result for result in results if not isinstance(result, _Seen)]

    def _verify(self, fingerprint: int) -> None:
        if fingerprint % 2**64 != self.summary.fingerprint:
            raise DTreeError(
                "The table gave other rows when a part of it had to be read again, as happens "
                "with rand(), limit() or files that are being written.",
                "Write it to Parquet, or checkpoint it, and train on that.",
            )


class _Seen(int):
    """The sum of the fingerprints of the blocks that a task read."""

    def __add__(self, other: int) -> _Seen:
        return _Seen(int(self) + int(other))


def _watch(task: Task[Any, tuple[int, Any]], key: int) -> Task[Any, tuple[int, Any]]:
    def run(blocks: Iterator[Any]) -> Iterator[tuple[int, Any]]:
        seen = _Seen()

        def watch(item: Any) -> Any:
            nonlocal seen
            block = item
            while not isinstance(block, Block):  # it comes with its states
                block = block[0]
            seen += block.fingerprint
            return item

        yield from task(map(watch, blocks))
        yield key, seen

    return run
