"""Making the user's own splits at the top of a tree, before any growth.

All the rows must suit them, or the fit is refused. A fold or a resample does its best: it drops a
split that leaves a side empty, and goes on with the splits on the other side.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.engine.grow.grower import Grower, new_output, written_part
from secateur.engine.grow.nodes import child_bounds, divide_given, estimate_node
from secateur.engine.grow.structure import PartialTree
from secateur.engine.predict import Router
from secateur.engine.split.state import GROWN, SPLIT_TIE, Output
from secateur.model.arrays import Bools, Floats, Ints, Records
from secateur.model.tree import BY_CUT, BY_MISSING, LEFT, RIGHT, UNDECIDED

_SIDE_NAMES = "left", "right"


@dataclass(frozen=True, eq=False)
class Given:
    """A `Split`, in the model's encoding."""

    name: str  # for messages: its place in the start tree, and its column
    column: int | None  # None if it only bars columns
    split: Records | None  # one SPLIT record; None if the column's best is to be searched
    categories: Ints
    missing_side: int
    is_learned: bool  # it came from a fitted tree
    barred: int  # the row of `Start.barred` that holds beneath it
    left: Given | None
    right: Given | None


@dataclass(frozen=True, eq=False)
class Start:
    root: Given | None
    barred: Bools
    is_strict: bool = True
    has_min_leaf: bool = False  # the user's own; the automatic size is only for searched splits


@dataclass(eq=False)
class Placed:
    """A node of the start tree, with its rows."""

    job: Records  # one PENDING record
    made: Output | None = None  # its split, unless it is a leaf
    children: tuple[Placed, ...] = ()

    def leaves(self) -> list[Placed]:
        return [leaf for child in self.children for leaf in child.leaves()] or [self]


def place_start(grower: Grower, start: Start) -> Placed:
    """Make the given splits, which become the grower's first pieces."""

    def place(given: Given | None, job: Records) -> Placed:
        if given is None:
            return Placed(job)
        above = job.copy()
        job["barred"] = given.barred
        if given.column is None:
            return Placed(job)
        try:
            children = _make_split(grower, given, job, start)
        except _CannotSplit as refusal:
            if start.is_strict:
                raise ValueError(f"{given.name} {refusal}") from None
            return place({LEFT: given.left, RIGHT: given.right}.get(refusal.side_with_rows), job)
        made = grower.pieces[-1]
        made.nodes["is_given"] = True
        return Placed(
            above, made, (place(given.left, children[1:]), place(given.right, children[:1]))
        )

    return place(start.root, grower.root())


def repeat_start(grower: Grower, start: Placed) -> Placed:
    """Make the splits that were placed on other rows, all of which are among the grower's."""

    def place(placed: Placed, job: Records) -> Placed:
        job["barred"] = placed.job["barred"]
        if placed.made is None:
            return Placed(job)
        made, node = placed.made, _NodeRows(grower, job)
        sides = stated_sides(made.splits, made.categories, grower.columns.table, node.rows)
        sides[sides == UNDECIDED] = made.nodes["heavier_side"][0]
        right, left = _divide(grower, node, made.splits, made.categories, sides)[:, None]
        piece = grower.pieces[-1]
        return Placed(
            job, piece, (place(placed.children[0], left), place(placed.children[1], right))
        )

    return place(start, grower.root())


class _CannotSplit(Exception):
    def __init__(self, problem: str, side_with_rows: int = UNDECIDED) -> None:
        super().__init__(problem)
        self.side_with_rows = side_with_rows


def _make_split(grower: Grower, given: Given, job: Records, start: Start) -> Records:
    """Gives the right child and then the left."""
    if job["depth"][0] >= grower.params.max_depth and start.is_strict:
        raise _CannotSplit("is deeper than max_depth allows. Raise that, or drop the split.")
    if given.split is not None:
        return _make_stated_split(grower, given, given.split.copy(), job, start)
    forced = job.copy()
    forced["column"], forced["missing_side"] = given.column, given.missing_side
    children = grower.grow_some(forced, cells=0)
    if not len(children):
        grower.pieces.pop()
        raise _CannotSplit(
            "finds no split that the limits, any constraint and the level guard allow. "
            "Give it a cut or levels, or drop it."
        )
    return children


def _make_stated_split(
    grower: Grower, given: Given, split: Records, job: Records, start: Start
) -> Records:
    node = _NodeRows(grower, job)
    categories, column = given.categories, int(split["column"][0])
    if given.is_learned and grower.params.uses_surrogates and len(categories):
        # As in the tree that it came from, surrogates place a level that the node never saw.
        is_seen = np.isin(categories // 2, grower.columns.table[node.rows, column])
        categories = categories[is_seen | (categories % 2 == LEFT)]
        split["categories_stop"] = len(categories)
    sides = stated_sides(split, categories, grower.columns.table, node.rows)
    is_undecided = sides == UNDECIDED
    direction = _direction(grower, split)
    if split["test"][0] == BY_CUT and start.is_strict:
        # A cut beyond all the values is a slip, though blanks could fill the empty side.
        values_sides = sides[~np.isnan(grower.columns.table[node.rows, column])]
        _check_both_sides(values_sides, "values")
    if is_undecided.any() and not grower.params.uses_surrogates:
        options = [np.where(is_undecided, side, sides) for side in (LEFT, RIGHT)]
        split["missing_side"] = side = node.better_of(options, direction)
        sides = options[side]
    _check_both_sides(sides, "rows")
    if start.is_strict and node.is_reversed(sides, direction):
        raise _CannotSplit(
            f"goes against monotonic_cst, by which the prediction can only "
            f"{'rise' if direction > 0 else 'fall'} with that column. For two classes, that is the "
            "probability of the later one in sorted order. Change the split or the constraint."
        )

    if start.is_strict:  # no one reads a fold's gains
        split["gain"] = max(node.gain(sides), 0.0)
    children = _divide(grower, node, split, categories, sides)
    for name, child in zip(_SIDE_NAMES, children[::-1], strict=True) if start.is_strict else ():
        rows = grower.training.rows[child["start"] : child["stop"]]
        if shortfall := node.shortfall(rows, start.has_min_leaf):
            raise _CannotSplit(f"has on its {name} {shortfall}. Change it, or lower that.")
    return children


def _direction(grower: Grower, split: Records) -> int:
    direction = int(grower.columns.column_info["direction"][split["column"][0]])
    return 0 if split["test"][0] == BY_MISSING else direction


def _divide(
    grower: Grower, node: _NodeRows, split: Records, categories: Ints, sides: Ints
) -> Records:
    """Add the split to the grower's pieces. Gives the right child and then the left."""
    output, work = new_output(grower.columns.layout, grower.params, 1), grower.idle[-1][1]
    output.nodes[0], output.splits[0] = np.zeros(1, GROWN)[0], split[0]
    output.categories[: len(categories)] = categories
    output.filled[:] = 1, 1, len(categories), 0
    for name in ("start", "stop", "depth"):
        output.nodes[name] = node.job[name]
    output.nodes["value"], output.nodes["loss"] = node.estimate(node.rows)
    work.sides[: len(sides)], children = sides, node.job.repeat(2)
    divide_given(grower.training, work, children, output, grower.params.uses_surrogates or None)
    grower.pieces.append(written_part(output))
    if direction := _direction(grower, split):
        rows = [grower.training.rows[child["start"] : child["stop"]] for child in children[::-1]]
        left_value, right_value = (node.estimate(side_rows)[0] for side_rows in rows)
        bounds = child_bounds(direction, *node.bounds, left_value, right_value)
        right, left = children
        left["lowest"], left["highest"], right["lowest"], right["highest"] = bounds
    return children


def _check_both_sides(sides: Ints, what: str) -> None:
    for side in (LEFT, RIGHT):
        if not (sides == side).any():
            problem = f"sends none of its {len(sides):,} {what} {_SIDE_NAMES[side]}."
            raise _CannotSplit(f"{problem} Change or drop it.", side_with_rows=1 - side)


def stated_sides(split: Records, categories: Ints, table: Floats, rows: Ints) -> Ints:
    """Where one split sends each of these rows: LEFT, RIGHT or UNDECIDED."""
    values, stump = table[rows, split["column"][0]][:, None], split.copy()
    stump["column"] = 0

    def sides_if(heavier_side: int) -> Ints:
        tree = PartialTree()
        tree.split(0, stump, categories, heavier_side)
        return Router(tree.structure).leaves(values) - 1

    sides = sides_if(LEFT)
    if split["test"][0] == BY_CUT and not np.isnan(values).any():
        return sides
    return np.where(sides == sides_if(RIGHT), sides, UNDECIDED)


class _NodeRows:
    """Judges ways to divide one node's rows, as the search would."""

    def __init__(self, grower: Grower, job: Records) -> None:
        scratch = grower.take_scratch()
        grower.idle.append(scratch)  # no other thread has started yet
        self._training, self._params, self._criterion = grower.training, grower.params, scratch[0]
        self.job = job
        self.rows = grower.training.rows[job["start"][0] : job["stop"][0]].copy()
        self.bounds = float(job["lowest"][0]), float(job["highest"][0])

    def estimate(self, rows: Ints) -> tuple[float, float]:
        return estimate_node(self._criterion, rows, *self.bounds)[:2]

    def gain(self, sides: Ints) -> float:
        (_, whole), (_, left), (_, right) = self._scored(sides, self.bounds)
        return whole - left - right

    def is_reversed(self, sides: Ints, direction: int) -> bool:
        if not direction:
            return False
        (_, whole), (low, left), (high, right) = self._scored(sides, (-np.inf, np.inf))
        return (high - low) * direction < 0 and whole - left - right > SPLIT_TIE * whole

    def shortfall(self, rows: Ints, has_min_leaf: bool) -> str:
        training, params = self._training, self._params
        n_rows = training.counts[rows].sum() if len(training.counts) else len(rows)
        if has_min_leaf and n_rows < params.min_leaf:
            return f"only {n_rows:,} of the {params.min_leaf:,} rows that min_samples_leaf asks for"
        if params.min_events and (n_events := training.events[rows].sum()) < params.min_events:
            return f"only {n_events:g} of the {params.min_events:g} events that min_events asks for"
        return ""

    def better_of(self, options: list[Ints], direction: int) -> int:
        """The side for missing values: one that breaks no limit, then by gain, then the right."""
        ranks = []
        for sides in options:
            parts = [self.rows[sides == side] for side in (LEFT, RIGHT)]
            if not all(map(len, parts)):
                ranks.append((0, 0.0))
                continue
            is_short = any(self.shortfall(part, has_min_leaf=True) for part in parts)
            ranks.append(
                (1 if is_short or self.is_reversed(sides, direction) else 2, self.gain(sides))
            )
        rank, gain = ranks[RIGHT]
        return (
            LEFT if ranks[LEFT] > (rank, gain + SPLIT_TIE * self.estimate(self.rows)[1]) else RIGHT
        )

    def _scored(self, sides: Ints, bounds: tuple[float, float]) -> list[tuple[float, float]]:
        """The value and loss of the rows that have a side, and of each side, with no prior."""
        criterion: Any = self._criterion
        if hasattr(criterion, "prior_weight"):
            criterion = criterion._replace(prior_weight=0.0)
        parts = sides != UNDECIDED, sides == LEFT, sides == RIGHT
        return [estimate_node(criterion, self.rows[part], *bounds)[:2] for part in parts]
