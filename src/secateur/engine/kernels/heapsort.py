"""A sort for use inside kernels, where NumPy's would allocate and take seconds to compile."""

from secateur.engine.kernels.compiler import helper, inlined
from secateur.model.arrays import Floats, Ints


@helper
def sort_by_key(keys: Floats | Ints, items: Ints) -> None:
    """Sort both arrays in place, by key and then by item."""
    for top in range(len(keys) // 2 - 1, -1, -1):
        _sift_down(keys, items, top, len(keys), keys[top], items[top])
    for last in range(len(keys) - 1, 0, -1):
        key, item = keys[last], items[last]
        keys[last], items[last] = keys[0], items[0]
        _sift_down(keys, items, 0, last, key, item)


@inlined
def _sift_down(
    keys: Floats | Ints, items: Ints, hole: int, size: int, key: float, item: int
) -> None:
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        other = min(child + 1, size - 1)
        if keys[other] > keys[child] or (
            keys[other] == keys[child] and items[other] > items[child]
        ):
            child = other
        if keys[child] < key or (keys[child] == key and items[child] < item):
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole = child
    keys[hole], items[hole] = key, item
