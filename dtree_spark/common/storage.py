"""Reads and writes whole files. A write replaces the old file only once the new one is complete."""

import os
import re
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dtree_spark.common import limits
from dtree_spark.common.errors import ModelFileError

# Gives what reads and writes the paths of other machines. The package sets it to Spark's stores.
other_stores: Callable[[], Any] = lambda: None  # noqa: E731


def read(path: str | os.PathLike[str]) -> bytes:
    local = local_path(path)
    return read_local(local) if local else _stores(path).read(path)


def write(path: str | os.PathLike[str], content: bytes) -> None:
    local = local_path(path)
    write_local(local, content) if local else _stores(path).write(path, content)


def _stores(path: object) -> Any:
    try:
        return other_stores()
    except ImportError:
        raise ModelFileError(
            f"{path} is reached through Spark, and PySpark is not installed.",
            "Install it, or use a path on this machine.",
        ) from None


def local_path(path: str | os.PathLike[str]) -> Path | None:
    """The file that a path names on this machine; None if it names another store."""
    text = os.fspath(path)
    if text.startswith("file:"):
        return Path(re.sub(r"^file:(//(localhost)?)?", "", text))
    return None if re.match(r"[A-Za-z][A-Za-z0-9+.-]+:/", text) else Path(text).expanduser()


def write_local(path: Path, content: bytes) -> None:
    target = path.resolve()  # through a link, which stays
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if target.exists() and not target.is_file():
            raise OSError(0, "it is a folder or a device")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ModelFileError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed there.",
            "Name a file in a folder that you can write to and that has room.",
        ) from None


def read_local(path: Path) -> bytes:
    try:
        check_size(path.stat().st_size, str(path))
        return path.read_bytes()
    except OSError as error:
        raise ModelFileError(
            f"Cannot read {path}: {error.strerror or error}.",
            "Give the path of a saved model file.",
        ) from None


def check_size(size: int, source: str) -> None:
    if size > limits.MODEL_BYTES:
        raise ModelFileError(
            f"{source} is larger than any model file ({limits.MODEL_BYTES >> 30} GB).",
            "Give the path of a saved model file.",
        )
