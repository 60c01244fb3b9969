"""The columns that a tree was fitted on."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

Kind: TypeAlias = Literal["number", "date", "datetime", "category", "ordered"]
Level: TypeAlias = str | bool | int | float

MICROSECONDS_PER_DAY = 86_400_000_000


@dataclass(frozen=True)
class Column:
    """How a column becomes numbers.

    A date is whole days since 1970, a datetime whole microseconds, and a level its position in
    `levels`. A blank is NaN.
    """

    name: str
    kind: Kind = "number"
    levels: tuple[Level, ...] = ()
    is_zoned: bool = False  # a datetime with a time zone, held as UTC
    n_bins: int | None = None  # if its cuts could fall only at so many quantiles

    @property
    def has_levels(self) -> bool:
        return self.kind in ("category", "ordered")

    @cached_property
    def level_places(self) -> dict[str, int]:
        """The position of each level, by its text."""
        places = {level_text(level): place for place, level in enumerate(self.levels)}
        for truth, digit in (("True", "1"), ("False", "0")):  # an array turns one into the other
            for one, other in ((truth, digit), (digit, truth)):
                if one in places and not isinstance(self.levels[places[one]], str):
                    places.setdefault(other, places[one])
        for place, level in enumerate(self.levels):  # TRUE in a file is True in a frame
            if isinstance(level, str) and level.lower() in ("true", "false"):
                places.setdefault(level.capitalize(), place)
        return places


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    is_named: bool  # False if the names were made up, so that columns go by position

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}


def level_text(level: object) -> str:
    """What levels are matched by, so that 7, 7.0 and "7" are one level and "007" is another."""
    return str(int(level)) if isinstance(level, float) and level.is_integer() else str(level)
