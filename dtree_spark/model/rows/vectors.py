"""Feature vectors, dense or sparse, as cells.

Vectors travel as two Arrow columns: a list of doubles and a size. A dense vector is its values,
with size DENSE. A sparse one is its values followed by their indices.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.common import ragged
from dtree_spark.common.errors import DTreeError
from dtree_spark.model.matrix import FeatureMatrix

DENSE = -1
ABSENT = -2  # the size of a null vector


def pack(vectors: Iterable[Any], name: str) -> tuple[pa.Array, np.ndarray]:
    """From PySpark's vectors, or from sequences of numbers."""
    lists, sizes = [np.empty(0)], []
    for vector in vectors:
        try:
            if hasattr(vector, "indices"):
                lists.append(np.concatenate([vector.values, vector.indices]))
                sizes.append(vector.size)
            else:
                numbers = () if vector is None else getattr(vector, "array", vector)
                lists.append(np.asarray(numbers, np.float64).reshape(len(numbers)))
                sizes.append(ABSENT if vector is None else DENSE)
        except TypeError, ValueError:
            raise DTreeError(
                f"Column {name!r} holds {vector!r}, which is not a vector.",
                "Give a vector or a list of numbers in every row.",
                column=name,
                value=vector,
            ) from None
    bounds = ragged.offsets(np.array([len(numbers) for numbers in lists[1:]], np.int64))
    return pa.LargeListArray.from_arrays(bounds, np.concatenate(lists)), np.array(sizes, np.int32)


def is_matrix(rows: Any) -> bool:
    """NumPy's, or one of SciPy's sparse ones."""
    return (isinstance(rows, np.ndarray) or hasattr(type(rows), "tocsr")) and rows.ndim == 2


def from_matrix(matrix: Any) -> tuple[pa.Array, np.ndarray]:
    """As `pack`, with a vector for each row."""
    height, width = matrix.shape
    if isinstance(matrix, np.ndarray):
        bounds, numbers = np.arange(height + 1) * width, matrix.astype(np.float64).ravel()
        return pa.LargeListArray.from_arrays(bounds, numbers), np.full(height, DENSE, np.int32)
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()  # which also sorts the indices
    counts = np.diff(rows.indptr)
    return _interleave(counts, rows.data, counts, rows.indices), np.full(height, width, np.int32)


def _interleave(counts: Any, values: Any, index_counts: Any, indices: Any) -> pa.Array:
    """Each vector's values, then its indices."""
    bounds = ragged.offsets(counts + index_counts)
    numbers = np.empty(bounds[-1])
    numbers[ragged.spans(bounds[:-1], counts)] = values
    numbers[ragged.spans(bounds[:-1] + counts, index_counts)] = indices
    return pa.LargeListArray.from_arrays(bounds, numbers)


def as_array(lists: pa.Array, sizes: np.ndarray | pa.Array) -> pa.Array:
    """The two columns as one."""
    return pa.StructArray.from_arrays([lists, sizes], ["lists", "sizes"])


def from_stored(stored: pa.Array) -> pa.Array:
    """`as_array` of lists of numbers, or of the struct in which Spark stores its vectors."""
    absent = stored.is_null().to_numpy(zero_copy_only=False)
    if not pa.types.is_struct(stored.type):
        lists = stored.cast(pa.large_list(pa.float64()), safe=False)
        return as_array(lists, np.where(absent, ABSENT, DENSE).astype(np.int32))
    kinds, sizes, indices, lists = stored.flatten()
    sizes = np.where(kinds.fill_null(1).to_numpy() == 1, DENSE, sizes.fill_null(0).to_numpy())
    if (sizes != DENSE).any():
        runs = np.array([part.value_lengths().fill_null(0) for part in (lists, indices)])
        lists = _interleave(runs[0], lists.flatten(), runs[1], indices.flatten())
    return as_array(lists, np.where(absent, ABSENT, sizes).astype(np.int32))


def unpack(lists: pa.Array, sizes: np.ndarray, width: int, name: str) -> FeatureMatrix:
    """Sparse cells if any vector is sparse."""
    bounds = lists.offsets.to_numpy().astype(np.int64)
    numbers = lists.values.to_numpy(zero_copy_only=False)
    lengths = np.diff(bounds)
    dense = sizes == DENSE
    found = np.where(dense, lengths, sizes)
    if (found != width).any():
        odd = int(found[found != width][0])
        problem = "a null" if odd == ABSENT else f"a vector of size {odd}"
        raise DTreeError(
            f"Column {name!r} holds {problem}, where vectors of size {width} are expected.",
            "Assemble every row from the same features, with NaN for those that are unknown.",
            column=name,
        )
    if dense.all():
        return FeatureMatrix.dense(numbers[bounds[0] : bounds[-1]].reshape(len(sizes), width))
    stored = np.where(dense, lengths, lengths // 2)
    places = ragged.spans(bounds[:-1], stored)
    columns = places - np.repeat(bounds[:-1], stored)
    indexed = np.repeat(~dense, stored)
    columns[indexed] = numbers[ragged.spans((bounds[:-1] + stored)[~dense], stored[~dense])]
    return FeatureMatrix.sparse(numbers[places], ragged.offsets(stored), columns, np.zeros(width))
