"""Each task's usual figures, from held-out predictions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_auc_score

from secateur.assess.resampling import OutOfFold
from secateur.engine.target import Target
from secateur.model.arrays import Bools, Floats, Ints
from secateur.tasks.classification import Classification
from secateur.tasks.losses import Gini
from secateur.tasks.survival import Survival, concordance

_BINS = 10


def confusion_matrix(held_out: OutOfFold, task: Classification, weights: Floats) -> Floats:
    """By true and then predicted class."""
    n_classes, truth = held_out.values.shape[1], held_out.data.rows.y[held_out.rows]
    cells = truth * n_classes + task.decide(held_out.values)
    return np.bincount(cells, weights, n_classes**2).reshape(n_classes, n_classes).astype(float)


def class_metrics(
    held_out: OutOfFold, task: Classification, weights: Floats, positive: int
) -> dict[str, float]:
    truth, chances = held_out.data.rows.y[held_out.rows], held_out.values
    matrix = confusion_matrix(held_out, task, weights / weights.sum())
    brier = Gini().class_losses(chances, 0)[np.arange(len(truth)), truth]
    metrics = {"accuracy": matrix.trace(), "brier": np.average(brier, weights=weights)}
    if task.costs is not None:
        metrics["cost"] = (matrix * task.costs).sum()
    with np.errstate(invalid="ignore"):
        recall, precision = (matrix.diagonal() / matrix.sum(axis=axis) for axis in (1, 0))
    if len(matrix) != 2:
        return _plain(metrics | {"balanced_accuracy": np.nanmean(recall)})

    def auc(is_used: Bools) -> float:
        if len(np.unique(truth[is_used])) < 2:
            return np.nan
        return float(
            roc_auc_score(truth[is_used], chances[is_used, 1], sample_weight=weights[is_used])
        )

    metrics["auc"] = _within_folds(held_out, auc)
    metrics |= {"sensitivity": recall[positive], "specificity": recall[1 - positive]}
    return _plain(metrics | {"precision": precision[positive]})


def number_metrics(held_out: OutOfFold, target: Target, loss: float) -> dict[str, float]:
    data, predicted, weights = held_out.data, held_out.values[:, 0], held_out.weights
    y, exposure = data.rows.y[held_out.rows], data.rows.exposure
    metrics = {"deviance": 2 * loss} if getattr(target.loss, "is_halved", False) else {}
    if isinstance(data.task, Survival):
        metrics["concordance"] = _within_folds(
            held_out,
            lambda is_used: concordance(
                y[is_used, 0], y[is_used, 1], predicted[is_used], weights[is_used]
            ),
        )
    elif exposure is not None:
        expected = predicted * exposure[held_out.rows]
        metrics["observed_over_expected"] = (weights @ y) / (weights @ expected)
    else:
        size = np.abs(y - predicted).max() or 1.0  # so that no square overflows
        metrics["rmse"] = size * np.sqrt(np.average(((y - predicted) / size) ** 2, weights=weights))
        metrics["mae"] = np.average(np.abs(y - predicted), weights=weights)
        if data.settings.criterion == "quantile":
            metrics["share_at_or_below"] = np.average(y <= predicted, weights=weights)
    return _plain(metrics)


def calibration(predicted: Floats, happened: Bools, weights: Floats) -> Floats:
    """Rows of (mean predicted, observed, share of weight), in up to ten rising bins."""
    quantiles = np.arange(1, _BINS) / _BINS
    edges = np.unique(np.quantile(predicted, quantiles, weights=weights, method="inverted_cdf"))
    bins: Ints = np.searchsorted(edges, predicted)
    sums = np.array([np.bincount(bins, weights * part) for part in (predicted, happened, 1)]).T
    sums = sums[sums[:, 2] > 0]
    return np.column_stack([sums[:, :2] / sums[:, 2:], sums[:, 2] / weights.sum()])


def _within_folds(held_out: OutOfFold, ranking_score: Callable[[Bools], float]) -> float:
    """The mean over folds. Pooled, the folds' trees would be ranked against each other."""
    folds = [held_out.fold == number for number in np.unique(held_out.fold)]
    scores = np.array([ranking_score(is_in_fold) for is_in_fold in folds])
    weights = np.array([held_out.weights[is_in_fold].sum() for is_in_fold in folds]) * ~np.isnan(
        scores
    )
    if not weights.any():
        return ranking_score(np.ones(len(held_out.rows), bool))
    return float(np.average(np.nan_to_num(scores), weights=weights))


def _plain(metrics: dict[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in metrics.items()}
