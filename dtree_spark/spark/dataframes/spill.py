"""Computes a costly DataFrame once, and keeps its rows on scratch disks while they are binned."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame

from dtree_spark.data.batching import Arrays, ArrowSource
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.source import Source
from dtree_spark.model.columns import Column
from dtree_spark.spark import platform
from dtree_spark.spark.dataframes import stored
from dtree_spark.spark.dataframes.partitions import SparkPartitions

_COSTLY = re.compile(r"Join|Cartesian|Aggregate|Window|Python|Pandas|InArrow|UDF\(|JDBCRelation")
# Costly for each row, which matters only where there are many.
_SLOW = re.compile(r"Exchange|Generate|Sort|FileScan (csv|json|xml|avro|text)|Batched: false")
_LARGE_BYTES = 16 << 20


def is_costly(frame: DataFrame) -> bool:
    """Whether three scans would take much longer than one. A cache hides the plan below it."""
    plan = platform.plan_text(frame).partition("InMemoryRelation")[0]
    if _COSTLY.search(plan):
        return True
    return bool(_SLOW.search(plan)) and platform.estimated_bytes(frame) > _LARGE_BYTES


@dataclass
class SpilledSource(ArrowSource):
    columns: list[Column]
    cores: int
    parts: Partitions[Arrays]

    def arrays(self, names: Sequence[str], is_last_scan: bool = False) -> Partitions[Arrays]:
        return self.parts


@contextlib.contextmanager
def spill(columns: list[Column], parts: SparkPartitions[Arrays]) -> Iterator[Source]:
    parts.describe("computing the table")
    spilled = stored.store(parts, iter, with_copies=False)
    yield SpilledSource(columns, parts.cores, spilled)
    spilled.release()
