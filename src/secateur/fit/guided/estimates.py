"""A guided tree's nodes. Their rows and losses are real, and their values lean on the teacher."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from secateur.engine.grow.nodes import child_bounds
from secateur.engine.grow.structure import Grown, estimate_nodes
from secateur.engine.predict import Router
from secateur.engine.presort.columns import SortedColumns
from secateur.engine.split.state import SPLIT_TIE
from secateur.engine.target import Sample
from secateur.engine.tree_sums import add_children_to_parents
from secateur.fit.guided.responses import Response
from secateur.model.arrays import Floats, Ints, sums_by
from secateur.model.tree import BY_MISSING, LEFT, RIGHT, Structure

# In a node's value the teacher weighs as much as so many rows, or as those that hold so many events
# if that is more.
_TEACHER_ROWS, _TEACHER_EVENTS = 30, 7


@dataclass(frozen=True, eq=False)
class Smoothed:
    """A sample's rows and then synthetic ones, with the teacher's prediction for each."""

    table: Floats
    sources: Ints  # the row of the user's table that each began as
    n_real: int
    means: Floats  # these and the weights are as the criterion sees them
    weights: Floats


def estimate_on_real_rows(
    structure: Structure,
    response: Response,
    sample: Sample,
    smoothed: Smoothed,
    columns: SortedColumns,
) -> Grown:
    rows, reached = sample.rows, Router(structure).leaves(smoothed.table)
    leaves, weights = np.zeros(len(columns.table), np.intp), np.zeros(len(columns.table))
    leaves[rows] = reached[: len(rows)]
    grown, order = estimate_nodes(structure, response.target, sample, leaves)
    nodes, reached = grown.nodes, np.argsort(order)[reached]

    def by_node(means: Floats, weights: Floats) -> tuple[Floats, Floats]:
        parts = np.column_stack([means * weights[:, None], weights])
        sums = sums_by(reached[: len(parts)], parts, len(nodes))
        add_children_to_parents(grown.parent, sums)
        return sums[:, :-1] / sums[:, -1:], sums[:, -1:]

    observed, weights[rows] = response.in_criterion(
        response.observed(rows), sample.counted(response.weights)[rows]
    )
    own, weight = by_node(observed, weights[rows])
    taught, _ = by_node(smoothed.means, smoothed.weights)
    one_event = response.one_case(sample) / response.variance(own[0]).sum()
    teacher_weight = max(_TEACHER_ROWS * weight[0, 0] / sample.size, _TEACHER_EVENTS * one_event)
    leaning = teacher_weight / (teacher_weight + weight)
    leaning[0] = 0.0  # a tree of no splits is the plain mean, however it was searched for
    if own.shape[1] == 1:
        own = nodes["value"][:, None]  # the same, but that a rate is already shrunk
    values = own + leaning * (taught - own)
    _keep_constraints(grown, values[:, 0], columns.column_info["direction"])

    for node, value in zip(nodes, values, strict=True):
        own_rows = grown.rows[node["start"] : node["stop"]]
        node["value"], node["loss"] = value[0], weights[own_rows] @ response.losses(own_rows, value)
    grown.note_gains()
    _note_heavier_sides(grown, grown.members(response.target, sample).weight)
    return replace(grown, class_shares=values if values.shape[1] > 1 else None)


def _keep_constraints(grown: Grown, values: Floats, directions: Ints) -> None:
    """Clip the values from the top down, as growth does."""
    bounds: dict[int, tuple[float, float]] = {0: (-np.inf, np.inf)}
    for node in np.flatnonzero(grown.nodes["split"] >= 0).tolist() if directions.any() else ():
        children = np.flatnonzero(grown.parent == node)
        split, both = grown.splits[grown.nodes["split"][node]], (*bounds[node], *bounds[node])
        values[children] = np.clip(values[children], *bounds[node])
        if directions[split["column"]] and split["test"] != BY_MISSING:
            both = child_bounds(directions[split["column"]], *bounds[node], *values[children])
        for child, own in zip(children.tolist(), (both[:2], both[2:]), strict=True):
            bounds[child], values[child] = own, np.clip(values[child], *own)


def _note_heavier_sides(grown: Grown, weight: Floats) -> None:
    """Each real row was placed by its value, so none of them moves."""
    inner = np.flatnonzero(grown.nodes["split"] >= 0)
    is_right = weight[inner] - weight[inner + 1] > weight[inner + 1] * (1 + SPLIT_TIE)
    grown.nodes["heavier_side"][inner] = np.where(is_right, RIGHT, LEFT)
