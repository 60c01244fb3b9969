"""Dividing rows among cross-validation folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.engine.target import Sample
from secateur.model.arrays import Ints

# Up to this many rows, an aggregated table is dealt copy by copy, which gives it exactly the folds
# of the expanded table. Beyond, each row's count is divided by one multinomial draw.
_MOST_COPIES_DEALT = 5_000_000


@dataclass(frozen=True)
class Folds:
    n_folds: int
    # For one fold: how many copies of each row of the table it trains on, and tests.
    counts: Callable[[int], tuple[Ints, Ints]]
    # True if a row that two folds test is the same observation twice, not two of its copies.
    may_repeat: bool

    def divide(self, fold: int) -> tuple[Sample, Ints, Ints]:
        """What the fold trains on, the rows that it tests, and their counts."""
        trained, tested = self.counts(fold)
        sample, rows = Sample.of(trained), np.flatnonzero(tested)
        if sample.size == 0:
            raise ValueError(f"Fold {fold} of cv has no training row with any weight.")
        return sample, rows.astype(np.uint32), tested.take(rows)


def dealt_folds(
    n_folds: int, counts: Ints, strata: Ints | None, units: Ints | None, rng: np.random.Generator
) -> Folds:
    """Shuffled folds that keep strata in proportion and units whole. Fewer if rows are few."""
    rows = np.flatnonzero(counts)
    if units is not None:
        _, first, unit_of_row = np.unique(units[rows], return_index=True, return_inverse=True)
        if len(first) < 2:
            raise ValueError("groups has only one group, and cross-validation needs two or more.")
        n_folds = min(n_folds, len(first))
        fold = np.full(len(counts), -1)
        fold[rows] = _deal(rows[first], strata, n_folds, rng)[unit_of_row]
        return _complementary(n_folds, counts, lambda number: counts * (fold == number))

    n_copies = int(counts.sum())
    n_folds = min(n_folds, n_copies) if n_copies > 1 else 0
    if n_copies > max(_MOST_COPIES_DEALT, len(rows)):
        shares = rng.multinomial(counts, np.full(n_folds, 1 / n_folds))
        return _complementary(n_folds, counts, lambda number: shares[:, number])
    if n_copies == len(rows):
        fold = np.full(len(counts), -1, np.min_scalar_type(-1 - n_folds))
        fold[rows] = _deal(rows, strata, max(n_folds, 1), rng)
        return _complementary(n_folds, counts, lambda number: (fold == number).view(np.int8))
    copies = np.repeat(rows, counts[rows])
    fold = _deal(copies, strata, max(n_folds, 1), rng)
    return _complementary(
        n_folds, counts, lambda number: np.bincount(copies[fold == number], minlength=len(counts))
    )


def given_folds(pairs: Sequence[tuple[Ints, Ints]], counts: Ints) -> Folds:
    """Folds from pairs of row positions. A row's copies all go where the row does."""

    if not counts.all():  # a resample can leave a fold nothing to train on
        pairs = [pair for pair in pairs if counts[pair[0]].any()] or pairs

    def counts_in(number: int) -> tuple[Ints, Ints]:
        train, test = (np.bincount(rows, minlength=len(counts)) for rows in pairs[number])
        return counts * train, counts * (test > 0)

    return Folds(len(pairs), counts_in, may_repeat=True)


def with_copies_together(
    pairs: Sequence[tuple[Ints, Ints]], units: Ints, counts: Ints
) -> list[tuple[Ints, Ints]]:
    """The same folds, but each row goes wherever the first row of its unit does."""
    rows = np.flatnonzero(counts)
    _, first, unit_of_row = np.unique(units[rows], return_index=True, return_inverse=True)
    leaders = rows[first][unit_of_row]

    def following(positions: Ints) -> Ints:
        return rows.repeat(np.bincount(positions, minlength=len(counts))[leaders])

    return [(following(train), following(test)) for train, test in pairs]


def _complementary(n_folds: int, counts: Ints, tested: Callable[[int], Ints]) -> Folds:
    def counts_in(number: int) -> tuple[Ints, Ints]:
        test = tested(number)
        return counts - test, test

    return Folds(n_folds, counts_in, may_repeat=False)


def _deal(rows: Ints, strata: Ints | None, n_folds: int, rng: np.random.Generator) -> Ints:
    """Shuffle, gather each stratum together, and deal round the folds like cards."""
    order = rng.permutation(len(rows))
    if strata is not None:
        small = strata.astype(np.min_scalar_type(strata.max()))  # for NumPy's radix sort
        order = order[np.argsort(small[rows[order]], kind="stable")]
    fold = np.empty(len(rows), np.int32)
    fold[order] = np.arange(len(rows)) % n_folds
    return fold


def generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31)
    return np.random.default_rng(random_state)


def checked_pairs(pairs: Any, n_rows: int) -> list[tuple[Ints, Ints]]:
    checked = []
    for number, pair in enumerate(pairs):
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError(f"Fold {number} of cv is not a pair of (train, test) positions.")
        train, test = (_checked_rows(rows, n_rows, number) for rows in pair)
        checked.append((train, test))
    if not checked:
        raise ValueError("cv gave no folds. If it is a generator, it is used up: make it a list.")
    return checked


def _checked_rows(positions: Any, n_rows: int, number: int) -> Ints:
    rows = np.asarray(positions)
    if rows.dtype == bool and rows.shape == (n_rows,):
        return np.flatnonzero(rows)
    is_positions = rows.ndim == 1 and (rows.size == 0 or rows.dtype.kind in "iu")
    if not is_positions or (rows.size and not 0 <= rows.min() <= rows.max() < n_rows):
        raise ValueError(f"Fold {number} of cv must hold row positions from 0 to {n_rows - 1}.")
    return rows.astype(np.int32)
