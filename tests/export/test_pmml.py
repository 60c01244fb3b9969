"""PMML, run by a real evaluator, equals predict on every row."""

import datetime as dt
import json
import shutil
from functools import partial

import pandas as pd
import polars as pl
import pypmml
import pytest
from helpers.awkward import awkward_cases, awkward_tree, deep_chain
from helpers.shared import credit
from helpers.small_tables import examples
from hypothesis import given

from secateur import TreeClassifier, TreeRegressor
from secateur.predictor import Predictor

pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="needs Java"),
    pytest.mark.filterwarnings("ignore::ResourceWarning"),  # of pypmml's own socket
]


@pytest.fixture(scope="module", autouse=True)
def stop_java():
    yield
    pypmml.Model.close()


def scored(tree, columns):
    request = {"columns": [*columns], "data": [*zip(*columns.values(), strict=True)]}
    answer = json.loads(pypmml.Model.fromString(tree.to_pmml()).predict(json.dumps(request)))
    return dict(zip(answer["columns"], map(list, zip(*answer["data"], strict=True)), strict=True))


@examples(60)
@given(case=awkward_cases())
def test_pmml(case):
    tree, X = case.tree_and_rows()
    as_given = (pl.String, pl.Boolean)
    outputs = scored(
        tree,
        {x.name: (x if x.dtype in as_given else x.to_physical().cast(float)).to_list() for x in X},
    )
    assert [*map(int, outputs["leaf"])] == tree.apply(X).tolist()
    if not isinstance(tree, TreeClassifier):
        assert outputs["prediction"] == tree.predict(X).tolist()
        return
    assert [x.lower() for x in outputs["prediction"]] == [str(x).lower() for x in tree.predict(X)]
    for label, chances in zip(tree.classes_, tree.predict_proba(X).T, strict=True):
        assert outputs[f"probability_{label}"] == chances.tolist()


@pytest.mark.parametrize("seed", range(6))
def test_verify_passes_a_true_export_and_fails_a_false_one(seed, monkeypatch):
    tree, X = awkward_tree(seed)
    tree.to_pmml(verify=X)
    leaves = Predictor.leaves
    monkeypatch.setattr(Predictor, "leaves", lambda *arguments: leaves(*arguments)[::-1])
    with pytest.raises(RuntimeError, match="disagrees with predict on"):
        tree.to_pmml(verify=X)


def test_codes_spellings_costs_and_bands():
    X, y = credit()
    codes = {"Assets": [0], "Job": ["others"]}
    tree = TreeClassifier(costs={("bad", "good"): 4}, missing_values=codes, alpha=0, max_leaves=40)
    tree = tree.fit(X, y).with_bands(4)
    raw = X.assign(Home=" " + X.Home.str.upper(), Job=X.Job.fillna("N/A"))
    outputs = scored(tree, raw.astype(object).where(raw.notna(), None).to_dict("list"))
    assert outputs["prediction"] == tree.predict(X).tolist()
    assert outputs["band"] == tree.predict_band(X).tolist()


@pytest.mark.parametrize("kind", [dt.date, partial(dt.datetime, hour=6)])
def test_a_date_that_means_blank(kind):
    days = [kind(2020, 1, 1), kind(2020, 1, 9), kind(1900, 1, 1), None]
    X = pl.DataFrame({"opened": days})
    tree = TreeRegressor(alpha=0, missing_values=["1900-01-01"]).fit(X, [0, 1, 9, 9])
    assert scored(tree, {"opened": X["opened"].to_physical().cast(float).to_list()})[
        "prediction"
    ] == [
        0,
        1,
        9,
        9,
    ]


def test_a_chain_5000_deep_and_a_root():
    tree, X = deep_chain()
    assert tree.to_pmml(verify=X[::37])
    assert tree.prune(leaves=1).to_pmml(verify=X[:2])


def test_text_that_xml_cannot_hold_is_refused():
    with pytest.raises(ValueError, match="XML cannot hold"):
        TreeClassifier(alpha=0).fit(pd.DataFrame({"a\x1b": [1, 2]}), [0, 1]).to_pmml()
