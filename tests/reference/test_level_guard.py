import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import KFold

from benchmarks.public_tables import public_table
from secateur import TreeClassifier, TreeRegressor

TABLES = [
    "kyphosis",
    "cu.summary",
    "solder.balance",
    "credit_data",
    "PimaIndiansDiabetes2",
    "Soybean",
    "HouseVotes84",
    "Vehicle",
    "concrete",
    "spam",
    "ames",
]


def held_out_loss(X, y, **options):
    losses = []
    for train, test in KFold(5, shuffle=True, random_state=0).split(X):
        if isinstance(y.dtype, pd.CategoricalDtype):
            tree = TreeClassifier(**options).fit(X.iloc[train], y.iloc[train])
            truth = y.iloc[test].to_numpy()[:, None] == tree.classes_
            losses += [*((tree.predict_proba(X.iloc[test]) - truth) ** 2).sum(axis=1)]
        else:
            tree = TreeRegressor(**options).fit(X.iloc[train], y.iloc[train])
            losses += [*(tree.predict(X.iloc[test]) - y.iloc[test]) ** 2]
    return np.mean(losses)


def with_noise(X):
    rng = np.random.default_rng(1)
    noise = {f"noise{size}": rng.integers(0, size, len(X)).astype(str) for size in (50, 500, 5000)}
    return X.assign(id=np.arange(len(X)).astype(str), **noise)


def test_an_id_and_noise_columns_cost_under_two_percent():
    ratios = {}
    for name in TABLES:
        X, target = public_table(name)
        y = target.iloc[:, 0]
        ratios[name] = held_out_loss(with_noise(X), y) / held_out_loss(X, y)
    assert np.mean([*ratios.values()]) < 1.02, ratios


@pytest.mark.parametrize("missing", ["learn", "surrogate"])
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_an_informative_column_of_500_levels_is_used_and_noise_is_not(n_classes, missing):
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 500, 10_000), rng.normal(size=10_000)
    y = rng.normal(size=500)[shop] + x + rng.normal(size=10_000)
    tree = TreeRegressor(missing=missing)
    if n_classes:
        tree, y = TreeClassifier(missing=missing), pd.qcut(y, n_classes, labels=False)
    X = with_noise(pd.DataFrame({"shop": shop.astype(str), "x": x}))
    importances = tree.fit(X, y).importances(surrogates=True)
    assert importances[0] > 0.3
    assert importances[2:].sum() < 0.03
    assert tree.set_params(level_guard=False, alpha=0).fit(X, y).feature_importances_[2] > 0.9


def test_columns_of_few_levels_are_left_alone():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 12, (300, 3)).astype(str), rng.normal(size=300)
    on, off = (TreeRegressor(alpha=0, level_guard=guard).fit(X, y) for guard in (True, False))
    assert on.to_text() == off.to_text()
