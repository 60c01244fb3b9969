"""Finding the header among a file's first rows, and a column by the name that the user gave."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from secateur.io.source import FileOptions, Source
from secateur.model.dates import ORDERS, WrittenDate
from secateur.model.spellings import BLANKS_AMONG_VALUES, folded, number_in, tidy
from secateur.support import some_of, suggestion

ROWS_SEARCHED = 200
_COLUMNS_WEIGHED, _ROWS_WEIGHED = 60, 40  # enough to tell a header from a row of data

Row = Sequence[str]

_NUMBER = re.compile(r"\W{0,3}\d[\d\s.,'\u2019:]*(e[-+]?\d+)?\W{0,3}", re.IGNORECASE)
_NOTE = re.compile(
    r"(sources?|notes?|footnotes?|remarks?|quelle|fuente|fonte|bron|legend|key) ?:|\*+ ?\w|# |©|```"
    r"|(generated|exported|printed|downloaded|copyright|end of)\b|\(?[\d,]+ (rows?|records?)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_data_row: int
    is_made_up: bool = False  # the file has none, so its columns are x0, x1 and so on
    n_full_rows_above: int = 0  # titles that could be taken for rows of the table


def find_header(
    rows: Sequence[Row], wanted: Collection[str], options: FileOptions
) -> Header | None:
    """The first full row with the most of the wanted names, unless it reads as data.

    Failing that it is the first full row; and if that reads as data, there is none.
    """
    filled = [sum(map(_is_filled, row)) for row in rows]
    fullest = max(filled, default=0)
    if not fullest:
        return None
    full = [index for index, n_filled in enumerate(filled) if 2 * n_filled > fullest]
    first = next(index for index in full if filled[index] >= fullest - 1)
    is_stated_absent = options.header is False or bool(options.names)
    if not is_stated_absent:
        index = _row_with_names(rows, full, first, {*map(folded, wanted)}, bool(options.header))
        if index is None and (options.header or not _is_data(rows, first, full, wanted)):
            index = first
        if index is not None:
            names = [tidy(cell) for cell in rows[index]]
            return Header(names, index + 1, n_full_rows_above=full.index(index))

    def is_row(index: int) -> bool:
        is_whole = len(rows[index]) == width and filled[index] > 0
        return filled[index] > 1 or (
            is_whole and (is_stated_absent or any(map(is_value, rows[index])))
        )

    width = len(rows[first])
    start = next(filter(is_row, range(first)), first)
    if not options.names:
        return Header([f"x{index}" for index in range(width)], start, is_made_up=True)
    names = [tidy(name) for name in options.names.split(",")]
    if not fullest <= len(names) <= width:
        raise ValueError(f"--names has {len(names)} names, and the file {width} columns.")
    return Header(names + [""] * (width - len(names)), start)


def _is_filled(cell: str) -> bool:
    return bool(cell.strip() if cell.isprintable() else tidy(cell))


def _row_with_names(
    rows: Sequence[Row], full: list[int], first: int, names: set[str], is_stated: bool
) -> int | None:
    best, most = None, 0
    for index in full:
        n_found = len(names & {*map(folded, rows[index])})
        if n_found <= most:
            continue
        look = _Look(rows, index, full)
        is_header = (
            is_stated or not look.is_surely_data if index <= first else look.is_surely_a_header
        )
        if is_header or n_found > 2 or n_found == len(rows[index]):
            best, most = index, n_found
        if most == len(names):
            break
    return best


def _is_data(rows: Sequence[Row], first: int, full: list[int], wanted: Collection[str]) -> bool:
    """Of a first row that has none of the wanted names."""
    look = _Look(rows, first, full)
    if look.n_unlike:
        return False
    asks_by_position = all(re.fullmatch(r"x\d+", name) for name in wanted)
    return look.is_surely_data or (asks_by_position and bool(look.values))


class _Look:
    """How the cells of a row compare with the rest of their columns."""

    def __init__(self, rows: Sequence[Row], index: int, full: list[int]) -> None:
        row = rows[index]
        others = [rows[other] for other in full if other > index and rows[other] != row]
        if len(others) < 3:
            others += [rows[other] for other in full[1:] if other < index]
        self.n_unlike = 0  # words over numbers or dates, months or years over other numbers
        self.values: list[str] = []  # numbers over numbers, and dates over dates
        self.n_repeated = self.n_unique = 0  # words over words
        for column, cell in enumerate(row[:_COLUMNS_WEIGHED]):
            cells = [other_row[column].strip() for other_row in others if column < len(other_row)]
            sample = [other_row for other_row in cells[:_ROWS_WEIGHED] if not is_blank(other_row)]
            if is_blank(cell) or not sample:
                continue
            if not holds_values(sample):
                self.n_repeated += cell.strip() in cells
                self.n_unique += cell.strip() not in cells
            elif _is_like(cell, sample):
                self.values.append(cell)
            else:
                self.n_unlike += 1

    @property
    def is_surely_data(self) -> bool:
        """A column may well be named after one of its levels, or by a number."""
        if self.n_unlike:
            return False
        if not self.values:
            return self.n_repeated > 1 and not self.n_unique
        numbers = [number for cell in self.values if (number := number_in(cell)) is not None]
        is_series = len(numbers) == len(self.values) == len(set(numbers))
        is_series &= sorted(numbers) in (numbers, numbers[::-1])
        is_series &= len(numbers) > 2 or all(number == int(number) for number in numbers)
        return bool(self.n_repeated) or not is_series

    @property
    def is_surely_a_header(self) -> bool:
        """As a row must be that would make titles of full rows above it."""
        return self.n_unlike > self.n_repeated or not (self.n_repeated or self.values)


def _is_like(cell: str, sample: list[str]) -> bool:
    """Whether a cell could be one more of these numbers or dates."""
    if not is_value(cell) or is_date(cell) != any(map(is_date, sample)):
        return False
    numbers = [number for text in sample if (number := number_in(text)) is not None]
    is_year = re.fullmatch(r"(19|20)\d\d", cell.strip())
    return not (is_year and numbers) or min(numbers) / 2 < int(cell) < 2 * max(numbers)


def checked_names(header: Sequence[str], origin: str) -> list[str]:
    names = [tidy(cell) for cell in header]
    if repeated := [name for name, times in Counter(names).items() if name and times > 1]:
        raise ValueError(
            f"{origin} has more than one column named {some_of(repeated)}. Rename them."
        )
    return names


def matching_column(name: str, names: Sequence[str]) -> str | None:
    """The file's own spelling of a column, if it has one."""
    if name in names:
        return name
    for key in (tidy, folded, _letters):
        matches = [heading for heading in names if heading and key(heading) == key(name)]
        if len(matches) == 1:
            return matches[0]
    return None


def find_columns(wanted: Sequence[str], source: Source) -> list[str]:
    headings = [matching_column(name, source.names) for name in wanted]
    if missing := [name for name, heading in zip(wanted, headings, strict=True) if heading is None]:
        way_out = suggestion(missing[0], [*filter(None, source.names)])
        if source.lacks_header:
            way_out = (
                f"It has no header, so its columns are x0 to {source.names[-1]}. "
                "Use those, name them with --names A,B,C, or if it has one pass --header."
            )
        raise ValueError(f"{source.origin} has no column {some_of(missing)}. {way_out}")
    return [name for name in headings if name is not None]


def find_column(name: str, source: Source) -> str:
    return find_columns([name], source)[0]


def _letters(text: str) -> str:
    return folded(text).replace("_", " ").replace("-", " ")


def is_value(cell: str) -> bool:
    """Whether it is a number or a date."""
    return bool(_NUMBER.fullmatch(cell.strip())) or is_date(cell)


def is_date(cell: str) -> bool:
    return any(map(WrittenDate(cell).moment, ORDERS))


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in BLANKS_AMONG_VALUES


def is_word(cell: str) -> bool:
    return not (is_blank(cell) or is_value(cell))


def holds_values(cells: Iterable[str]) -> bool:
    """Whether most of those that are not blank are numbers or dates."""
    present = [cell for cell in cells if not is_blank(cell)]
    return 2 * sum(map(is_value, present)) > len(present)


def opens_a_note(cell: str) -> bool:
    """Whether it starts as a source line or a footnote does."""
    return bool(_NOTE.match(cell.strip()))
