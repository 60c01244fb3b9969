"""Every export, run by the real thing, equals predict on every row."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from helpers.awkward import NASTY, awkward_cases, awkward_tree, deep_chain
from helpers.shared import credit
from helpers.small_tables import examples
from hypothesis import given

from secateur import TreeClassifier, TreeRegressor
from secateur.predictor import Predictor


@examples(120)
@given(case=awkward_cases())
def test_python(case):
    tree, X = case.tree_and_rows()
    module = {}
    exec(tree.to_python(), module)
    for rows in (X.to_dicts(), X.to_pandas().to_dict("records")):
        assert list(map(module["predict"], rows)) == tree.predict(X).tolist()
        assert list(map(module["leaf"], rows)) == tree.apply(X).tolist()
    if isinstance(tree, TreeClassifier):
        found = [[*module["predict_proba"](row).values()] for row in rows]
        assert found == tree.predict_proba(X).tolist()


@examples(120)
@given(case=awkward_cases())
def test_onnx(case):
    tree, X = case.tree_and_rows()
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
    leaves = Predictor.leaves
    monkeypatch.setattr(Predictor, "leaves", lambda *arguments: leaves(*arguments)[::-1])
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
        (lambda: two_rows(a=[1, 2]).to_sql(dialect="duckdbb"), "Did you mean 'duckdb'"),
        (lambda: two_rows(a=[1, 2]).to_sql(output="probability"), "Name a label"),
        (
            lambda: two_rows(a=[1, 2]).to_sql(dialect="postgres", verify=pd.DataFrame({"a": [1]})),
            "connection=",
        ),
        (lambda: two_rows(a=["", "b"]).to_onnx(), "empty string stands for a blank"),
    ],
)
def test_what_a_target_cannot_express_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@examples(60)
@given(case=awkward_cases(zones=False))
def test_a_steered_tree_and_its_bands(case):
    tree, X, y = case.problem()
    steps = {case.words[0]: 0.25, case.words[5]: "month", case.words[6]: "day"}
    tree.set_params(start=tree.fit(X, y).prune(leaves=3).splits_, round_cuts=steps).fit(X, y)
    X = case.tree_and_rows()[1]
    if case.settings["task"] != "words" and len(set(tree.explain(X).values)) > 1:
        tree, module = tree.with_bands(2), {}
        exec(tree.to_python(), module)
        assert list(map(module["band"], X.to_dicts())) == tree.predict_band(X).tolist()
        assert ' AS "band"' in tree.to_sql("rows", verify=X)
        assert "band" in [output.name for output in tree.to_onnx().graph.output]
    for export in EXPORTS.values():
        assert export(tree, X)
