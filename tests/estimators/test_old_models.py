"""Models saved in every format version still open, and predict as they did. Never rewrite them."""

import json

import pandas as pd
import pytest
from helpers.shared import ROOT

from secateur import load
from secateur.saved.format import VERSION

FOLDER = ROOT / "tests/saved_models"


@pytest.mark.parametrize("version", range(1, VERSION + 1))
@pytest.mark.parametrize("kind", ["classifier", "threshold", "regressor", "rate", "survival"])
def test_an_old_model(version, kind):
    folder = FOLDER / f"format_{version}"
    tree, X = (
        load(folder / f"{kind}.json"),
        pd.read_csv(folder / "rows.csv", parse_dates=["opened"]),
    )
    expected = json.loads((folder / "expected.json").read_text())[kind]
    assert tree.predict(X).tolist() == expected["predictions"]
    assert tree.path_.cv_loss.tolist() == expected["cv_loss"]
    assert len(tree.to_rules()) == expected["n_leaves"]
