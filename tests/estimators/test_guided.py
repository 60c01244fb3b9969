import pickle

import numpy as np
import pandas as pd
import pytest
from helpers.shared import credit
from helpers.small_tables import estimator_for, examples, small_tables
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from secateur import Split, SurvivalTree, TreeClassifier, TreeRegressor, evaluate, load, stability
from secateur.engine.workers import on_progress
from secateur.fit.guided import synthetic, teacher

GUIDED = {"search": "guided", "alpha": None}


@pytest.fixture
def small_teacher(monkeypatch):
    """For tests of what must hold whatever the teacher says."""
    monkeypatch.setattr(synthetic, "_N_SYNTHETIC", 300)
    monkeypatch.setattr(teacher, "_FOREST_TREES", 3)
    monkeypatch.setattr(teacher, "_BOOSTED_TREES", 3)


quick = pytest.mark.usefixtures("small_teacher")


def smooth_table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, 0.7 * X[:, 0] + 0.6 * X[:, 1] - 0.5 * X[:, 2], rng


def subtrees(tree, node=0):
    """The leaves of every subtree."""
    left = tree.nodes["left"][node]
    both = [a + b for a in subtrees(tree, left) for b in subtrees(tree, left + 1)] if left else []
    return [[node], *both]


@quick
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error", "poisson"])
def test_the_figures_are_those_of_the_real_rows_and_the_path_is_exact(criterion):
    @examples(40)
    @given(
        table=small_tables(most_rows=60, counts=st.integers(1, 2)),
        has_counts=st.booleans(),
        max_leaves=st.integers(2, 6),
        min_leaf=st.integers(1, 4),
    )
    def check(table, has_counts, max_leaves, min_leaf):
        counts = np.array(table.counts if has_counts else [1] * len(table.y))
        y = np.array(table.y) + (criterion == "poisson")
        fit = estimator_for(criterion, **GUIDED, max_leaves=max_leaves, min_samples_leaf=min_leaf)
        model, leaves = fit.fit(table.X, y, table.weights, counts=counts)._model, fit.apply(table.X)
        weights = counts * np.array(table.weights or 1.0)
        assert fit.n_leaves_ <= max_leaves
        for leaf in model.leaves:
            assert (
                model.tree.count[leaf]
                == counts[leaves == leaf].sum()
                >= min(min_leaf, counts.sum())
            )
            assert model.tree.weight[leaf] == pytest.approx(weights[leaves == leaf].sum())

        if criterion in ("gini", "entropy"):
            chances, is_true = fit.predict_proba(table.X), y[:, None] == fit.classes_
            losses = ((chances - is_true) ** 2).sum(axis=1)
            if criterion == "entropy":
                losses = -np.log2(chances[is_true])
        else:
            predicted = fit.predict(table.X)
            losses = (y - predicted) ** 2
            if criterion == "poisson":
                losses = y * np.log(y / predicted) - y + predicted
        risk = model.path.in_user_units(model.tree.risk)
        assert risk[model.leaves].sum() == pytest.approx(
            np.average(losses, weights=weights), abs=1e-9
        )
        for alpha in model.path.in_user_units(model.path.alphas) * 1.01:
            least = min(risk[own].sum() + alpha * len(own) for own in subtrees(model.tree))
            pruned = fit.prune(alpha=alpha)._model
            assert risk[pruned.leaves].sum() + alpha * pruned.n_leaves == pytest.approx(
                least, abs=1e-9
            )

    check()


@pytest.mark.parametrize("task", ["number", "classes", "rate", "amount", "survival"])
def test_it_comes_nearer_to_a_known_truth_than_greedy_growth(task):
    (X, signal, rng), (X_new, truth, _) = smooth_table(600), smooth_table(5000, seed=1)
    death, leaving = rng.exponential(np.exp(-signal)), rng.exponential(2, len(X))
    tree, y, back = {
        "number": (TreeRegressor(), signal + rng.normal(size=len(X)), lambda x: x),
        "classes": (TreeClassifier(), signal > rng.logistic(size=len(X)), None),
        "rate": (TreeRegressor(criterion="poisson"), rng.poisson(np.exp(signal)), np.log),
        "amount": (TreeRegressor(criterion="tweedie"), 700.0 * rng.poisson(np.exp(signal)), np.log),
        "survival": (SurvivalTree(), np.c_[np.minimum(death, leaving), death < leaving], np.log),
    }[task]

    def error(search):
        tree.set_params(search=search, max_leaves=32, cv=3).fit(X, y)
        if back is None:
            return np.mean((tree.predict_proba(X_new)[:, 1] - 1 / (1 + np.exp(-truth))) ** 2)
        return np.var(back(tree.predict(X_new)) - truth)

    assert error("guided") < 0.85 * error("greedy")


def test_a_rule_with_no_noise_is_not_blurred():
    X = np.random.default_rng(0).random((6000, 5))
    y = np.where(X[:, 0] > 0.4, np.where(X[:, 1] > 0.3, "a", "b"), "c")
    tree = TreeClassifier(search="guided", cv=3).fit(X[:1000], y[:1000])
    assert tree.n_leaves_ == 3
    assert tree.score(X[1000:], y[1000:]) > 0.99


@quick
def test_no_fold_learns_anything_from_the_targets_of_the_rows_that_it_tests(monkeypatch):
    from secateur.fit import procedure

    X, signal, rng = smooth_table(300)
    y, seen, hold_out = signal > rng.logistic(size=len(X)), [], procedure.hold_out

    def watched(tree, *others, **named):
        seen.append((tree.splits["cut"].tolist(), tree.value.tolist()))
        return hold_out(tree, *others, **named)

    monkeypatch.setattr(procedure, "hold_out", watched)
    tree = TreeClassifier(search="guided", cv=[(np.arange(200), np.arange(200, 300))])
    tree.fit(X, y).fit(np.r_[X[:200], 3 * X[200:]], np.r_[y[:200], ~y[200:]])
    assert len(seen[0][0]) > 3
    assert seen[0] == seen[1]


def test_shuffled_targets_give_the_root():
    X, _, rng = smooth_table(300)
    tree = TreeClassifier(search="guided", cv=4, max_leaves=8)
    assert [tree.fit(X, rng.random(len(X)) < 0.3).n_leaves_ for _ in range(4)].count(1) >= 3


@quick
def test_a_tree_that_beats_no_split_is_the_one_of_least_loss():
    X, signal, rng = smooth_table(400)
    tree = TreeRegressor(search="guided").fit(X, signal + rng.normal(size=len(X)))
    assert tree.n_leaves_ == tree.prune(rule="min").n_leaves_ > tree.prune(rule="1se").n_leaves_


def test_a_column_of_ids_is_not_used():
    X, signal, rng = smooth_table(400)
    X = pd.DataFrame(X).add_prefix("x").assign(person=[f"p{row}" for row in range(len(X))])
    assert (
        TreeRegressor(**GUIDED).fit(X, signal + rng.normal(size=len(X))).feature_importances_[-1]
        == 0
    )


@quick
def test_the_seed_repeats_it_on_any_number_of_threads_and_it_survives_saving(tmp_path):
    X, y = credit()
    one, two, other = (
        TreeClassifier(search="guided", cv=3, n_jobs=n_jobs, random_state=seed).fit(X, y)
        for n_jobs, seed in ((1, 5), (2, 5), (2, 6))
    )
    assert str(one.path_) == str(two.path_) != str(other.path_)
    one.save(tmp_path / "tree.json")
    for copy in (two, load(tmp_path / "tree.json"), pickle.loads(pickle.dumps(one))):
        assert copy.to_text() == one.to_text()
        assert (copy.predict_proba(X) == one.predict_proba(X)).all()
    assert "Guided" in one.to_text()
    assert one.prune(alpha=0).n_leaves_ <= 32


@quick
@pytest.mark.parametrize("n_classes", [2, 3])
def test_intervals_are_of_the_observed_shares(n_classes):
    X, signal, rng = smooth_table(500)
    y = pd.qcut(signal + rng.normal(size=len(X)), n_classes, labels=False)
    tree = TreeClassifier(**GUIDED, max_leaves=6).fit(X, y)
    intervals, leaves = tree.leaf_intervals(), tree.apply(X)
    shares = [
        np.mean(y[leaves == leaf] == int(name[-1]))
        for leaf, name in zip(intervals.leaves, intervals.quantity, strict=True)
    ]
    assert intervals.estimate == pytest.approx(shares)
    assert intervals.prediction != pytest.approx(shares)
    refitted = tree.refit_leaves(X, y)
    assert refitted.leaf_intervals().prediction == pytest.approx(refitted.leaf_intervals().estimate)
    assert "fresh rows" in refitted.to_text()


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_follow_the_priors_and_not_the_costs(n_classes):
    X, signal, rng = smooth_table(3000)
    y = pd.qcut(signal + rng.normal(size=len(X)), n_classes, labels=False)
    priors = dict(enumerate([0.8, 0.2] if n_classes == 2 else [0.7, 0.2, 0.1]))
    tree = TreeClassifier(**GUIDED, max_leaves=8, priors=priors, costs={(1, 0): 6}).fit(X, y)
    weights = np.array([*priors.values()])[y]
    mean = np.average(tree.predict_proba(X), axis=0, weights=weights)
    assert mean == pytest.approx([*priors.values()], abs=0.01)
    assert tree.prune(leaves=1).predict_proba(X[:1])[0] == pytest.approx([*priors.values()])


@quick
def test_it_keeps_to_the_start_round_cuts_events_and_constraints():
    X, y = credit()
    start = Split(
        "Records",
        levels=["yes"],
        left=Split("Income"),
        right=Split("Age", at=33.3),
        exclude=["Job"],
    )
    steering = {"start": start, "round_cuts": {"Income": 10, "Amount": 100}, "min_events": 25}
    signs = {"Income": 1, "Seniority": 1, "Amount": -1}
    tree = TreeClassifier(**GUIDED, **steering, monotonic_cst=signs).fit(X, y)
    top = tree.splits_
    assert (top.column, top.left.column, top.right.at) == ("Records", "Income", 33.3)
    assert tree.prune(alpha=1).n_leaves_ == 4 < tree.n_leaves_
    assert (y == "bad").groupby(tree.apply(X)).sum().min() >= 25
    assert tree.feature_importances_[X.columns.get_loc("Job")] == 0
    splits = tree._model.tree.splits
    for name, step in steering["round_cuts"].items():
        cuts = splits["cut"][splits["column"] == X.columns.get_loc(name)]
        assert len(cuts)
        assert not (cuts % step).any()
    for name, sign in signs.items():
        grid = np.nanquantile(X[name], np.linspace(0, 1, 15))
        chances = [tree.predict_proba(X.assign(**{name: value}))[:, 1] for value in grid]
        assert (sign * np.diff(chances, axis=0) >= 0).all()
    with pytest.raises(ValueError, match="only 0 of the 25 events"):
        clone(tree).set_params(start=Split("Age", at=67)).fit(X, y)


@quick
def test_a_smaller_size_by_rule_is_what_a_fit_gives_and_one_by_leaves_is_not():
    X, y = credit()
    tree = TreeClassifier(search="guided", cv=3, max_leaves=12).fit(X, y)
    pruned = tree.prune(rule="1se")
    assert clone(pruned).fit(X, y).to_text() == pruned.to_text()
    with pytest.raises(ValueError, match="pruned by hand"):
        evaluate(tree.prune(leaves=3), X, y)


@quick
@pytest.mark.parametrize(("search", "peer"), [("greedy", "guided"), ("guided", "greedy")])
def test_the_other_search_is_among_the_peers(search, peer):
    X, signal, rng = smooth_table(200)
    y, tree = signal + rng.normal(size=len(X)), TreeRegressor(search=search, cv=2)
    for how in ({"cv": 2}, {"test": (X[:50] + 0.1, y[:50])}):
        alone = evaluate(clone(tree).set_params(search=peer), X, y, **how)
        assert evaluate(tree, X, y, peers=True, **how).peers[f"{peer} tree"].loss == alone.loss


@quick
def test_progress_rises_to_the_end_and_an_interrupt_is_heard():
    (X, signal, _), shares = smooth_table(300), []
    with on_progress(shares.append):
        TreeRegressor(search="guided", cv=2).fit(X, signal)
    assert shares == sorted(shares)
    assert shares[-1] == pytest.approx(1)

    def interrupt(share):
        if share > 0.1:
            raise KeyboardInterrupt

    with on_progress(interrupt), pytest.raises(KeyboardInterrupt):
        TreeRegressor(search="guided").fit(X, signal)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "quantile"}, "does not support criterion='quantile'"),
        ({"missing": "surrogate"}, "does not support missing"),
        ({"max_leaves": 257}, "at most 256"),
    ],
)
def test_what_it_cannot_do_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        TreeRegressor(search="guided", **options).fit([[0], [1]], [0, 1])


@quick
@pytest.mark.parametrize("counts", [[3] * 60, [1, 3] * 30])
def test_resamples_of_rows_with_counts(counts):
    X = np.arange(60.0)[:, None]
    tree = TreeRegressor(**GUIDED, max_leaves=2)
    assert stability(tree, X, X[:, 0], counts=counts, n_resamples=3).root == {"x0": 1.0}
