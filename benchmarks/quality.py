"""Held-out loss on the public tables, and the cost of judging a tree."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import secateur
from benchmarks.contenders import run_rpart, timed
from benchmarks.workloads import DEFAULT_LEAF, public_data

TABLES = [
    *("kyphosis", "cu.summary", "HouseVotes84", "Soybean", "PimaIndiansDiabetes2", "Vehicle"),
    *("concrete", "ames", "credit_data", "spam", "LetterRecognition"),
]
N_DRAWS = 5  # of the outer folds; with one, chance decides between the two best programs
MOST_ALPHAS = 20  # of the path, for the grid search


def grid_searched(X, y, n_classes):
    tree = (DecisionTreeClassifier if n_classes else DecisionTreeRegressor)(random_state=0)
    alphas = np.unique(np.maximum(tree.cost_complexity_pruning_path(X, y).ccp_alphas, 0))[::-1]
    spread = np.unique(np.geomspace(1, len(alphas), MOST_ALPHAS).astype(int)) - 1

    def score(fit, X, y):
        return -row_losses(values_of(fit, X, n_classes), y, n_classes).mean()

    folds = KFold(5, shuffle=True, random_state=0)
    return (
        GridSearchCV(tree, {"ccp_alpha": alphas[spread]}, scoring=score, cv=folds)
        .fit(X, y)
        .best_estimator_
    )


def values_of(fit, X, n_classes):
    if not n_classes:
        return fit.predict(X)[:, None]
    values = np.zeros((len(X), n_classes))
    values[:, fit.classes_] = fit.predict_proba(X)
    return values


def row_losses(values, y, n_classes):
    return ((values - (np.eye(n_classes)[y] if n_classes else y[:, None])) ** 2).sum(axis=1)


def held_out_by_program(data, n_classes, seed):
    """Each program's (leaves, values) in each of five outer folds, and those folds' test rows."""
    X, y, folds = data.X, data.y, list(KFold(5, shuffle=True, random_state=seed).split(data.y))
    settings = {
        "Secateur": {},
        "with leaves of 1": {"min_samples_leaf": 1},
        'with `rule="min"`': {"rule": "min"},
    }
    results = {name: [] for name in (*settings, "rpart", "rpart, 1-SE", "scikit-learn grid")}
    fold_of_row, dummies = np.zeros(len(y)), pd.get_dummies(X).to_numpy(float)
    for number, (train, test) in enumerate(folds):
        fold_of_row[test] = number
        for name, options in settings.items():
            ours = (secateur.TreeClassifier if n_classes else secateur.TreeRegressor)(**options)
            ours.fit(X.iloc[train], y[train])
            results[name].append((ours.n_leaves_, values_of(ours, X.iloc[test], n_classes)))
        theirs = grid_searched(dummies[train], y[train], n_classes)
        results["scikit-learn grid"].append(
            (theirs.get_n_leaves(), values_of(theirs, dummies[test], n_classes))
        )
    flat = run_rpart(X, y, fold_of_row, None, "class" if n_classes else "anova", "", "", "folds")
    for _, test in folds:
        for name in ("rpart", "rpart, 1-SE"):
            n_leaves, values, flat = np.split(flat, [1, 1 + len(test) * max(n_classes, 1)])
            results[name].append((n_leaves[0], values.reshape(len(test), -1)))
    return results, np.concatenate([test for _, test in folds])


def quality(seed):
    """Held-out Brier score or squared error over that of no split, with mean leaves"""
    records = []
    for name in TABLES:
        data, n_classes = public_data(name)
        mean = np.eye(n_classes)[data.y].mean(axis=0) if n_classes else data.y.mean()
        baseline = row_losses(mean, data.y, n_classes).mean()
        for draw in range(N_DRAWS):
            results, rows = held_out_by_program(data, n_classes, seed + draw)
            for program, folds in results.items():
                sizes, values = zip(*folds, strict=True)
                loss = row_losses(np.concatenate(values), data.y[rows], n_classes).mean()
                records.append((name, draw, program, loss / baseline, np.mean(sizes)))
    found = pd.DataFrame(records, columns=["table", "draw", "program", "ratio", "leaves"])
    for name, own in found.groupby("table", sort=False):
        means = own.groupby("program", sort=False)[["ratio", "leaves"]].mean()
        yield {"table": name} | {p: f"{r:.3f} ({n:,.0f})" for p, r, n in means.itertuples()}
    by_draw = found.groupby(["program", "draw"], sort=False)["ratio"].mean().unstack(sort=False)
    for label, figure in {"mean": "mean", "its best draw": "min", "its worst draw": "max"}.items():
        yield {"table": label} | {p: f"{x:.3f}" for p, x in by_draw.agg(figure, axis=1).items()}


def judging(seed):
    """On the credit table, in plain scikit-learn fits"""
    data, _ = public_data("credit_data")
    dummies, tree = pd.get_dummies(data.X), secateur.TreeClassifier().fit(data.X, data.y)
    one_fit = timed(
        lambda: DecisionTreeClassifier(min_samples_leaf=DEFAULT_LEAF).fit(dummies, data.y)
    )[0]
    for what, work in {
        "`evaluate`, 10 outer folds": secateur.evaluate,
        "`stability`, 200 resamples": secateur.stability,
    }.items():
        seconds = timed(lambda work=work: work(tree, data.X, data.y))[0]
        yield {"what": what, "seconds": f"{seconds:.2f}", "fits": f"{seconds / one_fit:.0f}"}
