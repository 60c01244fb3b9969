"""Counting the pairs of rows that a ranking puts in the right order, in O(n log n)."""

from secateur.engine.kernels.compiler import helper, kernel
from secateur.model.arrays import Floats, Ints


@kernel
def count_pairs(
    time: Floats, event: Floats, rank: Ints, weights: Floats, outlasting: Floats
) -> tuple[float, float]:
    """The weight of concordant pairs, with ties as half, and of all comparable pairs.

    Rows come by falling time, and at one time the censored first. `outlasting` is a Fenwick tree
    over the ranks of the rows so far, all zeros at first.
    """
    concordant = comparable = total = 0.0
    n_added = 0
    for row in range(len(time)):
        if not event[row]:
            continue
        while time[n_added] > time[row] or not event[n_added]:
            cell = rank[n_added] + 1
            while cell < len(outlasting):
                outlasting[cell] += weights[n_added]
                cell += cell & -cell
            total += weights[n_added]
            n_added += 1
        below, up_to = (
            _weight_below(outlasting, rank[row]),
            _weight_below(outlasting, rank[row] + 1),
        )
        concordant += weights[row] * (below + up_to) / 2
        comparable += weights[row] * total
    return concordant, comparable


@helper
def _weight_below(fenwick: Floats, rank: int) -> float:
    total = 0.0
    while rank:
        total += fenwick[rank]
        rank &= rank - 1
    return total
