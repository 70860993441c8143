"""What weights mean. In a table of counts a row is as many cases as its weight, and else one.

A table of counts is expanded into the rows that it stands for, so that least sizes and every draw
of rows treat it as they would treat those.
"""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.summary import Summary
from dtree_spark.data.binning.table import BinnedTable
lazy from dtree_spark.settings.parameters import Settings

log = logging.getLogger("dtree_spark")

_SMALL_TABLE = 100  # rows; too few to show by their repeats whether they were grouped
_EXPECTED_REPEATS = 3
_FEW_VALUES = 10
_ADDED_ROWS = 250_000, 1_000_000  # the least and the most room for expanding
_ADDED_BYTES = 64 << 20
_MOST_CASES = 1e9  # beyond this, rounding would outgrow C4.5's tolerances
# Weights of such a mean are cases to C4.5 as they stand, as they are to J48.
_LEAST_MEAN, _MOST_MEAN, _MOST_WHOLE_MEAN = 0.5, 1.75, 5


def are_counts(summary: Summary, bins: list[int], settings: Settings) -> bool:
    """`bins` has the number of each ordered feature's."""
    weights, stated = summary.weights, settings.frequencyWeights
    if stated and weights and not weights.are_whole:
        raise DTreeError(
            f"Column {settings.weightCol!r} holds fractions, which cannot be counts of rows.",
            "Round them, or leave frequencyWeights out.",
            column=settings.weightCol,
        )
    if not weights or not weights.are_whole or weights.heaviest == 1:
        return False
    if stated is not None:
        return stated
    most_bins = max(bins, default=0)
    if summary.rows < _SMALL_TABLE and most_bins <= max(_FEW_VALUES, summary.rows / 2):
        return True
    # After GROUP BY no row occurs twice, although the rows fill a grid of few values, or so many
    # agree in their features that some would.
    features, labels = weights.rows.T
    expected = _pairs(features) * _pairs(labels) / math.comb(max(2, len(labels)), 2)
    coded = summary.values[
        : len(summary.values) - len(settings.label_names) * (not len(summary.extremes))
    ]
    cells = math.prod([*bins, *(int(values.distinct) for values in coded)])
    is_grid = most_bins <= _FEW_VALUES and cells <= 2 * summary.rows and not _pairs(features)
    found = (is_grid or expected >= _EXPECTED_REPEATS) and not _pairs(weights.rows)
    if not found:
        log.info(
            f"Took {settings.weightCol!r} for weights; if it counts rows, set frequencyWeights"
        )
    return found


def _pairs(values: np.ndarray) -> int:
    """That are equal."""
    counts = np.unique(values, axis=0, return_counts=True)[1]
    return int((counts * (counts - 1)).sum()) // 2


def case_weight(table: BinnedTable) -> float:
    """The weight that pruning by estimated errors, and C4.5's least sizes, take for one case."""
    if not (weights := table.summary.weights):
        return 1.0
    if table.copies:
        return max(1.0, float(weights.total / Fraction(_MOST_CASES)))
    mean, one = float(weights.total / table.rows), min(weights.heaviest, 1.0)
    most = _MOST_WHOLE_MEAN if weights.are_whole else _MOST_MEAN
    return one if _LEAST_MEAN <= mean / one <= most else mean


def expand(table: BinnedTable) -> BinnedTable:
    """Where the rows would be too many, each new one stands for several, and weighs as much."""
    weights = table.summary.weights
    assert weights
    room = min(np.clip(table.rows, *_ADDED_ROWS), _ADDED_BYTES / table.bytes_per_row)
    copies = math.ceil(weights.total / int(room))

    def count(blocks: Iterator[Block]) -> Iterator[tuple[int, int]]:
        return ((0, int(_pieces(block, copies).sum())) for block in blocks)

    rows = int(weights.total) if copies == 1 else table.aggregate(count, int.__add__)[0]
    log.info(
        f"Took {table.roles.weight!r} for counts of {int(weights.total):,} rows; "
        "frequencyWeights says otherwise"
    )
    heaviest = min(weights.heaviest, float(copies))
    summary = table.summary._replace(rows=rows, weights=weights._replace(heaviest=heaviest))
    blocks = table.blocks.map(partial(_expand, copies))
    return replace(table, blocks=blocks, summary=summary, copies=copies)


def _pieces(block: Block, copies: int) -> np.ndarray:
    return np.ceil(np.asarray(block.weights) / float(copies)).astype(np.int64)


def _expand(copies: int, block: Block) -> Block:
    pieces = _pieces(block, copies)
    rows, weights = ragged.owners(pieces), None
    if copies > 1:
        each, rest = np.divmod(np.asarray(block.weights), pieces)
        weights = each[rows] + (ragged.spans(0 * pieces, pieces) < rest[rows])
    return block.take(rows)._replace(weights=weights, fingerprint=block.fingerprint)
