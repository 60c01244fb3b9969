"""Costs, priors, rates, constraints, surrogates, runners-up and losses of one's own."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers.shared import credit
from helpers.small_tables import LOSSES, estimator_for, examples, one_of_each, rows_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from secateur import TreeClassifier, TreeRegressor, load


@pytest.mark.parametrize("risk", ["error", "impurity"])
def test_costs_move_decisions_but_not_probabilities(risk):
    X, y = credit()
    tree = TreeClassifier(costs={("bad", "good"): 5}, risk=risk).fit(X, y)
    chance = tree.predict_proba(X)[:, 0]
    np.testing.assert_allclose(chance, (y == "bad").groupby(tree.apply(X)).transform("mean"))
    assert ((tree.predict(X) == "bad") == (5 * chance >= 1 - chance)).all()


@pytest.mark.parametrize("costs", [None, {("bad", "good"): 3}])
def test_priors_act_as_class_weights_everywhere(costs):
    X, y = credit()
    weights = 0.5 / y.map(y.value_counts(normalize=True))
    by_priors = TreeClassifier(priors={"bad": 0.5, "good": 0.5}, costs=costs, max_depth=3).fit(X, y)
    by_weights = TreeClassifier(costs=costs, max_depth=3).fit(X, y, weights)
    np.testing.assert_allclose(by_priors.path_.alphas, by_weights.path_.alphas)
    np.testing.assert_allclose(by_priors.path_.cv_loss, by_weights.path_.cv_loss, rtol=2e-3)
    one, other = (tree.prune(alpha=0).predict_proba(X) for tree in (by_priors, by_weights))
    np.testing.assert_allclose(one, other)


def test_rates_are_shrunk_by_one_event_at_the_overall_rate():
    X, claims, years = [[0], [0], [1], [1]], [0, 0, 5, 3], [1, 3, 2, 2]
    tree = TreeRegressor(criterion="poisson", alpha=0).fit(X, claims, exposure=years)
    assert tree.predict([[0], [1]]).tolist() == pytest.approx([1 / 5, 9 / 5])
    assert "8 events in exposure 4" in tree.to_text()


def test_held_out_loss_is_finite_where_a_leaf_saw_no_events():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 2)), rng.poisson(0.2, 200)
    for tree in (TreeRegressor(criterion="poisson", shrink=0), TreeClassifier(criterion="entropy")):
        path = tree.fit(X, y).path_
        assert np.isfinite([path.cv_loss, path.cv_se]).all()
        assert path.cv_loss[0] > path.cv_loss[-1]


REAL_LOSSES = {
    "gini": lambda y, chance: 2 * np.mean((y - chance) ** 2),
    "entropy": lambda y, chance: metrics.log_loss(y, chance) / np.log(2),
    "squared_error": metrics.mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "quantile": lambda y, value: metrics.mean_pinball_loss(y, value, alpha=0.25),
    "poisson": lambda y, value: metrics.mean_poisson_deviance(y, value) / 2,
    "tweedie": lambda y, value: metrics.mean_tweedie_deviance(y, value, power=1.3) / 2,
    "gamma": lambda y, value: metrics.mean_gamma_deviance(y, value) / 2,
}


CELLS = [*range(6), *range(6), None]
NOISE = sorted(np.linspace(-2, 2, 401).tolist(), key=abs)


@pytest.mark.parametrize("criterion", LOSSES)
@examples(30)
@given(
    table=rows_of(one_of_each(CELLS, CELLS, CELLS, NOISE), 2, 150, usual=140),
    missing=st.sampled_from(["learn", "surrogate"]),
)
def test_every_tree_on_a_monotonic_path_is_monotonic_and_has_its_real_loss(
    criterion, table, missing
):
    X, noise = np.hsplit(np.array(table, float), [3])
    rising, falling, wavy = np.nan_to_num(X, nan=2.5).T
    y = np.exp((rising - falling) / 6 + np.sin(wavy) + noise[:, 0])
    y[:2] = 0.5, 2  # however few the rows, there are two classes
    is_classifier = criterion in ("gini", "entropy")
    y = (y > 1).astype(int) if is_classifier else y
    tree = estimator_for(criterion, alpha=0, monotonic_cst={"x0": 1, "x1": -1}, missing=missing)
    path = tree.fit(X, y).path_
    grid = np.stack(np.meshgrid(*[[*range(6), np.nan]] * 3, indexing="ij"), axis=-1).reshape(-1, 3)
    for alpha, risk in zip(path.alphas, path.risks, strict=True):
        pruned = tree.prune(alpha=alpha)
        rows = np.concatenate([grid, X])
        values = pruned.predict_proba(rows)[:, 1] if is_classifier else pruned.predict(rows)
        cube = values[: len(grid)].reshape(7, 7, 7)
        assert (np.diff(cube[:6], axis=0) >= 0).all()
        assert (np.diff(cube[:, :6], axis=1) <= 0).all()
        assert REAL_LOSSES[criterion](y, values[len(grid) :]) == pytest.approx(risk)


def test_surrogates_place_blanks_and_new_levels_and_share_the_credit():
    X = pd.DataFrame(
        {"job": list("aaaaabbb"), "age": [9, 8, 7, 6, 5, 3, 2, 1], "pet": list("ccccdddd")}
    )
    tree = TreeClassifier(alpha=0, missing="surrogate").fit(X, [0] * 5 + [1] * 3)
    new = pd.DataFrame({"job": [None, "z", None, None], "age": [1, 1, None, None]})
    assert tree.predict(new.assign(pet=["c", "c", "d", None])).tolist() == [1, 1, 1, 0]
    assert "if job is unseen or blank: age > 4" in tree.to_text()
    assert tree.feature_importances_.tolist() == [1, 0, 0]
    assert tree.importances(surrogates=True) == pytest.approx(np.array([3, 3, 2]) / 8)


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
def test_runners_up_are_the_next_columns_own_best_splits(missing, tmp_path):
    X, y = credit()
    options = {"alpha": 0, "max_depth": 1, "missing": missing}
    alone = [TreeClassifier(**options).fit(X[[name]], y) for name in X]
    alone.sort(key=lambda tree: -tree._model.tree.splits["gain"][0])
    TreeClassifier(runner_ups=3, **options).fit(X, y).save(tmp_path / "tree.json")
    lines = load(tmp_path / "tree.json").to_text().splitlines()[1:4]
    assert [line.split()[2] for line in lines] == [t.feature_names_in_[0] for t in alone[1:4]]
    share = alone[1]._model.tree.splits["gain"][0] / alone[0]._model.tree.splits["gain"][0]
    assert f"({share:.0%} of the gain)" in lines[0]


def test_keeping_runners_up_does_not_change_the_tree():
    X, y = credit()
    one, other = (TreeClassifier(alpha=0, runner_ups=kept).fit(X, y) for kept in (0, 4))
    assert (one.apply(X) == other.apply(X)).all()
    assert (one.feature_importances_ == other.feature_importances_).all()


class InverseGaussian(NamedTuple):
    def deviance(self, y, mu):
        return (y - mu) ** 2 / (y * mu**2)


def test_a_loss_of_ones_own_needs_only_its_deviance(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 1))
    y = rng.wald(np.exp(X[:, 0] / 2), 3)
    tree = TreeRegressor(criterion=InverseGaussian(), max_depth=1).fit(X, y)

    def loss(cut):
        means = pd.Series(y).groupby(X[:, 0] <= cut).transform("mean")
        return metrics.mean_tweedie_deviance(y, means, power=3)

    assert tree.path_.risks[0] == pytest.approx(min(map(loss, X[:, 0])))
    tree.save(tmp_path / "tree.json")
    assert (load(tmp_path / "tree.json").predict(X) == tree.predict(X)).all()
