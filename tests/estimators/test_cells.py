"""What a fitted model makes of cells that are not quite those of its training table."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from secateur import SurvivalTree, TreeClassifier, TreeRegressor, evaluate, load

pytestmark = pytest.mark.filterwarnings("error")


def one_leaf_each(values, **options):
    """A tree that predicts each value's position, and 1 for whatever it cannot place."""
    rows = [0, 1, 1, 1, *range(2, len(values))]
    X = pd.DataFrame({"x": values}).iloc[rows]
    return TreeRegressor(alpha=None, min_samples_leaf=1, **options).fit(X, rows)


def predicted(tree, values):
    X = pd.DataFrame({"x": values})
    module = {}
    exec(tree.to_python(), module)
    found = tree.predict(X).tolist()
    assert [module["predict"]({"x": value}) for value in X.x] == found
    return found


@pytest.mark.parametrize(
    ("trained", "served"),
    [
        (["Rent", "Own"], [" RENT\xa0", "own."]),
        (["Zürich", "Bern"], ["ZU\u0308RICH", "bern"]),
        ([True, False], ["true", "FALSE"]),
        (["true", "false"], [True, False]),
        ([True, False], [1, 0]),
        (["1", "2"], [1.0, 2.0]),
        (["1", "2+"], ["1.0", "2+"]),
        (["02139", "10001"], [2139, 10001]),
        (["a", "A"], ["a ", " A"]),
        ([b"rent", b"own"], ["rent", "own"]),
        (["rent", "own"], [b"rent", b"own"]),
        ([0.5, 1500.0], ["0.5", "1500"]),
        (pd.to_datetime(["2024-01-01", "2024-03-01"]), ["2024-01-05", "28 Feb 2024"]),
    ],
)
def test_another_spelling_or_type_is_matched(trained, served):
    assert predicted(one_leaf_each(trained), served) == [0, 1]


@pytest.mark.parametrize(
    ("trained", "served", "message"),
    [
        (["rent", "own"], [0, 1], "now holds numbers"),
        (["rent", "own"], ["0", "1"], "now holds numbers"),
        (["yes", "no"], [True, False], "now holds booleans"),
        (["yes", "no"], ["yes", "false"], "now holds booleans"),
        ([True, False], ["yes", "no"], "now holds words"),
        (["007", "7"], [7, 7], "'007' or '7'"),
        ([1.0, 2000.0], ["1,200", "3"], "ambiguous"),
        (pd.to_datetime(["2024-01-01", "2024-03-01"]), ["01/02/24"], "ambiguous"),
    ],
)
def test_a_column_that_cannot_be_the_trained_one_is_refused_by_name(trained, served, message):
    with pytest.raises(ValueError, match=f"'x'.*{message}"):
        one_leaf_each(trained).predict(pd.DataFrame({"x": served}))


def test_all_faulty_columns_are_named_at_once():
    X = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]})
    tree, odd = TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, range(4)), X.replace(0, "x")
    for job in (lambda: tree.predict(odd), lambda: tree.fit(odd, range(4))):
        with pytest.raises(ValueError, match=r"2 columns are at fault.*'a'.*'b'"):
            job()


def test_new_levels_go_to_the_heavier_child_and_are_counted():
    with pytest.warns(UserWarning, match="x: 3 rows with an unseen level, such as 'boat'") as seen:
        found = one_leaf_each(["rent", "own"]).predict(
            pl.DataFrame({"x": ["rent", "boat", "tent", "boat"]})
        )
    assert found.tolist() == [0, 1, 1, 1]
    assert seen[0].filename == __file__


@pytest.mark.parametrize(
    ("values", "codes", "served"),
    [
        ([1, 2, -999], [-999.0], [-999.0, np.nan]),
        ([1.0, 2.0, -999.0], {"x": ["-999"]}, ["-999.00", "NA"]),
        ([1.0, 2.0, -99.9], {"x": -99.9}, np.float32([-99.9, np.nan])),
        ([1, 2, "n.k."], ["N.K."], ["n.k.", None]),
        (["a", "b", "Unknown"], {0: ["unknown"]}, ["UNKNOWN ", ""]),
        (["a", "b", "-999"], [-999], [-999.0, np.nan]),
        ([1.0, 2.0, np.inf], [np.inf], [np.inf, np.nan]),
        (
            pd.to_datetime(["2020-01-01", "2021-01-01", "1900-01-01"]),
            [dt.date(1900, 1, 1)],
            pd.to_datetime(["1900-01-01 10:00", None]),
        ),
    ],
)
def test_missing_values_are_matched_by_value_and_saved(values, codes, served, tmp_path):
    one_leaf_each(values, missing_values=codes).save(tmp_path / "tree.json")
    tree = load(tmp_path / "tree.json")
    assert predicted(tree, served) == [2, 2]
    assert tree._model.n_missing.tolist() == [1]
    assert tree.fit(pd.DataFrame({"x": values}), range(3))._model.n_missing.tolist() == [1]


def test_a_code_is_for_its_own_column_in_an_array_too_and_false_is_not_zero():
    X = np.array([[0.0, 0], [1, 1], [2, 0], [0, 1]])
    tree = TreeRegressor(alpha=None, min_samples_leaf=1, missing_values={0: [0]}).fit(X, range(4))
    assert tree._model.n_missing.tolist() == [2, 0]
    assert tree.apply(X).tolist() == tree.apply(np.where(X == [0, 9], np.nan, X)).tolist()
    assert predicted(one_leaf_each([False, True], missing_values=[0]), [0, 1]) == [0, 1]
    with pytest.raises(ValueError, match="missing_values names the unknown column 'z'"):
        one_leaf_each([1, 2], missing_values={"z": [0]})


@pytest.mark.parametrize(
    "written",
    [
        lambda months: months,
        lambda months: months.strftime("%Y-%m"),
        lambda months: months.strftime("%b-%Y"),
        lambda months: months.strftime("%m/%Y"),
        lambda months: months.strftime("%b-%y"),
    ],
)
def test_months_keep_their_order(written):
    months = pd.period_range("2019-10", periods=12, freq="M")
    X = pd.DataFrame({"x": written(months[:9])})
    tree = TreeClassifier(alpha=0, min_samples_leaf=1).fit(X, np.arange(9) > 5)
    assert "x <= 2020-03* " in tree.to_text()
    assert predicted(tree, written(months)) == [False] * 6 + [True] * 6
    assert predicted(tree, pd.to_datetime(["2020-03-31", "2020-04-01"])) == [False, True]


def test_quarters_keep_their_order_and_seasons_stay_levels():
    quarters = pd.period_range("2020Q1", periods=4, freq="Q")
    assert predicted(one_leaf_each(quarters[:3]), quarters) == [0, 1, 2, 2]
    assert "x is 2012-13" in one_leaf_each(["2011-12", "2012-13"]).to_text()


@pytest.mark.parametrize(
    "container",
    [
        lambda t: t,
        pl.from_arrow,
        lambda t: t.to_pandas(types_mapper=pd.ArrowDtype),
        pa.Table.to_pandas,
    ],
)
def test_decimals_equal_their_floats(container):
    even, odd = np.arange(0, 400, 2) / 10, [Decimal(k) / 10 for k in range(1, 399, 2)]
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(pd.DataFrame({"x": even}), even)
    X = container(pa.table({"x": pa.array([*odd, None], pa.decimal128(9, 2))}))
    assert (
        tree.apply(X).tolist() == tree.apply(pd.DataFrame({"x": [*map(float, odd), None]})).tolist()
    )


def test_numbered_columns_go_by_number_and_an_array_after_names_warns(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 3)))
    TreeClassifier().fit(X, X[0] > 0).save(tmp_path / "tree.json")
    tree = load(tmp_path / "tree.json")
    for served in (X[[2, 1, 0]], X[[1, 0, 2]].rename(columns=str), X.to_numpy()):
        assert (tree.predict(served) == (X[0] > 0)).all()
    with pytest.raises(ValueError, match="missing the column '0'"):
        tree.predict(X.rename(columns={0: 5}))
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        tree.fit(X.add_prefix("v"), X[0] > 0).predict(X.to_numpy())


def test_an_argument_with_xs_index_in_another_order_is_refused():
    X = pd.DataFrame({"size": range(40)})
    y, shuffled, ones = X["size"] // 20, X.sample(frac=1, random_state=0), pd.Series([1] * 40)
    times = pd.DataFrame({"time": X["size"], "event": 1})
    jobs = {
        "y": [
            lambda: TreeClassifier().fit(shuffled, y),
            lambda: SurvivalTree().fit(shuffled, times),
            lambda: TreeClassifier().fit(X, y).score(shuffled, y),
            lambda: TreeRegressor().fit(X, y).score(shuffled, y),
            lambda: SurvivalTree().fit(X, times).score(shuffled, times),
            lambda: TreeClassifier().fit(X, y).refit_leaves(shuffled, y),
            lambda: evaluate(TreeClassifier(), shuffled, y),
        ],
        "sample_weight": [lambda: TreeClassifier().fit(shuffled, y.to_numpy(), ones)],
        "groups": [lambda: TreeClassifier().fit(shuffled, y.to_numpy(), groups=X["size"])],
    }
    for name, own in jobs.items():
        for job in own:
            with pytest.raises(ValueError, match=f"{name} has the index of X in another order"):
                job()
    assert TreeClassifier().fit(X[10:30], y[10:30].reset_index(drop=True)).score(X, y) == 1
