"""Whole processes: start-up, compilation, memory, and the command line."""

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
alpha = "cv" if sys.argv[3] == "the whole job" else None
tree = secateur.TreeRegressor(n_jobs=2, alpha=alpha)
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
    """Whole processes, in seconds"""
    python = [sys.executable, "-c"]
    with tempfile.TemporaryDirectory() as empty:
        first = seconds_of(*python, SMALL_FIT, runs=1, NUMBA_CACHE_DIR=empty)
    credit = [*SECATEUR, "fit", ROOT / "examples/credit_data.csv", "--target", "Status"]
    for what, seconds in {
        "the first fit ever, compiling": first,
        "a later fit of three rows": seconds_of(*python, SMALL_FIT),
        "its imports alone": seconds_of(*python, "import secateur; secateur.TreeRegressor"),
        "`secateur --help`": seconds_of(*SECATEUR, "--help"),
        "`secateur fit` on the credit table": seconds_of(*credit),
        "`import pandas, sklearn.tree`": seconds_of(*python, "import pandas, sklearn.tree"),
    }.items():
        yield {"what": what, "seconds": f"{seconds:.2f}"}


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
    for what in ("one tree", "the whole job"):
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
