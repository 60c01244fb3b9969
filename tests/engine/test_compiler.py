"""The compiled-code cache must never hand back code that was made from other sources."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from helpers.shared import credit

import secateur
from secateur.engine.jit import compiler
from secateur.tasks.losses import Gamma, Poisson


@pytest.mark.parametrize(
    "file", ["engine/split/criteria/means.py", "tasks/losses.py", "model/tree.py"]
)
def test_editing_anything_that_a_kernel_inlines_changes_the_digest(tmp_path, file):
    package = Path(secateur.__file__).parent
    shutil.copytree(package, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    with open(tmp_path / "copy" / file, "a") as source:
        source.write("\n")
    assert compiler.source_digest(tmp_path / "copy") != compiler.source_digest(package)


def test_each_signature_has_a_cache_file_of_its_own():
    values = [Poisson(), Gamma(), np.zeros(1), np.zeros(1, np.int32)]
    assert len({compiler.cache_name(run, (numba.typeof(value),)) for value in values}) == 4


TINY_JOB = """
import secateur
from secateur.engine.jit.marks import on_compile

compiled = []
with on_compile(lambda: compiled.append(1)):
    path = secateur.pruning_path(secateur.Node(9, [secateur.Node(2), secateur.Node(3)]))
print(path.alphas.tolist(), bool(compiled))
"""
COMPILED, CACHED = "[0.0, 4.0] True\n", "[0.0, 4.0] False\n"


def run(source, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run([sys.executable, "-c", source], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        ("*.nbi", lambda content: b""),
        ("*.nbc", lambda content: content[: len(content) // 2]),
        ("*.nbc", lambda content: content[:500] + bytes(len(content) - 1000) + content[-500:]),
    ],
    ids=["empty", "cut", "zeroed"],
)
def test_a_damaged_cache_is_compiled_again_once(tmp_path, pattern, damage):
    assert run(TINY_JOB, tmp_path) == COMPILED
    for file in tmp_path.rglob(pattern):
        file.write_bytes(damage(file.read_bytes()))
    assert [run(TINY_JOB, tmp_path), run(TINY_JOB, tmp_path)] == [COMPILED, CACHED]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on the size of files")
def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))"
    assert run(f"import numba\n{full_disk}\n{TINY_JOB}", tmp_path) == COMPILED
    assert [run(TINY_JOB, tmp_path), run(TINY_JOB, tmp_path)] == [COMPILED, CACHED]


def test_an_untested_numba_compiles_with_its_own_pipeline(tmp_path):
    source = """
import sys, numba
numba.__version__ = "0.99.0"
from secateur import TreeRegressor
tree = TreeRegressor(alpha=1).fit([[1], [2], [3], [4]], [10, 11, 30, 31])
print(tree.predict([[0], [9]]), any(name.endswith(".pipelines") for name in sys.modules))
"""
    assert run(source, tmp_path) == "[10.5 30.5] False\n"


def test_a_command_on_a_small_saved_tree_needs_no_compiler(tmp_path):
    secateur.TreeClassifier().fit(*credit()).save(tmp_path / "tree.json")
    source = f"""
import sys
from secateur.cli.main import main
for words in (["show"], ["export"], *(["prune", "--leaves", str(k)] for k in range(2, 12))):
    assert main([*words, {str(tmp_path / "tree.json")!r}]) == 0
print([name for name in ("numba", "pandas", "sklearn", "scipy.special") if name in sys.modules])
"""
    assert run(source, tmp_path).endswith("\n[]\n")
