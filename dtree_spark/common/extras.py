"""Libraries that only some users need."""

import importlib
from typing import Any

from dtree_spark.common.errors import DTreeError


class MissingExtraError(DTreeError, ImportError):
    """A feature's library is not installed."""


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise MissingExtraError(
            f"This needs {module}, which is not installed.",
            f'Install the extra {extra}: in a clone of dtree-spark, pip install ".[{extra}]".',
        ) from None
