"""Merging a tree's leaves into ordered grades."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from secateur.model.arrays import Floats, Ints, sums_by
from secateur.model.fitted import Model
from secateur.settings import check_count
from secateur.tasks.losses import MeanLoss

MOST_BANDED_LEAVES = 5_000


def with_bands(model: Model, n_bands: int) -> Model:
    """Merge neighbours in the order of the leaves' values, with the least rise in training loss."""
    check_count("n_bands", n_bands)
    loss, (values, ranks) = model.task.mean_loss(model.settings), leaf_ranks(model)
    if n_bands > len(values):
        raise ValueError(
            f"{n_bands} bands need as many leaves that differ, and the tree has {len(values)}. "
            "Ask for fewer, or use a larger tree."
        )
    if len(values) > MOST_BANDED_LEAVES:
        raise ValueError(
            f"Bands are for up to {MOST_BANDED_LEAVES:,} leaves. Prune the tree first."
        )
    weights, means = model.task.leaf_sums(model)
    weights, means = weights / weights.max(), np.where(weights > 0, means, 0.0)
    if model.task.classes is None and hasattr(loss, "degree"):  # so that no square overflows
        means = means / (np.abs(means).max() or 1)
    firsts = _best_runs(
        sums_by(ranks, weights), sums_by(ranks, weights * means), loss, int(n_bands)
    )
    bands = np.zeros(len(model.is_split), np.int64)
    bands[model.leaves] = np.searchsorted(firsts, ranks, side="right")
    return replace(model, bands=bands)


def leaf_ranks(model: Model) -> tuple[Floats, Ints]:
    """The leaves' distinct values, and each leaf's rank among them. Equal ones stay together."""
    values = model.tree.value[model.leaves, model.task.shown_index(model, 0)]
    return np.unique(values, return_inverse=True)


def _best_runs(weights: Floats, amounts: Floats, loss: MeanLoss, n_runs: int) -> list[int]:
    """Where each run of groups starts.

    A run loses least where its weight times its mean's deviance from the overall mean is greatest.
    """
    overall, n_groups = amounts.sum() / weights.sum(), len(weights)
    best = np.full((n_runs + 1, n_groups + 1), -np.inf)  # by runs, and by groups in them
    last_start = np.zeros(best.shape, np.intp)
    best[0, 0] = 0.0
    for stop in range(1, n_groups + 1):
        weight, amount = (part[:stop][::-1].cumsum()[::-1] for part in (weights, amounts))
        with np.errstate(all="ignore"):
            gains = np.where(weight > 0, weight * loss.deviance(amount / weight, overall), 0.0)
        totals = best[:-1, :stop] + gains
        best[1:, stop], last_start[1:, stop] = totals.max(axis=1), totals.argmax(axis=1)
    starts = [n_groups]
    for run in range(n_runs, 0, -1):
        starts.append(int(last_start[run, starts[-1]]))
    return starts[:0:-1]
