"""Turns flags into Settings, for every command that grows trees."""

import argparse
import logging
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from typing import Any

from dtree_spark.cli import flags
from dtree_spark.common.errors import DTreeError
from dtree_spark.settings.parameters import Settings
lazy from dtree_spark.data.binning.identifiers import text_reason
lazy from dtree_spark.data.roles import is_pandas_index
lazy from dtree_spark.data.source import TableSource
lazy from dtree_spark.learn import warm_up
lazy from dtree_spark.model.columns import Column
lazy from dtree_spark.tables.text.cells import fold_name

log = logging.getLogger("dtree_spark")
_MOST_IMPLIED_CLASSES = 100
_PEEKED_ROWS = 50_000
_BYTES_PER_CELL = 4  # binned, with its share of what growing holds for each row


def declare(parser: flags.Parser, omit: Collection[str] = ()) -> None:
    parser.add_fields("training", Settings, omit)


def checked_values(given: argparse.Namespace) -> dict[str, Any]:
    """The settings that were given, once it is known that they go together."""
    values = flags.values_for(Settings, given)
    with name_flags():
        Settings.of(**values)
    return values


def settings_for(source: TableSource, values: dict[str, Any]) -> Settings:
    """Complete the settings with what depends on the table."""
    columns = {column.name: column for column in source.columns}
    values = values | {key: _as_in_table(v, [*columns]) for key, v in _roles(values).items()}
    if "labelCol" not in values and not values.get("labelCols"):
        taken = _names(values, but="categoricalCols") | set(filter(is_pandas_index, columns))
        free = [name for name, c in columns.items() if name not in taken and c.type != "vector"]
        if not free:
            raise DTreeError("No column is left to be the label.", "Name it with --label.")
        values["labelCol"] = free[-1]
        log.info("The label is %r; --label names another", free[-1])
    label = columns.get(values.get("labelCol", ""))
    if "task" not in values and label and label.is_number:
        peeked = source.first_values(label.name, _PEEKED_ROWS)
        check_task(label.name, len({value for value in peeked if value == value} - {None}))
    return Settings.of(**values)


def driver_cells(values: dict[str, Any]) -> int:
    """A table of up to about so many cells is grown on the driver."""
    return (Settings.of(**values).localMemoryInMB << 20) // _BYTES_PER_CELL


def load_kernels(values: dict[str, Any]) -> None:
    """Work for the seconds in which Spark starts."""
    settings = Settings.of(**values)
    warm_up.fit_toy_table(settings.algorithm, settings.task)


def unused(values: dict[str, Any]) -> Callable[[str], bool]:
    """Tells the columns that the settings leave out, whose faults therefore do not matter."""

    def typed(but: str) -> set[str]:
        return {
            fold_name(part) for name in _names(values, but) for part in (name, *name.split(","))
        }

    named, used = typed(""), typed("dropCols")
    is_closed = values.get("featureCols") and values.get("labelCol")
    return lambda name: (
        fold_name(name) not in used and (bool(is_closed) or fold_name(name) in named)
    )


def check_task(label: str, distinct: int) -> None:
    """For a numeric label, when no task was given."""
    if distinct > _MOST_IMPLIED_CLASSES:
        raise DTreeError(
            f"The label {label!r} holds over {_MOST_IMPLIED_CLASSES} different numbers.",
            "Add --task regression to predict it as a number, or --task classification if they "
            "are classes.",
            column=label,
        )


def check_classes(label: Column, rows: int) -> None:
    """Once the table is binned, when no task was given."""
    classes = len(label.categories or ())
    if label.is_number:  # the first rows may have shown only a few
        check_task(label.name, classes)
    elif classes > _MOST_IMPLIED_CLASSES and text_reason(classes, rows):
        raise DTreeError(
            f"The label {label.name!r} is different in nearly every row, like an identifier.",
            "Name another with --label, or add --task classification if these are classes.",
            column=label.name,
        )


def name_flags() -> AbstractContextManager[None]:
    return flags.name_flags(Settings.model_fields)


def _roles(values: dict[str, Any]) -> dict[str, Any]:
    """The settings that name columns."""
    return {key: value for key, value in values.items() if key.endswith(("Col", "Cols")) and value}


def _names(values: dict[str, Any], but: str) -> set[str]:
    named = [value for key, value in _roles(values).items() if key != but]
    return {name for value in named for name in ([value] if isinstance(value, str) else value)}


def _as_in_table(named: Any, columns: list[str]) -> Any:
    """Names may be typed in another case, and a list with commas."""
    if not isinstance(named, str):
        parts = [p for name in named for p in ([name] if name in columns else name.split(","))]
        return [_as_in_table(part, columns) for part in parts if part]
    alike = (
        []
        if named in columns
        else [name for name in columns if fold_name(name) == fold_name(named)]
    )
    return alike[0] if len(alike) == 1 else named
