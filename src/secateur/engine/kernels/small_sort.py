"""A sort for use inside kernels, where NumPy's would allocate and take seconds to compile."""

import numpy as np

from secateur.engine.kernels.compiler import helper
from secateur.model.arrays import Floats, Ints


@helper
def sort_by_key(keys: Floats | Ints, items: Ints) -> None:
    """Sort both arrays in place, by key and then by item.

    This is Shell's sort. Nearly all its inputs are short, and for those it is an insertion sort.
    """
    gap = 1
    while 12 * gap < len(keys):
        gap = 9 * gap // 4 + 2
    while gap > 0:
        for start in range(gap, len(keys)):
            hole, key, item = start, keys[start], items[start]
            while hole >= gap:
                before = np.uint64(hole - gap)
                if keys[before] < key or (keys[before] == key and items[before] < item):
                    break
                keys[np.uint64(hole)], items[np.uint64(hole)] = keys[before], items[before]
                hole -= gap
            keys[np.uint64(hole)], items[np.uint64(hole)] = key, item
        gap = (4 * gap - 5) // 9
