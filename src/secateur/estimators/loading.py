"""Opening a saved model."""

from __future__ import annotations

import os
from typing import Any

from secateur.estimators.classifier import TreeClassifier
from secateur.estimators.options import check_option
from secateur.estimators.params_json import params_from_json
from secateur.estimators.regressor import TreeRegressor
from secateur.estimators.survival import SurvivalTree
from secateur.model.saved import read_model

_BY_TASK: dict[str, Any] = {
    "classification": TreeClassifier,
    "regression": TreeRegressor,
    "rate": TreeRegressor,
    "survival": SurvivalTree,
}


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
    return estimator._adopt(model)
