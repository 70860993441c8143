"""Keeps a reused Python worker quick from one task to the next."""

import contextlib
import gc
import os
import socket
import sys
from pathlib import Path

_modules_when_frozen = 0


def settle() -> None:
    """Call at the end of a task.

    Spark collects garbage after each one, and walking Numba's and pandas' objects takes longer than
    most passes do. So what imports left behind is set aside, anew whenever there have been more.
    """
    global _modules_when_frozen
    if len(sys.modules) != _modules_when_frozen:
        _modules_when_frozen = len(sys.modules)
        gc.unfreeze()
        gc.collect()
        gc.freeze()


def acknowledge_at_once() -> None:
    """Call at the start of a task.

    The JVM holds back the end of a task's input until its start is acknowledged, and Linux delays
    that by 40 ms, which is as long as a pass takes. It goes back to doing so after each exchange.
    """
    for number in _own_sockets():
        with contextlib.suppress(OSError), socket.socket(fileno=os.dup(number)) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)


def _own_sockets() -> list[int]:
    """PySpark does not hand out the one on which this worker talks to the JVM."""
    found = []
    for path in Path("/proc/self/fd").glob("*"):
        with contextlib.suppress(OSError):
            found += [int(path.name)] if path.is_socket() else []
    return found
