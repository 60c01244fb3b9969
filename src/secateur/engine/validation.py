"""The cross-validated curve of a path, from one tree per fold."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from secateur.engine.kernels.staircases import add_moments, link_used_nodes, list_steps
from secateur.engine.routing import Router
from secateur.engine.selection import least_loss_entry
from secateur.engine.targets import Target
from secateur.model.arrays import Floats, Ints
from secateur.model.path import TIE, Curve, PathArrays
from secateur.model.tree import Tree


@dataclass(frozen=True, eq=False)
class Staircases:
    """For each of some held-out rows, the entries at which its loss changes, and by how much."""

    rows: Ints
    counts: Ints
    starts: Ints
    entries: Ints
    changes: Floats


def testing_alphas(path: PathArrays) -> Floats:
    """The geometric middle of each entry's range of alpha; infinity for the root."""
    roots = np.sqrt(path.alphas)
    return np.append(roots[:-1] * roots[1:], np.inf)


def score_fold(
    tree: Tree, path: PathArrays, alphas: Floats, table: Floats, target: Target, tested: Ints
) -> Staircases:
    """Prune a fold's tree at each of `alphas`, on the rows whose count in `tested` is above 0."""
    rows = np.flatnonzero(tested)
    held_out = table[rows]
    held_out.flags.writeable = False
    leaves = Router(tree, path.collapse_entry > 0).leaves(held_out)

    first_entry = np.searchsorted(alphas * (1 + TIE), path.alphas).astype(np.int32)
    first_entry = first_entry[path.collapse_entry]
    above, height = np.empty_like(first_entry), np.empty_like(first_entry)
    link_used_nodes(tree.parent, first_entry, above, height)
    starts = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(height[leaves], out=starts[1:])
    nodes = np.empty(starts[-1], np.int32)
    list_steps(tree.parent, above, leaves, starts, nodes)

    owners = np.repeat(rows, height[leaves])
    losses = target.held_out_losses(tree.value, tree.count[0], nodes, owners)
    changes = losses.copy()
    changes[1:] -= losses[:-1]
    changes[starts[:-1]] = losses[starts[:-1]]
    return Staircases(rows, tested[rows], starts, first_entry.take(nodes), changes)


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
        own = weights[fold.rows]
        counted = fold.counts * own
        squared = counted * own
        add_moments(fold.starts, fold.entries, fold.changes, counted, squared, anchor, sums)
        sums[-1, :2] += counted.sum(), squared.sum()
    return sums


def local_moments(
    folds: list[Staircases], may_repeat: bool, weights: Floats, n_entries: int
) -> Callable[[int], Floats]:
    if may_repeat:
        rows = np.concatenate([fold.rows for fold in folds])
        if np.bincount(rows).max(initial=0) > 1:
            folds = [_average_repeats(folds, rows)]
    return partial(moments_of, folds, weights, n_entries)


def _average_repeats(folds: list[Staircases], rows: Ints) -> Staircases:
    """One staircase per row. Testing a row again steadies its loss, but it is still one row."""
    distinct, first, times = np.unique(rows, return_index=True, return_counts=True)
    lengths = np.concatenate([np.diff(fold.starts) for fold in folds])
    owner = np.repeat(np.searchsorted(distinct, rows), lengths)
    entries = np.concatenate([fold.entries for fold in folds])
    changes = np.concatenate([fold.changes for fold in folds]) / times[owner]
    order = np.argsort(owner << 32 | entries, kind="stable")
    starts = np.append(0, np.bincount(owner).cumsum())
    counts = np.concatenate([fold.counts for fold in folds])[first]
    return Staircases(distinct, counts, starts, entries[order], changes[order])
