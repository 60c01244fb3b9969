"""Held-out predictions beside what happened, by band of the prediction and by leaf."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from secateur.assess.estimates import WeightedTests
from secateur.model.arrays import Floats, Ints, sums_by
from secateur.model.fitted import Model

_BINS = 10


@dataclass(frozen=True, eq=False)
class Outcomes:
    """By test. For a rate, what is observed is an amount, and its size is the exposure."""

    of: WeightedTests
    predicted: Floats
    observed: Floats  # booleans, if a probability was predicted
    sizes: Floats | None = None

    @cached_property
    def bins(self) -> Ints:
        """Up to ten, of about equal weight, that part no equal predictions."""
        edges = np.quantile(
            self.predicted,
            np.arange(1, _BINS) / _BINS,
            weights=self._parts[:, 2],
            method="inverted_cdf",
        )
        return np.unique(np.searchsorted(np.unique(edges), self.predicted), return_inverse=True)[1]

    @cached_property
    def _parts(self) -> Floats:
        sizes = np.ones(len(self.predicted)) if self.sizes is None else self.sizes
        return (
            np.column_stack([self.predicted * sizes, self.observed, sizes])
            * self.of.weights[:, None]
        )

    @cached_property
    def sums(self) -> Floats:
        """By bin: what was expected, what was observed, and the weight or exposure."""
        return sums_by(self.bins, self._parts)

    def calibration(self) -> Floats:
        """Rows of (mean predicted, observed, share of weight)."""
        sums = self.sums
        return np.column_stack([sums[:, :2] / sums[:, 2:], sums[:, 2] / sums[:, 2].sum()])

    def observed_intervals(self) -> Floats:
        of, masks = self.of, (self.bins == number for number in range(len(self.sums)))
        if self.sizes is not None:
            estimates = [of.ratio(self.observed * x, self.sizes * x) for x in masks]
        elif self.observed.dtype == bool:
            estimates = [of.share(self.observed.astype(bool), x) for x in masks]
        else:
            estimates = [of.mean(self.observed, x) for x in masks]
        return np.array(estimates)[:, 1:]

    def gains(self) -> Floats:
        """From the likeliest bin down, rows of (least probability, flagged, caught, lift)."""
        least = [self.predicted[self.bins == number].min() for number in range(len(self.sums))]
        with np.errstate(invalid="ignore"):  # there may be no case
            _, caught, flagged = (self.sums[::-1].cumsum(axis=0) / self.sums.sum(axis=0)).T
        return np.column_stack([least[::-1], flagged, caught, caught / flagged])

    def by_leaf(self, model: Model) -> Floats:
        """Rows of (leaf, share of the model's own rows, share of these, predicted, observed)."""
        (part,), leaves = self.of.held_out.parts, model.leaves
        sums = sums_by(part.leaves, self._parts, leaves[-1] + 1)[leaves]
        here = sums_by(part.leaves, self.of.held_out.weights, leaves[-1] + 1)[leaves]
        with np.errstate(invalid="ignore"):
            means = sums[:, :2] / sums[:, 2:]
        shares = model.tree.weight[leaves] / model.tree.weight[0], here / here.sum()
        return np.column_stack([leaves, *shares, means])


def stability_index(before: Floats, after: Floats, n_before: float, n_after: float) -> float:
    """PSI between two sets of shares. An empty leaf counts as half a row, to keep it finite."""
    before, after = np.where(before, before, 0.5 / n_before), np.where(after, after, 0.5 / n_after)
    return float((after - before) @ np.log(after / before))
