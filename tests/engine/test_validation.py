import numpy as np
import pytest
from helpers.small_tables import estimator_for, examples, small_tables
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit

from secateur import TreeClassifier, TreeRegressor
from secateur.fit.folds import dealt_folds


def brier(tree, X, y):
    truth = y[:, None] == tree.classes_
    return ((tree.predict_proba(X) - truth) ** 2).sum(axis=1) + ~truth.any(axis=1)


def log_loss(tree, X, y):
    chance = (tree.predict_proba(X) * (y[:, None] == tree.classes_)).sum(axis=1)
    return -np.log2(np.where(chance > 0, chance, 0.5 / tree._model.tree.count[0]))


def poisson(tree, X, y):
    return y * np.log(y / tree.predict(X)) - y + tree.predict(X)


def tweedie(tree, X, y):
    a, b, mean = 2 - tree.power, 1 - tree.power, tree.predict(X)
    return y**a / (a * b) - y * mean**b / b + mean**a / a


ROW_LOSSES = [
    ("gini", {}, brier),
    ("entropy", {}, log_loss),
    ("gini", {"risk": "error"}, lambda tree, X, y: tree.predict(X) != y),
    ("squared_error", {}, lambda tree, X, y: (tree.predict(X) - y) ** 2),
    ("absolute_error", {}, lambda tree, X, y: abs(tree.predict(X) - y)),
    ("poisson", {}, poisson),
    ("tweedie", {}, tweedie),
]
SPLITTERS = [
    KFold(3, shuffle=True, random_state=0),
    RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ShuffleSplit(3, test_size=0.3, random_state=0),
    TimeSeriesSplit(2),
]


def mean_and_error(losses, weights):
    mean = weights @ losses / weights.sum()
    return mean, np.sqrt(weights**2 @ (losses - mean) ** 2) / weights.sum()


@pytest.mark.parametrize(("criterion", "options", "row_loss"), ROW_LOSSES)
@examples(80)
@given(table=small_tables(fewest_rows=4, most_rows=30), cv=st.sampled_from(SPLITTERS))
def test_the_curve_and_the_rules_equal_a_refit_per_alpha_per_fold(
    criterion, options, row_loss, table, cv
):
    X, y, weights = table.X, np.array(table.y), np.array(table.weights, float)
    levels = [place for place, column in enumerate(table.columns) if str in map(type, column)]
    # A refit on two classes orders the levels, and may break a tie another way.
    assume(not levels or not any(len(set(y[a])) == 2 < len(set(y)) for a, _ in cv.split(X)))
    tree = estimator_for(criterion, cv=cv, categorical_features=levels, **options)
    path = tree.fit(X, y, weights).path_
    assume("copies" not in tree.to_text())  # they are one unit, which test_units.py checks

    alphas = [*np.sqrt(path.alphas[:-1] * path.alphas[1:]), np.inf]
    losses, times = np.zeros((len(y), len(alphas))), np.zeros(len(y))
    for train, test in cv.split(X):
        times[test] += 1
        for entry, alpha in enumerate(alphas):
            refit = clone(tree).set_params(alpha=alpha).fit(X[train], y[train], weights[train])
            losses[test, entry] += row_loss(refit, X[test], y[test])
    losses, weights = losses[times > 0] / times[times > 0, None], weights[times > 0]
    mean, error = mean_and_error(losses, weights)
    np.testing.assert_allclose(path.cv_loss, mean, atol=1e-12)
    np.testing.assert_allclose(path.cv_se, error, atol=1e-7)

    best = np.flatnonzero(mean <= mean.min() + 1e-12)[-1]
    _, paired = mean_and_error(losses - losses[:, [best]], weights)
    for rule, slack in {"min": 0, "1se": error[best], "paired": paired}.items():
        entry = np.flatnonzero(mean - mean[best] <= slack + 1e-12)[-1]
        assert tree.prune(rule=rule).n_leaves_ == path.n_leaves[entry]


def noisy_table(n_rows=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 3))
    return X, X[:, 0] + rng.normal(size=n_rows)


def test_repeating_the_same_folds_does_not_shrink_the_standard_error():
    X, y = noisy_table()
    folds = list(KFold(5).split(X))
    once, often = (TreeRegressor(cv=folds * times).fit(X, y).path_ for times in (1, 6))
    np.testing.assert_allclose(often.cv_se, once.cv_se)


def test_a_factor_on_the_weights_leaves_the_curve_alone():
    X, y = noisy_table()
    weights = np.random.default_rng(1).uniform(1, 5, len(y))
    one, other = (TreeRegressor().fit(X, y, weights * factor).path_ for factor in (1, 1e-7))
    np.testing.assert_allclose(other.cv_se, one.cv_se)


@pytest.mark.parametrize("cv", [5, GroupKFold(5)])
def test_groups_stay_together_so_that_copies_earn_no_leaves(cv):
    rng = np.random.default_rng(0)
    X, y = (np.repeat(part, 5, axis=0) for part in (rng.normal(size=(80, 3)), rng.normal(size=80)))
    y += 0.01 * rng.normal(size=400)  # so that only `groups` can tell which rows belong together
    assert TreeRegressor().fit(X, y).n_leaves_ > 40
    assert TreeRegressor(cv=cv).fit(X, y, groups=np.repeat(np.arange(80), 5)).n_leaves_ == 1


def test_with_max_leaves_the_rule_chooses_among_small_entries():
    X, y = noisy_table(3000)
    free, held = (TreeRegressor(rule="min", max_leaves=most).fit(X, y) for most in (None, 4))
    is_small = free.path_.n_leaves <= 4
    assert free.n_leaves_ > 4
    assert held.n_leaves_ == free.path_.n_leaves[is_small][free.path_.cv_loss[is_small].argmin()]
    assert held.prune(rule="min").n_leaves_ == held.n_leaves_


@pytest.mark.parametrize("y", [[0], [0, 1], [0, 0, 1], [0] * 10 + [1] * 10 + [2]])
def test_tiny_tables_and_a_class_with_one_member(y):
    X = np.arange(len(y))[:, None]
    probabilities = TreeClassifier().fit(X, y).predict_proba(X)
    assert probabilities.shape == (len(y), len(set(y)))
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize("size", [1, 7, 10**7])
def test_folds_divide_every_count_and_keep_classes_in_proportion(size):
    labels, counts = np.arange(100) // 80, np.full(100, size)
    folds = dealt_folds(5, counts, labels, None, np.random.default_rng(0))
    trained, tested = np.array([folds.counts(number) for number in range(5)]).transpose(1, 0, 2)
    assert (tested.sum(axis=0) == counts).all()
    assert (trained + tested == counts).all()
    np.testing.assert_allclose(tested[:, 80:].sum(axis=1), 4 * size, rtol=1e-3)


@pytest.mark.parametrize(("criterion", "options", "_"), ROW_LOSSES)
@pytest.mark.parametrize("cv", [4, *SPLITTERS[1:3]])
def test_held_out_rows_may_be_scored_a_few_at_a_time(criterion, options, _, cv, monkeypatch):
    rng = np.random.default_rng(0)
    X, y, weights = rng.integers(0, [5, 100, 4], (250, 3)), *rng.integers(1, 5, (2, 250))
    X = np.where(rng.random(X.shape) < 0.2, np.nan, X)
    tree = estimator_for(criterion, cv=cv, categorical_features=[2], **options)
    at_once = tree.fit(X, y, weights)._model.path.curve
    monkeypatch.setattr("secateur.fit.curve.ROWS_AT_ONCE", 7)
    monkeypatch.setattr("secateur.engine.predict._CELLS_PER_CALL", 10)
    in_parts = tree.fit(X, y, weights)._model.path.curve
    for name in ("loss", "se", "paired_se"):
        np.testing.assert_allclose(getattr(in_parts, name), getattr(at_once, name), atol=1e-8)
