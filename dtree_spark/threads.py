"""Work on this machine's cores. Kernels, NumPy and zlib release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor


def in_threads[Item, Out](
    work: Callable[[Item], Out], items: Sequence[Item], threads: int
) -> list[Out]:
    if threads <= 1 or len(items) <= 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
