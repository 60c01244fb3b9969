"""Given splits, round cuts, a least number of events and bands, each beside a naive twin."""

import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from helpers import naive
from helpers.awkward import awkward_cases
from helpers.small_tables import LOSSES, estimator_for, examples, rows_and_children, small_tables
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import KFold

from secateur import Split, SurvivalTree, TreeClassifier, TreeRegressor


def check_best_among(table, tree, criterion, divisions):
    """Each node has the best of `divisions(rows)`, which gives sets of rows to send left."""
    loss, pairs = LOSSES[criterion], table.pairs
    for rows, children in zip(*(parts := rows_and_children(tree, table.X)), strict=True):

        def after(left, rows=rows):
            return sum(loss([pairs[r] for r in rows if (r in left) == side]) for side in (0, 1))

        is_pure = len({table.y[row] for row in rows}) == 1
        legal = [] if is_pure else [x for x in divisions(rows) if 0 < len(x) < len(rows)]
        assert bool(children) == bool(legal)
        if children:
            left = set(parts[0][children[0]])
            assert left in legal or set(rows) - left in legal
            assert after(left) <= min(map(after, legal)) + 1e-9


def by_cuts(table, cuts):
    def divisions(rows):
        for column, cut, takes_blanks in itertools.product(table.columns, cuts, (False, True)):
            yield {r for r in rows if (takes_blanks if column[r] is None else column[r] <= cut)}

    return divisions


def each_split(split):
    return [split, *each_split(split.left), *each_split(split.right)] if split else []


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@pytest.mark.parametrize("step", [10, 3, 0.3, "one digit"])
@examples(40)
@given(table=small_tables(levels=False))
def test_each_cut_is_the_best_round_one(criterion, step, table):
    if step in (0.3, "one digit"):
        table.columns = [[x and (x - 40) / 10 for x in column] for column in table.columns]
    if step == "one digit":
        option, cuts = 1, [0.0] + [float(f"{k}e{e}") for k in range(-9, 10) for e in (-2, -1, 0)]
    else:
        option = dict.fromkeys(range(len(table.columns)), step)
        cuts = [float(k * Fraction(str(step))) for k in range(-15, 36)]
    tree = estimator_for(criterion, alpha=None, round_cuts=option)
    tree.fit(table.X, table.y, table.weights)
    ends = [np.inf]
    check_best_among(table, tree, criterion, by_cuts(table, cuts + ends))
    for split in each_split(tree.splits_):
        are_whole = all(x is None or x % 1 == 0 for x in table.columns[int(split.column[1:])])
        assert split.at in cuts + ends or (are_whole and split.at % 1 == 0)


@pytest.mark.parametrize(
    ("period", "unit", "last"),
    [
        ("month", "D", "2024-02-29"),
        ("quarter", "D", "2024-03-31"),
        ("year", "D", "2023-12-31"),
        ("month", "7h", "2024-02-29 23:59:59.999999"),
    ],
)
def test_dates_are_cut_at_the_end_of_a_period(period, unit, last):
    X = pd.DataFrame({"opened": pd.date_range("2023-01-01", "2024-12-31", freq=unit)})
    tree = TreeClassifier(max_depth=1, round_cuts={"opened": period})
    assert tree.fit(X, X.opened > "2024-02-22").splits_.at == last


def test_only_a_column_of_whole_numbers_gets_whole_cuts():
    X, y = np.array([[0.0], [3], [4], [9], [np.nan]]), [0, 0, 1, 1, 1]
    assert TreeClassifier(alpha=0).fit(X, y).splits_.at == 3
    assert TreeClassifier(alpha=0).fit(X - 8, y).splits_.at == -5
    X[0] = 0.5
    assert TreeClassifier(alpha=0).fit(X, y).splits_.at == 3.5


@pytest.mark.parametrize("criterion", ["gini", "entropy", "poisson"])
@examples(150)
@given(table=small_tables(levels=False, counts=st.integers(1, 2)), least=st.integers(1, 4))
def test_each_cut_is_the_best_that_leaves_enough_events(criterion, table, least):
    sizes = np.bincount(table.y, table.counts)
    rarest = max(label for label in table.y if sizes[label] == sizes[sizes > 0].min())
    events = np.multiply(
        table.y if criterion == "poisson" else np.equal(table.y, rarest), table.counts
    )
    tree = estimator_for(criterion, alpha=None, min_events=least)
    tree.fit(table.X, table.y, table.weights, counts=table.counts)
    table.weights = np.multiply(table.weights, table.counts).tolist()

    def divisions(rows):
        for left in by_cuts(table, [*range(100), np.inf])(rows):
            if least <= events[list(left)].sum() <= events[rows].sum() - least:
                yield left

    check_best_among(table, tree, criterion, divisions)


@examples(100)
@given(table=small_tables(fewest_rows=8), least=st.integers(1, 2), search=st.booleans())
def test_no_leaf_has_too_few_events_on_levels_or_with_lookahead(table, least, search):
    options = {"search": "lookahead", "max_leaves": 4} if search else {}
    tree = estimator_for("gini", alpha=None, min_events=least, **options).fit(table.X, table.y)
    sizes, leaves = np.bincount(table.y), tree.apply(table.X)
    rarest = max(label for label in table.y if sizes[label] == sizes[sizes > 0].min())
    events = [np.sum(np.equal(table.y, rarest)[leaves == leaf]) for leaf in set(leaves)]
    assert len(events) == 1 or min(events) >= least


def start_for(table, data):
    """The top of a tree that was grown on another target, so that its splits may gain nothing."""
    other = data.draw(st.permutations(table.y))
    tree = estimator_for("gini", alpha=None, max_depth=data.draw(st.integers(1, 2)))
    return tree.fit(table.X, other).splits_


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "absolute_error"])
@examples(120)
@given(table=small_tables(most_rows=14), data=st.data())
def test_the_path_is_the_lower_envelope_of_the_subtrees_that_keep_the_start(criterion, table, data):
    start = start_for(table, data)
    tree = estimator_for(criterion, alpha=None, start=start).fit(table.X, table.y, table.weights)
    rows, children = rows_and_children(tree, table.X)
    risk = [LOSSES[criterion]([table.pairs[r] for r in x]) / sum(table.weights) for x in rows]
    never_a_leaf = 10**6
    for node in range(2 * len(each_split(start)) + 1):
        if children[node] and children[node][0] <= 2 * len(each_split(start)):
            risk[node] = never_a_leaf
    least = naive.least_risks(risk, children)
    least = {size: cost for size, cost in least.items() if cost < never_a_leaf}
    alphas, sizes, risks = zip(*naive.lower_envelope(least), strict=True)
    assert tree.path_.n_leaves.tolist() == list(sizes)
    np.testing.assert_allclose(
        [tree.path_.alphas, tree.path_.risks], np.array([alphas, risks], float), atol=1e-12
    )
    assert tree.prune(alpha=np.inf).splits_ == start
    for size in least:
        nodes = tree.prune(leaves=size).to_frame()
        best = min(cost for fewer, cost in least.items() if fewer <= size)
        assert nodes.risk[nodes.is_leaf].sum() == pytest.approx(best, abs=1e-12)


@pytest.mark.parametrize("search", [{}, {"search": "lookahead", "max_leaves": 7}])
@pytest.mark.parametrize("seed", range(3))
def test_the_curve_equals_a_steered_refit_per_fold(seed, search):
    rng = np.random.default_rng(seed)
    X = np.where(rng.random((150, 3)) < 0.1, np.nan, rng.normal(size=(150, 3)))
    y, cv = np.nansum(X, axis=1) + rng.normal(size=150), KFold(3)
    start = Split(0, at=0.123, left=Split(1), exclude=[2] * (seed == 0))
    tree = TreeRegressor(start=start, round_cuts=1, min_samples_leaf=4, cv=cv, **search).fit(X, y)
    alphas = [*np.sqrt(tree.path_.alphas[:-1] * tree.path_.alphas[1:]), np.inf]
    losses = np.zeros(len(alphas))
    for train, test in cv.split(X):
        fold = clone(tree).set_params(alpha=None).fit(X[train], y[train])
        losses += [((fold.prune(alpha=a).predict(X[test]) - y[test]) ** 2).sum() for a in alphas]
    np.testing.assert_allclose(tree.path_.cv_loss, losses / 150)
    assert tree.path_.n_leaves[-1] == 3


@examples(250)
@given(case=awkward_cases(), constrains=st.booleans(), n_leaves=st.sampled_from([99, 3, 6]))
def test_a_trees_splits_give_the_same_tree_back(case, constrains, n_leaves):
    tree, X, y = case.problem()
    if constrains and case.settings["task"] != "words":
        tree.set_params(monotonic_cst=[1, 0, 0, -1, 0, 1, 0, 0])
    tree, rows = tree.fit(X, y).prune(leaves=n_leaves), case.tree_and_rows()[1]
    again = clone(tree).set_params(start=tree.splits_, grow=False, alpha=None).fit(X, y)
    assert again.splits_ == tree.splits_
    method = "predict_proba" if isinstance(tree, TreeClassifier) else "predict"
    np.testing.assert_array_equal(getattr(again, method)(rows), getattr(tree, method)(rows))


@examples(100)
@given(table=small_tables(fewest_rows=6), missing=st.sampled_from(["learn", "surrogate"]))
def test_growth_beneath_a_trees_own_top_gives_that_tree(table, missing):
    whole = estimator_for("squared_error", alpha=None, missing=missing).fit(table.X, table.y)
    again = clone(whole).set_params(start=whole.prune(leaves=3).splits_).fit(table.X, table.y)
    assert again.splits_ == whole.splits_


@pytest.mark.parametrize("side", ["left", "right", None])
@examples(60)
@given(table=small_tables(fewest_rows=6, levels=False))
def test_a_column_with_no_cut_gets_its_best(side, table):
    column = table.columns[0]
    assume(len(set(column) - {None}) > 1 and len(set(table.y)) > 1)
    tree = estimator_for("gini", start=Split(0, missing=side), grow=False, alpha=None)
    tree.fit(table.X, table.y, table.weights)
    losses = []
    for low in naive.divisions(column):
        if None not in column or side is None or (None in low) == (side == "left"):
            sides = [
                [p for p, x in zip(table.pairs, column, strict=True) if (x in low) == s]
                for s in (0, 1)
            ]
            losses.append(sum(map(naive.gini, sides)) / sum(table.weights))
    assert tree.path_.risks[0] == pytest.approx(min(losses), abs=1e-12)
    assert side in (None, tree.splits_.missing)


@pytest.mark.parametrize("criterion", ["gini", "squared_error", "poisson"])
@examples(80)
@given(table=small_tables(fewest_rows=6), data=st.data())
def test_each_candidate_is_its_columns_best(criterion, table, data):
    tree = estimator_for(criterion, alpha=None, max_depth=2).fit(table.X, table.y, table.weights)
    by_node, _ = rows_and_children(tree, table.X)
    node = data.draw(st.integers(0, len(by_node) - 1))
    rows, loss, expected = by_node[node], LOSSES[criterion], {}
    for index, column in enumerate(table.columns):
        best = naive.best_split([column], table.pairs, rows, loss, 1)
        if best and len({table.y[row] for row in rows}) > 1:
            gain = loss([table.pairs[row] for row in rows]) - best[0]
            expected[f"x{index}"] = float(gain / sum(table.weights))
    candidates = tree.candidates(table.X, table.y, table.weights, node=node)
    assert {x.split.column: x.gain for x in candidates} == pytest.approx(expected, abs=1e-9)
    assert all(x.n_left + x.n_right == len(rows) for x in candidates)
    assert (np.diff([x.gain for x in candidates]) <= 1e-9).all()


@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "poisson", "tweedie", "gamma"]
)
@examples(60)
@given(table=small_tables(fewest_rows=10), n_bands=st.integers(1, 3))
def test_bands_are_the_best_of_all_ways_to_group_the_leaves(criterion, table, n_bands):
    if criterion in ("gini", "entropy"):
        table.y = [label % 2 for label in table.y]
        assume(len(set(table.y)) == 2)
    tree = estimator_for(criterion, alpha=0, max_leaves=6).fit(table.X, table.y, table.weights)
    leaves, means = tree.apply(table.X), tree.explain(table.X).values
    assume(len(set(means.round(9))) >= n_bands)

    def loss_of(bands):
        groups = [[table.pairs[row] for row in np.flatnonzero(bands == x)] for x in set(bands)]
        return sum(map(LOSSES[criterion], groups))

    distinct, leaf_of_row = np.unique(leaves, return_inverse=True)
    ways = itertools.product(range(n_bands), repeat=len(distinct))
    bands = tree.with_bands(n_bands).predict_band(table.X)
    assert loss_of(bands) <= min(loss_of(np.take(way, leaf_of_row)) for way in set(ways)) + 1e-9
    assert set(bands) == set(range(1, n_bands + 1))
    assert (np.diff(bands[np.argsort(means)]) >= 0).all()


def test_a_survival_tree_is_steered_and_banded():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (900, 2))
    time = rng.exponential(np.exp(-X[:, 0] / 30))
    y = np.column_stack([np.minimum(time, 0.2), time < 0.2])
    tree = SurvivalTree(start=Split(1, at=50), round_cuts=1, min_events=40, rule="min").fit(X, y)
    assert tree.to_frame().events.min() >= 40
    bands = tree.with_bands(3).predict_band(X)
    assert (np.diff([y[bands == band, 1].mean() for band in (1, 2, 3)]) > 0.1).all()
