"""Turns flags into Settings, for every command that grows trees."""

import logging
from collections.abc import Callable, Collection
from typing import Any

from dtree_spark.cli.flags import Group
from dtree_spark.cli.options import Values
from dtree_spark.common.errors import DTreeError
from dtree_spark.settings.parameters import Settings
lazy from dtree_spark.data.binning.identifiers import text_reason
lazy from dtree_spark.data.roles import is_pandas_index
lazy from dtree_spark.data.source import TableSource
lazy from dtree_spark.model.columns import Column
lazy from dtree_spark.tables.text.cells import fold_name

log = logging.getLogger("dtree_spark")
_MOST_IMPLIED_CLASSES = 100
_PEEKED_ROWS = 50_000


def settings_group(only: Collection[str] = Settings.model_fields) -> Group:
    return Group("training", {k: field for k, field in Settings.model_fields.items() if k in only})


def settings_for(source: TableSource, values: Values) -> Settings:
    """Complete the settings with what depends on the table."""
    columns = {column.name: column for column in source.columns}
    values = values | {key: _as_in_table(v, [*columns]) for key, v in _roles(values).items()}
    if isinstance(directions := values.get("monotoneConstraints"), dict):
        spelt = {_as_in_table(name, [*columns]): way for name, way in directions.items()}
        values["monotoneConstraints"] = spelt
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


def verbatim_columns(values: Values) -> Callable[[str], bool]:
    """Tells the columns that the settings leave out, whose faults therefore do not matter."""

    def folded_names(but: str) -> set[str]:
        return {
            fold_name(part) for name in _names(values, but) for part in (name, *name.split(","))
        }

    named, used = folded_names(""), folded_names("dropCols")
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


def _roles(values: Values) -> Values:
    """The settings that name columns."""
    return {key: value for key, value in values.items() if key.endswith(("Col", "Cols")) and value}


def _names(values: Values, but: str) -> set[str]:
    named = [value for key, value in _roles(values).items() if key != but]
    return {name for value in named for name in ([value] if isinstance(value, str) else value)}


def _as_in_table(named: Any, columns: list[str]) -> Any:
    """Names may be typed in another case, and a list with commas."""
    if not isinstance(named, str):
        parts = [p for name in named for p in ([name] if name in columns else name.split(","))]
        return [_as_in_table(part, columns) for part in parts if part]
    return named if named in columns else find_column(named, columns) or named


def find_column(name: str, columns: Collection[str]) -> str | None:
    """The only column of that name, however it is written."""
    alike = [column for column in columns if fold_name(column) == fold_name(name)]
    return alike[0] if len(alike) == 1 else None
