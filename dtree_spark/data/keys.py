"""Gives each row a key, from which folds, held-out rows and bootstrap counts are drawn.

A key must not depend on where a row lies. Nor can it come from the content alone, or all copies of
a row would be drawn together. So copies are brought to one task and numbered there; being equal,
it does not matter which gets which number.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.jit import kernel, prefetch
from dtree_spark.data import hashing
from dtree_spark.data.binning.blocks import Block, runs
from dtree_spark.data.binning.sample import WHOLE_ROWS
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.model.matrix import FeatureMatrix

_BUCKET_ROWS = 4_000_000  # a task remembers a hash and a count for each distinct row
_BLOCK_ROWS = 1 << 16
_RANKED_GROUPS = 1000  # fewer are counted off, since their hashes could leave a fold empty


def with_keys(table: BinnedTable, seed: int) -> BinnedTable:
    small, grouped = table.rows <= WHOLE_ROWS, table.roles.group is not None
    if grouped and not small:
        table.blocks.describe("counting the groups")
        few = table.blocks.fold(lambda block: _lowest(_as_keys(block.keys, seed)), _lowest)
        few = few if few is not None and len(few) < _RANKED_GROUPS else None
        return replace(table, blocks=table.blocks.map(partial(_key_by_group, seed, few)))
    key_all = partial(_key_by_rank, seed, grouped) if small else partial(_key_by_hash, seed)
    if table.is_local:
        return table.in_memory(list(key_all(table.blocks.collect())))
    cores = table.blocks.cores
    buckets = 1 if small else cores * (1 + table.rows // (_BUCKET_ROWS * cores))
    wide = np.flatnonzero(table.bins.sizes > 256)

    def receive(parts: Iterator[tuple[int, Block]]) -> Iterator[_Narrow]:
        return (_Narrow.of(block, wide) for block in key_all(part for _, part in parts))

    table.blocks.describe("numbering the copies of each row")
    stored = table.blocks.shuffle(partial(_by_hash, buckets), buckets).store(receive)
    table.blocks.release()
    return replace(table, blocks=stored.map(_Narrow.block))


class _Narrow(NamedTuple):
    """A block in the cache, where one column of many categories must not widen the others."""

    rest: Block
    wide_columns: np.ndarray
    wide: np.ndarray | None

    @staticmethod
    def of(block: Block, wide_columns: np.ndarray) -> _Narrow:
        if block.codes.is_sparse or not 0 < 2 * len(wide_columns) < block.codes.width:
            return _Narrow(block, wide_columns, None)
        matrix = block.codes.matrix()
        low_bytes = block._replace(codes=FeatureMatrix.dense(matrix.astype(np.uint8)))
        return _Narrow(low_bytes, wide_columns, matrix[:, wide_columns])

    def block(self) -> Block:
        if self.wide is None:
            return self.rest
        matrix = self.rest.codes.matrix().astype(self.wide.dtype)
        matrix[:, self.wide_columns] = self.wide
        return self.rest._replace(codes=FeatureMatrix.dense(matrix))


def _content(block: Block) -> np.ndarray:
    hashes = hashing.row_hashes(block.codes)
    for column in (*block.labels.T, block.weights, block.marked):
        if column is not None:
            hashes = hashing.mix(hashes + hashing.bits(column.astype(np.float64)))
    return hashes


def _by_hash(buckets: int, blocks: Iterator[Block]) -> Iterator[tuple[int, Block]]:
    for block in _join(blocks, _BLOCK_ROWS * min(buckets, 8)):
        bucket_of = (_content(block) % np.uint64(buckets)).astype(np.min_scalar_type(buckets))
        order = np.argsort(bucket_of, kind="stable")
        bounds = ragged.offsets(np.bincount(bucket_of))
        fingerprint = block.fingerprint  # the first part carries it on
        for bucket in np.flatnonzero(np.diff(bounds)).tolist():
            part = block.take(order[bounds[bucket] : bounds[bucket + 1]])
            yield bucket, part._replace(fingerprint=fingerprint)
            fingerprint = 0


def _join(blocks: Iterable[Block], rows: float) -> Iterator[Block]:
    together = runs(blocks, lambda block: (block.height, block.codes.nbytes), (rows, rows * 64))
    return map(Block.stack, together)


def _as_keys(hashes: np.ndarray | None, seed: int) -> np.ndarray:
    assert hashes is not None
    return (hashing.mix(hashes, seed) >> np.uint64(32)).astype(np.uint32)


def _lowest(*keys: np.ndarray) -> np.ndarray:
    return np.unique(np.concatenate(keys))[:_RANKED_GROUPS]


def _key_by_group(seed: int, few: np.ndarray | None, block: Block) -> Block:
    keys = _as_keys(block.keys, seed)
    return block._replace(keys=keys if few is None else few.searchsorted(keys).astype(np.uint32))


def _key_by_hash(seed: int, blocks: Iterable[Block]) -> Iterator[Block]:
    counter = _CopyCounter()
    for block in _join(blocks, _BLOCK_ROWS):
        yield block._replace(keys=_as_keys(counter.distinguish(_content(block)), seed))


def _key_by_rank(seed: int, grouped: bool, blocks: Iterable[Block]) -> Iterator[Block]:
    """Keys that count the groups, or the rows class by class, in a random order."""
    for block in _join(blocks, np.inf):
        if grouped:
            keys = np.unique(_as_keys(block.keys, seed), return_inverse=True)[1]
        else:
            luck = hashing.mix(_CopyCounter().distinguish(_content(block)), seed)
            classes = [] if block.labels.dtype.kind == "f" else [block.labels[:, 0]]
            keys = np.argsort(np.lexsort([luck, *classes]))
        yield block._replace(keys=keys.astype(np.uint32))


class _CopyCounter:
    """A hash table of how often each row has been met."""

    def __init__(self) -> None:
        self.table, self.distinct = np.zeros((1, 2), np.uint64), 0

    def distinguish(self, hashes: np.ndarray) -> np.ndarray:
        """New hashes, which differ between the copies of a row."""
        needed = 2 * (self.distinct + len(hashes))
        if needed > len(self.table):
            met = self.table[self.table[:, 1] > 0]
            self.table = np.zeros((2 << needed.bit_length() - 1, 2), np.uint64)
            _count_copies(met[:, 0].copy(), met[:, 1].copy(), self.table)
        copies = np.ones(len(hashes), np.uint64)
        self.distinct += _count_copies(hashes, copies, self.table)
        return hashing.mix(hashes, copies)


@kernel
def _count_copies(hashes: np.ndarray, copies: np.ndarray, table: np.ndarray) -> int:
    """Add `copies` to each hash's count, and leave the sum there. Returns how many were new."""
    mask, shift, new = np.uint64(len(table) - 1), np.uint64(24), 0
    for row in range(len(hashes)):
        prefetch(table, 2 * np.int64(hashes[min(row + 16, len(hashes) - 1)] >> shift & mask))
        slot = hashes[row] >> shift & mask
        while table[slot, 1] and table[slot, 0] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        new += table[slot, 1] == 0
        table[slot, 0] = hashes[row]
        table[slot, 1] += copies[row]
        copies[row] = table[slot, 1]
    return new
