"""Small inputs on which other CART programs go wrong, with answers that can be checked by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers.naive import poisson
from sklearn.model_selection import PredefinedSplit, RepeatedKFold

from secateur import TreeClassifier, TreeRegressor

IN_FULL = {"alpha": None, "min_samples_leaf": 1}
STEP = np.repeat([0, 1], 4)


def column(values):
    return [[value] for value in values]


def classifier(X, y, counts=None, **options):
    return TreeClassifier(**IN_FULL | options).fit(X, y, counts=counts)


def regressor(X, y, sample_weight=None, **options):
    return TreeRegressor(**IN_FULL | options).fit(X, y, sample_weight)


def two_groups(low, high):
    """Rows at x = 0 and at x = 1, each given as its numbers of class 0 and of class 1."""
    return column(np.repeat([0, 1], [sum(low), sum(high)])), np.repeat([0, 1, 0, 1], [*low, *high])


def noisy_line(n_rows):
    rng = np.random.default_rng(0)
    X = rng.random((n_rows, 3))
    return X, X[:, 0] + rng.normal(size=n_rows)


def assert_path_is(tree, alpha_by_leaves):
    assert tree.path_.n_leaves.tolist() == list(alpha_by_leaves)
    np.testing.assert_allclose(tree.path_.alphas, list(alpha_by_leaves.values()), rtol=1e-12)


# Pruning and cross-validation


def test_a_split_that_gains_exactly_nothing_is_not_on_the_path():
    assert_path_is(classifier(*two_groups((2, 3), (4, 6))), {1: 0})


def test_links_that_tie_collapse_in_one_step():
    tree = regressor(column(range(8)), [0, 1, 10, 11, 100, 101, 110, 111])
    assert_path_is(tree, {8: 0, 4: 0.5 / 8, 2: 100 / 8, 1: 20_000 / 8})


def test_the_pruned_tree_is_the_cheapest_where_one_pass_would_give_the_root():
    # At 13.4 a leaf, in summed squares, four leaves cost 56.27 and the root 56.73.
    tree = regressor(column(range(6)), [2, 9, 1, 6, 4, 6], alpha=13.4 / 6)
    assert_path_is(tree, {6: 0, 4: 2 / 9, 1: 61 / 27})
    assert tree.n_leaves_ == 4


def test_cross_validation_reads_the_costs_the_right_way_round():
    # Every fold has the same mix. The root calls all 150 of class 0 wrong; two leaves miss 10 of
    # class 1, at 5 each, and call 60 of class 0 wrong.
    X, y = two_groups((90, 10), (60, 40))
    folds = PredefinedSplit(np.arange(200) % 10)
    path = classifier(X, y, alpha="cv", cv=folds, costs={(0, 1): 1, (1, 0): 5}).path_
    totals = dict(zip(path.n_leaves, 200 * path.cv_loss, strict=True))
    assert totals == pytest.approx({2: 110, 1: 150})


def test_siblings_of_one_class_are_kept_for_probabilities_alone():
    X, y = two_groups((100, 0), (60, 40))
    assert classifier(X, y, alpha=0, risk="error").n_leaves_ == 1
    tree = classifier(X, y, alpha=0)
    assert tree.predict_proba([[0], [1]])[:, 1].tolist() == [0, 0.4]
    assert_path_is(tree, {2: 0, 1: 0.32 - 0.24})


def test_a_long_path_is_whole():
    path = regressor(*noisy_line(20_000)).path_
    assert (path.n_leaves[0], path.n_leaves[-1]) == (20_000, 1)
    slopes = np.diff(path.risks) / -np.diff(path.n_leaves)
    np.testing.assert_allclose(slopes, path.alphas[1:], rtol=1e-5)


def test_default_fits_agree_and_folds_can_be_repeated():
    rng = np.random.default_rng(0)
    X = rng.random((200, 2))
    y = X.sum(axis=1) + rng.normal(0, 0.4, 200)
    assert regressor(X, y, alpha="cv").to_text() == regressor(X, y, alpha="cv").to_text()
    assert regressor(X, y, alpha="cv", cv=RepeatedKFold(random_state=0)).n_leaves_ > 1


def test_a_monotonic_path_has_the_real_loss_of_its_predictions():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 2, 8, 2]
    tree = regressor(X, y, monotonic_cst=[1, 0])
    for alpha, risk in zip(tree.path_.alphas, tree.path_.risks, strict=True):
        assert np.mean((tree.prune(alpha=alpha).predict(X) - y) ** 2) == pytest.approx(risk)


# Arithmetic


def test_a_small_step_in_a_large_target():
    tree = regressor(column(range(8)), 1e8 + STEP)
    assert tree.n_leaves_ == 2
    assert_path_is(tree, {2: 0, 1: 0.25})


def test_a_column_of_tiny_values():
    assert classifier(column(1e-8 * np.arange(8)), STEP).n_leaves_ == 2


def test_seconds_since_1970_are_told_apart():
    tree = classifier(column(1_700_000_000 + np.arange(8)), STEP)
    assert tree.n_leaves_ == 2
    assert "x0 <= 1700000003*" in tree.to_text()


def test_a_value_on_the_printed_cut_goes_where_the_text_says():
    tree = classifier([[0.2], [0.4]], [0, 1])
    assert "x0 <= 0.3* " in tree.to_text()
    assert tree.predict([[0.3]]).tolist() == [0]


def test_poisson_with_blanks():
    X, y = column([np.nan, 2, 4, 6, np.nan, 8]), np.array([1, 1, 2, 9, 2, 8])
    tree = regressor(X, y, criterion="poisson", max_depth=1, shrink=0)
    groups = [sorted(y[tree.apply(X) == leaf].tolist()) for leaf in (1, 2)]
    assert groups == [[1, 1, 2, 2], [8, 9]]
    losses = [poisson([(value, 1) for value in group]) for group in groups]
    assert [losses[0] / 4, losses[1] / 2] == pytest.approx([0.0849495, 0.0147144], abs=1e-7)
    assert tree.path_.risks[0] == pytest.approx(sum(losses) / 6)


def test_absolute_error_on_many_rows():
    X, y = noisy_line(100_000)
    tree = regressor(X, y, criterion="absolute_error", max_depth=1)
    assert np.abs(tree.predict(X) - y).mean() == pytest.approx(tree.path_.risks[0])


# Ties and weights


def test_of_two_columns_that_tie_the_first_wins():
    assert "x0 <= 3*" in classifier(np.outer(range(8), [1, 10]), STEP).to_text()


@pytest.mark.parametrize("weights", [None, [0.7] * 8])
def test_equal_weights_do_not_change_which_tied_cut_wins(weights):
    tree = regressor(column(range(8)), [0, 0, 1, 1, 1, 1, 0, 0], weights, max_depth=1)
    assert "x0 <= 1 →" in tree.to_text()


def test_the_leaf_size_counts_the_rows_that_counts_stand_for():
    tree = classifier(*two_groups((1, 1), (1, 1)), counts=[45, 5, 10, 40], min_samples_leaf=7)
    assert tree.n_leaves_ == 2
    assert tree.predict_proba([[0], [1]])[:, 1].tolist() == [0.1, 0.8]


# Levels, blanks and shapes


def test_levels_that_are_not_neighbours_go_together():
    tree = classifier(column("abcdabcd"), [0, 1] * 4)
    assert tree.n_leaves_ == 2
    assert "x0 in {a, c}" in tree.to_text()


@pytest.mark.parametrize("n_levels", [24, 60, 5000])
def test_many_levels_with_three_classes(n_levels):
    codes = np.arange(n_levels).repeat(6)
    assert classifier(column(f"level {code}" for code in codes), codes % 3).n_leaves_ == 3


def test_a_new_level_goes_to_the_larger_child():
    assert classifier(column("aaaaabbb"), [0] * 5 + [1] * 3).predict([["z"]]).tolist() == [0]


def test_being_blank_can_be_the_whole_signal():
    tree = classifier(column([5, 5, 5, np.nan, np.nan]), [0, 0, 0, 1, 1])
    assert tree.n_leaves_ == 2
    assert "x0 is blank" in tree.to_text()


def test_labels_that_alternate_get_a_leaf_each():
    assert classifier(column(range(80)), [0, 1] * 40).n_leaves_ == 80


def test_one_class_gives_the_root():
    assert classifier(column(range(4)), ["a"] * 4).n_leaves_ == 1


def test_exclusive_or_is_found_though_no_first_split_gains():
    assert classifier([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]).n_leaves_ == 4


# Printing


def test_the_printed_cut_has_the_digits_that_part_its_neighbours():
    tree = classifier(column([0.001, 0.002, 0.003, 0.004]), [0, 0, 1, 1])
    assert "x0 <= 0.0025" in tree.to_text()


@pytest.mark.parametrize(("label", "phrase"), [(0, "x0 <= 2 or blank"), (1, "x0 > 2 or blank")])
def test_the_text_says_where_blanks_go(label, phrase):
    assert phrase in classifier(column([1, 2, 3, 4, np.nan]), [0, 0, 1, 1, label]).to_text()


def test_each_leaf_lists_only_its_own_ordered_level():
    sizes = ["S", "M", "L", "XL"]
    X = pd.DataFrame({"size": pd.Categorical(np.repeat(sizes, 2), sizes, ordered=True)})
    tree = regressor(X, np.repeat([0, 1, 10, 100], 2))
    leaves = [line for line in tree.to_text().splitlines() if "→" in line]
    assert [line.split("size is ")[1].split()[0].rstrip("*") for line in leaves] == sizes
