"""How well the whole procedure predicts rows that it has not seen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secateur.assess.metrics import calibration, class_metrics, confusion_matrix, number_metrics
from secateur.assess.peers import peer_predictions, with_other_search
from secateur.assess.resampling import (
    OutOfFold,
    Tested,
    check_is_tree,
    check_repeatable,
    check_start_is_not_from,
    dataset_of,
    looks_forward,
    out_of_fold,
    outer_folds,
    subject_of,
)
from secateur.engine.target import Target
from secateur.estimators.base import BaseTree
from secateur.fit.dataset import Dataset
from secateur.fit.procedure import fit_dataset
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model, procedure_digest, tree_digest
from secateur.model.split import each_split
from secateur.settings import Settings
from secateur.tasks.base import Task
from secateur.tasks.classification import Classification, ClassTarget, class_index
from secateur.views.phrases import figure, plain
from secateur.views.summaries import copies_text, percent
from secateur.views.tables import HasSections, Section

_MOST_CLASSES_PRINTED = 12


@dataclass(frozen=True)
class Score:
    """Another model's loss on the same rows.

    Attributes
    ----------
    loss, se : float
        Its held-out mean, and the standard error of that.
    difference_se : float
        The standard error of its gap to the tree's.
    """

    loss: float
    se: float
    difference_se: float


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(HasSections):
    """What `evaluate` found. Print it, or pass it to `report`.

    Attributes
    ----------
    method : str
        Which rows were scored, and how.
    loss_name : str
        The loss, which is the one that cross-validation uses.
    loss, se : float
        Its held-out mean, and the standard error of that.
    baseline : Score
        The same for predicting with no split.
    peers : dict of Score
        The same for each peer, by name.
    metrics : dict of float
        The task's usual figures, such as "auc" or "rmse".
    n_leaves : array
        The size of each fold's tree.
    predictions, probabilities : array
        By row; NaN or None for one that was never tested.
    classes, positive
        The labels, and the one that sensitivity and calibration are about.
    confusion_matrix : array
        By true and then predicted class.
    calibration : array
        Rows of (predicted, observed, share of weight).
    """

    _subject: str
    method: str
    loss_name: str
    loss: float
    se: float
    baseline: Score
    peers: dict[str, Score]
    metrics: dict[str, float]
    n_leaves: Ints
    predictions: NDArray[Any]
    classes: NDArray[Any] | None = None
    probabilities: Floats | None = None
    positive: Any = None
    confusion_matrix: Floats | None = None
    calibration: Floats | None = None

    @property
    def baseline_loss(self) -> float:
        """The loss of predicting with no split."""
        return self.baseline.loss

    def _sections(self) -> list[Section]:
        rows = [["model", self.loss_name, "se", "against the tree"]]
        rows.append(["tree", figure(self.loss), figure(self.se, 2), ""])
        for name, score in {"no split": self.baseline, **self.peers}.items():
            gap = f"{score.loss - self.loss:+,.4g} ± {figure(score.difference_se, 2)}"
            rows.append([name, figure(score.loss), figure(score.se, 2), gap])
        sizes = " to ".join(f"{n:,}" for n in sorted({self.n_leaves.min(), self.n_leaves.max()}))
        named = [[name.replace("_", " "), figure(value)] for name, value in self.metrics.items()]
        about = "" if self.positive is None else f"The positive class is {plain(self.positive)}."
        return [
            Section("Held-out loss", f"{self.method} Leaves: {sizes}.", rows),
            Section("Figures", about, [["figure", "value"], *named]),
            *self._class_sections(),
        ]

    def _class_sections(self) -> Iterator[Section]:
        if self.classes is None or self.confusion_matrix is None or self.calibration is None:
            return
        if len(self.classes) <= _MOST_CLASSES_PRINTED:
            names = [plain(label) for label in self.classes]
            counts = zip(names, self.confusion_matrix, strict=True)
            rows = [["true / predicted", *names], *([n, *map(figure, row)] for n, row in counts)]
            yield Section("Confusion matrix", "", rows)
        what = "the predicted class" if self.positive is None else plain(self.positive)
        rows = [
            ["predicted", "observed", "of rows"],
            *([*map(percent, r)] for r in self.calibration),
        ]
        yield Section("Calibration", f"The probability of {what}.", rows)


def evaluate(
    estimator: BaseTree,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    groups: Any = None,
    counts: Any = None,
    exposure: Any = None,
    cv: Any = None,
    test: tuple[Any, ...] | None = None,
    peers: bool = False,
    label: Any = None,
) -> Evaluation:
    """The loss on unseen rows of growing, pruning and choosing a tree as `estimator` does.

    Parameters
    ----------
    estimator : TreeClassifier, TreeRegressor or SurvivalTree
        Its parameters are used. It need not be fitted.
    X, y : array, frame or series
        As for `fit`.
    sample_weight, groups, counts, exposure : array or series, optional
        As for `fit`.
    cv : int, splitter, list of (train, test) positions, or "prefit", optional
        The outer folds: by default the estimator's own splitter, or 10. Groups and an order in
        time are kept in the inner folds too. With "prefit" a fitted tree is scored on X as it is.
        That is the only way for one that was pruned by hand, copied, refitted or given a threshold.
    test : tuple, optional
        ``(X_test, y_test)``: one tree is fitted on X and scored there. A third item may be a dict
        with the test rows' `sample_weight`, `groups`, `counts` or `exposure`.
    peers : bool
        Whether to add a random forest, gradient boosting, and a guided tree; or, if the estimator
        is guided, a greedy one.
    label : optional
        The positive class, which is otherwise the rarer of two.

    Returns
    -------
    Evaluation
        The loss with its standard error, the task's usual figures, and each row's prediction.

    Examples
    --------
    >>> from secateur import TreeRegressor
    >>> X = np.arange(200.0)[:, None]
    >>> result = evaluate(TreeRegressor(), X, X[:, 0] > 99)
    >>> result.loss < 0.01 < result.baseline_loss
    True
    """
    by_row = {
        "sample_weight": sample_weight,
        "groups": groups,
        "counts": counts,
        "exposure": exposure,
    }
    is_prefit = isinstance(cv, str) and cv == "prefit"
    if is_prefit:
        check_is_tree(estimator)
    else:
        check_repeatable(estimator)
    fitted = estimator._model if is_prefit else None
    data = dataset_of(estimator, X, y, fitted, **by_row)
    if test is not None and cv is not None:
        raise ValueError("Give either test or cv, since each says which rows to score.")
    if is_prefit and peers:
        raise ValueError("peers need training rows. Pass those as X, and these as test=(X, y).")
    other = with_other_search(data) if peers else None
    if test is None and not is_prefit:
        folds, inner = outer_folds(data, cv)
        (held_out,) = out_of_fold(data, folds, inner)
        of_other = out_of_fold(other, folds, inner)[0].parts if other else []
        method = f"The whole procedure, with its choice of size, in {folds.n_folds} outer folds."
        if not looks_forward(folds):
            method += _dates_text(held_out)
        if any(split.learned_from for split in each_split(data.settings.start)):
            method += " Its given splits were learned: if from any of these rows, it is optimistic."
        trained = [folds.counts(number)[0] for number in range(folds.n_folds) if peers]
        task, subject = data.task, subject_of(data)
    else:
        model, scored = (fitted, data) if fitted else _fit_for(estimator, data, test)
        check_start_is_not_from(scored)
        held_out = OutOfFold(scored, [Tested.by(model, scored, scored.rows.counts)], False)
        method = f"One tree on {scored.rows.counts.sum():,} test rows."
        trained = [data.rows.counts] if peers else []
        of_other = [Tested.by(fit_dataset(other), scored, scored.rows.counts)] if other else []
        task = replace(scored.task, operating_point=model.task.operating_point)
        subject = tree_digest(model) if fitted else procedure_digest(model)
    method = f"{method} {copies_text(held_out.data.n_copies)}".strip()

    tables = (held_out.data.table[part.rows] for part in held_out.parts)
    others = [peer_predictions(data, *pair) for pair in zip(trained, tables, strict=False)]
    if other:
        name = f"{other.settings.search} tree"
        others = [{name: x.values} | rest for x, rest in zip(of_other, others, strict=True)]
    return _summarise(held_out, task, others, subject=subject, method=method, label=label)


def _fit_for(estimator: BaseTree, data: Dataset, test: Any) -> tuple[Model, Dataset]:
    if not (isinstance(test, tuple | list) and len(test) in (2, 3)):
        raise ValueError("test must be (X_test, y_test), perhaps with a dict of per-row arguments.")
    by_row: dict[str, Any] = dict(*test[2:])
    model = replace(fit_dataset(data), schema=data.schema)  # with every level, for the peers
    return model, dataset_of(estimator, test[0], test[1], model, **by_row)


def _dates_text(held_out: OutOfFold) -> str:
    used = sorted({index for part in held_out.parts for index in part.used_columns})
    columns = (held_out.data.schema.columns[index] for index in used)
    if not (names := [plain(column.name) for column in columns if column.has_dates]):
        return ""
    return (
        f" The folds were shuffled, and the tree splits on {', '.join(names)}, so this is not its "
        "loss on later dates. For that, sort the rows and pass cv=TimeSeriesSplit(), or pass the "
        "later rows as test=; in the shell, --time-order or --test."
    )


def _summarise(
    held_out: OutOfFold,
    task: Task,
    others: list[dict[str, Floats]],
    *,
    subject: str,
    method: str,
    label: Any,
) -> Evaluation:
    data, parts = held_out.data, held_out.parts
    target = data.target()

    def losses_of(values: list[Floats]) -> Floats:
        pairs = zip(parts, values, strict=True)
        return np.concatenate(
            [_losses(data.settings, target, task, part, predicted) for part, predicted in pairs]
        )

    def in_user_units(values: Floats) -> list[float]:
        with np.errstate(over="ignore"):
            return [float(np.ldexp(x, target.exponent)) for x in held_out.mean_and_error(values)]

    def score(values: list[Floats]) -> Score:
        losses = losses_of(values)
        return Score(*in_user_units(losses), in_user_units(losses - own_losses)[1])  # type: ignore[call-arg]

    own_losses = losses_of([part.values for part in parts])
    loss, se = in_user_units(own_losses)
    baseline = score([np.tile(part.root_value, (len(part.rows), 1)) for part in parts])
    peers = {name: score([fold[name] for fold in others]) for name in (others[0] if others else ())}
    by_row = held_out.by_row()
    result = Evaluation(
        _subject=subject,
        method=method,
        loss_name=task.risk_name,
        loss=loss,
        se=se,
        baseline=baseline,
        peers=peers,
        metrics={},
        n_leaves=np.array([part.n_leaves for part in parts]),
        predictions=by_row[:, 0],
    )
    if not (isinstance(task, Classification) and isinstance(target, ClassTarget)):
        return replace(result, metrics=number_metrics(held_out, target, loss))

    classes, truth, chances = task.classes, data.rows.y[held_out.rows], held_out.values
    weights = held_out.weights * target.prior_factors[truth]
    positive = positive_index(data, task, label)
    watched = task.decide(chances) if len(classes) != 2 else np.full(len(truth), positive)
    predictions, is_untested = task.predictions(by_row), np.isnan(by_row[:, 0])
    if is_untested.any():
        predictions = np.where(is_untested, None, predictions)  # type: ignore[call-overload]
    return replace(
        result,
        metrics=class_metrics(held_out, task, weights, positive),
        predictions=predictions,
        classes=classes,
        probabilities=by_row,
        positive=classes.tolist()[positive] if len(classes) == 2 else None,
        confusion_matrix=confusion_matrix(
            held_out, task, held_out.weights * data.rows.weights.max()
        ),
        calibration=calibration(chances[np.arange(len(truth)), watched], truth == watched, weights),
    )


def _losses(settings: Settings, target: Target, task: Task, part: Tested, values: Floats) -> Floats:
    if isinstance(task, Classification) and task.operating_point and settings.prunes_on_error:
        values = np.eye(2)[task.decide(values)]  # the threshold decides, and not the costs
    forecasts = target.forecasts(values, part.n_trained)
    return target.held_out_losses(forecasts, part.n_trained, np.arange(len(part.rows)), part.rows)


def positive_index(data: Dataset, task: Classification, label: Any) -> int:
    """The class that was named or is flagged; else the rarer, or at a tie the later."""
    if label is not None:
        return class_index(label, task.classes.tolist(), "label")
    if task.operating_point:
        return task.operating_point.positive
    totals = np.bincount(data.rows.y, data.rows.weights * data.rows.counts, 2)
    return int(totals[1] <= totals[0])
