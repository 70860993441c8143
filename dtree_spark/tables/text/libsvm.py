"""LIBSVM files. Their indexes start at 1 or, as scikit-learn writes them by default, at 0."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dtree_spark.common.errors import DTreeError
from dtree_spark.data.roles import check_width
from dtree_spark.model.model import Model

# The names tell a model's origin, since a file to be scored need not hold any index 0.
_NAME_FROM_ZERO = "index {}"
_INDEXES, _VALUES = (pa.list_(pa.field("element", kind, False)) for kind in ("int32", "double"))
_PARTS = {"size": pa.int32(), "indices": _INDEXES, "values": _VALUES}
VECTOR = pa.struct([pa.field("type", pa.int8(), False), *_PARTS.items()])  # as Spark stores one


def parse(text: str) -> pa.Table:
    lines = pc.split_pattern(pa.array([text]), "\n").flatten()
    lines = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, r"#.*|\sqid:\d+", ""))
    return _table(lines.filter(pc.not_equal(lines, "")))


def _table(lines: pa.Array) -> pa.Table:
    with contextlib.suppress(pa.ArrowInvalid, pa.ArrowIndexError):
        words = pc.ascii_split_whitespace(lines)
        labels, pairs = pc.list_element(words, 0), pc.list_slice(words, 1)
        halves = pc.split_pattern(pairs.flatten(), ":", max_splits=1)
        indexes = pc.list_element(halves, 0).cast(pa.int32())
        values = pc.list_element(halves, 1).cast(pa.float64())
        rows = pc.list_parent_indices(pairs).to_numpy()
        rises = (np.diff(indexes) > 0) | (np.diff(rows) > 0)
        if rises.all() and (indexes.to_numpy() >= 0).all():
            lists = (pa.ListArray.from_arrays(pairs.offsets, each) for each in (indexes, values))
            return pa.table([labels.cast(pa.float64()), *lists], ["label", "indices", "values"])
    if len(lines) > 1:  # find the first line at fault, by halves
        return pa.concat_tables(map(_table, (lines[: len(lines) // 2], lines[len(lines) // 2 :])))
    remedy = "Write it as `label index:value ...`, with rising indexes."
    raise DTreeError(f"A LIBSVM line reads {lines[0].as_py()[:80]!r}.", remedy, kind="row")


def span(table: pa.Table) -> tuple[int, int]:
    """The lowest and the highest index, as if 1 were among them."""
    indexes = pc.list_flatten(table["indices"]).to_numpy()
    return int(indexes.min(initial=1)), int(indexes.max(initial=1))


def numbering(lowest: int, highest: int, model: Model | None, source: str) -> tuple[int, int]:
    """The first index and the number of features. A file to be scored may use neither end."""
    first, width = lowest, highest - lowest + 1
    if model and model.vector:
        first, width = int(model.features[0].name != _NAME_FROM_ZERO.format(0)), len(model.features)
    if lowest < first:
        raise DTreeError(
            f"{source} numbers its features from 0, and the model was not trained on such a file.",
            "Number them from 1: in scikit-learn, with zero_based=False.",
        )
    if highest - first >= width:
        problem = f"{source} has the index {highest}, but the model has {width} features."
        raise DTreeError(problem, "Drop the others.")
    check_width(width)
    return first, width


def attributes(first: int, width: int) -> dict[str, Any]:
    names = [{"idx": at, "name": _NAME_FROM_ZERO.format(at)} for at in range(0 if first else width)]
    return {"ml_attr": {"num_attrs": width} | ({"attrs": {"numeric": names}} if names else {})}


def with_vectors(first: int, width: int, table: pa.Table) -> pa.Table:
    indexes, values = (table[name].combine_chunks() for name in ("indices", "values"))
    shifted = pa.ListArray.from_arrays(indexes.offsets, indexes.values.to_numpy() - first)
    kinds, sizes = np.zeros(len(table), np.int8), np.full(len(table), width, np.int32)
    parts = kinds, sizes, shifted.cast(_INDEXES), values.cast(_VALUES)
    vectors = pa.StructArray.from_arrays(parts, fields=list(VECTOR))
    return pa.table({"label": table["label"], "features": vectors})
