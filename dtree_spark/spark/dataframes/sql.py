"""Users' text in Spark SQL. Expressions are built as text, since a call to the JVM for each part
of each column's expression would take seconds on a wide table."""

import re


def name(column: str) -> str:
    return "`{}`".format(column.replace("`", "``"))


def text(value: str) -> str:
    """A literal whose meaning depends on no parser setting and no variable substitution."""
    if re.fullmatch(r"[\w .,:/?#=+-]*", value):
        return f"'{value}'"
    return f"CAST(X'{value.encode().hex()}' AS STRING)"
