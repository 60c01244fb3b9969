"""Making any mean loss, a user's too, fit for the kernels."""

from collections import namedtuple
from functools import cache
from typing import Any, NamedTuple

import numpy as np


class Unscreened(NamedTuple):
    """A loss that gives no bound on its curvature, so that every cut is worked out."""

    inner: Any

    def deviance(self, y: Any, mean: Any) -> Any:
        return self.inner.deviance(y, mean)

    def curvature(self, mean: float) -> float:
        return np.inf


def for_kernels(loss: Any) -> Any:
    if len(loss) == 0:
        loss = _with_a_field(loss.__class__)(0)
    return loss if hasattr(loss, "curvature") else Unscreened(loss)


@cache
def _with_a_field(empty: type) -> type:
    """The same methods on a tuple of one. Numba cannot call the methods of an empty tuple."""
    padded = namedtuple(empty.__name__, "unused", module=empty.__module__)  # type: ignore[misc]
    for name, member in vars(empty).items():
        if not name.startswith("_"):
            setattr(padded, name, member)
    return padded
