"""search="lookahead" beside greedy growth, and beside solvers of the optimal tree of depth 3."""

import time

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.model_selection import KFold

import secateur
from benchmarks.workloads import public_data

TABLES = ("Vehicle", "concrete", "ames", "credit_data", "spam", "LetterRecognition", "diamonds")
SOLVER_SECONDS = 15


def _error(predicted, y, n_classes):
    return np.mean(predicted != y) if n_classes else np.mean((predicted - y) ** 2)


def _ours(n_classes, n_leaves, **options):
    kind = secateur.TreeClassifier if n_classes else secateur.TreeRegressor
    return kind(alpha=0, max_leaves=n_leaves, n_jobs=1, **options)


def _folds(data, seed, n_folds=5):
    for train, test in KFold(n_folds, shuffle=True, random_state=seed).split(data.y):
        yield data.X.iloc[train], data.y[train], data.X.iloc[test], data.y[test]


def lookahead(seed):
    """Lookahead's held-out error over greedy growth's, with the greedy leaves that match it"""
    ratios = {4: [], 8: [], 16: []}
    for name in TABLES:
        data, n_classes = public_data(name)
        greedy, ahead = np.zeros(49), dict.fromkeys(ratios, 0.0)
        for X, y, X_new, y_new in _folds(data, seed):
            grown = _ours(n_classes, None).fit(X, y)
            for size in range(1, len(greedy)):
                greedy[size] += _error(grown.prune(leaves=size).predict(X_new), y_new, n_classes)
            for size in ahead:
                tree = _ours(n_classes, size, search="lookahead").fit(X, y)
                ahead[size] += _error(tree.predict(X_new), y_new, n_classes)
        row = {"table": name}
        for size, error in ahead.items():
            ratios[size].append(error / greedy[size])
            matching = [k for k in range(1, len(greedy)) if greedy[k] <= error] or ["over 48"]
            row[f"{size} leaves"] = f"{ratios[size][-1]:.3f} ({matching[0]})"
        yield row
    yield {"table": "geometric mean"} | {k: f"{gmean(own):.3f}" for k, own in ratios.items()}


def optimal_trees(seed):
    """At 8 leaves, on the tables of classes: held-out error, and seconds for one fit"""
    from pycontree import ConTree
    from pystreed import STreeDClassifier

    programs = {
        # The solvers count errors, and allow a leaf of one row.
        "lookahead": lambda: _ours(2, 8, search="lookahead", risk="error", min_samples_leaf=1),
        "pycontree": lambda: ConTree(max_depth=3, time_limit=SOLVER_SECONDS),
        "pystreed": lambda: STreeDClassifier(
            max_depth=3, time_limit=SOLVER_SECONDS, n_thresholds=10
        ),
    }
    means = []
    for name in TABLES:
        data, n_classes = public_data(name)
        if not n_classes:
            continue
        # The solvers take neither levels nor blanks, so all three get the same plain numbers.
        numbers = pd.get_dummies(data.X).astype(float)
        data, row = type(data)(numbers.fillna(numbers.median()), data.y), {"table": name}
        _ours(2, 2, search="lookahead").fit(data.X[:99], data.y[:99])  # compiles
        means.append({})
        for program, make in programs.items():
            results = []
            for X, y, X_new, y_new in _folds(data, seed, 2):
                started = time.perf_counter()
                tree = make()
                tree.fit(X.to_numpy(), y)
                seconds = time.perf_counter() - started
                results.append((_error(tree.predict(X_new.to_numpy()), y_new, n_classes), seconds))
            means[-1][program], seconds = np.mean(results, axis=0)
            row[program] = f"{means[-1][program]:.3f}, {seconds:.2f} s"
        yield row
    yield {"table": "mean"} | {k: f"{mean:.3f}" for k, mean in pd.DataFrame(means).mean().items()}
