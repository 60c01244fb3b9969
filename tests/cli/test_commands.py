import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from helpers.shared import ROOT, credit
from python_calamine import CalamineWorkbook
from scipy import stats
from sklearn.model_selection import RepeatedStratifiedKFold, TimeSeriesSplit

from secateur import SurvivalTree, TreeClassifier, TreeRegressor, evaluate, load
from secateur.cli.main import build_parser

FIT = "fit credit.csv --target Status"
COMMAND = [sys.executable, "-m", "secateur"]


@pytest.fixture(autouse=True)
def credit_file(secateur):
    shutil.copy(ROOT / "examples/credit_data.csv", "credit.csv")


@pytest.fixture
def tree():
    fitted = TreeClassifier().fit(*credit())
    fitted.save("tree.json")
    return fitted


def as_frame(run):
    return pd.read_csv(io.StringIO(run.out), keep_default_na=False)


def test_fit_prints_what_it_read_the_path_and_the_librarys_tree(secateur, tree):
    out = secateur(FIT).out
    assert "Read 4,454 rows" in out
    assert ["Income", "number", "381"] in [line.split() for line in out.splitlines()]
    assert "← chosen" in out
    assert tree.to_text() in out


def test_json_is_all_that_goes_to_stdout(secateur, tree):
    result = json.loads(secateur(f"{FIT} --json").out)
    assert (result["rows"], result["n_leaves"], result["alpha"]) == (4454, 14, tree.alpha_)
    assert (result["columns"]["Home"], result["columns"]["Age"]) == ("category", "number")
    assert [entry["cv_loss"] for entry in result["path"]] == tree.path_.cv_loss.tolist()


def test_every_parameter_has_a_flag():
    flags = {action.dest for action in build_parser()._actions[-1].choices["fit"]._actions}
    flags |= {"costs", "priors", "categorical_features", "monotonic_cst"}  # under friendlier names
    flags |= {"missing_values"}
    for kind in (TreeClassifier, TreeRegressor, SurvivalTree):
        assert set(kind().get_params()) <= flags


@pytest.mark.parametrize(
    ("flags", "params"),
    [
        ("--cost BAD:good=4 --max-leaves 6", {"costs": {("bad", "good"): 4}, "max_leaves": 6}),
        ("--prior bad=.5 --prior good=.5", {"priors": {"bad": 0.5, "good": 0.5}}),
        ("--increasing income --decreasing Debt,Amount", {"monotonic_cst": {8: 1, 10: -1, 11: -1}}),
        (
            "--missing surrogate --min-samples-leaf .05",
            {"missing": "surrogate", "min_samples_leaf": 0.05},
        ),
        (
            "--cv 3 --repeats 2",
            {"cv": RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=0)},
        ),
    ],
)
def test_flags_reach_the_estimator(secateur, flags, params):
    assert TreeClassifier(**params).fit(*credit()).to_text() in secateur(f"{FIT} {flags}").out


def test_columns_play_their_parts(secateur):
    table = pd.read_csv("credit.csv")
    X = table.drop(columns=["Seniority", "Time", "Age", "Job", "Price"])
    rates = TreeRegressor(criterion="poisson")
    rates.fit(X, table.Seniority, table.Age, exposure=table.Time, groups=table.Price.astype(str))
    flags = "--target Seniority --exposure Time --weight Age --group Price --exclude Job"
    assert rates.to_text() in secateur(f"fit credit.csv {flags}").out

    y = pd.DataFrame({"Age": table.Age, "event": table.Records == "yes"})
    survival = SurvivalTree().fit(table.drop(columns=["Age", "Records"]), y)
    assert (
        survival.to_text()
        in secateur("fit credit.csv --target Age --event Records --out s.json").out
    )
    found = as_frame(secateur("predict s.json credit.csv --at 40")).survival_40
    np.testing.assert_allclose(found, survival.predict_survival_function(table, [40])[:, 0])

    table = table.sort_values("Age", kind="stable")
    timed = TreeClassifier(cv=TimeSeriesSplit(4)).fit(
        table.drop(columns=["Age", "Status"]), table.Status
    )
    assert timed.to_text() in secateur(f"{FIT} --time-order Age --cv 4").out


@pytest.mark.parametrize(
    ("y", "statement"),
    [("0 1 1", "classification, because it holds only 0 and 1"), ("0 1 2", "regression")],
)
def test_the_task_is_stated_and_rows_with_no_target_are_counted(secateur, y, statement):
    Path("t.csv").write_text("x,y\n9,\n8,NA\n" + "".join(f"1,{value}\n" for value in y.split()))
    out = secateur("fit t.csv --target y").out
    assert statement in out
    assert "Left out 2 rows with no y" in out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit credit.csv --target Stats", "Did you mean 'Status'?"),
        (f"{FIT} --exclude Incom", "Did you mean 'Income'?"),
        (f"{FIT} --weight Income", "line 31, column 'Income': '' is blank"),
        (f"{FIT} --cost bda:good=3", "unknown label 'bda'"),
        (f"{FIT} --cost bad=3", "must look like bad:good=5"),
        (f"{FIT} --task regression", "must hold numbers"),
        (f"{FIT} --cost bad:good=3 --exposure Time", "Keep one"),
        (f"{FIT} --rule best", "invalid choice"),
        (f"{FIT} --plot tree.bmp", ".png, .svg or .pdf"),
        (f"{FIT} --out ./credit.csv", "is an input"),
        (f"{FIT} --out nowhere/tree.json", "folder that exists"),
        ("fit absent.csv --target y", "absent.csv: No such file"),
        ("predict tree.json credit.csv --out tree.json", "is an input"),
        ("predict credit.csv tree.json", "not a whole Secateur model"),
        ("prune tree.json --nodes 999", "not in the tree"),
        ("show tree.json --survival --plot s.png", "no picture"),
        ("explain tree.json credit.csv --row 9999", "from 1 to 4454"),
        ("steps credit.csv", "neither a model nor"),
    ],
)
def test_mistakes_get_one_line(secateur, tree, line, message):
    secateur(line, fails=message)


def test_predict_goes_by_the_models_schema(secateur):
    Path("train.csv").write_text("code,size,y\n007,1,a\n7,1,b\nX1,1,b\nX1,5,c\n")
    secateur("fit train.csv --target y --alpha 0 --categorical code --out codes.json")
    Path("new.csv").write_text("id,SIZE,Code\n0042,,007\n0043,,7\n0044,,8\n")
    run = secateur("predict codes.json new.csv --keep id")
    assert run.out == "id,prediction\n0042,a\n0043,b\n0044,b\n"
    assert "Code: 1 row with an unseen level, such as '8'" in run.err
    Path("new.csv").write_text("size,code\n")
    assert secateur("predict codes.json new.csv").out == "prediction\n"
    assert secateur("predict codes.json new.csv --json").out == "[]\n"


def test_predict_and_explain_equal_the_library(secateur, tree):
    X, _ = credit()
    scored = as_frame(secateur("predict tree.json credit.csv --probabilities --leaf"))
    assert (scored.prediction == tree.predict(X)).all()
    assert (scored.leaf == tree.apply(X)).all()
    np.testing.assert_allclose(scored.filter(like="probability"), tree.predict_proba(X))
    reasons = as_frame(secateur("explain tree.json credit.csv")).reason_1
    assert (reasons == tree.explain(X).to_frame().reason_1).all()
    assert "Income is blank" in secateur("explain tree.json credit.csv --row 30").out
    rows = json.loads(secateur("predict tree.json credit.csv --json").out)
    assert [row["prediction"] for row in rows] == tree.predict(X).tolist()


def test_text_never_becomes_a_formula(secateur):
    Path("t.csv").write_text('=id,x,y\n"=1+1, ""q""",1,@SUM(A1)\n-5,2,+cmd\n')
    secateur("fit t.csv --target y --alpha 0 --exclude =id --out t.json")
    assert secateur("predict t.json t.csv --keep =id").out.splitlines() == [
        "'=id,prediction",
        '"\'=1+1, ""q""",\'@SUM(A1)',
        "-5,'+cmd",
    ]
    for name in ("out.xlsx", "out.parquet"):
        secateur(f"predict t.json t.csv --keep =id --out {name}")
    rows = (
        CalamineWorkbook.from_path("out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert rows == [["=id", "prediction"], ['=1+1, "q"', "@SUM(A1)"], ["-5", "+cmd"]]
    assert pyarrow.parquet.read_table("out.parquet")["prediction"].to_pylist() == [
        "@SUM(A1)",
        "+cmd",
    ]


def test_a_failure_midway_leaves_the_old_output_whole(secateur, tree):
    header, *rows = Path("credit.csv").read_text().splitlines(True)
    Path("long.csv").write_text("".join([header, *rows * 25, rows[0].replace(",9,", ",x9,")]))
    Path("out.csv").write_text("the old result")
    secateur("predict tree.json long.csv --out out.csv", fails="line 111352, column 'Seniority'")
    assert Path("out.csv").read_text() == "the old result"
    assert not list(Path().glob(".*"))


def test_the_commands_on_a_saved_tree(secateur, tree):
    assert secateur("show tree.json").out.strip() == tree.to_text()
    assert secateur("show tree.json --rules").out.strip() == str(tree.to_rules())
    assert len(as_frame(secateur("show tree.json --nodes"))) == 27
    assert len(secateur("show tree.json --path").out.splitlines()) == len(tree.path_) + 2
    assert secateur("show tree.json --importance").out.split()[3] == "Records"
    secateur("prune tree.json --leaves 4 --out small.json")
    assert load("small.json").to_text() == tree.prune(leaves=4).to_text()
    assert secateur("steps tree.json --scale sum").out.strip() == str(tree.path_.steps("sum"))
    run = secateur("export tree.json --dialect sqlite --table t --verify credit.csv")
    assert run.out.strip() == tree.to_sql("t", dialect="sqlite")
    assert "all 4,454 rows" in run.err
    for line, start in {
        "export tree.json --verify credit.csv --out a.py": b'"""A decision tree',
        "export tree.json --verify credit.csv --out a.onnx": b"\x08",
        "export tree.json --out a.dot": b"digraph",
        "report tree.json --out a.html": b"<!doctype",
        "show tree.json --plot a.png": b"\x89PNG",
        "show tree.json --path --plot a.pdf": b"%PDF",
        "show tree.json --importance --plot a.svg": b"<?xml",
    }.items():
        secateur(line)
        assert Path(line.split()[-1]).read_bytes().startswith(start)


def test_steps_of_a_hand_built_tree(secateur):
    Path("t.json").write_text('{"risk": 9, "name": "top", "children": [{"risk": 2}, {"risk": 3}]}')
    assert "At alpha 4, collapse top: 1 leaf, risk 9." in secateur("steps t.json").out
    assert json.loads(secateur("steps t.json --json").out)["steps"][0]["links"][0]["g"] == 4


def test_a_saved_tree_is_judged_on_other_rows(secateur):
    X, y = credit()
    table = X.assign(Status=y)
    table[:3000].to_csv("2023.csv", index=False)
    table[3000:].to_csv("2024.csv", index=False)
    secateur("fit 2023.csv --target Status --cost bad:good=4 --out new.json")
    secateur("fit 2023.csv --target Status --exclude Income,Job --out old.json")
    outputs = "--out rows.csv --report r.html --plot curves.png --json"
    printed = json.loads(
        secateur(f"evaluate 2024.csv --model new.json --against old.json {outputs}").out
    )
    result = evaluate(load("new.json"), X[3000:], y[3000:], cv="prefit", against=load("old.json"))
    assert printed["metrics"] == pytest.approx(result.metrics)
    assert printed["against"]["differences"]["loss"] == list(result.against.differences["loss"])
    assert pd.read_csv("rows.csv").is_changed.tolist() == result.against.is_changed.tolist()
    page = Path("r.html").read_text()
    assert all(x in page for x in ("2023.csv", "test rows of 2024.csv", "Who changes sides"))
    for words, message in {
        "--model new.json --max-leaves 3": "--max-leaves has no use",
        "--target Status --against old.json": "needs --model",
        "": "needs --target",
    }.items():
        secateur(f"evaluate 2024.csv {words}", fails=message)


def test_a_stump_comes_with_advice_to_try_guidance(secateur):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(200), "z": rng.random(200)})
    table.assign(y=(table.x > 0.5) + rng.normal(0, 0.3, 200)).to_csv("step.csv", index=False)
    assert "--search guided" in secateur("fit step.csv --target y").out
    guided = secateur("fit step.csv --target y --search guided --cv 2 --max-leaves 2").out
    assert "Guided: " in guided
    assert "--search guided" not in guided


def test_a_bare_root_and_an_unpredicted_class_come_with_advice(secateur):
    rng = np.random.default_rng(0)
    x = rng.random(3000)
    pd.DataFrame({"x": x, "y": rng.random(3000) < 0.2 * (x > 0.5)}).to_csv("rare.csv", index=False)
    assert "try --risk impurity" in secateur("fit rare.csv --target y --risk error").out
    advice = secateur("fit rare.csv --target y").out.splitlines()[-1]
    assert advice.startswith("No leaf predicts True")
    flag = advice.split("as in ")[1].split(". ")[0]
    assert "→ True" in secateur(f"fit rare.csv --target y {flag} --risk impurity").out


def test_pipes_in_and_out(tree):
    content = Path("credit.csv").read_bytes()
    header, rows = content.split(b"\n", 1)
    process = subprocess.Popen(
        [*COMMAND, "predict", "tree.json", "-", "--probabilities"],
        **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
    )
    with process:
        process.stdin.write(header + b"\n" + rows * 40)
        process.stdin.close()
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_narrow_terminal_gets_lines_that_fit_and_no_colour():
    reader, terminal = os.openpty()
    environment = os.environ | {"COLUMNS": "60", "NO_COLOR": "1"}
    with subprocess.Popen([*COMMAND, *FIT.split()], stdout=terminal, env=environment):
        shown = b""
        while b"[20]" not in shown:
            shown += os.read(reader, 1 << 16)
    os.close(reader)
    os.close(terminal)
    assert max(map(len, shown.decode(errors="ignore").splitlines())) <= 60
    assert b"\x1b" not in shown


def test_help_has_examples_and_loads_no_heavy_library():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"],
        capture_output=True,
        text=True,
    )
    assert "secateur fit credit.csv" in run.stdout
    assert "numpy" not in run.stderr


def test_the_commands_that_judge_a_tree(secateur, tree):
    X, y = credit()
    expected = evaluate(TreeClassifier(cv=3), X, y, cv=3)
    line = "credit.csv --target Status --cv 3"
    run = secateur(
        f"evaluate {line} --outer-folds 3 --resamples 3 --out oof.csv --report r.html --json"
    )
    result = json.loads(run.out)
    assert (result["loss"], result["baseline_loss"]) == (expected.loss, expected.baseline_loss)
    assert (pd.read_csv("oof.csv").prediction == expected.predictions).all()
    assert "Held-out loss" in Path("r.html").read_text()
    resampled = json.loads(secateur(f"stability {line} --resamples 3 --plot s.png --json").out)
    assert resampled == result["stability"]

    pd.read_csv("credit.csv")[:500].assign(Status=y.str.upper()).to_csv("later.csv", index=False)
    assert (
        str(evaluate(TreeClassifier(cv=3), X, y, test=(X[:500], y[:500])))
        in secateur(f"evaluate {line} --test later.csv").out
    )
    assert (
        str(tree.refit_leaves(X[:500], y[:500]).leaf_intervals())
        in secateur("refit tree.json later.csv").out
    )
    assert "Optimistic" in secateur("show tree.json --intervals").out
    assert "Every row is flagged bad" in secateur(f"fit {line} --min-sensitivity 0.999").out


@pytest.mark.parametrize("spelling", [str, lambda truth: str(truth).upper()])
def test_truth_values_in_a_file_are_booleans_everywhere(secateur, spelling):
    table = pd.DataFrame({"vip": [True, False] * 9, "y": ["yes", "no"] * 9})
    table.assign(vip=table.vip.map(spelling)).to_csv("t.csv", index=False)
    secateur("fit t.csv --target y --out t.json")
    assert (load("t.json").predict(table) == table.y).all()
    assert (as_frame(secateur("predict t.json t.csv")).prediction == table.y).all()
    query = secateur("export t.json --verify t.csv").out
    assert (duckdb.sql(f"SELECT {query} AS said FROM 't.csv'").df().said == table.y).all()


def test_verify_passes_spellings_that_the_export_reads_and_names_any_other(secateur):
    Path("t.csv").write_text("plan,y\n" + "Gold,a\nGold.,a\nBasic,b\nBasic,b\nBasic,b\n" * 5)
    secateur("fit t.csv --target y --out t.json")
    Path("new.csv").write_text("plan,y\n GOLD,a\ngold.,a\n")
    secateur("export t.json --verify new.csv")
    Path("new.csv").write_text("plan,y\nGold,a\n\uff27old,a\n", "utf-8")
    secateur("export t.json --verify new.csv", fails="column 'plan' (row 2")


def test_a_file_of_one_column_keeps_its_blanks_and_decimal_commas(secateur):
    TreeRegressor(alpha=0).fit(pd.DataFrame({"v": [0.5, 2.5, np.nan]}), [10, 20, 30]).save("v.json")
    Path("t.csv").write_text("v\n1,4\n\n1,6\n\n")
    assert secateur("predict v.json t.csv").out.split() == ["prediction", "10", "30", "20"]


def test_refit_with_groups_gives_the_interval_of_the_groups_means(secateur):
    rng = np.random.default_rng(0)
    means = rng.normal(size=30)
    table = pd.DataFrame({"x": 1, "shop": np.arange(600) // 20})
    table.assign(sales=means[table.shop] + np.tile([-1, 1], 300)).to_csv("a.csv", index=False)
    secateur("fit a.csv --target sales --group shop --out tree.json")
    (leaf,) = json.loads(secateur("refit tree.json a.csv --group shop --json").out)["leaves"]
    expected = stats.ttest_1samp(means, 0).confidence_interval()
    assert (leaf["low"], leaf["high"]) == pytest.approx(expected)
