import json
import os
import pickle

import numpy as np
import pytest
from helpers.awkward import awkward_cases, awkward_tree, deep_chain
from helpers.shared import credit
from helpers.small_tables import EFFORT, examples
from hypothesis import given
from sklearn.base import clone
from sklearn.model_selection import KFold

from secateur import TreeClassifier, TreeRegressor, load


def everything(tree, X):
    return (
        type(tree),
        tree.to_text(),
        tree.prune(leaves=3).to_text(),
        tree.predict(X).tolist(),
        tree.predict(X).dtype.kind,
        tree.path_.to_frame().to_dict(),
        tree.feature_importances_.tolist(),
        tree.get_params(),
    )


@examples(75)
@given(case=awkward_cases())
def test_a_saved_or_pickled_tree_comes_back_whole(tmp_path_factory, case):
    tree, X = case.tree_and_rows()
    path = tmp_path_factory.mktemp("saved") / "tree.json"
    tree.save(path)
    assert everything(load(path), X) == everything(tree, X)
    assert everything(pickle.loads(pickle.dumps(tree)), X) == everything(tree, X)


def test_a_loaded_tree_can_choose_by_another_rule_and_be_fitted_again(tmp_path):
    X, y = credit()
    options = {"priors": {"bad": 0.4, "good": 0.6}, "monotonic_cst": {"Income": 1}, "max_leaves": 9}
    tree = TreeClassifier(**options).fit(X, y)
    tree.save(tmp_path / "tree.json")
    loaded = load(tmp_path / "tree.json")
    assert loaded.prune(rule="1se").to_text() == tree.prune(rule="1se").to_text()
    assert clone(loaded).fit(X, y).to_text() == tree.to_text()


def test_a_splitter_is_saved_by_name_and_must_be_given_again(tmp_path):
    X, y = credit()
    TreeClassifier(cv=KFold(3)).fit(X, y).save(tmp_path / "tree.json")
    with pytest.raises(ValueError, match=r"cv must be .* not '<KFold>'"):
        load(tmp_path / "tree.json").fit(X, y)


@pytest.mark.parametrize("scale", [1e160, 1e-170])
def test_a_target_whose_squares_do_not_fit_a_float(tmp_path, scale):
    X, _ = credit()
    plain, scaled = (TreeRegressor().fit(X.drop(columns="Price"), X.Price * k) for k in (1, scale))
    scaled.save(tmp_path / "tree.json")
    loaded = load(tmp_path / "tree.json")
    np.testing.assert_allclose(loaded.predict(X), plain.predict(X) * scale)
    assert loaded.prune(rule="min").n_leaves_ == plain.prune(rule="min").n_leaves_


def test_a_chain_5000_deep(tmp_path):
    tree, X = deep_chain()
    tree.save(tmp_path / "tree.json")
    for copy in (load(tmp_path / "tree.json"), pickle.loads(pickle.dumps(tree))):
        assert (copy.predict(X) == np.arange(5001) % 2).all()


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    tree, path = awkward_tree(0)[0], tmp_path / "tree.json"
    path.write_text("the old model")

    def no_space(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(OSError, match="No space"):
        tree.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [
        ("tree.json", "the old model")
    ]


def with_cycle(saved):
    left = saved["nodes"]["left"]
    inner = max(node for node, child in enumerate(left) if child)
    left[0], left[inner] = left[inner], left[0]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: saved.update(version=99), "format version 99.*newer Secateur"),
        (lambda saved: saved.update(format="other"), "not a whole Secateur model"),
        (lambda saved: saved.update(estimator="os.system"), "bad parameters"),
        (with_cycle, "cycle"),
        (lambda saved: saved["splits"]["column"].__setitem__(0, 99), "column is out of range"),
        (lambda saved: saved["nodes"]["split"].__setitem__(0, 10**6), "split is out of range"),
        (lambda saved: saved["nodes"]["risk"].pop(), "differ in length"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, damage, message):
    path = tmp_path / "tree.json"
    awkward_tree(1)[0].save(path)
    saved = json.loads(path.read_text())
    damage(saved)
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match=message):
        load(path)


def test_a_cut_or_oversized_file_is_refused(tmp_path):
    path = tmp_path / "tree.json"
    awkward_tree(1)[0].save(path)
    for size, message in ((path.stat().st_size // 2, "truncated"), (2**31, "too large")):
        os.truncate(path, size)
        with pytest.raises(ValueError, match=message):
            load(path)


def mutate(saved, rng):
    """Change, drop or repeat one value somewhere in the document."""
    holder = saved
    while True:
        key = (
            list(holder)[rng.integers(len(holder))]
            if isinstance(holder, dict)
            else rng.integers(len(holder))
        )
        if not isinstance(holder[key], dict | list) or not holder[key] or rng.random() < 0.1:
            break
        holder = holder[key]
    values = [0, 1, 2, 3, -1, -2, 7, 2**31 - 1, 2**62 - 1, 1e308, -0.5, None, "x", "date", [], True]
    if rng.random() < 0.1:
        del holder[key]
    else:
        holder[key] = values[rng.integers(len(values))]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(6))
def test_any_mutated_file_is_refused_or_works(tmp_path, seed):
    tree, X = awkward_tree(seed)
    path, rng, n_refused = tmp_path / "tree.json", np.random.default_rng(seed), 0
    tree.prune(leaves=6).save(path)
    text = path.read_text()
    for _ in range(150 * EFFORT):
        saved = json.loads(text)
        mutate(saved, rng)
        path.write_text(json.dumps(saved))
        try:
            loaded = load(path)
            leaves = loaded.apply(X)
        except ValueError:
            n_refused += 1
            continue
        assert set(leaves) <= {rule.leaf for rule in loaded.to_rules()}
        assert loaded.prune(leaves=4).to_text()
        assert repr(loaded.path_)
    assert n_refused > 30
