"""How kernels are compiled and cached. Only this, `pipelines` and `lowering` import Numba.

Numba's own disk cache can return stale or foreign code: it ignores edits to a callee in another
file, and two processes that save different signatures of one function can cross their entries. So
each signature gets a cache file of its own, named after it and after all the engine's sources.
"""

from __future__ import annotations

import functools
import gc
import hashlib
import inspect
import os
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import overload_method, register_jitable

from secateur.engine.jit import lowering  # noqa: F401

# Without its runtime Numba counts no references. Each slice of an array would otherwise cost two
# atomic operations, which dominate in small nodes and make threads contend.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_KERNEL, _HELPER = {**_OPTIONS, "nogil": True}, {**_OPTIONS, "forceinline": False}
# Our pipelines reach into Numba. A version that we have not tested compiles with its own.
TESTED_NUMBA = (0, 61), (0, 68)
if TESTED_NUMBA[0] <= tuple(map(int, re.findall(r"\d+", numba.__version__)[:2])) <= TESTED_NUMBA[1]:
    from secateur.engine.jit.pipelines import HelperPipeline, KernelPipeline

    _KERNEL["pipeline_class"], _HELPER["pipeline_class"] = KernelPipeline, HelperPipeline
_INLINED = {**_HELPER, "forceinline": True}
_PACKAGE = Path(__file__).parents[2]


def register(helper: Callable[..., Any], is_inlined: bool) -> None:
    register_jitable(**(_INLINED if is_inlined else _HELPER))(helper)


def compile_for(
    function: Any, arguments: tuple[Any, ...], listeners: list[Callable[[], None]]
) -> Callable[..., Any]:
    """`listeners` are called if the cache lacks the code."""
    if numba.config.DISABLE_JIT:  # kernels count on infinities, and on integers that wrap around
        return np.errstate(all="ignore")(function)

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _: Any) -> None:
            for notify in listeners:
                notify()

        def on_end(self, _: Any) -> None:
            pass

    signature = tuple(_numba_type(argument) for argument in arguments)
    with event.install_listener("numba:compile", Listener()):
        return _compile_signature(function, signature, _is_all_ours(arguments))


def _numba_type(value: Any) -> Any:
    if isinstance(value, tuple):
        _bind_methods(type(value))
        return numba.types.BaseTuple.from_types([_numba_type(item) for item in value], type(value))
    inferred = numba.typeof(value)
    # The user's table is the one read-only matrix. One version serves it in any memory order.
    is_table = isinstance(value, np.ndarray) and value.ndim == 2 and not value.flags.writeable
    return inferred.copy(layout="A") if is_table else inferred


@functools.cache
def _compile_signature(function: Any, signature: Any, cache: bool) -> Callable[..., Any]:
    twin = FunctionType(function.__code__, function.__globals__, function.__name__)
    twin.__qualname__ = cache_name(function, signature)
    dispatcher: Any = numba.njit(**_KERNEL)(twin)
    files = None
    if cache:
        try:
            dispatcher.enable_caching()
            files = CacheFiles(dispatcher.stats.cache_path, twin.__qualname__)
            files.discard_if_damaged()
        except (RuntimeError, OSError):  # no folder is writable: compile in every process
            dispatcher, files = numba.njit(**_KERNEL)(twin), None
    was_collecting = gc.isenabled()
    gc.disable()  # its passes over the compiler's many objects would add a tenth to the time
    try:
        dispatcher.compile(signature)
    except OSError:  # the cache could not be written, or went away while it was read
        if not dispatcher.overloads:
            dispatcher = numba.njit(**_KERNEL)(twin)
    finally:
        if was_collecting:
            gc.enable()
    if files and dispatcher.stats.cache_misses:
        files.seal()
    return cast(Callable[..., Any], dispatcher.compile(signature))


def can_cache() -> bool:
    try:
        numba.njit(cache=True)(can_cache)  # which looks for a folder, and compiles nothing
    except (RuntimeError, OSError):
        return False
    return True


def cache_name(function: Any, signature: Any) -> str:
    own_source = Path(function.__code__.co_filename).read_text("utf-8")
    identity = f"{source_digest(_PACKAGE)} {own_source} {signature} {numba.config.BOUNDSCHECK}"
    return f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"


@functools.cache
def source_digest(package: Path) -> str:
    """A digest of every file whose code or constants can end up inside another file's kernel."""
    files = sorted((package / "engine").rglob("*.py"))
    files += [package / name for name in ("tasks/losses.py", "model/path.py", "model/tree.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _is_all_ours(value: Any) -> bool:
    """A user's own loss is not in the digest, so code that holds it must not be cached."""
    if not isinstance(value, tuple):
        return True
    module = type(value).__module__
    return module.partition(".")[0] in ("builtins", "secateur") and all(map(_is_all_ours, value))


@functools.cache
def _bind_methods(named_tuple: type) -> None:
    """Let kernels call the plain methods of a NamedTuple, inlined for that class."""
    for name, member in vars(named_tuple).items():
        if inspect.isfunction(member) and not name.startswith("_"):
            _bind_method_name(name, member.__code__.co_argcount)


@functools.cache
def _bind_method_name(name: str, n_arguments: int) -> None:
    def find_method(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    # Numba passes arguments by this function's signature, and cannot spread a `*arguments`.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(f"argument_{index}", kind) for index in range(n_arguments)]
    find_method.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    overload_method(numba.types.BaseNamedTuple, name, jit_options=_INLINED, strict=False)(
        find_method
    )


class CacheFiles:
    """The files whose names hold `name`, and beside them a checksum of what was written."""

    def __init__(self, folder: str, name: str) -> None:
        self._folder, self._name = Path(folder), name
        self._seal = self._folder / f"{name}.crc"

    def discard_if_damaged(self) -> None:
        """Raises OSError if damaged files cannot be removed."""
        with suppress(OSError):
            if self._seal.read_bytes() == self._checksum():
                return
        for file in self._files():
            file.unlink(missing_ok=True)

    def seal(self) -> None:
        with suppress(OSError):  # then the next process compiles again
            self._seal.write_bytes(self._checksum())

    def _files(self) -> list[Path]:
        return sorted(
            self._folder / name
            for name in os.listdir(self._folder)
            if self._name in name and name.endswith((".nbi", ".nbc"))
        )

    def _checksum(self) -> bytes:
        return repr([zlib.crc32(file.read_bytes()) for file in self._files()]).encode()
