"""The entry point: run one command, and turn a refusal into one message."""

from __future__ import annotations

import gc
import io
import os
import sys
import textwrap
import warnings
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NoReturn

from secateur import __version__
from secateur.cli.commands import compile, export, fit, judge, predict, saved
from secateur.cli.console import check_outputs, remark

_INPUTS = "data", "model", "against", "verify", "test", "start"
_OUTPUTS = "out", "plot", "plot_tree", "report"


# Each command's flags, whose docstring is its help; and what runs it.
COMMANDS = {
    "fit": (fit.fit_flags, fit.run_fit),
    "show": (saved.show_flags, saved.run_show),
    "prune": (saved.prune_flags, saved.run_prune),
    "bands": (saved.bands_flags, saved.run_bands),
    "candidates": (judge.candidates_flags, judge.run_candidates),
    "steps": (saved.steps_flags, saved.run_steps),
    "predict": (predict.predict_flags, predict.run_predict),
    "explain": (predict.explain_flags, predict.run_explain),
    "evaluate": (judge.evaluate_flags, judge.run_evaluate),
    "stability": (judge.stability_flags, judge.run_stability),
    "refit": (judge.refit_flags, judge.run_refit),
    "export": (export.export_flags, export.run_export),
    "report": (saved.report_flags, saved.run_report),
    "compile": (compile.compile_flags, compile.run_compile),
}


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def build_parser() -> Parser:
    parser = Parser(
        prog="secateur",
        description="Small decision trees, pruned exactly and sized by cross-validation.",
        epilog="example:\n  secateur fit credit.csv --target Status --out tree.json",
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"secateur {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (add_flags, run) in COMMANDS.items():
        summary, _, examples = (add_flags.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog="examples:\n" + textwrap.indent(textwrap.dedent(examples).strip(), "  "),
            formatter_class=RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        add_flags(command)
        command.set_defaults(run=run)
        given = (action.metavar for action in command._actions if not action.option_strings)
        command.usage = " ".join(["%(prog)s", *map(str, given), "[options]"])
    return parser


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
            _load_core(given)
            arguments.run(arguments)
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


def _load_core(given: dict[str, Any]) -> None:
    """What the libraries make on import lasts for good, so the collector need never sweep it."""
    gc.disable()
    try:
        import_module("secateur.cli.display")
        source = given.get("data") or given.get("verify") or given.get("connection")
        if source and not os.path.isdir(source):
            # Numba before Arrow: a wheel of Arrow loads the system's C++ library, which can be too
            # old for a Numba from conda.
            with _hidden("scipy.linalg"):
                import_module("numba.np.arraymath")
            with _hidden("pandas"):
                import_module("pyarrow").array([])
            import_module("secateur.cli.training_table")
        elif source:
            import_module("numba")
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    """Numba and Arrow look once for a library that we do not need, and that is slow to load."""

    class Refusal:
        def find_spec(self, name: str, *_: Any) -> None:
            if name == module:
                raise ModuleNotFoundError(name=name)

    sys.meta_path.insert(0, finder := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
