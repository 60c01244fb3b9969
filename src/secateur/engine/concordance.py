"""Harrell's concordance index."""

import numpy as np

from secateur.engine.kernels.pairs import count_pairs
from secateur.model.arrays import Floats


def concordance(time: Floats, event: Floats, hazard: Floats, weights: Floats) -> float:
    """Of the pairs in which one row is known to fail first, the share where it has more hazard."""
    order = np.lexsort((event, -time))
    hazards, rank = np.unique(hazard[order], return_inverse=True)
    scaled, fenwick = weights[order] / weights.max(), np.zeros(len(hazards) + 1)
    concordant, comparable = count_pairs(time[order], event[order], rank, scaled, fenwick)
    return concordant / comparable if comparable else np.nan
