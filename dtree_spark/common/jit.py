"""Compiles kernels with Numba on first use, once per host and user.

Numba's own cache sits beside the source, which fails when the package is zipped or read-only, and
misses changes to a helper in another file. So each kernel is given a stand-in source file, in a
private directory named after the content of every module that holds compiled code.
"""

import contextlib
import functools
import hashlib
import os
import pkgutil
import stat
import sys
import tempfile
import threading
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numpy as np

# Without the runtime (_nrt) a kernel cannot allocate, but passing arrays costs no reference counts.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_unregistered: list[tuple[Callable[..., Any], bool]] = []
_by_type: list[Callable[..., Any]] = []
_setup = threading.Lock()


def helper[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a plain function that kernels call."""
    _unregistered.append((function, False))
    return function


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a plain function that kernels call in their innermost loops."""
    _unregistered.append((function, True))
    return function


def by_type(method: str) -> Callable[..., Any]:
    """A function that, in a kernel, inlines this method of its first argument.

    That argument is a named tuple, and each of its types gets a kernel of its own.
    """

    def call(first: Any, *others: Any) -> Any:
        return getattr(first, method)(*others)

    call.__name__ = call.__qualname__ = method
    _by_type.append(call)
    return call


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function when it is first called. It runs without the GIL."""
    compiled: dict[type, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if (kind := type(arguments[0])) not in compiled:
            with _setup:
                if kind not in compiled:
                    compiled[kind] = _dispatcher(function, kind)
        return compiled[kind](*arguments)

    return cast(Function, call)


def read_only(array: np.ndarray) -> np.ndarray:
    """A read-only view, so that Arrow's buffers and NumPy's share one compiled kernel."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def lowest_bit(word: int) -> int:
    """The position of the lowest set bit. One instruction in a kernel."""
    return (int(word) & -int(word)).bit_length() - 1


def prefetch(array: np.ndarray, index: Any) -> None:
    """In a kernel, ask the processor to start loading an element. Any index is safe."""


def add_four(sums: np.ndarray, place: Any, amounts: np.ndarray, start: Any) -> None:
    """Add four integers in a row to four others. One instruction in a kernel."""
    sums[place : place + 4] += amounts.flat[start : start + 4]


@functools.cache
def _numba() -> Any:
    import numba
    from llvmlite import ir
    from numba.cpython.unsafe.numbers import trailing_zeros

    def emit_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flags = [ir.IntType(32)(flag) for flag in (0, 3, 1)]  # to read, keep, data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *(flag.type for flag in flags)])
        function = numba.core.cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
        builder.call(function, [address, *flags])
        return context.get_dummy_value()

    def type_prefetch(_: Any, array: Any, index: Any) -> Any:
        return numba.void(array, numba.int64), emit_prefetch

    def emit_addition(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(at: int) -> Any:
            data = context.make_array(signature.args[at])(context, builder, arguments[at]).data
            first = builder.gep(data, [arguments[at + 1]])
            return builder.bitcast(first, ir.VectorType(ir.IntType(64), 4).as_pointer())

        sums, amounts = address(0), address(2)
        total = builder.add(builder.load(sums, align=8), builder.load(amounts, align=8))
        builder.store(total, sums, align=8)
        return context.get_dummy_value()

    def type_addition(_: Any, sums: Any, place: Any, amounts: Any, start: Any) -> Any:
        return numba.void(sums, numba.uint64, amounts, numba.uint64), emit_addition

    def add_checked(sums: Any, place: Any, amounts: Any, start: Any) -> None:
        for lane in range(4):
            sums[np.int64(place) + lane] += amounts[
                divmod(np.int64(start) + lane, amounts.shape[1])
            ]

    def add_at_once(sums: Any, place: Any, amounts: Any, start: Any) -> None:
        add_lanes(sums, place, amounts, start)

    add_lanes: Any = numba.extending.intrinsic(type_addition)
    load_early: Any = numba.extending.intrinsic(type_prefetch)
    count_zeros: Any = trailing_zeros
    overload = functools.partial(numba.extending.overload, jit_options=_OPTIONS)
    overload(prefetch)(lambda array, index: lambda array, index: load_early(array, index))
    overload(lowest_bit)(lambda word: lambda word: count_zeros(word))
    addition = add_checked if vars(numba.config)["BOUNDSCHECK"] else add_at_once
    overload(add_four, strict=False)(lambda sums, place, amounts, start: addition)
    return numba


def _find_method(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda first, *others: getattr(first.instance_class, function.__name__)


def _dispatcher(function: Callable[..., Any], first: type) -> Callable[..., Any]:
    numba = _numba()
    while _unregistered:
        callee, inline = _unregistered.pop()
        numba.extending.register_jitable(forceinline=inline, **_OPTIONS)(callee)
    while _by_type:
        callee, options = _by_type.pop(), _OPTIONS | {"forceinline": True}
        numba.extending.overload(callee, options, strict=False)(_find_method(callee))
    jit = functools.partial(numba.njit, nogil=True, **_OPTIONS)
    try:
        stand_in = _stand_in(function, first)
        code = function.__code__.replace(co_filename=str(stand_in))
        dispatcher = jit(cache=True)(types.FunctionType(code, function.__globals__))
    except OSError, RuntimeError, ImportError:  # nowhere private to write, or no file locks
        return jit()(function)
    compile_signature = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        import fcntl

        from numba.core.compiler_lock import global_compiler_lock

        # Workers that start together wait for the first, then read its result.
        with global_compiler_lock, open(_stand_in(function, first)) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                return compile_signature(signature)
            except numba.core.errors.NumbaError:
                raise
            except Exception:  # a damaged cache file can raise anything
                for damaged in stand_in.parent.glob(f"__pycache__/{stand_in.stem}.*"):
                    damaged.unlink()
                return compile_signature(signature)

    dispatcher.compile = compile_once
    return dispatcher


def _stand_in(function: Callable[..., Any], first: type) -> Path:
    import fcntl  # noqa: F401  (absent on Windows, which then compiles in each process)

    home = Path(tempfile.gettempdir(), f"dtree-spark-kernels-{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    status = home.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{home} is not private, and a cache holds executable code")
    # Numba's cache ignores NUMBA_BOUNDSCHECK, and would hand either kind of kernel to the other.
    name = function.__name__ + "_checked" * bool(_numba().config.BOUNDSCHECK)
    path = home / f"{name}_{_digest(function.__module__, first.__module__)}.py"
    with contextlib.suppress(FileExistsError):
        path.touch(exist_ok=False)
    return path


@functools.cache
def _digest(*modules: str) -> str:
    """A hash of the source of the package's modules among these, and of those that they draw on."""
    package = __name__.partition(".")[0]
    digest = hashlib.sha256()
    pending = [name for name in dict.fromkeys(modules) if name.startswith(f"{package}.")]
    seen = set(pending)
    while pending:
        name = pending.pop()
        path = name.partition(".")[2].replace(".", "/") + ".py"
        digest.update(pkgutil.get_data(package, path) or b"")
        for value in vars(sys.modules[name]).values():
            home = value.__module__ if isinstance(value, type | types.FunctionType) else ""
            if home.startswith(f"{package}.") and home not in seen:
                seen.add(home)
                pending.append(home)
    return digest.hexdigest()[:16]
