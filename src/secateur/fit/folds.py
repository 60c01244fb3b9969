"""Dividing rows among cross-validation folds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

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
