"""Every export, run by the real thing, equals predict on every row."""

import os
import shutil
import sqlite3
import subprocess
import sys
from xml.etree import ElementTree

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import psycopg
import pytest
from helpers.awkward import NASTY, awkward_tree, deep_chain
from helpers.shared import credit
from helpers.small_tables import seeds
from hypothesis import given

from secateur import TreeClassifier, TreeRegressor


@pytest.fixture(scope="module")
def postgres():
    if not (url := os.environ.get("SECATEUR_TEST_POSTGRES")):
        pytest.skip("needs a PostgreSQL server, named in SECATEUR_TEST_POSTGRES")
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute("SET jit = off")
        yield connection


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def check_select(tree, X, run):
    """`run` takes to_sql's keyword arguments and gives the rows of the result."""
    assert [row[-2:] for row in run(output="leaf")] == [
        *zip(tree.predict(X).tolist(), tree.apply(X).tolist(), strict=True)
    ]
    if isinstance(tree, TreeClassifier):
        found = [list(row[-len(tree.classes_) :]) for row in run(output="probability")]
        assert found == tree.predict_proba(X).tolist()


@given(seed=seeds(25))
def test_duckdb(seed):
    tree, X = awkward_tree(seed, zoned=seed % 2)
    with duckdb.connect() as database:
        # Polars keeps NaN apart from null, and so does DuckDB. To the tree both are blank.
        database.register("it's", X.with_columns(pl.nth(0).fill_null(np.nan)).to_arrow())

        def run(**options):
            rows = database.sql(tree.to_sql("it's", **options)).pl()
            return rows.drop(X.columns).rows()

        check_select(tree, X, run)


@given(seed=seeds(25))
def test_sqlite(seed):
    tree, X = awkward_tree(seed)
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ({', '.join(map(quoted, X.columns))})")
    rows = [[str(v) if hasattr(v, "year") else v for v in row] for row in X.rows()]
    database.executemany(f"INSERT INTO t VALUES ({', '.join('?' * X.width)})", rows)
    check_select(
        tree,
        X,
        lambda **how: database.execute(tree.to_sql("t", dialect="sqlite", **how)).fetchall(),
    )
    database.close()


@given(seed=seeds(25))
def test_postgres(postgres, seed):
    tree, X = awkward_tree(seed, zoned=seed % 2)
    stamp = "timestamptz" if seed % 2 else "timestamp"
    types = ["float8", "float8", "text", "varchar", "boolean", "date", stamp, "integer"]
    columns = ", ".join(
        f"{quoted(name)} {kind}" for name, kind in zip(X.columns, types, strict=True)
    )
    postgres.execute(f"DROP TABLE IF EXISTS pg_temp.t; CREATE TEMPORARY TABLE t (n int, {columns})")
    with postgres.cursor().copy("COPY t FROM STDIN") as copy:
        for row in X.with_columns(pl.nth(0).fill_null(np.nan)).with_row_index().rows():
            copy.write_row(row)

    def run(**options):
        return sorted(postgres.execute(tree.to_sql("pg_temp.t", dialect="postgres", **options)))

    check_select(tree, X, run)
    tree.to_sql(dialect="postgres", verify=X, connection=postgres)


@given(seed=seeds(40))
def test_python(seed):
    tree, X = awkward_tree(seed, zoned=seed % 2)
    module = {}
    exec(tree.to_python(), module)
    for rows in (X.to_dicts(), X.to_pandas().to_dict("records")):
        assert list(map(module["predict"], rows)) == tree.predict(X).tolist()
        assert list(map(module["leaf"], rows)) == tree.apply(X).tolist()
    if isinstance(tree, TreeClassifier):
        found = [[*module["predict_proba"](row).values()] for row in rows]
        assert found == tree.predict_proba(X).tolist()


@given(seed=seeds(40))
def test_onnx(seed):
    tree, X = awkward_tree(seed, zoned=seed % 2)
    model = tree.to_onnx()
    onnx.checker.check_model(model, full_check=True)
    feed = {
        column.name: (
            column.fill_null("") if column.dtype == pl.String else column.to_physical().cast(float)
        ).to_numpy()
        for column in X
    }
    runtime = onnxruntime.InferenceSession(model.SerializeToString())
    prediction, *probabilities, leaf = runtime.run(None, feed)
    assert prediction.tolist() == tree.predict(X).tolist()
    assert leaf.tolist() == tree.apply(X).tolist()
    if isinstance(tree, TreeClassifier):
        assert probabilities[0].tolist() == tree.predict_proba(X).tolist()


EXPORTS = {
    "python": lambda tree, X: tree.to_python(verify=X),
    "onnx": lambda tree, X: tree.to_onnx(verify=X),
    "duckdb": lambda tree, X: tree.to_sql(verify=X),
    "sqlite": lambda tree, X: tree.to_sql(dialect="sqlite", verify=X),
}


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("seed", range(6))
def test_verify_passes_a_true_export_and_fails_a_false_one(export, seed, monkeypatch):
    tree, X = awkward_tree(seed)
    EXPORTS[export](tree, X)
    monkeypatch.setattr(tree, "_leaves", lambda table: tree._router.leaves(table)[::-1])
    if len(set(tree.predict(X))) > 1:
        with pytest.raises(RuntimeError, match="disagrees with predict on"):
            EXPORTS[export](tree, X)


@pytest.mark.parametrize("export", EXPORTS)
def test_a_chain_5000_deep(export):
    tree, X = deep_chain()
    assert EXPORTS[export](tree, X[::37])


def test_sqlite_gets_cuts_that_it_would_misread_as_decimals():
    values = np.sort(np.random.default_rng(0).normal(size=300) * np.logspace(-300, 300, 300))
    X = np.concatenate([values, np.nextafter(values, np.inf)])[:, None]
    assert TreeRegressor(alpha=None).fit(X, np.arange(600)).to_sql(dialect="sqlite", verify=X)


def test_a_float32_column_is_compared_in_double():
    X = pd.DataFrame({"x": np.float32([0.2, 0.4, 0.3])})
    tree = TreeClassifier(alpha=0).fit(pd.DataFrame({"x": [0.2, 0.4]}), [0, 1])
    assert duckdb.sql(tree.to_sql("X")).df().prediction.tolist() == tree.predict(X).tolist()


def test_the_python_export_runs_with_no_site_packages(tmp_path):
    X, y = credit()
    tree = TreeClassifier().fit(X, y)
    call = f"print(predict({X.dropna().iloc[0].to_dict()}))"
    (tmp_path / "score.py").write_text(tree.to_python() + call, "utf-8")
    printed = subprocess.check_output([sys.executable, "-IS", tmp_path / "score.py"], text=True)
    assert printed.strip() == tree.predict(X.dropna()[:1])[0]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_shows_users_text_as_it_is():
    X = pd.DataFrame({"\\N &lt;": NASTY})
    dot = TreeRegressor(alpha=None).fit(X, range(10)).to_dot()
    picture = ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=dot.encode()))
    shown = "".join(text.text for text in picture.iterfind(".//{*}text")).replace(" ", "")
    for text in ("\\N&lt;", "back\\slash\\", "&amp;", "</script>", "it's"):
        assert text in shown


def two_rows(**columns):
    return TreeClassifier(alpha=0).fit(pd.DataFrame(columns), [0, 1])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: two_rows(a=[1, 2], A=[1, 1]).to_sql(), "cannot tell the column 'a' from another"),
        (lambda: two_rows(prediction=[1, 2]).to_sql("t"), "'prediction' from another"),
        (lambda: two_rows(a=["\0", "\0b"]).to_sql(), "NUL"),
        (lambda: two_rows(a=pd.to_datetime([0, 10**9], utc=True)).to_sql(dialect="sqlite"), "zone"),
        (lambda: two_rows(a=[1, 2]).to_sql(dialect="duckdbb"), "Did you mean 'duckdb'"),
        (lambda: two_rows(a=[1, 2]).to_sql(output="probability"), "Name a label"),
        (lambda: two_rows(a=[1, 2]).to_sql(dialect="postgres", verify=[[1]]), "connection="),
        (lambda: two_rows(a=["", "b"]).to_onnx(), "empty string stands for a blank"),
    ],
)
def test_what_a_target_cannot_express_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_other_dialects_are_marked_as_untested():
    assert two_rows(a=[1, 2]).to_sql("t", dialect="bigquery").startswith("/* Untested dialect")
