"""Each export, as "module:function". It takes a model and its options, and gives text.

`Predictor.export` and `dtree-spark show --format` offer whatever is listed here.
"""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from dtree_spark.common.errors import DTreeError, suggestion

EXPORTS = {"sql": "sql:to_sql"}


def find_export(format: str) -> Callable[..., Any]:
    if format not in EXPORTS:
        raise DTreeError(f"There is no export {format!r}.", suggestion(format, [*EXPORTS]))
    return resolve_name(f"{__package__}.{EXPORTS[format]}")
