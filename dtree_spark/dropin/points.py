"""An RDD of LabeledPoint as a source of training rows.

Python objects are slow to read, so they are read once and cached as arrays.
"""

import contextlib
import itertools
import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.mllib.linalg import _convert_to_vector
from pyspark.mllib.regression import LabeledPoint
from pyspark.sql import SparkSession

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.common.threads import local_cores
from dtree_spark.data.frames import FrameSource
from dtree_spark.data.partitions import Partitions
from dtree_spark.data.roles import VECTOR, Roles
from dtree_spark.data.source import Batch, RowCounts, SampleFilter, Source, unnamed_features
from dtree_spark.model.columns import Column
from dtree_spark.model.rows import vectors
from dtree_spark.spark import opening, platform
from dtree_spark.spark.dataframes.partitions import SparkPartitions
from dtree_spark.spark.dataframes.scope import Scope

LABEL, FEATURES = "label", "features"
_COLUMNS = [Column(LABEL), Column(FEATURES, VECTOR)]
_PACK_CELLS = 1 << 18
_SCHEMA = "pack binary, rows long, labelled long, width long, mistake string"


class Pack(NamedTuple):
    labels: np.ndarray
    lists: pa.Array  # with `sizes`, as in `model.vectors`
    sizes: np.ndarray


@contextlib.contextmanager
def open_points(data: Any) -> Iterator[Source]:
    """An RDD or a list of LabeledPoint, or a DataFrame. Afterwards, nothing is left cached."""
    if isinstance(data, list | tuple):
        yield _in_memory(list(_packs(data)), local_cores())
    elif not hasattr(type(data), "mapPartitions"):
        with opening.open_table(data) as source:
            yield source
    else:
        spark = SparkSession.builder.getOrCreate()
        with opening.job_scope(spark) as scope:
            yield PointSource(spark, data, scope)


class PointSource(Source):
    columns = _COLUMNS

    def __init__(self, spark: SparkSession, points: Any, scope: Scope) -> None:
        self.cores, self.scope = platform.cores(spark), scope
        frame = spark.createDataFrame(points.mapPartitions(_cells), _SCHEMA, verifySchema=False)
        frame.persist(StorageLevel.MEMORY_AND_DISK_DESER)
        scope.callback(frame.unpersist)
        platform.describe(spark, "reading the points")
        rows, labelled, self.width, mistake = frame.selectExpr(
            "sum(rows)", "sum(labelled)", "min(width)", "min(mistake)"
        ).collect()[0]
        if mistake or not rows:
            raise DTreeError.from_tag(mistake or "") or _no_points()
        self.counts = RowCounts(rows, labelled, labelled)
        self.tasks = min(points.getNumPartitions(), self.cores)
        self.frame = frame.select("pack").coalesce(self.tasks)

    def vector_features(self, name: str) -> list[Column]:
        return unnamed_features(self.width)

    def count(self, roles: Roles) -> RowCounts:
        return self.counts

    def numbers(self, roles: Roles, sample_filter: SampleFilter) -> Partitions[Batch]:
        return self.batches(roles)

    def batches(self, roles: Roles) -> Partitions[Batch]:
        read = partial(_batches, roles)
        return SparkPartitions(self.frame, read, self.tasks, self.cores, self.scope)

    def fetch(self, roles: Roles, counts: RowCounts) -> Source:
        packs = [pickle.loads(row[0]) for row in self.frame.collect()]
        return _in_memory(packs, min(self.cores, local_cores()))


def _no_points() -> DTreeError:
    remedy = "Check the path and the filters applied to the data."
    return DTreeError("There are no points to learn from.", remedy)


def chunks(items: Iterable[Any], features: str | None = None) -> Iterator[list[Any]]:
    """Of vectors, or of items that hold one as `features`: about a pack's cells at a time."""
    remaining = iter(items)
    for first in remaining:
        vector: Any = getattr(first, features, None) if features else first
        stored = np.size(getattr(vector, "values", vector))
        # Later sparse vectors may be fuller than the first.
        yield [first, *itertools.islice(remaining, _PACK_CELLS // max(32, stored))]


def pack_vectors(held: list[Any]) -> tuple[pa.Array, np.ndarray]:
    try:
        arrays = [vector.array for vector in held]
    except AttributeError:  # not all are dense
        return vectors.pack(map(_from_scipy, held), FEATURES)
    bounds = ragged.offsets(np.fromiter(map(len, arrays), np.int64, len(arrays)))
    lists = pa.LargeListArray.from_arrays(bounds, np.concatenate(arrays))
    return lists, np.full(len(held), vectors.DENSE, np.int32)


def _from_scipy(vector: Any) -> Any:
    return _convert_to_vector(vector) if hasattr(vector, "tocsc") else vector


def _packs(points: Iterable[Any]) -> Iterator[Pack]:
    for chunk in chunks(points, FEATURES):
        try:
            labels = np.array([point.label for point in chunk], np.float64)
            held = [point.features for point in chunk]
        except AttributeError, TypeError, ValueError:
            odd = next((item for item in chunk if not isinstance(item, LabeledPoint)), chunk[0])
            raise DTreeError(
                f"The data holds a {type(odd).__name__}, where LabeledPoint is expected.",
                "Map every row to LabeledPoint(label, features).",
            ) from None
        yield Pack(labels, *pack_vectors(held))


def _cells(points: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    try:
        for pack in _packs(points):
            labelled = int(np.count_nonzero(~np.isnan(pack.labels)))
            width = len(pack.lists[0]) if pack.sizes[0] == vectors.DENSE else int(pack.sizes[0])
            yield pickle.dumps(pack, protocol=5), len(pack.labels), labelled, width, None
    except DTreeError as mistake:  # a failed task would be tried again, and log a trace
        yield None, 0, 0, None, mistake.tag()


def _batches(roles: Roles, cells: Iterator[pa.RecordBatch]) -> Iterator[Batch]:
    for batch in cells:
        for cell in batch.column(0):
            yield from _in_memory([pickle.loads(cell.as_buffer())], 1).batches(roles).collect()


def _in_memory(packs: list[Pack], cores: int) -> FrameSource:
    if not packs:
        raise _no_points()
    labels, lists, sizes = zip(*packs, strict=True)
    packed = {FEATURES: lambda: (pa.concat_arrays(lists), np.concatenate(sizes))}
    return FrameSource(_COLUMNS, {LABEL: pa.array(np.concatenate(labels))}, packed, cores)
