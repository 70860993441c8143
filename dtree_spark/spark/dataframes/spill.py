"""Computes a costly DataFrame once, and keeps its rows on scratch disks while they are binned."""

import contextlib
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from dtree_spark.common.threads import local_cores
from dtree_spark.data.batching import Arrays, ArrowSource
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.source import Source, Unavailable, binned_bytes
from dtree_spark.model.columns import Column
from dtree_spark.spark import platform
from dtree_spark.spark.dataframes import stored
from dtree_spark.spark.dataframes.partitions import SparkPartitions

_COSTLY = re.compile(r"Join|Cartesian|Aggregate|Window|Python|Pandas|InArrow|UDF\(|JDBCRelation")
# Costly for each row, which matters only where there are many.
_SLOW = re.compile(r"Exchange|Generate|Sort|FileScan (csv|json|xml|avro|text)|Batched: false")
LARGE_BYTES = 16 << 20
_RAW_PER_BINNED = 6  # bytes of a table for each that its binned rows need


def is_worthwhile(frame: DataFrame, room: int) -> bool:
    """For any plan that is costly, and for one whose rows will hardly weigh on the disks."""
    plan = platform.plan_text(frame).partition("InMemoryRelation")[0]  # which hides the rest
    if _COSTLY.search(plan):
        return True
    size = platform.estimated_bytes(frame)
    return size > LARGE_BYTES and (size <= _RAW_PER_BINNED * room or bool(_SLOW.search(plan)))


@dataclass
class SpilledSource(ArrowSource):
    columns: list[Column]
    cores: int
    parts: Partitions[Arrays]

    def arrays(self, names: Sequence[str], is_last_scan: bool = False) -> Partitions[Arrays]:
        return self.parts


@contextlib.contextmanager
def spill(
    columns: list[Column], parts: SparkPartitions[Arrays], width: int, room: int
) -> Iterator[Source]:
    """The driver bins the rows itself if it shares their files, and has `room` for the result."""
    parts.describe("computing the table")
    spilled = stored.spill(parts)
    try:
        threads = min(parts.cores, local_cores())
        here = spilled.on_driver(threads)
        if here and _binned_bytes(here, width) <= room:
            yield SpilledSource(columns, threads, here)
        else:
            yield SpilledSource(columns, parts.cores, spilled)
    except Unavailable:
        spilled.release()
        raise
    spilled.release()


def _binned_bytes(parts: Partitions[Arrays], width: int) -> float:
    def measure(arrays: Arrays) -> float:
        rows, size = len(next(iter(arrays.values()))), sum(each.nbytes for each in arrays.values())
        return binned_bytes(rows, min(width, size / rows))  # sparse vectors take less

    return parts.fold(measure, operator.add) or 0.0
