"""The independent units of a table: its rows, or its groups, with any copies of a row as one.

Folds keep a unit whole, the level guard leaves it out whole, a resample draws it whole, and every
standard error counts units. Where `units` is None, each row is one, and so is each copy of a count.
In a resample, a unit of -1 says the same of one row.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from secateur.model.arrays import Floats, Ints
from secateur.model.schema import Column, Schema

LEAST_SHARE = 0.01  # of the rows. Fewer copies than this change no figure by much
_FEWEST_DISTINCT = 20
_OVER_CHANCE = 2.0
_MOST_FEW_VALUES = 100
_ROWS_TRIED = 48
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_units(
    table: Floats, schema: Schema, y: Any, rows: Ints, groups: Ints | None
) -> tuple[Ints | None, int]:
    """Each row's unit, and how many of `rows` are copies that have been joined to another."""
    targets = np.asarray(y, np.float64).reshape(len(table), -1)
    if groups is not None:  # copies within a group are together already
        keys = row_keys([groups[rows].astype(float), *table[rows].T, *targets[rows].T])
        rows = rows[np.sort(np.unique(keys, return_index=True)[1])]
    copy_of = find_copies(table, schema.columns, targets, rows)
    if copy_of is None:
        return groups, 0
    n_copies = len(rows) - int(copy_of.max()) - 1
    if groups is None:
        units = np.zeros(len(table), np.int64)
        units[rows] = _in_order_of_appearance(copy_of)
        return units, n_copies
    joined = _joined(groups, rows, copy_of)
    # A few large groups would all be chained into one by a handful of shared rows.
    return (joined, n_copies) if np.bincount(joined).max() <= len(table) / 4 else (groups, 0)


def _in_order_of_appearance(numbers: Ints) -> Ints:
    """So that a table with copies is dealt the same folds as the table without them."""
    first = np.unique(numbers, return_index=True)[1]
    return np.argsort(np.argsort(first))[numbers]


def _joined(groups: Ints, rows: Ints, copy_of: Ints) -> Ints:
    from scipy.sparse import coo_array, csgraph

    size = int(groups.max()) + 1
    ends = groups[rows], size + copy_of
    links = coo_array((np.ones(len(rows)), ends), (size + len(rows),) * 2)
    return csgraph.connected_components(links, directed=False)[1][groups]


def mean_and_error(moments: Floats, weight: float, squared_weight: float) -> tuple[Any, Any]:
    """The weighted mean of a value over units, and its standard error.

    For units of weight w and mean value d, the last axis of `moments` has the sums of w d, w² d and
    w² d². The error is ``sqrt(sum(w² (d - mean)²)) / sum(w)``.
    """
    mean = moments[..., 0] / weight
    spread = moments[..., 2] - 2 * mean * moments[..., 1] + mean * mean * squared_weight
    return mean, np.sqrt(np.maximum(spread, 0)) / weight


def find_copies(table: Floats, columns: tuple[Column, ...], y: Floats, rows: Ints) -> Ints | None:
    """If more of these rows repeat than chance explains, a number for each that its copies share.

    `y` has a column for each part of the target.
    """
    if len(rows) <= _FEWEST_DISTINCT or not _has_repeats(y[rows, 0]):
        return None
    parts = []
    for index, column in enumerate(columns):
        values = table[:, index] if len(rows) == len(table) else table[rows, index]
        if _has_repeats(values):
            parts.append(values)
        elif not _is_serial(column, values):
            return None
    targets = list(y[rows].T)
    keys = row_keys([*parts, *targets])
    if not (parts and _has_repeats(keys, is_sampled=False)):
        return None
    _, first, copy_of, sizes = np.unique(keys, True, True, True)
    is_natural = len(first) < _FEWEST_DISTINCT or _could_be_chance(parts, targets, first, sizes)
    return None if is_natural else copy_of


def row_keys(columns: list[Floats]) -> Ints:
    """A hash of each row."""
    keys = np.zeros(len(columns[0]), np.uint64)
    for values in columns:
        keys ^= (values + 0.0).view(np.uint64)  # which makes -0.0 the same as 0.0
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    return keys


def _has_repeats(values: Floats | Ints, is_sampled: bool = True) -> bool:
    """Whether enough are equal to an earlier one, or blank. Mostly the first few show it."""
    for some in (values[:64], values[:1024], values) if is_sampled else (values,):
        ordered = np.sort(some)
        n_repeats = np.count_nonzero(~(ordered[1:] > ordered[:-1]))
        if n_repeats >= (
            len(some) / 4 if len(some) < len(values) else max(LEAST_SHARE * len(some), 3)
        ):
            return True
    return False


def _is_serial(column: Column, values: Floats) -> bool:
    """Of a column with no repeats: a row's number, key or time of loading differs in its copies."""
    return column.kind != "number" or bool((values % 1 == 0).all())


def _could_be_chance(parts: list[Floats], targets: list[Floats], first: Ints, sizes: Ints) -> bool:
    """`first` has one row of each distinct kind, and `sizes` how often that kind occurs."""
    n_rows = len(parts[0])
    tallies = [np.unique(values, return_counts=True)[1] for values in (*parts, *targets)]
    is_few = np.array([len(tally) <= min(_MOST_FEW_VALUES, n_rows / 5) for tally in tallies])
    if is_few.all() and n_rows >= 10 * len(first):
        return True

    # A target of few values may follow from the columns, so its agreeing is no coincidence.
    is_counted = ~is_few | (np.arange(len(tallies)) < len(parts))
    agreements = np.array([_n_pairs(tally) for tally in tallies]) / _n_pairs(np.array([n_rows]))
    if (
        _n_pairs(sizes)
        <= _OVER_CHANCE * _n_pairs(np.array([n_rows])) * agreements[is_counted].prod()
    ):
        return True

    # Columns that depend on each other repeat more than that. But then rows also nearly repeat.
    repeated = np.flatnonzero(sizes > 1)
    tried = repeated[np.linspace(0, len(repeated) - 1, min(len(repeated), _ROWS_TRIED)).astype(int)]
    order = np.argsort([-len(tally) for tally in tallies[: len(parts)]], kind="stable")
    ranked = [(parts[index][first], 1 if is_few[index] else 3) for index in order]
    distances = np.array([_distance_to_nearest(row, ranked) for row in tried])
    return bool(np.mean(distances <= 1) >= 0.5 or np.mean(distances <= 2) >= 0.9)


def _n_pairs(sizes: Ints) -> float:
    return float((sizes * (sizes - 1.0)).sum() / 2)


def _distance_to_nearest(row: int, columns: list[tuple[Floats, int]]) -> int:
    """The summed cost of the columns in which the nearest other row differs; 3 for any more."""
    distances, others = np.zeros(len(columns[0][0]), np.int32), None
    distances[row] = 3
    for values, cost in columns:
        their_values = values if others is None else values[others]
        differs = ~np.isnan(their_values) if np.isnan(values[row]) else their_values != values[row]
        distances += differs if cost == 1 else differs * np.int32(cost)
        is_near = distances <= 2
        if 8 * np.count_nonzero(is_near) < len(distances):  # picking rows out costs several passes
            (near,) = is_near.nonzero()
            others, distances = near if others is None else others[near], distances[near]
            if not len(near):
                break
    return int(distances.min(initial=3))
