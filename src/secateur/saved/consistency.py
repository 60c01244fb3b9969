"""Checks that a model from a file is one that `fit` could have made.

Kernels check no bounds, so every index that they will follow is checked here first.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from secateur.model.arrays import Ints, Records
from secateur.model.fitted import Model
from secateur.model.schema import Schema
from secateur.model.spellings import category_text
from secateur.model.tree import BY_CUT, BY_MISSING, BY_ORDER, BY_SUBSET, LEFT, RIGHT, UNDECIDED
from secateur.tasks.classification import Classification
from secateur.tasks.survival import Survival


def check_tree(nodes: Records, splits: Records, categories: Ints, schema: Schema) -> Ints:
    """Gives each node's parent."""
    _check_schema(schema)
    inner = np.flatnonzero(nodes["left"])
    left = nodes["left"][inner]
    _require(
        len(nodes) % 2 and np.array_equal(np.sort(left), np.arange(1, len(nodes), 2)),
        "its nodes do not each have one parent",
    )
    _require(left > inner, "its nodes form a cycle")
    split_nodes = nodes[inner]
    first = split_nodes["split"].astype(np.int64) - split_nodes["n_runner_ups"]
    last = split_nodes["split"].astype(np.int64) + split_nodes["n_surrogates"]
    _require((nodes["n_runner_ups"] >= 0) & (nodes["n_surrogates"] >= 0), "a count is negative")
    _require((first >= 0) & (last < len(splits)), "a node's split is out of range")
    _require((last - first + 1).sum() == len(splits), "nodes share their splits")
    _require(np.isin(nodes["heavier_side"], (LEFT, RIGHT)), "a node's side is unknown")
    _check_splits(splits, categories, schema)
    parent = np.full(len(nodes), -1, np.int32)
    parent[left] = parent[left + 1] = inner
    return parent


def _check_schema(schema: Schema) -> None:
    _require(0 < len(set(schema.names)) == len(schema.names), "its columns lack distinct names")
    for column in schema.columns:
        n_distinct = len({category_text(category) for category in column.categories})
        _require(
            n_distinct == (len(column.categories) if column.has_categories else 0),
            "a level is out of place",
        )


def _check_splits(splits: Records, categories: Ints, schema: Schema) -> None:
    column, test = splits["column"], splits["test"]
    _require((column >= 0) & (column < len(schema.columns)), "a split's column is out of range")
    kinds = np.array([c.kind for c in schema.columns])[column]
    usual = np.select([kinds == "category", kinds == "ordered"], [BY_SUBSET, BY_ORDER], BY_CUT)
    # Users may give these.
    is_free = (test == BY_MISSING) | ((kinds == "ordered") & (test == BY_SUBSET))
    _require((test == usual) | is_free, "a split does not suit its column")
    _require(np.isin(splits["low_side"], (LEFT, RIGHT)), "a split's side is unknown")
    _require(np.isin(splits["missing_side"], (LEFT, RIGHT, UNDECIDED)), "a split's side is unknown")
    sizes = splits["categories_stop"] - splits["categories_start"]
    _require(
        np.array_equal(splits["categories_stop"], sizes.cumsum())
        and sizes.sum() == len(categories),
        "a split's levels are out of range",
    )
    _require(np.where(test == BY_SUBSET, sizes > 0, sizes == 0), "a split lacks its levels")
    _require(sizes <= len(categories), "a split's levels are out of range")
    owner = np.repeat(np.arange(len(splits)), sizes)
    n_categories = np.array([len(c.categories) for c in schema.columns])[column[owner]]
    _require((categories >= 0) & (categories >> 1 < n_categories), "a level is out of range")
    _require((np.diff(categories >> 1) > 0) | (np.diff(owner) > 0), "levels are out of order")


def check_model(model: Model, n_kept: int) -> None:
    tree, is_split = model.tree, model.is_split
    by_node = (tree.count, tree.weight, tree.effective_count, tree.risk, model.path.collapse_entry)
    _require(all(len(part) == len(tree.nodes) for part in by_node), "its arrays differ in length")
    _require(tree.count[0] > 0 and tree.weight[0] > 0 and tree.weight.min() >= 0, "it has no rows")
    if tree.dispersion is not None:
        _require(len(tree.dispersion) == len(tree.nodes), "its arrays differ in length")
    if before := model.before_refit:
        _require(len(before.risk) == len(tree.risk), "its arrays differ in length")
        shapes = before.weight.shape, before.value.shape
        _require(
            shapes == (tree.weight.shape, tree.value.shape)
            and (model.task.classes is None or before.root_totals.shape == tree.totals[0].shape),
            "its arrays differ in length",
        )
    _require(len(model.n_missing) == len(model.schema.columns), "its arrays differ in length")
    _require(is_split.sum() == n_kept and (is_split <= tree.is_split).all(), "a kept split is none")
    _require(is_split[1:] <= is_split[tree.parent[1:]], "a kept split is under a leaf")
    _check_path(model)
    _require(model.path.is_given <= is_split, "a given split is pruned")
    if model.bands is not None:
        _require(len(model.bands) == len(tree.nodes), "its arrays differ in length")
        numbers = np.unique(model.bands[model.leaves])
        _require(
            np.array_equal(numbers, np.arange(1, len(numbers) + 1)), "its bands are out of place"
        )
    _check_outcome(model)


def _check_path(model: Model) -> None:
    tree, path = model.tree, model.path
    n_entries, entry = len(path.alphas), path.collapse_entry
    by_entry = [path.n_leaves, path.risks]
    if path.curve:
        by_entry += [path.curve.loss, path.curve.se, path.curve.paired_se]
        _require(0 <= path.curve.first_allowed < n_entries, "its curve is out of range")
    _require(all(len(part) == n_entries for part in by_entry), "its path's arrays differ in length")
    _require(not path.curve or min(part.min() for part in by_entry[2:]) >= 0, "a loss is negative")
    _require(n_entries and path.alphas[0] >= 0, "its path starts below 0")
    _require(path.alphas[1:] > path.alphas[:-1], "its alphas do not rise")
    _require((entry >= 0) & (entry <= n_entries) & (tree.is_split | (entry == 0)), "a bad entry")
    _require(entry[1:] <= entry[tree.parent[1:]], "a node outlasts its parent")
    _require(np.diff(entry[tree.parent[1::2]]) <= 0, "its nodes are out of order")
    n_leaves = 1 + len(entry) - np.bincount(entry, minlength=n_entries).cumsum()[:n_entries]
    _require(np.array_equal(n_leaves, path.n_leaves), "its path's sizes are not its tree's")
    _require(np.diff(n_leaves) < 0, "its path repeats a tree")


def _check_outcome(model: Model) -> None:
    task, tree, follow_up = model.task, model.tree, model.follow_up
    n_classes = 0 if task.classes is None else len(task.classes)
    has_classes = isinstance(task, Classification)
    _require(
        bool(n_classes) == (task.classes is not None) == has_classes,
        "its classes are out of place",
    )
    _require(
        task.fits_widths(tree.value.shape[1], tree.totals.shape[1]),
        "its values do not suit its task",
    )
    if n_classes:
        _require((tree.value >= 0) & (tree.value <= 1), "a probability is out of range")
    if task.costs is not None:
        _require(task.costs.shape == (n_classes, n_classes), "its costs do not suit its classes")
    if task.operating_point:
        is_valid = n_classes == 2 and task.operating_point.positive in (0, 1)
        _require(is_valid, "its threshold does not suit its classes")
    _require((follow_up is not None) == isinstance(task, Survival), "its times are out of place")
    if follow_up:
        lengths = {len(part) for part in vars(follow_up).values()}
        _require(len(lengths) == 1, "its survival arrays differ in length")
        leaves = np.flatnonzero(~tree.is_split)
        _require(
            len(follow_up.leaves) and np.isin(follow_up.leaves, leaves).all(), "a time has no leaf"
        )
        is_counted = (follow_up.exits > 0) & (follow_up.events >= 0)
        _require(is_counted & (follow_up.events <= follow_up.exits), "its events are out of range")


def _require(holds: Any, problem: str) -> None:
    if not np.all(holds):
        raise ValueError(problem)
