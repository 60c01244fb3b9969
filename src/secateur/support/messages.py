"""Pieces of error messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches


def some_of(values: Iterable[object], most: int = 8) -> str:
    items = list(values)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(repr(item) for item in items[:most]) + more


def suggestion(wanted: object, known: Sequence[object]) -> str:
    """A sentence that names the nearest known name, or failing that some of them."""
    by_text = {str(name).casefold(): name for name in known}
    near = get_close_matches(str(wanted).casefold(), by_text, n=1)
    return f"Did you mean {by_text[near[0]]!r}?" if near else f"There are {some_of(known)}."
