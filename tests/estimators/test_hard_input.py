"""Extreme but legal input, through every estimator and view."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from secateur import SurvivalTree, TreeClassifier, TreeRegressor, load

STEP = np.repeat([0, 1], 10)
KINDS = {
    "classifier": (TreeClassifier, STEP),
    "regressor": (TreeRegressor, 1e9 + STEP),
    "survival": (SurvivalTree, np.column_stack([1 + 9 * STEP, np.ones(20)])),
}
START = pd.Timestamp("2024-03-31 00:59:59")
COLUMNS = {
    "near 1e-9": 1e-9 * np.arange(20),
    "near 1e308": np.where(STEP, 1.7e308, 1.6e308),
    "both ends": np.where(STEP, 1.7e308, -1.7e308),
    "adjacent doubles": np.where(STEP, np.nextafter(1, 2), 1),
    "large integers": 2**60 + 1024 * np.arange(20),
    "nanoseconds": START + pd.to_timedelta(1001 * np.arange(20), "ns"),
    "zoned": (START + pd.to_timedelta(np.arange(20), "s")).tz_localize("UTC").tz_convert("CET"),
    "far dates": np.where(STEP, np.datetime64("9999-12-31"), np.datetime64("0001-01-01")),
    "nullable": pd.array([None if step else 3 for step in STEP], "Int64"),
    "long codes": pd.Categorical(2**60 + STEP),
}


def show_every_way(tree, X, folder):
    tree.save(folder / "tree.json")
    tree = load(folder / "tree.json")
    for export in (tree.to_python, tree.to_onnx, tree.to_sql):
        export(verify=X)
    assert (tree.explain(X).to_frame().prediction == tree.predict(X)).all()
    assert len(tree.to_rules()) == tree.n_leaves_ == tree.to_frame().is_leaf.sum()
    n_tables = 2 if isinstance(tree, SurvivalTree) else 1  # the second has medians and hazards
    assert str(tree.leaf_intervals()).count("[") == n_tables * min(tree.n_leaves_, 200)
    assert all((tree.to_text(), tree.to_dot(), str(tree.path_), str(tree.path_.steps())))
    tree.report(folder / "tree.html")
    tree.plot().savefig(io.BytesIO(), format="svg")
    pyplot.close("all")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("column", COLUMNS)
def test_a_hard_column_beside_a_blank_one_and_an_odd_name(kind, column, tmp_path):
    X, (make, y) = pd.DataFrame({7: np.nan, ("a", 1): COLUMNS[column]}), KINDS[kind]
    tree = make(alpha=0).fit(X, y)
    assert tree.apply(X).tolist() in ((1 + STEP).tolist(), (2 - STEP).tolist())
    show_every_way(tree, X, tmp_path)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("rows", [slice(1), slice(10)])
def test_one_row_or_one_outcome(kind, rows, tmp_path):
    X, (make, y) = np.arange(20.0)[rows, None], KINDS[kind]
    tree = make().fit(X, y[rows])
    assert tree.n_leaves_ == 1
    show_every_way(tree, X, tmp_path)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("last_weight_before_the_step", "expected"),
    [
        (100, 1 + STEP),
        # Rows 8 and 9 then add under 1e-10 of the root's loss, so the cut before them ties with
        # the step, and is lower. They get a leaf of their own.
        (0.01, np.repeat([1, 3, 4], [8, 2, 10])),
    ],
)
def test_weights_from_1e_minus_12_to_1e12(kind, last_weight_before_the_step, expected, tmp_path):
    X, (make, y) = np.arange(20.0)[:, None], KINDS[kind]
    weights = np.random.default_rng(0).permutation(np.logspace(-12, 12, 20))
    weights[9] = last_weight_before_the_step
    tree = make(shrink=0) if kind == "survival" else make()  # a prior would drown light rows
    tree.fit(X, y, weights)
    assert np.isfinite([tree.path_.cv_loss, tree.path_.cv_se]).all()
    leaves = tree.prune(alpha=0).apply(X)
    if kind == "survival":  # its loss is logarithmic, so rounding may decide between tied splits
        assert not set(leaves[:10]) & set(leaves[10:])
    else:
        assert leaves.tolist() == expected.tolist()
    show_every_way(tree, X, tmp_path)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "gamma"])
@pytest.mark.parametrize("scale", [1e-10, 1e160])
def test_a_tiny_or_vast_target(criterion, scale, tmp_path):
    X = np.arange(20.0)[:, None]
    tree = TreeRegressor(criterion=criterion, shrink=0).fit(X, scale * (1 + STEP))
    np.testing.assert_allclose(tree.predict(X), scale * (1 + STEP))
    show_every_way(tree, X, tmp_path)


def test_infinity_is_compared_like_any_number_when_predicting():
    tree, X = TreeClassifier().fit(np.arange(20.0)[:, None], STEP), [[-np.inf], [np.inf]]
    assert tree.predict(X).tolist() == [0, 1]
    assert all(export(verify=X) for export in (tree.to_python, tree.to_onnx, tree.to_sql))


def test_5000_levels(tmp_path):
    codes = np.arange(5000).repeat(4)
    X = pd.DataFrame({"shop": codes.astype(str)})
    tree = TreeClassifier(cv=3).fit(X, codes % 3)
    assert (tree.n_leaves_, tree.score(X, codes % 3)) == (3, 1)
    show_every_way(tree, X[::50], tmp_path)


def test_1000_classes(tmp_path):
    y = np.arange(1000).repeat(4)
    X = (y + np.random.default_rng(0).random(len(y)) / 2)[:, None]
    tree = TreeClassifier(criterion="entropy", cv=2, min_samples_leaf=1).fit(X, y)
    assert tree.score(X, y) == 1
    show_every_way(tree, X[::50], tmp_path)


def test_too_many_nodes_for_so_many_classes_is_refused(monkeypatch):
    monkeypatch.setattr("secateur.tasks.classification.MAX_CELLS", 100)
    with pytest.raises(ValueError, match="min_samples_leaf"):
        TreeClassifier().fit(np.arange(20.0)[:, None], np.arange(20))
