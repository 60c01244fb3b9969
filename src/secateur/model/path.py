"""The arrays of a pruning path, and the rules that choose an entry from its curve."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from secateur.model.arrays import Bools, Floats, Ints
from secateur.settings import RULES

# Two risks or link strengths this close, relative to the risks they come from, differ only by
# rounding: a few thousand units in the last place.
TIE = 1e-12


@dataclass(frozen=True, eq=False)
class Curve:
    """Cross-validated loss for each entry of a path."""

    loss: Floats
    se: Floats
    paired_se: Floats  # of the difference from the best entry; if guided, 0 but for the last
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
    collapse_entry: Ints  # per node, the first entry in which it is not split; else len(alphas)
    exponent: int = 0
    curve: Curve | None = None

    @cached_property
    def is_given(self) -> Bools:
        """By node, whether its split is the user's, which every entry keeps."""
        return np.asarray(self.collapse_entry == len(self.alphas))

    @property
    def choices(self) -> dict[str, int]:
        """The entry that each rule chooses; none if there is no curve."""
        return {rule: choose_entry(self.curve, rule) for rule in RULES} if self.curve else {}

    @property
    def is_partial(self) -> bool:
        """Whether it lacks its largest entries, which `max_leaves` left no use for."""
        return bool(self.alphas[0] > 0)

    def up_to(self, n_leaves: int) -> PathArrays:
        first = int(np.argmax(self.n_leaves <= n_leaves))
        return replace(
            self,
            alphas=self.alphas[first:],
            n_leaves=self.n_leaves[first:],
            risks=self.risks[first:],
            collapse_entry=np.maximum(self.collapse_entry - first, 0),
        )

    def in_user_units(self, losses: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.ldexp(losses, self.exponent)

    def in_path_units(self, loss: float) -> float:
        with np.errstate(over="ignore"):
            return float(np.ldexp(loss, -self.exponent))

    def entry_at(self, alpha: float) -> int:
        """The entry that is optimal at `alpha`, in path units. At a tie the smaller tree wins."""
        entry = int(np.searchsorted(self.alphas, alpha * (1 + TIE), side="right")) - 1
        if entry < 0:  # of a partial path
            return 0
        if entry + 1 == len(self.alphas):
            return entry
        # A breakpoint is a difference of risks, so its rounding error goes with their size.
        here, following = self.alphas[entry : entry + 2]
        doubt = min(TIE * abs(self.risks[entry + 1]), 1e-6 * (following - here))
        return entry + 1 if following - alpha <= doubt else entry


def least_loss_entry(loss: Floats, first_allowed: int) -> int:
    """The smallest allowed tree that has the least loss."""
    return _smallest_within(loss, 0.0, first_allowed)


def choose_entry(curve: Curve, rule: str) -> int:
    best = least_loss_entry(curve.loss, curve.first_allowed)
    slack = {"min": 0.0, "1se": curve.se[best], "paired": curve.paired_se}[rule]
    return _smallest_within(curve.loss, slack, curve.first_allowed)


def _smallest_within(loss: Floats, slack: Floats | float, first_allowed: int) -> int:
    least = loss[first_allowed:].min()
    return int(np.flatnonzero(loss - least <= slack + TIE * np.abs(loss))[-1])
