"""Finds the user's mistake, if there is one, in a query that failed on a table."""

import re

from dtree_spark.common.errors import DTreeError
from dtree_spark.spark import failures as job_failures

_STORE = "Check the address, and Spark's connector and credentials for that store."
_REMEDIES = {
    r"(No FileSystem for scheme .*|Class \S+FileSystem not found)": _STORE,
    r"(?:UnknownHost|AccessControl|AccessDenied|FileNotFound|Connect)Exception: (.*)": _STORE,
    r"(\S+ is not a Parquet file|Malformed ORC file \S+)": "Give complete files, or --format.",
    r"(Parquet column cannot be converted.*|Data type mismatches when reading Parquet.*)": (
        "Give files whose columns have the same types."
    ),
    r"(Failed to merge incompatible data types.*)": "Give files whose columns have the same types.",
    r"(Unexpected end of input stream|not a gzip file|Illegal Parquet type.*)": (
        "Save the file again."
    ),
    r"(No space left on device|Mkdirs failed to create \S+)": "Name an output that has room.",
    r"\[(?:SCHEMA_NOT_FOUND|LOCATION_ALREADY_EXISTS)\] (.*)": "Name another table.",
}


def explain_failure(error: BaseException, source: str) -> DTreeError | None:
    if mistake := job_failures.explain_failure(error):
        return mistake
    text = str(error)
    for symptom, remedy in _REMEDIES.items():
        if found := re.search(symptom, text):
            cause = " ".join(found[1].split()).rstrip(".")[:500]
            return DTreeError(f"Spark failed on {source}: {cause}.", remedy)
    return None
