"""Polars and Arrow tables, which take the way of pandas tables without being copied."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
lazy import narwhals.stable.v2 as nw
lazy import pandas as pd

from dtree_spark.common.errors import DTreeError


def is_spark(table: Any) -> bool:
    """Asks the type, since pandas would offer a column of that name as an attribute."""
    return hasattr(type(table), "sparkSession")


def as_arrow(table: Any) -> Any:
    """A Polars or Arrow table as an Arrow table. Anything else is given back."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        return pa.table(table) if isinstance(table, pa.RecordBatch) else table
    if type(table).__module__.partition(".")[0] in ("builtins", "numpy", "pandas", "pyspark"):
        return table
    if nw.dependencies.is_polars_lazyframe(table):
        raise DTreeError("A LazyFrame has no rows yet.", "Call collect() on it first.")
    frame = nw.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or isinstance(table, pd.DataFrame):
        return table
    for name, kind in frame.schema.items():
        if kind in (nw.Int128, nw.UInt128, nw.Object):
            problem = f"Column {name!r} holds {kind}, which Arrow has no type for."
            raise DTreeError(problem, "Cast it, or drop it.", column=name)
    return frame.to_arrow()


def as_pandas(table: Any) -> Any:
    """A Polars or Arrow table as a pandas table. Anything else is given back."""
    if not isinstance(arrow := as_arrow(table), pa.Table):
        return arrow
    declares_order = bool(arrow.schema.pandas_metadata)
    frame = pd.DataFrame(
        {at: _as_series(column, declares_order) for at, column in enumerate(arrow.columns)},
        copy=False,
    ).set_axis(arrow.column_names, axis=1)
    frame.attrs = {
        field.name: {key.decode(): value.decode(errors="replace") for key, value in facts.items()}
        for field in arrow.schema
        if (facts := field.metadata)
    }
    return frame


def with_columns(table: Any, added: list[tuple[pa.Field, pa.ChunkedArray]]) -> Any:
    """A Polars or Arrow table of the same kind, with further columns."""
    if isinstance(table, pa.Table | pa.RecordBatch):
        for field, column in added:
            is_batch = isinstance(table, pa.RecordBatch)
            table = table.append_column(field, column.combine_chunks() if is_batch else column)
        return table
    frame = nw.from_native(table, eager_only=True)
    arrow = pa.table({field.name: column for field, column in added})
    made = nw.from_arrow(arrow, backend=frame.implementation)
    return frame.with_columns(*made.iter_columns()).to_native()


def _as_series(column: pa.ChunkedArray, declares_order: bool) -> Any:
    if pa.types.is_nested(column.type):
        return column.to_pandas()
    if not pa.types.is_dictionary(column.type):
        return pd.arrays.ArrowExtensionArray(column)
    if declares_order or column.type.ordered:
        return column.to_pandas()
    # Such a dictionary is in the order in which its values came, which must not shape the model.
    values = column.cast(column.type.value_type)
    known = pc.unique(values).drop_null().sort()
    return pd.Categorical.from_codes(pc.index_in(values, known).fill_null(-1), known.to_pandas())
