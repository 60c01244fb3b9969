"""Amounts per unit of exposure, against scikit-learn's Tweedie deviance."""

from decimal import Decimal, localcontext

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import d2_tweedie_score, mean_tweedie_deviance
from sklearn.model_selection import KFold

from secateur import TreeRegressor, evaluate, load
from secateur.cli.main import main
from secateur.tasks.losses import Tweedie


def book(n_rows=600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"age": rng.integers(18, 80, n_rows), "noise": rng.random(n_rows)})
    years = rng.uniform(0.2, 2, n_rows)
    n_claims = rng.poisson(years * np.where(X.age < 35, 1.5, 0.2))
    return X, rng.gamma(2 * n_claims, 400), years


def premium(**options):
    return TreeRegressor(criterion="tweedie", **options)


def half_deviance(cost, years, rates, power):
    """By row, as Secateur's losses are; scikit-learn's is by unit of exposure."""
    return (
        years.mean()
        * mean_tweedie_deviance(cost / years, rates, sample_weight=years, power=power)
        / 2
    )


@pytest.mark.parametrize("power", [1.001, 1.5, 1.99])
@pytest.mark.parametrize("y", [0, 0.1, 0.4001, 0.4 - 1e-9, 50])
def test_the_deviance_keeps_its_digits_and_stays_under_its_curvature(power, y):
    loss, mean = Tweedie(power), 0.4
    with localcontext(prec=60):
        a, b, u, m = 2 - Decimal(power), 1 - Decimal(power), Decimal(y), Decimal(mean)
        expected = float(u**a / (a * b) - u * m**b / b + m**a / a)
    assert abs(loss.deviance(y, mean) - expected) < 1e-12 * abs(y - mean)
    assert expected <= loss.curvature(mean) * (y - mean) ** 2 * (1 + 1e-12)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9])
def test_risks_scores_and_evaluation_are_the_textbooks_deviance(power):
    X, cost, years = book()
    tree = premium(power=power, max_depth=3).fit(X, cost, exposure=years)
    assert tree.n_leaves_ > 1
    for alpha, risk in zip(tree.path_.alphas, tree.path_.risks, strict=True):
        rates = tree.prune(alpha=alpha).predict(X)
        assert risk == pytest.approx(half_deviance(cost, years, rates, power))
    X, cost, years = book(seed=1)
    rates = tree.predict(X)
    explained = d2_tweedie_score(cost / years, rates, sample_weight=years, power=power)
    assert tree.score(X, cost, exposure=years) == pytest.approx(explained)
    result = evaluate(tree, X, cost, exposure=years, cv="prefit")
    assert result.metrics["deviance"] == pytest.approx(2 * half_deviance(cost, years, rates, power))


def test_the_prior_is_worth_claims_of_the_mean_size():
    X, cost, years = [[0], [0], [1], [1]], [0, 0, 100, 500], [1, 2, 1, 2]
    tree = premium(alpha=0, shrink=0.5).fit(X, cost, exposure=years)
    amount, exposure = 4 * 300, 4 * 300 / 100
    expected = [amount / (3 + exposure), (600 + amount) / (3 + exposure)]
    assert tree.predict([[0], [1]]) == pytest.approx(expected)


@pytest.mark.parametrize("shrink", [0, 1])
def test_the_curve_equals_a_refit_per_fold_even_where_a_leaf_saw_no_claim(shrink):
    (X, cost, years), cv = book(90), KFold(3)
    tree = premium(cv=cv, power=1.3, shrink=shrink, min_samples_leaf=2)
    grown, rates = clone(tree).set_params(alpha=0), np.zeros(90)
    for train, test in cv.split(X):
        rates[test] = grown.fit(X.iloc[train], cost[train], exposure=years[train]).predict(
            X.iloc[test]
        )
    is_impossible = (rates == 0) & (cost > 0)
    assert is_impossible.any() == (shrink == 0)
    rates[is_impossible] = cost.sum() / years.sum() / (2 * 60)
    expected = half_deviance(cost, years, np.maximum(rates, 1e-100), 1.3)
    assert tree.fit(X, cost, exposure=years).path_.cv_loss[0] == pytest.approx(expected)


@pytest.mark.parametrize("unit", [100, 1 / 7, 1e-150, 1e150])
@pytest.mark.parametrize(
    "options",
    [{}, {"shrink": 0}, {"monotonic_cst": {"age": -1}}, {"search": "lookahead", "max_leaves": 4}],
)
def test_the_unit_of_money_changes_nothing_else(unit, options):
    (X, cost, years), (X_new, cost_new, years_new) = book(), book(seed=1)

    def figures(unit):
        tree = premium(power=1.3, cv=3, **options).fit(X, cost * unit, exposure=years)
        fresh = tree.refit_leaves(X_new, cost_new * unit, exposure=years_new).leaf_intervals()
        amounts = tree.predict(X), tree.leaf_intervals().high, fresh.low, fresh.prediction
        losses = tree.path_.alphas, tree.path_.cv_loss, tree.path_.cv_se
        return np.concatenate([np.concatenate(amounts) / unit, np.concatenate(losses) / unit**0.7])

    assert figures(unit) == pytest.approx(figures(1))


def test_intervals_from_fresh_rows_cover_the_true_premium():
    X, cost, years = book()
    tree = premium(alpha=0, max_depth=1).fit(X[["age"]] < 35, cost, exposure=years)
    truth, covered = np.array([0.2, 1.5]) * 800, []
    for seed in range(1, 201):
        X, cost, years = book(seed=seed)
        fresh = tree.refit_leaves(X[["age"]] < 35, cost, exposure=years).leaf_intervals()
        covered.append((np.sort(fresh.low) < truth) & (truth < np.sort(fresh.high)))
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.04)


def test_peers_are_scored_on_the_same_deviance():
    X, cost, years = book()
    result = evaluate(premium(cv=3), X, cost, exposure=years, cv=2, peers=True)
    assert "Tweedie(1.5)" in str(result)
    assert len(result.peers) == 3
    assert all(0.5 < peer.loss / result.loss < 3 for peer in result.peers.values())


def test_the_shell_saves_a_tree_that_speaks_of_amounts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, cost, years = book()
    X.assign(cost=cost, years=years).to_csv("book.csv", index=False)
    line = "fit book.csv --target cost --exposure years --power 1.3 --out tree.json"
    assert main(f"{line} --criterion poisson".split()) != 0
    assert "--power is for --criterion tweedie" in capsys.readouterr().err
    assert main(line.split()) == 0
    tree, direct = load("tree.json"), premium(power=1.3).fit(X, cost, exposure=years)
    assert (tree.criterion, tree.power) == ("tweedie", 1.3)
    assert tree.score(X, cost, exposure=years) == pytest.approx(
        direct.score(X, cost, exposure=years)
    )
    assert tree.to_frame().amount[0] == pytest.approx(cost.sum())
    for view in (capsys.readouterr().out, tree.to_rules(), tree.to_dot()):
        assert "amount" in str(view)
        assert "event" not in str(view)


@pytest.mark.parametrize("power", [1, 2, 0.5, np.nan, "1.5", None])
def test_a_power_outside_its_range_is_refused(power):
    with pytest.raises(ValueError, match="power must be a number above 1 and below 2"):
        premium(power=power).fit([[0], [1]], [0, 1])


def test_whole_amounts_are_not_taken_for_counts():
    euros = np.tile([98, 99, 100, 101, 102], 10)
    fits = (TreeRegressor(criterion="tweedie").fit(np.zeros((50, 1)), euros * k) for k in (1, 100))
    in_euros, in_cents = (fit.leaf_intervals().high for fit in fits)
    np.testing.assert_allclose(in_cents, 100 * in_euros)


def test_a_criterion_that_is_set_after_the_fit_does_not_change_the_model():
    X, amounts = np.arange(20.0)[:, None], np.arange(20) * 10.5
    tree = TreeRegressor(criterion="tweedie", alpha=0).fit(X, amounts)
    expected = tree.refit_leaves(X, amounts).to_text()
    assert tree.set_params(criterion="squared_error").refit_leaves(X, amounts).to_text() == expected
