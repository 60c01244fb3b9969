"""Copying a fitted scikit-learn tree."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted

from secateur.data.learning import as_category
from secateur.engine.grow.structure import fall_in_loss, in_preorder, number_along_path
from secateur.estimators.trees import TreeClassifier, TreeRegressor, estimator_for
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.fitted import Model
from secateur.model.schema import Column, Schema
from secateur.model.spellings import is_null
from secateur.model.tree import BY_CUT, BY_MISSING, BY_SUBSET, LEFT, NODE, RIGHT, SPLIT, Tree
from secateur.settings import Settings
from secateur.tasks import TASKS

_SAME_CRITERIA = {"log_loss": "entropy", "friedman_mse": "squared_error"}
_SHARED_PARAMS = ("max_depth", "min_samples_split", "min_samples_leaf", "min_impurity_decrease")


def from_sklearn(original: Any) -> TreeClassifier | TreeRegressor:
    """A fitted scikit-learn tree as a Secateur one, which predicts the same and can be pruned.

    scikit-learn rounds values to float32 before it compares them. Each cut is moved to the last
    float64 that rounds to its low side, so the copy agrees on every input.

    Parameters
    ----------
    original : DecisionTreeClassifier or DecisionTreeRegressor
        Fitted, with one output.

    Returns
    -------
    TreeClassifier or TreeRegressor
        The copy, with its pruning path.

    Examples
    --------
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
    order, parent = in_preorder(source.children_left, source.children_right)
    weight, value = source.weighted_n_node_samples[order], source.value[order, 0]
    risk = np.maximum(source.impurity[order], 0) * weight / weight[0]

    schema, settings = _schema(original), _settings(original)
    if categorical := [
        index for index, column in enumerate(schema.columns) if column.has_categories
    ]:
        settings = settings._replace(categorical_features=categorical)
    task = TASKS[settings.task_name].of(settings, "y", classes=getattr(original, "classes_", None))
    nodes, splits = _nodes_and_splits(source, order, parent, risk)
    count = source.n_node_samples[order].astype(np.int64)
    copied = Tree(
        nodes=nodes,
        splits=splits,
        categories=_copy_category_splits(source, order, nodes, splits, schema),
        parent=parent,
        count=count,
        weight=weight,
        effective_count=count.astype(float),
        value=value,
        totals=_totals(settings, value, weight, risk),
        risk=risk,
    )
    tree, path = number_along_path(copied, exponent=0)
    model = Model(
        settings=settings,
        schema=schema,
        task=replace(task, risk_name="impurity"),
        tree=tree,
        path=path,
        n_missing=np.zeros(len(schema.columns), np.int64),
        is_split=tree.is_split,
        alpha=0.0,
        origin="copied",
    )
    return estimator_for(settings)._adopt(model)


def _settings(original: Any) -> Settings:
    options = {name: getattr(original, name) for name in _SHARED_PARAMS}
    options["criterion"] = _SAME_CRITERIA.get(original.criterion, original.criterion)
    if isinstance(original, DecisionTreeClassifier):
        return Settings("classification", alpha=None, **options)
    return Settings("regression", alpha=None, shrink=0, **options)


def _totals(settings: Settings, value: Floats, weight: Floats, risk: Floats) -> Floats:
    """What was observed in each node, as far as scikit-learn's figures tell."""
    if settings.family == "classification":
        return value * weight[:, None]
    if settings.criterion == "poisson":
        return np.column_stack([value[:, 0] * weight, weight])
    if settings.criterion == "squared_error":
        return np.sqrt(risk * weight[0] / weight)[:, None]
    return np.empty((len(value), 0))


def _schema(original: Any) -> Schema:
    given = getattr(original, "feature_names_in_", None)
    names = [f"x{index}" for index in range(original.n_features_in_)] if given is None else given
    columns = [Column(str(name)) for name in names]
    if (is_categorical := getattr(original, "is_categorical_", None)) is not None:  # from 1.10
        by_column = original._categorical_encoder.categories_
        for index, known in zip(np.flatnonzero(is_categorical), by_column, strict=True):
            if None in known.tolist():
                raise ValueError(
                    f"Column {names[index]!r} has None as a category, which Secateur reads as a "
                    "blank. Make it NaN or give it a name, and fit the tree again."
                )
            categories = tuple(as_category(value) for value in known.tolist() if not is_null(value))
            columns[index] = Column(str(names[index]), "category", categories)
    return Schema(tuple(columns), is_named=given is not None)


def _copy_category_splits(
    source: Any, order: Ints, nodes: Records, splits: Records, schema: Schema
) -> Ints:
    """Rewrite the splits on categories, and give their levels. New ones go there as blanks do."""
    inner, entries, n_entries = np.flatnonzero(source.children_left[order] >= 0), [], 0
    state = source.__getstate__()
    for node, split in zip(inner, splits, strict=True):
        n_categories, split["categories_start"] = (
            len(schema.columns[split["column"]].categories),
            n_entries,
        )
        if n_categories:
            sides = _sides_of_categories(source, state, order[node], n_categories)
            entries.append(2 * np.arange(n_categories) + sides)
            split["test"], nodes["heavier_side"][node] = BY_SUBSET, split["missing_side"]
        split["categories_stop"] = n_entries = n_entries + n_categories
    return np.concatenate([np.empty(0, int), *entries]).astype(np.int32)


def _sides_of_categories(source: Any, state: dict[str, Any], node: int, n_categories: int) -> Ints:
    """Asked of a stump that has only this split, so that how it is stored does not matter."""
    kept = [node, *[np.argmax(source.children_left < 0)] * 2]
    records = state["nodes"][kept]
    records["left_child"][0], records["right_child"][0] = 1, 2
    stump = type(source)(*source.__reduce__()[1])
    stump.__setstate__(state | {"node_count": 3, "nodes": records, "values": state["values"][kept]})
    rows = np.zeros((n_categories, source.n_features), np.float32)
    rows[:, source.feature[node]] = np.arange(n_categories)
    return stump.apply(rows) - 1


def _nodes_and_splits(
    source: Any, order: Ints, parent: Ints, risk: Floats
) -> tuple[Records, Records]:
    inner = np.flatnonzero(source.children_left[order] >= 0)
    nodes, splits = np.zeros(len(order), NODE), np.zeros(len(inner), SPLIT)
    nodes["split"][inner] = np.arange(len(inner))
    threshold = source.threshold[order[inner]]
    is_cut = np.isfinite(threshold)
    splits["column"] = source.feature[order[inner]]
    splits["test"] = np.where(is_cut, BY_CUT, BY_MISSING)
    splits["missing_side"] = np.where(source.missing_go_to_left[order[inner]], LEFT, RIGHT)
    # The training values are unknown, so no picture may shorten the cut.
    splits["cut"] = splits["below"] = splits["above"] = _float64_cuts(
        np.where(is_cut, threshold, 0)
    )
    splits["gain"] = fall_in_loss(parent, risk)[inner]
    return nodes, splits


def _float64_cuts(thresholds: Floats) -> Floats:
    """The greatest float64 x for which ``float32(x) <= threshold``."""
    low = thresholds.astype(np.float32)
    low = np.where(low > thresholds, np.nextafter(low, np.float32(-np.inf)), low)
    middle = low.astype(np.float64) / 2 + np.nextafter(low, np.float32(np.inf)).astype(float) / 2
    return np.where(middle.astype(np.float32) == low, middle, np.nextafter(middle, -np.inf))
