"""Checks on the single files that commands write, made before any work is done."""

import os

from dtree_spark.common.errors import DTreeError
from dtree_spark.common.storage import local_path
from dtree_spark.tables.writing.writer import check_writable


def check_file(target: str | None, *inputs: str | None) -> None:
    """An older file is replaced, unless it is one that the command uses otherwise."""
    path = local_path(target) if target else None
    if path is None:
        return
    check_writable(path)
    if path.is_dir():
        raise DTreeError(f"Cannot write {target}: it is a folder.", "Name a file.", kind="file")
    check_apart(target, *inputs)


def check_apart(target: str | None, *inputs: str | None) -> None:
    places = [
        os.path.realpath(p) if name and (p := local_path(name)) else name
        for name in (target, *inputs)
    ]
    if target and places[0] in places[1:]:
        raise DTreeError(
            f"Writing {target} would replace a file that this command uses.", "Name another."
        )
