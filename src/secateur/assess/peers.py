"""Other models on the same rows, to show what this tree gives up."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import ensemble

from secateur.engine.target import Target
from secateur.fit.dataset import Dataset
from secateur.model.arrays import Floats, Ints
from secateur.tasks.classification import ClassTarget
from secateur.tasks.rate import RateTarget

_MOST_INDICATORS = 32  # of a column's commonest levels


def with_other_search(data: Dataset) -> Dataset | None:
    """The same rows for a guided tree, if one can be grown; or for a greedy one in its place."""
    settings, classes = data.settings, data.task.classes
    if settings.is_guided:
        return replace(data, settings=settings._replace(search="greedy"))
    guided = settings.as_guided(0 if classes is None else len(classes))
    return replace(data, settings=guided) if guided else None


def peer_predictions(trained_on: Dataset, counts: Ints, table: Floats) -> dict[str, Floats]:
    """Each peer's values for the rows of `table`, after fitting on the rows that have a count."""
    rows, target = np.flatnonzero(counts), trained_on.target(counts)
    y, weights = trained_on.rows.y, target.scaled_weights * counts
    if isinstance(target, ClassTarget):
        weights = weights * target.prior_factors[y]
    elif isinstance(target, RateTarget):
        y, weights = np.ldexp(target.y, target.shift), weights * target.exposure
    X, X_new = _as_numbers(trained_on, trained_on.table[rows], table)

    predictions = {}
    for name, peer in _peers(trained_on, target).items():
        if isinstance(target, RateTarget) and not y[rows].any():  # which scikit-learn refuses
            predictions[name] = np.zeros((len(table), 1))
            continue
        peer.fit(X, y[rows], sample_weight=weights[rows] / weights[rows].mean())
        if isinstance(target, ClassTarget):
            predictions[name] = np.zeros((len(table), target.n_classes))
            chances = peer.predict_proba(X_new)
            predictions[name][:, peer.classes_] = chances[:, : len(peer.classes_)]
        else:
            predictions[name] = peer.predict(X_new)[:, None]
    return predictions


def _peers(data: Dataset, target: Target) -> dict[str, Any]:
    settings = data.settings
    seed = {"random_state": settings.random_state}
    forest = {"min_samples_leaf": 3, "n_jobs": settings.n_jobs} | seed
    # scikit-learn stops early by default only above 10,000 rows, and overfits small tables.
    boosting = {"learning_rate": 0.05, "max_leaf_nodes": 15, "max_iter": 200} | seed
    if settings.family == "classification":
        return {
            "random forest": ensemble.RandomForestClassifier(**forest),
            "gradient boosting": ensemble.HistGradientBoostingClassifier(**boosting),
        }
    # The ensembles have no Tweedie loss, and Poisson's estimates the same rate.
    loss = "poisson" if isinstance(target, RateTarget) else settings.criterion
    loss = loss if isinstance(loss, str) else "squared_error"
    booster = ensemble.HistGradientBoostingRegressor(loss, quantile=settings.quantile, **boosting)
    if loss in ("absolute_error", "quantile"):  # a forest predicts means
        return {"gradient boosting": booster}
    criterion = "poisson" if loss == "poisson" else "squared_error"
    trees = ensemble.RandomForestRegressor(criterion=criterion, max_features=0.5, **forest)
    return {"random forest": trees, "gradient boosting": booster}


def _as_numbers(data: Dataset, *tables: Floats) -> list[Floats]:
    """Unordered levels become indicators, and numbers their ranks, which fit a float32."""
    parts: list[list[Any]] = [[] for _ in tables]
    for index, column in enumerate(data.schema.columns):
        values, sizes = np.unique(tables[0][:, index], return_counts=True)
        values, sizes = values[~np.isnan(values)], sizes[~np.isnan(values)]
        for part, table in zip(parts, tables, strict=True):
            column_values = table[:, [index]]
            if column.kind == "category":
                part.append(
                    column_values == values[np.argsort(-sizes, kind="stable")[:_MOST_INDICATORS]]
                )
            elif len(values):
                part.append(
                    np.where(
                        np.isnan(column_values),
                        np.nan,
                        np.interp(column_values, values, range(len(values))),
                    )
                )
    return [np.hstack([np.zeros((len(t), 1)), *p]) for p, t in zip(parts, tables, strict=True)]
