"""What tests in every folder share: the checkout's root, and its example of credit data."""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[2]


def credit():
    table = pd.read_csv(ROOT / "examples/credit_data.csv")
    return table.drop(columns="Status"), table["Status"]
