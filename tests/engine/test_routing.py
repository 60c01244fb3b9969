"""The router's shortcuts, against the rule itself, walked one row and one split at a time."""

import numpy as np
import pandas as pd
from helpers.small_tables import SEEDS, examples
from hypothesis import given
from hypothesis import strategies as st

from secateur import TreeRegressor
from secateur.engine.predict import Router
from secateur.model.tree import BY_CUT, BY_MISSING, BY_SUBSET, LEFT, UNDECIDED, UNSEEN_CATEGORY


def naive_side(tree, split, value):
    if np.isnan(value):
        return split["missing_side"]
    if split["test"] == BY_MISSING:
        return LEFT
    if split["test"] == BY_SUBSET:
        own = tree.categories[split["categories_start"] : split["categories_stop"]]
        return dict(divmod(entry, 2) for entry in own.tolist()).get(value, UNDECIDED)
    if split["test"] != BY_CUT and value == UNSEEN_CATEGORY:
        return UNDECIDED
    return split["low_side"] if value <= split["cut"] else 1 - split["low_side"]


def naive_leaf(tree, row):
    number = 0
    while (node := tree.nodes[number])["left"]:
        splits = tree.splits[node["split"] :][: 1 + node["n_surrogates"]]
        sides = [naive_side(tree, split, row[split["column"]]) for split in splits]
        side = next((side for side in sides if side != UNDECIDED), node["heavier_side"])
        number = node["left"] + side
    return number


COLUMNS = st.tuples(
    st.sampled_from(["number", "unordered", "ordered"]),
    st.sampled_from([2, 5, 30, 31, 32, 33, 70]),  # values
    st.sampled_from([0, 0, 0.2]),  # share of blanks
)


@examples(120)
@given(
    columns=st.lists(COLUMNS, min_size=1, max_size=5),
    n_rows=st.sampled_from([8, 40, *[400] * 8]),
    missing=st.sampled_from(["learn", "surrogate"]),
    seed=SEEDS,
)
def test_every_row_reaches_the_leaf_that_the_rule_gives(columns, n_rows, missing, seed):
    rng = np.random.default_rng(seed)
    kinds, n_values, blank_shares = zip(*columns, strict=True)
    values = rng.integers(0, n_values, (n_rows, len(columns))).astype(float)
    values[rng.random(values.shape) < blank_shares] = np.nan
    X = pd.DataFrame(values)
    for place, kind in enumerate(kinds):
        if kind != "number":
            X[place] = pd.Categorical(X[place], ordered=kind == "ordered")
    options = {"min_samples_leaf": 4, "missing": missing, "level_guard": False}
    fitted = TreeRegressor(alpha=None, **options).fit(X, rng.normal(size=n_rows))

    tree, encoded = (
        fitted._model.tree,
        rng.integers(-1, n_values, (300, len(columns))).astype(float),
    )
    encoded[rng.random(encoded.shape) < 0.1] = np.nan
    reached = Router(tree, tree.is_split).leaves(encoded)
    assert reached.tolist() == [naive_leaf(tree, row) for row in encoded]
