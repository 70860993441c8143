"""Ctrl-C. Py4J turns it into errors of its own, and logs each with a trace."""

import contextlib
import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from typing import NoReturn

happened = threading.Event()


def listen() -> None:
    """Call it again once Spark has started, which installs a handler of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is not signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(*_: object) -> NoReturn:
    happened.set()
    logging.disable()
    warnings.simplefilter("ignore")  # PySpark warns if the JVM, interrupted too, has gone first
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second one does not wait for the cleaning up
    raise KeyboardInterrupt


@contextlib.contextmanager
def handle() -> Iterator[None]:
    """Whatever is raised after Ctrl-C comes out as KeyboardInterrupt."""
    before = signal.getsignal(signal.SIGINT)
    happened.clear()
    listen()
    try:
        yield
    except Exception:
        if not happened.is_set():
            raise
    finally:
        if happened.is_set():
            logging.disable(logging.NOTSET)
        with contextlib.suppress(ValueError, TypeError):  # in another thread, it was never changed
            signal.signal(signal.SIGINT, before)
    if happened.is_set():
        raise KeyboardInterrupt
