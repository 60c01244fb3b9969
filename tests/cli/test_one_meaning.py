"""A row of a messy file reaches the same leaf in the shell, in Python and in every export."""

import csv
import datetime as dt
import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from helpers.engines import ENGINES, TABLE, engine
from helpers.small_tables import EFFORT

from secateur import load
from secateur.cli.main import main

N_ROWS = 150
SWAP_MARKS = str.maketrans(",.", ".,")


def messy_file(seed):
    """Writes t.csv, and gives its separator, the flags that it needs, and each row's true kind."""
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    separator = one_of(",", ",", ";", "\t")
    is_european = separator == ";" and rng.random() < 0.8
    figure = one_of("{:.2f}", "{:,.2f}", "${:,.2f}", " {:.2f} ", "{:,.0f}", "{:.1f}%")
    day = one_of("%Y-%m-%d", "%d/%m/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%d-%b-%Y", "%B %-d, %Y")
    month, time = one_of("%Y-%m", "%b-%Y", "%m/%Y"), one_of("%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %-H:%M")
    truths = one_of(("FALSE", "TRUE"), ("no", "yes"), ("false", "true"), ("N", "Y"), ("0", "1"))
    codes = one_of(("02139", "10001", "94110"), ("1", "2", "3+"), ("None", "Low", "High"))
    code = one_of(None, "-999", "99999", "n.k.")
    blanks = ["", one_of("", "NA", "?", "null", " ")] + [code] * bool(code)

    def number(kind):
        text = figure.format(kind)
        return text.translate(SWAP_MARKS) if is_european else text

    def level(kind):
        name = ["Rent", "Own outright", "Zürich"][kind]
        return one_of(name, name, name.upper(), name.lower(), f" {name}", f"{name}   ", f"{name}.")

    writers = {
        "amount": lambda kind: number([12.5, 999.0, 1200.25, 25_000][kind + rng.integers(2)]),
        "home": level,
        "vip": lambda kind: truths[kind % 2],
        "zip": codes.__getitem__,
        "opened": lambda kind: (
            dt.date(1968, 1, 1) + dt.timedelta(4000 * kind + int(rng.integers(99)))
        ).strftime(day),
        "month": lambda kind: dt.date(2023 + kind // 2, [9, 12, 2][kind], 1).strftime(month),
        "seen": lambda kind: dt.datetime(2024, 3, 14, 5 * kind + 1, 30).strftime(time),
    }
    names = list(rng.choice(list(writers), 4, replace=False))
    kinds = rng.integers(3, size=(N_ROWS, len(names)))
    kinds[rng.random(kinds.shape) < 0.12] = -1
    with open("t.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator="\n")
        writer.writerow(["n", *names, "y"])
        for n, row in enumerate(kinds.tolist()):
            cells = [
                one_of(*blanks) if k < 0 else writers[name](k)
                for name, k in zip(names, row, strict=True)
            ]
            writer.writerow([n, *cells, sum((k % 4) * 4**at for at, k in enumerate(row))])
    flags = f" --blank={code} --blank NA --blank ? --blank null" * bool(code)
    flags += " --categorical zip" * ("zip" in names)
    flags += f" --decimal {',' if is_european else '.'}" * (figure == "{:,.0f}")
    return separator, flags, names, kinds


def fitted(secateur, seed):
    separator, flags, names, kinds = messy_file(seed)
    options = "--alpha 0 --max-leaves 24 --min-samples-leaf 1"
    secateur(f"fit t.csv --target y --exclude n {options} --out t.json {flags}")
    tree = load("t.json")
    assert tree._model.n_missing.tolist() == (kinds < 0).sum(axis=0).tolist()
    leaves = pd.read_csv(io.StringIO(secateur("predict t.json t.csv --leaf").out)).leaf
    model = tree._model
    assert np.bincount(leaves)[model.leaves].tolist() == model.tree.count[model.leaves].tolist()
    return tree, leaves.tolist(), separator, names


@pytest.mark.parametrize("seed", range(40 * EFFORT))
def test_python_and_its_exports(secateur, seed):
    tree, leaves, separator, names = fitted(secateur, seed)
    marks = {}
    if (
        "amount" in names
        and tree._model.schema.columns[names.index("amount")].notation.decimal == ","
    ):
        marks = {"decimal": ",", "thousands": ".", "dtype": dict.fromkeys(["opened"], str)}
    as_text = pl.read_csv("t.csv", separator=separator, infer_schema=False)
    frames = [
        as_text,
        pd.read_csv("t.csv", sep=separator, keep_default_na=False, **marks),
        pl.read_csv(
            "t.csv", separator=separator, infer_schema_length=None, decimal_comma=bool(marks)
        ),
    ]
    for frame in frames:
        assert tree.apply(frame).tolist() == leaves
    as_pandas_reads_it = pd.read_csv("t.csv", sep=separator, **marks)
    try:
        found = tree.apply(as_pandas_reads_it).tolist()
    except ValueError as refusal:
        found = str(refusal)
    assert found == leaves or "'zip' has NaN and no 'None'" in found

    secateur("export t.json --verify t.csv --out t.onnx")
    module = {}
    exec(secateur("export t.json --verify t.csv --format python").out, module)
    assert [*map(module["leaf"], as_text.to_dicts())] == leaves


@pytest.mark.parametrize("name", ENGINES)
def test_each_database_loaded_by_its_own_importer(secateur, capsys, name):
    database, seeds = engine(name), range(1000, 1000 + (6 if name == "spark" else 20) * EFFORT)
    n_refused = 0
    for seed in seeds:
        _, leaves, separator, names = fitted(secateur, seed)
        words = (
            f"export t.json --dialect {name} --table {TABLE} --output leaf --verify t.csv".split()
        )
        database.load_file(Path("t.csv").rename(f"{seed}.csv").resolve(), separator)
        Path("t.csv").write_bytes(Path(f"{seed}.csv").read_bytes())
        code = main(words + ["--connection", database.url] * bool(database.url))
        query, message = capsys.readouterr()
        if code:
            assert any(f"column {own!r}" in message for own in names), message
            n_refused += 1
        else:
            assert [row[0] for row in database.last_columns(query, 1)] == leaves, seed
    assert n_refused <= 0.1 * len(seeds)
