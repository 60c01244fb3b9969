"""Round cuts.

Each value is raised to the next round number, and the tree grows on those. A round cut divides the
raised values just as it divides the true ones, and every cut between raised values can be a round
one. So the search is exact among round cuts, and needs to know nothing of them.
"""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from secateur.model.arrays import Floats
from secateur.model.schema import Column

RoundUp: TypeAlias = Callable[[Floats], Floats]

PERIODS = {"day": ("D", 1), "month": ("M", 1), "quarter": ("M", 3), "year": ("Y", 1)}


@cache  # so that columns with one step are rounded together
def to_step(step: float) -> RoundUp:
    """To multiples of the step as it is written: 0.3, and not 3 times the float 0.1."""
    _, digits, exponent = Decimal(repr(float(step))).normalize().as_tuple()
    whole = float("".join(map(str, digits)))
    return lambda values: _to_multiples(values, whole, np.float64(exponent))


def to_digits(n_digits: int) -> RoundUp:
    def round_up(values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            size = np.abs(values)
            exponent = np.floor(np.log10(size))
            exponent -= size < 10.0**exponent  # the logarithm may have rounded up
        return _to_multiples(values, 1.0, exponent - (n_digits - 1))

    return round_up


def to_period(period: str, column: Column) -> RoundUp:
    """To the last day, or microsecond, of the period."""
    (unit, length), own_unit = PERIODS[period], "D" if column.kind == "date" else "us"

    def round_up(values: Floats) -> Floats:
        moments = np.ceil(np.nan_to_num(values)).astype(np.int64).view(f"datetime64[{own_unit}]")
        number = moments.astype(f"datetime64[{unit}]").view(np.int64)
        following = ((number // length + 1) * length).view(f"datetime64[{unit}]")
        last = following.astype(moments.dtype).view(np.int64) - 1
        return np.where(np.isnan(values), np.nan, last)

    return round_up


def _to_multiples(values: Floats, whole: float, exponent: Any) -> Floats:
    """Of ``whole * 10 ** exponent``. A value that is too large or small for that stays as it is."""
    with np.errstate(all="ignore"):
        power = 10.0 ** np.abs(exponent)
        up, down = whole * np.where(exponent > 0, power, 1), np.where(exponent > 0, 1, power)
        times = np.ceil(values * down / up)
        times -= (times - 1) * up / down >= values  # the division may have rounded either way
        times += times * up / down < values
        raised = times * up / down + 0.0
    return np.where(np.isfinite(raised) & (np.abs(times) < 2**53), raised, values)


def are_whole(values: Floats) -> bool:
    return not (values > np.floor(values)).any()
