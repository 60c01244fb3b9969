"""Copies, groups and ids, in simulations with a known truth."""

import numpy as np
import pandas as pd
import pytest
from helpers.censoring import survival_rows
from helpers.shared import credit
from helpers.small_tables import EFFORT
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold

from secateur import (
    SurvivalTree,
    TreeClassifier,
    TreeRegressor,
    choose_threshold,
    evaluate,
    stability,
)
from secateur.fit.dispersion import _unit_products, products


def with_copies(rng, n_rows, share):
    return rng.permutation(np.append(np.arange(n_rows), rng.choice(n_rows, int(share * n_rows))))


def test_a_doubled_table_gives_the_tree_and_the_figures_of_the_table():
    X, y = (part[:1500] for part in credit())
    X, y = X[~X.duplicated()], y[~X.duplicated()]
    twice = np.tile(np.arange(len(X)), 2)
    once, doubled = TreeClassifier().fit(X, y), TreeClassifier().fit(X.iloc[twice], y.iloc[twice])
    assert (once.predict_proba(X) == doubled.predict_proba(X)).all()
    np.testing.assert_allclose(once.path_.cv_se, doubled.path_.cv_se)
    assert f"{len(X):,} rows repeat another" in doubled.to_text()
    one, two = evaluate(once, X, y, cv=3), evaluate(doubled, X.iloc[twice], y.iloc[twice], cv=3)
    assert (one.loss, one.se) == pytest.approx((two.loss, two.se))
    assert "repeat another" in str(two)


def flags(rng, n_rows, n_columns):
    X = rng.random((n_rows, n_columns)) < 0.5
    return X, rng.random(n_rows) < 0.2 + 0.6 * X[:, 0]


def votes(rng):
    party = rng.random(1000) < 0.5
    return (rng.random((1000, 16)) < 0.1) ^ party[:, None], party


def one_hot(rng):
    codes = rng.integers(6, size=(3000, 4))
    return np.eye(6)[codes].reshape(3000, -1), codes[:, 0] > 2


def derived(rng):
    age = rng.integers(20, 80, 3000)
    X = np.column_stack([age, 2024 - age, age // 10, rng.integers(5, size=3000)])
    return X, rng.random(3000) < age / 100


NATURAL = {
    "3 flags": lambda rng: flags(rng, 2000, 3),
    "12 flags": lambda rng: flags(rng, 2000, 12),
    "20 flags": lambda rng: flags(rng, 30_000, 20),
    "votes along party lines": votes,
    "one-hot columns": one_hot,
    "derived columns": derived,
    "sparse flags": lambda rng: (rng.random((3000, 30)) < 0.04, rng.random(3000) < 0.3),
    "one column of ages": lambda rng: (ages := rng.integers(200, size=(3000, 1)), ages[:, 0] > 99),
    "many-valued columns": lambda rng: (rng.integers(300, size=(20_000, 2)), np.zeros(20_000)),
}


@pytest.mark.parametrize("table", NATURAL)
def test_repeats_that_chance_explains_are_not_copies(table):
    X, y = NATURAL[table](np.random.default_rng(0))
    assert len(np.unique(np.column_stack([X, y]), axis=0)) < 0.995 * len(X)
    assert TreeClassifier(alpha=0, max_depth=1).fit(X, y)._model.n_copies == 0


@pytest.mark.parametrize("share", [0.05, 0.3, 3])
@pytest.mark.parametrize("table", ["credit", "with row numbers", "two numbers", "30 flags"])
def test_copies_are_found(table, share):
    rng = np.random.default_rng(0)
    X, y = (part[:2000] for part in credit())
    if table == "two numbers":
        X = pd.DataFrame(rng.normal(size=(2000, 2)))
    elif table == "30 flags":
        X = pd.DataFrame(flags(rng, 2000, 30)[0])
    rows = with_copies(rng, 2000, share)
    X, y = X.iloc[rows].reset_index(drop=table != "with row numbers"), y.to_numpy()[rows]
    if table == "with row numbers":
        X["index"] = X.index
    found = TreeClassifier(alpha=0, max_depth=1).fit(X, y)._model.n_copies
    assert found == pytest.approx(share * 2000, abs=2)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize(
    "cv", [10, RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)]
)
def test_neither_copies_nor_their_ids_earn_leaves(cv, missing):
    X, y = (part[:1500] for part in credit())
    X = X.assign(applicant=[f"A{row}" for row in X.index])
    rows = with_copies(np.random.default_rng(0), 1500, 1)
    tree = TreeClassifier(cv=cv, missing=missing).fit(X.iloc[rows], y.iloc[rows])
    assert 2 < tree.n_leaves_ < 30
    assert "applicant" not in tree.prune(alpha=0).to_text()


def test_a_column_of_many_levels_that_crosses_groups_still_earns_its_split():
    rng = np.random.default_rng(0)
    groups, shop = np.arange(400).repeat(5), rng.integers(20, size=400).repeat(5)
    X = pd.DataFrame({"name": groups.astype(str), "shop": shop.astype(str)})
    y = 2.0 * (shop % 2) + rng.normal(size=400)[groups] + rng.normal(size=2000)
    tree = TreeRegressor().fit(X, y, groups=groups)
    assert tree.feature_importances_.tolist() == [0, 1]
    assert stability(tree, X, y, groups=groups, n_resamples=5).used == {"name": 0, "shop": 1}


def test_an_id_does_not_spoil_resamples_of_rows():
    X, y = (part[:1500] for part in credit())
    result = stability(TreeClassifier(), X.assign(id=X.index.astype(str)), y, n_resamples=6)
    assert result.used["id"] == 0
    assert np.median(result.n_leaves) > 2


@pytest.mark.parametrize("cv", [GroupKFold(4), KFold(4, shuffle=True, random_state=0)])
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_the_curves_errors_are_those_of_a_plain_loop_over_groups(cv):
    rng = np.random.default_rng(0)
    groups = rng.integers(40, size=300)
    X, weights = rng.normal(size=(300, 2)), rng.uniform(1, 3, 300)
    y = X[:, 0] + rng.normal(size=40)[groups]
    path = TreeRegressor(cv=cv).fit(X, y, weights, groups=groups).path_
    alphas, losses = (
        np.append(np.sqrt(path.alphas[:-1] * path.alphas[1:]), 1e9),
        np.empty((300, len(path))),
    )
    for train, test in cv.split(X, y, groups):
        fold = TreeRegressor(alpha=None).fit(X[train], y[train], weights[train])
        for entry, alpha in enumerate(alphas):
            losses[test, entry] = (fold.prune(alpha=alpha).predict(X[test]) - y[test]) ** 2
    excess = weights[:, None] * (losses - np.average(losses, axis=0, weights=weights))
    by_group = pd.DataFrame(excess).groupby(groups).sum().to_numpy()
    np.testing.assert_allclose(path.cv_se, np.sqrt((by_group**2).sum(axis=0)) / weights.sum())


def test_each_nodes_sums_by_unit_are_those_of_a_plain_loop():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2))
    tree = TreeRegressor(alpha=None).fit(X, rng.normal(size=200))
    parent, leaves = tree._model.tree.parent, tree.apply(X)
    units, parts = rng.integers(50, size=200), rng.random((200, 3))
    is_in = np.arange(len(parent)) == leaves[:, None]
    for node in range(len(parent) - 1, 0, -1):
        is_in[:, parent[node]] |= is_in[:, node]
    expected = [
        products(pd.DataFrame(parts[own]).groupby(units[own]).sum().to_numpy()).sum(axis=0)
        for own in is_in.T
    ]
    np.testing.assert_allclose(_unit_products(parent, leaves, units, parts), expected)


def households(rng, n_groups, copies=0.3):
    """Rows in households that share an effect, each with an id, and some of them entered again."""
    groups = np.arange(n_groups).repeat(rng.integers(1, 6, n_groups))
    X = pd.DataFrame({"a": rng.normal(size=n_groups)[groups], "b": rng.normal(size=len(groups))})
    X["id"] = [f"{rng.integers(2**60)}" for _ in groups]
    X["family"] = rng.integers(2**60, size=n_groups).astype(str)[groups]
    signal = 2.0 * (X.a > 0) + (X.b > 0.5)
    y = signal + rng.normal(size=n_groups)[groups] + rng.normal(0, 0.5, len(groups))
    rows = with_copies(rng, len(groups), copies)
    return X.iloc[rows], y.to_numpy()[rows], groups[rows]


def test_evaluate_is_unbiased_and_its_error_the_right_size():
    rng = np.random.default_rng(0)
    X_new, y_new, _ = households(rng, 10_000, copies=0)
    errors, ses = [], []
    for _ in range(40 * EFFORT):
        X, y, groups = households(rng, 250)
        tree = TreeRegressor(cv=5).fit(X, y, groups=groups)
        result = evaluate(tree, X, y, groups=groups)
        errors.append(result.loss - np.mean((tree.predict(X_new) - y_new) ** 2))
        ses.append(result.se)
    assert abs(np.mean(errors)) < 0.5 * np.mean(ses)
    assert 0.7 < np.std(errors) / np.mean(ses) < 1.6


def test_the_sensitivity_bound_holds():
    rng = np.random.default_rng(0)
    X_new, y_new, _ = households(rng, 10_000, copies=0)
    caught, flagged = [], []
    for _ in range(40 * EFFORT):
        X, y, groups = households(rng, 400)
        tree = choose_threshold(
            TreeClassifier(cv=5),
            X,
            y > 2.5,
            groups=groups,
            min_sensitivity=0.8,
            confidence=0.9,
            cv=5,
        )
        caught.append(tree.predict(X_new[y_new > 2.5]).mean())
        flagged.append(tree.predict(X_new).mean())
    assert np.mean(np.array(caught) >= 0.8) >= 0.9
    assert np.median(flagged) < 0.7


# Each draws rows whose mean, or survival at time 1, is p.
TASKS = {
    "probability": (TreeClassifier(), lambda rng, p: rng.random(len(p)) < p),
    "mean": (TreeRegressor(), lambda rng, p: rng.normal(p, 0.3)),
    "rate": (TreeRegressor(criterion="poisson"), lambda rng, p: rng.poisson(p)),
    "money": (
        TreeRegressor(criterion="poisson"),
        lambda rng, p: (rng.random(len(p)) < p) * rng.gamma(2, 500, len(p)),
    ),
    "millions": (
        TreeRegressor(criterion="poisson"),
        lambda rng, p: (rng.random(len(p)) < p) * rng.gamma(2, 5e-4, len(p)),
    ),
    "survival": (SurvivalTree(), survival_rows),
}


@pytest.mark.parametrize("structure", ["rows", "copies", "groups and copies"])
@pytest.mark.parametrize("task", TASKS)
def test_honest_intervals_cover_the_truth(task, structure):
    (tree, draw), rng = TASKS[task], np.random.default_rng(0)
    chances = np.array([0.25, 0.4, 0.55, 0.7])

    def table(n_groups):
        size = 6 if "groups" in structure else 1
        groups = np.arange(n_groups * 6 // size).repeat(size)
        kind, effect = (
            rng.integers(4, size=len(groups))[groups],
            rng.uniform(-0.24, 0.24, len(groups)),
        )
        X = np.column_stack([kind, rng.normal(size=(len(groups), 2))])
        rows = with_copies(rng, len(groups), 0.6 * ("copies" in structure))
        return (
            X[rows],
            draw(rng, chances[kind] + effect[groups])[rows],
            groups[rows] if size > 1 else None,
        )

    X, y, _ = table(3000)
    tree = tree.set_params(alpha=0, max_leaves=4).fit(X * [1, 0, 0], y)
    truth = chances[np.argsort(tree.apply(np.arange(4)[:, None] * [1, 0, 0]))]
    truth = truth * {"money": 1000, "millions": 1e-3}.get(task, 1)
    covered = []
    for _ in range(300 * EFFORT):
        X, y, groups = table(200)
        found = tree.refit_leaves(X, y, groups=groups).leaf_intervals(
            time=1 if task == "survival" else None
        )
        own = 1 - truth if found.quantity[0].endswith("False") else truth
        covered.append((found.low <= own) & (own <= found.high))
    assert 0.93 <= np.mean(covered) <= 0.97
