"""Estimating a tree's nodes again, on rows that played no part in choosing its splits."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from secateur.engine.grow.structure import estimate_subtree
from secateur.engine.predict import Router
from secateur.engine.target import Membership, Sample
from secateur.fit.dataset import Problem
from secateur.model.arrays import Ints
from secateur.model.fitted import BeforeRefit, FollowUp, Model


def refitted(model: Model, problem: Problem) -> Model:
    tree, sample, target = model.tree, Sample.of(problem.counts), problem.target(problem.counts)
    rows = target.row_order(sample)
    leaves = Router(tree, model.is_split).leaves(problem.table)[rows].astype(np.intp)
    value, loss, entries = estimate_subtree(model, target, sample, rows, leaves, problem.directions)
    members = Membership(tree.parent, rows, leaves, entries, sample, target)
    with np.errstate(all="ignore"):  # most nodes of the grown tree have no rows
        figures = target.describe(sample, members, value, loss)

    scaled_total = members.weight[0] / target.weights.max()
    risk = np.ldexp(figures.risk / scaled_total, target.exponent - model.path.exponent)
    is_kept = np.isin(np.arange(len(entries)), model.nodes)
    is_reached = (entries > 0)[:, None]
    fresh = replace(
        tree,
        count=np.where(is_kept, members.count, tree.count),
        weight=np.where(is_kept, members.weight, tree.weight),
        effective_count=np.where(is_kept, members.effective_count, tree.effective_count),
        value=np.where(is_reached, figures.value, tree.value),
        totals=np.where(is_reached, figures.totals, 0.0),
        risk=np.where(is_kept, np.where(is_reached[:, 0], risk, 0.0), tree.risk),
    )
    fresh = problem.with_dispersion(fresh, model.is_split, target)
    before = model.before_refit or BeforeRefit(tree.weight, tree.value, tree.totals[0], tree.risk)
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
        before_refit=before,
        n_copies=problem.n_copies,
    )


def _follow_up(model: Model, problem: Problem, entries: Ints) -> FollowUp | None:
    fresh, old = problem.follow_up(model.tree, problem.counts), model.follow_up
    if fresh is None or old is None:
        return None
    kept = [model.follow_up_records(leaf) for leaf in model.leaves if not entries[leaf]]
    parts = zip(vars(fresh).values(), vars(old).values(), strict=True)
    return FollowUp.of(*(np.concatenate([new, *(was[r] for r in kept)]) for new, was in parts))
