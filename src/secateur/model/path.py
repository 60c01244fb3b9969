"""The arrays of a pruning path."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.model.arrays import Floats, Ints

# Two risks or link strengths this close, relative to the risks they come from, differ only by
# rounding: a few thousand units in the last place.
TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Curve:
    """Cross-validated loss for each entry of a path."""

    loss: Floats
    se: Floats
    paired_se: Floats  # of the difference from the best entry
    first_allowed: int  # entries before this one had more than `max_leaves`


@dataclass(frozen=True, eq=False)
class PathArrays:
    """Every optimal subtree, by rising alpha.

    Losses are held divided by ``2 ** exponent``, because the squares of a target near 1e160 do not
    fit a float. Only figures that are shown to the user are multiplied back.
    """

    alphas: Floats
    n_leaves: Ints
    risks: Floats
    collapse_entry: Ints  # per node, the first entry in which it is not split
    exponent: int = 0
    curve: Curve | None = None

    def in_user_units(self, losses: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.ldexp(losses, self.exponent)

    def in_path_units(self, loss: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.ldexp(loss, -self.exponent))

    def entry_at(self, alpha: Any) -> Any:
        """The entry that is optimal at `alpha`, in path units. At a tie the smaller tree wins."""
        return np.searchsorted(self.alphas, alpha * (1 + TIE), side="right") - 1
