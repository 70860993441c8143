"""Users' text in Spark SQL. Expressions are built as text, since a call to the JVM for each part
of each column's expression would take seconds on a wide table."""

import re
from collections.abc import Iterable

from dtree_spark.common.errors import CELL, DTreeError


def name(column: str) -> str:
    return "`{}`".format(column.replace("`", "``"))


def text(value: str) -> str:
    """A literal whose meaning depends on no parser setting and no variable substitution."""
    if re.fullmatch(r"[\w .,:/?#=+-]*", value):
        return f"'{value}'"
    return f"CAST(X'{value.encode().hex()}' AS STRING)"


def among(cell: str, values: Iterable[str]) -> str:
    listed = ", ".join(map(text, sorted(values)))
    return f"{cell} IN ({listed})" if listed else "false"


def every(conditions: list[str]) -> str:
    """Balanced, since a chain of thousands would overflow the planner's stack."""
    half = len(conditions) // 2
    return f"({every(conditions[:half])} AND {every(conditions[half:])})" if half else conditions[0]


def failure(error: DTreeError, cell: str) -> str:
    """Fail the query with an error in whose problem CELL stands for the cell's value."""
    before, _, after = str(error).partition(CELL)
    value, tag = f"coalesce(substr({cell}, 1, 80), '')", error.replace(value=CELL).tag()
    parts = [text(before), value, text(f"{after} {tag}"), f"hex({value})", text("]")]
    return f"raise_error(concat({', '.join(parts)}))"
