"""Two things that processors do well and Numba has no name for. Neither changes any result.

The Python body of each says what it means, and is what runs when the compiler is switched off.
`lowering.py` has their machine code.
"""

from typing import Any

from secateur.model.arrays import Floats


def prefetch(array: Any, index: int) -> None:
    """Start to bring `array[index]` into the cache."""


def add_pair(array: Floats, index: int, first: float, second: float) -> None:
    """Add to two neighbours in a contiguous array, with one load and one store."""
    array[index] += first
    array[index + 1] += second
