"""The same data in any container gives the same tree."""

import datetime as dt
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from secateur import TreeClassifier, TreeRegressor

SIZES = ["S", "M", "L"]


def mixed_columns(n_rows=400):
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 3, (6, n_rows))
    makers = {
        "amount": lambda k: k / 2,
        "children": int,
        "city": ["Oslo", "Lima", "None"].__getitem__,
        "owns": lambda k: bool(k > 0),
        "opened": lambda k: dt.date(2024, 1, 10 * k + 1),
        "seen": lambda k: dt.datetime(2024, 1, 1, 5 * k, 30),
    }
    columns = {
        name: [None if rng.random() < 0.1 else make(int(k)) for k in row]
        for (name, make), row in zip(makers.items(), numbers, strict=True)
    }
    return columns, np.minimum(numbers, 1).T @ [1, 2, 4, 8, 16, 32]


CONTAINERS = {
    "polars": pl.DataFrame,
    "polars, lazy": pl.LazyFrame,
    "polars, categorical": lambda c: pl.DataFrame(c).cast({"city": pl.Categorical}),
    "arrow": pa.table,
    "arrow, dictionary": lambda c: pa.table(c | {"city": pa.array(c["city"]).dictionary_encode()}),
    "arrow, in chunks": lambda c: pa.concat_tables([pa.table(c)[:100], pa.table(c)[100:]]),
    "pandas": pd.DataFrame,
    "pandas, objects": lambda c: pd.DataFrame(c, dtype=object),
    "pandas, nullable": lambda c: pd.DataFrame(c).convert_dtypes(),
    "pandas, arrow": lambda c: pa.table(c).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas, categorical": lambda c: pd.DataFrame(c).astype({"city": "category"}),
    "pandas, timestamps": lambda c: pd.DataFrame(c).astype({"opened": "datetime64[ns]"}),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("n_rows", [400, 2500])  # short columns are read another way
def test_every_container_gives_the_same_tree_and_predictions(container, n_rows):
    columns, y = mixed_columns(n_rows)
    plain, X = pl.DataFrame(columns), CONTAINERS[container](columns)
    reference, tree = (TreeRegressor(alpha=0).fit(table, y) for table in (plain, X))
    assert tree.to_text() == reference.to_text()
    assert (reference.apply(X) == reference.apply(plain)).all()
    assert [column.kind for column in tree._model.schema.columns] == [
        *("number", "number", "category", "category", "date", "datetime")
    ]
    assert (tree.feature_importances_ > 0).all()


def test_frames_go_by_name_and_arrays_by_position():
    columns, y = mixed_columns()
    X = pd.DataFrame(columns)
    tree = TreeRegressor(alpha=0).fit(X, y)
    expected = tree.predict(X)
    assert (tree.predict(X[X.columns[::-1]].assign(extra=1)) == expected).all()
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert (tree.predict(X.to_numpy()) == expected).all()
    assert tree.predict(X[:0]).shape == (0,)
    with pytest.raises(ValueError, match=r"missing the column 'city'.*Did you mean 'City'"):
        tree.predict(X.rename(columns={"city": "City"}))


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_that_is_blank_in_this_batch_is_fine_whatever_its_type(container):
    columns, y = mixed_columns()
    tree = TreeRegressor(alpha=0).fit(pl.DataFrame(columns), y)
    answers = {
        tree.predict(container({name: [blank] for name in columns}))[0] for blank in (None, np.nan)
    }
    assert len(answers) == 1


@pytest.mark.parametrize(
    "make",
    [
        lambda values: pd.DataFrame({"size": pd.Categorical(values, SIZES, ordered=True)}),
        lambda values: pl.DataFrame({"size": values}, schema={"size": pl.Enum(SIZES)}),
        lambda values: pa.table(
            pd.DataFrame({"size": pd.Categorical(values, SIZES, ordered=True)})
        ),
        lambda values: pa.table(
            pd.DataFrame({"size": pd.Categorical(values, SIZES, ordered=True)})
        ).to_pandas(types_mapper=pd.ArrowDtype),
    ],
)
@pytest.mark.parametrize("times", [1, 600])
def test_ordered_levels_keep_their_order(make, times):
    X, y = make(["L", "M", "S", "S"] * times), [0, 9, 0, 0] * times
    tree = TreeRegressor(alpha=0, max_depth=1).fit(X, y)
    assert tree.predict(pl.DataFrame({"size": SIZES})).tolist() == [0, 4.5, 4.5]


@pytest.mark.parametrize("n_common", [1, 5000])
def test_the_levels_are_the_categories_that_some_row_has(n_common):
    cities = pd.Categorical(["Oslo"] * n_common + [None, "Lima"], ["Rome", "Oslo", "Bern", "Lima"])
    X, y = pd.DataFrame({"city": cities}), [0] * n_common + [1, 2]
    tree = TreeRegressor(alpha=0, min_samples_leaf=1).fit(X, y)
    assert tree._model.schema.columns[0].categories == ("Lima", "Oslo")
    assert tree.predict(X).tolist() == y


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_floats_are_read_in_place_and_left_as_they_were(container):
    X = np.random.default_rng(0).random((300, 3))
    X[::7, 1] = np.nan
    y, weights, counts = X[:, 0] * 8, np.append(X[1:, 2], 1e-99), np.arange(300.0) % 3
    expected = TreeRegressor().fit(X.astype(object), y, weights, counts=counts).predict(X)
    for array in (X, y, weights, counts):
        array.flags.writeable = False
    tree = TreeRegressor().fit(container(X), y, weights, counts=counts)
    assert tree.predict(container(X)).tolist() == expected.tolist()


@pytest.mark.parametrize(
    "container",
    [np.asarray, np.asfortranarray, pd.DataFrame, partial(pd.DataFrame, copy=False), pl.DataFrame],
)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64, np.int16, np.uint8, ">f8"])
@pytest.mark.parametrize("n_rows", [1, 300, 150_001])
def test_numbers_of_any_type_and_length_reach_their_leaves(container, dtype, n_rows):
    if dtype == ">f8" and container is pl.DataFrame:
        dtype = np.uint64  # Polars has no other byte order
    X = np.random.default_rng(0).integers(0, 4, (150_001, 4))
    tree = TreeRegressor(alpha=0).fit(X[:2000], X[:2000] @ [1, 0, 4, 16])
    predicted = tree.predict(container(X[:n_rows].astype(dtype)))
    assert np.array_equal(predicted, X[:n_rows] @ [1, 0, 4, 16])


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("times", [1, 30_000])
def test_numbers_of_mixed_types_lose_nothing_and_go_by_name(container, times):
    odd = 2**24 + 1  # which float32 does not hold
    columns = {"a": np.int32([odd, odd - 1, odd]), "b": np.float32([0, 0, 1])}
    tree = TreeRegressor(alpha=0).fit(container(columns), [1, 2, 4])
    X = container({name: np.tile(columns[name], times) for name in "ba"})
    assert tree.predict(X).tolist() == [1, 2, 4] * times


def test_numbers_listed_as_categorical_match_whatever_their_type():
    X = pd.DataFrame({"zone": [1, 2, 3, 3]})
    tree = TreeClassifier(alpha=0, categorical_features=["zone"]).fit(X, list("abaa"))
    assert tree.n_leaves_ == 2
    for zones in ([2, 7], [2.0, np.nan], ["02", "7"]):
        assert tree.predict(pd.DataFrame({"zone": zones})).tolist() == ["b", "a"]


def test_columns_that_are_named_by_numbers_go_by_name():
    X = pd.DataFrame({2: [0, 1], 0: [5, 5], 1: [7, 7]})
    tree = TreeClassifier(alpha=0, monotonic_cst=pd.Series({"0": 0, "2": 1})).fit(X, [0, 1])
    assert tree.predict(X[[0, 1, 2]]).tolist() == [0, 1]


def test_zoned_times_are_compared_as_instants():
    times = pd.Series(pd.to_datetime(["2024-03-01 09:00", "2024-03-01 11:00"], utc=True))
    tree = TreeClassifier(alpha=0).fit(times.to_frame("at"), [0, 1])
    assert "at <= 2024-03-01 10:00:00 UTC" in tree.to_text()
    assert tree.predict(times.dt.tz_convert("Asia/Tokyo").to_frame("at")).tolist() == [0, 1]
    with pytest.raises(ValueError, match="time zone"):
        tree.predict(times.dt.tz_localize(None).to_frame("at"))


@pytest.mark.parametrize(
    "change",
    [
        np.asfortranarray,
        lambda X: X.astype(np.float32),
        lambda X: X.astype(np.int16),
        lambda X: X.astype(">f8"),
        lambda X: np.repeat(X, 2, axis=1)[:, ::2],
        lambda X: X[::-1].copy()[::-1],
        lambda X: np.broadcast_to(X, X.shape),
        lambda X: X.tolist(),
        lambda X: np.ma.masked_invalid(X),
        lambda X: [[Decimal(value) for value in row] for row in X],
        pd.DataFrame,
    ],
)
def test_arrays_in_any_layout(change):
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 50, (200, 3)).astype(float), rng.normal(size=200)
    reference, tree = (TreeRegressor(alpha=0).fit(table, y) for table in (X, change(X)))
    assert tree.to_text() == reference.to_text()
    assert (tree.predict(change(X)) == reference.predict(X)).all()


@pytest.mark.parametrize(
    "y",
    [
        ["b", "a", "b"],
        np.array([True, False, True]),
        np.array([7.0, -1.0, 7.0]),
        pd.Series(["b", "a", "b"], dtype=pd.CategoricalDtype(["z", "b", "a"])),
        pd.Series([7, 3, 7], dtype="Int8"),
        pl.Series(["b", "a", "b"]),
        pa.chunked_array([["b", "a", "b"]]),
        pa.array(["b", "a", "b"]),
    ],
)
def test_labels_come_back_as_they_went_in(y):
    X, expected = [[1], [2], [3]], np.asarray(y).tolist()
    tree = TreeClassifier(alpha=0).fit(X, y)
    assert tree.predict(X).tolist() == expected
    assert tree.classes_.tolist() == sorted(set(expected))
    assert type(tree.classes_.tolist()[0]) is type(expected[0])


@pytest.mark.parametrize("is_ordered", [False, True])
@pytest.mark.parametrize("n_rows", [60, 2500])
def test_nan_in_an_arrow_dictionary_is_a_blank_in_a_table_of_any_length(is_ordered, n_rows):
    kinds = np.arange(n_rows) % 4
    codes, values = pa.array(kinds % 3, mask=kinds == 3), pa.array([1.0, np.nan, 2.0])
    X = pa.table({"a": pa.DictionaryArray.from_arrays(codes, values, ordered=is_ordered)})
    tree = TreeRegressor(alpha=None).fit(X, np.array([0, 4, 9, 6])[kinds])
    assert tree.predict(X)[:4].tolist() == tree.predict(X[:4]).tolist() == [0, 5, 9, 5]


@pytest.mark.parametrize("name", ["^a.*$", "*"])
@pytest.mark.parametrize("values", [["x", "y"], [1, None], [0.5, 1], [dt.datetime.min, None]])
def test_a_polars_column_may_be_named_like_a_pattern(name, values):
    X, y = pl.DataFrame({name: values * 1250, "another": [0] * 2500}, strict=False), [0, 1] * 1250
    assert TreeRegressor(alpha=None).fit(X, y).predict(X).tolist() == y
