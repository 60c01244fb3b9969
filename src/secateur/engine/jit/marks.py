"""The marks that make a function a kernel, or callable from one.

Numba is imported only when a kernel is first called, so a command that calls none starts sooner.
"""

from __future__ import annotations

import functools
import operator
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

_FEW_CELLS = 8_000  # that Python gets through before Numba would be imported
_array_key = operator.attrgetter("dtype", "ndim", "flags.num")
_compiling = threading.RLock()
_unregistered: list[tuple[Callable[..., Any], bool]] = []  # helpers, and whether each is inlined
_listeners: list[Callable[[], None]] = []

# Inside a kernel, a signed 64-bit integer. Numba compiles a helper anew for each width and each
# literal that it is called with, and `int` leaves both as they are.
wide = cast(Callable[[Any], int], np.int64)


def helper(function: Function) -> Function:
    """Make a function callable from kernels. From Python it stays what it was."""
    _unregistered.append((function, False))
    return function


def inlined(function: Function) -> Function:
    """A helper that runs so often that a call would cost more than its work."""
    _unregistered.append((function, True))
    return function


def kernel(function: Function) -> Function:
    """An entry point from Python: compiled at its first call, and run without the GIL."""
    compiled: dict[Hashable, Callable[..., Any]] = {}

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        key = _type_key(arguments)
        entry = compiled.get(key)
        if entry is None:
            with _compiling:
                if key not in compiled:
                    compiled[key] = _compile(function, arguments)
            entry = compiled[key]
        return entry(*arguments)

    return cast(Function, call)


def light_kernel(function: Function) -> Function:
    """A kernel of plain arithmetic on arrays. On small ones it is not worth importing Numba for."""
    compiled = kernel(function)

    @functools.wraps(function)
    def call(*arrays: Any) -> Any:
        is_light = "numba" not in sys.modules and sum(array.size for array in arrays) <= _FEW_CELLS
        return (function if is_light else compiled)(*arrays)

    return cast(Function, call)


@contextmanager
def on_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` whenever code has to be compiled because the cache lacks it."""
    _listeners.append(notify)
    try:
        yield
    finally:
        _listeners.remove(notify)


def _compile(function: Any, arguments: tuple[Any, ...]) -> Callable[..., Any]:
    from secateur.engine.jit import compiler

    while _unregistered:
        compiler.register(*_unregistered.pop())
    return compiler.compile_for(function, arguments, _listeners)


def _type_key(value: Any) -> Any:
    """Equal for values of one Numba type, and far cheaper than `numba.typeof`."""
    if not isinstance(value, tuple):
        return _array_key(value) if isinstance(value, np.ndarray) else type(value)
    keys = [_array_key(item) if type(item) is np.ndarray else _type_key(item) for item in value]
    return type(value), *keys
