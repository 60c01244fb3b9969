"""What the terminal sees. Results go to standard output, and remarks to standard error."""

from __future__ import annotations

import math
import os
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_SECONDS_BEFORE_A_BAR = 1.0


def width() -> int | None:
    """The terminal's; None for a pipe, where lines stay whole."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else None


def say(text: str = "") -> None:
    """Print, folding long lines under their own start so that a tree keeps its shape."""
    columns = width()
    for line in text.split("\n"):
        if columns and len(line) > columns:
            margin = re.match(r"[ │├└─]*", line)[0]  # type: ignore[index]
            indent = margin.translate(str.maketrans("├└─", "│  ")) + ("  " if margin else "")
            line = textwrap.fill(line, columns, subsequent_indent=indent[: columns // 2])
        print(line)


def remark(text: str) -> None:
    print(text, file=sys.stderr)


def say_json(content: Any) -> None:
    import json

    print(json.dumps(_plain(content), indent=2))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


@cache  # so that it is said once
def _note_compiling() -> None:
    remark("Compiling for this machine. It takes some seconds, and is kept for next time.")


@contextmanager
def working(label: str) -> Iterator[None]:
    """Say when code is being compiled, and show a bar on a terminal once the work is long."""
    from secateur.engine.jit.marks import on_compile
    from secateur.engine.workers import on_progress

    started = time.monotonic()
    bars: list[Any] = []

    def note_progress(share: float) -> None:
        if not bars and sys.stderr.isatty() and time.monotonic() - started > _SECONDS_BEFORE_A_BAR:
            from rich.console import Console
            from rich.progress import Progress

            bars.append(stack.enter_context(Progress(console=Console(stderr=True), transient=True)))
            bars[0].add_task(label, total=1)
        for bar in bars:
            bar.update(bar.task_ids[0], completed=share)

    with ExitStack() as stack, on_compile(_note_compiling), on_progress(note_progress):
        yield


def data_name(argument: str) -> str | None:
    """Without its folder, which may name a person."""
    return None if argument == "-" else os.path.basename(os.path.abspath(argument))


def check_outputs(outputs: list[str | None], inputs: list[str | None]) -> None:
    """Refuse before any work is done, if an output would replace an input or cannot be written."""
    named = [name for name in outputs if name and name != "-"]
    for output in named:
        if not os.path.isdir(os.path.dirname(os.path.abspath(output))) or os.path.isdir(output):
            raise ValueError(
                f"Cannot write {output}: it needs a file name in a folder that exists."
            )
        if sum(os.path.realpath(other) == os.path.realpath(output) for other in named) > 1:
            raise ValueError(f"Two outputs are both named {output}. Give each its own name.")
        for name in filter(None, inputs):
            if os.path.isfile(output) and _is_same_file(output, name):
                raise ValueError(
                    f"{output} is an input, and would be overwritten. Choose another name."
                )


def _is_same_file(output: str, name: str) -> bool:
    try:
        return os.path.samestat(
            os.stat(output), os.stat(sys.stdin.fileno() if name == "-" else name)
        )
    except (OSError, ValueError):
        return False
