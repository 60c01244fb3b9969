"""Changing a model with no new growth: pruning it, or refitting it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from secateur.engine.grow.structure import describe_nodes, estimate_nodes
from secateur.engine.predict import Router
from secateur.engine.prune import chosen_subtree, without_branches
from secateur.engine.target import Sample
from secateur.fit.bands import leaf_ranks, with_bands
from secateur.fit.dataset import Dataset
from secateur.model.fitted import BeforeRefit, FollowUp, Model
from secateur.model.tree import FIGURES
from secateur.settings import Settings, check_count, check_option, is_amount, is_whole


def prune_model(
    model: Model,
    *,
    alpha: float | None = None,
    rule: str | None = None,
    leaves: int | None = None,
    nodes: Any = None,
) -> Model:
    """Another subtree, with the settings that would choose it if there are any."""
    if model.bands is not None:
        pruned = prune_model(
            replace(model, bands=None), alpha=alpha, rule=rule, leaves=leaves, nodes=nodes
        )
        return with_bands(pruned, min(int(model.bands.max()), len(leaf_ranks(pruned)[0])))
    model = replace(model, task=model.task.without_bound())
    if model.before_refit:
        raise ValueError("These leaves were refitted. Prune the original, then refit_leaves.")
    if sum(way is not None for way in (alpha, rule, leaves, nodes)) != 1:
        raise ValueError("prune needs exactly one of alpha, rule, leaves and nodes.")
    if nodes is not None:
        return _marked_by_hand(_without_nodes(model, nodes))
    settings = _sized(model, alpha, rule, leaves)
    if model.path.is_partial:
        settings = _within_path(model, settings)
    subtree = chosen_subtree(replace(model, settings=settings))
    budget = model.settings.max_leaves
    if settings.is_guided:  # its budget alone made the grown tree, so the settings keep that
        subtree = replace(subtree, settings=settings._replace(max_leaves=budget))
        if leaves is not None:
            return _marked_by_hand(subtree)
    if settings.search == "lookahead" and budget:
        # The budget made the grown tree, so a fit with another size would grow another tree.
        settings = settings._replace(max_leaves=min(settings.max_leaves or budget, budget))
        return _marked_by_hand(replace(subtree, settings=settings))
    return replace(subtree, origin="fitted") if subtree.origin == "pruned by hand" else subtree


def _sized(model: Model, alpha: float | None, rule: str | None, leaves: int | None) -> Settings:
    settings, curve = model.settings, model.path.curve
    if leaves is not None:
        check_count("leaves", leaves)
        return settings._replace(alpha=0.0, max_leaves=leaves)
    if rule is not None:
        check_option("rule", rule)
        if curve is None:
            raise ValueError("prune(rule=...) needs cross-validation. Fit with alpha='cv'.")
        limit = int(model.path.n_leaves[curve.first_allowed]) if curve.first_allowed else None
        return settings._replace(alpha="cv", rule=rule, max_leaves=limit)
    if not is_amount(alpha):
        raise ValueError(f"alpha must be a number of 0 or more, not {alpha!r}.")
    return settings._replace(alpha=alpha, max_leaves=None)


def _within_path(model: Model, settings: Settings) -> Settings:
    path, largest = model.path, int(model.path.n_leaves[0])
    if settings.max_leaves is not None and settings.max_leaves <= largest:
        return settings
    if settings.max_leaves is None and (
        settings.is_validated or path.in_path_units(float(settings.alpha or 0)) >= path.alphas[0]
    ):
        return settings._replace(max_leaves=largest)
    raise ValueError(
        f"This tree was grown only as far as max_leaves needed: to {largest:,} leaves, at alpha "
        f"{path.in_user_units(path.alphas[0]):.4g}. For more, refit with a larger max_leaves."
    )


def _marked_by_hand(model: Model) -> Model:
    return model if model.origin == "copied" else replace(model, origin="pruned by hand")


def _without_nodes(model: Model, nodes: Any) -> Model:
    listed = list(nodes) if np.ndim(nodes) or isinstance(nodes, set) else [nodes]
    for node in listed:
        if not is_whole(node, 0) or node not in model.nodes:
            raise ValueError(f"nodes names {node!r}, which is not in the tree. See to_text().")
        if model.path.is_given[node]:
            raise ValueError(
                f"The split of node {node} was given, and pruning never removes it. "
                "Take it out of start."
            )
    return model.with_splits(without_branches(model.tree, model.is_split, np.array(listed, int)))


def refit_model(model: Model, data: Dataset) -> Model:
    """The same subtree, with its nodes estimated on these rows."""
    tree, structure = model.tree, model.structure
    sample, target, directions = Sample.of(data.rows.counts), data.target(), data.schema.directions
    leaves = Router(structure).leaves(data.table)
    grown, nodes = estimate_nodes(structure, target, sample, leaves, directions=directions)
    with np.errstate(all="ignore"):  # some nodes may have no rows
        fresh = describe_nodes(grown, target, sample)
    is_reached = fresh.count > 0
    unreached = sorted(set(nodes[~is_reached].tolist()) & set(model.leaves.tolist()))
    if unreached and directions.any():
        raise ValueError(
            f"No row reaches leaf {unreached[0]}, and its old "
            "value might break monotonic_cst. Give more rows, or prune the tree first."
        )
    risk = np.ldexp(fresh.risk, target.exponent - model.path.exponent)
    fresh = replace(
        fresh,
        value=np.where(is_reached[:, None], fresh.value, tree.value[nodes]),
        totals=np.where(is_reached[:, None], fresh.totals, 0.0),
        risk=np.where(is_reached, risk, 0.0),
    )
    figures = {name: getattr(tree, name).copy() for name in FIGURES}
    figures["totals"] = np.zeros((len(tree.nodes), fresh.totals.shape[1]))
    for name, by_node in figures.items():
        by_node[nodes] = getattr(fresh, name)
    before = model.before_refit or BeforeRefit(tree.weight, tree.value, tree.totals[0], tree.risk)
    return replace(
        model,
        tree=data.with_dispersion(replace(tree, **figures), model.is_split, target),
        task=model.task.without_bound(),
        follow_up=_follow_up(model, data, unreached),
        before_refit=before,
        n_copies=data.n_copies,
    )


def _follow_up(model: Model, data: Dataset, unreached: list[int]) -> FollowUp | None:
    fresh = data.task.follow_up(model.tree, data.table, data.rows, data.rows.counts)
    if fresh is None or model.follow_up is None:
        return None
    kept = [model.follow_up_records(leaf) for leaf in unreached]
    parts = zip(vars(fresh).values(), vars(model.follow_up).values(), strict=True)
    return FollowUp.of(*(np.concatenate([new, *(old[at] for at in kept)]) for new, old in parts))
