"""Each export, as "module:function". It takes a model and its options.

`Predictor.export` and `dtree-spark show --format` offer whatever is listed here.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from dtree_spark.common.errors import DTreeError, suggestion

EXPORTS = {
    "sql": "sql.expression:to_sql",
    "onnx": "onnx.model:to_onnx",
    "pmml": "pmml.document:to_pmml",
}


def find_export(format: str) -> Callable[..., Any]:
    if format not in EXPORTS:
        raise DTreeError(f"There is no export {format!r}.", suggestion(format, [*EXPORTS]))
    module, _, function = EXPORTS[format].partition(":")
    return getattr(import_module(f".{module}", __package__), function)
