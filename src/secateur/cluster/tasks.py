"""One pass over the partitions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import dask

_FAN_IN = 4


def over_partitions(
    function: Callable[..., Any],
    merge: Callable[[Any, Any], Any],
    parts: Sequence[Any],
    *shared: Any,
) -> Any:
    """``function(part, *shared)`` for each part, merged on the workers.

    The order of merging is fixed, so the same sums come out whichever worker is quick, or is lost.
    """
    sent = dask.delayed(_Opaque(shared), traverse=False)
    results = [dask.delayed(_call)(function, part, sent) for part in parts]
    while len(results) > 1:
        groups = (results[first : first + _FAN_IN] for first in range(0, len(results), _FAN_IN))
        results = [dask.delayed(reduce)(merge, group) for group in groups]
    return results[0].compute()


class _Opaque:
    """Keeps Dask from taking dataclasses and tuples apart in search of tasks."""

    def __init__(self, arguments: tuple[Any, ...]) -> None:
        self.arguments = arguments


def _call(function: Callable[..., Any], part: Any, shared: _Opaque) -> Any:
    return function(part, *shared.arguments)
