"""What a folder holds beside files: keys in its subfolders' names, and logs of what counts."""

import json
import re
import urllib.parse
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from dtree_spark.common.errors import DTreeError
from dtree_spark.tables.files import File

_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_BY_CATALOG = {"Iceberg": "metadata/*.metadata.json", "Hudi": ".hoodie/hoodie.properties"}


def keys_of(name: str, roots: Sequence[str]) -> dict[str, str]:
    """From the folders named key=value between the source and one of its files."""
    below = next((name.partition(f"{root}/")[2] for root in roots if f"{root}/" in name), name)
    pairs = re.findall(r"([^/=]+)=([^/]*)/", below) if roots else []
    unquote = urllib.parse.unquote
    return {unquote(key): "" if value == _NO_KEY else unquote(value) for key, value in pairs}


def around(root: Path) -> list[Path]:
    """A folder, and those above it in which a table would keep its log."""
    is_inner = ("=" in root.name or root.name == "data") and root != root.parent
    return [root, *(around(root.parent) if is_inner else ())]


def has_file(folder: Path, pattern: str) -> bool:
    return any(folder.glob(pattern))


def is_delta(source: str, holds: Callable[[str], bool]) -> bool:
    """`holds` tells whether the folder has a file like a glob. Other kinds of table are refused."""
    for kind, mark in _BY_CATALOG.items():
        if holds(mark):
            raise DTreeError(
                f"{source} is an {kind} table, whose files also hold rows that were deleted.",
                f"Give Spark {kind}'s catalog, and read it as table:CATALOG.DATABASE.NAME.",
                kind="file",
            )
    return holds("_delta_log/*.json")


def committed(root: Path, files: list[File]) -> list[File]:
    """A streaming sink lists the files of the batches that it finished."""
    if not (logs := sorted(root.glob("_spark_metadata/[0-9]*"))):
        return files
    lines = (line for log in logs for line in log.read_text("utf-8").splitlines()[1:])
    names = {urllib.parse.unquote(PurePosixPath(json.loads(line)["path"]).name) for line in lines}
    inside = (file for file in files if Path(file.name).is_relative_to(root))
    failed = {file for file in inside if Path(file.name).name not in names}
    return [file for file in files if file not in failed]
