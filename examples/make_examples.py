"""Write the made-up example tables, and the pictures that the docs show."""

from pathlib import Path

import numpy as np
import pandas as pd

import secateur

HERE = Path(__file__).parent


def trial(rng, n_rows=900):
    stage, marker = rng.choice(["I", "II", "III"], n_rows), rng.lognormal(1.5, 0.6, n_rows).round(1)
    hazard = np.where(stage == "III", np.where(marker > 5, 0.09, 0.035), 0.012)
    relapse, last_seen = rng.exponential(1 / hazard), rng.uniform(12, 72, n_rows)
    return pd.DataFrame(
        {
            "patient": [f"P{row:04}" for row in range(n_rows)],
            "age": rng.integers(35, 85, n_rows),
            "stage": stage,
            "marker": np.where(rng.random(n_rows) < 0.08, np.nan, marker),
            "months": np.minimum(relapse, last_seen).round(1),
            "relapsed": np.where(relapse <= last_seen, "yes", "no"),
        }
    )


def policies(rng, n_rows=8000):
    age, power = rng.integers(18, 80, n_rows), rng.integers(40, 200, n_rows)
    area = rng.choice(["city", "suburb", "town", "rural"], n_rows)
    years = rng.uniform(0.1, 3, n_rows).round(2)
    rate = 0.07 * np.where(age < 26, np.where(power > 110, 6, 2.5), np.where(area == "city", 2, 1))
    return pd.DataFrame(
        {
            "policy": [f"{row:05}" for row in range(n_rows)],
            "driver_age": age,
            "power": power,
            "area": area,
            "years": years,
            "claims": rng.poisson(rate * years),
        }
    )


def main():
    for make in (trial, policies):
        make(np.random.default_rng(0)).to_csv(HERE / f"{make.__name__}.csv", index=False)
    credit = pd.read_csv(HERE / "credit_data.csv")
    tree = secateur.TreeClassifier().fit(credit.drop(columns="Status"), credit["Status"])
    tree.plot().savefig(HERE.parent / "docs/images/tree.png", dpi=120)
    tree.path_.plot().savefig(HERE.parent / "docs/images/path.png", dpi=120)


if __name__ == "__main__":
    main()
