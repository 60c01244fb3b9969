"""Sums over a column's values may rule it out, but must never change a tree.

With runners-up every column is searched in full on its row list, which gives the tree to expect.
"""

import numpy as np
import pandas as pd
import pytest
from helpers.small_tables import SEEDS, estimator_for, examples, rows_of
from hypothesis import given
from hypothesis import strategies as st

from secateur import TreeRegressor
from secateur.model.conditions import branches

SUMMED = ["gini", "entropy", "squared_error", "poisson", "tweedie", "gamma"]


COLUMNS = st.fixed_dictionaries(
    {
        "n_values": st.sampled_from([2, 1, 3, 7, 12, 30, 254, 256, 5000]),
        "blank_share": st.sampled_from([0] * 9 + [0.05, 0.3, 0.6, 0.95]),
        "mirrors": st.sampled_from([None] * 12 + [0, 1, 2]),  # an earlier column, which makes ties
        "is_levels": st.booleans(),
    }
)
OPTIONS = st.fixed_dictionaries(
    {
        "min_samples_leaf": st.sampled_from([1, 2, 7]),
        "level_guard": st.sampled_from([False, True, True]),
        "min_impurity_decrease": st.sampled_from([0, 0, 0.001]),
    }
)
SELDOM = st.sampled_from([False, False, True])


def mixed_table(columns, n_rows, n_targets, rng):
    X = {}
    for place, column in enumerate(columns):
        values = rng.integers(0, column["n_values"], n_rows) - 3.0
        values[rng.random(n_rows) < column["blank_share"]] = np.nan
        if place and column["mirrors"] is not None:
            values = -np.asarray(X[f"x{column['mirrors'] % place}"], float)
        X[f"x{place}"] = pd.Categorical(values) if place and column["is_levels"] else values
    X = pd.DataFrame(X)
    signal = X.astype(float).fillna(1).mod(3).iloc[:, -2:].sum(axis=1)
    noisy = signal + rng.integers(0, 4, n_rows)
    return X, 1 + noisy.to_numpy(int) % n_targets


@pytest.mark.parametrize("criterion", SUMMED)
@examples(160)
@given(
    columns=rows_of(COLUMNS, 2, 8),
    n_rows=st.sampled_from([12, 40, 40, 300, 300, 1500, 1500]),
    n_targets=st.sampled_from([2, 3, 7]),
    options=OPTIONS,
    slope=st.sampled_from([0, 0, 0, 0, 1, -1]),
    has_weights=SELDOM,
    has_counts=SELDOM,
    seed=SEEDS,
)
def test_sums_rule_out_no_column_that_would_have_won(
    criterion, columns, n_rows, n_targets, options, slope, has_weights, has_counts, seed
):
    rng = np.random.default_rng(seed)
    X, y = mixed_table(columns, n_rows, n_targets, rng)
    by_row = {
        "sample_weight": rng.uniform(0.1, 3, n_rows) if has_weights else None,
        "counts": rng.integers(0, 4, n_rows) if has_counts else None,
    }
    options = options | {"alpha": None}
    if slope and len(set(y)) == 2:
        options["monotonic_cst"] = {"x0": slope}
    summed, listed = (
        estimator_for(criterion, runner_ups=runner_ups, **options).fit(X, y, **by_row)
        for runner_ups in (0, 1)
    )
    assert [b.test for b in branches(summed._model)] == [b.test for b in branches(listed._model)]
    assert summed.path_.risks.tolist() == listed.path_.risks.tolist()


@pytest.mark.parametrize("n_values", [2, 254, 255, 256, 257])
@pytest.mark.parametrize("blank", [np.nan, 1e300])
def test_every_value_is_told_apart_on_either_side_of_the_limit_for_codes(n_values, blank):
    values = np.append(np.arange(n_values - 1) * 2.0**-52 - 1, blank)
    ranks = np.random.default_rng(0).permutation(4 * n_values) % n_values
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(values[ranks, None], ranks)
    assert tree.predict(values[:, None]).tolist() == list(range(n_values))


@pytest.mark.parametrize("criterion", SUMMED)
@examples(60)
@given(n_rows=st.sampled_from([4, 12, *[150] * 8]), n_targets=st.integers(2, 3), seed=SEEDS)
def test_rounding_rules_out_no_column_when_a_few_rows_outweigh_the_rest(
    criterion, n_rows, n_targets, seed
):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, 4, (n_rows, 4)), 1 + rng.integers(0, n_targets, n_rows)
    weights = 10 ** rng.uniform(-5, 5, n_rows)
    summed, listed = (
        estimator_for(criterion, alpha=None, runner_ups=runner_ups).fit(X, y, weights)
        for runner_ups in (0, 1)
    )
    assert [b.test for b in branches(summed._model)] == [b.test for b in branches(listed._model)]
