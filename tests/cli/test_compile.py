import os
import shlex
import subprocess
import sys

import pytest
from helpers.shared import ROOT

SCRIPT = """
import shlex, sys
from secateur.cli.main import main
for line in sys.argv[1:]:
    print(line, file=sys.stderr)
    assert main(shlex.split(line)) == 0
"""


@pytest.mark.skipif(bool(os.environ.get("NUMBA_DISABLE_JIT")), reason="nothing is compiled")
def test_after_it_no_command_compiles(tmp_path):
    credit, trial, policies = (
        shlex.quote(str(ROOT / f"examples/{name}.csv"))
        for name in ("credit_data", "trial", "policies")
    )
    (tmp_path / "start.json").write_text('{"column": "Age", "at": 30}')
    fits = [
        f"{credit} --target Status {options}"
        for options in (
            "--cost bad:good=4 --increasing Income --start start.json",
            "--criterion entropy --missing surrogate --runner-ups 2",
            "--search guided --max-leaves 4 --round-cuts 2 --min-events 9",
            "--search lookahead --max-leaves 4 --group Age",
            "--min-sensitivity 0.8 --counts Time",
        )
    ]
    fits += [
        f"{credit} --target Job {x}"
        for x in ("--search guided", "--criterion entropy --missing surrogate")
    ]
    fits += [
        f"{credit} --target Price {x}" for x in ("--criterion gamma", "--quantile 0.9 --weight Age")
    ]
    fits += [f"{policies} --target claims --exposure years --power 1.3"]
    lines = [f"fit {words} --cv 2" for words in fits] + [
        f"fit {trial} --target months --event relapsed --out s.json",
        f"evaluate {trial} --model s.json --report s.html",
        f"fit {credit} --target Status --out t.json",
        *(
            f"{command} t.json {credit}"
            for command in ("predict", "explain", "refit", "candidates")
        ),
        "prune t.json --nodes 3",
        "steps t.json",
        f"stability {credit} --target Status --resamples 2 --cv 2",
    ]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for commands in (["compile"], lines):
        command = [sys.executable, "-c", SCRIPT, *commands]
        run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
    assert "Compiling" not in run.stderr, run.stderr
