"""Finds the user's mistake in the trace of a failed Spark job."""

import contextlib
import re
from collections.abc import Iterator

from dtree_spark.common.errors import DTreeError


def explain_failure(error: BaseException) -> DTreeError | None:
    if isinstance(error, DTreeError):
        return error
    try:
        text = str(error)
    except Exception:  # a Py4J error asks the JVM for its text, and the JVM may be gone
        return None
    if mistake := DTreeError.from_tag(text):
        return mistake
    if "worker" in text and (found := re.search(r"No module named '(\w+)", text)):
        return not_on_executors(found[1])
    return None


def not_on_executors(module: str) -> DTreeError:
    if (library := module.partition(".")[0]) == "dtree_spark":
        how = "ship it: python -m zipfile -c dtree_spark.zip dtree_spark, then --py-files that zip"
    else:
        how = "ship a packed environment: pex numba pandas pyarrow -o env.pex, then --files env.pex"
    return DTreeError(
        f"An executor cannot import {library}. Install it on every executor, or {how}.",
        "docs/clusters.md has the whole command.",
    )


@contextlib.contextmanager
def tag_mistakes() -> Iterator[None]:
    """In a task whose failure reaches the driver as a trace."""
    try:
        yield
    except DTreeError as mistake:
        mistake.add_note(mistake.tag())
        raise


@contextlib.contextmanager
def explain_failures() -> Iterator[None]:
    """Raise a mistake that surfaced on an executor as the one message that it is."""
    try:
        yield
    except DTreeError:
        raise
    except Exception as error:
        if mistake := explain_failure(error):
            raise mistake from None
        raise
