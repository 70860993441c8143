"""Keeps a reused Python worker quick from one task to the next."""

import gc
import sys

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
