"""Finds the few targets that lie so far out that their squared errors would hide all others."""

from dataclasses import replace
from functools import partial

import numpy as np

from dtree_spark.data.binning.blocks import Block
from dtree_spark.data.binning.table import BinnedTable

_ROWS_PER_OUTLIER = 20
_FAR = 3  # times the range of the other targets


def clip_outliers(table: BinnedTable, after_gap: bool) -> BinnedTable | None:
    """The table with each outlier moved to the nearest other target. None if it has none.

    With `after_gap`, only targets that a wide gap sets apart count, and not a mere heavy tail.
    """
    extremes, rows = table.summary.extremes, table.counts.usable
    most = min(max(2, rows // _ROWS_PER_OUTLIER), extremes.shape[1] // 2 - 1)
    if not len(extremes) or most < 1:
        return None
    last = partial(_last_ordinary, most=most, rows=rows, after_gap=after_gap)
    highs = np.array([last(values) for values in extremes])
    lows = np.array([-last(-values[::-1]) for values in extremes])
    clipped = extremes.clip(lows[:, None], highs[:, None])
    if np.array_equal(clipped, extremes):
        return None
    blocks = table.blocks.map(partial(_clip, lows, highs))
    return replace(table, blocks=blocks, summary=table.summary._replace(extremes=clipped))


def _last_ordinary(ascending: np.ndarray, most: int, rows: int, after_gap: bool) -> float:
    tops = ascending[-most - 1 :]
    with np.errstate(over="ignore", invalid="ignore"):
        ranges = tops[:-1] - ascending[most]
        is_far = (
            np.diff(tops) > _FAR * ranges if after_gap else tops[1:] - tops[0] > _FAR * ranges[0]
        )
        # So far out, one row has about a quarter of the variance of all the others together.
        dominates = tops[-1] - tops[:-1] > np.sqrt(rows) / 10 * ranges
        is_last = (ranges > 0) & is_far & dominates
    return tops[np.argmax(is_last) if is_last.any() else -1]


def _clip(lows: np.ndarray, highs: np.ndarray, block: Block) -> Block:
    return block._replace(labels=block.labels.clip(lows, highs))
