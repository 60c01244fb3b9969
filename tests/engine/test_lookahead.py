import numpy as np
import pytest
from helpers.shared import credit
from helpers.small_tables import estimator_for, examples, small_tables
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import KFold

from secateur import TreeClassifier, TreeRegressor, load


def cost(tree):
    model = tree._model
    return (
        model.path.in_user_units(model.tree.risk[model.leaves].sum()) + tree.alpha * tree.n_leaves_
    )


@pytest.mark.parametrize(
    ("criterion", "options"),
    [("gini", {}), ("gini", {"risk": "error"}), ("squared_error", {}), ("absolute_error", {})],
)
@examples(100)
@given(
    table=small_tables(most_rows=80, counts=st.integers(1, 2)),
    has_counts=st.booleans(),
    limits=st.fixed_dictionaries(
        {
            "alpha": st.sampled_from([0, 0.01]),
            "max_leaves": st.integers(2, 8),
            "min_samples_leaf": st.integers(1, 3),
        }
    ),
)
def test_the_cost_is_never_above_the_greedy_trees_and_the_tree_is_what_it_says(
    criterion, options, table, has_counts, limits
):
    options = options | limits
    counts = np.array(table.counts if has_counts else [1] * len(table.y))
    greedy, ahead = (
        estimator_for(criterion, search=search, **options).fit(
            table.X, table.y, table.weights, counts=counts
        )
        for search in ("greedy", "lookahead")
    )
    assert cost(ahead) <= cost(greedy) + 1e-12
    assert ahead.n_leaves_ <= options["max_leaves"]
    sizes = np.bincount(ahead.apply(table.X), counts)
    for rule in ahead.to_rules():
        assert rule.n_rows == sizes[rule.leaf] >= min(options["min_samples_leaf"], counts.sum())


@pytest.mark.parametrize("n_squares", [2, 4])
def test_it_finds_a_checkerboard_among_noise_columns_where_greedy_growth_fails(n_squares):
    X = np.random.default_rng(0).random((6000, 22))
    y = (X[:, [7, 15]] * n_squares).astype(int).sum(axis=1) % 2
    options = {"alpha": 0, "max_leaves": n_squares**2}
    greedy, ahead = (
        TreeClassifier(search=search, **options).fit(X[:3000], y[:3000])
        for search in ("greedy", "lookahead")
    )
    assert greedy.score(X[3000:], y[3000:]) < 0.8
    assert ahead.score(X[3000:], y[3000:]) > 0.97
    assert ahead.feature_importances_[[7, 15]].sum() == pytest.approx(1)


def test_each_fold_runs_the_same_search():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 4))
    y = X[:, 0] * X[:, 1] + rng.normal(size=300) / 2
    tree = TreeRegressor(search="lookahead", max_leaves=4, cv=KFold(3)).fit(X, y)
    refits = [(clone(tree).set_params(alpha=0).fit(X[a], y[a]), b) for a, b in KFold(3).split(X)]
    errors = np.concatenate([refit.predict(X[test]) - y[test] for refit, test in refits])
    assert tree.path_.cv_loss[0] == pytest.approx(np.mean(errors**2))


def test_the_result_is_an_ordinary_tree_and_repeats(tmp_path):
    X, y = credit()
    one, many = (
        TreeClassifier(search="lookahead", max_leaves=6, cv=2, n_jobs=n).fit(X, y) for n in (1, 2)
    )
    one.save(tmp_path / "tree.json")
    assert load(tmp_path / "tree.json").to_text() == many.to_text()
    assert one.path_.n_leaves[0] == 6
    assert one.to_sql(verify=X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_leaves": None}, "needs max_leaves"),
        ({"max_leaves": 33}, "at most 32"),
        ({"missing": "surrogate"}, "does not support missing="),
        ({"monotonic_cst": [1]}, "does not support monotonic_cst="),
    ],
)
def test_what_it_does_not_support_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        TreeRegressor(**{"search": "lookahead", "max_leaves": 4} | options).fit([[1], [2]], [1, 2])
