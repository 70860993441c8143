"""Brings the rows of small nodes to tasks, which then work on them in memory."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable
from dtree_spark.data.draws import TreeBatch
from dtree_spark.data.partitions import fill_evenly
from dtree_spark.learn.histograms import dense as dense_histograms
from dtree_spark.model.router import RowAssignments, Splits, rows_at

_ROWS_TOGETHER = 1 << 17  # small trees share the fixed cost of each level

# Given some of the nodes (their positions), and their rows, at nodes numbered from 0 in that order.
type Work[Result] = Callable[[np.ndarray, Block, RowAssignments], Result]


def in_tasks[Result](
    table: BinnedTable,
    batch: TreeBatch,
    splits: Splits,
    nodes: np.ndarray,
    roots: np.ndarray,
    sizes: np.ndarray,
    room: float,
    work: Work[Result],
) -> list[tuple[np.ndarray, Result]]:
    """Shuffle once, and do `work` on each task's nodes, a few trees at a time.

    `nodes` are leaves of `splits`, in the trees `roots`, with `sizes` rows. A task has `room` for
    so many rows. Returns each result with the positions that it is for.
    """
    held, cores = sizes[nodes != roots].sum(), table.blocks.cores
    buckets = fill_evenly(sizes, cores * max(1, int(np.ceil(held / room / cores))))
    count = int(buckets.max()) + 1
    bucket_of = np.full(len(splits.feature), -1, np.int32)
    bucket_of[nodes] = buckets
    whole = np.unique(buckets[nodes == roots])  # these get every row, and draw from them
    together = min(room, _ROWS_TOGETHER)

    def send(blocks: Iterator[Block]) -> Iterator[tuple[int, Block]]:
        for block in blocks:
            yield from ((int(bucket), block._replace(fingerprint=0)) for bucket in whole)
            trees = np.unique(roots[~np.isin(buckets, whole)])
            if not len(trees):
                continue
            bound = defaultdict(list)
            for assigned in batch.route(splits, block, trees):
                assigned, bounds = dense_histograms.group(assigned, bucket_of, count)
                for bucket in np.setdiff1d(np.flatnonzero(np.diff(bounds)), whole).tolist():
                    rows = assigned.rows[bounds[bucket] : bounds[bucket + 1]]
                    bound[bucket].append(rows if assigned.fractions is None else _distinct(rows))
            for bucket, parts in bound.items():
                yield bucket, block.take(_distinct(np.concatenate(parts)))

    def receive(parts: Iterator[tuple[int, Block]]) -> Iterator[tuple[np.ndarray, Result]]:
        arrived = defaultdict(list)
        for bucket, part in parts:
            arrived[bucket].append(part)
        for bucket in list(arrived):
            block = Block.stack(arrived.pop(bucket))
            here = buckets == bucket
            trees, tree_of = np.unique(roots[here], return_inverse=True)
            for some in ragged.batches(
                np.bincount(tree_of, sizes[here]).astype(np.int64), together
            ):
                mine = np.flatnonzero(here & np.isin(roots, trees[some]))
                ends = batch.route(splits, block, trees[some])
                yield mine, work(mine, block, rows_at(ends, nodes[mine], len(splits.feature)))

    return table.regroup(send, count, receive)


def _distinct(rows: np.ndarray) -> np.ndarray:
    """Each row travels once."""
    return rows if (np.diff(rows) > 0).all() else np.flatnonzero(np.bincount(rows)).astype(np.int32)
