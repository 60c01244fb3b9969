"""How well a tree does, in the form that both an evaluation and the report put into words."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from secateur.views.phrases import figure
from secateur.views.summaries import percent

TAIL = 0.025  # of each interval

# What each figure is called. In this order: with rare events accuracy says the least.
NAMES = {
    "auc": "AUC",
    "gini": "Gini",
    "ks": "KS",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "precision": "precision (PPV)",
    "npv": "NPV",
    "cost": "cost per row",
    "balanced_accuracy": "balanced accuracy",
    "brier": "Brier score, summed over the classes",
    "accuracy": "accuracy",
    "concordance": "concordance",
    "r2": "R²",
    "rmse": "root mean squared error",
    "mae": "mean absolute error",
    "share_at_or_below": "share at or below the prediction",
    "observed_over_expected": "actual over expected",
    "explained": "deviance explained",
    "deviance": "mean deviance",
    "psi": "PSI over the leaves",
}
_SHARES = {
    *("sensitivity", "specificity", "precision", "npv"),
    *("balanced_accuracy", "accuracy", "share_at_or_below", "explained"),
}


class Estimate(NamedTuple):
    value: float
    low: float = np.nan
    high: float = np.nan

    def texts(self, name: str = "") -> tuple[str, str]:
        """The value and the interval, as suits the figure of that name."""

        def shown(number: float) -> str:
            if np.isnan(number):
                return "?"
            if name in _SHARES:
                return percent(number)
            return f"{number:#.3g}" if 1e-3 <= abs(number) < 99.5 else figure(number, 3)

        value, low, high = map(shown, self)
        return value, "" if np.isnan(self.low) else f"{low} to {high}"


@dataclass(frozen=True)
class Findings:
    basis: str  # which tree, on which rows: the opening of a sentence
    is_optimistic: bool  # the rows are those that the tree learned from
    figures: dict[str, Estimate]
    positive: int | None = None  # the class that sensitivity is of
    psi_by_chance: float = 0.0  # which rows like the tree's own pass one time in twenty
    remarks: tuple[str, ...] = ()


def shift_text(psi: float, by_chance: float) -> str:
    """The customary limits of 0.1 and 0.25, where the rows are enough to tell."""
    if psi < 0.1:
        return "little change"
    if psi <= by_chance:
        return "no more change than chance gives so few rows"
    return "a moderate change" if psi < 0.25 else "a large change"
