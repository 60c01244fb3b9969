"""From the flags and a table to the settings of a fit."""

from __future__ import annotations

import json
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from secateur.cli.naming import find_label, matching_label
from secateur.cli.training_table import TrainingTable
from secateur.io.headers import matching_column
from secateur.model.split import Split, split_from_json
from secateur.settings import DEFAULTS, Family, Settings, criteria_of, option_names
from secateur.views.phrases import count_of

_FEW_VALUES = 10
_FLAGS_THAT_IMPLY: dict[Family, tuple[str, ...]] = {
    "classification": ("risk", "cost", "prior"),
    "regression": ("quantile", "power", "exposure"),
    "survival": ("event",),
}


@dataclass(frozen=True)
class Plan:
    settings: Settings
    statement: str  # the task, and why


def plan_fit(arguments: Namespace, table: TrainingTable) -> Plan:
    given, vectors = vars(arguments), table.vectors
    name, y = table.names["target"], vectors["target"]
    task, reason = _task(given, y)
    params = {key: given[key] for key in option_names(task) if key in given}
    if "shrink" in given and task == "classification":
        raise ValueError("--shrink is for rates and survival, and this is classification.")
    if task == "classification":
        params |= _costs_and_priors(arguments, np.array(sorted(set(y.tolist())), object))
    elif y.dtype.kind not in "iuf":
        raise ValueError(f"{name!r} must hold numbers for {task}, but holds {y[0]!r}.")
    elif task == "survival":
        if "event" not in vectors:
            raise ValueError("Survival needs --event, the column that says whose event was seen.")
    elif "power" in given:
        if params.setdefault("criterion", "tweedie") != "tweedie":
            raise ValueError(f"--power is for --criterion tweedie, not {params['criterion']}.")
    elif "exposure" in vectors or "quantile" in given:
        params.setdefault("criterion", "poisson" if "exposure" in vectors else "quantile")
    if "quantile" in given and params.get("criterion") != "quantile":
        raise ValueError(f"--quantile is for --criterion quantile, not {params['criterion']}.")
    if "shrink" in given and Settings.of(task, **params).task_name == "regression":
        raise ValueError("--shrink is for rates and survival, and this is regression.")
    params |= {"categorical_features": table.categorical} if table.categorical else {}
    if "start" in given:
        params["start"] = _read_start(arguments.start)
    if "round_cuts" in given:
        params["round_cuts"] = _round_cuts(arguments.round_cuts, table)
    params["missing_values"] = table.missing_values
    params |= {"monotonic_cst": table.directions} if table.directions else {}
    if (splitter := splitter_for(arguments, task, params.get("cv", 10))) is not None:
        params["cv"] = splitter
    return Plan(Settings.of(task, **params), f"Target {name!r}: {task}, {reason}.")


def _read_start(name: str) -> Split | None:
    try:
        content = json.loads(Path(name).read_bytes())
        if isinstance(content, dict) and content.get("format") == "secateur":
            raise ValueError("it is a model. `secateur show MODEL --splits` writes its splits.")
        return split_from_json(content)
    except json.JSONDecodeError as error:
        problem = f"it is not JSON at line {error.lineno}, column {error.colno}: {error.msg}."
    except (ValueError, RecursionError) as error:
        problem = str(error)
    raise ValueError(f"Cannot start from {name}: {problem}")


def _round_cuts(statements: list[str], table: TrainingTable) -> Any:
    if len(statements) == 1 and statements[0].isdigit():
        return int(statements[0])
    steps: dict[str, float | str] = {}
    for statement in statements:
        for part in statement.split(",") if statement.count("=") > 1 else [statement]:
            name, _, step = part.rpartition("=")
            if not name:
                raise ValueError(
                    f"--round-cuts has {part!r}. Give either steps by column, like Income=10, "
                    "or one number of digits and nothing else."
                )
            name = matching_column(name, table.features.schema.names) or name
            try:
                steps[name] = float(step)
            except ValueError:
                steps[name] = step.lower()
    return steps


def splitter_for(arguments: Namespace, task: str, n_folds: int) -> Any:
    """A scikit-learn splitter, if the flags ask for more than shuffled folds."""
    if not arguments.time_order and arguments.repeats == 1:
        return None
    from sklearn import model_selection

    if sum(map(bool, (arguments.time_order, arguments.group, arguments.repeats != 1))) > 1:
        raise ValueError("--time-order, --group and --repeats each decide the folds. Use one.")
    if arguments.time_order:
        return model_selection.TimeSeriesSplit(n_folds)
    kind = model_selection.RepeatedKFold
    if task == "classification":
        kind = model_selection.RepeatedStratifiedKFold
    seed = getattr(arguments, "random_state", DEFAULTS.random_state)
    return kind(n_splits=n_folds, n_repeats=arguments.repeats, random_state=seed)


def _task(given: dict[str, Any], y: Any) -> tuple[Family, str]:
    implied = {
        task: f"--{flag}"
        for task, flags in _FLAGS_THAT_IMPLY.items()
        for flag in flags
        if given.get(flag)
    }
    if criterion := given.get("criterion"):
        task: Family = (
            "classification" if criterion in criteria_of("classification") else "regression"
        )
        implied[task] = f"--criterion {criterion}"
    if given["task"]:
        implied[given["task"]] = f"--task {given['task']}"
    if len(implied) > 1:
        uses = " and ".join(f"{flag} is for {task}" for task, flag in implied.items())
        raise ValueError(f"{uses}. Keep one of them.")
    for task, flag in implied.items():
        return task, f"because of {flag}"
    if y.dtype.kind == "M":
        raise ValueError("The target holds dates. Predict a number of days, or a class.")
    if y.dtype.kind not in "iuf":
        return "classification", f"because it holds {count_of(len(set(y.tolist())), 'label')}"
    distinct = np.unique(y)
    are_whole = (distinct % 1 == 0).all()
    if are_whole and len(distinct) <= 2:
        return "classification", f"because it holds only {' and '.join(f'{x:g}' for x in distinct)}"
    if are_whole and len(distinct) <= _FEW_VALUES:
        return "regression", "because it holds numbers (--task classification makes them classes)"
    return "regression", "because it holds numbers"


def _costs_and_priors(arguments: Namespace, labels: Any) -> dict[str, Any]:
    costs, priors = {}, {}
    for statement in arguments.cost:
        pair, cost = _valued(statement, "--cost", "bad:good=5")
        # A label may hold a colon itself, so try each one.
        cuts = [(pair[:at], pair[at + 1 :]) for at, sign in enumerate(pair) if sign == ":"]
        if not cuts:
            raise ValueError(
                f"--cost must look like bad:good=5 (true:predicted), not {statement!r}."
            )
        known = [
            cut for cut in cuts if all(matching_label(x, list(labels)) is not None for x in cut)
        ]
        costs[tuple(find_label(word, labels, "--cost") for word in (known or cuts)[0])] = cost
    for statement in arguments.prior:
        word, prior = _valued(statement, "--prior", "bad=0.1")
        priors[find_label(word, labels, "--prior")] = prior
    return {"costs": costs or None, "priors": priors or None}


def _valued(statement: str, flag: str, example: str) -> tuple[str, float]:
    key, _, value = statement.rpartition("=")
    try:
        return key, float(value)
    except ValueError:
        raise ValueError(f"{flag} must look like {example}, not {statement!r}.") from None
