"""What the three estimators share."""

from __future__ import annotations

import copy
import os
from abc import abstractmethod
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from secateur import __version__
from secateur.data.encoding import Encoder
from secateur.data.learning import column_names, learn_schema
from secateur.data.tables import as_table, is_dask
from secateur.data.vectors import check_aligned, read_groups, read_weights
from secateur.engine.predict import Router
from secateur.engine.prune import without_branches
from secateur.engine.workers import Workers
from secateur.estimators.exporting import Exporting
from secateur.estimators.params_json import params_to_json
from secateur.estimators.showing import Showing
from secateur.fit.dataset import Problem, Response, fit_model, has_given_folds, pruned
from secateur.fit.revising import refitted
from secateur.fit.units import find_units
from secateur.model.arrays import Floats
from secateur.model.fitted import Model
from secateur.path.pruning_path import PruningPath
from secateur.saved.format import write_model
from secateur.settings import (
    categorical_places,
    check_count,
    check_option,
    check_options,
    is_amount,
    is_whole,
    missing_codes,
    thread_count,
    with_directions,
)
from secateur.support import require


class BaseTree(Showing, Exporting, BaseEstimator):  # type: ignore[misc]
    missing_values: Any

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn's `clone` requires."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, counts: Any = None
    ) -> Self:
        """Grow the tree, find its pruning path, and choose a size.

        X is an array, or a pandas, Polars, Arrow or Dask frame. `sample_weight` scales each row's
        loss; `counts` says how many rows each stands for; rows of one of `groups` share a fold.

        Example: ``tree.fit(table.drop(columns="Status"), table["Status"])``.
        """
        return self._fit_any(X, y, sample_weight, groups, counts, None)

    def _fit_any(self, X: Any, y: Any, *by_row: Any) -> Self:
        if is_dask(X):
            fitting = require("secateur.distributed.fitting", "dask")
            return self._adopt(fitting.fit_on_cluster(self, X, y, *by_row).without_unused_levels())
        return self._fit(self._problem(X, y, *by_row))

    @abstractmethod
    def _response(self, y: Any, n_rows: int, exposure: Any, classes: Any = None) -> Response:
        """What y means to this estimator. A fitted classifier gives its `classes`."""

    def _problem(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        counts: Any = None,
        exposure: Any = None,
        *,
        fitted: Model | None = None,
    ) -> Problem:
        """The checked inputs; with `fitted`, encoded by that model's schema and classes."""
        params = self._own_params()
        if fitted:  # nothing will grow, and a loaded model has only the name of its splitter
            params |= {"cv": 10, "search": "greedy"}
        check_options(params)
        if y is None:
            raise ValueError("A tree requires y to be passed, but the target y is None.")
        by_row = {"sample_weight": sample_weight, "groups": groups, "counts": counts}
        check_aligned(X, y=y, exposure=exposure, **by_row)
        source, classes = as_table(X), None
        if fitted:
            schema, classes = fitted.schema, fitted.outcome.classes
            if fitted.outcome.has_exposure and exposure is None:
                raise ValueError(
                    "This tree's rates are per unit of exposure, so these rows need theirs."
                )
            if source.shape[0] == 0:
                raise ValueError("X has no rows.")
            table = Encoder.of(fitted, type(self).__name__, reads_all=True).encode(source)
        else:
            names = column_names(source)
            listed = categorical_places(params["categorical_features"], names)
            codes = missing_codes(params["missing_values"], names)
            schema, table = learn_schema(source, listed, codes)
        response = self._response(y, len(table), exposure, classes)
        weights, copies = read_weights(sample_weight, counts, len(table))
        if response.exposure is not None:
            copies *= response.exposure > 0
            if not copies.any():
                raise ValueError("exposure is zero in every row that has any weight.")
        if not fitted:
            schema = with_directions(params["monotonic_cst"], schema)
        units, n_copies = read_groups(groups, len(table)), 0
        if counts is None and not has_given_folds(params):
            rows = np.flatnonzero(copies)
            units, n_copies = find_units(table, schema, response.y, rows, units)
        has_groups = groups is not None
        return Problem(
            params, schema, table, response, weights, copies, units, has_groups, n_copies
        )

    def _fit(self, problem: Problem) -> Self:
        params, folds = problem.params, None
        if isinstance(params["alpha"], str):
            folds = problem.folds(params["cv"], problem.counts, params["random_state"])
        n_trees = 1 + (folds.n_folds if folds else 0)
        with Workers(thread_count(self.n_jobs), problem.table.size, n_trees) as workers:
            model = fit_model(problem, problem.sort(workers), problem.counts, folds, workers)
        return self._adopt(model.without_unused_levels())

    def _adopt(self, model: Model) -> Self:
        self._fitted = model
        self._router = Router(model.tree, model.is_split)
        self._encoder = Encoder.of(model, type(self).__name__)
        self.alpha_, self.n_leaves_ = model.alpha, model.n_leaves
        self.path_ = PruningPath.of_model(model)
        self.n_features_in_ = len(model.schema.columns)
        self.__dict__.pop("feature_names_in_", None)
        if model.schema.is_named:
            self.feature_names_in_ = np.array(model.schema.names, object)
        if model.outcome.classes is not None:
            self.classes_ = model.outcome.classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's class of least expected cost, or its leaf's number.

        The columns of a frame are found by name. Example: ``tree.predict(new_applicants)``.
        """
        return self._by_leaf(self._model.predictions, X, "prediction")

    def prune(
        self,
        *,
        alpha: float | None = None,
        rule: str | None = None,
        leaves: int | None = None,
        nodes: Any = None,
    ) -> Self:
        """Another subtree of the grown tree, as a new fitted estimator. It needs no data.

        Give one of:

        - `alpha`: the smallest subtree of least cost at this price per leaf.
        - `rule`: the choice of "paired", "1se" or "min" on the cross-validated curve.
        - `leaves`: the subtree of least risk with at most this many, on the path or off it.
        - `nodes`: the present tree, with these nodes made leaves.

        Example: ``tree.prune(leaves=5).to_text()``.
        """
        model = replace(self._model, outcome=self._model.outcome.without_bound())
        if model.before_refit:
            raise ValueError("These leaves were refitted. Prune the original, then refit_leaves.")
        if sum(way is not None for way in (alpha, rule, leaves, nodes)) != 1:
            raise ValueError("prune needs exactly one of alpha, rule, leaves and nodes.")
        if nodes is not None:
            return copy.copy(self)._adopt(_by_hand(_without_nodes(model, nodes)))
        changes: dict[str, Any]
        if leaves is not None:
            check_count("leaves", leaves)
            changes = {"alpha": 0.0, "max_leaves": leaves}
        elif rule is not None:
            check_option("rule", rule)
            curve = model.path.curve
            if curve is None:
                raise ValueError("prune(rule=...) needs cross-validation. Fit with alpha='cv'.")
            limit = int(model.path.n_leaves[curve.first_allowed]) if curve.first_allowed else None
            changes = {"alpha": "cv", "rule": rule, "max_leaves": limit}
        elif is_amount(alpha):
            changes = {"alpha": alpha, "max_leaves": None}
        else:
            raise ValueError(f"alpha must be a number of 0 or more, not {alpha!r}.")
        subtree = pruned(model, changes["alpha"], rule or self.rule, changes["max_leaves"])
        if self.search == "lookahead":  # whose budget made the grown tree, and must stay in range
            changes["max_leaves"] = min(changes["max_leaves"] or self.max_leaves, self.max_leaves)
            subtree = _by_hand(subtree)  # another budget or price would grow another tree
        elif subtree.origin == "pruned by hand":
            subtree = replace(subtree, origin="fitted")
        return copy.copy(self).set_params(**changes)._adopt(subtree)

    def refit_leaves(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        counts: Any = None,
        exposure: Any = None,
    ) -> Self:
        """The same splits, with each leaf estimated on rows that played no part in choosing them.

        The result's `leaf_intervals` are honest, and show how each leaf has drifted. A leaf that no
        row reaches keeps its old value. With `groups`, the intervals count groups and not rows.

        Example: ``tree.refit_leaves(X_new, y_new)``.
        """
        problem = self._problem(X, y, sample_weight, groups, counts, exposure, fitted=self._model)
        return copy.copy(self)._adopt(refitted(self._model, problem))

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in the criterion, over the pruned tree's splits."""
        return self.importances()

    def importances(self, *, surrogates: bool = False) -> Floats:
        """As `feature_importances_`; with `surrogates`, columns also earn credit for standing in.

        Example: ``dict(zip(tree.feature_names_in_, tree.importances(surrogates=True)))``.
        """
        return self._model.importances(surrogates)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, with its whole path, as JSON that `secateur.load` opens.

        Example: ``tree.save("tree.json")``.
        """
        name = self._own_class().__name__
        write_model(
            path,
            self._model.without_unused_levels(),
            name,
            params_to_json(self._own_params()),
            __version__,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _by_hand(model: Model) -> Model:
    return model if model.origin == "copied" else replace(model, origin="pruned by hand")


def _without_nodes(model: Model, nodes: Any) -> Model:
    listed = list(nodes) if np.ndim(nodes) or isinstance(nodes, set) else [nodes]
    for node in listed:
        if not is_whole(node, 0) or node not in model.nodes:
            raise ValueError(f"nodes names {node!r}, which is not in the tree. See to_text().")
    return model.with_splits(without_branches(model.tree, model.is_split, np.array(listed, int)))
