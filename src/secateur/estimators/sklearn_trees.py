"""Copying a fitted scikit-learn tree."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from secateur.engine.assembly import number_along_path
from secateur.estimators.classifier import TreeClassifier
from secateur.estimators.regressor import TreeRegressor
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.fitted import Model
from secateur.model.outcome import Outcome
from secateur.model.schema import Column, Schema
from secateur.model.tree import BY_BLANK, BY_CUT, LEFT, NODE, RIGHT, SPLIT, Tree

_SAME_CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_SHARED_PARAMS = ("max_depth", "min_samples_split", "min_samples_leaf", "min_impurity_decrease")


def from_sklearn(original: Any) -> TreeClassifier | TreeRegressor:
    """A fitted scikit-learn tree as a Secateur one, which predicts the same and can be pruned.

    scikit-learn rounds values to float32 before it compares them. Each cut is moved to the last
    float64 that rounds to its low side, so the copy agrees on every input.

    >>> original = DecisionTreeRegressor().fit([[1], [2], [3], [4]], [10, 11, 30, 31])
    >>> from_sklearn(original).path_.alphas.tolist()
    [0.0, 0.125, 100.0]
    """
    if not isinstance(original, DecisionTreeClassifier | DecisionTreeRegressor):
        raise ValueError(
            "from_sklearn needs a DecisionTreeClassifier or DecisionTreeRegressor, not a "
            f"{type(original).__name__}. Of a forest or a pipeline, pass the tree inside."
        )
    check_is_fitted(original)
    if original.n_outputs_ != 1:
        raise ValueError("from_sklearn needs a tree with one output. Fit a tree for each.")
    source = original.tree_
    order, parent = _preorder(source.children_left, source.children_right)
    weight, value = source.weighted_n_node_samples[order], source.value[order, 0]
    risk = np.maximum(source.impurity[order], 0) * weight / weight[0]

    criterion = _SAME_CRITERIA.get(original.criterion, original.criterion)
    params = {name: getattr(original, name) for name in _SHARED_PARAMS}
    params |= {"criterion": criterion, "alpha": None}
    estimator: TreeClassifier | TreeRegressor
    if isinstance(original, DecisionTreeClassifier):
        estimator, totals = TreeClassifier(**params), value * weight[:, None]
        outcome = Outcome("classification", "y", "class", "impurity", original.classes_.copy())
    else:
        estimator, totals = TreeRegressor(shrink=0, **params), np.empty((len(order), 0))
        if criterion == "squared_error":
            totals = np.sqrt(risk * weight[0] / weight)[:, None]
        statistic = "median" if criterion == "absolute_error" else "mean"
        outcome = Outcome("regression", "y", statistic, "impurity")
        if criterion == "poisson":
            totals = np.column_stack([value[:, 0] * weight, weight])
            outcome = Outcome("rate", "y", "rate", "impurity")

    nodes, splits = _nodes_and_splits(source, order, parent, risk)
    count = source.n_node_samples[order].astype(np.int64)
    levels = np.empty(0, np.int32)
    tree, path = number_along_path(
        Tree(
            nodes, splits, levels, parent, count, weight, count.astype(float), value, totals, risk
        ),
        exponent=0,
    )
    given = getattr(original, "feature_names_in_", None)
    names = [f"x{place}" for place in range(original.n_features_in_)] if given is None else given
    schema = Schema(tuple(Column(str(name)) for name in names), is_named=given is not None)
    blanks = np.zeros(len(names), np.int64)
    return estimator._adopt(Model(schema, outcome, tree, path, blanks, tree.is_split, 0.0))


def _preorder(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The source's nodes in preorder, which best-first growth does not give, and their parents."""
    order: list[int] = []
    parents = []
    stack = [(0, -1)]
    while stack:
        node, parent = stack.pop()
        if left[node] >= 0:
            stack += [(right[node], len(order)), (left[node], len(order))]
        order.append(node)
        parents.append(parent)
    return np.array(order), np.array(parents, np.int32)


def _nodes_and_splits(
    source: Any, order: Ints, parent: Ints, risk: Floats
) -> tuple[Records, Records]:
    inner = np.flatnonzero(source.children_left[order] >= 0)
    nodes, splits = np.zeros(len(order), NODE), np.zeros(len(inner), SPLIT)
    nodes["split"][inner] = np.arange(len(inner))
    threshold = source.threshold[order[inner]]
    is_cut = np.isfinite(threshold)
    splits["column"] = source.feature[order[inner]]
    splits["test"] = np.where(is_cut, BY_CUT, BY_BLANK)
    splits["blank_side"] = np.where(source.missing_go_to_left[order[inner]], LEFT, RIGHT)
    # The training values are unknown, so no picture may shorten the cut.
    splits["cut"] = splits["below"] = splits["above"] = _float64_cuts(
        np.where(is_cut, threshold, 0)
    )
    splits["gain"] = np.maximum(risk - np.bincount(parent[1:], risk[1:], len(risk)), 0)[inner]
    return nodes, splits


def _float64_cuts(thresholds: Floats) -> Floats:
    """The greatest float64 x for which ``float32(x) <= threshold``."""
    low = thresholds.astype(np.float32)
    low = np.where(low > thresholds, np.nextafter(low, np.float32(-np.inf)), low)
    middle = low.astype(np.float64) / 2 + np.nextafter(low, np.float32(np.inf)).astype(float) / 2
    return np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))
