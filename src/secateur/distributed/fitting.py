"""Fitting on a Dask frame: survey it, bin it, and grow from its sums."""

from __future__ import annotations

import warnings
from functools import partial
from typing import Any

import dask
import numpy as np

from secateur.data.encoding import Encoder
from secateur.data.tables import is_dask
from secateur.data.vectors import Named, name_of
from secateur.distributed.bins import Binner, binned_schema, bucket_count, cluster_folds
from secateur.distributed.finishing import finish
from secateur.distributed.growth import ClusterJob, grow_saplings
from secateur.distributed.partition import WHOLE, Shape, over_partitions
from secateur.distributed.survey import EXPOSURE, GROUP, WEIGHT, Survey, Y, merge_surveys, survey
from secateur.engine.presort.columns import Layout
from secateur.engine.target import Target
from secateur.engine.workers import Workers
from secateur.fit.dataset import growth_settings, pruned
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.model.schema import Schema
from secateur.settings import (
    categorical_places,
    check_options,
    generator,
    missing_codes,
    require_values,
)
from secateur.views.summaries import limit_text

_CRITERIA = ("gini", "entropy", "squared_error", "poisson")
_PLAIN = {"missing": "learn", "monotonic_cst": None, "runner_ups": 0, "search": "greedy"}
_TARGET_RANGE = (1e-100, 1e100)  # squares are summed as they are, with no rescaling


def fit_on_cluster(
    estimator: Any, X: Any, y: Any, weight: Any, groups: Any, counts: Any, exposure: Any
) -> Model:
    params = estimator._own_params()
    _check_supported(params, counts)
    frame, features = _one_frame(X, {Y: y, WEIGHT: weight, GROUP: groups, EXPOSURE: exposure})
    is_class, is_rate = params["criterion"] in ("gini", "entropy"), params["criterion"] == "poisson"
    names = [*map(str, features)]
    listed = categorical_places(params["categorical_features"], names)
    codes = missing_codes(params["missing_values"], names)
    raw, max_bins = frame.to_delayed(), int(params["max_bins"])
    merge = partial(merge_surveys, max_bins=max_bins)
    found: Survey = over_partitions(survey, merge, raw, features, listed, codes, is_class, max_bins)
    if found.blanks is None or found.n_rows == 0:
        raise ValueError("X has no rows with any weight, and a tree needs at least one.")
    schema, bins = binned_schema(found, max_bins)
    layout = Layout.of(schema, np.zeros(len(features), np.int8), bool(params["level_guard"]))
    classes = np.array(found.classes, found.class_type) if is_class else None
    if not is_class:
        _check_numbers(found, schema, layout)

    name = y if isinstance(y, str) else name_of(y)
    some_y = Named(name, np.array(found.y_range) if classes is None else classes)
    some_exposure = None if exposure is None else np.ones(len(some_y.values))
    outcome = estimator._response(some_y, len(some_y.values), some_exposure, classes).outcome

    def make_target(values: Any, amounts: Floats | None, weights: Floats, shares: Ints) -> Target:
        if classes is not None:
            values = classes[values]
        own = values if amounts is None else values * amounts
        return estimator._response(own, len(own), amounts, classes).target(weights, shares, False)

    n_folds, given = cluster_folds(params, sum(found.lengths), groups)
    seed = int(generator(params["random_state"]).integers(2**62))
    n_buckets = bucket_count(schema, n_folds, groups is not None) if given is None else 0
    binner = Binner(
        Encoder(schema, range(len(features)), ""), bins, classes, is_rate, n_folds, seed, n_buckets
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
        parts,
        bins,
        is_binned,
        layout,
        shape,
        growth_settings(params, len(features), found.n_rows),
        make_target,
    )
    with Workers(1, 0) as workers:
        saplings = grow_saplings(job, [WHOLE, *range(n_folds)], workers)
    if not all(sapling.root_sums.any() for sapling in saplings):
        raise ValueError(
            "A fold has no training row. Give more rows or groups, or a number as alpha."
        )
    tree, path, cut_short = finish(job, saplings, params["max_leaves"], n_buckets)
    grown = Model(
        schema, outcome, tree, path, found.blanks, tree.is_split, 0.0, cut_short=cut_short
    )
    model = pruned(grown, params["alpha"], params["rule"], params["max_leaves"])
    if text := limit_text(model):
        warnings.warn(text, stacklevel=4)
    return model


def _check_supported(params: dict[str, Any], counts: Any) -> None:
    check_options(params)
    if params.get("criterion") not in _CRITERIA:
        raise ValueError(
            f"On Dask the criterion must be one of {', '.join(_CRITERIA)}. Fit a sample in memory."
        )
    require_values(params, _PLAIN, "A fit on Dask")
    if counts is not None:
        raise ValueError("A fit on Dask does not support counts. Use sample_weight.")


def _check_numbers(found: Survey, schema: Schema, layout: Layout) -> None:
    size = np.abs(found.y_range).max()
    if size and not _TARGET_RANGE[0] < size < _TARGET_RANGE[1]:
        raise ValueError(
            f"On Dask the target must lie within 1e±100, but reaches {size:g}. Rescale it."
        )
    if guarded := [schema.names[place] for place in np.flatnonzero(layout.facts["is_guarded"])]:
        raise ValueError(
            f"On Dask, level_guard cannot judge {guarded[0]!r} "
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
