"""A model's columns as another program is given them."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable

from dtree_spark.common.errors import DTreeError
from dtree_spark.model.columns import Column
from dtree_spark.model.model import Model

EPOCH = dt.datetime(1970, 1, 1)
MICROSECOND = dt.timedelta(microseconds=1)
MOST_NODES = 5_000_000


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
