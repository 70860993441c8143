"""Work on this machine's cores. Kernels, NumPy and zlib release the GIL."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor


def in_threads[Item, Out](
    work: Callable[[Item], Out], items: Sequence[Item], threads: int
) -> list[Out]:
    if threads <= 1 or len(items) <= 1:
        return list(map(work, items))
    with thread_pool(threads) as pool:
        return list(pool.map(work, items))


@contextlib.contextmanager
def thread_pool(threads: int) -> Iterator[ThreadPoolExecutor]:
    """It waits for its work at the end, but not after Ctrl-C."""
    pool, waits = ThreadPoolExecutor(threads), True
    try:
        yield pool
    except KeyboardInterrupt:
        waits = False
        raise
    finally:
        pool.shutdown(waits, cancel_futures=not waits)


def local_cores() -> int:
    return os.process_cpu_count() or 1
