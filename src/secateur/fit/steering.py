"""Between users' `Split`s and a model: reading a start and round cuts, and giving splits back."""

from __future__ import annotations

import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from secateur.data.cells import cells_of_array
from secateur.data.learning import column_index
from secateur.data.meaning import encode_cells
from secateur.engine.grow.start import Given, Start
from secateur.engine.presort.rounding import PERIODS, RoundUp, to_digits, to_period, to_step
from secateur.engine.prune import too_few_leaves
from secateur.fit.dataset import Dataset
from secateur.model.arrays import Ints, Records
from secateur.model.conditions import CategorySet, condition_of
from secateur.model.fitted import Model
from secateur.model.schema import MISSING_CATEGORY, NEW_CATEGORY, Column, Schema
from secateur.model.split import Split, check_depth, each_split
from secateur.model.tree import BY_MISSING, BY_ORDER, BY_SUBSET, LEFT, RIGHT, SPLIT, UNDECIDED, Tree
from secateur.settings import Settings, check_choice, is_amount
from secateur.support import suggestion
from secateur.views.phrases import exact_value

_SIDES = {None: UNDECIDED, "left": LEFT, "right": RIGHT}
_FINGERPRINTED_COLUMNS = 4
_UNKNOWN_ROWS = "unknown"


def read_start(settings: Settings, schema: Schema, *, is_strict: bool = True) -> Start:
    """Without `is_strict`, whatever does not suit the rows is passed over."""
    barred_sets: dict[frozenset[int], int] = {frozenset(): 0}

    def read(split: Any, place: str, barred: frozenset[int]) -> Given | None:
        if split is None:
            return None
        if not isinstance(split, Split):
            raise ValueError(f"{place} must be a secateur.Split or None, not {split!r:.60}.")
        check_depth(place)
        index, name, record = None, place, None
        categories: Ints = np.empty(0, np.int32)
        if split.column is not None:
            index = column_index(split.column, schema.names, place)
            name = f"{place}, on {schema.names[index]!r},"
            if index in barred:
                raise ValueError(f"{name} uses a column that a split above it excludes.")
            try:
                record, categories = _encoded(split, index, schema.columns[index])
            except ValueError as fault:
                raise ValueError(f"{name} {fault}") from None
        elif not split.exclude or split != Split(exclude=split.exclude):
            raise ValueError(f"{place} needs a column, unless it gives only exclude.")
        barred |= {column_index(x, schema.names, f"{place}.exclude") for x in split.exclude or ()}
        return Given(
            name=name,
            column=index,
            split=record,
            categories=categories,
            missing_side=_SIDES[split.missing],
            is_learned=split.learned_from is not None,
            barred=barred_sets.setdefault(barred, len(barred_sets)),
            left=read(split.left, f"{place}.left", barred),
            right=read(split.right, f"{place}.right", barred),
        )

    root = read(settings.start, "start", frozenset())
    n_leaves = 1 + sum(split.column is not None for split in each_split(settings.start))
    if n_leaves > (settings.max_leaves or n_leaves):
        raise too_few_leaves(settings.max_leaves or 0, n_leaves)
    barred = np.zeros((len(barred_sets), len(schema.columns)), bool)
    for columns, row in barred_sets.items():
        barred[row, list(columns)] = True
    return Start(root, barred, is_strict, has_min_leaf=settings.min_samples_leaf != "auto")


def _encoded(split: Split, index: int, column: Column) -> tuple[Records | None, Ints]:
    """Its SPLIT record, or None if it is to be searched; and the sides of any categories."""
    if not (split.missing is None or split.missing in ("left", "right")):
        raise ValueError(f"has missing={split.missing!r}. Give 'left', 'right' or nothing.")
    record, categories = np.zeros(1, SPLIT), np.empty(0, np.int32)
    record["column"], record["missing_side"] = index, _SIDES[split.missing]
    if split.at is not None and split.levels is not None:
        raise ValueError("has both at and levels. Keep one.")
    if split.at is None and split.levels is None:
        if split.missing and column.kind == "category":
            raise ValueError("names a side for blanks, but no levels. Give levels too.")
        return None, categories
    if isinstance(split.at, float) and split.at == np.inf:
        if split.missing == "left":
            raise ValueError("sends every value left, so its blanks must go right.")
        record["test"], record["missing_side"] = BY_MISSING, RIGHT
        return record, categories

    cut = 0.0
    if split.levels is not None:
        if not column.has_categories:
            raise ValueError(
                f"has levels, but the column holds {column.kind}s. "
                "Give at, or list the column in categorical_features."
            )
        is_right = np.ones(len(column.categories), bool)
        is_right[[_category_index(level, column) for level in split.levels]] = False
        if column.kind == "ordered" and np.count_nonzero(np.diff(is_right)) == 1:
            record["test"], record["low_side"] = BY_ORDER, is_right[0]
            cut = np.argmax(np.diff(is_right)) + 0.5
        elif column.direction:
            raise ValueError("does not keep the order of the levels, which monotonic_cst needs.")
        else:
            record["test"], record["categories_stop"] = BY_SUBSET, len(is_right)
            categories = (2 * np.arange(len(is_right)) + is_right).astype(np.int32)
    elif column.kind == "category":
        raise ValueError("has a cut, but the column's levels have no order. Give levels.")
    elif column.kind == "ordered":
        record["test"], cut = BY_ORDER, _category_index(split.at, column) + 0.5
    else:
        cut = _cut_of(split.at, column)
    record["cut"] = record["below"] = record["above"] = cut
    return record, categories


def _category_index(level: Any, column: Column) -> int:
    index = column.spellings.find(level) if np.ndim(level) == 0 else NEW_CATEGORY
    if index == MISSING_CATEGORY or level is None:
        raise ValueError(f"lists {level!r}, which is a blank. Say where blanks go with missing.")
    if index == NEW_CATEGORY:
        raise ValueError(
            f"names the unknown level {level!r}. {suggestion(level, column.categories)}"
        )
    return index


def _cut_of(at: Any, column: Column) -> float:
    cut = np.nan
    if column.kind == "number":
        if isinstance(at, Real | Decimal) and not isinstance(at, bool):
            with suppress(OverflowError):
                cut = float(at)
    elif np.ndim(at) == 0:
        with suppress(ValueError):
            cells = cells_of_array(np.array([at], object), "at")
            cut = float(encode_cells(replace(column, missing_values=()), cells)[:][0])
    if not np.isfinite(cut):
        example = "100" if column.kind == "number" else repr(exact_value(column, 0.0))
        raise ValueError(f"needs a {column.kind} as its cut, such as at={example}, not {at!r}.")
    return cut


def read_rounding(option: Any, schema: Schema) -> dict[int, RoundUp]:
    """By column, what raises its values to round ones."""
    if option is None:
        return {}
    if isinstance(option, Integral):
        numeric = (index for index, column in enumerate(schema.columns) if column.kind == "number")
        return dict.fromkeys(numeric, to_digits(int(option)))
    rounding = {}
    for key, step in option.items():
        index = column_index(key, schema.names, "round_cuts")
        column = schema.columns[index]
        if column.has_categories:
            raise ValueError(
                f"round_cuts names {column.name!r}, which holds levels and has no cuts."
            )
        if column.has_dates:
            check_choice(f"round_cuts[{key!r}]", step, PERIODS)
            rounding[index] = to_period(step, column)
        elif is_amount(step) and 0 < step < np.inf:
            rounding[index] = to_step(step)
        else:
            raise ValueError(f"round_cuts[{key!r}] must be a step above 0, not {step!r}.")
    return rounding


def splits_of(model: Model) -> Split | None:
    """The subtree's splits. Those that were given keep their exclusions and their source."""
    tree, inner = model.tree, model.nodes[model.is_split[model.nodes]].tolist()
    stated: dict[int, Split | None] = {0: model.settings.start}
    for node in inner:
        left, given = int(tree.nodes["left"][node]), stated[node]
        stated[left], stated[left + 1] = (given.left, given.right) if given else (None, None)
    # At a leaf, all that can have been stated is an exclusion.
    splits = {node: x for node, x in stated.items() if x and x.column is None}
    for node in reversed(inner):
        left, given = int(tree.nodes["left"][node]), stated[node]
        is_stated = given is not None and (given.at is not None or given.levels is not None)
        splits[node] = replace(
            _as_split(model, node),
            left=splits.get(left),
            right=splits.get(left + 1),
            exclude=given.exclude if given else (),
            learned_from=given.learned_from
            if given and is_stated
            else model.fingerprint or _UNKNOWN_ROWS,
        )
    return splits.get(0)


def _as_split(model: Model, node: int) -> Split:
    record = model.tree.nodes[node]
    split = model.tree.splits[record["split"]]
    column = model.schema.columns[split["column"]]
    missing: Any = next(name for name, side in _SIDES.items() if side == split["missing_side"])
    if split["test"] == BY_MISSING:
        return Split(column.name, at=np.inf, missing=missing)
    # A level that the node never saw goes to its heavier side, unless surrogates place it.
    takes_rest = record["heavier_side"] == LEFT and not record["n_surrogates"]
    condition = condition_of(model, record["split"], LEFT, takes_rest)
    if isinstance(condition, CategorySet):
        listed = enumerate(column.categories)
        levels = [
            level
            for index, level in listed
            if (index in condition.categories) != condition.is_negated
        ]
        return Split(column.name, levels=levels, missing=missing)
    cut = float(condition.high or 0)
    if column.has_dates:
        return Split(column.name, at=exact_value(column, cut), missing=missing)
    return Split(
        column.name, at=int(cut) if cut.is_integer() and abs(cut) < 2**53 else cut, missing=missing
    )


def fingerprint_of(data: Dataset, tree: Tree) -> str:
    """Checksums of y and of the columns of the first splits. They hold no row, and ignore order."""
    inner = tree.nodes[: 8 * _FINGERPRINTED_COLUMNS]
    columns = tree.splits["column"][inner["split"][inner["left"] > 0]].tolist()
    first = [*dict.fromkeys(columns)][:_FINGERPRINTED_COLUMNS]
    return "-".join(map(_checksum, [data.rows.y, *(data.table[:, index] for index in first)]))


def is_start_from(data: Dataset) -> bool:
    """Whether these rows chose any of the given splits, though a column may since have gone."""
    fingerprints = {split.learned_from for split in each_split(data.settings.start)} - {None}
    if not fingerprints:
        return False
    of_y = _checksum(data.rows.y)
    matching = [parts[1:] for x in fingerprints if (parts := str(x).split("-"))[0] == of_y]
    present = {*map(_checksum, data.table.T)} if matching else set()
    return any(2 * len(present.intersection(parts)) > len(set(parts)) for parts in matching)


def _checksum(values: Any) -> str:
    bits = np.asarray(values, np.float64).view(np.uint64)
    # A whole number's low bits are all 0, so its high bits are added up apart.
    sums = struct.pack("<3Q", len(bits), np.add.reduce(bits, None), np.add.reduce(bits >> 40, None))
    return f"{zlib.crc32(sums) & 0xFFFF:04x}"
