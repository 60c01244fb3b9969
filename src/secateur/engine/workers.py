"""Threads for kernels, with a way to stop them and to watch their progress."""

from __future__ import annotations

import math
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many cells of work, threads spend longer waiting for the GIL than they save.
MIN_CELLS_FOR_THREADS = 30_000
# A growing tree needs about as much memory as the table. From this size on, threads therefore work
# on each fold in pairs: one scores the last fold while the other splits the next one's root.
CELLS_FOR_PAIRS = 10_000_000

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
    if "joblib" not in sys.modules:
        return False
    backend, _ = sys.modules["joblib"].parallel.get_active_backend()
    return type(backend).__name__ == "DaskDistributedBackend" and not backend.nesting_level


class Workers:
    """A pool that lasts for one job, so that a forked child never inherits dead threads."""

    def __init__(self, n_threads: int, cells: int, n_trees: int = 1) -> None:
        self.n_threads = n_threads if cells >= MIN_CELLS_FOR_THREADS else 1
        # Even one thread goes through the pool when the job is long: the caller then only waits,
        # and hears Ctrl-C at once.
        is_long = cells >= 100 * MIN_CELLS_FOR_THREADS
        self._pool = ThreadPoolExecutor(self.n_threads) if is_long or self.n_threads > 1 else None
        self._progress = _Progress(n_trees)
        self._may_use_cluster = True

    def __enter__(self) -> Workers:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        self._progress.is_stopped = True
        if self._pool:
            # Tasks that wait end themselves: cancelling one would not wake a thread in `wait`.
            self._pool.shutdown(wait=error is None)

    @property
    def has_pool(self) -> bool:
        return self._pool is not None

    def inline(self) -> Workers:
        """For a task that is already on one of the threads: all that it asks for runs there."""
        view = self._with_threads(1)
        view._pool, view._may_use_cluster = None, False
        return view

    def _with_threads(self, n_threads: int) -> Workers:
        view = object.__new__(Workers)
        vars(view).update(vars(self), n_threads=n_threads)
        return view

    def run_folds(
        self,
        grow: Callable[[int, Workers], Item],
        score: Callable[[Item], Result],
        n_folds: int,
        shared_cells: int,
    ) -> list[Result]:
        """Grow and score each fold. `shared_cells`: the size of a tree that threads can share."""
        if shared_cells < CELLS_FOR_PAIRS or self.n_threads == 1 or is_on_cluster():
            inline = self.inline()
            return self.spread(lambda fold: score(grow(fold, inline)), range(n_folds))
        n_teams = min(self.n_threads // 2, n_folds)
        team = self._with_threads(math.ceil(self.n_threads / n_teams))
        with Workers(n_teams, MIN_CELLS_FOR_THREADS) as leaders:
            scoring = leaders.map(lambda fold: self.submit(score, grow(fold, team)), range(n_folds))
        return [future.result() for future in scoring]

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
        self._progress.check()
        return function(*arguments)

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        return list(self.each(function, items))

    def each(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """The results in order, each let go of once it has been taken."""
        return self._pool.map(function, items) if self._pool else map(function, items)

    def spread(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """As `map`, for whole trees. Under joblib's Dask backend they grow on the cluster."""
        if not (self._may_use_cluster and is_on_cluster()):
            return self.map(function, items)
        import joblib

        parcel = _Parcel(function)
        results: list[Result] = joblib.Parallel(n_jobs=-1, batch_size=1)(
            joblib.delayed(_Parcel.call)(parcel, item) for item in items
        )
        return results

    def __reduce__(self) -> tuple[Any, ...]:
        return Workers, (1, 0)  # on a cluster, each task has one thread

    def advance(self, trees: float) -> None:
        """Note that this much of a tree is grown. In an abandoned job, end the calling task."""
        self._progress.advance(trees)


class _Progress:
    def __init__(self, n_trees: int) -> None:
        self.is_stopped = False
        self._watcher, self._n_trees, self._done = _watcher.get(), n_trees, 0.0
        self._lock = threading.Lock()

    def check(self) -> None:
        if self.is_stopped:
            raise CancelledError

    def advance(self, trees: float) -> None:
        self.check()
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


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    return int(n_jobs) if n_jobs > 0 else max(_cores() + 1 + int(n_jobs), 1)


@cache
def _cores() -> int:
    import joblib

    return int(joblib.cpu_count())
