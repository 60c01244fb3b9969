"""Textbook arithmetic, through the public interface."""

import numpy as np
import pytest

from secateur import Node, TreeClassifier, TreeRegressor, compare, pruning_path


def branch(collapsed, n_leaves, kept, name=None):
    return Node(collapsed, [Node(kept)] + [Node(0)] * (n_leaves - 1), name)


@pytest.mark.parametrize(
    ("root", "alphas", "n_leaves", "risks"),
    [
        (
            Node(26, [branch(8, 3, 2), branch(8, 2, 4)]),
            [0, 3, 4, 10],
            [5, 3, 2, 1],
            [6, 12, 16, 26],
        ),
        (Node(19, [branch(10, 2, 4), branch(9, 2, 8)]), [0, 1, 3], [4, 3, 1], [12, 13, 19]),
        (Node(55, [branch(4, 2, 1), branch(8, 3, 2), Node(3)]), [0, 3, 20], [6, 3, 1], [6, 15, 55]),
    ],
)
def test_whole_paths(root, alphas, n_leaves, risks):
    path = pruning_path(root)
    assert (path.alphas.tolist(), path.n_leaves.tolist()) == (alphas, n_leaves)
    assert path.risks.tolist() == risks


def test_steps_show_the_roots_link_strength_rising():
    steps = pruning_path(Node(26, [branch(8, 3, 2, "A"), branch(8, 2, 4, "B")])).steps()
    assert [{link.node: link.g for link in step.links} for step in steps] == [
        {"root": 5, "A": 3, "B": 4},
        {"root": 7, "B": 4},
        {"root": 10},
    ]
    assert str(steps[0]).splitlines() == [
        "Step 1",
        "node  R(t)  R(T_t)  leaves  g",
        "root    26       6       5  5",
        "A        8       2       3  3  ← weakest",
        "B        8       4       2  4",
        "At alpha 3, collapse A: 3 leaves, risk 12.",
    ]


def test_tied_links_go_in_one_step():
    step = pruning_path(Node(55, [branch(4, 2, 1, "U"), branch(8, 3, 2, "V"), Node(3)])).steps()[0]
    assert [link.node for link in step.links if link.is_weakest] == ["U", "V"]


def test_a_split_that_saves_nothing_goes_in_a_step_at_alpha_zero():
    steps = pruning_path(Node(9, [branch(2, 2, 2), Node(1)])).steps()
    assert [(step.alpha, step.n_leaves) for step in steps] == [(0, 2), (6, 1)]


def test_the_root_wins_although_no_single_collapse_pays():
    X, y = (
        np.repeat([[0, 0], [0, 1], [1, 1], [1, 0]], 2, axis=0),
        np.array([0, 2, 4, 6, 2, 4, 6, 8]),
    )
    tree = TreeRegressor(alpha=1.8).fit(X, y)
    assert tree.path_.alphas.tolist() == pytest.approx([0, 5 / 3])
    assert (tree.path_.n_leaves.tolist(), tree.path_.risks.tolist()) == ([4, 1], [1, 6])
    assert tree.n_leaves_ == 1
    best = [(k, np.mean((tree.prune(leaves=k).predict(X) - y) ** 2)) for k in (4, 3, 2, 1)]
    assert best == [(4, 1), (3, 3), (2, 5), (1, 6)]
    assert compare(best, alpha=1.8).costs.tolist() == pytest.approx([8.2, 8.4, 8.6, 7.8])


@pytest.mark.parametrize(
    ("kept", "collapsed", "g", "alpha", "costs", "winners"),
    [
        ((3, 12), 19, 3.5, 4, [24, 23], [1]),
        ((3, 14), 20, 3, 2.5, [21.5, 22.5], [0]),
        ((4, 9), 18, 3, 3, [21, 21], [1, 0]),
        ((4, 3), 12, 3, 0, [3, 12], [0]),
        ((3, 1), 7, 3, 2.5, [8.5, 9.5], [0]),
    ],
)
def test_one_branch(kept, collapsed, g, alpha, costs, winners):
    assert pruning_path(branch(collapsed, *kept)).alphas.tolist() == [0, g]
    result = compare([kept, (1, collapsed)], alpha=alpha)
    assert (result.costs.tolist(), result.winners) == (costs, winners)
    assert result.is_tie == ("tie" in str(result)) == (len(winners) == 2)


@pytest.mark.parametrize(
    ("inner", "others", "g", "before", "after"),
    [
        (branch(5, 3, 0), [7, 7], 2.5, (5, 14), (3, 19)),
        (branch(8, 3, 2), [4, 4, 4, 4], 3, (7, 18), (5, 24)),
    ],
)
def test_a_branch_inside_a_tree(inner, others, g, before, after):
    path = pruning_path(Node(1000, [inner, *map(Node, others)]))
    assert path.alphas[1] == g
    assert list(zip(path.n_leaves, path.risks, strict=True))[:2] == [before, after]


def test_link_strengths_on_the_mean_and_summed_scales():
    X = [[0], [0], [1], [1]] + [[2]] * 4
    path = TreeRegressor(alpha=0).fit(X, [0, 2, 4, 6] + [100] * 4).path_
    assert (path.steps()[0].alpha, path.steps("sum")[0].alpha) == (2, 16)
    y = [0, 0, 0, 0, 1, 0, 1, 1, 1, 1]
    tree = TreeClassifier(alpha=0, risk="error").fit([[0]] * 5 + [[1]] * 5, y)
    assert tree.path_.alphas.tolist() == pytest.approx([0, 0.3])
    assert pruning_path(branch(5, 2, 2), n_rows=10).alphas.tolist() == pytest.approx([0, 0.3])


def test_merging_three_leaves_adds_the_squares_between_them():
    groups = [np.array(group) for group in ([0, 2], [4, 6, 8], [20])]
    rows = np.concatenate(groups)
    root = Node(rows.var() * len(rows), [Node(group.var() * len(group)) for group in groups])
    between = sum(len(group) * (group.mean() - rows.mean()) ** 2 for group in groups)
    assert np.diff(pruning_path(root).risks) == pytest.approx([between])


@pytest.mark.parametrize(
    ("candidates", "costs_by_alpha", "crossovers"),
    [
        ([(4, 24), (3, 30), (3, 29), (2, 35)], {4: [40, 42, 41, 43]}, [5, 6]),
        ([(6, 18), (4, 22), (2, 29)], {2.5: [33, 32, 34]}, [2, 3.5]),
        ([(6, 20), (4, 24), (2, 30)], {2.5: [35, 34, 35]}, [2, 3]),
        ([(5, 26), (3, 31)], {2: [36, 37]}, [2.5]),
        ([(7, 16), (4, 21)], {1.5: [26.5, 27]}, [5 / 3]),
        ([(6, 5), (4, 11), (2, 19)], {2: [17, 19, 23], 3.5: [26, 25, 26], 5: [35, 31, 29]}, [3, 4]),
        ([(5, 4), (3, 10), (1, 19)], {3.5: [21.5, 20.5, 22.5]}, [3, 4.5]),
        ([(12, 0.04), (4, 0.10)], {0.01: [0.16, 0.14], 0.05: [0.64, 0.30]}, [0.0075]),
        ([(6, 0.12)], {0.01: [0.18]}, []),
    ],
)
def test_comparing_candidates(candidates, costs_by_alpha, crossovers):
    for alpha, costs in costs_by_alpha.items():
        result = compare(candidates, alpha=alpha)
        assert result.costs.tolist() == pytest.approx(costs)
        assert result.winners == [np.argmin(costs)]
        assert result.crossovers == pytest.approx(crossovers)


def test_a_chain_far_deeper_than_pythons_stack():
    node = Node(0)
    for depth in range(1, 20_001):
        node = Node(depth**2, [node, Node(0)])
    assert pruning_path(node).alphas.tolist() == [0, *range(1, 40_000, 2)]
