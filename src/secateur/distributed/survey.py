"""A first look at each partition of a Dask frame, and what all of those add up to."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from secateur.data.learning import in_name_order, learn_schema
from secateur.data.tables import as_table
from secateur.data.vectors import TARGET, check_class_count, read_labels, read_numbers, refuse_rows
from secateur.distributed.bins import Bins, Sketch
from secateur.engine.presort.columns import refuse_infinity
from secateur.model.arrays import Floats, Ints
from secateur.model.schema import MICROSECONDS_PER_DAY, Column, Notation, Schema
from secateur.model.spellings import category_text

MAX_CATEGORIES = 65_000
Y, WEIGHT, GROUP, EXPOSURE = (f"__secateur_{role}" for role in ("y", "weight", "group", "exposure"))


@dataclass(frozen=True, eq=False)
class Survey:
    lengths: list[int]  # of each partition
    n_rows: int = 0  # that take part
    columns: tuple[Column, ...] = ()
    sketches: tuple[Sketch | None, ...] = ()  # times are in microseconds
    n_missing: Ints | None = None
    classes: tuple[Any, ...] = ()
    class_type: Any = None
    y_range: tuple[float, float] = (np.inf, -np.inf)


def row_values(part: Any, is_class: bool) -> tuple[Any, Floats | None, Floats | None, Any]:
    """A partition's checked y, weights and exposure, and which of its rows take part."""
    n_rows = len(part)
    y = read_labels(part[Y], n_rows) if is_class else read_numbers(part[Y], TARGET, n_rows)
    weights, exposure = (
        read_numbers(part[role], name, n_rows, non_negative=True) if role in part else None
        for role, name in ((WEIGHT, "sample_weight"), (EXPOSURE, "exposure"))
    )
    takes_part = np.ones(n_rows, bool) if weights is None else weights > 0
    if exposure is not None:
        refuse_rows(
            (exposure == 0) & (np.asarray(y) > 0), "exposure is 0 although the target is above 0"
        )
        takes_part &= exposure > 0
    return y, weights, exposure, takes_part


def survey(
    part: Any, features: list[Any], listed: set[int], codes: Any, is_class: bool, max_bins: int
) -> Survey:
    if len(part) == 0:
        return Survey([0])
    schema, table = learn_schema(as_table(part[features]), listed, codes)
    y, _, _, takes_part = row_values(part, is_class)
    refuse_infinity(schema, np.asarray(np.isinf(table).any(axis=0)))
    scales = (MICROSECONDS_PER_DAY if column.kind == "date" else 1 for column in schema.columns)
    sketches = tuple(
        None if column.has_categories else Sketch.of(values[takes_part] * scale, max_bins)
        for column, values, scale in zip(schema.columns, table.T, scales, strict=True)
    )
    n_missing = np.isnan(table)[takes_part].sum(axis=0)
    seen = Survey([len(part)], int(takes_part.sum()), schema.columns, sketches, n_missing)
    if is_class:
        return replace(seen, classes=tuple(y[0].tolist()), class_type=y[0].dtype)
    return replace(seen, y_range=(y.min(), y.max()))


def merge_surveys(one: Survey, other: Survey, max_bins: int) -> Survey:
    lengths = one.lengths + other.lengths
    if one.n_missing is None or other.n_missing is None:
        return replace(other if one.n_missing is None else one, lengths=lengths)
    pairs = zip(one.columns, other.columns, one.sketches, other.sketches, strict=True)
    columns, sketches = zip(*(_merged(*pair, max_bins) for pair in pairs), strict=True)
    check_class_count(len({*one.classes, *other.classes}))
    return Survey(
        lengths=lengths,
        n_rows=one.n_rows + other.n_rows,
        columns=columns,
        sketches=sketches,
        n_missing=one.n_missing + other.n_missing,
        classes=tuple(sorted({*one.classes, *other.classes})),
        class_type=one.class_type,
        y_range=(min(one.y_range[0], other.y_range[0]), max(one.y_range[1], other.y_range[1])),
    )


def _merged(
    one: Column, other: Column, sketch: Sketch | None, other_sketch: Sketch | None, max_bins: int
) -> tuple[Column, Sketch | None]:
    if other_sketch and not len(other_sketch.values):  # all missing there, so of no kind
        return one, sketch
    if sketch and not len(sketch.values):
        return other, other_sketch
    if {one.kind, other.kind} == {"date", "datetime"}:
        one = other = replace(one, kind="datetime")
    if one.has_months and other.has_months:
        layouts = {layout for c in (one, other) if c.notation for layout in c.notation.layouts}
        one = other = replace(one, notation=Notation(layouts=tuple(sorted(layouts))))
    if one.kind == other.kind == "category":
        categories = {
            category_text(category): category for category in one.categories + other.categories
        }
        if len(categories) > MAX_CATEGORIES:
            raise ValueError(
                f"Column {one.name!r} has over {MAX_CATEGORIES:,} levels. Leave it out."
            )
        return replace(one, categories=in_name_order(categories.values())), None
    if one != other:
        raise ValueError(
            f"Column {one.name!r} differs in type between partitions. Give it one with astype."
        )
    return one, sketch.merged(other_sketch, max_bins) if sketch and other_sketch else None


def binned_schema(seen: Survey, max_bins: int) -> tuple[Schema, Bins]:
    columns, tops = [], []
    for column, sketch in zip(seen.columns, seen.sketches, strict=True):
        column_tops = (
            np.arange(len(column.categories), dtype=float)
            if sketch is None
            else sketch.bin_tops(max_bins)
        )
        tops.append(column_tops / MICROSECONDS_PER_DAY if column.kind == "date" else column_tops)
        columns.append(
            column
            if sketch is None or sketch.is_exact
            else replace(column, n_bins=len(column_tops))
        )
    return Schema(tuple(columns), is_named=True), Bins(tops)
