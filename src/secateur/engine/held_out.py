"""What a fold's tree loses on each of its held-out rows, all along the path."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from secateur.engine.kernels.staircases import STEP, link_steps, list_steps
from secateur.engine.routing import Router
from secateur.engine.targets import Target
from secateur.model.arrays import Floats, Ints
from secateur.model.path import TIE, PathArrays
from secateur.model.tree import Tree

ROWS_AT_ONCE = 2048  # whose staircases then stay in the cache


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
    """A fold's staircases, folded up. Rows share their upper steps, so this is a tenth the size."""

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
    rows: Ints,
    counts: Ints,
) -> HeldOut:
    """Prune a fold's tree at each of `alphas`, for these rows of the table, each with its count."""
    reached = Router(tree, path.collapse_entry > 0).leaves_of(table, rows)
    first_entry = (alphas * (1 + TIE)).searchsorted(path.alphas).astype(np.int32)
    first_entry = first_entry.take(path.collapse_entry)
    steps = np.empty(len(first_entry), STEP)
    steps = steps[
        : link_steps(tree.parent, first_entry, reached, np.zeros_like(first_entry), steps)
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
