"""The manual's examples run, and print what it says that they print.

`python` and `sh` blocks run, in the order of their page. A `text` block must be in what they
printed. `bash` blocks, which install things or need a cluster, do not run.
"""

import inspect
import os
import pkgutil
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


def documented():
    """Each class and function of the reference, and their public methods."""
    for name in re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"), re.M):
        yield (item := pkgutil.resolve_name(name))
        for key, member in vars(item).items() if inspect.isclass(item) else ():
            if inspect.isfunction(member) and not key.startswith(("_", "set_")):
                yield member


@pytest.mark.parametrize("item", list(documented()), ids=lambda item: item.__qualname__)
def test_the_reference_has_each_parameter_and_result_and_an_example(item):
    text = inspect.getdoc(item)
    if inspect.isfunction(item) or item.__name__ in secateur.__all__:
        assert ">>>" in text
        entries = re.findall(r"^[*\w, ]+(?= :|$)", text, re.M)
        named = set(re.findall(r"\w+", " ".join(entries)))
        assert set(inspect.signature(item).parameters) - {"self"} <= named
    if inspect.isfunction(item) and inspect.signature(item).return_annotation != "None":
        assert "Returns\n---" in text


def test_the_reference_has_every_public_name_and_command():
    assert {getattr(secateur, name) for name in secateur.__all__} <= set(documented())
    listed = re.findall(r"\| `(\w+)", (ROOT / "docs/commands.md").read_text("utf-8"))
    assert listed == list(COMMANDS)
