"""What the words on a command line refer to."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import fields
from typing import Any

from secateur.io.headers import find_columns
from secateur.io.source import FileOptions, Source
from secateur.model.spellings import category_text, folded
from secateur.support import suggestion


def file_options(arguments: Namespace) -> FileOptions:
    return FileOptions(
        **{field.name: getattr(arguments, field.name) for field in fields(FileOptions)}
    )


def listed_columns(given: list[str], source: Source) -> list[str]:
    """Each word is a column, or failing that a list of them with commas between."""
    known = {*map(folded, source.names)}
    names = [
        name for word in given for name in ([word] if folded(word) in known else word.split(","))
    ]
    return [*dict.fromkeys(find_columns(names, source))]


def matching_label(word: str, labels: list[Any]) -> Any:
    """The class that a word means, or None."""
    texts = {category_text(label): label for label in labels}
    return texts.get(word, {folded(text): label for text, label in texts.items()}.get(folded(word)))


def find_label(word: str | None, labels: Any, flag: str) -> Any:
    if word is None:
        return None
    if labels is None:
        raise ValueError(f"{flag} names a class, and this tree is not a classifier.")
    known = list(labels.tolist())
    label = matching_label(word, known)
    if label is None:
        raise ValueError(f"{flag} names the unknown label {word!r}. {suggestion(word, known)}")
    return label
