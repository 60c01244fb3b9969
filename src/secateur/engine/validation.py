"""The cross-validated curve of a path, from one tree per fold."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from secateur.engine.held_out import ROWS_AT_ONCE, HeldOut, Staircases
from secateur.engine.kernels.staircases import add_moments
from secateur.engine.selection import least_loss_entry
from secateur.engine.targets import Target
from secateur.model.arrays import Floats
from secateur.model.path import Curve, PathArrays


def testing_alphas(path: PathArrays) -> Floats:
    """The geometric middle of each entry's range of alpha; infinity for the root."""
    roots = np.sqrt(path.alphas)
    return np.append(roots[:-1] * roots[1:], np.inf)


def with_curve(
    path: PathArrays, moments: Callable[[int], Floats], max_leaves: int | None
) -> PathArrays:
    """`moments(anchor)` gives `moments_of` all the held-out rows."""

    def mean_and_error(anchor: int) -> tuple[Floats, Floats]:
        found = moments(anchor)
        sums, (weight, squared_weight, _) = found[:-1].copy(), found[-1]
        if weight == 0:
            raise ValueError("cv tests no row that has any weight. Check its test indices.")
        for outward in (sums[anchor + 1 :], sums[: anchor + 1][::-1]):
            np.cumsum(outward, axis=0, out=outward)
        mean = sums[:, 0] / weight
        spread = sums[:, 2] - 2 * mean * sums[:, 1] + mean * mean * squared_weight
        return mean, np.sqrt(np.maximum(spread, 0)) / weight

    loss, se = mean_and_error(-1)
    if not np.isfinite(se).all():
        raise ValueError("The criterion's deviance is not finite for some held-out rows.")
    first_allowed = 0 if max_leaves is None else int(np.argmax(path.n_leaves <= max_leaves))
    _, paired_se = mean_and_error(least_loss_entry(loss, first_allowed))
    return replace(path, curve=Curve(np.maximum(loss, 0), se, paired_se, first_allowed))


def moments_of(folds: Iterable[Staircases], weights: Floats, n_entries: int, anchor: int) -> Floats:
    """A row per entry as `add_moments` has it, then one with the sums of weights and their squares.

    Those of different rows simply add up.
    """
    sums = np.zeros((n_entries + 1, 3))
    for fold in folds:
        own = weights.take(fold.rows)
        counted = fold.counts * own
        squared = counted * own
        add_moments(fold.starts, fold.entries, fold.changes, counted, squared, anchor, sums)
        sums[-1, 0] += counted.sum()
        sums[-1, 1] += squared.sum()
    return sums


def local_moments(
    folds: list[HeldOut],
    may_repeat: bool,
    target: Target,
    n_entries: int,
    run_each: Callable[..., Iterable[Floats]],
) -> Callable[[int], Floats]:
    """What `with_curve` needs. `run_each` is `map`, or its like on threads."""
    weights, rows = target.scaled_weights, [fold.rows for fold in folds]
    repeats = may_repeat and np.bincount(np.concatenate(rows)).max(initial=0) > 1
    if repeats or max(map(len, rows)) <= ROWS_AT_ONCE:
        parts = [part for fold in folds for part in fold.staircases(target)]
        return partial(
            moments_of, [_average_repeats(parts)] if repeats else parts, weights, n_entries
        )

    def moments(anchor: int) -> Floats:
        def of_fold(fold: HeldOut) -> Floats:
            return moments_of(fold.staircases(target), weights, n_entries, anchor)

        return reduce(np.add, run_each(of_fold, folds))  # in order, whichever thread ends first

    return moments


def _average_repeats(folds: list[Staircases]) -> Staircases:
    """One staircase per row. Testing a row again steadies its loss, but it is still one row."""
    rows = np.concatenate([fold.rows for fold in folds])
    distinct, first, times = np.unique(rows, return_index=True, return_counts=True)
    lengths = np.concatenate([np.diff(fold.starts) for fold in folds])
    owner = np.repeat(np.searchsorted(distinct, rows), lengths)
    entries = np.concatenate([fold.entries for fold in folds])
    changes = np.concatenate([fold.changes for fold in folds]) / times[owner]
    order = np.argsort(owner << 32 | entries, kind="stable")
    starts = np.append(0, np.bincount(owner).cumsum())
    counts = np.concatenate([fold.counts for fold in folds])[first]
    return Staircases(distinct, counts, starts, entries[order], changes[order])
