"""The three estimators, and opening a saved one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin

from secateur.data.vectors import TARGET, check_aligned, read_numbers, read_weights
from secateur.estimators.base import BaseTree, with_shared_parameters
from secateur.model.arrays import Floats
from secateur.saved.format import read_model
from secateur.settings import DEFAULTS, Settings
from secateur.support import needs_extra
from secateur.tasks.base import Observations, OperatingPoint
from secateur.tasks.rate import Rate
from secateur.tasks.survival import concordance, read_survival, survival_at

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@with_shared_parameters
@dataclass(kw_only=True, eq=False, repr=False)
class TreeClassifier(ClassifierMixin, BaseTree):  # type: ignore[misc]
    """A classification tree, pruned exactly and sized by cross-validation.

    Parameters
    ----------
    criterion : "gini" or "entropy"
        The impurity that picks splits.
    risk : "auto", "impurity" or "error"
        What pruning trades against size. "auto" is "error" if `costs` is given.
    costs : dict, optional
        ``{(true, predicted): cost}``. Other mistakes cost 1. They steer the splits, the pruning and
        the decisions; each leaf's probabilities are still its classes' shares.
    priors : dict, optional
        ``{label: prior}``, for a population whose classes are mixed otherwise than the table's.
    max_bins : int
        For a Dask frame only: how many quantiles a numeric column is cut at.
    {shared}

    Examples
    --------
    >>> X, y = [[age] for age in range(20, 60)], ["no"] * 25 + ["yes"] * 15
    >>> tree = TreeClassifier().fit(X, y)
    >>> print(tree.to_text())
    [0] y (37.5% yes, 15 of 40 rows)
    ├─ [1] x0 <= 44* → no (0% yes, 0 of 25 rows)
    └─ [2] x0 > 44 → yes (100% yes, 15 of 15 rows)
    * also takes a blank.
    """

    _family = "classification"

    criterion: str = "gini"
    risk: str = DEFAULTS.risk
    costs: Mapping[tuple[Any, Any], float] | None = DEFAULTS.costs
    priors: Mapping[Any, float] | None = DEFAULTS.priors
    max_bins: int = DEFAULTS.max_bins

    def predict_proba(self, X: Any) -> Floats:
        """Give each row's probabilities.

        Parameters
        ----------
        X : array or frame
            As for `predict`.

        Returns
        -------
        array
            A column for each of `classes_`.

        Examples
        --------
        >>> tree.predict_proba([[50]]).tolist()
        [[0.0, 1.0]]
        """
        return self._by_leaf(self._model.tree.value, X, self.classes_)

    def predict_log_proba(self, X: Any) -> Floats:
        """Give the natural logarithm of each row's probabilities.

        Parameters
        ----------
        X : array or frame
            As for `predict`.

        Returns
        -------
        array
            A column for each of `classes_`.

        Examples
        --------
        >>> tree.predict_log_proba([[50]]).tolist()
        [[-inf, 0.0]]
        """
        with np.errstate(divide="ignore"):
            return self._by_leaf(np.log(self._model.tree.value), X, self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the accuracy.

        Parameters
        ----------
        X, y, sample_weight : array, frame or series
            As for `fit`.

        Returns
        -------
        float
            The share of rows whose class is predicted.

        Examples
        --------
        >>> tree.score([[30], [50]], ["no", "no"])
        0.5
        """
        check_aligned(X, y=y, sample_weight=sample_weight)
        return float(super().score(X, y, sample_weight))

    @property
    def operating_point_(self) -> OperatingPoint | None:
        """The threshold that `secateur.choose_threshold` set, with its bound; else None."""
        return self._model.task.operating_point


@with_shared_parameters
@dataclass(kw_only=True, eq=False, repr=False)
class TreeRegressor(RegressorMixin, BaseTree):  # type: ignore[misc]
    """A regression tree, pruned exactly and sized by cross-validation.

    Parameters
    ----------
    criterion : "squared_error", "absolute_error", "quantile", "poisson", "tweedie" or "gamma"
        What splits, pruning and validation all minimise. It may also be a loss of your own: a
        NamedTuple with a ``deviance(y, mean)`` method.
    quantile : float
        The level for "quantile".
    power : float
        For "tweedie", above 1 and below 2: the variance grows as the mean to this power. y is an
        amount that may be 0, such as the cost of claims, and its rate is predicted.
    shrink : float
        For rates, the coefficient of variation of the prior that keeps them off zero. It is worth
        ``1 / shrink ** 2`` events at the overall rate; 0 is no prior. For "tweedie", an event is
        the mean of the amounts above 0.
    max_bins : int
        For a Dask frame only: how many quantiles a numeric column is cut at.
    {shared}

    Examples
    --------
    >>> tree = TreeRegressor(alpha=1).fit([[1], [2], [3], [4]], [10, 11, 30, 31])
    >>> tree.predict([[1.5], [9]]).tolist()
    [10.5, 30.5]
    """

    _family = "regression"
    # With scikit-learn's metadata routing on, a search hands exposure to both without being asked.
    __metadata_request__fit: ClassVar = {"exposure": True}
    __metadata_request__score: ClassVar = {"exposure": True}

    criterion: Any = "squared_error"
    quantile: float = DEFAULTS.quantile
    power: float = DEFAULTS.power
    shrink: float = DEFAULTS.shrink
    max_bins: int = DEFAULTS.max_bins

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
        """Grow the tree, find its pruning path, and choose a size.

        Parameters
        ----------
        X, y, sample_weight, groups, counts : array, frame or series
            As for any tree.
        exposure : array or series, optional
            For rates: the time or size in which each row had its y. `predict` then gives the rate
            per unit of exposure.

        Returns
        -------
        self
            The estimator, fitted.

        Examples
        --------
        >>> rates = TreeRegressor(criterion="poisson").fit([[0], [0]], [1, 5], exposure=[1, 2])
        >>> rates.predict([[0]]).tolist()
        [2.0]
        """
        return self._fit(
            X, y, sample_weight=sample_weight, groups=groups, counts=counts, exposure=exposure
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, exposure: Any = None) -> float:
        """Give the share of the variation that the tree explains.

        Parameters
        ----------
        X, y, sample_weight, exposure : array, frame or series
            As for `fit`. A tree that was fitted with `exposure` needs it here too.

        Returns
        -------
        float
            R squared; for rates, the share of the deviance.

        Examples
        --------
        >>> X, y = [[1], [2], [3], [4]], [10, 10, 30, 30]
        >>> TreeRegressor(alpha=1).fit(X, y).score(X, y)
        1.0
        """
        check_aligned(X, y=y, sample_weight=sample_weight, exposure=exposure)
        model = self._model
        if not isinstance(model.task, Rate):
            model.settings.check_exposure(exposure)
            return float(super().score(X, y, sample_weight))
        if model.task.has_exposure and exposure is None:
            raise ValueError(
                "This tree's rates are per unit of exposure, so score needs exposure=. In a "
                "search, first call sklearn.set_config(enable_metadata_routing=True)."
            )
        rates = self.predict(X)
        events = read_numbers(y, TARGET, len(rates), non_negative=True)
        weights, counts = read_weights(sample_weight, None, len(rates))
        rows = Observations(events, model.task.read_exposure(exposure, events), weights, counts)
        return model.task.explained_deviance(model, rates, rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.criterion in ("poisson", "tweedie", "gamma")
        return tags


@with_shared_parameters
@dataclass(kw_only=True, eq=False, repr=False)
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
    >>> times = [(time, 1) for time in (1, 2, 3, 4, 5, 21, 22, 23, 24, 25)]
    >>> survival = SurvivalTree(alpha=0.1).fit([["late"]] * 5 + [["early"]] * 5, times)
    >>> survival.n_leaves_
    2
    """

    _family = "survival"

    shrink: float = DEFAULTS.shrink

    @property
    def event_times_(self) -> Floats:
        """The distinct times of the training events."""
        follow_up = self._model.follow_up
        assert follow_up is not None
        return np.unique(follow_up.times[follow_up.events > 0])

    def predict_survival_function(self, X: Any, times: Any = None) -> Floats:
        """Give the Kaplan-Meier estimate of each row's leaf.

        Parameters
        ----------
        X : array or frame
            As for `predict`.
        times : list of float, optional
            By default `event_times_`.

        Returns
        -------
        array
            A column for each time. After a leaf's last time it is NaN, unless it has fallen to 0:
            nobody was followed for that long.

        Examples
        --------
        >>> survival.predict_survival_function([["late"], ["early"]], times=[1]).tolist()
        [[0.8], [1.0]]
        """
        return survival_at(
            self._model, self.apply(X), self.event_times_ if times is None else times
        )

    def predict_median(self, X: Any) -> Floats:
        """Give the median survival of each row's leaf.

        Parameters
        ----------
        X : array or frame
            As for `predict`.

        Returns
        -------
        array
            Infinity where over half are still free of the event.

        Examples
        --------
        >>> survival.predict_median([["late"], ["early"]]).tolist()
        [3.0, 23.0]
        """
        leaves, indices = np.unique(self.apply(X), return_inverse=True)
        return np.array([self._model.curve(leaf).median for leaf in leaves]).take(indices)

    def plot_survival(self, ax: Axes | None = None, title: str | None = None) -> Figure:
        """Draw each leaf's Kaplan-Meier curve, with its band and numbers at risk, six to a panel.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default in a new figure. It gets all the curves.
        title : str, optional
            In place of the usual one.

        Returns
        -------
        matplotlib.figure.Figure
            The chart.

        Examples
        --------
        >>> survival.plot_survival().savefig("survival.png")
        """
        with needs_extra("plot"):
            from secateur.views.plots.survival import draw_survival
        return draw_survival(self._model, ax, title)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give Harrell's concordance.

        Parameters
        ----------
        X, y, sample_weight : array, frame or series
            As for `fit`.

        Returns
        -------
        float
            How often the row that fails first has the higher hazard. 0.5 is chance.

        Examples
        --------
        >>> survival.score([["late"], ["early"]], [(2, 1), (30, 0)])
        1.0
        """
        check_aligned(X, y=y, sample_weight=sample_weight)
        hazards = self.predict(X)
        time, event = read_survival(y, len(hazards)).T
        return concordance(time, event, hazards, read_weights(sample_weight, None, len(time))[0])


def estimator_for(settings: Settings) -> Any:
    kinds = (TreeClassifier, TreeRegressor, SurvivalTree)
    return next(kind for kind in kinds if kind._family == settings.family)(**settings.options)


def load(path: str | os.PathLike[str]) -> TreeClassifier | TreeRegressor | SurvivalTree:
    """Open a saved model. The file is checked, and nothing in it is run.

    Parameters
    ----------
    path : str or path
        A file that `save` or `secateur fit --out` wrote.

    Returns
    -------
    estimator
        Fitted, and with its whole path.

    Examples
    --------
    >>> tree.save("tree.json")
    >>> load("tree.json").predict([[50]]).tolist()
    ['yes']
    """
    model = read_model(path)
    return estimator_for(model.settings)._adopt(model)
