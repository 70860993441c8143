"""How far a fit has come: in the log and, on a terminal or in a notebook, as a bar."""

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator

lazy from tqdm import tqdm

log = logging.getLogger("dtree_spark")
_PATIENCE, _TICK = 1.5, 0.25  # seconds before a bar appears, and between its frames
_lock = threading.Lock()
_bar: _Bar | None = None


def report(text: str, done: int = 0, total: int = 0, level: int = logging.INFO) -> None:
    """Once a step has a `total`, the bar passes over those within it that have none."""
    if (bar := _bar) and (total or not bar.step[2]):
        bar.step = text, done, total
    log.log(level, text, extra={"is_in_bar": bool(bar)})


@contextlib.contextmanager
def show() -> Iterator[None]:
    """Fits that overlap share the first one's bar. A level above INFO on the logger hides it."""
    global _bar
    is_wanted = log.level <= logging.INFO and _is_watched()
    if not is_wanted or not _lock.acquire(blocking=False):
        yield
        return
    try:
        with contextlib.closing(_Bar()) as _bar:
            yield
    finally:
        _bar = None
        _lock.release()


def _is_watched() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or bool(sys.stderr and sys.stderr.isatty())


class _Bar:
    """A thread draws it, so that its clock runs through a long step."""

    def __init__(self) -> None:
        self.step = "Reading and binning the rows", 0, 0
        self._drawn = tqdm(leave=False, delay=_PATIENCE, miniters=0, dynamic_ncols=True)
        self._is_visible, self._ended = False, threading.Event()
        self._thread = threading.Thread(target=self._draw, daemon=True)
        self._thread.start()
        log.addFilter(self._make_room)

    def close(self) -> None:
        log.removeFilter(self._make_room)
        self._ended.set()
        self._thread.join()
        self._drawn.close()

    def _draw(self) -> None:
        drawn = self._drawn
        while not self._ended.wait(_TICK):
            drawn.desc, drawn.n, drawn.total = self.step
            drawn.bar_format = f"{{desc}} {'|{bar}| ' * bool(drawn.total)}{{elapsed}}"
            drawn.last_print_n = 0  # the count starts again with each fold
            self._is_visible |= bool(drawn.update(0))

    def _make_room(self, record: logging.LogRecord) -> bool:
        if self._is_visible and not getattr(record, "is_in_bar", False):
            self._drawn.clear()
        return True
