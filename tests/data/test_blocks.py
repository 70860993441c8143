import numpy as np
import pytest

from dtree_spark.data.binning.blocks import Block, share_evenly
from dtree_spark.model.matrix import FeatureMatrix


def blocks_of(heights):
    rows = np.arange(sum(heights))[:, None]
    return [
        Block(FeatureMatrix.dense(some.astype(np.uint8)), some, fingerprint=at + 1)
        for at, some in enumerate(np.split(rows, np.cumsum(heights)[:-1]))
    ]


@pytest.mark.parametrize(
    ("heights", "threads", "expected"),
    [
        ([123_000, 4_000, 123_000], 2, [127_000, 123_000]),
        ([70_000] * 3, 2, [105_000] * 2),
        ([200_000], 16, [50_000] * 4),
        ([9, 1, 2], 3, [4, 4, 4]),
        ([90_000], 2, [90_000]),
    ],
)
def test_threads_get_every_row_once_and_about_as_many_each(heights, threads, expected):
    blocks = blocks_of(heights)
    parts = share_evenly(blocks, threads)
    assert [sum(block.height for block in part) for part in parts] == expected
    whole, again = Block.stack(blocks), Block.stack([block for part in parts for block in part])
    assert again.fingerprint == whole.fingerprint
    assert np.array_equal(again.labels, whole.labels)
    assert np.array_equal(again.codes.values, whole.codes.values)
