"""Files on any store that the active Spark session can reach."""

import contextlib
import os
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
lazy from pyspark.ml.connect.readwrite import RemoteMLWriter

from dtree_spark.common import storage
from dtree_spark.common.errors import DTreeError, ModelFileError
from dtree_spark.spark import platform

_CHUNK = 8 << 20
# The old file's name for the moment in which the new one takes its place. No user's file has it.
_PREVIOUS = ".dtree-spark-previous"


def read(path: str | os.PathLike[str]) -> bytes:
    """A file, or the newest version in a folder that `write` made under Spark Connect."""
    spark, path = _session(path), os.fspath(path)
    reader = spark.read.format("binaryFile").option("recursiveFileLookup", True)
    with report_errors("read", path, "Give the path of a saved model file."):
        if platform.context(spark) and names(spark, path) is None:
            if names(spark, path + _PREVIOUS) is None:
                raise OSError("there is no such file")
            path += _PREVIOUS
        if platform.context(spark) and not names(spark, path):
            return _read_file(spark, path)
        files = reader.load(_literal(path))
        newest = max(files.select("path", "length").collect(), default=None)
        if newest is None:
            raise OSError("it is empty")
        storage.check_size(newest.length, path)
        return bytes(files.where(files["path"] == newest.path).collect()[0].content)


def _read_file(spark: SparkSession, path: str) -> bytes:
    """Spark's own readers pass over names that begin with a dot or an underscore."""
    system, target = _locate(spark, path)
    storage.check_size(system.getFileStatus(target).getLen(), path)
    with contextlib.closing(system.open(target)) as stream:
        return b"".join(iter(lambda: stream.readNBytes(_CHUNK), b""))


def write(path: str | os.PathLike[str], content: bytes) -> None:
    """The old file stays readable until the new one is complete."""
    spark, path = _session(path), os.fspath(path)
    with report_errors("write", path, "Nothing was changed there. Name a file that you can write."):
        if not platform.context(spark):  # Spark Connect cannot rename, so versions accumulate
            lines = spark.createDataFrame(
                [(line,) for line in content.decode().split("\n")], "s string"
            )
            lines.coalesce(1).write.text(f"{path}/version-{time.time_ns():020}")
            return
        system = _locate(spark, path)[0]
        if is_folder(spark, path):
            raise OSError("it is a folder")
        with replace_safely(spark, path) as draft:
            target = _locate(spark, draft)[1]
            with contextlib.closing(system.create(target, False)) as stream:
                for start in range(0, len(content), _CHUNK):
                    stream.write(bytearray(content[start : start + _CHUNK]))


@contextlib.contextmanager
def replace_safely(spark: SparkSession, path: str) -> Iterator[str]:
    """Yields a new path to write, and then puts what is there in the place of `path`."""
    path = path.rstrip("/")
    draft, previous = f"{path}.{uuid.uuid4().hex[:12]}.part", path + _PREVIOUS
    try:
        yield draft
        replaces = names(spark, path) is not None
        if replaces:
            remove(spark, previous)  # left by a save that was killed
            move(spark, path, previous)
        try:
            move(spark, draft, path)
        except BaseException:
            if replaces:
                move(spark, previous, path)
            raise
        remove(spark, previous)
    finally:
        remove(spark, draft)


def replace_by_rewriting(spark: SparkSession, path: str, save: Callable[[str], None]) -> None:
    """Spark Connect cannot rename, so a spare copy stands in while the folder is rewritten."""
    spare = path.rstrip("/") + _PREVIOUS

    def discard(folder: str) -> None:
        remove(spark, f"{folder}/metadata")  # first, so that the rest is not taken for a model
        remove(spark, folder)

    if holds_model(spark, path):
        discard(spare)
        save(spare)
    discard(path)
    save(path)
    discard(spare)


def surviving_path(spark: SparkSession, path: str) -> str:
    """A model's folder, or the copy that stands in for it after a save was killed."""
    spare = path.rstrip("/") + _PREVIOUS
    return spare if not holds_model(spark, path) and holds_model(spark, spare) else path


def holds_model(spark: SparkSession, folder: str) -> bool:
    """A folder's metadata is written last."""
    try:
        if platform.context(spark):
            return any(
                name.startswith("part-") for name in names(spark, f"{folder}/metadata") or ()
            )
        return bool(spark.read.text(_literal(f"{folder}/metadata")).head(1))
    except Exception:  # each store has errors of its own, which the read or write will report
        return False


def names(spark: SparkSession, path: str) -> list[str] | None:
    """A folder's entries, a subfolder's ending in /; none for a file; None if nothing is there."""
    system, target = _locate(spark, path)
    if not system.exists(target):
        return None
    if not system.getFileStatus(target).isDirectory():
        return []
    return [
        each.getPath().getName() + "/" * each.isDirectory() for each in system.listStatus(target)
    ]


def contents(spark: SparkSession, path: str) -> list[str]:
    """What removing a path would delete: a folder's entries, as `names` gives them, or a file."""
    own = path.rstrip("/").rpartition("/")[2]
    if platform.context(spark):
        found = names(spark, path)
        return [own] if found == [] and not is_folder(spark, path) else found or []
    try:
        listed = spark.read.format("binaryFile").option("recursiveFileLookup", True)
        files = [row[0] for row in listed.load(_literal(path)).select("path").collect()]
    except AnalysisException:  # nothing is there
        return []
    inside = (file.rpartition(f"/{own}/")[2] if f"/{own}/" in file else own for file in files)
    return sorted({"".join(name.partition("/")[:2]) for name in inside})


def is_folder(spark: SparkSession, path: str) -> bool:
    system, target = _locate(spark, path)
    return system.exists(target) and system.getFileStatus(target).isDirectory()


def move(spark: SparkSession, source: str, target: str) -> None:
    system, origin = _locate(spark, source)
    if names(spark, target) is not None or not system.rename(origin, _locate(spark, target)[1]):
        raise DTreeError(
            f"Cannot rename {source} to {target}.", "Check that the name is free.", kind="file"
        )


def remove(spark: SparkSession, path: str) -> None:
    if not platform.context(spark):
        RemoteMLWriter.handleOverwrite(path, True)
        return
    system, target = _locate(spark, path)
    if system.exists(target):
        system.delete(target, True)


def _locate(spark: SparkSession, path: str) -> tuple[Any, Any]:
    context = platform.context(spark)
    if not context:
        raise DTreeError(f"Spark Connect cannot replace {path}.", "Write to a new path instead.")
    target = context._jvm.org.apache.hadoop.fs.Path(path)
    return target.getFileSystem(spark._jsparkSession.sessionState().newHadoopConf()), target


def _session(path: object) -> SparkSession:
    try:
        return SparkSession.active()
    except Exception:
        raise ModelFileError(
            f"{path} is reached through Spark, and no session is active.",
            "Start one, or use a path on this machine.",
        ) from None


def _literal(path: str) -> str:
    """Spark reads a path as a glob."""
    return "".join(f"\\{char}" if char in "{}[]*?\\" else char for char in path)


@contextlib.contextmanager
def report_errors(verb: str, path: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except DTreeError:
        raise
    except Exception as error:  # each store has errors of its own
        cause = getattr(error, "java_exception", None)
        reason = str(cause.getMessage() if cause else error).partition("\n")[0].rstrip(".")
        raise ModelFileError(f"Cannot {verb} {path}: {reason}.", remedy) from None
