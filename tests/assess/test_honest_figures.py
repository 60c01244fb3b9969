"""Defaults that are safe, and figures that are about the tree in hand."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from helpers.shared import ROOT, credit
from helpers.small_tables import EFFORT
from sklearn.metrics import d2_tweedie_score
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.tree import DecisionTreeClassifier

from secateur import (
    SurvivalTree,
    TreeClassifier,
    TreeRegressor,
    choose_threshold,
    evaluate,
    from_sklearn,
    load,
    stability,
)


@pytest.mark.parametrize(("n_rows", "size"), [(24, 1), (59, 1), (60, 2), (90, 5), (3000, 5)])
def test_the_automatic_leaf_size(n_rows, size):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    tree = TreeRegressor(alpha=None).fit(X, np.exp(3 * X[:, 0]))
    assert min(rule.n_rows for rule in tree.to_rules()) == size


def depth_of(tree):
    return tree.prune(alpha=0).to_frame().depth.max()


def test_neither_ties_nor_alternating_labels_make_a_chain():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 2)), (rng.random(20_000) < 0.1) * rng.gamma(2, 1000, 20_000)
    grown = TreeRegressor(criterion="absolute_error", alpha=None, min_samples_leaf=1).fit(X, y)
    assert grown.to_frame().depth.max() < 200
    assert (grown.predict(X) == y).all()
    days = np.arange(20_000.0)[:, None]
    for flag in (days[:, 0] % 2, days[:, 0] % 7 > 4):
        assert TreeClassifier(alpha=None).fit(days, flag).to_frame().depth.max() < 200


def salaries():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"mail": [f"p{k}@example.org" for k in range(600)], "age": rng.uniform(20, 70, 600)}
    )
    return X, 800 * X.age + rng.normal(0, 5000, 600)


def test_files_hold_no_unused_name_and_the_report_no_small_node(tmp_path):
    X, y = salaries()
    tree = TreeRegressor(min_samples_leaf=1, max_leaves=6).fit(X, y)
    tree.save(tmp_path / "tree.json")
    tree.report(tmp_path / "tree.html")
    page = (tmp_path / "tree.html").read_text("utf-8")
    assert "@example" not in page + (tmp_path / "tree.json").read_text()
    assert "600 levels" in page
    assert min(map(int, re.findall(r'"facts">(\d+) rows?<', page))) >= 5
    loaded = load(tmp_path / "tree.json")
    assert loaded.refit_leaves(X, y).predict(X) == pytest.approx(tree.predict(X))
    assert loaded.to_onnx(verify=X).graph.input[0] == tree.to_onnx().graph.input[0]
    assert evaluate(tree, X, y, test=(X, y), peers=True).peers


def changed_trees():
    X, y = (part[:600] for part in credit())
    tree, numbers = TreeClassifier(cv=3).fit(X, y), X.select_dtypes("number")
    ahead = TreeClassifier(search="lookahead", max_leaves=4, alpha=0).fit(X, y)
    copy = from_sklearn(DecisionTreeClassifier(max_leaf_nodes=4).fit(numbers, y))
    return (
        X,
        y,
        [
            tree.prune(leaves=6).prune(nodes=[2]),
            tree.refit_leaves(X, y),
            ahead.prune(leaves=2),
            copy,
            copy.prune(leaves=2),
        ],
    )


def test_a_tree_that_no_fit_would_repeat_is_scored_only_as_it_stands(tmp_path):
    X, y, trees = changed_trees()
    for tree in trees:
        tree.save(tmp_path / "tree.json")
        for own in (tree, load(tmp_path / "tree.json")):
            for judge in (evaluate, stability):
                with pytest.raises(ValueError, match="prefit"):
                    judge(own, X, y)
            own.report(tmp_path / "tree.html", evaluate(own, X, y, cv="prefit"))
    assert evaluate(trees[0].prune(leaves=2), X, y, cv=2).n_leaves.tolist() == [2, 2]


def test_a_format_1_tree_that_was_pruned_by_hand_is_known(tmp_path):
    folder = ROOT / "tests/saved_models/format_1"
    content = json.loads((folder / "rate.json").read_text())
    assert load(folder / "rate.json")._model.origin == "fitted"
    (tmp_path / "cut.json").write_text(json.dumps(content | {"kept_splits": [], "alpha": None}))
    assert load(tmp_path / "cut.json")._model.origin == "pruned by hand"


def test_a_report_takes_only_its_own_trees_results(tmp_path):
    X, y = (part[:600] for part in credit())
    tree, page = TreeClassifier(cv=3, random_state=None).fit(X, y), tmp_path / "tree.html"
    small = tree.prune(leaves=2)
    own = evaluate(tree, X, y, cv=2), stability(tree, X, y, n_resamples=2)
    tree.report(
        page, *own, evaluate(tree, X, y, test=(X, y)), evaluate(tree, X[:99], y[:99], cv="prefit")
    )
    small.report(page, evaluate(small, X, y, cv=2))
    for other, result in [
        (small, own[0]),
        (small, own[1]),
        (tree.prune(nodes=[0]), own[0]),
        (tree, evaluate(tree, X[:500], y[:500], cv=2)),
        (tree, evaluate(TreeClassifier(max_depth=1), X, y, cv=2)),
        (tree, evaluate(tree.prune(leaves=30), X, y, cv="prefit")),
    ]:
        with pytest.raises(ValueError, match="about another tree"):
            other.report(page, result)


def test_a_refitted_trees_risks_are_of_the_fresh_rows_and_its_path_is_not(tmp_path):
    X, y = salaries()
    tree = TreeRegressor(max_leaves=4).fit(X, y)
    tree.refit_leaves(X[:200], 10 * y[:200]).save(tmp_path / "tree.json")
    fresh = load(tmp_path / "tree.json")
    expected = np.mean((fresh.predict(X[:200]) - 10 * y[:200]) ** 2)
    assert fresh.to_frame().query("is_leaf").risk.sum() == pytest.approx(expected)
    assert str(fresh.path_.steps()) == str(tree.path_.steps())


def test_a_pruned_tree_claims_no_target_and_no_budget():
    tree = choose_threshold(TreeClassifier(cv=3), *credit(), min_sensitivity=0.6, cv=3)
    for leaves in (1, 2):
        last_line = tree.prune(leaves=leaves).to_text().splitlines()[-1]
        assert "not assured" in last_line
        assert "budget" not in last_line


@pytest.mark.parametrize(
    "options",
    [
        {"priors": {"bad": 0.05, "good": 0.95}},
        {"monotonic_cst": {"Income": 1, "Assets": 1, "Amount": -1}},
    ],
)
def test_observed_and_predicted_shares_stand_apart(options):
    X, y = credit()
    tree = TreeClassifier(alpha=0, max_leaves=40, **options).fit(X, y)
    text = tree.to_text().replace(",", "")
    shares = re.findall(r"\(([\d.]+)% bad (\d+) of (\d+)", text)
    assert len(shares) == 79
    assert all(float(p) == pytest.approx(100 * int(k) / int(n), abs=0.06) for p, k, n in shares)
    assert "; predicted" in text
    found = tree.leaf_intervals()
    assert ((found.low <= found.estimate) & (found.estimate <= found.high)).all()
    observed = (y == "bad").groupby(tree.apply(X)).mean()
    np.testing.assert_allclose(
        found.estimate if found.observed is None else found.observed, observed
    )
    np.testing.assert_allclose(
        tree.to_frame().set_index("node").observed_bad[observed.index], observed
    )
    if "monotonic_cst" in options:
        assert (
            "probability of good can only rise with Income Assets; and only fall with Amount"
            in text
        )


def test_a_constrained_mean_is_shown_beside_the_observed_one():
    X, y = credit()
    X, y = X.drop(columns="Price"), X.Price
    tree = TreeRegressor(alpha=0, max_leaves=60, monotonic_cst={"Amount": 1, "Age": 1}).fit(X, y)
    found, groups = tree.leaf_intervals(), y.groupby(tree.apply(X))
    np.testing.assert_allclose(found.estimate, groups.mean())
    np.testing.assert_allclose((found.low + found.high) / 2, groups.mean())
    assert not np.allclose(found.prediction, found.estimate)
    assert "observed mean" in tree.to_text()


def test_every_reason_supports_its_decision():
    X, y = credit()
    tree = TreeClassifier(costs={("bad", "good"): 4}).fit(X, y)
    frame = tree.explain(X).to_frame()
    signs = np.where(frame.prediction == "bad", 1, -1)
    for rank in (1, 2, 3):
        assert ((signs * frame[f"effect_{rank}"] > 0) == frame[f"reason_{rank}"].notna()).all()
    assert (signs * frame.other_effects < 0).any()
    np.testing.assert_allclose(frame.filter(regex="baseline|effect").sum(axis=1), frame.value)


def test_a_rate_tree_is_scored_by_deviance_with_its_exposure():
    rng = np.random.default_rng(0)
    X, years = rng.random((2000, 2)), rng.uniform(0.01, 0.1, 2000)
    claims = rng.poisson(np.where(X[:, 0] > 0.5, 30, 5) * years)
    tree = TreeRegressor(criterion="poisson", alpha=0).fit(X, claims, exposure=years)
    expected = d2_tweedie_score(claims / years, tree.predict(X), sample_weight=years, power=1)
    assert tree.score(X, claims, exposure=years) == pytest.approx(expected)
    with pytest.raises(ValueError, match="needs exposure"):
        tree.score(X, claims)
    with sklearn.config_context(enable_metadata_routing=True):
        search = GridSearchCV(tree, {"max_leaves": [1, 2, 100]}).fit(X, claims, exposure=years)
    assert search.best_params_ == {"max_leaves": 2}


def rare_events(rng, n_rows):
    X = rng.normal(size=(n_rows, 5))
    return X, rng.logistic(size=n_rows) < 2.2 * X[:, 0] + 1.2 * X[:, 1] - 4.4


@pytest.fixture(scope="module")
def screens():
    rng = np.random.default_rng(0)
    X_new, y_new = rare_events(rng, 50_000)
    caught, flagged, is_larger = [], [], []
    for _ in range(60 * EFFORT):
        X, y = rare_events(rng, 600)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*row is flagged")
            tree = choose_threshold(
                TreeClassifier(), X, y, min_sensitivity=0.7, confidence=0.9, cv=5
            )
        caught.append(tree.predict(X_new[y_new]).mean())
        flagged.append(tree.predict(X_new).mean())
        is_larger.append(tree.n_leaves_ > tree.prune(rule="paired").n_leaves_)
    return caught, flagged, is_larger


def test_with_rare_events_size_and_threshold_are_chosen_together_and_the_bound_holds(screens):
    caught, _, is_larger = screens
    assert np.mean(np.array(caught) >= 0.7) >= 0.9
    assert np.mean(is_larger) > 0.2


def test_with_rare_events_most_screens_spare_half_the_rows(screens):
    assert np.median(screens[1]) < 0.5


def test_stability_sees_that_an_overfitted_tree_of_rare_events_is_unstable():
    rng = np.random.default_rng(0)
    tree = TreeClassifier(alpha=0, min_samples_leaf=30)
    assert (
        stability(tree, rng.normal(size=(800, 4)), rng.random(800) < 0.05, n_resamples=10).agreement
        < 0.6
    )


def test_stability_keeps_two_cuts_on_one_column_apart():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 100, 1000)
    y = (abs(age - 50) < 20) + rng.normal(0, 0.2, 1000)
    cuts = stability(TreeRegressor(), age[:, None], y, n_resamples=30).cuts
    assert sorted((round(cut.low), round(cut.high)) for cut in cuts) == [(30, 30), (70, 70)]


def test_evaluate_says_when_shuffled_folds_tested_a_tree_that_splits_on_a_date():
    X = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=200)})
    y = np.arange(200) // 30 % 2
    assert "shuffled, and the tree splits on day" in evaluate(TreeClassifier(), X, y).method
    assert "shuffled" not in evaluate(TreeClassifier(), X, y, cv=TimeSeriesSplit()).method


def test_survival_is_unknown_after_the_last_follow_up_unless_it_is_over():
    X, y = [["a"]] * 3 + [["b"]] * 3, [(1, 1), (2, 1), (3, 1), (10, 1), (20, 0), (30, 0)]
    found = SurvivalTree(alpha=0).fit(X, y).predict_survival_function([["a"], ["b"]], [30, 31])
    np.testing.assert_allclose(found, [[0, 0], [2 / 3, np.nan]])
