"""A fit's files on an executor's scratch disk. They are a cache, so any of them may be absent."""

import contextlib
import mmap
import os
import pickle
import shutil
import socket
import tempfile
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from dtree_spark.data.source import Unavailable

_PREFIX = "dtree-spark-fit-"
_ALIGNMENT = 64
_HEADER = 8  # bytes, which hold the length of the index
_ABANDONED_SECONDS = 600
_FREE_SHARE = 0.02  # of the disk is left to Spark, which cannot do without


class Absent(Unavailable):
    """Tells the driver to run the job again, on Spark's copy."""


@dataclass(frozen=True)
class Scratch:
    root: str | None = None  # a folder that the driver shares with every task
    name: str = field(default_factory=lambda: f"{_PREFIX}{uuid.uuid4().hex}")

    @property
    def folder(self) -> Path:
        """Spark gives its workers the executor's own folders, and removes those when it stops."""
        roots = os.environ.get("SPARK_LOCAL_DIRS") or tempfile.gettempdir()
        return Path(self.root or roots.partition(",")[0], self.name)

    @property
    def place(self) -> str:
        """Tells executors apart."""
        return f"{socket.gethostname()}:{self.folder}"

    def write(self, key: str, item: object) -> None:
        """Arrays are laid out so that `read` need not copy them. A failure leaves no file."""
        buffers: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(item, 5, buffer_callback=buffers.append)
        parts = [buffer.raw() for buffer in buffers]
        index = pickle.dumps((rest, [len(part) for part in parts]))
        folder = self.folder
        draft = folder / f"{key}.{os.getpid()}"
        with contextlib.suppress(OSError):
            if not folder.exists():
                _remove_abandoned(folder.parent)
                folder.mkdir(0o700, exist_ok=True)
            disk = shutil.disk_usage(folder)
            if disk.free < min(_FREE_SHARE * disk.total, 1 << 30) + sum(map(len, parts)):
                return
            try:
                with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
                    file.write(len(index).to_bytes(_HEADER) + index)
                    for part in parts:
                        file.write(bytes(-file.tell() % _ALIGNMENT))
                        file.write(part)
                self.remove(key)  # ext4 writes a file out at once if it replaces another
                draft.replace(folder / key)
            finally:
                draft.unlink(missing_ok=True)

    def read(self, key: str) -> Any:
        """Changes to the item's arrays stay in this process."""
        try:
            with open(self.folder / key, "rb") as file:
                content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
            end = _HEADER + int.from_bytes(content[:_HEADER])
            rest, sizes = pickle.loads(content[_HEADER:end])
            return pickle.loads(rest, buffers=list(_buffers(content, end, sizes)))
        except OSError, ValueError, EOFError, pickle.UnpicklingError:
            problem = f"The file {self.folder / key} is gone or cut short."
            raise Absent(problem, "Make room on the executors' scratch disks.") from None

    def touch(self) -> None:
        """Show other fits that this one is alive."""
        with contextlib.suppress(OSError):
            os.utime(self.folder)

    def remove(self, key: str) -> None:
        with contextlib.suppress(OSError):
            (self.folder / key).unlink()

    def clear(self, for_good: bool) -> None:
        """`for_good` leaves an empty file in the folder's way, to stop tasks that still run."""
        for _ in range(3):  # such a task may have been quicker
            shutil.rmtree(self.folder, ignore_errors=True)
            with contextlib.suppress(OSError):
                if for_good:
                    self.folder.touch(0o600)
                if not self.folder.is_dir():
                    return


def _buffers(content: memoryview, end: int, sizes: list[int]) -> Iterator[memoryview]:
    for size in sizes:
        start = end + -end % _ALIGNMENT
        if (end := start + size) > len(content):
            raise EOFError
        yield content[start:end]


def _remove_abandoned(root: Path) -> None:
    """What a fit left whose driver was killed, or whose last job did not reach this executor."""
    for path in root.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):
            if path.lstat().st_mtime < time.time() - _ABANDONED_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
