"""The entry point: run one command, and turn a refusal into one message."""

from __future__ import annotations

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from secateur.cli.console import check_outputs, remark
from secateur.cli.parser import build_parser

_INPUTS, _OUTPUTS = ("data", "model", "verify", "test"), ("out", "plot", "report")


def main(words: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = build_parser().parse_args(words)
    try:
        given = vars(arguments)
        check_outputs([given.get(name) for name in _OUTPUTS], [given.get(name) for name in _INPUTS])
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = lambda message, *_, **__: remark(str(message))
            _load_command(arguments.command).run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError, ModuleNotFoundError, RuntimeError, MemoryError) as error:
        is_about_file = isinstance(error, OSError) and error.filename
        remark(f"secateur: {f'{error.filename}: {error.strerror}.' if is_about_file else error}")  # type: ignore[union-attr]
        return 1
    return 0


def _load_command(name: str) -> ModuleType:
    """What the libraries make on import lasts for good, so the collector need never sweep it."""
    gc.disable()
    try:
        # Numba before Arrow: a wheel of Arrow loads the system's C++ library, which can be too old
        # for a Numba from conda.
        import_module("secateur.engine.jit.compiler")
        return import_module(f"secateur.cli.commands.{name}")
    finally:
        gc.freeze()
        gc.enable()
