"""Text files: CSV, TSV, and cells set apart by spaces."""

from __future__ import annotations

import codecs
import csv
import gzip
import io
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice, takewhile
from operator import itemgetter
from pathlib import Path
from typing import IO

import chardet
import pyarrow as pa
import pyarrow.csv

from secateur.io.headers import ROWS_SEARCHED, checked_names, find_header, is_value, opens_a_note
from secateur.io.source import FileOptions, Source, text_batches
from secateur.model.spellings import folded

_SEPARATORS = ",;\t|"
_BYTES_SAMPLED = 1 << 24
_BLOCK_BYTES, _BLOCK_LINES = 1 << 22, 500  # the larger, since each block costs for each column
_HEAD_BYTES, _FEWEST_HEAD_LINES = 1 << 21, 20  # of a very wide file, fewer lines are searched
_MOST_NOTES = 100
LONGEST_CELL = 1 << 20

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_FOREIGN_WORD = re.compile(rb"[\x80-\xff]{4}")  # no Western language has four accents in a row

_TOKEN = re.compile(r'"((?:\\"|""|[^"])*)"(?!\S)|\S+')
_ESCAPED_QUOTE = re.compile(r'\\"|""')  # R writes the first, and spreadsheets the second


class DelimitedFile(Source):
    def __init__(
        self,
        path: Path,
        origin: str,
        is_gzipped: bool,
        wanted: Collection[str],
        options: FileOptions,
    ) -> None:
        csv.field_size_limit(LONGEST_CELL)
        self._path, self.origin, self._is_gzipped = path, origin, is_gzipped
        self._encoding = options.encoding or self._likely_encoding()
        head = list(islice(self._lines(), _FEWEST_HEAD_LINES))
        self._line_length = max(map(len, head), default=1)
        n_lines = min(max(_HEAD_BYTES // self._line_length, len(head)), ROWS_SEARCHED)
        head = list(islice(self._lines(), n_lines))
        self.separator = options.separator or _likely_separator(head, wanted)
        self._spacing = Spacing(head, wanted) if self.separator == " " else None
        self._has_padded_quotes = bool(re.search(f'{re.escape(self.separator)} +"', "".join(head)))
        first_lines, last_lines, rows = [*zip(*self._rows(head, False), strict=True)] or [()] * 3
        header = find_header(rows, wanted, options)
        if header is None:
            raise ValueError(f"{origin} is empty.")
        start = header.first_data_row
        self._header_end = last_lines[start - 1] if start else first_lines[0] - 1
        names, self.n_titles = header.names, header.n_full_rows_above
        is_as_r_writes = self.separator == "\t" or head[self._header_end - 1].startswith('"')
        if _has_row_names(names, rows[start:], is_as_r_writes):
            names = ["", *names]
        self.names, self.lacks_header = checked_names(names, origin), header.is_made_up
        self._width = len(self.names)
        while not self.names[self._width - 1]:  # a separator at the end of the line
            self._width -= 1

    def batches(self) -> Iterator[pa.Table]:
        """Arrow reads for as long as the file is regular. From the first doubt on, `_records`
        does: it is ten times slower, but can pass over what is harmless and name a line."""
        n_read = 0
        try:
            if not (self._has_padded_quotes or self._spacing) and len(self.names) > 1:
                for batch in self._arrow_batches():
                    if any(_spans_lines(cells) for cells in batch.columns):
                        break  # which an unclosed quote would cause
                    yield batch
                    n_read += len(batch)
                else:
                    return
        except (pa.ArrowInvalid, UnicodeError):
            pass
        yield from text_batches(
            (row for _, row in islice(self._records(), n_read, None)), self.names
        )

    def place_of(self, record: int) -> str:
        return f"line {next(islice(self._records(), record, None))[0]}"

    def _arrow_batches(self) -> Iterator[pa.Table]:
        keys = [str(index) for index in range(len(self.names))]
        # Arrow's own gzip reader, because its threads must not call back into Python at exit.
        with pa.input_stream(self._path, "gzip" if self._is_gzipped else None) as stream:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(
                    column_names=keys,
                    skip_rows=self._header_end,
                    encoding=self._encoding,
                    block_size=min(max(_BLOCK_BYTES, _BLOCK_LINES * self._line_length), 1 << 28),
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.string())),
            ):
                yield pa.table(batch.columns, self.names)

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """Each row under the header, with the line that it starts on."""
        width = len(self.names)
        lines = islice(self._lines(), self._header_end, None)
        previous = self._header_end
        ragged: list[tuple[int, int]] = []  # the line and length of rows that may be notes
        for first, last, cells in self._rows(lines, is_strict=True, before=previous):
            if width == 1:  # an empty line between values is a blank one
                yield from ((line, [""]) for line in range(previous + 1, first))
            follows_gap, previous = first > previous + 1, last
            if len(cells) != width:
                filled = [index for index, cell in enumerate(cells) if cell.strip(" \t\xa0\x1a")]
                if not filled or (len(cells) == 1 and cells[0].startswith("# ")):
                    previous = first - 1
                    continue
                if len(cells) < self._width or filled[-1] >= width:
                    ragged.append((first, len(cells)))
                    if (
                        _is_note(cells, follows_gap or len(ragged) > 1)
                        and len(ragged) < _MOST_NOTES
                    ):
                        continue
                cells = (cells + [""] * width)[:width]
            if ragged and any(map(str.strip, cells)):  # notes stand only below the last row
                raise ValueError(self._ragged(*ragged[0]))
            yield first, cells
        self.n_notes = len(ragged)

    def _ragged(self, line: int, n_cells: int) -> str:
        sizes = f"the row has {n_cells} cells, and the header {self._width}"
        problem = f"{self.origin}, line {line}: {sizes}."
        if n_cells < self._width:
            return (
                f"{problem} It is short from column {self.names[n_cells]!r} on. "
                "Fill it in, with separators for any blanks, or delete it."
            )
        return (
            f"{problem} It runs past the last column, {self.names[self._width - 1]!r}. "
            f"Put quotes around any cell that holds {self.separator!r}."
        )

    def _rows(
        self, lines: Iterable[str], is_strict: bool, before: int = 0
    ) -> Iterator[tuple[int, int, list[str]]]:
        """The first line, the last line and the cells of each row."""
        if self._spacing:
            for number, cells in enumerate(map(self._spacing.cells, lines), before + 1):
                if cells:
                    yield number, number, cells
            return
        pending: list[str] = []
        dialect = {"delimiter": self.separator, "skipinitialspace": self._has_padded_quotes}
        reader = csv.reader((pending.append(line) or line for line in lines), **dialect)  # type: ignore[arg-type,func-returns-value]
        first = before + 1
        try:
            for cells in reader:
                if is_strict and (len(pending) > 1 or (cells and cells[-1].endswith(("\n", "\r")))):
                    list(csv.reader(pending, strict=True, **dialect))  # type: ignore[arg-type]
                if cells:
                    yield first, before + reader.line_num, cells
                first = before + reader.line_num + 1
                pending.clear()
        except csv.Error:
            raise ValueError(
                f"{self.origin}, line {first}: a quote is opened and not closed, or a cell has "
                f"more than {LONGEST_CELL:,} characters. Close the quote, or remove it."
            ) from None

    def _lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self._open(), self._encoding, newline="") as file:
            try:
                yield from file
            except UnicodeError:
                raise ValueError(self._unknown_encoding()) from None

    def _open(self) -> IO[bytes]:
        return gzip.open(self._path) if self._is_gzipped else self._path.open("rb")  # type: ignore[return-value]

    def _likely_encoding(self) -> str:
        with self._open() as file:
            sample = file.read(_BYTES_SAMPLED)
        guess = chardet.detect(sample, max_bytes=_BYTES_SAMPLED, include_encodings=_ENCODINGS)
        name = codecs.lookup(guess["encoding"] or "ascii").name
        if name == "cp1252" and _FOREIGN_WORD.search(sample):
            raise ValueError(self._unknown_encoding())
        return "utf-8" if name == "ascii" else name  # for whatever follows the sample

    def _unknown_encoding(self) -> str:
        return (
            f"{self.origin} is not text in the encoding that was tried. Name its encoding, as in "
            "--encoding cp1251, or save it as UTF-8."
        )


def _is_note(cells: list[str], is_set_apart: bool) -> bool:
    """Of a row of the wrong length. One that was cut short in copying must not pass for a note."""
    text = " ".join(cells).strip()
    is_prose = " " in text and not any(map(is_value, cells[:1] if len(cells) > 3 else cells))
    return opens_a_note(text) or (is_prose and is_set_apart)


def _has_row_names(header: list[str], rows: Collection[list[str]], is_as_r_writes: bool) -> bool:
    """R's write.table starts each row with its name, and gives that column no heading."""
    full = [row for row in rows if len(row) >= len(header)]
    if len(full) < 2 or any(len(row) != len(header) + 1 for row in full):
        return False
    names = [row[0] for row in full]
    are_counted = names in ([*map(str, range(first, first + len(names)))] for first in (0, 1))
    are_names = are_counted or (is_as_r_writes and len(set(names)) == len(names))
    return are_names and any(row[-1].strip() for row in full)


def _likely_separator(lines: list[str], wanted: Collection[str]) -> str:
    names, heading = {*map(folded, wanted)}, folded(lines[0]).strip('"') if lines else ""

    def has_a_name(cells: list[str]) -> bool:
        return not names.isdisjoint(map(folded, cells))

    marked = (re.split(r'[,;\t|"]', line) for line in lines[1:])
    if heading in names and not any(map(has_a_name, marked)):
        return "\x1f"  # one column, whose commas are part of its numbers
    evenness, usual = max(
        ((_evenness(lines, mark), mark) for mark in _SEPARATORS), key=itemgetter(0)
    )
    filled = [line for line in lines if line.strip()]
    for line in filled:
        if usual in line and has_a_name([cell.strip(' "\r\n') for cell in line.split(usual)]):
            return usual
    spaced = [cells for cells in map(split_on_spaces, filled) if len(cells) > 1]
    if 2 * len(spaced) <= len(filled):
        return usual
    if 2 * evenness[0] < len(filled) or has_a_name(spaced[0]):
        return " "
    # With no header to go by: a tab among runs of spaces, or commas that are all decimal marks.
    is_even = len(spaced) == len(filled) and len({*map(len, spaced)}) == 1
    if usual == "\t":
        return " " if is_even and all(re.search(r"\d  +\d", line) for line in filled) else usual
    marked_cells = (cell for cells in spaced for cell in cells if usual in cell)
    return " " if is_even and all(re.fullmatch(r"-?\d+,\d+", x) for x in marked_cells) else usual


def _evenness(lines: list[str], separator: str) -> tuple[int, int]:
    """How many rows this separator gives the same number of cells, and that number."""
    try:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return 0, 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((n_rows, width) for width, n_rows in widths.items()), default=(0, 0))


def _spans_lines(cells: pa.Array) -> bool:
    data = cells.chunk(0).buffers()[2]
    return data is not None and (b"\n" in (text := data.to_pybytes()) or b"\r" in text)


def split_on_spaces(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [
        token[0] if token[1] is None else _ESCAPED_QUOTE.sub('"', token[1])
        for token in _TOKEN.finditer(line)
    ]


class Spacing:
    """Splits by where the columns stand if they are aligned, and otherwise on every space."""

    def __init__(self, head: list[str], wanted: Collection[str]) -> None:
        names = [*map(folded, wanted)]
        has_name = (any(name in folded(line) for name in names) for line in head)
        start = next((index for index, has in enumerate(has_name) if has), 0)
        lines = [line.rstrip() for line in takewhile(str.strip, head[start:])]
        lines = lines[:1] + [line for line in lines[1:] if not opens_a_note(line)]
        widths = [len(split_on_spaces(line)) for line in lines]
        is_even = len(set(widths)) <= 1 or (
            set(widths[1:]) == {widths[0] + 1} and '"' in lines[0]  # R's row names
        )
        spans = _aligned_spans(lines, gap=2) if is_even else _aligned_spans(lines, gap=1)
        if is_even and any(
            _has_two_cells(line[slice(*line_span)]) for line in lines for line_span in spans
        ):
            spans = []
        self._starts = [start for start, _ in spans] if len(spans) > 1 else []
        self._stops = [stop for _, stop in spans]

    def cells(self, line: str) -> list[str]:
        if not self._starts or not line.strip():
            return split_on_spaces(line)
        words: list[list[str]] = [[] for _ in self._starts]
        for word in re.finditer(r"\S+", line):
            first = bisect_left(self._stops, word.start() + 1)
            last = bisect_left(self._starts, word.end()) - 1
            if first != last:  # out of line, so it is a title, a note or a faulty row
                return [line.strip()]
            words[first].append(word[0])
        return [" ".join(group) for group in words]


def _has_two_cells(text: str) -> bool:
    """Two words may be one name, but a number or a quoted text stands alone."""
    words = text.split()
    return '"' in text or (len(words) > 1 and any(map(is_value, words)))


def _aligned_spans(lines: list[str], gap: int) -> list[tuple[int, int]]:
    """The stretches between the places at which every line has `gap` spaces or more."""
    is_inked = bytearray(max(map(len, lines), default=0))
    for line in lines:
        for word in re.finditer(r"\S+", line):
            is_inked[word.start() : word.end()] = b"x" * len(word[0])
    spans: list[tuple[int, int]] = []

    def has_data(start: int, stop: int) -> bool:
        return any(line[start:stop].strip() for line in lines[1:])

    for start, stop in (stretch.span() for stretch in re.finditer(b"x+", is_inked)):
        # One space apart, a stretch with no name or no data is a second word and not a column.
        is_named = bool(lines[0][start:stop].strip())
        is_close = bool(spans) and start - spans[-1][1] == 1
        is_column = is_close and is_named and has_data(start, stop) and has_data(*spans[-1])
        if is_close and not (is_column and gap == 1):
            start = spans.pop()[0]
        spans.append((start, stop))
    return spans
