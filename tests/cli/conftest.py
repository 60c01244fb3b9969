import shlex
from dataclasses import dataclass

import pytest

from secateur.cli.main import main


@dataclass
class Run:
    code: int
    out: str
    err: str


@pytest.fixture
def secateur(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. It must succeed, unless `fails` is in its message."""
    monkeypatch.chdir(tmp_path)

    def run(line, fails=None):
        try:
            code = main(shlex.split(line))
        except SystemExit as exit:
            code = exit.code
        out, err = capsys.readouterr()
        err = "".join(line for line in err.splitlines(True) if not line.startswith("Compiling"))
        if fails is None:
            assert code == 0, err
        else:
            assert code != 0
            assert fails in err
            assert len(err.splitlines()) == 1
        return Run(code, out, err)

    return run
