"""How well the whole procedure predicts rows that it has not seen."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from secateur.assess import metrics as figures
from secateur.assess.peers import peer_predictions
from secateur.assess.resampling import (
    HeldOut,
    Tested,
    check_is_tree,
    check_repeatable,
    looks_forward,
    out_of_fold,
    problem_of,
    subject_of,
)
from secateur.engine.target import Target
from secateur.estimators.base import BaseTree
from secateur.fit.dataset import Problem
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model, procedure_digest, tree_digest
from secateur.settings import class_place
from secateur.tasks.base import Outcome
from secateur.tasks.classification import ClassTarget
from secateur.views.phrases import figure, plain
from secateur.views.summaries import copies_text, percent
from secateur.views.tables import HasSections, Section

_MOST_CLASSES_PRINTED = 12


@dataclass(frozen=True)
class Score:
    """Another model's loss on the same rows, and the standard error of its gap to the tree's."""

    loss: float
    se: float
    difference_se: float


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(HasSections):
    """What `evaluate` found. Print it, or pass it to `report`."""

    _subject: str
    method: str
    loss_name: str
    loss: float
    se: float
    baseline: Score  # of predicting with no split
    peers: dict[str, Score]
    metrics: dict[str, float]
    n_leaves: Ints  # of each fold's tree
    predictions: NDArray[Any]  # by row; NaN or None for one that was never tested
    classes: NDArray[Any] | None = None
    probabilities: Floats | None = None
    positive: Any = None  # the class that sensitivity and calibration are about
    confusion_matrix: Floats | None = None  # by true and then predicted class
    calibration: Floats | None = None  # rows of (predicted, observed, share of weight)

    @property
    def baseline_loss(self) -> float:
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

    `cv` gives the outer folds: by default the estimator's own splitter, or 10. Groups and an order
    in time are kept in the inner folds too. With ``test=(X_test, y_test)`` one tree is fitted on X
    and scored there; a third item may be a dict with the test rows' `sample_weight`, `groups`,
    `counts` or `exposure`. With ``cv="prefit"`` a fitted tree is scored on X as it is. That is the
    only way for one that was pruned by hand, copied, refitted or given a threshold.

    `peers` adds a random forest and gradient boosting. `label` names the positive class, which is
    otherwise the rarer of two.

    >>> from secateur import TreeRegressor
    >>> X = np.arange(200.0)[:, None]
    >>> result = evaluate(TreeRegressor(), X, X[:, 0] > 99)
    >>> result.loss < 0.01 < result.baseline_loss
    True
    """
    by_row = {"groups": groups, "counts": counts, "exposure": exposure}
    is_prefit = isinstance(cv, str) and cv == "prefit"
    if is_prefit:
        check_is_tree(estimator)
    else:
        check_repeatable(estimator)
    fitted = estimator._model if is_prefit else None
    problem = problem_of(estimator, X, y, sample_weight, **by_row, fitted=fitted)
    if test is not None and cv is not None:
        raise ValueError("Give either test or cv, since each says which rows to score.")
    if is_prefit and peers:
        raise ValueError("peers need training rows. Pass those as X, and these as test=(X, y).")
    if test is None and not is_prefit:
        (held_out,), folds = out_of_fold(problem, cv)
        method = f"The whole procedure, with its choice of size, in {folds.n_folds} outer folds."
        method += "" if looks_forward(folds) else _dates_text(held_out)
        trained = [folds.counts(number)[0] for number in range(folds.n_folds) if peers]
        outcome, subject = problem.response.outcome, subject_of(problem)
    else:
        model, scored = (fitted, problem) if fitted else _fit_for(estimator, problem, test)
        held_out = HeldOut(scored, [Tested.by(model, scored, scored.counts)], False)
        method, trained = (
            f"One tree on {scored.counts.sum():,} test rows.",
            [problem.counts] * peers,
        )
        outcome = replace(scored.response.outcome, operating_point=model.outcome.operating_point)
        subject = tree_digest(model) if fitted else procedure_digest(model, problem.params)
    method = f"{method} {copies_text(held_out.problem.n_copies)}".strip()

    tables = (held_out.problem.table[part.rows] for part in held_out.parts)
    others = [peer_predictions(problem, *pair) for pair in zip(trained, tables, strict=False)]
    return _summarise(held_out, outcome, (subject, method), others, label)


def _fit_for(estimator: BaseTree, problem: Problem, test: Any) -> tuple[Model, Problem]:
    if not (isinstance(test, tuple | list) and len(test) in (2, 3)):
        raise ValueError("test must be (X_test, y_test), perhaps with a dict of per-row arguments.")
    by_row: dict[str, Any] = dict(*test[2:])
    tree = clone(estimator)._fit(problem)
    model = replace(tree._model, schema=problem.schema)  # with every level, for the peers
    return model, problem_of(tree, *test[:2], **by_row, fitted=model)


def _dates_text(held_out: HeldOut) -> str:
    used = sorted({place for part in held_out.parts for place in part.used_columns})
    columns = (held_out.problem.schema.columns[place] for place in used)
    if not (names := [plain(column.name) for column in columns if column.has_dates]):
        return ""
    return (
        f" The folds were shuffled, and the tree splits on {', '.join(names)}, so this is not its "
        "loss on later dates. For that, sort the rows and pass cv=TimeSeriesSplit(), or pass the "
        "later rows as test=; in the shell, --time-order or --test."
    )


def _summarise(
    held_out: HeldOut,
    outcome: Outcome,
    about: tuple[str, str],
    others: list[dict[str, Floats]],
    label: Any,
) -> Evaluation:
    problem, parts = held_out.problem, held_out.parts
    target = problem.target(problem.counts)

    def losses_of(values: list[Floats]) -> Floats:
        pairs = zip(parts, values, strict=True)
        return np.concatenate([_losses(target, outcome, part, own) for part, own in pairs])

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
    shared = (*about, outcome.risk_name, loss, se, baseline, peers)
    sizes, by_row = np.array([part.n_leaves for part in parts]), held_out.by_row()
    if not isinstance(target, ClassTarget) or outcome.classes is None:
        return Evaluation(*shared, figures.number_metrics(held_out, loss), sizes, by_row[:, 0])

    classes, truth, chances = outcome.classes, problem.response.y[held_out.rows], held_out.values
    weights = held_out.weights * target.prior_factors[truth]
    positive = positive_place(problem, outcome, label)
    watched = outcome.decide(chances) if len(classes) != 2 else np.full(len(truth), positive)
    predictions, is_untested = classes[outcome.decide(by_row)], np.isnan(by_row[:, 0])
    return Evaluation(
        *shared,
        figures.class_metrics(held_out, outcome, weights, positive),
        sizes,
        np.where(is_untested, None, predictions) if is_untested.any() else predictions,  # type: ignore[call-overload]
        classes,
        by_row,
        classes.tolist()[positive] if len(classes) == 2 else None,
        figures.confusion_matrix(held_out, outcome, held_out.weights * problem.weights.max()),
        figures.calibration(chances[np.arange(len(truth)), watched], truth == watched, weights),
    )


def _losses(target: Target, outcome: Outcome, part: Tested, values: Floats) -> Floats:
    if isinstance(target, ClassTarget) and target.prunes_on_error and outcome.operating_point:
        values = np.eye(2)[outcome.decide(values)]  # the threshold decides, and not the costs
    forecasts = target.forecasts(values, part.n_trained)
    return target.held_out_losses(forecasts, part.n_trained, np.arange(len(part.rows)), part.rows)


def positive_place(problem: Problem, outcome: Outcome, label: Any) -> int:
    """The class that was named or is flagged; else the rarer, or at a tie the later."""
    assert outcome.classes is not None
    if label is not None:
        return class_place(label, outcome.classes.tolist(), "label")
    if outcome.operating_point:
        return outcome.operating_point.positive
    totals = np.bincount(problem.response.y, problem.weights * problem.counts, 2)
    return int(totals[1] <= totals[0])
