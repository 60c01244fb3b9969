import io
import itertools
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from helpers.awkward import NASTY, awkward_tree, deep_chain
from helpers.shared import credit
from matplotlib import pyplot

from secateur import (
    Node,
    SurvivalTree,
    TreeClassifier,
    TreeRegressor,
    compare,
    evaluate,
    pruning_path,
    stability,
)
from secateur.views.plots import style
from secateur.views.plots.tree_layout import short_cut


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


def texts_of(figure):
    figure.savefig(io.BytesIO(), format="svg")
    return [text.get_text() for text in figure.findobj(pyplot.Text)]


@pytest.mark.parametrize(("n_leaves", "missing"), [(1, "learn"), (9, "surrogate"), (64, "learn")])
def test_no_label_overlaps_another_or_a_line_or_leaves_the_page(n_leaves, missing):
    X, y = credit()
    X = X.add_prefix("The applicant's stated and verified ")
    figure = TreeClassifier(alpha=0, max_leaves=n_leaves, missing=missing).fit(X, y).plot()
    figure.canvas.draw()
    axes = figure.axes[0]
    boxes = [text.get_window_extent().padded(-1) for text in axes.texts]
    lines = [line.get_transform().transform_path(line.get_path()) for line in axes.lines]
    assert sum(text.get_text().startswith("[") for text in axes.texts) == n_leaves
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert not any(line.intersects_bbox(box, filled=False) for line in lines for box in boxes)
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_large_tree_says_that_it_is_cut_off():
    texts = texts_of(deep_chain()[0].plot())
    assert any("5,001 leaves" in text and "63 strongest splits" in text for text in texts)


def drawn_lines(figure):
    """As the renderer wrote them. Mathematics comes out glyph by glyph, and without its dollars."""
    file = io.BytesIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    return [text.text for text in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


@pytest.mark.parametrize("word", [*NASTY, "$x^2$"])
def test_every_picture_draws_users_text_as_text(word):
    word = word[:16]  # so that no picture shortens or wraps it
    shown = word.replace("\n", "\\n")
    X, labels = pd.DataFrame({word: [1, 2, 3, 4]}), pd.Series([word, word, "z", "z"], name=word)
    classifier = TreeClassifier(alpha=0).fit(X, labels)
    survival = SurvivalTree(alpha=None, max_depth=1).fit(X, [(1, 1), (2, 1), (8, 1), (9, 0)])
    lines = drawn_lines(classifier.plot())
    assert lines.count(shown) == 2  # the title and a leaf
    assert f"{shown} > 2" in lines
    assert shown in drawn_lines(classifier.plot_importance())
    assert any(f"] {shown} > " in line for line in drawn_lines(survival.plot_survival()))


@pytest.mark.parametrize("seed", range(5))
def test_an_awkward_tree_has_every_picture(seed):
    tree = awkward_tree(seed)[0].prune(leaves=6)
    numbers = {f"[{rule.leaf}]" for rule in tree.to_rules()}
    assert numbers <= set(drawn_lines(tree.plot()))
    assert "share of the gain" in drawn_lines(tree.plot_importance())
    assert "leaves" in drawn_lines(tree.path_.plot())
    assert any("alpha" in line for line in drawn_lines(tree.path_.plot_costs()))
    if isinstance(tree, SurvivalTree):
        assert numbers <= {line.split(" ")[0] for line in drawn_lines(tree.plot_survival())}


def test_dollars_are_not_mathematics():
    X, y = pd.DataFrame({"$\\bad{$": [1, 2, 3, 4]}), [(1, 1), (2, 1), (8, 1), (9, 0)]
    tree = SurvivalTree(alpha=None).fit(X, y)
    for figure in (tree.plot(), tree.plot_importance(), tree.plot_survival()):
        assert any("$\\bad{$" in text for text in texts_of(figure))


def test_the_path_marks_each_rules_choice():
    tree = TreeClassifier().fit(*credit())
    texts = texts_of(tree.path_.plot())
    assert f"chosen (paired): {tree.n_leaves_} leaves" in texts
    assert f"min: {tree.prune(rule='min').n_leaves_} leaves" in texts


@pytest.mark.parametrize("scale", [0, 1, 1e160])
def test_the_path_of_a_root_or_a_vast_target(scale):
    tree = TreeRegressor().fit(np.arange(20)[:, None], np.arange(20) * scale)
    assert "leaves" in texts_of(tree.path_.plot())


def test_cost_lines_name_their_crossovers():
    assert "4 leaves, from 2" in texts_of(compare([(6, 18), (4, 22), (2, 29)], alpha=2.5).plot())
    assert "1 leaf, from 4" in texts_of(pruning_path(Node(9, [Node(2), Node(3)])).plot_costs())


def test_a_cut_is_shortened_only_between_its_neighbours():
    assert short_cut(0.123456789, 0.11, 0.13) == 0.12
    assert short_cut(0.123456789, 0.12345, 0.12346) == 0.123457
    assert short_cut(1.0000000000000002, 1.0000000000000002, 1.0000000000000004) > 1


def test_every_picture_takes_axes_and_a_title():
    X, y = credit()
    tree, root = TreeClassifier(max_leaves=5).fit(X, y), Node(9, [Node(2), Node(3)])
    result, spread = evaluate(tree, X, y, cv=2), stability(tree, X, y, n_resamples=3)
    survival = SurvivalTree(alpha=None).fit([[1], [2], [3], [4]], [(1, 1), (2, 1), (8, 1), (9, 0)])
    pictures = [tree.plot, tree.plot_importance, tree.path_.plot, tree.path_.plot_costs, root.plot]
    pictures += [result.plot_roc, result.plot_calibration, result.plot_lift, spread.plot]
    pictures += [survival.plot_survival, compare([(2, 1), (1, 3)]).plot]
    figure, panels = pyplot.subplots(len(pictures), figsize=(6, 40))
    for number, (draw, axes) in enumerate(zip(pictures, panels, strict=True)):
        assert draw(ax=axes, title=f"Figure {number}") is figure
        assert f"Figure {number}" in [text.get_text() for text in axes.findobj(pyplot.Text)]
    assert pyplot.get_fignums() == [figure.number]
    assert len(figure.axes) == len(pictures)
    figure.canvas.draw()
    corners = [xy for text in panels[0].texts for xy in text.get_window_extent().corners()]
    assert all(panels[0].bbox.contains(*corner) for corner in corners)


def test_a_rare_event_has_a_scale_of_its_own_and_inner_nodes_their_counts():
    X, y = (
        np.repeat([[0], [1], [2]], 1000, axis=0),
        np.arange(3000) % 1000 < np.repeat([2, 12, 29], 1000),
    )
    lines = drawn_lines(TreeClassifier(alpha=0).fit(X, y).plot())
    assert {"3%", "3,000 rows", "2,000 rows"} <= set(lines)


def test_the_roc_curve_has_the_area_that_is_stated():
    X, y = credit()
    result = evaluate(TreeClassifier().fit(X[::2], y[::2]), X[1::2], y[1::2], cv="prefit")
    x, height = result.plot_roc().axes[0].lines[1].get_data()
    assert np.trapezoid(height, x) == pytest.approx(result.metrics["auc"])


@pytest.mark.parametrize("n_leaves", [14, 60])
def test_every_row_is_among_the_numbers_at_risk(n_leaves):
    rng = np.random.default_rng(0)
    y = np.column_stack([rng.exponential(size=700), np.ones(700)])
    figure = SurvivalTree(alpha=0, max_leaves=n_leaves).fit(rng.random((700, 3)), y).plot_survival()
    cells = [x for axes in figure.axes for x in axes.texts if x.get_text().isdigit()]
    for time in (0, 2, 4):
        at_risk = [int(x.get_text()) for x in cells if x.xy[0] == time]
        assert (len(at_risk), sum(at_risk)) == (min(n_leaves, 48), (y[:, 0] >= time).sum())


def test_chinese_and_japanese_names_are_drawn():
    if not all(map(style._family_with, "年齢東京おきなわ脳卒中")):
        pytest.skip("needs a font for Chinese and Japanese")
    X, y = (
        pd.DataFrame({"年齢": ["東京", "おきなわ"] * 4}),
        pd.Series(["脳卒中", "z"] * 4, name="年齢"),
    )
    tree = TreeClassifier(alpha=0).fit(X, y)
    for figure in (tree.plot(), tree.plot_importance(), evaluate(tree, X, y, cv=2).plot_lift()):
        figure.savefig(io.BytesIO())  # a letter that no font has is a warning, and so fails
    assert "年齢" in texts_of(tree.plot_importance())


def test_a_hand_built_tree_shows_when_each_split_goes():
    a, b = Node(8, [Node(1), Node(1), Node(0)], name="A"), Node(8, [Node(2), Node(2)], name="B")
    lines = drawn_lines(Node(26, [a, b]).plot(alpha=3))
    assert [x for x in lines if x.startswith("goes")] == ["goes at 10", "goes at 3", "goes at 4"]
    assert {"A", "B", "risk 26", "1.3"} <= set(lines)
