"""Binned rows, as every pass reads them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dtree_spark.model.matrix import FeatureMatrix


class Block(NamedTuple):
    codes: FeatureMatrix
    labels: np.ndarray  # [row, label]: a class's position, or a number
    weights: np.ndarray | None = None
    keys: np.ndarray | None = None  # uint32, for draws; at first, the hashes of the rows' groups
    marked: np.ndarray | None = None  # whether each row is for validation
    fingerprint: int = 0  # of the source's rows, so that a pass can tell that they have changed

    @property
    def height(self) -> int:
        return self.codes.height

    def take(self, rows: np.ndarray) -> Block:
        arrays = {name: getattr(self, name) for name in _PER_ROW}
        taken = {name: array.take(rows, 0) for name, array in arrays.items() if array is not None}
        return Block(self.codes.take(rows), **taken)

    @staticmethod
    def stack(blocks: Sequence[Block]) -> Block:
        if len(blocks) == 1:
            return blocks[0]
        names = [name for name in _PER_ROW if getattr(blocks[0], name) is not None]
        return Block(
            FeatureMatrix.stack([block.codes for block in blocks]),
            **{name: np.concatenate([getattr(block, name) for block in blocks]) for name in names},
            fingerprint=sum(block.fingerprint for block in blocks) % 2**64,
        )


_PER_ROW = ("labels", "weights", "keys", "marked")
_ROWS_WORTH_A_THREAD = 50_000


def share_evenly(blocks: Sequence[Block], threads: int) -> list[list[Block]]:
    """About as many rows for each thread, since a pass waits for the last of them."""
    total = sum(block.height for block in blocks)
    share = -(-total // max(1, min(threads, max(len(blocks), total // _ROWS_WORTH_A_THREAD))))
    parts, given, slack = [list[Block]()], 0, share // 16
    for block in blocks:
        while block.height > (room := len(parts) * share - given) + slack:
            if room > slack:
                head, rest = map(block.take, np.split(np.arange(block.height), [room]))
                parts[-1].append(head._replace(fingerprint=block.fingerprint))
                block, given = rest, given + room
            parts.append([])
        parts[-1].append(block)
        given += block.height
    return parts


def runs[Item](
    items: Iterable[Item], measure: Callable[[Item], ArrayLike], full: ArrayLike
) -> Iterator[list[Item]]:
    """Items in a row, until the sum of any of their measures reaches its figure in `full`."""
    run, size = [], np.zeros(1)
    for item in items:
        run.append(item)
        size = np.add(size, measure(item))
        if np.greater_equal(size, full).any():
            yield run
            run, size = [], np.zeros(1)
    if run:
        yield run
