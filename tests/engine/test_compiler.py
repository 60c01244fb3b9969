"""The compiled-code cache must never hand back code that was made from other sources."""

import shutil
from pathlib import Path

import numba
import numpy as np
import pytest

import secateur
from secateur.engine.kernels import compiler
from secateur.engine.losses.gamma import Gamma
from secateur.engine.losses.poisson import Poisson


@pytest.mark.parametrize(
    "file", ["engine/kernels/criteria/means.py", "engine/losses/gini.py", "model/tree.py"]
)
def test_editing_anything_that_a_kernel_inlines_changes_the_digest(tmp_path, file):
    package = Path(secateur.__file__).parent
    shutil.copytree(package, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__"))
    with open(tmp_path / "copy" / file, "a") as source:
        source.write("\n")
    assert compiler.source_digest(tmp_path / "copy") != compiler.source_digest(package)


def test_each_signature_has_a_cache_file_of_its_own():
    values = [Poisson(), Gamma(), np.zeros(1), np.zeros(1, np.int32)]
    assert len({compiler.cache_name("kernel", (numba.typeof(value),)) for value in values}) == 4
