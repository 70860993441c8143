"""The rows on which rules are simplified and selected: all of a small table, or a bounded sample.

A stratum is the rows of one leaf that are of its commonest class, or those that are not. Each gives
its distinct rows of lowest hash, which then weigh as much as the whole stratum. So the sample does
not depend on where rows lie, and a row that is repeated many times cannot tip it.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from dtree_spark.data import hashing
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.draws import TreeBatch
from dtree_spark.learn.histograms.stats_layout import ROWS, VALUES, positive
from dtree_spark.learn.pruning.pruner import Pruner
from dtree_spark.model.matrix import FeatureMatrix
from dtree_spark.model.tree import Tree

_MOST_ROWS = 150_000
_MOST_BYTES = 64 << 20  # of codes, and again of votes
_GRID = 2.0**-16  # multiples of it add up exactly, and so alike in any order
WORD = 64  # rows


class Sample(NamedTuple):
    """`labels` and `cases` are filled up to whole words with rows that weigh nothing."""

    codes: FeatureMatrix
    labels: np.ndarray
    cases: np.ndarray
    class_cases: np.ndarray


class _Distinct(NamedTuple):
    block: Block
    strata: np.ndarray
    hashes: np.ndarray
    copies: np.ndarray


def draw_sample(pruner: Pruner, tree: Tree, error_weights: np.ndarray) -> Sample:
    """`tree` must divide no row, and hold the statistics of the pruner's rows."""
    table, classes = pruner.trainer.table, len(error_weights)
    at_leaves = tree.stats[:, VALUES:] * error_weights * (tree.child_count == 0)[:, None]
    commonest = at_leaves.argmax(axis=1)
    is_commonest = np.arange(classes) == commonest[:, None]
    masses = np.column_stack([at_leaves.max(axis=1), (at_leaves * ~is_commonest).sum(axis=1)])
    masses, rows = masses.ravel(), tree.stats[0, ROWS]
    most = min(_MOST_ROWS, _MOST_BYTES / max(table.bytes_per_row, 4 * classes))
    quotas = np.ceil(most * masses / masses.sum()) if rows > most else np.full(len(masses), rows)
    batch, splits = TreeBatch((pruner.draw,)), table.bins.splits(tree)

    def task(blocks: Iterator[Block]) -> Iterator[tuple[int, _Distinct]]:
        for whole in blocks:
            [ended] = batch.route(splits, whole)
            block = whole.take(ended.rows)
            strata = 2 * ended.nodes + (block.labels[:, 0] != commonest[ended.nodes])
            own = _Distinct(block, strata, _hashes(block), np.ones(block.height, np.int64))
            yield 0, _lowest(quotas, own)

    table.blocks.describe("sampling rows for the rules")
    block, strata, _, copies = table.aggregate(task, partial(_lowest, quotas))[0]
    labels = block.labels[:, 0].astype(np.int32)
    weights = copies * (error_weights * (pruner.layout.class_weights or 1.0))[labels]
    weights *= 1.0 if block.weights is None else block.weights
    weights *= (masses / positive(np.bincount(strata, weights, len(masses))))[strata]
    # A sample is only as much evidence as it has rows.
    cases = np.round(weights * pruner.case_scale * (copies.sum() / rows) / _GRID) * _GRID
    filled = (np.pad(array, (0, -block.height % WORD)) for array in (labels, cases))
    return Sample(block.codes, next(filled), next(filled), np.bincount(labels, cases, classes))


def _hashes(block: Block) -> np.ndarray:
    hashes = hashing.mix(hashing.row_hashes(block.codes), block.labels[:, 0])
    if block.weights is None:
        return hashes
    return hashing.mix(hashes + hashing.bits(block.weights.astype(np.float64)))


def _lowest(quotas: np.ndarray, *parts: _Distinct) -> _Distinct:
    """A row that makes the final cut was never dropped, so all its copies are counted."""
    blocks, *arrays = zip(*parts, strict=True)
    strata, hashes, copies = map(np.concatenate, arrays)
    _, first, among = np.unique(hashes, return_index=True, return_inverse=True)
    order = np.argsort(strata[first], kind="stable")
    ascending = strata[first[order]]
    order = order[np.arange(len(order)) - ascending.searchsorted(ascending) < quotas[ascending]]
    kept, totals = first[order], np.bincount(among, copies).astype(np.int64)
    return _Distinct(Block.stack(blocks).take(kept), strata[kept], hashes[kept], totals[order])
