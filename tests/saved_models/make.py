"""Writes the models of the present format: ``python tests/saved_models/make.py``.

Run it only for a format that has not been released.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import secateur
from secateur.cli.main import main
from secateur.saved.format import VERSION


def write_models():
    folder = Path(__file__).parent / f"format_{VERSION}"
    folder.mkdir(exist_ok=True)
    rng, n_rows = np.random.default_rng(0), 120
    kind, pay = rng.integers(3, size=n_rows), rng.choice([-999, 300, 1200, 5000], n_rows)
    X = pd.DataFrame(
        {
            "home": np.array(["Rent", "Own", " rent"])[kind],
            "pay": pay,
            "opened": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(rng.integers(400, size=n_rows), "D"),
        }
    )
    signal = 4 * (kind == 1) + 2 * (pay == 300) + (X.opened > "2024-07-01") + rng.random(n_rows)
    X.to_csv(folder / "rows.csv", index=False)

    written = X.assign(
        pay=X.pay.map("{:,}".format), opened=X.opened.dt.strftime("%d/%m/%Y"), y=signal
    )
    written.to_csv(folder / "written.csv", index=False)
    line = f"fit {folder}/written.csv --target y --blank -999 --cv 3 --out {folder}/regressor.json"
    assert main(line.split()) == 0
    (folder / "written.csv").unlink()

    options = {"cv": 3, "missing_values": {"pay": [-999]}}
    classifier = secateur.TreeClassifier(missing="surrogate", **options)
    rates = secateur.TreeRegressor(criterion="poisson", **options)
    trees = {
        "threshold": secateur.choose_threshold(classifier, X, signal > 5, min_sensitivity=0.5),
        "classifier": classifier.fit(X, np.where(signal > 3, "high", "low")),
        "regressor": secateur.load(folder / "regressor.json"),
        "rate": rates.fit(X, signal.round(), exposure=1 + rng.random(n_rows)),
        "survival": secateur.SurvivalTree(**options).fit(X, np.c_[(9 - signal).round(), kind < 9]),
    }
    expected = {}
    for name, tree in trees.items():
        tree.save(folder / f"{name}.json")
        expected[name] = {
            "predictions": tree.predict(X).tolist(),
            "cv_loss": tree.path_.cv_loss.tolist(),
            "n_leaves": tree.n_leaves_,
        }
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    write_models()
