import numpy as np

from benchmarks.public_tables import public_table
from secateur import TreeRegressor


def test_one_price_with_a_zero_too_many_does_not_collapse_the_tree():
    X, target = public_table("ames")
    prices = target["Sale_Price"].to_numpy(float)
    train, test = np.split(np.random.default_rng(0).permutation(len(X)), [2000])
    scores = []
    for row in range(8):
        mistyped = prices[train]
        mistyped[row] *= 10
        scores.append(
            TreeRegressor().fit(X.iloc[train], mistyped).score(X.iloc[test], prices[test])
        )
    assert np.median(scores) > 0.7
