"""Fitting on a Dask frame: survey it, bin it, and grow from its sums."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import dask
import numpy as np

from secateur.data.encoding import Encoder
from secateur.data.learning import categorical_indices, missing_codes
from secateur.data.tables import is_dask
from secateur.data.vectors import name_of
from secateur.distributed.growth import ClusterJob
from secateur.distributed.partition import (
    Binner,
    Shape,
    bucket_count,
    cluster_folds,
    over_partitions,
)
from secateur.distributed.survey import (
    EXPOSURE,
    GROUP,
    WEIGHT,
    Survey,
    Y,
    binned_schema,
    merge_surveys,
    survey,
)
from secateur.distributed.trainer import ClusterTrainer
from secateur.engine.grow.grower import automatic_leaf_size
from secateur.engine.presort.columns import Layout
from secateur.fit.folds import generator
from secateur.fit.procedure import fit_model
from secateur.model.arrays import Ints
from secateur.model.fitted import Model
from secateur.model.schema import Schema
from secateur.settings import Settings
from secateur.support import warn
from secateur.tasks import TASKS
from secateur.tasks.rate import Rate
from secateur.views.summaries import limit_text

_SUMMABLE = ("gini", "entropy", "squared_error", "poisson")
_UNSUPPORTED = (
    "missing",
    "monotonic_cst",
    "runner_ups",
    "search",
    "start",
    "grow",
    "round_cuts",
    "min_events",
)
_TARGET_RANGE = (1e-100, 1e100)  # squares are summed as they are, with no rescaling


def fit_frame(
    settings: Settings,
    X: Any,
    y: Any,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    counts: Any = None,
    exposure: Any = None,
) -> Model:
    _check_supported(settings, counts, exposure)
    frame, features = _one_frame(
        X, {Y: y, WEIGHT: sample_weight, GROUP: groups, EXPOSURE: exposure}
    )
    raw = frame.to_delayed()
    seen = _survey_all(settings, raw, features)
    schema, bins = binned_schema(seen, int(settings.max_bins))
    layout = Layout.of(schema, bool(settings.level_guard))
    task = TASKS[settings.task_name].of(
        settings,
        y if isinstance(y, str) else name_of(y),
        classes=np.array(seen.classes, seen.class_type) if seen.classes else None,
    )
    is_rate = isinstance(task, Rate)
    if task.classes is None:
        _check_numbers(seen, schema, layout)
        task.check_range(np.array(seen.y_range))

    n_folds, given = cluster_folds(settings, sum(seen.lengths), groups)
    binner = Binner(
        encoder=Encoder(schema, range(len(features))),
        bins=bins,
        classes=task.classes,
        is_rate=is_rate,
        n_folds=n_folds,
        seed=int(generator(settings.random_state).integers(2**62)),
        n_buckets=bucket_count(schema, n_folds, groups is not None) if given is None else 0,
    )
    # The nearest value to 0 in the target's range. A rate's loss does not allow a shift.
    centre = 0.0 if seen.classes or is_rate else float(np.clip(0, *seen.y_range))
    job = ClusterJob(
        settings=settings,
        schema=schema,
        task=replace(task, has_exposure=exposure is not None),
        parts=_bin_all(binner, raw, seen.lengths, given),
        bins=bins,
        layout=layout,
        shape=Shape(len(seen.classes), sample_weight is not None, is_rate, centre),
        automatic_leaf_size=automatic_leaf_size(seen.n_rows),
    )
    assert seen.n_missing is not None
    model = fit_model(ClusterTrainer(job, n_folds, binner.n_buckets, seen.n_missing))
    if text := limit_text(model):
        warn(text)
    return model


def _survey_all(settings: Settings, raw: list[Any], features: list[Any]) -> Survey:
    names, max_bins = [*map(str, features)], int(settings.max_bins)
    survey_one = partial(
        survey,
        features=features,
        listed=categorical_indices(settings.categorical_features, names),
        codes=missing_codes(settings.missing_values, names),
        is_class=settings.family == "classification",
        max_bins=max_bins,
    )
    seen: Survey = over_partitions(survey_one, partial(merge_surveys, max_bins=max_bins), raw)
    if seen.n_rows == 0:
        raise ValueError("X has no rows with any weight, and a tree needs at least one.")
    return seen


def _bin_all(binner: Binner, raw: list[Any], lengths: list[int], folds: Ints | None) -> Any:
    """The binned partitions, kept on the workers."""
    firsts, parts = np.cumsum([0, *lengths]).tolist(), []
    for part, first, stop in zip(raw, firsts, firsts[1:], strict=False):
        if stop > first:
            parts.append(
                dask.delayed(binner.bin)(part, first, None if folds is None else folds[first:stop])
            )
    return dask.persist(*parts)


def _check_supported(settings: Settings, counts: Any, exposure: Any) -> None:
    settings.check()
    if settings.criterion not in _SUMMABLE:
        raise ValueError(
            f"On Dask the criterion must be one of {', '.join(_SUMMABLE)}. Fit a sample in memory."
        )
    settings.check_exposure(exposure)
    settings.require_defaults(_UNSUPPORTED, "A fit on Dask")
    if counts is not None:
        raise ValueError("A fit on Dask does not support counts. Use sample_weight.")


def _check_numbers(seen: Survey, schema: Schema, layout: Layout) -> None:
    size = np.abs(seen.y_range).max()
    if size and not _TARGET_RANGE[0] < size < _TARGET_RANGE[1]:
        raise ValueError(
            f"On Dask the target must lie within 1e±100, but reaches {size:g}. Rescale it."
        )
    if guarded := [
        schema.names[index] for index in np.flatnonzero(layout.column_info["is_guarded"])
    ]:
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
