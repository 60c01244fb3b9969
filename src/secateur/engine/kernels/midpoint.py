"""The number that stands between two neighbouring values."""

import numpy as np

from secateur.engine.kernels.compiler import helper, wide

_POWERS = 10.0 ** np.arange(23)  # those that a float holds exactly


@helper
def cut_between(below: float, above: float) -> float:
    """A midpoint with ``below <= cut < above``, cleaned of rounding dust: 0.3 for 0.2 and 0.4."""
    middle = below / 2 + above / 2  # halved first, or values near 1e308 would overflow
    size = max(abs(below), abs(above))
    # Round at the 14th digit, and keep that only if it moved the midpoint by mere dust.
    places = wide(min(max(13 - np.floor(np.log10(size)), -22.0), 22.0))
    up, down = _POWERS[max(places, 0)], _POWERS[max(-places, 0)]
    clean = np.rint(middle * up / down) * down / up
    if abs(clean - middle) <= 3e-16 * size and below < clean < above:
        middle = clean
    return (middle if below <= middle < above else below) + 0.0
