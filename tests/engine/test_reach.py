"""With max_leaves, growth stops early. What it gives must be what full growth gives."""

import numpy as np
import pandas as pd
import pytest
from helpers.small_tables import SEEDS, estimator_for, examples
from hypothesis import given
from hypothesis import strategies as st

from secateur import Split, TreeClassifier, TreeRegressor, evaluate, load
from secateur.fit import procedure


def table_of(n_rows, shape, has_ties, rng):
    X = rng.normal(size=(n_rows, 5)).round(1 if has_ties else 12)
    signal = {
        "smooth": X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3]),
        "hidden": 2 * np.sign(X[:, 0]) * np.sign(X[:, 1]) * (X[:, 2] > 0),  # no one split gains
        "rare": 9.0 * (X[:, 0] > 2) * np.sign(X[:, 1]),
        "noise": np.zeros(n_rows),
    }[shape]
    X = pd.DataFrame(X, columns=list("abcde"))
    X["b"], X["e"] = X.b.where(rng.random(n_rows) < 0.9), pd.Categorical(X.e.round().astype(int))
    return X, signal + rng.normal(size=n_rows) * rng.choice([0.1, 1])


def assert_same_tree(one, other):
    """But for the nodes' numbers, which off the path depend on what else was grown."""
    frames = (
        tree.to_frame()[["condition", "n_rows", "prediction", "risk"]] for tree in (one, other)
    )
    pd.testing.assert_frame_equal(*frames, rtol=1e-12, atol=0)


def assert_alike(partial, whole, max_leaves):
    assert_same_tree(partial, whole)
    n_entries = len(partial.path_)
    assert partial.path_.n_leaves[0] >= min(2 * max_leaves, whole.path_.n_leaves[0])
    assert partial.path_.n_leaves.tolist() == whole.path_.n_leaves[-n_entries:].tolist()
    for name in ("alphas", "risks", *(("cv_loss", "cv_se") if partial.alpha == "cv" else ())):
        ours, theirs = (getattr(tree.path_, name)[-n_entries:] for tree in (partial, whole))
        assert ours == pytest.approx(theirs, rel=1e-8, abs=1e-13)
    for size in range(
        partial.path_.n_leaves[-1], min(2 * max_leaves, partial.path_.n_leaves[0]) + 1
    ):
        assert_same_tree(partial.prune(leaves=size), whole.prune(leaves=size))


@pytest.mark.parametrize(
    ("criterion", "options"),
    [
        ("squared_error", {}),
        ("squared_error", {"monotonic_cst": {"a": 1}, "start": Split("d", at=0.5)}),
        ("absolute_error", {}),
        ("poisson", {"missing": "surrogate"}),
        ("gini", {}),
        ("gini", {"costs": {(1, 0): 7}}),
        ("entropy", {}),
        ("entropy", {"risk": "error"}),
    ],
)
def test_the_tree_the_path_and_the_curve_are_those_of_full_growth(criterion, options, monkeypatch):
    n_partial = 0

    @examples(30)
    @given(
        shape=st.sampled_from(["smooth", "smooth", "hidden", "rare", "noise"]),
        has_ties=st.booleans(),
        has_weights=st.booleans(),
        max_leaves=st.integers(2, 7),
        alpha=st.sampled_from(["cv", "cv", 0, 0.002, None]),
        seed=SEEDS,
    )
    def check(shape, has_ties, has_weights, max_leaves, alpha, seed):
        nonlocal n_partial
        rng = np.random.default_rng(seed)
        X, y = table_of(4000, shape, has_ties, rng)
        y = {
            "gini": 1 * (y > 0.3),
            "entropy": np.digitize(y, [-0.1, 0.4]),
            "poisson": np.exp(y / 3).round(),
        }.get(criterion, y)
        weights, trees = rng.uniform(0.2, 3, len(y)) if has_weights else None, []
        for least_rows in (0, np.inf):
            monkeypatch.setattr(procedure, "ROWS_FOR_PARTIAL_PATH", least_rows)
            tree = estimator_for(criterion, max_leaves=max_leaves, alpha=alpha, cv=3, **options)
            trees.append(tree.fit(X, y, weights))
        assert_alike(*trees, max_leaves)
        n_partial += len(trees[0].path_) < len(trees[1].path_)

    check()
    # With errors of equal cost some leaf mostly saves nothing, and growth must then go to its end.
    assert n_partial >= 3 or "risk" in options


@pytest.fixture(scope="module")
def large():
    X, y = table_of(60_000, "smooth", False, np.random.default_rng(0))
    return X, y, TreeRegressor(max_leaves=8, cv=3).fit(X, y)


def test_a_large_table_takes_this_route_on_any_number_of_threads(large, monkeypatch, tmp_path):
    X, y, tree = large
    assert 16 <= tree.path_.n_leaves[0] < 30
    tree.save(tmp_path / "two.json")
    alone = TreeRegressor(max_leaves=8, cv=3, n_jobs=1).fit(X, y)
    alone.set_params(n_jobs=-1).save(tmp_path / "one.json")
    assert (tmp_path / "one.json").read_bytes() == (tmp_path / "two.json").read_bytes()
    monkeypatch.setattr(procedure, "ROWS_FOR_PARTIAL_PATH", np.inf)
    assert_alike(load(tmp_path / "two.json"), alone.fit(X, y), 8)


def test_pruning_beyond_the_path_says_to_refit(large):
    tree = large[2]
    for beyond in ({"leaves": 200}, {"alpha": 0}):
        with pytest.raises(ValueError, match="refit with a larger max_leaves"):
            tree.prune(**beyond)
    assert tree.prune(alpha=tree.path_.alphas[0]).n_leaves_ == tree.path_.n_leaves[0]


def test_its_views_and_its_evaluation_go_together(large, tmp_path):
    X, y, tree = large
    for pruned in (
        tree.prune(rule="1se"),
        tree.prune(leaves=5),
        tree.prune(alpha=tree.path_.alphas[1]),
    ):
        pruned.report(tmp_path / "report.html", evaluate(pruned, X, y, cv=2))
    assert f"{tree.path_.n_leaves[1]} leaves" in str(tree.path_.steps()[0])


def test_a_table_that_no_split_can_improve():
    X, y = np.zeros((60_000, 1)), np.arange(60_000) % 2
    assert TreeClassifier(max_leaves=4).fit(X, y).path_.n_leaves.tolist() == [1]
