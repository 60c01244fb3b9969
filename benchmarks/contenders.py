"""Each program with matched settings. One that lacks what a workload needs gives None."""

import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.public_tables import require_r
from benchmarks.workloads import CLASS_CRITERIA, DEFAULT_LEAF

FEWEST_RUNS = 3


@dataclass(frozen=True)
class Result:
    seconds: float
    n_leaves: int
    values: np.ndarray  # for the training rows: probabilities, or predictions


def runs_on(X):
    """By the table's size alone, so that a quick program gets no more tries than a slow one."""
    n_cells = X.shape[0] * X.shape[1]
    return 50 if n_cells <= 30_000 else 10 if n_cells <= 400_000 else FEWEST_RUNS


def timed(work, n_runs=FEWEST_RUNS):
    """The least time, and the last result."""
    best = np.inf
    for _ in range(n_runs):
        before = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - before)
    return best, result


def in_container(workload, X):
    if workload.container == "polars":
        import polars as pl

        return pl.from_pandas(X)
    if workload.container == "pandas":
        return pd.DataFrame(dict(X.items()))  # stored by columns, as a frame from a file is
    if any(X.dtypes != np.float64):
        return X
    dtype = np.float32 if workload.container == "float32" else np.float64
    return np.asarray(X, dtype, order="F" if workload.container == "fortran" else "C")


def estimator_for(workload, **options):
    import secateur

    options |= {"max_depth": workload.max_depth, "level_guard": workload.level_guard}
    options |= {} if workload.min_leaf == DEFAULT_LEAF else {"min_samples_leaf": workload.min_leaf}
    options |= {"missing": "surrogate"} if workload.has_surrogates else {}
    options |= {"monotonic_cst": {0: 1}} if workload.is_monotonic else {}
    options |= {"costs": {(1, 0): 3}} if workload.has_costs else {}
    if workload.criterion == "survival":
        return secateur.SurvivalTree(**options)
    if workload.criterion in CLASS_CRITERIA:
        return secateur.TreeClassifier(criterion=workload.criterion, **options)
    return secateur.TreeRegressor(criterion=workload.criterion, shrink=0, quantile=0.9, **options)


def ours(workload, data, alpha=None, n_jobs=1):
    X, tree = in_container(workload, data.X), estimator_for(workload, alpha=alpha, n_jobs=n_jobs)
    key, weights = "counts" if workload.has_counts else "sample_weight", data.weights
    tree.fit(X[:300], data.y[:300], **{key: None if weights is None else weights[:300]})  # compiles
    seconds, _ = timed(lambda: tree.fit(X, data.y, **{key: weights}), runs_on(X))
    return Result(seconds, tree.n_leaves_, _values(tree, X))


def sklearn_tree(workload):
    from sklearn import tree

    is_class = workload.criterion in CLASS_CRITERIA
    return (tree.DecisionTreeClassifier if is_class else tree.DecisionTreeRegressor)(
        criterion=workload.criterion,
        min_samples_leaf=workload.min_leaf,
        max_depth=workload.max_depth,
        monotonic_cst=[1] + [0] * (workload.n_columns - 1) if workload.is_monotonic else None,
        random_state=0,
    )


def scikit_learn(workload, data):
    is_beyond = workload.criterion in ("quantile", "gamma", "survival") or _has_levels(data)
    if is_beyond or workload.has_surrogates or workload.has_costs:
        return None
    X, tree = in_container(workload, data.X), sklearn_tree(workload)
    seconds, _ = timed(lambda: tree.fit(X, data.y, data.weights), runs_on(X))
    return Result(seconds, tree.get_n_leaves(), _values(tree, X))


def rpart(workload, data, n_folds=0):
    methods = {"squared_error": "anova", "poisson": "poisson", "survival": "exp"}
    method = (methods | dict.fromkeys(CLASS_CRITERIA, "class")).get(workload.criterion)
    most_leaves = min(len(data.y) / workload.min_leaf, 2 ** (workload.max_depth or 30))
    takes_minutes = most_leaves >= 50_000
    if method is None or workload.is_monotonic or takes_minutes:
        return None
    parms = {"entropy": "split = 'information'", "poisson": "shrink = 0"}.get(
        workload.criterion, ""
    )
    parms = "loss = matrix(c(0, 3, 1, 0), 2)" if workload.has_costs else parms
    control = (
        f"cp = 0, xval = {n_folds}, maxcompete = 0, maxsurrogate = {5 * workload.has_surrogates}, "
        f"minbucket = {workload.min_leaf}, minsplit = {2 * workload.min_leaf}, "
        f"maxdepth = {workload.max_depth or 30}"
    )
    y, second = data.y.T if data.y.ndim == 2 else (data.y, data.y)
    result = run_rpart(data.X, y, second, data.weights, method, parms, control)
    return Result(result[0], int(result[1]), result[2:].reshape(len(y), -1).squeeze())


def run_rpart(X, y, second, weights, method, parms="", control="", *flags):
    require_r("rpart", *["survival"] * (method == "exp"))
    is_level = [isinstance(dtype, pd.CategoricalDtype) for dtype in X.dtypes]
    columns = [
        c.cat.codes.where(c.notna()) if level else c
        for (_, c), level in zip(X.items(), is_level, strict=True)
    ]
    unordered = [
        str(at + 1) for at, level in enumerate(is_level) if level and not X.dtypes.iloc[at].ordered
    ]
    settings = (
        f"n_rows <- {len(X)}; n_columns <- {X.shape[1]}; unordered <- c({', '.join(unordered)})\n"
        f"method <- '{method}'; parms <- list({parms}); control <- rpart.control({control})\n"
        f"n_runs <- {runs_on(X)}\n"
    )
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "settings.R").write_text(settings)
        weights = np.ones(len(X)) if weights is None else weights
        np.array([*columns, y, second, weights], np.float64).tofile(Path(folder, "table"))
        subprocess.run(["Rscript", Path(__file__).with_name("rpart.R"), folder, *flags], check=True)
        return np.fromfile(Path(folder, "result"))


def ydf(workload, data):
    import ydf

    is_plain = not (workload.has_surrogates or workload.has_costs or workload.is_monotonic)
    if workload.criterion not in (*CLASS_CRITERIA, "squared_error") or not is_plain:
        return None
    is_class = workload.criterion in CLASS_CRITERIA
    columns = {
        name: np.append(np.asarray(c.cat.categories, "S"), b"")[c.cat.codes]  # "" is a blank
        if c.dtype == "category"
        else c.to_numpy()
        for name, c in data.X.items()
    }
    columns |= {"y": data.y} | ({} if data.weights is None else {"w": data.weights.astype(float)})
    learner = ydf.CartLearner(  # which for classes has entropy alone
        label="y",
        weights=None if data.weights is None else "w",
        task=ydf.Task.CLASSIFICATION if is_class else ydf.Task.REGRESSION,
        validation_ratio=0.0,
        max_depth=workload.max_depth + 1 if workload.max_depth else -1,
        min_examples=workload.min_leaf,
        min_vocab_frequency=1,
        sorting_strategy="PRESORT",
        num_threads=1,
    )
    seconds, model = timed(lambda: learner.train(columns, verbose=0), runs_on(data.X))
    values = model.predict(columns)
    if is_class:
        values = np.column_stack([1 - values, values]) if values.ndim == 1 else values
        values = values[:, np.argsort([int(label) for label in model.label_classes()])]
    return Result(seconds, (model.num_nodes() + 1) // 2, values)


def xgboost(workload, data, method="exact"):
    """One tree under squared error, which for two classes is Gini. "hist" has 256 bins."""
    import xgboost

    if not _is_plain_squares(workload, data):
        return None
    params = {"tree_method": method, "eta": 1, "lambda": 0, "nthread": 1}
    params |= {"max_depth": workload.max_depth or 100, "min_child_weight": workload.min_leaf}
    X, matrix = data.X.to_numpy(), xgboost.DMatrix if method == "exact" else xgboost.QuantileDMatrix
    seconds, model = timed(
        lambda: xgboost.train(params, matrix(X, data.y, nthread=1), 1), runs_on(X)
    )
    values = model.inplace_predict(X)
    if workload.criterion == "gini":
        values = np.column_stack([1 - values, values])
    return Result(seconds, model.get_dump()[0].count("leaf="), values)


def onedal(workload, data):
    """A forest of one tree, on all the rows and columns, with as many bins as rows."""
    from sklearnex import ensemble

    if not _is_plain_squares(workload, data):
        return None
    is_class, X = workload.criterion == "gini", data.X.to_numpy()
    forest = (ensemble.RandomForestClassifier if is_class else ensemble.RandomForestRegressor)(
        n_estimators=1,
        bootstrap=False,
        max_features=None,
        min_samples_leaf=workload.min_leaf,
        max_depth=workload.max_depth,
        max_bins=len(X),
        n_jobs=1,
    )
    seconds, _ = timed(lambda: forest.fit(X, data.y), runs_on(X))
    return Result(seconds, forest.estimators_[0].get_n_leaves(), _values(forest, X))


def _is_plain_squares(workload, data):
    is_binary_gini = workload.criterion == "gini" and workload.n_classes == 2
    is_squares = workload.criterion == "squared_error" or is_binary_gini
    return is_squares and data.weights is None and not (_has_levels(data) or workload.blank_share)


def lightgbm(workload, data, most_leaves=131_072):
    """One tree on 255 bins a column, which is not exact."""
    import lightgbm

    params = {
        "num_leaves": most_leaves,
        "min_data_in_leaf": workload.min_leaf,
        "learning_rate": 1.0,
    }
    params |= {"max_depth": workload.max_depth or -1, "num_threads": 1, "verbose": -1}
    params["num_leaves"] = min(len(data.y) // workload.min_leaf, params["num_leaves"])
    seconds, model = timed(
        lambda: lightgbm.train(params, lightgbm.Dataset(data.X, data.y, weight=data.weights), 1),
        runs_on(data.X),
    )
    leaves = model.predict(data.X, pred_leaf=True)
    return Result(seconds, len(np.unique(leaves)), model.predict(data.X))


def _has_levels(data):
    return any(data.X.dtypes == "category")


def _values(tree, X):
    return tree.predict_proba(X) if hasattr(tree, "predict_proba") else tree.predict(X)
