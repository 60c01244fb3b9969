"""The SQL on each real database, in the types that people give their columns."""

import datetime as dt
import re
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sqlglot
from helpers.awkward import NASTY, awkward_cases
from helpers.engines import ENGINES, TABLE, engine
from helpers.small_tables import examples
from hypothesis import given
from hypothesis import strategies as st

from secateur import TreeClassifier, TreeRegressor


def sql_of(tree, name, **options):
    return tree.to_sql(TABLE, dialect=name, **options)


def predicted_by(name, tree):
    return [row[0] for row in engine(name).last_columns(sql_of(tree, name), 1)]


def verify_in_place(name, tree):
    return sql_of(tree, name, verify=True, connection=engine(name).connection)


def numbered(frame):
    return frame.with_row_index("n").cast({"n": pl.Int64})


@pytest.mark.parametrize("name", ENGINES)
@examples(36)
@given(data=st.data(), is_verified=st.sampled_from([False, False, True]))
def test_any_tree_gives_the_models_leaves_and_probabilities(name, data, is_verified):
    tree, X = data.draw(awkward_cases(zones=name != "sqlite")).tree_and_rows()
    database = engine(name)
    # Polars keeps NaN apart from null, and so do most databases. To the tree both are blank.
    database.load_frame(numbered(X.with_columns(pl.nth(0).fill_null(np.nan))))
    found = database.last_columns(sql_of(tree, name, output="leaf"), 2)
    assert found == [*zip(tree.predict(X).tolist(), tree.apply(X).tolist(), strict=True)]
    if isinstance(tree, TreeClassifier):
        found = database.last_columns(sql_of(tree, name, output="probability"), len(tree.classes_))
        assert [*map(list, found)] == tree.predict_proba(X).tolist()
    if is_verified:
        assert sql_of(tree, name, verify=X, connection=database.connection)


OLD = [dt.date(1931, 5, 1), dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(2200, 1, 1)]
NOON = dt.datetime(1965, 3, 1, 12)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(
    "values",
    [
        OLD,
        [NOON + dt.timedelta(microseconds=step) for step in (-1, 0, 1, 10)],
        [dt.datetime(2024, 3, 1, 12, 0, 0, step, dt.UTC) for step in range(4)],
        ["a", "A", "a ", "á"],
        ["resume", "résumé", "Straße", "strasse "],
        [-1.0, 0.0, float("nan"), 1e300],
        [True, False, None],
        ["${HOME}", "50%", "😀", "a\\"],
    ],
    ids=["old dates", "microseconds", "zones", "case", "accents", "NaN", "booleans", "signs"],
)
def test_values_that_a_database_could_merge_or_misplace(name, values):
    X = pl.DataFrame({"x": values})
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, range(len(X)))
    if name == "sqlite" and getattr(values[0], "tzinfo", None):
        with pytest.raises(ValueError, match="no type for 'x'"):
            sql_of(tree, name)
        return
    engine(name).load_frame(numbered(X))
    assert predicted_by(name, tree) == list(range(len(X)))
    assert sql_of(tree, name, verify=X, connection=engine(name).connection)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(
    ("values", "code"),
    [
        ([1.5, 2.5, -999.0], -999),
        (["a", "b", " Not Known"], "not known"),
        ([OLD[0], OLD[2], dt.date(2199, 12, 31)], "2199-12-31"),
        ([NOON, NOON.replace(hour=13), dt.datetime(1900, 1, 1, 23, 59)], dt.date(1900, 1, 1)),
    ],
)
def test_a_missing_value_code_is_blank(name, values, code):
    X = pl.DataFrame({"x": values})
    tree = TreeRegressor(alpha=None, min_samples_leaf=1, missing_values=[code]).fit(X, [0, 1, 2])
    with_null = pl.concat([X, X.clear(1)])
    engine(name).load_frame(numbered(with_null))
    assert predicted_by(name, tree) == tree.predict(with_null).tolist() == [0, 1, 2, 2]
    assert tree.to_python(verify=with_null)
    assert tree.to_onnx(verify=with_null)


@pytest.mark.parametrize("name", ENGINES)
@pytest.mark.parametrize(
    ("trained", "cell"), [([1.0, 2000.0], "1,200"), ([1.0, 9.0], "n.k."), (OLD[:2], "01/02/24")]
)
def test_text_that_training_never_showed_stops_the_query(name, trained, cell):
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(pl.DataFrame({"fee": trained}), [0, 1])
    engine(name).load_frame(numbered(pl.DataFrame({"fee": [cell]})))
    with pytest.raises(Exception, match=r"fee|invalid input syntax|VARCHAR|character varying"):
        predicted_by(name, tree)
    with pytest.raises(RuntimeError, match="fails on the column 'fee'"):
        verify_in_place(name, tree)


def two_levels(one, other):
    X = pd.DataFrame({"x": [one, other, other]})
    return TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, [1, 2, 2])


CASE_BLIND = (
    "CREATE COLLATION IF NOT EXISTS pg_temp.blind "
    "(provider = icu, locale = 'und-u-ks-level1', deterministic = false)"
)


@pytest.mark.parametrize(
    ("name", "kind", "trained", "stored", "expected"),
    [
        ("postgres", "CHAR(10)", ("rent", "own"), "'rent'", 1),
        ("postgres", "REAL", (0.1, 0.5), "0.3", 1),
        ("mysql", "FLOAT", (0.1, 0.5), "0.3", 1),
        ("postgres", "BOOLEAN", ("yes", "no"), "'yes'", 1),
        ("duckdb", "BOOLEAN", ("yes", "no"), "true", 1),
        ("postgres", "TEXT COLLATE pg_temp.blind", ("a", "A"), "'A'", 2),
        ("postgres", "TEXT COLLATE pg_temp.blind", ("a", "b"), "'á'", 2),
        ("sqlite", "TEXT COLLATE NOCASE", ("a", "A"), "'A'", 2),
        ("duckdb", "TEXT COLLATE NOCASE.NOACCENT", ("a", "A"), "'A'", 2),
        ("duckdb", "TEXT COLLATE NOCASE.NOACCENT", ("a", "b"), "'á'", 2),
        ("mysql", "CHAR(9) CHARACTER SET latin1", ("é", "e"), "'É'", 1),
        ("sqlite", "TEXT", (True, False), "'TRUE'", 1),
        ("sqlite", "INTEGER", ("02139", "10001"), "2139", 1),
        ("postgres", "NUMERIC(9, 2)", (0.5, 2.5), "1.5", 1),
    ],
)
def test_a_users_own_column_type(name, kind, trained, stored, expected):
    database, tree = engine(name), two_levels(*trained)
    if name == "postgres":
        database.rows(CASE_BLIND)
    database.rows(f"DROP TABLE IF EXISTS {TABLE}")
    database.rows(f"CREATE TABLE {TABLE} (n INTEGER, x {kind})")
    database.rows(f"INSERT INTO {TABLE} VALUES (1, {stored})")
    assert predicted_by(name, tree) == [expected]
    assert verify_in_place(name, tree)


@pytest.mark.parametrize("name", ["duckdb", "spark", "clickhouse"])
def test_a_four_byte_float_on_a_cut_is_refused_by_name(name):
    engine(name).load_frame(numbered(pl.DataFrame({"x": [0.1, 0.3]}, {"x": pl.Float32})))
    with pytest.raises(RuntimeError, match=r"1 of 2 rows.*column 'x' \(row 2 has 0.3\)"):
        verify_in_place(name, two_levels(0.1, 0.5))


@pytest.mark.parametrize("name", ENGINES)
def test_a_cell_that_only_the_model_can_match_is_found_in_the_users_table(name):
    engine(name).load_frame(numbered(pl.DataFrame({"x": ["own", "Rent."]})))
    with pytest.raises(RuntimeError, match=r"column 'x' \(row 2 has 'Rent.'\)"):
        verify_in_place(name, two_levels("rent", "own"))


def test_verify_needs_only_the_right_to_read_and_spoils_no_transaction():
    import psycopg

    tree, X = two_levels("rent", "own"), pl.DataFrame({"x": ["rent"]})
    engine("postgres").load_frame(numbered(X))
    with psycopg.connect(engine("postgres").url) as connection:
        connection.read_only = True
        connection.execute("SELECT 1")
        assert sql_of(tree, "postgres", verify=X, connection=connection)
        with pytest.warns(UserWarning, match="cannot read the table absent"):
            tree.to_sql("absent", dialect="postgres", verify=X, connection=connection)
        with pytest.raises(ValueError, match="cannot read the table absent"):
            tree.to_sql("absent", dialect="postgres", verify=True, connection=connection)
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


# The rest have no engine here. They are held to their makers' documentation.

PARSABLE = [word for word in NASTY if "\\" not in word and "`" not in word] + ["p", "q"]


@pytest.mark.parametrize("name", ["tsql", "oracle", "snowflake", "bigquery", "redshift", "trino"])
@examples(15)
@given(case=awkward_cases(PARSABLE))
def test_an_untested_dialect_parses_and_says_that_it_is_untested(name, case):
    query = case.tree_and_rows()[0].to_sql("t", dialect=name)
    assert query.startswith("/* Untested dialect")
    assert sqlglot.parse_one(query, name).selects[-1].alias.lower() == "prediction"


def test_sql_server_gets_unicode_text_and_bits():
    X = pd.DataFrame({"x": ["東京", "b", "b"]})
    query = TreeClassifier(alpha=None, min_samples_leaf=1).fit(X, X.x == "b").to_sql(dialect="tsql")
    assert "IN (N'東京')" in query
    assert "THEN CAST(0 AS BIT)" in query


def test_sql_server_gets_no_case_over_ten_deep():
    X = np.arange(4096.0)[:, None]
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, X[:, 0])
    query = tree.to_sql(dialect="tsql")
    steps = [{"CASE": 1, "END": -1}[word] for word in re.findall(r"CASE|END", query)]
    assert np.cumsum(steps).max() <= 10
    database = sqlite3.connect(":memory:")  # which takes [x0] and FLOAT too
    pd.DataFrame({"x0": X[:, 0]}).to_sql("t", database)
    assert [row[0] for row in database.execute(f"SELECT {query} FROM t")] == X[:, 0].tolist()
    database.close()


def test_oracle_gets_a_qualified_star_short_lists_and_no_empty_text():
    X = pd.DataFrame({"x": [f"v{k}" for k in range(3000)] + [None]})
    tree = TreeRegressor(alpha=0, level_guard=False).fit(X, np.arange(3001) % 2)
    query = tree.to_sql("bank.loans", dialect="oracle")
    assert '"BANK"."LOANS".*' in query
    assert (
        max(len(own.expressions) for own in sqlglot.parse_one(query).find_all(sqlglot.exp.In))
        == 1000
    )
    assert "''" not in query


def test_snowflake_gets_names_as_it_stores_them_and_bigquery_a_test_for_nan():
    X = pd.DataFrame({"Income": [1, 2, 1, 2], "net pay": [1, 1, 2, 2]})
    tree = TreeRegressor(alpha=None, min_samples_leaf=1).fit(X, range(4))
    assert set(re.findall('"(.*?)"', tree.to_sql(dialect="snowflake"))) == {"INCOME", "net pay"}
    assert "IS_NAN(CAST(`Income` AS FLOAT64))" in tree.to_sql(dialect="bigquery")
