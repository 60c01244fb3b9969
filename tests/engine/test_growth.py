import filecmp
import itertools
from fractions import Fraction

import numpy as np
import pytest
from helpers import naive
from helpers.small_tables import (
    LOSSES,
    SEEDS,
    estimator_for,
    examples,
    one_of_each,
    rows_and_children,
    rows_of,
    small_tables,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from secateur import TreeClassifier, TreeRegressor
from secateur.model.conditions import branches


def check_every_split(table, criterion, min_leaf, *, check_ties):
    tree = estimator_for(criterion, alpha=None, min_samples_leaf=min_leaf)
    tree.fit(table.X, table.y, table.weights)
    rows, children = rows_and_children(tree, table.X)
    loss, pairs = LOSSES[criterion], table.pairs
    assert [len(own) for own in rows] == tree._model.tree.count.tolist()
    for own, below in zip(rows, children, strict=True):
        is_pure = len({table.y[row] for row in own}) == 1
        best = None if is_pure else naive.best_split(table.columns, pairs, own, loss, min_leaf)
        assert bool(below) == (best is not None)
        if below:
            after = sum(loss([pairs[row] for row in rows[child]]) for child in below)
            assert after - best[0] <= 2e-10 * loss([pairs[row] for row in own])
            assert not check_ties or rows[below[0]] == best[1]


@pytest.mark.parametrize("criterion", LOSSES)
@examples(200)
@given(table=small_tables(levels=False), min_leaf=st.integers(1, 3))
def test_each_cut_is_the_best_and_ties_go_to_the_first_column_and_lowest_cut(
    criterion, table, min_leaf
):
    check_every_split(table, criterion, min_leaf, check_ties=True)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson", "gamma"])
@examples(250)
@given(table=small_tables())
def test_each_subset_of_levels_is_the_best(criterion, table):
    check_every_split(table, criterion, 1, check_ties=False)


VAST_RANGE = st.sampled_from(range(-120, 121)).map(lambda tenths: 10 ** (tenths / 10))


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@examples(250)
@given(table=small_tables(most_rows=12, levels=False, weights=VAST_RANGE))
def test_splits_are_best_when_weights_span_24_orders_of_magnitude(criterion, table):
    check_every_split(table, criterion, 1, check_ties=False)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_many_levels_and_classes_come_near_the_best_subset(criterion):
    shares = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        mixes = rng.dirichlet(np.ones(5), 14)
        counts = np.array([rng.multinomial(40, mix) for mix in mixes])
        levels, y = (part.ravel() for part in np.indices(counts.shape))
        tree = TreeClassifier(
            criterion=criterion,
            alpha=None,
            max_depth=1,
            categorical_features=[0],
            level_guard=False,
        ).fit(levels[:, None], y, counts=counts.ravel())

        left = np.array(list(itertools.product([0, 1], repeat=14)))[1:-1] @ counts
        after = impurities(criterion, left) + impurities(criterion, counts.sum(axis=0) - left)
        root = tree.path_.risks[-1]
        shares.append((root - tree.path_.risks[0]) / (root - after.min() / counts.sum()))
    assert max(shares) <= 1 + 1e-9
    assert min(shares) > 0.9
    assert np.mean(shares) > 0.98


@st.composite
def rows_of_three_levels_and_a_class(draw):
    levels = [range(draw(st.integers(3, 12))) for _ in range(3)]
    return draw(rows_of(one_of_each(*levels, range(4)), 0, 150, usual=140))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@examples(200)
@given(rows=rows_of_three_levels_and_a_class(), min_leaf=st.sampled_from([1, 15, 40]))
def test_twelve_levels_or_fewer_get_the_best_legal_subset_of_any_column(criterion, rows, min_leaf):
    # One row of each class, since two classes would have their levels ordered and not searched.
    table = np.array([*((0, 0, 0, label) for label in range(4)), *rows])
    X, y = table[:, :3], table[:, 3]
    tree = TreeClassifier(
        criterion=criterion,
        alpha=None,
        max_depth=1,
        min_samples_leaf=min_leaf,
        categorical_features=[0, 1, 2],
    ).fit(X, y)
    counts = np.zeros((3, 12, 4))
    np.add.at(counts, (np.arange(3), X, y[:, None]), 1)
    left = (np.array(list(itertools.product([0, 1], repeat=12))) @ counts).reshape(-1, 4)
    left = left[(min_leaf <= left.sum(axis=1)) & (left.sum(axis=1) <= len(y) - min_leaf)]
    after = impurities(criterion, left) + impurities(criterion, counts[0].sum(axis=0) - left)
    least = after.min(initial=impurities(criterion, np.bincount(y)[None])[0])
    assert tree.path_.risks[0] == pytest.approx(least / len(y), rel=1e-12)


def impurities(criterion, totals):
    shares = totals / totals.sum(axis=1, keepdims=True)
    per_row = 1 - shares if criterion == "gini" else -np.log2(np.maximum(shares, 1e-300))
    return (totals * per_row).sum(axis=1)


@pytest.mark.parametrize(
    "limits",
    [
        {"max_depth": 3},
        {"min_samples_split": 30},
        {"min_samples_split": 0.11},
        {"min_samples_leaf": 9},
        {"min_samples_leaf": 0.031},
        {"min_impurity_decrease": 0.01},
    ],
)
def test_pre_pruning_is_scikit_learns(limits):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4)).astype(np.float32)
    y, weights = X[:, 0] * X[:, 1] + rng.normal(size=400), rng.uniform(1, 3, 400)
    limits = {"min_samples_leaf": 1, **limits}
    ours = TreeRegressor(alpha=None, **limits).fit(X, y, weights)
    theirs = DecisionTreeRegressor(**limits).fit(X, y, weights)
    assert ours.n_leaves_ == theirs.get_n_leaves()
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@examples(150)
@given(table=small_tables(most_rows=60), seed=SEEDS, min_leaf=st.integers(1, 3))
def test_row_order_and_a_factor_on_the_weights_change_nothing(
    criterion, missing, table, seed, min_leaf
):
    order = np.random.default_rng(seed).permutation(len(table.y))
    X, y, weights = table.X, np.array(table.y), np.array(table.weights)
    options = {"alpha": 0.003, "min_samples_leaf": min_leaf, "missing": missing}
    one = estimator_for(criterion, **options).fit(X, y, weights)
    other = estimator_for(criterion, **options).fit(X[order], y[order], 0.7 * weights[order])
    assert_same_tree(one, other)


@pytest.mark.parametrize(("shift", "scale"), [(1e9, 1), (0, 1e-10), (-7, 3), (0, -1e140)])
@examples(250)
@given(data=st.data())
def test_a_shift_or_scale_of_the_target_changes_nothing(shift, scale, data):
    table = data.draw(small_tables(most_rows=60, levels=scale > 0))
    y = np.array(table.y, float)
    one = TreeRegressor(alpha=0.003).fit(table.X, y, table.weights)
    other = TreeRegressor(alpha=0.003 * scale**2).fit(table.X, shift + scale * y, table.weights)
    assert_same_tree(one, other)
    np.testing.assert_allclose(other.path_.alphas, one.path_.alphas * scale**2, rtol=1e-9)


def assert_same_tree(one, other):
    assert [(b.node, b.test) for b in branches(one._model)] == [
        (b.node, b.test) for b in branches(other._model)
    ]


@pytest.mark.parametrize("criterion", ["gini", "squared_error"])
@pytest.mark.parametrize("in_pairs", [False, True])
def test_threads_change_nothing(criterion, in_pairs, tmp_path, monkeypatch):
    if in_pairs:
        monkeypatch.setattr("secateur.engine.workers.CELLS_FOR_PAIRS", 0)
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40_000, 5)).round(2)
    X[:, 4] = rng.integers(0, 30, len(X))
    X[rng.random(X.shape) < 0.05] = np.nan
    y = np.digitize(np.nansum(X[:, :2], axis=1) + rng.normal(size=len(X)), [-1, 1])
    one, many = (
        estimator_for(criterion, cv=3, categorical_features=[4], n_jobs=n_jobs).fit(X, y)
        for n_jobs in (1, 4)
    )
    for name, tree in (("one", one), ("many", many)):
        tree.set_params(n_jobs=1).save(tmp_path / name)
    assert filecmp.cmp(tmp_path / "one", tmp_path / "many", shallow=False)


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@examples(250)
@given(table=small_tables(counts=st.integers(1, 5)))
def test_counts_give_the_expanded_tables_tree_path_and_curve(criterion, missing, table):
    counts = np.array(table.counts)
    options = {"min_samples_leaf": 3, "cv": 3, "missing": missing}
    short = estimator_for(criterion, **options).fit(table.X, table.y, table.weights, counts=counts)
    expanded = (np.repeat(part, counts, axis=0) for part in (table.X, table.y, table.weights))
    long = estimator_for(criterion, **options).fit(*expanded, counts=[1] * counts.sum())
    assert_same_tree(short.prune(alpha=0), long.prune(alpha=0))
    for name in ("alphas", "risks", "cv_loss", "cv_se"):
        ours, theirs = getattr(short.path_, name), getattr(long.path_, name)
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("below", "above", "cut"),
    [
        (0.2, 0.4, 0.3),
        (-100.1, 100.3, 0.1),
        (1e-9, 2e-9, 1.5e-9),
        (1.0, np.nextafter(1, 2), 1.0),
        (np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2), np.nextafter(1, 2)),
        (1.2e308, 1.6e308, float((Fraction(1.2e308) + Fraction(1.6e308)) / 2)),
        (-1.7e308, 1.7e308, 0.0),
        (5e-324, 1e-323, 5e-324),
        (2.0**53 - 2, 2.0**53 - 1, 2.0**53 - 2),
    ],
)
def test_the_cut_is_the_clean_midpoint_and_separates(below, above, cut):
    tree = TreeClassifier(alpha=0).fit([[below], [above]], [0, 1])
    queries = [[below], [cut], [np.nextafter(cut, np.inf)], [above]]
    assert tree.predict(queries).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson"])
def test_lists_too_long_for_the_cache_give_scikit_learns_tree(criterion):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(130_000, 2)).astype(np.float32)
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 0] + rng.normal(size=len(X)), [-1, 1])
    peer = DecisionTreeClassifier if criterion == "gini" else DecisionTreeRegressor
    theirs = peer(criterion=criterion, max_depth=3).fit(X, y)
    ours = estimator_for(criterion, alpha=None, max_depth=3).fit(X, y)
    assert len(set(zip(ours.apply(X), theirs.apply(X), strict=True))) == ours.n_leaves_ == 8


def test_values_that_differ_only_in_their_last_bits_are_sorted():
    steps = np.random.default_rng(0).permutation(5000)
    X = np.column_stack([1 + steps // 2 * 2.0**-52, np.where(steps % 2, 0.0, -0.0)])
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, steps)
    assert tree.n_leaves_ == 2500
    assert tree.predict(X).tolist() == (steps // 2 * 2 + 0.5).tolist()
