"""The number that stands between two neighbouring values."""

import numpy as np

from secateur.model.arrays import Floats

_POWERS = 10.0 ** np.arange(23)  # those that a float holds exactly


def cuts_between(below: Floats, above: Floats) -> Floats:
    """Midpoints with ``below <= cut < above``, cleaned of rounding dust: 0.3 for 0.2 and 0.4."""
    with np.errstate(all="ignore"):
        middle = below / 2 + above / 2  # halved first, or values near 1e308 would overflow
        size = np.maximum(np.abs(below), np.abs(above))
        # Round at the 14th digit, and keep that only if it moved the midpoint by mere dust.
        places = np.clip(13 - np.floor(np.log10(size)), -22, 22).astype(np.intp)
        up, down = _POWERS[np.maximum(places, 0)], _POWERS[np.maximum(-places, 0)]
        clean = np.rint(middle * up / down) * down / up
        is_clean = (np.abs(clean - middle) <= 3e-16 * size) & (below < clean) & (clean < above)
    middle = np.where(is_clean, clean, middle)
    return np.where((below <= middle) & (middle < above), middle, below) + 0.0
