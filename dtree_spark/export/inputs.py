"""A model's columns as another program is given them."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import EPOCH, Column
from dtree_spark.model.model import Model

MICROSECOND = dt.timedelta(microseconds=1)
MOST_NODES = 5_000_000
_EXACT_INTEGERS = 2**53


def refusal(format: str, reason: str, remedy: str) -> DTreeError:
    return DTreeError(f"{format} cannot hold this model exactly: {reason}.", f"{remedy}.")


def raw_column(model: Model, feature: int) -> Column:
    """In a vector, a category is its own position."""
    column = model.features[feature]
    if not model.vector:
        return column
    return Column(column.name, categories=tuple(range(len(column.categories or ()))) or None)


def input_columns(model: Model, format: str) -> dict[int, Column]:
    """By feature, those that a split uses. A lone leaf takes one, which tells it the rows."""
    check_size(sum(map(len, model.trees)), format)
    columns = {at: raw_column(model, at) for at in model.used_features.tolist() or [0]}
    for column in columns.values():
        if column.padded:
            reason = f"it ignores the spaces that pad {column.name!r}"
            raise refusal(format, reason, "Trim that column before training")
    return columns


def category_doubles(column: Column, format: str) -> list[float]:
    """The doubles that stand for the categories of a column that is not text."""
    ordered = Column(column.name, column.type, zone=column.zone)
    doubles = [ordered.encode_one(value) for value in column.categories or ()]
    is_long = column.is_integer and max(map(abs, doubles), default=0) >= _EXACT_INTEGERS
    if is_long or len(set(doubles)) < len(doubles):
        reason = f"doubles cannot tell the categories of {column.name!r} apart"
        raise refusal(format, reason, "Cast that column to text before training")
    return doubles


def check_size(nodes: int, format: str) -> None:
    if nodes > MOST_NODES:
        raise DTreeError(
            f"The {format} of this model would have over {MOST_NODES:,} nodes.",
            "Train a smaller one (see maxDepth and numTrees).",
            kind="limit",
        )


def check_names(names: Iterable[str], format: str) -> None:
    """Inputs and outputs share one space of names."""
    for name, count in Counter(names).items():
        if count > 1 or not name:
            reason = f"two of its columns would be named {name!r}" if name else "a name is empty"
            raise refusal(format, reason, "Rename that column before training")


def last_time(column: Column, threshold: float) -> dt.date:
    """The latest date or time that is at most a threshold."""
    if column.type == "date":
        return column.decode(threshold)
    # Distant times are rounded to doubles before they are compared.
    last = math.floor(threshold) + int(math.ulp(threshold) / 2)
    last -= float(last) > threshold
    return EPOCH.replace(tzinfo=dt.UTC if column.type == "timestamp" else None) + last * MICROSECOND
