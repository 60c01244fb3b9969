"""How well the whole procedure predicts rows that it has not seen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from secateur.assess.breakdowns import Outcomes, stability_index
from secateur.assess.contrast import check_comparable, contrast
from secateur.assess.estimates import WeightedTests
from secateur.assess.metrics import class_figures, confusion_matrix, number_figures, roc_points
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
from secateur.assess.results import Evaluation, Score
from secateur.engine.target import Target
from secateur.estimators.base import BaseTree
from secateur.fit.dataset import Dataset
from secateur.fit.folds import Folds
from secateur.fit.procedure import fit_dataset
from secateur.fit.steering import fingerprint_of
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model, procedure_digest, short_digest, tree_digest
from secateur.model.split import each_split
from secateur.settings import Settings
from secateur.support import warn
from secateur.tasks.base import Task
from secateur.tasks.classification import Classification, ClassTarget, class_index
from secateur.tasks.rate import RateTarget
from secateur.views.findings import NAMES, Estimate, Findings
from secateur.views.phrases import count_of, plain
from secateur.views.summaries import copies_text

# What one kind of target gives: its outcomes, its figures, and its own fields of an `Evaluation`.
_Particulars = tuple[Outcomes, dict[str, Estimate], dict[str, Any]]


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
    against: BaseTree | None = None,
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
    against : fitted estimator, optional
        With "prefit", a second tree to compare with, row by row. X needs the columns of both.

    Returns
    -------
    Evaluation
        The loss with its standard error, the usual figures with intervals, and each prediction.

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
    if test is not None and cv is not None:
        raise ValueError("Give either test or cv, since each says which rows to score.")
    if is_prefit:
        if peers:
            raise ValueError("peers need training rows. Pass those as X, and these as test=(X, y).")
        check_is_tree(estimator)
        data, rival = dataset_of(estimator, X, y, estimator._model, **by_row), None
        if against is not None:
            check_is_tree(against)
            rival = against._model, against.apply(X)
        return evaluate_model(estimator._model, data, label=label, rival=rival)
    if against is not None:
        raise ValueError("against compares two fitted trees. Add cv='prefit', and give fresh rows.")

    check_repeatable(estimator)
    data = dataset_of(estimator, X, y, **by_row)
    other = with_other_search(data) if peers else None
    if test is None:
        folds, inner = outer_folds(data, cv)
        (held_out,) = out_of_fold(data, folds, inner)
        of_other = out_of_fold(other, folds, inner)[0].parts if other else []
        trained = [folds.counts(number)[0] for number in range(folds.n_folds) if peers]
        trial = _Trial(held_out, data.task, subject_of(data), *_across_folds(held_out, folds))
    else:
        model, scored = _fit_for(estimator, data, test)
        trial = replace(_of_one_tree(model, scored), subject=procedure_digest(model))
        of_other = [Tested.by(fit_dataset(other), scored, scored.rows.counts)] if other else []
        trained = [data.rows.counts] if peers else []

    tables = (trial.held_out.data.table[part.rows] for part in trial.held_out.parts)
    others = [peer_predictions(data, *pair) for pair in zip(trained, tables, strict=False)]
    if other:
        name = f"{other.settings.search} tree"
        others = [{name: x.values} | rest for x, rest in zip(of_other, others, strict=True)]
    return _summarise(trial, label, others=others)


def evaluate_model(
    model: Model,
    data: Dataset,
    *,
    label: Any = None,
    rival: tuple[Model, Ints] | None = None,
    data_name: str | None = None,
) -> Evaluation:
    """`rival` is a second model, with the leaf that it gives each row."""
    if rival:
        check_comparable(model, rival[0])
        if (name := rival[0].task.target_name) != model.task.target_name:
            warn(f"The other tree predicts {name!r}, and this one {model.task.target_name!r}.")
    return _summarise(_of_one_tree(model, data, data_name), label, rival=rival)


@dataclass(frozen=True, eq=False)
class _Trial:
    held_out: OutOfFold
    task: Task
    subject: str
    method: str
    rows: str
    model: Model | None = None  # if it is of one tree
    is_optimistic: bool = False


def _across_folds(held_out: OutOfFold, folds: Folds) -> tuple[str, str]:
    method = f"The whole procedure, with its choice of size, in {folds.n_folds} outer folds."
    if not looks_forward(folds):
        method += _dates_text(held_out)
    if any(split.learned_from for split in each_split(held_out.data.settings.start)):
        method += " Its given splits were learned: if from any of these rows, it is optimistic."
    return method, f"{round(held_out.counts.sum()):,} rows that they had not seen"


def _of_one_tree(model: Model, data: Dataset, data_name: str | None = None) -> _Trial:
    check_start_is_not_from(data)
    held_out = OutOfFold(data, [Tested.by(model, data, data.rows.counts)], False)
    is_optimistic = not model.before_refit and fingerprint_of(data, model.tree) == model.fingerprint
    rows = count_of(data.rows.counts.sum(), "training row" if is_optimistic else "test row")
    rows += f" of {plain(data_name)}" if data_name else ""
    method = f"One tree, {short_digest(model)}, on {rows}."
    if is_optimistic:
        method += " It learned from them, so these figures are optimistic."
    return _Trial(
        held_out=held_out,
        task=replace(data.task, operating_point=model.task.operating_point),
        subject=tree_digest(model),
        method=method,
        rows=rows,
        model=model,
        is_optimistic=is_optimistic,
    )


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
    trial: _Trial,
    label: Any,
    *,
    others: Sequence[dict[str, Floats]] = (),
    rival: tuple[Model, Ints] | None = None,
) -> Evaluation:
    held_out, task, model = trial.held_out, trial.task, trial.model
    data, parts, target = held_out.data, held_out.parts, held_out.data.target()

    def losses_of(values: list[Floats], decider: Task = task) -> Floats:
        pairs = zip(parts, values, strict=True)
        return np.concatenate(
            [_losses(data.settings, target, task, decider, *pair) for pair in pairs]
        )

    def in_user_units(losses: Any) -> Any:
        with np.errstate(over="ignore"):
            return np.ldexp(losses, target.exponent)

    def score(values: list[Floats]) -> Score:
        losses = losses_of(values)
        figures = *held_out.mean_and_error(losses), held_out.mean_and_error(losses - own_losses)[1]
        return Score(*in_user_units(figures).tolist())

    own_losses = losses_of([part.values for part in parts])
    loss, se = in_user_units(held_out.mean_and_error(own_losses)).tolist()
    root_values = [np.tile(part.root_value, (len(part.rows), 1)) for part in parts]
    by_loss = WeightedTests(held_out, held_out.weights)  # a loss has any priors in it already
    if isinstance(task, Classification) and isinstance(target, ClassTarget):
        positive = positive_index(data, task, label)
        outcomes, figures, fields = _of_classes(held_out, task, target, positive)
        watched = positive if len(task.classes) == 2 else None
    else:
        (outcomes, figures, fields), watched = _of_numbers(held_out, task, target), None
    if getattr(target.loss, "is_halved", False):
        figures["deviance"] = Estimate(*(2 * in_user_units(by_loss.mean(own_losses))).tolist())
        left, low, high = by_loss.ratio(own_losses, losses_of(root_values))
        figures["explained"] = Estimate(1 - left, 1 - high, 1 - low)
    by_chance, remarks = 0.0, []
    if model:
        fields["by_leaf"] = by_leaf = outcomes.by_leaf(model)
        sizes = model.tree.count[0], held_out.counts.sum()
        figures["psi"] = Estimate(stability_index(by_leaf[:, 1], by_leaf[:, 2], *sizes))
        by_chance = special.chdtri(max(model.n_leaves - 1, 1), 0.05) * (1 / sizes[0] + 1 / sizes[1])
    if model and rival:
        theirs = losses_of([rival[0].tree.value[rival[1][held_out.rows]]], rival[0].task)
        gap = Estimate(*in_user_units(by_loss.mean(own_losses - theirs, is_signed=True)).tolist())
        fields["against"] = contrast(outcomes, model, *rival, gap, watched)
        remarks.append(fields["against"]._summary(task.risk_name))

    figures = {name: figures[name] for name in NAMES if name in figures}
    reweighted = ""
    if data.settings.priors:
        reweighted = "All but the confusion matrix is reweighted to the priors."
    tried = "This tree was" if model else "Trees made in the same way as this one were"
    return Evaluation(
        _subject=trial.subject,
        _rows=trial.rows,
        _found=Findings(
            f"{tried} tried on {trial.rows}.",
            trial.is_optimistic,
            figures,
            watched,
            by_chance,
            tuple(remarks),
        ),
        method=" ".join(filter(None, [trial.method, reweighted, copies_text(data.n_copies)])),
        loss_name=task.risk_name,
        loss=loss,
        se=se,
        baseline=score(root_values),
        peers={
            name: score([fold[name] for fold in others]) for name in (others[0] if others else ())
        },
        metrics={name: x.value for name, x in figures.items()},
        intervals={name: (x.low, x.high) for name, x in figures.items() if name != "psi"},
        n_leaves=np.array([part.n_leaves for part in parts]),
        **fields,
    )


def _of_classes(
    held_out: OutOfFold, task: Classification, target: ClassTarget, positive: int
) -> _Particulars:
    data, chances, n_classes = held_out.data, held_out.values, len(task.classes)
    truth, decided, by_row = data.rows.y[held_out.rows], task.decide(chances), held_out.by_row()
    of = WeightedTests(held_out, held_out.weights * target.prior_factors[truth])
    watched = decided if n_classes != 2 else np.full(len(truth), positive)
    outcomes = Outcomes(of, chances[np.arange(len(truth)), watched], truth == watched)
    predictions, is_untested = task.predictions(by_row), np.isnan(by_row[:, 0])
    if is_untested.any():
        predictions = np.where(is_untested, None, predictions)  # type: ignore[call-overload]
    weights = held_out.weights * data.rows.weights.max()
    fields: dict[str, Any] = {
        "_quantity": "probability of the class given",
        "predictions": predictions,
        "classes": task.classes,
        "probabilities": by_row,
        "confusion_matrix": confusion_matrix(truth, decided, weights, n_classes),
        "calibration": outcomes.calibration(),
        "_observed_intervals": outcomes.observed_intervals(),
    }
    if n_classes == 2:
        fields |= {
            "_quantity": task.quantity(positive),
            "positive": task.classes.tolist()[positive],
            "gains": outcomes.gains(),
            "_roc": roc_points(truth == positive, outcomes.predicted, of.weights),
        }
    return outcomes, class_figures(of, task, positive), fields


def _of_numbers(held_out: OutOfFold, task: Task, target: Target) -> _Particulars:
    of, rows, data = WeightedTests(held_out, held_out.weights), held_out.rows, held_out.data
    if isinstance(target, RateTarget):
        outcomes = Outcomes(of, held_out.values[:, 0], target.events[rows], target.exposure[rows])
    else:
        outcomes = Outcomes(of, held_out.values[:, 0], data.rows.y[rows])
    fields: dict[str, Any] = {"_quantity": task.statistic, "predictions": held_out.by_row()[:, 0]}
    if task.statistic == "mean" or isinstance(target, RateTarget):
        fields["calibration"] = outcomes.calibration()
        fields["_observed_intervals"] = outcomes.observed_intervals()
    if task.statistic == "rate":
        fields["actual_expected"] = outcomes.sums[:, ::-1] * data.rows.weights.max()
    return outcomes, number_figures(of), fields


def _losses(
    settings: Settings, target: Target, task: Task, decider: Task, part: Tested, values: Floats
) -> Floats:
    """`decider` is the task of the tree that gave the values: it may have a threshold or costs."""
    has_own_way = decider is not task or decider.operating_point
    if isinstance(decider, Classification) and settings.prunes_on_error and has_own_way:
        values = np.eye(len(decider.classes))[decider.decide(values)]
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
