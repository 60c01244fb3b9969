"""The manual's examples run, and print what it says that they print.

`python` and `sh` blocks run, in the order of their page. A `text` block must be in what they
printed. `bash` blocks, which install things or need a cluster, do not run.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.shared import ROOT

import secateur
from secateur.cli.main import COMMANDS

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "(?:python|sh)")], ids=lambda page: page.stem
)
def test_examples(page, tmp_path):
    if blocks(page, "sh") and not shutil.which("bash"):
        pytest.skip("needs bash")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    folders = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    printed = ""
    for language, command in (("python", [sys.executable]), ("sh", ["bash", "-euo", "pipefail"])):
        if code := "\n".join(blocks(page, language)):
            (tmp_path / "example").write_text(code, "utf-8")
            run = subprocess.run(
                [*command, "example"],
                cwd=tmp_path,
                env=os.environ | {"PATH": folders, "PYTHONUTF8": "1"},
                capture_output=True,
                encoding="utf-8",
            )
            assert run.returncode == 0, run.stderr
            assert "Warning" not in run.stderr
            printed += run.stdout
    for expected in blocks(page, "text"):
        assert expected in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_has_every_public_name_and_command():
    names = set(secateur.__all__)
    for kind in (secateur.TreeClassifier, secateur.TreeRegressor, secateur.SurvivalTree):
        own = (base for base in kind.__mro__ if base.__module__.startswith("secateur"))
        names |= {name for base in own for name in vars(base) if not name.startswith(("_", "set_"))}
        names |= set(kind().get_params())
    assert names <= set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text("utf-8")))
    listed = re.findall(r"\| `(\w+)", (ROOT / "docs/commands.md").read_text("utf-8"))
    assert listed == list(COMMANDS)
