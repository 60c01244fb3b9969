"""The options of a fit: their defaults, the values that they allow, and their form in a file.

The command line reads this to build its help, so it imports no heavy library.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from secateur.support import some_of

if TYPE_CHECKING:
    from secateur.model.split import Split

Family: TypeAlias = Literal["classification", "regression", "survival"]  # one for each estimator
TaskName: TypeAlias = Literal["classification", "regression", "rate", "survival"]

# Each criterion, with the task that takes it up. A family's first is its default.
CRITERIA: dict[str, TaskName] = {
    "gini": "classification",
    "entropy": "classification",
    "squared_error": "regression",
    "absolute_error": "regression",
    "quantile": "regression",
    "poisson": "rate",
    "tweedie": "rate",
    "gamma": "regression",
}
ESTIMATOR_NAMES: dict[Family, str] = {
    "classification": "TreeClassifier",
    "regression": "TreeRegressor",
    "survival": "SurvivalTree",
}
RULES = ("paired", "1se", "min")
SEARCHES = ("greedy", "lookahead", "guided")
MOST_LOOKAHEAD_LEAVES = 32
ROWS_FOR_PARTIAL_PATH = 50_000  # with fewer, the whole path takes no time that anyone would notice
GUIDED_LEAVES, MOST_GUIDED_LEAVES, MOST_GUIDED_CLASSES = 32, 256, 100


class Settings(NamedTuple):
    """The estimators' parameters, which their docstrings describe."""

    family: Family
    criterion: Any = None
    risk: str = "auto"
    costs: Mapping[tuple[Any, Any], float] | None = None
    priors: Mapping[Any, float] | None = None
    quantile: float = 0.5
    power: float = 1.5
    shrink: float = 1.0
    alpha: float | str | None = "cv"
    cv: Any = 10
    rule: str = "paired"
    max_leaves: int | None = None
    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float | str = "auto"
    min_impurity_decrease: float = 0.0
    categorical_features: Any = "from_dtype"
    level_guard: bool = True
    missing: str = "learn"
    missing_values: Any = None
    runner_ups: int = 0
    monotonic_cst: Any = None
    search: str = "greedy"
    start: Split | None = None
    grow: bool = True
    round_cuts: int | Mapping[Any, float | str] | None = None
    min_events: int | None = None
    max_bins: int = 255
    random_state: Any = 0
    n_jobs: int | None = -1

    @classmethod
    def of(cls, family: Family, **options: Any) -> Settings:
        if unknown := options.keys() - set(option_names(family)):
            raise ValueError(f"{some_of(sorted(unknown))} is no option for {family}.")
        options.setdefault("criterion", next(iter(criteria_of(family)), None))
        return cls(family, **options)

    @property
    def options(self) -> dict[str, Any]:
        """Those that its estimator has, by name."""
        return {name: getattr(self, name) for name in option_names(self.family)}

    @property
    def task_name(self) -> TaskName:
        return CRITERIA[self.criterion] if isinstance(self.criterion, str) else self.family

    @property
    def is_validated(self) -> bool:
        return self.alpha == "cv"

    @property
    def prunes_on_error(self) -> bool:
        return self.risk == "error" or (self.risk == "auto" and self.costs is not None)

    @property
    def is_guided(self) -> bool:
        return self.search == "guided" and bool(self.grow)

    def check(self) -> None:
        for name, value in self.options.items():
            if name != "criterion" and value is not getattr(DEFAULTS, name):
                check_option(name, value)
        is_own_loss = isinstance(self.criterion, tuple) and hasattr(self.criterion, "deviance")
        if criteria_of(self.family) and not (is_own_loss and self.family == "regression"):
            check_choice("criterion", self.criterion, criteria_of(self.family))
        if self.search == "lookahead" and not 1 <= (self.max_leaves or 0) <= MOST_LOOKAHEAD_LEAVES:
            raise ValueError(
                f"search='lookahead' needs max_leaves, of at most {MOST_LOOKAHEAD_LEAVES}."
            )
        if self.search == "guided" and (self.max_leaves or 0) > MOST_GUIDED_LEAVES:
            raise ValueError(
                "search='guided' is for small trees. Give max_leaves of at most "
                f"{MOST_GUIDED_LEAVES}, or none for {GUIDED_LEAVES}."
            )
        if self.search == "guided" and not self.has_guidable_loss:
            raise ValueError(
                f"search='guided' does not support criterion={self.criterion!r:.40}. "
                "Use 'squared_error', 'poisson' or 'tweedie', or another search."
            )
        self.require_defaults(_UNSUPPORTED.get(self.search, ()), f"search={self.search!r}")

    @property
    def has_guidable_loss(self) -> bool:
        return self.task_name != "regression" or self.criterion == "squared_error"

    def as_guided(self, n_classes: int = 0) -> Settings | None:
        """The nearest settings that a guided search takes, if it could serve in place of these."""
        if self.is_guided or not (self.grow and self.has_guidable_loss):
            return None
        if n_classes > MOST_GUIDED_CLASSES:
            return None
        defaults = {name: getattr(DEFAULTS, name) for name in _UNSUPPORTED["guided"]}
        max_leaves = self.max_leaves and min(self.max_leaves, MOST_GUIDED_LEAVES)
        return self._replace(search="guided", max_leaves=max_leaves, **defaults)

    def check_exposure(self, exposure: Any) -> None:
        if exposure is not None and self.task_name != "rate":
            raise ValueError(
                "exposure needs criterion='poisson' or 'tweedie', in a TreeRegressor. "
                "Else use sample_weight."
            )

    def require_defaults(self, names: Iterable[str], feature: str) -> None:
        for name in names:
            value, default = getattr(self, name), getattr(DEFAULTS, name)
            if value is not default and (default is None or value != default):
                raise ValueError(
                    f"{feature} does not support {name}={value!r}. Leave it {default!r}."
                )

    def to_json(self) -> dict[str, Any]:
        """A splitter or a user's loss is kept as a description, since a file runs no code."""
        return {name: _to_json(name, value) for name, value in self.options.items()}

    @classmethod
    def from_json(cls, family: Family, options: Mapping[str, Any]) -> Settings:
        return cls.of(family, **{name: from_json(value) for name, value in options.items()})


DEFAULTS = Settings("regression")
# The options that only some of the estimators have.
_ONLY_FOR: dict[str, tuple[Family, ...]] = {
    "criterion": ("classification", "regression"),
    "max_bins": ("classification", "regression"),
    "risk": ("classification",),
    "costs": ("classification",),
    "priors": ("classification",),
    "quantile": ("regression",),
    "power": ("regression",),
    "shrink": ("regression", "survival"),
}
_UNSUPPORTED = {
    "lookahead": ("missing", "monotonic_cst", "min_impurity_decrease", "runner_ups"),
    "guided": ("missing", "min_impurity_decrease", "runner_ups"),
}


def option_names(family: Family) -> list[str]:
    return sorted(name for name in Settings._fields[1:] if family in _ONLY_FOR.get(name, [family]))


def criteria_of(family: Family) -> list[str]:
    tasks = ("regression", "rate") if family == "regression" else (family,)
    return [criterion for criterion, task in CRITERIA.items() if task in tasks]


def is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_amount(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and float(value) >= 0


def is_boolean(value: Any) -> bool:
    return type(value).__name__ == "bool"  # Python's or NumPy's


def _is_share(value: Any) -> bool:
    return is_amount(value) and not isinstance(value, Integral) and 0 < value <= 1


def is_many(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _one_of(*choices: str) -> tuple[Callable[[Any], bool], str]:
    return lambda value: isinstance(value, str) and value in choices, f"one of {some_of(choices)}"


_SHARE = (lambda v: _is_share(v) and v < 1, "a number between 0 and 1")
_COUNT = (lambda v: is_whole(v, 1), "a whole number of 1 or more")
_ALLOWED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "alpha": (
        lambda v: v is None or is_amount(v) or (isinstance(v, str) and v == "cv"),
        "'cv', None or a number of 0 or more",
    ),
    "cv": (
        lambda v: is_whole(v, 2) or is_many(v) or hasattr(v, "get_n_splits"),
        "2 or more folds, a scikit-learn splitter, or a list of (train, test) positions",
    ),
    "rule": _one_of(*RULES),
    "risk": _one_of("auto", "impurity", "error"),
    "search": _one_of(*SEARCHES),
    "max_bins": (lambda v: is_whole(v, 2) and v <= 65_000, "a whole number from 2 to 65,000"),
    "missing": _one_of("learn", "surrogate"),
    "missing_values": (
        lambda v: v is None or is_many(v),
        "None, a list such as [-999], or a dict such as {'Income': [-999]}",
    ),
    "max_leaves": (lambda v: v is None or is_whole(v, 1), "None or a whole number of 1 or more"),
    "max_depth": (lambda v: v is None or is_whole(v, 0), "None or a whole number of 0 or more"),
    "min_samples_split": (
        lambda v: is_whole(v, 2) or _is_share(v),
        "a whole number of 2 or more, or a share of the rows such as 0.05",
    ),
    "min_samples_leaf": (
        lambda v: (
            is_whole(v, 1) or (_is_share(v) and v < 1) or (isinstance(v, str) and v == "auto")
        ),
        "'auto', a whole number of 1 or more, or a share of the rows such as 0.05",
    ),
    "min_impurity_decrease": (is_amount, "a number of 0 or more"),
    "categorical_features": (
        lambda v: v is None or is_many(v) or (isinstance(v, str) and v == "from_dtype"),
        "'from_dtype', or a list of names or positions",
    ),
    "start": (lambda v: v is None or type(v).__name__ == "Split", "None or a secateur.Split"),
    "grow": (is_boolean, "True or False"),
    "round_cuts": (
        lambda v: v is None or (is_whole(v, 1) and v <= 15) or isinstance(v, Mapping),
        "None, from 1 to 15 significant digits, or a dict such as {'Income': 10}",
    ),
    "min_events": (lambda v: v is None or is_whole(v, 0), "None or a whole number of 0 or more"),
    "level_guard": (lambda v: is_boolean(v), "True or False"),
    "runner_ups": (lambda v: is_whole(v, 0), "a whole number of 0 or more"),
    "quantile": _SHARE,
    "power": (lambda v: is_amount(v) and 1 < v < 2, "a number above 1 and below 2"),
    "shrink": (
        lambda v: is_amount(v) and (v == 0 or 1e-50 < v < math.inf),
        "a finite number of 0 or more",
    ),
    "costs": (
        lambda v: v is None or isinstance(v, Mapping),
        "None or a dict such as {(true, predicted): cost}",
    ),
    "priors": (
        lambda v: v is None or isinstance(v, Mapping),
        "None or a dict such as {label: prior}",
    ),
    "monotonic_cst": (
        lambda v: v is None or is_many(v),
        "None, a dict by column name, or a list with -1, 0 or 1 for each column",
    ),
    "random_state": (
        lambda v: v is None or is_whole(v, 0) or type(v).__name__ == "RandomState",
        "None, a whole number of 0 or more, or a RandomState",
    ),
    "n_jobs": (
        lambda v: v is None or (is_whole(v, -(2**16)) and v != 0),
        "None, a number of threads, or -1 for one per core",
    ),
}


def check_option(name: str, value: Any) -> None:
    _check(name, value, *_ALLOWED[name])


def check_share(name: str, value: Any) -> None:
    _check(name, value, *_SHARE)


def check_count(name: str, value: Any) -> None:
    _check(name, value, *_COUNT)


def _check(name: str, value: Any, is_allowed: Callable[[Any], bool], allowed: str) -> None:
    if not is_allowed(value):
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {some_of(choices)}, not {value!r}.")


def _to_json(name: str, value: Any) -> Any:
    if getattr(value, "ndim", None) == 0 and (isinstance(value, Real) or is_boolean(value)):
        value = value.item()  # of NumPy's
    if value is None or isinstance(value, str | int):
        return str(value) if isinstance(value, str) else value
    if name == "start":
        return value._to_json()
    if name == "random_state":
        return None
    if name == "cv" and not hasattr(value, "split"):
        return "<given folds>"
    if name in ("cv", "criterion"):  # not its repr, which can hold a fold for every row
        return f"<{type(value).__name__}>"
    if hasattr(value, "items"):  # as pairs, since its keys need not be text
        return {"pairs": [_to_json(name, pair) for pair in value.items()]}
    if is_many(value):
        return [_to_json(name, item) for item in value]
    if name == "missing_values" and not (isinstance(value, Real) and math.isfinite(value)):
        return None if str(value) in ("nan", "NaT", "<NA>") else str(value)
    return min(float(value), sys.float_info.max)


def from_json(value: Any) -> Any:
    if not (isinstance(value, dict) and "pairs" in value):
        return value
    return {tuple(key) if isinstance(key, list) else key: item for key, item in value["pairs"]}
