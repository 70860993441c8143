"""How a table's columns and its filter follow from the columns of its files."""

from collections.abc import Callable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.data.batching import Arrays
from dtree_spark.data.source import Unavailable
from dtree_spark.model import vectors

type Expression = str | pa.Scalar | Call  # a text names a column of the files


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
    """Spark ranks NaN highest, but passes over it wherever a row group's statistics do."""
    if any(pa.types.is_floating(side.type) and _has_nan(side) for side in (left, right)):
        raise Unavailable("A filter compares NaN.")
    return test(left, right)


def is_among(values: Any, *listed: Any) -> Any:
    return reduce(pc.or_kleene, (compare(pc.equal, values, each) for each in listed))


def is_nan(values: Any) -> Any:
    return pc.is_nan(values).fill_null(False)


def unless_nan(values: Any, other: Any) -> Any:
    return pc.if_else(pc.is_nan(values), other, values)


def have_values(least: int, *columns: pa.Array) -> pa.Array:
    absent = [column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False) for column in columns]
    return pa.array(len(columns) - np.sum(absent, axis=0) >= least)


def assemble(*columns: pa.Array) -> pa.Array:
    """As VectorAssembler does. Its plan does not tell whether it refuses a missing number."""
    matrix = np.array([column.to_numpy(zero_copy_only=False) for column in columns])
    if np.isnan(matrix).any():
        raise Unavailable("An assembled column has missing values.")
    bounds = np.arange(matrix.shape[1] + 1) * len(columns)
    lists = pa.LargeListArray.from_arrays(bounds, matrix.T.ravel())
    return vectors.as_array(lists, np.full(len(lists), vectors.DENSE, np.int32))


def _has_nan(values: Any) -> bool:
    found = pc.is_nan(values)
    return bool((found if isinstance(found, pa.Scalar) else pc.any(found)).as_py())
