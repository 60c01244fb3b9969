"""Held-out figures with 95% intervals, which count units, and for plain rows are the textbook's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import special

from secateur.assess.resampling import OutOfFold
from secateur.model.arrays import Bools, Floats
from secateur.views.findings import TAIL, Estimate
from secateur.views.intervals import wilson


@dataclass(frozen=True, eq=False)
class WeightedTests:
    held_out: OutOfFold
    weights: Floats  # by test

    def share(self, is_counted: Bools, is_among: Bools | bool = True) -> Estimate:
        """With Wilson's interval, for as many independent rows as would vary as much."""
        weights = self.weights * is_among
        if not weights.any():
            return Estimate(np.nan, np.nan, np.nan)
        share = float(weights[is_counted].sum() / weights.sum())
        if is_counted[weights > 0].all() or not share:
            share, size = float(share > 0), self.held_out.effective_count(weights > 0)
        else:
            error = self.held_out.error_of_sum(weights * (is_counted - share) / weights.sum())
            size = min(
                share * (1 - share) / (error**2 or np.inf) or np.inf, self.held_out.counts.sum()
            )
        return Estimate(share, *map(float, wilson(share, size, TAIL)))

    def mean(
        self, values: Floats, is_among: Bools | bool = True, is_signed: bool = False
    ) -> Estimate:
        """With Student's interval."""
        is_never_negative = values.min() >= 0 and not is_signed
        weights, scale = self.weights * is_among, float(np.abs(values).max()) or 1.0
        # Scaled, or squares might overflow.
        mean = float(np.average(values / scale, weights=weights))
        error = self.held_out.error_of_sum(weights * (values / scale - mean) / weights.sum())
        n_units = self.held_out.effective_count(weights > 0)
        reach = np.nan
        if n_units > 1:
            reach = -special.stdtrit(n_units - 1, TAIL) * error * np.sqrt(n_units / (n_units - 1))
        low = np.maximum(mean - reach, 0) if is_never_negative else mean - reach
        return Estimate(mean * scale, float(low) * scale, float(mean + reach) * scale)

    def ratio(self, amounts: Floats, sizes: Floats) -> Estimate:
        """Of two positive sums, with an interval on the scale of its logarithm."""
        amounts, sizes = self.weights * amounts, self.weights * sizes
        with np.errstate(all="ignore"):
            ratio = amounts.sum() / sizes.sum()
            _, *ends = self.around(0.0, amounts / amounts.sum() - sizes / sizes.sum())
            return Estimate(float(ratio), *(float(ratio * np.exp(end)) for end in ends))

    def around(
        self, value: float, parts: Floats, least: float = -np.inf, most: float = np.inf
    ) -> Estimate:
        """The normal interval of a figure that each test moves by its part."""
        reach = -special.ndtri(TAIL) * self.held_out.error_of_sum(parts)
        return Estimate(
            float(value), *np.clip([value - reach, value + reach], least, most).tolist()
        )
