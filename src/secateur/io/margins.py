"""Rows under the header that are not data: units, totals, notes, and the header again."""

from __future__ import annotations

import re
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secateur.data.text_column import parse_numbers
from secateur.io.headers import holds_values, is_blank, is_value, is_word, opens_a_note
from secateur.model.arrays import Floats, Ints
from secateur.model.spellings import folded

_TOTAL = "(grand |sub[- ]?)?total(s|e|es)?|sum|summe|somme|(ins)?gesamt|totaal"
_TOTAL += "|合計|合计|总计|итого"
# Such a label may be a name, so the row's sums must hold.
_TOTAL_LABEL = rf"(?i)^\s*(({_TOTAL})(\W.*)?|.+\btotal)\s*$"
_BARE_TOTAL = re.compile(rf"({_TOTAL}):?")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°²³µ$€£¥].*|(in |per )?([kmcn]?[gmlswvja]|[kmg]wh?|k?(cal|pa|hz)"
    r"|mmhg|bpm|ppm|ft|lbs?|oz|mph|[cfkhdt]|min|sec|yrs?"
    r"|(year|month|week|day|hour|minute|second|unit|point)s?"
    r"|count|number|persons|people|percent|pct|thousands|millions|1?,?000s|usd|eur|gbp|chf|units?)"
)
_RULE = re.compile(r"[-=_+\u2500 ]{3,}")
_ROWS_SAMPLED, _COLUMNS_SAMPLED = 50, 60
_LAST_ROWS = 30  # in which notes and a last total are looked for
_LABEL_COLUMNS = 3  # in which a total's label may stand
_SUBTOTALS_TRIED = 20
_MOST_FOOTER_ROWS = 8  # a total, and the averages and such below it


class Margins:
    """Finds such rows in each batch of a file's text, and counts them by what they are."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}  # the start of the first such row
        self._has_subtotals = False

    def rows_in(self, table: pa.Table, records: Ints, is_first: bool, is_last: bool) -> list[int]:
        batch = _Batch(table)
        n_units = batch.n_unit_rows() if is_first else 0
        end = batch.start_of_notes(records) if is_last else len(table)
        totals = batch.subtotals(end, self._has_subtotals)
        self._has_subtotals |= len(totals) > 1
        by_kind = {
            "units row": range(n_units),
            "repeated header": batch.repeated_headers(),
            "total row": {*totals, *(batch.footer(end, totals) if is_last else ())},
            "note": range(end, len(table)),
        }
        for what, rows in by_kind.items():
            if rows:
                self.counts[what] += len(rows)
                self.examples.setdefault(what, " ".join(filter(None, batch.row(min(rows))))[:40])
        return [row for rows in by_kind.values() for row in rows]


class _Batch:
    def __init__(self, table: pa.Table) -> None:
        self._table = table.select(range(min(table.num_columns, _COLUMNS_SAMPLED)))
        self._numbers: dict[int, list[Floats]] = {}

    def row(self, row: int) -> list[str]:
        return [column[row].as_py().strip() for column in self._table.columns]

    @cached_property
    def _samples(self) -> list[list[str]]:
        return [column[:_ROWS_SAMPLED].to_pylist() for column in self._table.columns]

    @cached_property
    def _holds_values(self) -> list[bool]:
        return [holds_values(sample[1:]) for sample in self._samples]

    def _times_in(self, index: int, cell: str) -> int:
        return int(pc.sum(pc.equal(pc.utf8_trim_whitespace(self._table[index]), cell)).as_py())

    def n_unit_rows(self) -> int:
        n_rows = 0
        while n_rows < min(2, len(self._table) - 1) and self._is_units(self.row(n_rows)):
            n_rows += 1
        return n_rows

    def _is_units(self, cells: list[str]) -> bool:
        """Only what is plainly a unit. Any other word among numbers is refused later, by line."""
        if len(cells) == 1 or any(map(is_value, cells)):
            return False
        if all(map(_RULE.fullmatch, cells)):
            return True
        above_values = {at: cell for at, cell in enumerate(cells) if self._holds_values[at]}
        if any(
            is_word(x) and x[0] not in "([" for at, x in enumerate(cells) if at not in above_values
        ):
            return False
        if words := [cell.lower() for cell in above_values.values() if is_word(cell)]:
            return 2 * sum(bool(_UNIT.fullmatch(word)) for word in words) >= len(words)
        has_no_unit = [
            x == "-" and self._times_in(at, x) == 1 for at, x in above_values.items() if x
        ]
        return "" in cells and len(self._table) > 10 and bool(has_no_unit) and all(has_no_unit)

    def repeated_headers(self) -> list[int]:
        names = self._table.column_names
        if len(names) < 2:
            return []
        is_header: Any = pc.equal(self._table[len(names) - 1], names[-1])
        for index in range(len(names) - 1) if pc.any(is_header).as_py() else ():
            is_header = pc.and_(is_header, pc.equal(self._table[index], names[index]))
        rows: list[int] = np.flatnonzero(is_header).tolist()
        return rows if rows and any(self._holds_values) else []

    def start_of_notes(self, records: Ints) -> int:
        """The first of the last rows that hold only prose; the number of rows if there is none."""
        start = n_rows = len(self._table)
        for row in range(n_rows - 1, max(n_rows - _LAST_ROWS, 0), -1):
            filled = [(index, cell) for index, cell in enumerate(self.row(row)) if cell]
            if not filled or self._table.num_columns == 1:
                break
            index, cell = filled[0]
            is_marked = opens_a_note(cell) and not opens_a_note(self._samples[index][0])
            is_out_of_place = self._holds_values[index]
            if not is_word(cell) or (len(filled) > 1 and not (is_marked and is_out_of_place)):
                break
            is_prose = len(cell.split()) > 2 and self._times_in(index, cell) == 1
            follows_gap = records[row] - records[row - 1] > 1
            if is_marked or (is_prose and (follows_gap or is_out_of_place)):
                start = row
        return start

    def subtotals(self, end: int, are_expected: bool) -> list[int]:
        """Rows that are labelled as totals, if their sums hold or a number should stand there."""
        labelled: dict[int, int] = {}
        for index in range(min(_LABEL_COLUMNS, self._table.num_columns - 1))[::-1]:
            if index == 0 or not self._holds_values[index]:
                is_label = pc.match_substring_regex(self._table[index][:end], _TOTAL_LABEL)
                labelled |= dict.fromkeys(np.flatnonzero(is_label).tolist(), index)
        rows = sorted(labelled)
        tried = rows[:_SUBTOTALS_TRIED]
        n_totals = sum(self._is_total(row, labelled[row], rows) for row in tried)
        if not are_expected and n_totals < 0.8 * len(tried):
            return []
        return [row for row in rows if self._has_only_figures(row, labelled[row])]

    def _has_only_figures(self, row: int, label_place: int) -> bool:
        rest = self.row(row)[label_place + 1 :]
        return all(folded(cell) in ("all", "total") or not is_word(cell) for cell in rest)

    def _is_total(self, row: int, label_place: int, labelled: list[int]) -> bool:
        if not self._has_only_figures(row, label_place):
            return False
        if self._holds_values[label_place]:
            return True
        since = max((other + 1 for other in labelled if other < row), default=0)
        data = np.setdiff1d(np.arange(len(self._table)), labelled)
        for rows in (np.arange(since, row), data[data < row], data):
            holds = self._sums_hold(row, rows)
            if any(holds) and 2 * sum(holds) >= len(holds):
                return True
        return False

    def footer(self, end: int, totals: list[int]) -> range:
        """A last total, whose sums need not hold or be in view, and the statistics below it."""
        for row in range(end - 1, max(end - 1 - _MOST_FOOTER_ROWS, 1), -1):
            cells = self.row(row)
            index, label = next(((at, cell) for at, cell in enumerate(cells) if cell), (0, ""))
            if len(cells) == 1 or not self._has_only_figures(row, index):
                break
            if not is_word(label):
                return range(row, end if self._is_unlabelled_total(row, totals) else row)
            is_bare = _BARE_TOTAL.fullmatch(folded(label))
            if is_bare and (row in totals or self._stands_out(row, index)):
                return range(row, end)
            if self._times_in(index, label) > 1:
                break
        return range(0)

    def _stands_out(self, row: int, label_place: int) -> bool:
        """Whether its label is unique, and it has a gap where no row has, or the largest figure."""
        cells = self.row(row)
        has_odd_gap = any(
            not cell and not any(map(is_blank, sample[:row]))
            for cell, sample in zip(cells, self._samples, strict=True)
        )
        is_unique = self._times_in(label_place, cells[label_place]) == 1
        return is_unique and (has_odd_gap or any(self._are_largest(row)))

    def _is_unlabelled_total(self, row: int, totals: list[int]) -> bool:
        """Among few rows and one figure, a sum could hold by chance."""
        if "" not in self.row(row):
            return False
        holds = self._sums_hold(row, np.setdiff1d(np.arange(row), totals))
        return row * len(holds) >= 10 and all(holds) and all(self._are_largest(row))

    def _are_largest(self, row: int) -> list[bool]:
        return [
            any(values[row] > np.nanmax(values[:row], initial=0) for values in readings)
            for readings in self._figures(row)
        ]

    def _sums_hold(self, row: int, above: Any) -> list[bool]:
        """For each figure in a row, whether it is the sum of those above, within their rounding."""
        return [
            len(above) > 1
            and any(0 < abs(x[row]) >= 1e4 * abs(np.nansum(x[above]) - x[row]) for x in readings)
            for readings in self._figures(row)
        ]

    def _figures(self, row: int) -> list[list[Floats]]:
        """The columns in which a row has a figure, each read with either decimal mark."""
        indices = [index for index, cell in enumerate(self.row(row)) if is_value(cell)][:4]
        for index in set(indices) - self._numbers.keys():
            texts = pc.utf8_trim_whitespace(self._table[index]).combine_chunks().dictionary_encode()
            self._numbers[index] = [
                values.take(texts.indices).to_numpy(zero_copy_only=False)
                for values in parse_numbers(texts.dictionary).values()
            ]
        return [self._numbers[index] for index in indices]
