"""Finds the user's mistake, if there is one, in a query that failed on a table."""

import re

import pyarrow as pa

from dtree_spark.common.errors import DTreeError
from dtree_spark.spark import failures as job_failures
from dtree_spark.tables.options import ReadOptions
from dtree_spark.tables.text.kinds import Number

_STORE = "Check the address, and Spark's connector and credentials for that store."
_REMEDIES = {
    r"(No FileSystem for scheme .*|Class \S+FileSystem not found)": _STORE,
    r"(?:UnknownHost|AccessControl|AccessDenied|FileNotFound|Connect)Exception: (.*)": _STORE,
    r"(\S+ is not a Parquet file|Malformed ORC file \S+)": "Give complete files, or --format.",
    r"(Malformed records are detected)": "Write one complete JSON object on each line.",
    r"(Parquet column cannot be converted.*|Data type mismatches when reading Parquet.*)": (
        "Give files whose columns have the same types."
    ),
    r"(CSV header does not conform to the schema(?s:.*?)CSV file: .*)": (
        "Give files that have the same columns in the same order."
    ),
    r"(?:NumberFormatException: |requirement failed: )(For input string.*|indices should.*)": (
        "Write each LIBSVM line as `label index:value ...`, with indexes that rise from 1."
    ),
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


def amend(options: ReadOptions, error: DTreeError) -> ReadOptions | None:
    """Options that mend a guess which the rest of a large file proved wrong, if any do."""
    if error.kind == "number" and error.column not in options.types:
        if any(Number(mark=mark).parse(pa.array([error.value])).null_count == 0 for mark in ".,"):
            return options.model_copy(update={"types": options.types | {error.column: "number"}})
    elif error.kind == "row" and '"' in error.value and options.multiline is None:
        return options.model_copy(update={"multiline": True})
    return None
