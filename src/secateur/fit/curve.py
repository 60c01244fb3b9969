"""The cross-validated curve of a path, from one tree per fold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TypeAlias

import numpy as np

from secateur.engine.jit.marks import kernel
from secateur.engine.predict import Router
from secateur.engine.target import Target
from secateur.engine.workers import Workers
from secateur.fit.units import mean_and_error
from secateur.model.arrays import Floats, Ints, Records, sums_by
from secateur.model.path import TIE, Curve, PathArrays, least_loss_entry
from secateur.model.tree import Tree
from secateur.settings import Settings

STEP = np.dtype([("node", "i4"), ("entry", "i4"), ("next", "i4"), ("height", "i4")])

ROWS_AT_ONCE = 2048  # whose staircases then stay in the cache


# Given an anchor, the `moments_of` all the held-out rows.
MomentsAt: TypeAlias = Callable[[int], Floats]


def testing_alphas(path: PathArrays) -> Floats:
    """The geometric middle of each entry's range of alpha; infinity for the root."""
    roots = np.sqrt(path.alphas)
    return np.append(roots[:-1] * roots[1:], np.inf)


def with_curve(path: PathArrays, moments: MomentsAt, settings: Settings) -> PathArrays:
    def curve_from(anchor: int) -> tuple[Floats, Floats]:
        all_sums = moments(anchor)
        sums, (weight, squared_weight, _) = all_sums[:-1].copy(), all_sums[-1]
        if weight == 0:
            raise ValueError("cv tests no row that has any weight. Check its test indices.")
        for outward in (sums[anchor + 1 :], sums[: anchor + 1][::-1]):
            np.cumsum(outward, axis=0, out=outward)
        return mean_and_error(sums, weight, squared_weight)

    loss, se = curve_from(-1)
    if not np.isfinite(se).all():
        raise ValueError("The criterion's deviance is not finite for some held-out rows.")
    max_leaves = settings.max_leaves
    first_allowed = 0 if max_leaves is None else int(np.argmax(path.n_leaves <= max_leaves))
    _, paired_se = curve_from(least_loss_entry(loss, first_allowed))
    if settings.is_guided:
        # Its further splits are smoothed, and seldom fit noise. A smaller tree that is within
        # chance of the best is then mostly worse, so only the smallest gets the benefit of doubt.
        paired_se[:-1] = 0.0
    return replace(path, curve=Curve(np.maximum(loss, 0), se, paired_se, first_allowed))


def moments_of(folds: Iterable[Staircases], weights: Floats, n_entries: int, anchor: int) -> Floats:
    """A row per entry as `add_moments` has it, then one with the sums of weights and their squares.

    Those of different rows simply add up.
    """
    sums = np.zeros((n_entries + 1, 3))
    for fold in folds:
        row_weights = weights.take(fold.rows)
        counted = fold.counts * row_weights
        squared = counted * row_weights
        add_moments(fold.starts, fold.entries, fold.changes, counted, squared, anchor, sums)
        sums[-1, 0] += counted.sum()
        sums[-1, 1] += squared.sum()
    return sums


def local_moments(
    folds: list[HeldOut],
    may_repeat: bool,
    units: Ints | None,
    target: Target,
    n_entries: int,
    workers: Workers,
) -> MomentsAt:
    weights, folds = target.scaled_weights, [fold for fold in folds if len(fold.rows)]
    if may_repeat and folds:
        is_retested = np.bincount(np.concatenate([fold.rows for fold in folds])).max() > 1
        if is_retested or units is not None:  # a unit may then lie in several folds
            parts = [part for fold in folds for part in fold.staircases(target)]
            merged, unit_weights = _by_unit(parts, units, weights)
            return partial(moments_of, [merged], unit_weights, n_entries)
    if units is not None and folds:
        pairs = workers.map(
            lambda fold: _by_unit([*fold.staircases(target)], units, weights), folds
        )
        return lambda anchor: reduce(
            np.add, (moments_of([x], w, n_entries, anchor) for x, w in pairs)
        )
    if all(len(fold.rows) <= ROWS_AT_ONCE for fold in folds):
        parts = [part for fold in folds for part in fold.staircases(target)]
        return partial(moments_of, parts, weights, n_entries)

    def moments(anchor: int) -> Floats:
        def of_fold(fold: HeldOut) -> Floats:
            return moments_of(fold.staircases(target), weights, n_entries, anchor)

        return reduce(np.add, workers.each(of_fold, folds))  # in order, whichever thread ends first

    return moments


def _by_unit(
    parts: list[Staircases], units: Ints | None, weights: Floats
) -> tuple[Staircases, Floats]:
    """One staircase for each unit, the weighted mean of its rows'; and the units' weights.

    Testing a row again steadies its loss, but it is still one row.
    """
    rows, counts, entries, changes = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("rows", "counts", "entries", "changes")
    )
    is_own = np.ones(len(rows), bool) if units is None else units[rows] < 0  # as is each copy
    shares = weights[rows] / np.bincount(rows)[rows] * np.where(is_own, 1, counts)
    keys = np.where(is_own, -1 - rows.astype(np.int64), 0 if units is None else units[rows])
    _, first, unit = np.unique(keys, return_index=True, return_inverse=True)
    unit_weights = sums_by(unit, shares)
    heights = np.concatenate([np.diff(part.starts) for part in parts])
    owner = unit.repeat(heights)
    changes *= (shares / unit_weights[unit]).repeat(heights)
    order = np.argsort(owner << 32 | entries, kind="stable")
    starts = np.append(0, np.bincount(owner).cumsum())
    copies = np.where(is_own, counts, 1)[first]
    merged = Staircases(np.arange(len(first)), copies, starts, entries[order], changes[order])
    return merged, unit_weights


# A held-out row's loss along the path is a staircase, with at most one step per node above it.
#
# Sums over rows are built from the steps alone, never from a matrix of rows by entries.


@kernel
def link_steps(
    parent: Ints, first_entry: Ints, n_entries: int, reached: Ints, step_of: Ints, steps: Records
) -> int:
    """Make a step of each node that some row passes, and that is a leaf in some entry.

    A node is a leaf from its `first_entry` until its parent's. `reached` holds each row's leaf, and
    becomes its first step. `step_of` must start as zeros. Gives the number of steps.
    """
    for leaf in reached:
        step_of[leaf] = 1
    for node in range(len(parent) - 1, 0, -1):
        step_of[parent[node]] |= step_of[node]
    root = steps[0]
    root["node"], root["entry"], root["next"], root["height"] = 0, first_entry[0], -1, 1
    step_of[0], n_steps = 0, 1
    for node in range(1, len(parent)):
        above = step_of[parent[node]]
        if step_of[node] and first_entry[node] < first_entry[parent[node]]:
            step = steps[n_steps]
            step["node"], step["entry"], step_of[node] = node, first_entry[node], n_steps
            step["next"], step["height"] = above, steps[above]["height"] + 1
            if first_entry[parent[node]] == n_entries:  # a given split, which no entry prunes
                step["next"], step["height"] = -1, 1
            n_steps += 1
        else:
            step_of[node] = above
    for row in range(len(reached)):
        reached[row] = step_of[reached[row]]
    return n_steps


@kernel
def list_steps(following: Ints, first_steps: Ints, listed: Ints) -> None:
    """Each row's steps in turn, as alpha rises."""
    index = 0
    for step in first_steps:
        while step >= 0:
            listed[index], step = step, following[step]
            index += 1


@kernel
def add_moments(
    starts: Ints,
    entries: Ints,
    changes: Floats,
    weights: Floats,
    squared_weights: Floats,
    anchor: int,
    moments: Floats,
) -> None:
    """Add up differences, outward from `anchor`, of the sums of w d, w² d and w² d².

    d is a row's loss less its loss at the entry `anchor`; with anchor -1, the loss itself. Going
    outward makes d exactly 0 wherever a row's prediction is the anchor's.

    For example, a row loses 1 in entries 0 and 1, and 4 from entry 2 on. Its `entries` are 0 and 2,
    and its `changes` 1 and 3. With the anchor at 2, d is -3, -3, 0, and all that is noted is a
    change of -3 at entry 1. Summing from the anchor toward entry 0 then gives each entry its d.
    """
    for row in range(len(weights)):
        turn = starts[row]
        while turn < starts[row + 1] and entries[turn] <= anchor:
            turn += 1
        for sign, first, stop in ((1, turn, starts[row + 1]), (-1, turn - 1, starts[row] - 1)):
            difference = 0.0
            for step in range(first, stop, sign):
                entry = entries[step] - (sign < 0)
                if entry < 0:
                    break
                change = sign * changes[step]
                moments[entry, 0] += weights[row] * change
                moments[entry, 1] += squared_weights[row] * change
                moments[entry, 2] += squared_weights[row] * change * (2 * difference + change)
                difference += change


@dataclass(frozen=True, eq=False)
class Staircases:
    """For each of some held-out rows, the entries at which its loss changes, and by how much."""

    rows: Ints
    counts: Ints
    starts: Ints
    entries: Ints
    changes: Floats


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A fold's staircases as linked lists. Rows share their upper steps, which saves 90%."""

    rows: Ints
    counts: Ints
    first_steps: Ints  # by row
    heights: Ints
    following: Ints  # by step: the one that replaces it as alpha rises, or -1
    entries: Ints  # the first in which it predicts
    forecasts: Floats
    n_trained: int

    def staircases(self, target: Target) -> Iterator[Staircases]:
        for first in range(0, len(self.rows), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            rows, heights = self.rows[part], self.heights[part]
            starts = np.zeros(len(rows) + 1, np.int64)
            heights.cumsum(out=starts[1:])
            steps = np.empty(starts[-1], np.intp)
            list_steps(self.following, self.first_steps[part], steps)
            owners = rows.astype(np.intp).repeat(heights)
            losses = target.held_out_losses(self.forecasts, self.n_trained, steps, owners)
            changes = losses.copy()
            changes[1:] -= losses[:-1]
            changes[starts[:-1]] = losses[starts[:-1]]
            yield Staircases(rows, self.counts[part], starts, self.entries.take(steps), changes)


def hold_out(
    tree: Tree,
    path: PathArrays,
    alphas: Floats,
    table: Floats,
    target: Target,
    *,
    rows: Ints,
    counts: Ints,
) -> HeldOut:
    """Prune a fold's tree at each of `alphas`, for these rows of the table, each with its count."""
    reached = Router(tree, path.collapse_entry > 0).leaves_of(table, rows)
    first_entry = (alphas * (1 + TIE)).searchsorted(path.alphas).astype(np.int32)
    first_entry = np.append(first_entry, np.int32(len(alphas))).take(path.collapse_entry)
    steps = np.empty(len(first_entry), STEP)
    steps = steps[
        : link_steps(
            tree.parent, first_entry, len(alphas), reached, np.zeros_like(first_entry), steps
        )
    ]
    n_trained = int(tree.count[0])
    return HeldOut(
        rows,
        counts,
        reached,
        steps["height"].take(reached),
        steps["next"].copy(),
        steps["entry"].copy(),
        target.forecasts(tree.value.take(steps["node"], axis=0), n_trained),
        n_trained,
    )
