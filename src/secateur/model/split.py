"""A tree's splits as plain data, which users read, change and hand back."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Literal

import numpy as np

from secateur.settings import is_many
from secateur.support import suggestion

MAX_DEPTH = 100  # of a start tree: copying and saving one go down it by recursion


@dataclass(frozen=True, repr=False)
class Split:
    """A split of your own, with any more beneath it. Give the topmost as an estimator's `start`.

    Parameters
    ----------
    column : str or int, optional
        Its name or position. Without one, give only `exclude`: growth goes on freely from here,
        without those columns.
    at : number or date, optional
        Rows with ``x <= at`` go left. Infinity parts the values from the blanks.
    levels : list, optional
        These go left, and the column's other levels right. One that the training rows lack goes
        with the heavier side. With neither `at` nor `levels`, the column's best split is searched.
    missing : "left" or "right", optional
        Where blanks go. It is learned if not given.
    left, right : Split, optional
        The next split on each side.
    exclude : list of str
        Columns that no split beneath this one may use.
    learned_from : str, optional
        Set by `splits_`: a fingerprint of the rows that chose this split.

    Examples
    --------
    >>> from secateur import TreeClassifier
    >>> policy = Split("x0", at=29)
    >>> TreeClassifier(start=policy).fit(X, y).splits_
    Split('x0', at=29, right=Split('x0', at=44))
    """

    column: str | int | None = None
    _: KW_ONLY
    at: Any = None
    levels: Sequence[Any] | None = None
    missing: Literal["left", "right"] | None = None
    left: Split | None = None
    right: Split | None = None
    exclude: Sequence[str | int] = ()
    learned_from: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        for name in ("levels", "exclude"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(value) if is_many(value) else (value,))

    def __repr__(self) -> str:
        stated = self._stated()
        parts = [repr(stated.pop("column"))] if "column" in stated else []
        parts += [f"{name}={value!r}" for name, value in stated.items() if name != "learned_from"]
        return f"Split({', '.join(parts)})"

    def _stated(self) -> dict[str, Any]:
        order = "column", "at", "levels", "missing", "exclude", "learned_from", "left", "right"
        values = {name: getattr(self, name) for name in order}
        lists = {name: list(value) for name, value in values.items() if isinstance(value, tuple)}
        return {
            name: x for name, x in (values | lists).items() if x is not None and not _is_empty(x)
        }

    def _to_json(self) -> dict[str, Any]:
        return {name: _as_json(value) for name, value in self._stated().items()}


def each_split(split: Split | None) -> Iterator[Split]:
    if split is not None:
        yield split
        yield from each_split(split.left)
        yield from each_split(split.right)


def check_depth(place: str) -> None:
    """`place` is a path from the top, such as "start.left.right"."""
    if place.count(".") > MAX_DEPTH:
        raise ValueError(f"start is more than {MAX_DEPTH} splits deep, which is the limit.")


def split_from_json(content: Any, place: str = "start") -> Split | None:
    if content is None:
        return None
    check_depth(place)
    if not isinstance(content, dict):
        raise ValueError(f'{place} must be null, or like {{"column": "Income", "at": 100}}.')
    known = [known_field.name for known_field in fields(Split)]
    for name in content.keys() - set(known):
        raise ValueError(f"{place} has the unknown key {name!r}. {suggestion(name, known)}")
    sides = {
        side: split_from_json(content.get(side), f"{place}.{side}") for side in ("left", "right")
    }
    stated: dict[str, Any] = content | sides
    if stated.get("at") == "inf":  # which JSON has no number for
        stated["at"] = math.inf
    return Split(**stated)


def _is_empty(value: Any) -> bool:
    return isinstance(value, list) and not value


def _as_json(value: Any) -> Any:
    if isinstance(value, Split):
        return value._to_json()
    if isinstance(value, list):
        return [*map(_as_json, value)]
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    is_plain = isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_plain else str(value)
