from fractions import Fraction

import numpy as np
import pytest
from helpers import naive
from helpers.shared import credit
from helpers.small_tables import (
    LOSSES,
    estimator_for,
    examples,
    rows_and_children,
    rows_of,
    small_tables,
)
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from secateur import Node, TreeClassifier, TreeRegressor, compare, pruning_path

RISKS = [
    ("gini", {}, naive.gini),
    ("gini", {"risk": "error"}, naive.error),
    ("squared_error", {}, naive.squared_error),
    ("absolute_error", {}, naive.absolute_error),
]


def grown_with_least_risks(table, criterion, options, loss):
    tree = estimator_for(criterion, alpha=None, **options).fit(table.X, table.y, table.weights)
    rows, children = rows_and_children(tree, table.X)
    pairs, weight = table.pairs, sum(table.weights)
    risks = [Fraction(loss([pairs[row] for row in own]), weight) for own in rows]
    return tree, risks, naive.least_risks(risks, children)


def assert_path_is(path, expected):
    alphas, n_leaves, risks = zip(*expected, strict=True)
    assert path.n_leaves.tolist() == list(n_leaves)
    np.testing.assert_allclose(path.alphas, np.array(alphas, float), rtol=1e-11)
    np.testing.assert_allclose(path.risks, np.array(risks, float), rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize(("criterion", "options", "loss"), RISKS)
@examples(250)
@given(table=small_tables(most_rows=16))
def test_the_path_is_the_lower_envelope_of_all_subtrees(criterion, options, loss, table):
    tree, risks, least = grown_with_least_risks(table, criterion, options, loss)
    expected = naive.lower_envelope(least)
    assert_path_is(tree.path_, expected)
    for alpha, n_leaves, risk in expected:
        leaves = tree.prune(alpha=float(alpha))._model.leaves
        assert (len(leaves), sum(risks[leaf] for leaf in leaves)) == (n_leaves, risk)


def test_at_a_breakpoint_far_below_the_risk_the_smaller_tree_wins():
    tree = TreeClassifier(alpha=None).fit([[0], [0], [1], [1]], [0, 1, 0, 1], [5, 4, 6, 5])
    assert tree.prune(alpha=float(Fraction(99, 200) - Fraction(49, 99))).n_leaves_ == 1


@pytest.mark.parametrize(("criterion", "options", "loss"), RISKS)
@examples(250)
@given(table=small_tables(most_rows=16))
def test_a_leaf_budget_finds_the_best_of_all_subtrees(criterion, options, loss, table):
    tree, risks, least = grown_with_least_risks(table, criterion, options, loss)
    for budget in range(1, max(least) + 2):
        leaves = tree.prune(leaves=budget)._model.leaves
        best = min((risk, size) for size, risk in least.items() if size <= budget)
        assert (sum(risks[leaf] for leaf in leaves), len(leaves)) == best


@examples(250)
@given(table=small_tables(most_rows=16))
def test_alpha_with_max_leaves_gives_the_least_cost_subtree_that_small(table):
    _, risks, least = grown_with_least_risks(table, "squared_error", {}, naive.squared_error)
    alpha = Fraction(1, 32)
    for budget in (2, 3, 5):
        tree = TreeRegressor(alpha=float(alpha), max_leaves=budget)
        leaves = tree.fit(table.X, table.y, table.weights)._model.leaves
        best = min((risk + alpha * size, size) for size, risk in least.items() if size <= budget)
        assert (sum(risks[leaf] for leaf in leaves) + alpha * len(leaves), len(leaves)) == best


@examples(250)
@given(
    splits=rows_of(st.tuples(st.integers(0, 20), st.integers(2, 4)), 0, 7),
    savings=st.lists(st.integers(-3, 11), min_size=29, max_size=29),
)
def test_hand_built_trees_of_any_shape_and_any_risks(splits, savings):
    children = [[]]
    for place, n_children in splits:
        leaves = [node for node, own in enumerate(children) if not own]
        leaf = leaves[place % len(leaves)]
        children[leaf] = list(range(len(children), len(children) + n_children))
        children += [[] for _ in range(n_children)]
    risks, nodes = {}, {}
    for node in reversed(range(len(children))):
        saving = Fraction(savings[node], 10)  # tenths, which floats cannot hold
        risks[node] = sum(risks[child] for child in children[node]) + saving
        risks[node] = max(risks[node], Fraction(1, 10))
        nodes[node] = Node(float(risks[node]), [nodes[child] for child in children[node]])
    assert_path_is(pruning_path(nodes[0]), naive.lower_envelope(naive.least_risks(risks, children)))


@examples(250)
@given(candidates=rows_of(st.tuples(st.integers(1, 11), st.integers(1, 39)), 1, 8))
def test_crossovers_are_the_lower_envelope_of_the_candidates(candidates):
    least = {size: min(risk for s, risk in candidates if s == size) for size, _ in candidates}
    expected, result = naive.lower_envelope(least), compare(candidates)
    assert [candidates[place] for place in result.envelope] == [(n, r) for _, n, r in expected]
    assert result.crossovers == pytest.approx([float(alpha) for alpha, *_ in expected[1:]])


@pytest.mark.parametrize(
    "criterion", [name for name in LOSSES if name not in ("quantile", "tweedie", "gamma")]
)
@pytest.mark.parametrize("seed", range(3))
def test_on_tie_free_data_the_path_is_scikit_learns(criterion, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.normal(size=(600, 4)).astype(np.float32), rng.uniform(1, 2, 600)
    y, peer = np.exp(X[:, 0] / 2 + rng.normal(size=600) / 2), DecisionTreeRegressor
    if criterion in ("gini", "entropy"):
        y, peer = np.digitize(y, [1, 2][: 1 + seed % 2]), DecisionTreeClassifier
    options = {"min_samples_leaf": 12}
    ours = estimator_for(criterion, alpha=0, **options).fit(X, y, weights).path_
    theirs = peer(criterion=criterion, **options).cost_complexity_pruning_path(X, y, weights)
    # Rounded weights can make scikit-learn split a pure node, at an alpha near 1e-17.
    is_real = np.append(True, theirs.ccp_alphas[1:] > 1e-15)
    np.testing.assert_allclose(ours.alphas, theirs.ccp_alphas[is_real], rtol=1e-7)
    np.testing.assert_allclose(ours.risks, theirs.impurities[is_real], rtol=1e-7)


def test_pruning_named_nodes_keeps_the_rest_and_the_original():
    X = np.arange(8)[:, None]
    tree = TreeRegressor(alpha=None).fit(X, [0, 1, 10, 11, 100, 101, 110, 111])
    cut = tree.prune(nodes=[1])
    assert cut.predict(X).tolist() == [5.5] * 4 + [100, 101, 110, 111]
    assert np.isnan(cut.alpha_)
    assert cut.prune(nodes=[2]).alpha_ == 12.5
    assert tree.n_leaves_ == 8
    with pytest.raises(ValueError, match="nodes names 3"):
        cut.prune(nodes=[3])


@pytest.mark.parametrize("way", [{"alpha": 0.01}, {"leaves": 4}, {"rule": "1se"}])
def test_a_pruned_estimators_parameters_refit_to_the_same_tree(way):
    X, y = credit()
    pruned = TreeClassifier(cv=3).fit(X, y).prune(**way)
    assert clone(pruned).fit(X, y).to_text() == pruned.to_text()
