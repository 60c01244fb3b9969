"""The public reference files, which live beside the checkout and are not part of it."""

import functools
import json
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the folder ../shared")


@functools.cache
def reference_table(name):
    """The features and the target's columns, with each category's levels in R's order."""
    facts = json.loads((SHARED / "reference/datasets.json").read_text())[name]
    categorical = facts["categorical"] or {}
    table = pd.read_csv(
        SHARED / "reference" / facts["file"],
        keep_default_na=False,
        na_values=[""],
        dtype=dict.fromkeys(categorical, str),
    )
    for column, kind in categorical.items():
        table[column] = pd.Categorical(table[column], kind["levels"], kind["ordered"])
    return table[facts["features"]], table[facts["target"]]


def credit():
    table = pd.read_csv(ROOT / "examples/credit_data.csv")
    return table.drop(columns="Status"), table["Status"]
