"""Threads for kernels, with a way to stop them and to watch their progress."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many cells of work, threads spend longer waiting for the GIL than they save.
MIN_CELLS_FOR_THREADS = 30_000

_watcher: ContextVar[Callable[[float], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def on_progress(watcher: Callable[[float], None]) -> Iterator[None]:
    """Within this block, `watcher` is told what share of the current job is done."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def is_on_cluster() -> bool:
    backend, _ = joblib.parallel.get_active_backend()
    return type(backend).__name__ == "DaskDistributedBackend" and not backend.nesting_level


class Workers:
    """A pool that lasts for one job, so that a forked child never inherits dead threads."""

    def __init__(self, n_threads: int, cells: int, n_trees: int = 1) -> None:
        self.n_threads = n_threads if cells >= MIN_CELLS_FOR_THREADS else 1
        # Even one thread goes through the pool when the job is long: the caller then only waits,
        # and hears Ctrl-C at once.
        is_long = cells >= 100 * MIN_CELLS_FOR_THREADS
        self._pool = ThreadPoolExecutor(self.n_threads) if is_long or self.n_threads > 1 else None
        self._is_stopped = False
        self._watcher, self._n_trees, self._done = _watcher.get(), n_trees, 0.0
        self._lock = threading.Lock()

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._is_stopped = True
        if self._pool:
            # Tasks that wait end themselves: cancelling one would not wake a thread in `wait`.
            self._pool.shutdown(wait=error is None)

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        if self._pool:
            return self._pool.submit(self._run, function, *arguments)
        done: Future[Result] = Future()
        done.set_result(function(*arguments))
        return done

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """On one of the threads, since memory that a thread has freed is reused only by itself."""
        return self.submit(function, *arguments).result()

    def _run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        if self._is_stopped:
            raise CancelledError
        return function(*arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self.each(function, items))

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results in order, each let go of once it has been taken."""
        return self._pool.map(function, items) if self._pool else map(function, items)

    def spread(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """As `map`, for whole trees. Under joblib's Dask backend they grow on the cluster."""
        if not is_on_cluster():
            return self.map(function, items)
        parcel = _Parcel(function)
        results: list[Result] = joblib.Parallel(n_jobs=-1, batch_size=1)(
            joblib.delayed(_Parcel.call)(parcel, item) for item in items
        )
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (1, 0)  # on a cluster, each task has one thread

    def advance(self, trees: float) -> None:
        """Note that this much of a tree is grown. In an abandoned job, end the calling task."""
        if self._is_stopped:
            raise CancelledError
        if self._watcher:
            with self._lock:
                self._done += trees
                self._watcher(self._done / self._n_trees)


class _Parcel:
    """A function with the table that it closes over. joblib sends a large argument only once."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def call(self, item: Any) -> Any:
        return self._function(item)

    def __sizeof__(self) -> int:
        return 1 << 20  # enough to count as large, which its shallow size would not
