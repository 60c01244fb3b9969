"""Choosing an entry of the path from its cross-validated curve."""

import numpy as np

from secateur.model.arrays import Floats
from secateur.model.path import TIE, Curve

RULES = ("paired", "1se", "min")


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
