"""Whole processes: start-up, compilation, memory, and the command line."""

import compileall
import importlib.resources
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from benchmarks.contenders import FEWEST_RUNS
from benchmarks.workloads import DEFAULT_LEAF, Workload, make_data

ROOT = Path(__file__).parents[1]
SECATEUR = [sys.executable, "-m", "secateur"]
SMALL_FIT = "import secateur; secateur.TreeRegressor().fit([[1], [2], [3]], [1, 2, 4])"
PANDAS_JOB = f"""
import sys, pandas, sklearn.tree
table = pandas.read_csv(sys.argv[1])
tree = sklearn.tree.DecisionTreeRegressor(min_samples_leaf={DEFAULT_LEAF})
tree.fit(table.drop(columns="y"), table.y)
"""
LARGE_JOB = """
import sys, time, numpy as np, secateur
def resident(field):
    return int(next(x for x in open("/proc/self/status") if x.startswith(field)).split()[1]) * 1024
rng = np.random.default_rng(int(sys.argv[2]))
X = rng.standard_normal((int(sys.argv[1]), 20))
y = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(3 * X[:, 3]) + rng.normal(size=len(X))
options = {"one tree": {"alpha": None}, "the job of 16 leaves": {"max_leaves": 16}}
tree = secateur.TreeRegressor(n_jobs=2, **options.get(sys.argv[3], {}))
tree.fit(X[:300], y[:300])
before, started = resident("VmRSS"), time.perf_counter()
tree.fit(X, y)
print(time.perf_counter() - started, (resident("VmHWM") - before) / X.nbytes)
"""


def seconds_of(*command, runs=FEWEST_RUNS, **environment):
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
        times.append(time.perf_counter() - started)
    return min(times)


def start_up(seed):
    """Whole processes: seconds, and over those of `import pandas, sklearn.tree`"""
    python, credit = [sys.executable, "-c"], ROOT / "examples/credit_data.csv"
    compileall.compile_dir(importlib.resources.files("secateur"), quiet=1)  # as pip leaves it
    with tempfile.TemporaryDirectory() as folder:
        model, wide = Path(folder, "tree.json"), Path(folder, "wide.csv")
        fit = [*SECATEUR, "fit", credit, "--target", "Status", "--out", model]
        empty, other = ({"runs": 1, "NUMBA_CACHE_DIR": f"{folder}/{name}"} for name in "ab")
        options = [
            "--cost=bad:good=4",
            "--target=Job",
            "--criterion=entropy",
            "--missing=surrogate",
        ]
        data = make_data(Workload("", 200, 20_000), seed)
        pl.from_pandas(data.X.assign(y=data.y > 0)).write_csv(wide, float_precision=3)
        times = {
            "`secateur fit` on the credit table, the first ever": seconds_of(*fit, **empty),
            "then with costs, several classes, entropy and surrogates": sum(
                seconds_of(*fit, option, **empty) for option in options
            ),
            "`secateur compile`": seconds_of(*SECATEUR, "compile", **other),
            "`fit` on the credit table": seconds_of(*fit, runs=7),
            "`predict` on it": seconds_of(*SECATEUR, "predict", model, credit, runs=7),
            "`show`": seconds_of(*SECATEUR, "show", model, runs=7),
            "`prune`": seconds_of(*SECATEUR, "prune", model, "--leaves", "5", runs=7),
            "`export` as SQL": seconds_of(*SECATEUR, "export", model, runs=7),
            "`fit` on 200 rows of 20,000 columns": seconds_of(*SECATEUR, "fit", wide, "--target=y"),
            "a fit of three rows from Python, with its imports": seconds_of(*python, SMALL_FIT),
        }
    imports = seconds_of(*python, "import pandas, sklearn.tree", runs=7)
    for what, seconds in times.items():
        yield {"what": what, "seconds": f"{seconds:.2f}", "ratio": f"{seconds / imports:.2f}"}


def large_files(seed):
    """The command line on large CSV files of 20 columns"""
    data = make_data(Workload("", 1_000_000), seed)
    with tempfile.TemporaryDirectory() as folder:
        table, model, long = (Path(folder, name) for name in ("t.csv", "t.json", "long.csv"))
        pl.from_pandas(data.X.assign(y=data.y)).write_csv(table, float_precision=6)
        fit = [*SECATEUR, "fit", table, "--target", "y", "--out", model]
        ours, theirs = seconds_of(*fit), seconds_of(sys.executable, "-c", PANDAS_JOB, table)
        yield {"what": "1,000,000 rows read, cross-validated and saved", "figure": f"{ours:.1f} s"}
        yield {
            "what": "pandas and one scikit-learn fit, over that",
            "figure": f"{theirs / ours:.1f}",
        }

        header, rows = table.read_bytes().split(b"\n", 1)
        with long.open("wb") as file:
            file.writelines([header, b"\n", *[rows] * 10])
        # Started from a small process, because a child's peak includes its parent's at the fork.
        spawn = "os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:])"
        peak = f"import os, sys; print(os.wait4({spawn}, 0)[2].ru_maxrss)"
        started = time.perf_counter()
        predict = [*SECATEUR, "predict", model, long, "--out", Path(folder, "scored.csv")]
        megabytes = int(subprocess.check_output([sys.executable, "-c", peak, *predict])) / 1000
        figure = f"{time.perf_counter() - started:.0f} s, {megabytes:,.0f} MB"
        yield {"what": "10,000,000 rows scored", "figure": figure}


def scaling(seed):
    """20 columns, two threads, as the rows grow; a new process each time"""
    for what in ("one tree", "the whole job", "the job of 16 leaves"):
        before = None
        for n_rows, n_runs in ((100_000, 3), (1_000_000, 3), (10_000_000, 2)):
            command = [sys.executable, "-c", LARGE_JOB, str(n_rows), str(seed), what]
            runs = [subprocess.check_output(command).split() for _ in range(n_runs)]
            seconds, memory = min(float(run[0]) for run in runs), max(float(run[1]) for run in runs)
            yield {
                "what": f"{what}, {n_rows:,} rows",
                "seconds": f"{seconds:.3g}",
                "over the row above": f"{seconds / before[0]:.1f}" if before else "",
                "peak memory above the input, over the input": f"{memory:.2f}",
                "that memory, over the row above": f"{10 * memory / before[1]:.1f}"
                if before
                else "",
            }
            before = seconds, memory
