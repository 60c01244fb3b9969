"""The three estimators, and opening a saved one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from secateur.data.cells import cells_of_array
from secateur.data.tables import as_table
from secateur.data.vectors import (
    TARGET,
    as_numbers,
    check_aligned,
    name_of,
    read_labels,
    read_numbers,
    read_weights,
    refuse_rows,
)
from secateur.estimators.base import BaseTree
from secateur.estimators.docstrings import with_shared_parameters
from secateur.estimators.params_json import params_from_json
from secateur.fit.dataset import Response, pruned
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.saved.format import read_model
from secateur.settings import (
    check_choice,
    check_option,
    class_place,
    cost_matrix,
    is_amount,
    prior_vector,
)
from secateur.support import require
from secateur.tasks.base import OperatingPoint, Outcome
from secateur.tasks.classification import ClassTarget
from secateur.tasks.losses import ClassLoss, Entropy, Gamma, Gini, MeanLoss, Poisson, SquaredError
from secateur.tasks.regression import MeanTarget, QuantileTarget, RateTarget
from secateur.tasks.survival import concordance, hazard_exposure

_LOSSES: dict[str, tuple[ClassLoss, str]] = {
    "gini": (Gini(), "Brier score"),
    "entropy": (Entropy(), "log loss (bits)"),
}

_MEAN_LOSSES: dict[str, tuple[MeanLoss, str]] = {
    "squared_error": (SquaredError(), "mean squared error"),
    "gamma": (Gamma(), "half gamma deviance"),
}
CRITERIA = (*_MEAN_LOSSES, "absolute_error", "quantile", "poisson")

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BY_TASK: dict[str, Any] = {
    "classification": TreeClassifier,
    "regression": TreeRegressor,
    "rate": TreeRegressor,
    "survival": SurvivalTree,
}


@with_shared_parameters
class TreeClassifier(ClassifierMixin, BaseTree):  # type: ignore[misc]
    """A classification tree, pruned exactly and sized by cross-validation.

    Parameters
    ----------
    criterion : "gini" or "entropy"
        The impurity that picks splits.
    risk : "auto", "impurity" or "error"
        What pruning trades against size. "auto" is "error" if `costs` is given.
    costs : dict, optional
        ``{(true, predicted): cost}``. Other mistakes cost 1. Probabilities are not affected.
    priors : dict, optional
        ``{label: prior}``, for a population whose classes are mixed otherwise than the table's.
    max_bins : int
        For a Dask frame only: how many quantiles a numeric column is cut at.
    {shared}

    Examples
    --------
    >>> tree = TreeClassifier().fit([[age] for age in range(20, 60)], ["no"] * 25 + ["yes"] * 15)
    >>> print(tree.to_text())
    [0] y (37.5% yes, 15 of 40 rows)
    ├─ [1] x0 <= 44.5 or blank → no (0% yes, 0 of 25 rows)
    └─ [2] x0 > 44.5 → yes (100% yes, 15 of 15 rows)
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        risk: str = "auto",
        costs: Mapping[tuple[Any, Any], float] | None = None,
        priors: Mapping[Any, float] | None = None,
        alpha: float | str | None = "cv",
        cv: Any = 10,
        rule: str = "paired",
        max_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = "from_dtype",
        level_guard: bool = True,
        missing: str = "learn",
        missing_values: Any = None,
        runner_ups: int = 0,
        monotonic_cst: Any = None,
        search: str = "greedy",
        max_bins: int = 255,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, in columns.

        Example: ``tree.predict_proba(X)[:, 1]``.
        """
        return self._by_leaf(self._model.tree.value, X, self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted. Example: ``tree.score(X_test, y_test)``."""
        check_aligned(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))

    @property
    def operating_point_(self) -> OperatingPoint | None:
        """The threshold that `secateur.choose_threshold` set, with its bound; else None."""
        return self._model.outcome.operating_point

    def _response(self, y: Any, n_rows: int, exposure: Any, classes: Any = None) -> Response:
        check_choice("criterion", self.criterion, _LOSSES)
        loss, risk_name = _LOSSES[self.criterion]
        if exposure is not None:
            raise ValueError("exposure is for TreeRegressor(criterion='poisson').")
        found, labels = read_labels(y, n_rows)
        if classes is None:
            classes = found
        else:
            places = [class_place(label, classes.tolist(), "y") for label in found.tolist()]
            labels = np.take(places, labels)
        costs = cost_matrix(self.costs, classes.tolist())
        priors = prior_vector(self.priors, classes.tolist())
        on_error = self.risk == "error" or (self.risk == "auto" and self.costs is not None)
        if on_error:
            risk_name = "error rate" if costs is None else "cost per row"

        def target(weights: Floats, counts: Ints, is_bounded: bool) -> ClassTarget:
            if is_bounded and len(classes) > 2:
                raise ValueError(
                    f"monotonic_cst needs two classes, and y has {len(classes)}. "
                    "Fit one class against the rest."
                )
            return ClassTarget(
                loss,
                labels,
                len(classes),
                weights,
                counts,
                costs=costs,
                priors=priors,
                prunes_on_error=on_error,
                is_bounded=is_bounded and len(classes) == 2,
            )

        outcome = Outcome("classification", name_of(y), "class", risk_name, classes, costs)
        return Response(outcome, labels, target)


@with_shared_parameters
class TreeRegressor(RegressorMixin, BaseTree):  # type: ignore[misc]
    """A regression tree, pruned exactly and sized by cross-validation.

    Parameters
    ----------
    criterion : "squared_error", "absolute_error", "quantile", "poisson", "gamma", or a loss
        What splits, pruning and validation all minimise. A loss of your own is a NamedTuple with
        a ``deviance(y, mean)`` method.
    quantile : float
        The level for "quantile".
    shrink : float
        For "poisson", the coefficient of variation of the prior that keeps rates off zero. It is
        worth ``1 / shrink ** 2`` events at the overall rate; 0 is no prior.
    max_bins : int
        For a Dask frame only: how many quantiles a numeric column is cut at.
    {shared}

    Examples
    --------
    >>> tree = TreeRegressor(alpha=1).fit([[1], [2], [3], [4]], [10, 11, 30, 31])
    >>> tree.predict([[1.5], [9]]).tolist()
    [10.5, 30.5]
    """

    # With scikit-learn's metadata routing on, a search hands exposure to both without being asked.
    __metadata_request__fit: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}

    def __init__(
        self,
        *,
        criterion: Any = "squared_error",
        quantile: float = 0.5,
        shrink: float = 1.0,
        alpha: float | str | None = "cv",
        cv: Any = 10,
        rule: str = "paired",
        max_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = "from_dtype",
        level_guard: bool = True,
        missing: str = "learn",
        missing_values: Any = None,
        runner_ups: int = 0,
        monotonic_cst: Any = None,
        search: str = "greedy",
        max_bins: int = 255,
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        counts: Any = None,
        exposure: Any = None,
    ) -> Self:
        """As for any tree. With ``criterion="poisson"``, y counts the events in each row's
        `exposure`, and `predict` gives the rate per unit of exposure.

        Example: ``TreeRegressor(criterion="poisson").fit(X, claims, exposure=years)``.
        """
        return self._fit_any(X, y, sample_weight, groups, counts, exposure)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """R squared; for "poisson", the share of the deviance that the tree explains.

        A tree that was fitted with `exposure` needs it here too.
        Example: ``rates.score(X_test, claims, exposure=years)``.
        """
        check_aligned(X, y=y, sample_weight=sample_weight, exposure=exposure)
        outcome = self._model.outcome
        if outcome.task != "rate":
            if exposure is not None:
                raise ValueError("exposure needs criterion='poisson'. Else use sample_weight.")
            return float(super().score(X, y, sample_weight))
        if outcome.has_exposure and exposure is None:
            raise ValueError(
                "This tree's rates are per unit of exposure, so score needs exposure=. In a "
                "search, first call sklearn.set_config(enable_metadata_routing=True)."
            )
        rates = self.predict(X)
        events = read_numbers(y, TARGET, len(rates), non_negative=True)
        weights = read_weights(sample_weight, None, len(rates))[0]
        target = RateTarget(Poisson(), events, _exposures(exposure, events), weights, shrink=0)
        rows, n_trained = np.arange(len(rates)), int(self._model.tree.count[0])

        def deviance(scaled_rates: Floats) -> float:
            return float(weights @ target.held_out_losses(scaled_rates, n_trained, rows, rows))

        own = deviance(target.forecasts(rates[:, None], n_trained))
        unexplained = deviance(np.full(len(rates), target.mean))
        return 1 - own / unexplained if unexplained else float(own == 0)

    def _response(self, y: Any, n_rows: int, exposure: Any, classes: Any = None) -> Response:
        criterion, name = self.criterion, name_of(y)
        is_own = isinstance(criterion, tuple) and hasattr(criterion, "deviance")
        if not is_own:
            check_choice("criterion", criterion, CRITERIA)
        values = read_numbers(y, TARGET, n_rows)
        if criterion == "poisson":
            return self._rate_response(name, values, exposure)
        if exposure is not None:
            raise ValueError("exposure needs criterion='poisson'. Else use sample_weight.")
        if criterion in ("absolute_error", "quantile"):
            level, factor, names = 0.5, 2.0, ("median", "mean absolute error")
            if criterion == "quantile":
                level, factor = self.quantile, 1.0
                names = (f"{level:g} quantile", "pinball loss")
            return Response(
                Outcome("regression", name, *names),
                values,
                lambda weights, *_: QuantileTarget(level, values, weights, factor),
            )
        loss, risk_name = (criterion, "deviance") if is_own else _MEAN_LOSSES[criterion]
        outcome = Outcome("regression", name, "mean", risk_name)
        return Response(
            outcome,
            values,
            lambda weights, _, is_bounded: MeanTarget(loss, values, weights, is_bounded),
        )

    def _rate_response(self, name: str, events: Floats, exposure: Any) -> Response:
        Poisson().check_target(events)
        if not events.any():
            raise ValueError("criterion='poisson' found no events: the target y is 0 in every row.")
        amounts, shrink = _exposures(exposure, events), float(self.shrink)
        return Response(
            Outcome(
                "rate", name, "rate", "half Poisson deviance", has_exposure=exposure is not None
            ),
            events,
            lambda weights, *_: RateTarget(Poisson(), events, amounts, weights, shrink),
            amounts,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.criterion in ("poisson", "gamma")
        return tags


def _exposures(exposure: Any, events: Floats) -> Floats:
    if exposure is None:
        return np.ones(len(events))
    amounts = read_numbers(exposure, "exposure", len(events), non_negative=True)
    refuse_rows((amounts == 0) & (events > 0), "exposure is 0 although there are events")
    return amounts


@with_shared_parameters
class SurvivalTree(BaseTree):
    """A tree for right-censored times, by rpart's method (LeBlanc and Crowley 1992).

    y is two columns, time and event, or scikit-survival's structured array. `predict` gives the
    hazard relative to that of all training rows.

    Parameters
    ----------
    shrink : float
        The coefficient of variation of the prior that keeps hazards off zero; 0 is no prior.
    {shared}

    Examples
    --------
    >>> y = [(time, 1) for time in (1, 2, 3, 4, 5, 21, 22, 23, 24, 25)]
    >>> tree = SurvivalTree(alpha=0.1).fit([["late"]] * 5 + [["early"]] * 5, y)
    >>> tree.predict_median([["late"], ["early"]]).tolist()
    [3.0, 23.0]
    """

    def __init__(
        self,
        *,
        shrink: float = 1.0,
        alpha: float | str | None = "cv",
        cv: Any = 10,
        rule: str = "paired",
        max_leaves: int | None = None,
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float | str = "auto",
        min_impurity_decrease: float = 0.0,
        categorical_features: Any = "from_dtype",
        level_guard: bool = True,
        missing: str = "learn",
        missing_values: Any = None,
        runner_ups: int = 0,
        monotonic_cst: Any = None,
        search: str = "greedy",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self._keep(locals())

    @property
    def event_times_(self) -> Floats:
        """The distinct times of the training events."""
        follow_up = self._model.follow_up
        assert follow_up is not None
        return np.unique(follow_up.times[follow_up.events > 0])

    def predict_survival_function(self, X: Any, times: Any = None) -> Floats:
        """The Kaplan-Meier estimate of each row's leaf, with a column for each of `times`.

        The default times are `event_times_`. After a leaf's last time it is NaN, unless it has
        fallen to 0: nobody was followed for that long.
        Example: ``tree.predict_survival_function(X, times=[1, 5])``.
        """
        at = self.event_times_ if times is None else np.atleast_1d(np.asarray(times, np.float64))
        if at.ndim != 1 or np.isnan(at).any():
            raise ValueError("times must be a list of numbers.")
        leaves, places = np.unique(self.apply(X), return_inverse=True)
        curves = [self._model.curve(leaf).at(at) for leaf in leaves]
        return np.reshape(curves, (len(leaves), len(at))).take(places, axis=0)

    def predict_median(self, X: Any) -> Floats:
        """The median survival of each row's leaf; infinity where over half are still event-free.

        Example: ``tree.predict_median(X)``.
        """
        leaves, places = np.unique(self.apply(X), return_inverse=True)
        return np.array([self._model.curve(leaf).median for leaf in leaves]).take(places)

    def plot_survival(self) -> Figure:
        """A figure of the Kaplan-Meier curves of the leaves, or of the eight largest.

        Example: ``tree.plot_survival().savefig("survival.png")``.
        """
        pictures = require("secateur.views.plots.charts", "plot")
        figure: Figure = pictures.draw_survival(self._model)
        return figure

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Harrell's concordance: how often the row that fails first has the higher hazard.

        Example: ``tree.score(X_test, y_test)``; 0.5 is chance.
        """
        check_aligned(X, y=y, sample_weight=sample_weight)
        hazards = self.predict(X)
        time, event = read_survival(y, len(hazards)).T
        return concordance(time, event, hazards, read_weights(sample_weight, None, len(time))[0])

    def _response(self, y: Any, n_rows: int, exposure: Any, classes: Any = None) -> Response:
        pairs, shrink = read_survival(y, n_rows), float(self.shrink)
        time, event = np.ascontiguousarray(pairs.T)
        if not event.any():
            raise ValueError("y has no events: every row is censored, so nothing can be learnt.")
        if exposure is not None:
            raise ValueError("exposure is for TreeRegressor(criterion='poisson').")

        def target(weights: Floats, counts: Ints, is_bounded: bool) -> RateTarget:
            exposure = hazard_exposure(time, event, weights * counts)
            return RateTarget(Poisson(), event, exposure, weights, shrink)

        outcome = Outcome("survival", _time_name(y), "relative hazard", "half deviance")
        return Response(outcome, pairs, target)


def read_survival(y: Any, n_rows: int) -> Floats:
    """Rows of (time, event)."""
    fields = y.dtype.names if isinstance(y, np.ndarray) else None
    if fields and len(fields) == 2:  # scikit-survival puts the event first, as a boolean
        ordered = sorted(fields, key=lambda name: y.dtype[name].kind == "b")
        cells, length = [cells_of_array(y[name], "y") for name in ordered], len(y)
    elif np.ndim(y) == 2 and (table := as_table(y)).shape[1] == 2:
        cells, length = [table.cells(0), table.cells(1)], table.shape[0]
    else:
        raise ValueError("y must have two columns, time and event, or be a structured array.")
    if length != n_rows:
        raise ValueError(f"y has {length:,} rows, but X has {n_rows:,}.")
    time = as_numbers(cells[0], "The time in y", non_negative=True)
    way_out = (
        "y's first column is the time; its second is 1 for an event and 0 if censored. "
        "For other codes, pass a comparison such as status == 2."
    )
    try:
        event = as_numbers(cells[1], "The event in y")
    except ValueError as error:
        raise ValueError(f"{error} {way_out}") from None
    refuse_rows((event != 0) & (event != 1), "The event in y is neither 0 nor 1", way_out)
    return np.column_stack([time, event])


def _time_name(y: Any) -> str:
    first = next(iter(getattr(y, "column_names", getattr(y, "columns", ()))), None)
    return first if isinstance(first, str) else name_of(y, "survival")


def load(path: str | os.PathLike[str]) -> TreeClassifier | TreeRegressor | SurvivalTree:
    """The fitted estimator that `save` wrote. The file is checked, and nothing in it is run.

    Example: ``secateur.load("tree.json").prune(leaves=4).predict(X)``.
    """
    model, name, params = read_model(path)
    kind = _BY_TASK[model.outcome.task]
    try:
        if name != kind.__name__:
            raise ValueError(f"a {name!r} cannot do {model.outcome.task}")
        estimator: TreeClassifier = kind(**params_from_json(params))
        for option in ("n_jobs", "rule", "max_leaves"):  # those that are used without a refit
            check_option(option, getattr(estimator, option))
    except (TypeError, KeyError, ValueError) as error:
        raise ValueError(
            f"{path} is not a whole Secateur model: bad parameters ({error})."
        ) from None
    if model.origin == "fitted" and not _follows_from(estimator, model):
        model = replace(model, origin="pruned by hand")
    return estimator._adopt(model)


def _follows_from(estimator: TreeClassifier, model: Model) -> bool:
    """Whether its parameters choose this subtree. Format 1 did not record pruning by hand."""
    alpha = estimator.alpha
    if (
        model.before_refit
        or model.outcome.operating_point
        or not (alpha is None or alpha == "cv" or is_amount(alpha))
    ):
        return True  # these are known for what they are
    chosen = pruned(model, alpha, estimator.rule, estimator.max_leaves)
    return bool((chosen.is_split == model.is_split).all())
