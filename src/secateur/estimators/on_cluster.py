"""`fit` and `predict` for a Dask frame. Rows stay on the workers."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import dask
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from secateur.cluster.bins import Bins
from secateur.cluster.finishing import finish
from secateur.cluster.growth import ClusterJob, grow_saplings
from secateur.cluster.partition import WHOLE, Partition, Shape
from secateur.cluster.tasks import over_partitions
from secateur.engine.columns import Layout
from secateur.engine.routing import Router
from secateur.engine.targets import Target
from secateur.engine.workers import Workers
from secateur.estimators import options
from secateur.estimators.encoding import Encoder
from secateur.estimators.fitting import checked_pairs, growth_settings, pruned
from secateur.estimators.survey import (
    EXPOSURE,
    GROUP,
    WEIGHT,
    Survey,
    Y,
    merge_surveys,
    row_values,
    survey,
)
from secateur.estimators.tables import as_table, is_dask
from secateur.estimators.vectors import Named, name_of
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.schema import MICROSECONDS_PER_DAY, Schema, level_text
from secateur.views.summaries import limit_text

_CRITERIA = ("gini", "entropy", "squared_error", "poisson")
_PLAIN = {"missing": "learn", "monotonic_cst": None, "runner_ups": 0, "search": "greedy"}
_NEVER_TESTED = -2
_TARGET_RANGE = (1e-100, 1e100)  # squares are summed as they are, with no rescaling


def fit_on_cluster(
    estimator: Any, X: Any, y: Any, weight: Any, groups: Any, counts: Any, exposure: Any
) -> Model:
    params = estimator._own_params()
    _check_supported(params, counts, exposure)
    frame, features = _one_frame(X, {Y: y, WEIGHT: weight, GROUP: groups, EXPOSURE: exposure})
    is_class, is_rate = params["criterion"] in ("gini", "entropy"), params["criterion"] == "poisson"
    listed = options.categorical_places(params["categorical_features"], [*map(str, features)])
    raw, max_bins = frame.to_delayed(), int(params["max_bins"])
    merge = partial(merge_surveys, max_bins=max_bins)
    found: Survey = over_partitions(survey, merge, raw, features, listed, is_class, max_bins)
    if found.blanks is None or found.n_rows == 0:
        raise ValueError("X has no rows with any weight, and a tree needs at least one.")
    schema, bins = _binned_schema(found, max_bins)
    layout = Layout.of(schema, np.zeros(len(features), np.int8), bool(params["level_guard"]))
    classes = np.array(found.classes, found.class_type) if is_class else None
    if not is_class:
        _check_numbers(found, schema, layout)

    name = y if isinstance(y, str) else name_of(y)
    some_y = Named(name, np.array(found.y_range) if classes is None else classes)
    outcome = estimator._response(some_y, len(some_y.values), None, classes).outcome

    def make_target(
        values: Floats, amounts: Floats | None, weights: Floats, shares: Ints
    ) -> Target:
        if classes is not None:
            values = classes[values]
        own = values if amounts is None else values * amounts
        return estimator._response(own, len(own), amounts, classes).target(weights, shares, False)

    n_folds, given = _folds(params, sum(found.lengths), groups)
    seed = int(options.generator(params["random_state"]).integers(2**62))
    binner = _Binner(
        Encoder(schema, range(len(features)), ""), features, bins, classes, is_rate, n_folds, seed
    )
    firsts = np.cumsum([0, *found.lengths]).tolist()
    parts = dask.persist(
        *(
            dask.delayed(binner.bin)(part, first, None if given is None else given[first:stop])
            for part, first, stop in zip(raw, firsts, firsts[1:], strict=False)
            if stop > first
        )
    )
    centre = 0.0 if is_class or is_rate else float(np.clip(0, *found.y_range))
    shape = Shape(len(found.classes), weight is not None, is_rate, centre)
    is_binned = np.array([column.n_bins is not None for column in schema.columns])
    job = ClusterJob(
        parts, bins, is_binned, layout, shape, growth_settings(params, len(features)), make_target
    )
    with Workers(1, 0) as workers:
        saplings = grow_saplings(job, [WHOLE, *range(n_folds)], workers)
    if not all(sapling.root_sums.any() for sapling in saplings):
        raise ValueError(
            "A fold has no training row. Give more rows or groups, or a number as alpha."
        )
    tree, path, cut_short = finish(job, saplings, params["max_leaves"])
    grown = Model(
        schema, outcome, tree, path, found.blanks, tree.is_split, 0.0, cut_short=cut_short
    )
    model = pruned(grown, params["alpha"], params["rule"], params["max_leaves"])
    if text := limit_text(model):
        warnings.warn(text, stacklevel=4)
    return model


def by_leaf_lazily(
    encoder: Encoder, router: Router, by_node: NDArray[Any], X: Any, names: Any
) -> Any:
    """A Dask series, or a frame if `by_node` has columns."""

    def score(part: Any) -> Any:
        values = by_node.take(router.leaves(encoder.encode(as_table(part))), axis=0)
        if by_node.ndim == 2:
            return pd.DataFrame(values, part.index, names)
        return pd.Series(
            values, part.index, by_node.dtype if by_node.dtype.kind != "U" else object, names
        )

    return X.map_partitions(score, meta=score(X._meta))  # which also finds a missing column now


def _check_supported(params: dict[str, Any], counts: Any, exposure: Any) -> None:
    options.check_options(params)
    if params.get("criterion") not in _CRITERIA:
        raise ValueError(
            f"On Dask the criterion must be one of {', '.join(_CRITERIA)}. Fit a sample in memory."
        )
    options.require_values(params, _PLAIN, "A fit on Dask")
    if counts is not None:
        raise ValueError("A fit on Dask does not support counts. Use sample_weight.")
    if exposure is not None and params["criterion"] != "poisson":
        raise ValueError("exposure needs criterion='poisson'. Else use sample_weight.")


def _check_numbers(found: Survey, schema: Schema, layout: Layout) -> None:
    size = np.abs(found.y_range).max()
    if size and not _TARGET_RANGE[0] < size < _TARGET_RANGE[1]:
        raise ValueError(
            f"On Dask the target must lie within 1e±100, but reaches {size:g}. Rescale it."
        )
    if layout.facts["is_guarded"].any():
        raise ValueError(
            f"On Dask, level_guard cannot judge {schema.names[layout.facts['is_guarded'].argmax()]!r} "
            "for a numeric target. If its levels each have many rows, pass level_guard=False."
        )


def _one_frame(X: Any, by_role: dict[str, Any]) -> tuple[Any, list[Any]]:
    """X with a column for each role, and its features. A role is a series, or a column of X."""
    if by_role[Y] is None:
        raise ValueError("A tree requires y to be passed, but the target y is None.")
    given = {role: value for role, value in by_role.items() if value is not None}
    named = {value for value in given.values() if isinstance(value, str) and value in X.columns}
    for value in given.values():
        if not (value in named if isinstance(value, str) else is_dask(value) and value.ndim == 1):
            raise ValueError(
                "With a Dask frame, y and the other arguments by row must each be a Dask series "
                f"from the same table or the name of a column, not {value!r:.60}."
            )
    series = {role: X[value] if isinstance(value, str) else value for role, value in given.items()}
    return X.assign(**series), [column for column in X.columns if column not in named]


def _binned_schema(found: Survey, max_bins: int) -> tuple[Schema, Bins]:
    columns, tops = [], []
    for column, sketch in zip(found.columns, found.sketches, strict=True):
        own = (
            np.arange(len(column.levels), dtype=float)
            if sketch is None
            else sketch.bin_tops(max_bins)
        )
        tops.append(own / MICROSECONDS_PER_DAY if column.kind == "date" else own)
        columns.append(
            column if sketch is None or sketch.is_exact else replace(column, n_bins=len(own))
        )
    return Schema(tuple(columns), is_named=True), Bins(tops)


def _folds(params: dict[str, Any], n_rows: int, groups: Any) -> tuple[int, Ints | None]:
    """How many folds there are, and each row's if the user has dealt them."""
    cv = params["cv"]
    if params["alpha"] != "cv":
        return 0, None
    if isinstance(cv, Integral):
        return int(cv), None
    problem = "On Dask, cv must be a number, a KFold, a PredefinedSplit, or pairs of positions"
    if groups is not None or (
        hasattr(cv, "split") and type(cv).__name__ not in ("KFold", "PredefinedSplit")
    ):
        raise ValueError(f"{problem}; and with groups, a number.")
    pairs = checked_pairs(cv.split(np.empty((n_rows, 0))) if hasattr(cv, "split") else cv, n_rows)
    folds = np.full(n_rows, _NEVER_TESTED, np.int32)
    for number, (train, test) in enumerate(pairs):
        times = np.bincount(np.append(train, test), minlength=n_rows)
        if (times != 1).any() or (folds[test] != _NEVER_TESTED).any():
            raise ValueError(
                f"{problem}, in which each fold trains on all rows but those it alone tests."
            )
        folds[test] = number
    return len(pairs), folds


@dataclass(frozen=True, eq=False)
class _Binner:
    encoder: Encoder
    features: list[Any]
    bins: Bins
    classes: NDArray[Any] | None
    is_rate: bool
    n_folds: int
    seed: int

    def bin(self, part: Any, first_row: int, folds: Ints | None) -> Partition:
        y, weights, exposure, keep = row_values(part, self.classes is not None)
        if self.classes is not None:
            y = np.searchsorted(self.classes, y[0]).astype(np.uint16)[y[1]]
        if self.is_rate:
            exposure = np.ones(len(y)) if exposure is None else exposure
            y = y / np.where(keep, exposure, 1)
        codes = self.bins.encode(self.encoder.encode(as_table(part[self.features])))
        folds = self._dealt(part, first_row) if folds is None else folds
        own = (
            None if values is None else values[keep]
            for values in (codes, y, weights, exposure, folds)
        )
        return Partition(*own)  # type: ignore[arg-type]

    def _dealt(self, part: Any, first_row: int) -> Ints:
        """By a hash of each row's position or group, so that partitioning makes no difference."""
        if self.n_folds == 0:
            return np.full(len(part), _NEVER_TESTED, np.int8)
        keys = np.arange(first_row, first_row + len(part), dtype=np.uint64)
        if GROUP in part:
            places, names = part[GROUP].factorize()
            if (places < 0).any():
                raise ValueError("groups is blank in some rows. Give each a group of its own.")
            keys = pd.util.hash_array(np.array([*map(level_text, names.tolist())], object))[places]
        hashes = pd.util.hash_array(keys ^ np.uint64(self.seed))
        return (hashes % self.n_folds).astype(np.min_scalar_type(-self.n_folds))
