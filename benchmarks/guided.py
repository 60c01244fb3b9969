"""search="guided" beside greedy growth, other small trees, and a forest."""

import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_validate, train_test_split
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import secateur
from benchmarks.contenders import timed
from benchmarks.public_tables import public_table
from benchmarks.quality import N_DRAWS, TABLES, row_losses, values_of
from benchmarks.workloads import Workload, make_data, public_data

# The method was settled before any of these was tried.
OTHER_TABLES = [
    *("attrition", "mlc_churn", "cells", "hpc_data", "Sacramento", "biopsy", "fgl", "OJ"),
    *("Carseats", "College", "Wage", "HMDA"),
]
CAPS = (16, 32)
LICKETY_DEPTH = 5  # which allows 32 leaves


def _ours(n_classes, **options):
    return (secateur.TreeClassifier if n_classes else secateur.TreeRegressor)(n_jobs=1, **options)


def _shrunk_tree(X, y, n_classes, cap):
    """imodels' own search, but in shuffled folds and on our loss: its own fails on rare classes."""
    import imodels

    kind = DecisionTreeClassifier if n_classes else DecisionTreeRegressor
    shrunk = imodels.HSTreeClassifier if n_classes else imodels.HSTreeRegressor

    def fitted(strength, rows):
        return shrunk(kind(max_leaf_nodes=cap, random_state=0), strength).fit(X[rows], y[rows])

    def loss(strength):
        return sum(
            row_losses(
                values_of(fitted(strength, train), X[test], n_classes), y[test], n_classes
            ).sum()
            for train, test in KFold(3, shuffle=True, random_state=0).split(X)
        )

    return fitted(min(imodels.HSTreeRegressorCV().reg_param_list, key=loss), slice(None))


def _lickety_split(X, y, X_new):
    """Its predictions and leaves, with the price of a leaf chosen on a quarter of the rows."""
    from licketysplit import LicketySPLITClassifier, ThresholdGuessBinarizer

    encoder = ThresholdGuessBinarizer(n_estimators=40, max_depth=2, column_elimination=False)
    bits, new_bits = (
        np.asarray(x, np.uint8) for x in (encoder.fit_transform(X, y), encoder.transform(X_new))
    )

    def fitted(price, bits, y):
        tree = LicketySPLITClassifier(lambda_leaf=price, depth_budget=LICKETY_DEPTH)
        tree.fit(bits, y)
        return tree

    part, rest, y_part, y_rest = train_test_split(bits, y, random_state=0)
    prices = (0.02, 0.01, 0.005, 0.002, 0.001)
    price = min(prices, key=lambda x: np.mean(fitted(x, part, y_part).predict(rest) != y_rest))
    tree = fitted(price, bits, y)
    return tree.predict(new_bits), len(tree.leaf_paths())


def _one_fold(data, n_classes, train, test, with_lickety):
    """Records of (program, loss, error rate, leaves)."""
    warnings.simplefilter("ignore")  # new levels, and the peers' remarks
    (X, X_new), y, y_new = (
        (data.X.iloc[rows] for rows in (train, test)),
        data.y[train],
        data.y[test],
    )
    numbers = pd.get_dummies(data.X).astype(float)  # the peers take neither levels nor blanks
    numbers = numbers.fillna(numbers.iloc[train].median()).to_numpy()

    def record(program, fit, X_new, n_leaves):
        values = values_of(fit, X_new, n_classes)
        error = np.mean(values.argmax(axis=1) != y_new)
        return program, row_losses(values, y_new, n_classes).mean(), error, n_leaves

    forest = (RandomForestClassifier if n_classes else RandomForestRegressor)(random_state=0)
    records = [record("forest", forest.fit(numbers[train], y), numbers[test], np.nan)]
    for cap in CAPS:
        greedy, guided = (
            _ours(n_classes, search=search, max_leaves=cap).fit(X, y)
            for search in ("greedy", "guided")
        )
        trees = {"greedy": greedy, "guided": guided}
        records += [record(f"{name} {cap}", x, X_new, x.n_leaves_) for name, x in trees.items()]
        shrunk = _shrunk_tree(numbers[train], y, n_classes, cap)
        records.append(record(f"shrunk {cap}", shrunk, numbers[test], np.nan))
    if with_lickety and n_classes == 2:
        predicted, n_leaves = _lickety_split(numbers[train], y, numbers[test])
        records.append(("LicketySPLIT", np.nan, np.mean(predicted != y_new), n_leaves))
    return records


def _compared(tables, seed, n_draws):
    ratios = []
    for name in tables:
        data, n_classes = public_data(name)
        folds = Parallel(n_jobs=-1)(
            delayed(_one_fold)(data, n_classes, train, test, with_lickety=draw == 0)
            for draw in range(n_draws)
            for train, test in KFold(5, shuffle=True, random_state=seed + draw).split(data.y)
        )
        means, first_draw = (
            pd.DataFrame(
                [x for fold in own for x in fold], columns=["program", "loss", "error", "leaves"]
            )
            .groupby("program")
            .mean()
            for own in (folds, folds[:5])
        )
        loss, leaves, row = means["loss"], means["leaves"], {"table": name}
        ratios.append({})
        for cap in CAPS:
            own = loss[f"guided {cap}"]
            ratios[-1][f"at {cap}"] = ratio = own / loss[f"greedy {cap}"]
            sizes = f"{leaves[f'guided {cap}']:.0f}, {leaves[f'greedy {cap}']:.0f}"
            row[f"at {cap}"] = f"{ratio:.3f} ({sizes})"
        others = {
            "forest": loss["forest"] / loss["greedy 32"],
            **{f"over HS at {cap}": loss[f"guided {cap}"] / loss[f"shrunk {cap}"] for cap in CAPS},
        }
        ratios[-1] |= others
        row |= {column: f"{ratio:.3f}" for column, ratio in others.items()}
        for column, program in {
            "errors at 32": "guided 32",
            "LicketySPLIT": "LicketySPLIT",
        }.items():
            row[column] = ""
            if n_classes == 2:
                row[column] = "{error:.1%} ({leaves:.0f})".format(**first_draw.loc[program])
        yield row
    overall = {column: f"{gmean(own):.3f}" for column, own in pd.DataFrame(ratios).items()}
    yield dict.fromkeys(row, "") | {"table": "geometric mean"} | overall


def guided_quality(seed):
    """Guided loss over greedy, with the leaves of both, on the tables that settled the method"""
    return _compared(TABLES, seed, N_DRAWS)


def guided_elsewhere(seed):
    """The same on other tables, in two draws"""
    return _compared(OTHER_TABLES, seed, 2)


def _simulated(task, seed, n_rows):
    """An estimator's class and options, its arguments, and new rows with their true log rate."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows + 20_000, 10))
    log_rate = 0.6 * X[:, 0] + 0.5 * (X[:, 1] > 0) * X[:, 2] - 0.4 * np.abs(X[:, 3])
    rate, new = np.exp(log_rate[:n_rows]), (X[n_rows:], log_rate[n_rows:])
    if task == "rate":
        exposure = rng.uniform(0.1, 1, n_rows)
        arguments = {"y": rng.poisson(0.3 * rate * exposure), "exposure": exposure}
        return secateur.TreeRegressor(criterion="poisson"), {"X": X[:n_rows]} | arguments, new
    death, leaving = rng.exponential(1 / rate), rng.exponential(1.5, n_rows)
    y = np.column_stack([np.minimum(death, leaving), death < leaving])
    return secateur.SurvivalTree(), {"X": X[:n_rows], "y": y}, new


def _against_truth(task, n_rows, seed, search):
    tree, arguments, (X, truth) = _simulated(task, seed, n_rows)
    tree.set_params(search=search, max_leaves=32, n_jobs=1).fit(**arguments)
    return np.var(np.log(tree.predict(X)) - truth), tree.n_leaves_


def _head_injuries(seed, search, is_shuffled=False):
    X, y = public_table("headInjury")
    X, X_new, y, y_new = train_test_split(
        X, y.iloc[:, 0].to_numpy(), train_size=400, random_state=seed
    )
    y = np.random.default_rng(seed).permutation(y) if is_shuffled else y
    tree = _ours(2, search=search, max_leaves=16).fit(X, y)
    return roc_auc_score(y_new, tree.predict_proba(X_new)[:, 1]), tree.n_leaves_


def guided_truth(seed):
    """Means of 20 draws, with mean leaves and how often the tree was the root"""
    cases = {
        "headInjury, 400 rows, at 16: AUC": lambda *how: _head_injuries(*how),
        "the same with y shuffled": lambda *how: _head_injuries(*how, is_shuffled=True),
        "rates, 5,000 rows: squared error of the log": lambda *how: _against_truth(
            "rate", 5000, *how
        ),
        "survival, 1,000 rows: the same": lambda *how: _against_truth("survival", 1000, *how),
    }
    for name, case in cases.items():
        row = {"case": name}
        for search in ("greedy", "guided"):
            results = Parallel(n_jobs=-1)(delayed(case)(seed + draw, search) for draw in range(20))
            figures, sizes = np.transpose(results)
            row[search] = f"{figures.mean():.3f} ({sizes.mean():.1f}; {np.mean(sizes == 1):.0%})"
        yield row


def guided_time(seed):
    """Seconds for the whole job, and for ten folds of a default random forest, on all cores"""
    large = make_data(Workload("", criterion="gini"), seed)
    for name, data in {"credit_data": public_data("credit_data")[0], "100,000 x 20": large}.items():
        tree, numbers = secateur.TreeClassifier(search="guided"), pd.get_dummies(data.X)
        ours = timed(lambda tree=tree, data=data: tree.fit(data.X, data.y))[0]
        theirs = timed(
            lambda numbers=numbers, data=data: cross_validate(
                RandomForestClassifier(), numbers, data.y, cv=10, n_jobs=-1
            ),
            n_runs=1 if len(numbers) > 10_000 else 3,
        )[0]
        yield {"table": name, "guided": f"{ours:.2f}", "forest": f"{theirs:.2f}"}
