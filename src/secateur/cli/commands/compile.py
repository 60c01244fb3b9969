"""The command that compiles ahead of time."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from secateur.cli.console import remark, say

_N_ROWS = 60


def compile_flags(parser: ArgumentParser) -> None:
    """Compile now all that a fit or a prediction can need, as when building a container image.

    secateur compile
    NUMBA_CPU_NAME=generic NUMBA_CACHE_DIR=/opt/cache secateur compile
    """


def run_compile(arguments: Namespace) -> None:
    import warnings

    from secateur.engine.jit.compiler import can_cache

    if not can_cache():
        raise ValueError(
            "No folder for compiled code can be written. Name one in NUMBA_CACHE_DIR, here and "
            "wherever Secateur runs."
        )
    with warnings.catch_warnings(action="ignore"):
        for name, tree, y in _trees():
            remark(f"Compiling for {name}.")
            _use(tree, y)
        _prune_off_the_path()
    say("Compiled.")


def _trees() -> Iterator[tuple[str, Any, Any]]:
    """One of each kind of criterion. All the losses of a mean share their code."""
    import numpy as np

    from secateur.estimators.trees import SurvivalTree, TreeClassifier, TreeRegressor

    y = np.arange(_N_ROWS) // 20
    yield "two classes and squared error", TreeClassifier(), y > 0
    yield "weights, costs, rates and survival", SurvivalTree(), np.column_stack([y + 1, y < 2])
    yield "several classes", TreeClassifier(), y
    yield "entropy with several classes", TreeClassifier(criterion="entropy"), y
    yield "medians and quantiles", TreeRegressor(criterion="quantile"), y


def _use(tree: Any, y: Any) -> None:
    import numpy as np

    from secateur.model.split import Split

    whole = np.arange(2.0 * _N_ROWS).reshape(-1, 2)
    # Missing values change the criterion only under surrogates.
    gappy = np.where(whole % 7, whole, np.nan)
    for options, X in (
        ({"missing": "surrogate"}, whole),
        ({"missing": "surrogate"}, gappy),
        ({"missing": "learn", "search": "lookahead", "max_leaves": 3}, gappy),
        ({"search": "greedy", "max_leaves": None}, gappy),
    ):
        tree.set_params(start=Split(0, at=9), **options).fit(X, y)
    tree.explain(X)
    tree.score(X, y)
    tree.prune(leaves=1 + len(X)).prune(nodes=[2])


def _prune_off_the_path() -> None:
    from secateur.estimators.trees import TreeRegressor

    TreeRegressor(alpha=0, max_leaves=3).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
