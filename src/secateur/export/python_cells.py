"""How an exported Python module reads a cell. It carries a copy of this file."""

import re
from collections.abc import Mapping, Sequence

from secateur.model.dates import ORDERS, WrittenDate
from secateur.model.spellings import BLANKS_AMONG_VALUES, Spellings, is_null


class Levels:
    """Gives a level's name, None for a blank, and False for a new level."""

    def __init__(self, name: str, names: Mapping[object, str | None]) -> None:
        self.name, self.results = (
            name,
            [None, False, *dict.fromkeys(filter(_is_name, names.values()))],
        )
        indices = {result: index for index, result in enumerate(self.results)}
        self.spellings = Spellings(
            {text: indices[meaning] for text, meaning in names.items()}, 0, 1
        )

    def read(self, cell: object) -> object:
        try:
            return None if is_null(cell) else self.results[self.spellings.find(cell)]
        except ValueError as doubt:
            raise ValueError(f"Column {self.name!r}: {doubt}") from None


class Numbers:
    def __init__(
        self,
        name: str,
        blanks: Sequence[str],
        codes: Sequence[str],
        rewrites: Sequence[tuple[str, str]],
        thousands: str | None,
    ) -> None:
        self.name, self.blanks = name, {*BLANKS_AMONG_VALUES, *blanks}
        self.codes, self.rewrites, self.thousands = [*map(float, codes)], rewrites, thousands

    def read(self, cell: object) -> float | None:
        if is_null(cell) or (isinstance(cell, str) and cell.strip().lower() in self.blanks):
            return None
        try:
            value = float(self.plain(cell) if isinstance(cell, str) else cell)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            raise ValueError(f"Column {self.name!r} is not a number: {cell!r}") from None
        return None if value != value or value in self.codes else value

    def plain(self, text: str) -> str:
        mark = self.thousands
        if mark and re.search(
            rf"[{mark}](?!\d{{3}}(\D|$)|\d\d[{mark}])|(\d{{4}}|(?<![\d.,])0)[{mark}]", text
        ):
            raise ValueError("that mark cannot be one of thousands")
        for old, new in self.rewrites:
            text = text.replace(old, new)
        return text


class Times:
    """Gives ISO text, which compares as the times do."""

    def __init__(
        self,
        name: str,
        blanks: Sequence[str],
        days: Sequence[str],
        order: str | None,
        is_zoned: bool,
    ) -> None:
        self.name, self.blanks, self.days = name, {*BLANKS_AMONG_VALUES, *blanks}, days
        self.order, self.is_zoned = order, is_zoned

    def read(self, cell: object) -> str | None:
        if is_null(cell) or str(cell).strip().lower() in self.blanks:
            return None
        written = WrittenDate(str(getattr(cell, "start_time", cell)))  # a pandas Period has one
        readings = [written.moment(self.order, True)] if self.order else map(written.moment, ORDERS)
        moments = {moment.isoformat(" ", "microseconds") for moment in readings if moment}
        if len(moments) != 1 or written.is_zoned != self.is_zoned:
            raise ValueError(f"Column {self.name!r} is not a date like those of training: {cell!r}")
        moment = moments.pop()
        return None if moment[:10] in self.days else moment


def _is_name(name: str | None) -> bool:
    return name is not None
