"""Synthetic tables, each a small change to one base case, and public ones in the same form."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.public_tables import public_table

DEFAULT_LEAF = 5  # what min_samples_leaf="auto" comes to from 90 rows on; peers are given it
CLASS_CRITERIA = ("gini", "entropy")
OTHER_CONTAINERS = ("fortran", "float32", "pandas", "polars")


@dataclass(frozen=True)
class Workload:
    name: str
    n_rows: int = 100_000
    n_columns: int = 20
    criterion: str = "squared_error"  # or "survival"
    n_classes: int = 2
    values: str = "continuous"  # or "few-valued" or "categorical"
    n_values: int = 10  # of such a column
    blank_share: float = 0.0
    is_weighted: bool = False
    has_counts: bool = False
    has_costs: bool = False
    is_monotonic: bool = False
    has_surrogates: bool = False
    level_guard: bool = True
    min_leaf: int = DEFAULT_LEAF
    max_depth: int | None = None
    container: str = "numpy"


@dataclass(frozen=True)
class Data:
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None = None


def make_data(workload, seed):
    rng, shape = np.random.default_rng(seed), (workload.n_rows, workload.n_columns)
    # Values that float32 holds exactly, so that the peers that round to it see the same table.
    X = rng.standard_normal(shape, np.float32).astype(np.float64)
    if workload.values != "continuous":  # equal steps from -2.5 to 2.5
        steps = np.clip((X / 5 + 0.5) * workload.n_values, 0, workload.n_values - 1).astype(int)
        X = np.linspace(-2.5, 2.5, workload.n_values, dtype=np.float32).astype(np.float64)[steps]
    signal = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3]) + rng.normal(size=len(X))
    if workload.blank_share:
        X[rng.random(shape) < workload.blank_share] = np.nan
    table = pd.DataFrame(X, columns=[f"x{place}" for place in range(shape[1])], copy=False)
    if workload.values == "categorical":
        codes = np.where(np.isnan(X), -1, rng.permutation(workload.n_values)[steps])
        names = [f"level {code}" for code in range(workload.n_values)]
        levels = {
            name: pd.Categorical.from_codes(own, names)
            for name, own in zip(table, codes.T, strict=True)
        }
        table = pd.DataFrame(levels)
    weights = rng.uniform(0.5, 2, len(X)) if workload.is_weighted else None
    if workload.has_counts:
        weights = rng.integers(1, 4, len(X))
    return Data(table, _target(workload, signal, rng), weights)


def public_data(name):
    """A public table, and its number of classes; 0 for regression."""
    X, target = public_table(name)
    X = X.dropna(how="all")  # rpart cannot take these rows
    X, y = X.astype(dict.fromkeys(X.select_dtypes("number"), float)), target.loc[X.index].iloc[:, 0]
    if y.dtype == "category":
        return Data(X, y.cat.codes.to_numpy(int)), len(y.cat.categories)
    return Data(X, y.to_numpy(float)), 0


def _target(workload, signal, rng):
    if workload.criterion in CLASS_CRITERIA:
        return pd.qcut(signal, workload.n_classes, labels=False)
    if workload.criterion == "poisson":
        return rng.poisson(np.exp(signal / 2)).astype(float)
    if workload.criterion == "gamma":
        return np.exp(signal / 2)
    if workload.criterion == "survival":
        return np.column_stack(
            [rng.exponential(np.exp(-signal / 2)), rng.random(len(signal)) < 0.7]
        )
    return signal


def headline(n_rows, min_leaf=DEFAULT_LEAF):
    leaves = "" if min_leaf == DEFAULT_LEAF else f", leaves of {min_leaf}"
    return [
        Workload(f"{n_rows:,} rows, {name}{leaves}", n_rows, criterion=criterion, min_leaf=min_leaf)
        for name, criterion in (("regression", "squared_error"), ("2 classes", "gini"))
    ]


VARIED = [
    *headline(10_000),
    Workload("5 columns", n_columns=5),
    Workload("10,000 rows, 1,000 columns", 10_000, 1000),
    Workload("few-valued", values="few-valued"),
    Workload("two-valued", values="few-valued", n_values=2),
    Workload("categorical", values="categorical"),
    Workload("categorical, 2 classes", values="categorical", criterion="gini"),
    Workload("categorical, entropy", values="categorical", criterion="entropy"),
    Workload("categorical, 5 classes", values="categorical", criterion="gini", n_classes=5),
    Workload("categorical, 26 classes", values="categorical", criterion="gini", n_classes=26),
    Workload("categorical, weighted", values="categorical", is_weighted=True),
    Workload("categorical, 5 columns", n_columns=5, values="categorical"),
    Workload("40 levels, no guard", values="categorical", n_values=40, level_guard=False),
    Workload("40 levels", values="categorical", n_values=40),
    # The two worst cases that are known: the fewest levels that are guarded, and the most subsets.
    Workload("20,000 rows, 13 levels", 20_000, values="categorical", n_values=13),
    Workload(
        "20,000 rows, 12 levels, 26 classes, entropy", 20_000, 20, "entropy", 26, "categorical", 12
    ),
    Workload("20% blank", blank_share=0.2),
    Workload("weighted", is_weighted=True),
    Workload("26 classes", criterion="gini", n_classes=26),
    Workload("26 classes, entropy", criterion="entropy", n_classes=26),
    Workload("entropy", criterion="entropy"),
    Workload("Poisson", criterion="poisson"),
    Workload("absolute error", criterion="absolute_error"),
    Workload("quantile", criterion="quantile"),
    Workload("gamma", criterion="gamma"),
    Workload("survival", criterion="survival"),
    Workload("costs", criterion="gini", has_costs=True),
    # Peers take the counts as weights, which gives the same tree only with leaves of 1.
    Workload("counts, leaves of 1, depth 12", has_counts=True, min_leaf=1, max_depth=12),
    Workload("monotonic", is_monotonic=True),
    Workload("surrogates", blank_share=0.2, has_surrogates=True),
    Workload("depth 4", max_depth=4),
    Workload("depth 4, weighted", max_depth=4, is_weighted=True),
    *(Workload(f"as {kind}", container=kind) for kind in OTHER_CONTAINERS),
]


def drawn(seed, n_workloads=10):
    """Shapes and mixes of features that nothing was tuned to."""
    rng = np.random.default_rng(seed)
    for _ in range(n_workloads):
        n_rows, n_columns = int(10 ** rng.uniform(4, 5.4)), int(10 ** rng.uniform(0.7, 2))
        values = str(rng.choice(["continuous", "few-valued", "categorical"]))
        n_values = int(rng.integers(2, 13 if values == "categorical" else 300))
        criterion = str(rng.choice(["squared_error", *CLASS_CRITERIA]))
        n_classes = int(rng.choice([2, 2, 3, 8]))
        has_blanks, is_weighted, is_shallow = (rng.random(3) < 0.25).tolist()
        min_leaf = int(rng.choice([1, DEFAULT_LEAF, 20]))
        kinds = {"few-valued": f"{n_values} values", "categorical": f"{n_values} levels"}
        words = [
            f"{n_rows:,} x {n_columns}",
            kinds.get(values, values),
            f"{n_classes} classes, {criterion}" if criterion in CLASS_CRITERIA else "regression",
            f"leaves of {min_leaf}",
            *["blanks"] * has_blanks,
            *["weighted"] * is_weighted,
            *["depth 6"] * is_shallow,
        ]
        yield Workload(
            ", ".join(words),
            n_rows,
            n_columns,
            criterion,
            n_classes,
            values,
            n_values,
            blank_share=0.1 * has_blanks,
            is_weighted=is_weighted,
            min_leaf=min_leaf,
            max_depth=6 if is_shallow else None,
        )
