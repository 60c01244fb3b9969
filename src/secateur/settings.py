"""Checking an estimator's parameters, and resolving those that name columns or labels."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import cache
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

from secateur.engine.grow.lookahead import MOST_LEAVES
from secateur.model.arrays import Floats
from secateur.model.path import RULES
from secateur.model.schema import Level, Schema
from secateur.model.spellings import is_null
from secateur.support import some_of, suggestion


def is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least


def is_amount(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and float(value) >= 0


def _is_share(value: Any) -> bool:
    return is_amount(value) and not isinstance(value, Integral) and 0 < value <= 1


def _is_many(value: Any) -> bool:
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
        lambda v: is_whole(v, 2) or _is_many(v) or hasattr(v, "get_n_splits"),
        "2 or more folds, a scikit-learn splitter, or a list of (train, test) positions",
    ),
    "rule": _one_of(*RULES),
    "risk": _one_of("auto", "impurity", "error"),
    "search": _one_of("greedy", "lookahead"),
    "max_bins": (lambda v: is_whole(v, 2) and v <= 65_000, "a whole number from 2 to 65,000"),
    "missing": _one_of("learn", "surrogate"),
    "missing_values": (
        lambda v: v is None or _is_many(v),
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
        lambda v: v is None or _is_many(v) or (isinstance(v, str) and v == "from_dtype"),
        "'from_dtype', or a list of names or positions",
    ),
    "level_guard": (lambda v: isinstance(v, bool | np.bool_), "True or False"),
    "runner_ups": (lambda v: is_whole(v, 0), "a whole number of 0 or more"),
    "quantile": _SHARE,
    "shrink": (
        lambda v: is_amount(v) and (v == 0 or 1e-50 < v < np.inf),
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
        lambda v: v is None or _is_many(v),
        "None, a dict by column name, or a list with -1, 0 or 1 for each column",
    ),
    "random_state": (
        lambda v: v is None or is_whole(v, 0) or isinstance(v, np.random.RandomState),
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


def check_options(params: Mapping[str, Any]) -> None:
    for name, value in params.items():
        if name != "criterion":
            check_option(name, value)
    if params["search"] == "lookahead":
        if not 1 <= (params["max_leaves"] or 0) <= MOST_LEAVES:
            raise ValueError(f"search='lookahead' needs max_leaves, of at most {MOST_LEAVES}.")
        plain = {
            "missing": "learn",
            "monotonic_cst": None,
            "min_impurity_decrease": 0,
            "runner_ups": 0,
        }
        require_values(params, plain, "search='lookahead'")


def require_values(params: Mapping[str, Any], supported: Mapping[str, Any], feature: str) -> None:
    for name, value in supported.items():
        if params[name] is not value and (value is None or params[name] != value):
            raise ValueError(
                f"{feature} does not support {name}={params[name]!r}. Leave it {value!r}."
            )


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {some_of(choices)}, not {value!r}.")


def thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        return 1
    return int(n_jobs) if n_jobs > 0 else max(_cores() + 1 + int(n_jobs), 1)


@cache
def _cores() -> int:
    return int(joblib.cpu_count())


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def categorical_places(option: Any, names: list[str]) -> set[int]:
    if option is None or isinstance(option, str):
        return set()
    listed = list(option)
    if len(listed) == len(names) and all(isinstance(item, bool | np.bool_) for item in listed):
        return set(np.flatnonzero(listed).tolist())
    return {_place_of(item, names, "categorical_features") for item in listed}


def missing_codes(option: Any, names: list[str]) -> dict[int, tuple[Level, ...]]:
    """By position, the codes of each column that has any."""
    if not hasattr(option, "items"):
        by_place = dict.fromkeys(range(len(names)), _codes(option))
    else:
        by_place = {_place_of(k, names, "missing_values"): _codes(v) for k, v in option.items()}
    return {place: codes for place, codes in by_place.items() if codes}


def _codes(given: Any) -> tuple[Level, ...]:
    codes: list[Level] = []
    for code in given if _is_many(given) else [given]:
        if is_null(code):
            continue
        if isinstance(code, Integral):
            codes.append(int(code))
        elif isinstance(code, Real) and np.isfinite(float(code)):
            codes.append(float(code))
        elif isinstance(code, str | Real | Decimal | dt.date | np.datetime64):
            codes.append(str(code))
        else:
            raise ValueError(f"missing_values must hold numbers, text or dates, not {code!r}.")
    return tuple(codes)


def with_directions(option: Any, schema: Schema) -> Schema:
    """The schema with each column's monotonic constraint."""
    names, columns = schema.names, list(schema.columns)
    if option is None:
        return schema
    if not hasattr(option, "items"):
        option = dict(enumerate(option))
        if len(option) != len(names):
            raise ValueError(
                f"monotonic_cst has {len(option)} values, but X has {len(names)} columns."
            )
    for key, direction in option.items():
        place = _place_of(key, names, "monotonic_cst")
        if direction not in (-1, 0, 1):
            raise ValueError(f"monotonic_cst must hold -1, 0 or 1, not {direction!r}.")
        if direction and schema.columns[place].kind == "category":
            raise ValueError(
                f"monotonic_cst constrains {names[place]!r}, whose levels have no order. "
                "Make it an ordered category or a number."
            )
        columns[place] = replace(columns[place], direction=int(direction))  # type: ignore[arg-type]
    return replace(schema, columns=tuple(columns))


def _place_of(column: Any, names: list[str], option: str) -> int:
    if is_whole(column, 0) and column < len(names):
        return int(column)
    if column not in names:
        raise ValueError(
            f"{option} names the unknown column {column!r}. {suggestion(column, names)}"
        )
    return names.index(column)


def cost_matrix(costs: Mapping[Any, Any] | None, classes: list[Any]) -> Floats | None:
    if costs is None:
        return None
    matrix = 1 - np.eye(len(classes))
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2):
            raise ValueError(f"Each key of costs must be a pair (true, predicted), not {pair!r}.")
        true, predicted = (class_place(label, classes, "costs") for label in pair)
        if not (is_amount(cost) and cost < 1e30):
            raise ValueError(f"costs[{pair!r}] must be a finite number of 0 or more, not {cost!r}.")
        if true == predicted and cost:
            raise ValueError(
                f"costs[{pair!r}] is the cost of being right, which must be 0. Subtract it from "
                "every cost of that true class: no decision changes."
            )
        matrix[true, predicted] = cost
    if len(classes) == 1:
        return None
    if not matrix.any(axis=1).all():
        label = classes[matrix.any(axis=1).argmin()]
        raise ValueError(f"costs makes every mistake on {label!r} free. Give one of them a cost.")
    return matrix


def prior_vector(priors: Mapping[Any, Any] | None, classes: list[Any]) -> Floats | None:
    if priors is None:
        return None
    vector = np.zeros(len(classes))
    for label, prior in priors.items():
        if not (is_amount(prior) and prior > 0):
            raise ValueError(f"priors[{label!r}] must be a number above 0, not {prior!r}.")
        vector[class_place(label, classes, "priors")] = prior
    if not vector.all():
        raise ValueError(
            f"priors has no value for {classes[vector.argmin()]!r}. Give every class one."
        )
    if abs(vector.sum() - 1) > 1e-6:
        raise ValueError(f"priors must sum to 1, but sum to {vector.sum():.7g}.")
    return vector / vector.sum()


def class_place(label: Any, classes: list[Any], option: str) -> int:
    if label not in classes:
        raise ValueError(
            f"{option} names the unknown label {label!r}. {suggestion(label, classes)}"
        )
    return classes.index(label)
