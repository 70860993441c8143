"""A pandas column as an Arrow array, converted alike for training and for scoring."""

from typing import Any

import numpy as np
import pyarrow as pa

from dtree_spark.model.columns import not_unicode


def from_series(series: Any) -> pa.Array | None:
    """None if its values have no one type, or are intervals, which Arrow would take apart."""
    if series.dtype.name.startswith("Sparse"):
        series = series.sparse.to_dense()
    if isinstance(series.dtype, np.dtype) and series.dtype.kind == "f":
        return pa.array(series.to_numpy())  # NaN stays, which saves a copy
    if series.dtype.name.startswith("interval"):
        return None
    if series.dtype == "category" and _needs_text(series.cat.categories):
        series = series.cat.rename_categories(str)
    try:
        array = pa.array(series, from_pandas=True)
    except UnicodeError:
        raise not_unicode(str(series.name)) from None
    except pa.ArrowException, OverflowError:
        return None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _needs_text(categories: Any) -> bool:
    return categories.inferred_type in ("interval", "mixed", "mixed-integer")
