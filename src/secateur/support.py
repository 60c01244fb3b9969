"""Small things that every layer may need and that know nothing of trees."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path
from types import FrameType, ModuleType
from typing import IO

_MOST_FAULTS_IN_FULL = 6


def some_of(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item) for item in items[:most]) + more


def suggestion(wanted: object, known: Sequence[object]) -> str:
    """A sentence that names the nearest known name, or failing that some of them."""
    by_text = {str(name).casefold(): name for name in known}
    near = get_close_matches(str(wanted).casefold(), by_text, n=1)
    return f"Did you mean {by_text[near[0]]!r}?" if near else f"There are {some_of(known)}."


def refuse_columns(faults: dict[str, str]) -> None:
    """One error for all the faulty columns, so that nobody mends a table one run at a time."""
    if not faults:
        return
    names, texts = list(faults), list(faults.values())[:_MOST_FAULTS_IN_FULL]
    if rest := names[_MOST_FAULTS_IN_FULL:]:
        texts.append(f"Also at fault: {some_of(rest, 100)}.")
    opening = f"{len(names):,} columns are at fault. " if len(names) > 1 else ""
    raise ValueError(opening + " ".join(texts))


def warn(message: str | Warning) -> None:
    """A warning that points at the user's own line."""
    frame: FrameType | None = sys._getframe()
    depth = 1
    while frame and frame.f_globals.get("__name__", "").startswith("secateur."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, stacklevel=depth)


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional library: if it is absent, say which extra brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}, which is not installed. "
            f'In the Secateur folder, run: pip install ".[{extra}]"',
            name=error.name,
        ) from None


def require(library: str, extra: str) -> ModuleType:
    with needs_extra(extra):
        return import_module(library)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once everything is on the disk."""
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device holds nothing to lose
        with open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
