import json
from pathlib import Path

import pytest
from helpers.shared import ROOT

from secateur import load
from secateur.cli.main import main

CREDIT = f"{ROOT / 'examples/credit_data.csv'}"
FIT = f"fit '{CREDIT}' --target Status"


def test_shown_splits_go_back_in_and_are_known_for_learned(secateur, capsys):
    secateur(f"{FIT} --round-cuts income=10,Amount=100 --max-leaves 9 --out a.json")
    Path("splits.json").write_text(secateur("show a.json --splits").out, "utf-8")
    assert "optimistic" in secateur(f"{FIT} --start splits.json --no-grow --out b.json").out
    assert (
        secateur(f"predict a.json '{CREDIT}' --probabilities").out
        == secateur(f"predict b.json '{CREDIT}' --probabilities").out
    )
    assert main(["evaluate", CREDIT, "--target", "Status", "--start", "splits.json"]) == 1
    assert "would be optimistic" in capsys.readouterr().err
    secateur(f"{FIT} --start a.json", fails="show MODEL --splits")
    secateur(f"{FIT} --start splits.json --out splits.json", fails="is an input")


def test_candidates_include_a_column_whose_levels_the_model_dropped(secateur):
    secateur(f"{FIT} --max-depth 1 --out a.json")
    listed = json.loads(secateur(f"candidates a.json '{CREDIT}' --json").out)
    assert listed[0]["split"]["column"] == load("a.json").splits_.column
    assert "partime" in next(x["condition"] for x in listed if x["split"]["column"] == "Job")


def test_predict_gives_the_band(secateur):
    secateur(f"{FIT} --out a.json")
    secateur("bands a.json 4 --out b.json")
    rows = json.loads(secateur(f"predict b.json '{CREDIT}' --json").out)
    assert {row["band"] for row in rows} == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"column": "Age",\n "at": 30,}', "line 2"),
        (
            '{"column": "Age", "left": {"column": "Time", "att": 3}}',
            "start.left has the unknown key 'att'",
        ),
        ('{"column": "Age", "right": [1]}', "start.right must be"),
        (
            '{"column": "Age", "right": {"column": ["Time"]}}',
            "start.right names the unknown column",
        ),
        ('{"column": "Job", "levels": [["fixed"]]}', "unknown level"),
        ('{"column": "Age", "missing": ["left"]}', "has missing="),
        ("[" * 5000, "Cannot start from"),
    ],
    ids=range(7),
)
def test_a_malformed_start_is_refused_with_its_place(secateur, content, message):
    Path("start.json").write_text(content, "utf-8")
    secateur(f"{FIT} --start start.json", fails=message)
