"""Estimating a tree's nodes again, on rows that played no part in choosing its splits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from secateur.engine.kernels.grow import estimate_node
from secateur.engine.routing import Router
from secateur.engine.sample import Sample
from secateur.engine.targets import Membership, Target
from secateur.estimators.fitting import Problem
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import BeforeRefit, Model
from secateur.model.follow_up import FollowUp
from secateur.model.tree import BY_BLANK


def refitted(model: Model, problem: Problem) -> Model:
    tree, sample, target = model.tree, Sample.of(problem.counts), problem.target(problem.counts)
    rows = target.row_order(sample)
    leaves = Router(tree, model.is_split).leaves(problem.table)[rows].astype(np.intp)
    value, loss, entries = _estimate(model, target, sample, rows, leaves, problem.directions)
    members = Membership(tree.parent, rows, leaves, entries, sample, target)
    with np.errstate(all="ignore"):  # most nodes of the grown tree have no rows
        figures = target.describe(sample, members, value, loss)

    is_kept = np.isin(np.arange(len(entries)), model.nodes)
    is_reached = (entries > 0)[:, None]
    fresh = replace(
        tree,
        count=np.where(is_kept, members.count, tree.count),
        weight=np.where(is_kept, members.weight, tree.weight),
        effective_count=np.where(is_kept, members.effective_count, tree.effective_count),
        value=np.where(is_reached, figures.value, tree.value),
        totals=np.where(is_reached, figures.totals, 0.0),
    )
    if problem.directions.any() and not is_reached[model.leaves].all():
        raise ValueError(
            f"No row reaches leaf {model.leaves[is_reached[model.leaves].argmin()]}, and its old "
            "value might break monotonic_cst. Give more rows, or prune the tree first."
        )
    return replace(
        model,
        tree=fresh,
        outcome=model.outcome.without_bound(),
        follow_up=_follow_up(model, problem, entries),
        before_refit=model.before_refit or BeforeRefit(tree.weight, tree.value),
    )


def _estimate(
    model: Model, target: Target, sample: Sample, rows: Ints, leaves: Ints, directions: Ints
) -> tuple[Floats, Floats, Ints]:
    """Each node's value, loss and number of entries, within bounds as in growth."""
    tree, criterion = model.tree, target.criterion(sample, is_plain=False)
    places = {int(leaf): np.flatnonzero(leaves == leaf) for leaf in model.leaves}
    for node in model.nodes[model.is_split[model.nodes]][::-1].tolist():
        left = int(tree.nodes["left"][node])
        places[node] = np.sort(np.append(places[left], places[left + 1]))

    value, loss = np.zeros(len(tree.nodes)), np.zeros(len(tree.nodes))
    entries, bounds = np.zeros(len(tree.nodes), np.int64), {0: (-np.inf, np.inf)}
    for node in (node for node in model.nodes.tolist() if len(places[node])):
        lowest, highest = bounds[node]
        value[node], loss[node], _ = estimate_node(criterion, rows[places[node]], lowest, highest)
        entries[node] = len(places[node])
        if not model.is_split[node]:
            continue
        left, split = int(tree.nodes["left"][node]), tree.splits[tree.nodes["split"][node]]
        bounds[left] = bounds[left + 1] = (lowest, highest)
        direction, sides = directions[split["column"]], (places[left], places[left + 1])
        if direction and split["test"] != BY_BLANK and all(map(len, sides)):
            middle = sum(estimate_node(criterion, rows[s], lowest, highest)[0] / 2 for s in sides)
            bounds[left], bounds[left + 1] = ((lowest, middle), (middle, highest))[::direction]
    return value, loss, entries


def _follow_up(model: Model, problem: Problem, entries: Ints) -> FollowUp | None:
    fresh, old = problem.follow_up(model.tree, problem.counts), model.follow_up
    if fresh is None or old is None:
        return None
    kept = [model.follow_up_records(leaf) for leaf in model.leaves if not entries[leaf]]
    parts = zip(vars(fresh).values(), vars(old).values(), strict=True)
    return FollowUp.of(*(np.concatenate([new, *(was[r] for r in kept)]) for new, was in parts))
