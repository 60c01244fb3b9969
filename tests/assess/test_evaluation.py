"""Simulations with a known truth, and a plain loop as the twin."""

import numpy as np
import pytest
from helpers.shared import credit
from sklearn import metrics
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit

from secateur import SurvivalTree, TreeClassifier, TreeRegressor, evaluate, load
from secateur.fit.dataset import Dataset


def stepped(rng, n_rows):
    X = rng.normal(size=(n_rows, 3))
    return X, 2 * (X[:, 0] > 0) + (X[:, 1] > 0.5) + rng.normal(size=n_rows)


def test_it_equals_a_plain_loop_scored_by_scikit_learn():
    X, y = credit()
    tree, outer = TreeClassifier(cv=KFold(3), costs={("bad", "good"): 3}), KFold(4)
    result = evaluate(tree, X, y, cv=outer)
    folds = [
        (clone(tree).fit(X.iloc[a], y.iloc[a]), X.iloc[b], y.iloc[b]) for a, b in outer.split(X)
    ]
    said = np.concatenate([fit.predict(rows) for fit, rows, _ in folds])
    chances = np.concatenate([fit.predict_proba(rows) for fit, rows, _ in folds])
    aucs = [metrics.roc_auc_score(own, fit.predict_proba(rows)[:, 1]) for fit, rows, own in folds]
    costs = (said != y) * np.where(y == "bad", 3, 1)

    assert (result.predictions == said).all()
    np.testing.assert_allclose(result.probabilities, chances)
    assert (result.loss, result.se) == pytest.approx((costs.mean(), costs.std(ddof=0) / 4454**0.5))
    assert (result.confusion_matrix == metrics.confusion_matrix(y, said)).all()
    others = "gini", "ks", "npv"  # which test_figures.py has
    assert {name: x for name, x in result.metrics.items() if name not in others} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, said),
            "brier": 2 * metrics.brier_score_loss(y == "good", chances[:, 1]),
            "cost": costs.mean(),
            "auc": np.average(aucs, weights=[len(own) for *_, own in folds]),
            "sensitivity": metrics.recall_score(y, said, pos_label="bad"),
            "specificity": metrics.recall_score(y, said, pos_label="good"),
            "precision": metrics.precision_score(y, said, pos_label="bad"),
        }
    )
    predicted, observed, share = result.calibration.T
    assert (predicted @ share, observed @ share) == pytest.approx(
        (chances[:, 0].mean(), 1254 / 4454)
    )


def test_shuffled_labels_show_no_skill():
    X, y = credit()
    result = evaluate(TreeClassifier(rule="min"), X, np.random.default_rng(0).permutation(y), cv=5)
    assert result.loss >= result.baseline_loss - result.baseline.difference_se
    assert result.metrics["auc"] == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("cv", [None, GroupKFold(5)])
def test_group_identity_shows_no_skill_under_group_folds(cv):
    rng = np.random.default_rng(0)
    X, y = (part.repeat(6, axis=0) for part in (rng.normal(size=(80, 3)), rng.normal(size=80)))
    y += 0.01 * rng.normal(size=480)  # so that the rows of a group are alike, and not copies
    leaky = evaluate(TreeRegressor(), X, y)
    honest = evaluate(TreeRegressor(), X, y, groups=np.arange(80).repeat(6), cv=cv)
    assert leaky.loss < 0.1 * leaky.baseline_loss
    assert honest.loss >= honest.baseline_loss
    assert np.median(honest.n_leaves) == 1
    by_group = ((y - honest.predictions) ** 2).reshape(80, 6).mean(axis=1)
    assert honest.se == pytest.approx(np.std(by_group) / 80**0.5)


def test_time_order_is_kept_in_the_inner_folds(monkeypatch):
    seen, folds_of = [], Dataset.folds

    def watched(*arguments):
        folds = folds_of(*arguments)
        seen.extend([*map(np.flatnonzero, folds.counts(fold))] for fold in range(folds.n_folds))
        return folds

    monkeypatch.setattr(Dataset, "folds", watched)
    result = evaluate(
        TreeRegressor(), *stepped(np.random.default_rng(0), 60), cv=TimeSeriesSplit(5)
    )
    assert len(seen) > 20
    assert all(train.max() < test.min() for train, test in seen)
    assert np.isnan(result.predictions).tolist() == [True] * 10 + [False] * 50


def test_the_estimate_is_unbiased_and_its_standard_error_is_the_right_size():
    rng = np.random.default_rng(0)
    X_new, y_new = stepped(rng, 20_000)
    errors, ses = [], []
    for _ in range(40):
        X, y = stepped(rng, 400)
        result = evaluate(TreeRegressor(cv=5), X, y)
        truth = np.mean((TreeRegressor(cv=5).fit(X, y).predict(X_new) - y_new) ** 2)
        errors.append(result.loss - truth)
        ses.append(result.se)
    assert abs(np.mean(errors)) < 0.5 * np.mean(ses)
    assert 0.7 < np.std(errors) / np.mean(ses) < 1.6


def test_repeats_and_counts_leave_the_standard_error_that_of_the_rows():
    X, y = stepped(np.random.default_rng(0), 300)
    tree = TreeRegressor(alpha=0.1)
    once = evaluate(tree, X, y)
    assert evaluate(tree, X, y, cv=RepeatedKFold(random_state=0)).se == pytest.approx(
        once.se, rel=0.1
    )
    short, long = (
        evaluate(tree, X, y, counts=[4] * 300),
        evaluate(tree, X.repeat(4, 0), y.repeat(4), counts=[1] * 1200),
    )
    assert (short.loss, short.se) == pytest.approx((long.loss, long.se))


def test_a_test_set_and_a_prefit_tree():
    rng = np.random.default_rng(0)
    (X, y), (X_test, y_test) = stepped(rng, 300), stepped(rng, 200)
    tree = TreeRegressor().fit(X, y)
    for result in (
        evaluate(TreeRegressor(), X, y, test=(X_test, y_test)),
        evaluate(tree, X_test, y_test, cv="prefit"),
    ):
        assert result.loss == pytest.approx(
            metrics.mean_squared_error(y_test, tree.predict(X_test))
        )
        assert result.metrics["rmse"] == pytest.approx(result.loss**0.5)
        assert result.baseline_loss == pytest.approx(np.mean((y_test - y.mean()) ** 2))


def test_deviance_and_concordance():
    rng = np.random.default_rng(0)
    X, signal = stepped(rng, 500)
    years = rng.uniform(0.5, 2, 500)
    claims = rng.poisson(years * np.exp(signal / 2))
    tree = TreeRegressor(criterion="poisson").fit(X, claims, exposure=years)
    expected = metrics.mean_poisson_deviance(claims, tree.predict(X) * years)
    assert evaluate(tree, X, claims, exposure=years, cv="prefit").metrics[
        "deviance"
    ] == pytest.approx(expected)

    y = np.column_stack([rng.exponential(np.exp(-signal)), rng.random(500) < 0.8])
    tree = SurvivalTree().fit(X, y)
    assert evaluate(tree, X, y, cv="prefit").metrics["concordance"] == tree.score(X, y)
    assert 0.6 < evaluate(tree, X, y, cv=4).metrics["concordance"] < 0.7


@pytest.mark.parametrize(
    "tree", [TreeClassifier(), TreeRegressor(), TreeRegressor(criterion="poisson"), SurvivalTree()]
)
def test_on_a_smooth_signal_the_ensembles_beat_one_tree(tree):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(700, 4))
    y = np.exp(X.sum(axis=1) / 2)
    y = {TreeClassifier: y > 1, SurvivalTree: np.column_stack([1 / y, y > 0])}.get(type(tree), y)
    result = evaluate(tree.set_params(cv=2), X, y, cv=2, peers=True)
    assert list(result.peers) == ["guided tree", "random forest", "gradient boosting"]
    guided, *ensembles = (peer.loss for peer in result.peers.values())
    assert max(ensembles) < min(guided, result.loss) < result.baseline_loss


def test_threads_change_nothing():
    one, many = (evaluate(TreeClassifier(n_jobs=n, cv=3), *credit(), cv=4) for n in (1, 3))
    assert str(one) == str(many)


def test_a_loaded_tree_that_had_a_splitter_or_looked_ahead_can_be_scored_and_refitted(tmp_path):
    X, y = stepped(np.random.default_rng(0), 200)
    tree = TreeRegressor(cv=KFold(2), search="lookahead", max_leaves=4).fit(X, y).prune(alpha=0.01)
    assert clone(tree).fit(X, y).n_leaves_ == tree.n_leaves_
    tree.save(tmp_path / "tree.json")
    loaded = load(tmp_path / "tree.json")
    assert evaluate(loaded, X, y, cv="prefit").loss == pytest.approx(tree.path_.risks[0])
    np.testing.assert_allclose(loaded.refit_leaves(X, y).predict(X), tree.predict(X))


def test_one_fixed_validation_set():
    X, y = stepped(np.random.default_rng(0), 300)
    result = evaluate(TreeRegressor(cv=[(np.arange(0, 300, 2), np.arange(1, 300, 2))]), X, y)
    assert result.loss < result.baseline_loss


def test_rates_per_year_are_never_scored_as_rates_per_row():
    X, claims, years = [[0], [1], [2]], [0, 1, 5], [1, 2, 3]
    tree = TreeRegressor(criterion="poisson").fit(X, claims, exposure=years)
    for call in (
        lambda: tree.refit_leaves(X, claims),
        lambda: evaluate(tree, X, claims, cv="prefit"),
        lambda: evaluate(tree, X, claims, exposure=years, test=(X, claims)),
    ):
        with pytest.raises(ValueError, match="per unit of exposure"):
            call()


def test_peers_of_rates_in_a_fold_with_no_events():
    X, y = np.arange(40.0)[:, None], np.eye(40)[0]
    result = evaluate(TreeRegressor(criterion="poisson", max_depth=0), X, y, cv=2, peers=True)
    assert np.isfinite(result.peers["random forest"].loss)
