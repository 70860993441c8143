"""How a table's columns and its filter follow from the columns of its files."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.data.batching import Arrays
from dtree_spark.data.source import Unavailable
from dtree_spark.model.rows import vectors

type Expression = str | pa.Scalar | Call  # a text names a column of the files

_COPY = "Write the table to Parquet, and train on that."


class Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # expressions; anything else is passed as it is


def evaluate(expression: Expression, arrays: Arrays) -> Any:
    if isinstance(expression, Call):
        return expression.function(*(evaluate(part, arrays) for part in expression.arguments))
    return arrays[expression] if isinstance(expression, str) else expression


def references(expression: Expression | None) -> Iterator[str]:
    if isinstance(expression, Call):
        for part in expression.arguments:
            yield from references(part)
    elif isinstance(expression, str):
        yield expression


def widen(values: Any, kind: pa.DataType) -> Any:
    """A large integer is rounded to the nearest double, as in Java."""
    return values.cast(kind, safe=False)


def compare(test: Callable[..., Any], left: Any, right: Any) -> Any:
    """Spark ranks NaN highest and takes -0 for 0, but not when it passes over whole row groups."""
    if pa.types.is_floating(left.type):
        if _any(pc.is_nan(left)) or _any(pc.is_nan(right)):
            raise Unavailable("A filter compares NaN.", _COPY)
        if test(0, 0).as_py() and (_has_other_zero(left, right) or _has_other_zero(right, left)):
            raise Unavailable("A filter compares 0 with -0.", _COPY)
    return test(left, right)


def is_among(values: Any, *listed: Any) -> Any:
    return reduce(pc.or_kleene, (compare(pc.equal, values, each) for each in listed))


def is_nan(values: Any) -> Any:
    return pc.is_nan(values).fill_null(False)


def unless_nan(values: Any, other: Any) -> Any:
    return pc.if_else(pc.is_nan(values), other, values)


def have_values(least: int, *columns: Any) -> Any:
    absent = (pc.is_null(column, nan_is_null=True).cast(pa.int32()) for column in columns)
    return pc.less_equal(reduce(pc.add, absent, pa.scalar(0, pa.int32())), len(columns) - least)


def assemble(*columns: pa.Array) -> pa.Array:
    """As VectorAssembler does. Its plan does not tell whether it refuses a missing number."""
    matrix = np.array([column.to_numpy(zero_copy_only=False) for column in columns])
    if np.isnan(matrix).any():
        raise Unavailable("An assembled column has missing values.", _COPY)
    bounds = np.arange(matrix.shape[1] + 1) * len(columns)
    lists = pa.LargeListArray.from_arrays(bounds, matrix.T.ravel())
    return vectors.as_array(lists, np.full(len(lists), vectors.DENSE, np.int32))


def _any(found: Any) -> bool:
    return bool((found if isinstance(found, pa.Scalar) else pc.any(found)).as_py())


def _has_other_zero(values: Any, constant: Any) -> bool:
    if not isinstance(constant, pa.Scalar) or constant.as_py() != 0:
        return False
    numbers = np.asarray(values.as_py() if isinstance(values, pa.Scalar) else values, float)
    return bool((np.signbit(numbers[numbers == 0]) != np.signbit(constant.as_py())).any())
