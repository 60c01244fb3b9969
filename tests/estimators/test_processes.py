"""Interrupts, threads, forks and first runs."""

import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers.shared import credit

import secateur
from secateur import TreeClassifier

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and fork")
SMALL_FIT = """
import secateur
print(secateur.TreeRegressor(alpha=1).fit([[1], [2], [3]], [1, 2, 9]).predict([[0], [5]]))
"""


def python(code, **options):
    return subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, text=True, **options
    )


@posix_only
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_a_fit_that_would_take_hours(n_jobs):
    code = f"""
import signal, numpy as np, secateur
from secateur.engine.workers import on_progress
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.arange(2e6)[:, None].repeat(2, axis=1)
try:
    with on_progress(lambda share: share and print("growing", flush=True)):
        secateur.TreeClassifier(n_jobs={n_jobs}, alpha=None, min_samples_leaf=1).fit(X, X[:, 0] % 2)
except KeyboardInterrupt:
    print("stopped")
"""
    check_ctrl_c_ends(code)


@posix_only
@pytest.mark.parametrize("n_jobs", [2, 6])
def test_ctrl_c_ends_folds_that_grow_on_pairs_of_threads(n_jobs):
    code = f"""
import signal, numpy as np, secateur
from secateur.engine import workers
signal.signal(signal.SIGINT, signal.default_int_handler)
workers.CELLS_FOR_PAIRS = 0
X = np.random.default_rng(0).random((100_000, 10))
try:
    with workers.on_progress(lambda share: share > 0.001 and print("growing", flush=True)):
        secateur.TreeRegressor(n_jobs={n_jobs}, cv=5000).fit(X[:, 1:], X[:, 0])
except KeyboardInterrupt:
    print("stopped")
"""
    check_ctrl_c_ends(code)


def check_ctrl_c_ends(code):
    with python(code) as process:
        assert process.stdout.readline().startswith("growing")
        process.send_signal(signal.SIGINT)
        try:
            assert "stopped" in process.communicate(timeout=60)[0]
        finally:
            process.kill()


@posix_only
def test_a_kill_during_save_leaves_the_old_file_whole(tmp_path):
    (tmp_path / "tree.json").write_text("the old model")
    code = """
import os, secateur
tree = secateur.TreeRegressor().fit([[1], [2]], [1, 2])
os.fsync = lambda _: os.kill(os.getpid(), 9)
tree.save("tree.json")
"""
    with python(code, cwd=tmp_path) as process:
        assert process.wait() == -9
    assert (tmp_path / "tree.json").read_text() == "the old model"


def test_many_threads_predict_at_once():
    X, y = credit()
    tree = TreeClassifier(alpha=None).fit(X, y)
    parts = [X[start::7] for start in range(7)] * 6
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(tree.predict, parts))
    assert all(
        np.array_equal(one, tree.predict(part)) for one, part in zip(found, parts, strict=True)
    )


@posix_only
def test_a_forked_child_fits_on_threads_as_its_parent_did():
    code = """
import os, numpy as np, secateur
X = np.random.default_rng(0).random((20_000, 3))
fit = lambda: secateur.TreeRegressor(n_jobs=2, cv=2).fit(X, X[:, 0] > 0.5).to_text()
text = fit()
if os.fork() == 0:
    os._exit(fit() != text)
print(os.wait()[1])
"""
    with python(code) as process:
        assert process.communicate(timeout=120)[0] == "0\n"


def test_several_first_runs_at_once_leave_a_cache_that_works(tmp_path):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first = [python(SMALL_FIT, env=environment) for _ in range(2)]
    assert [process.communicate()[0] for process in first] == ["[1.5 9. ]\n"] * 2
    watched = "from secateur.engine.jit.marks import on_compile\n"
    watched += f"with on_compile(lambda: print('compiling')): exec({SMALL_FIT!r})"
    assert python(watched, env=environment).communicate()[0] == "[1.5 9. ]\n"


@posix_only
def test_an_install_with_nowhere_to_write(tmp_path):
    copy = tmp_path / "secateur"
    shutil.copytree(
        Path(secateur.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in list(copy.rglob("__init__.py")):
        package.with_name("__pycache__").touch()  # a file, which even root cannot write under
    environment = {"PYTHONPATH": str(tmp_path), "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    assert python(SMALL_FIT, env=environment).communicate()[0] == "[1.5 9. ]\n"
    assert list(tmp_path.rglob("*.nbi")) == []


def test_the_shell_fits_shows_predicts_and_exports_without_scikit_learn(tmp_path):
    source = f"""
import contextlib, io, sys
from secateur.cli.main import main
data, model = "examples/credit_data.csv", {str(tmp_path / "tree.json")!r}
lines = [["fit", data, "--target", "Status", "--out", model], ["show", model]]
lines += [["predict", model, data, "--json"], ["export", model, "--verify", data]]
with contextlib.redirect_stdout(io.StringIO()):
    codes = [main(line) for line in lines]
print(codes, "sklearn" in sys.modules)
"""
    assert python(source).communicate()[0] == "[0, 0, 0, 0] False\n"
