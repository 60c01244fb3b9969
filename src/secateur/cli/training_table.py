"""A table file as the arguments of `fit`, by the part that the user gave each column."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secateur.cli.files.headers import find_column, folded
from secateur.cli.files.opening import open_table
from secateur.cli.files.reading import Cells, Reader
from secateur.cli.files.source import Source
from secateur.cli.naming import file_options, listed_columns
from secateur.model.schema import level_text
from secateur.views.phrases import count_of

# Each flag that names one column, with the kind that it must have.
ROLES = {
    "target": None,
    "event": None,
    "exposure": "number",
    "weight": "number",
    "counts": "number",
    "group": "text",
    "time_order": None,
}
_TRUTH = {"1": 1, "true": 1, "yes": 1, "y": 1, "0": 0, "false": 0, "no": 0, "n": 0}


@dataclass(frozen=True)
class TrainingTable:
    origin: str
    X: pa.Table
    names: dict[str, str]  # by role
    vectors: dict[str, Any]  # by role
    categorical: list[str]
    directions: dict[str, int]
    notes: list[str]


def read_training_table(arguments: Namespace) -> TrainingTable:
    asked = {role: name for role in ROLES if (name := getattr(arguments, role))}
    options = file_options(arguments)
    with open_table(arguments.data, asked.values(), options) as source:
        reader = Reader(source, options)
        names = {
            role: find_column(name, source.names, source.origin) for role, name in asked.items()
        }
        orders = _orders(arguments.ordered, source)
        categorical = listed_columns(arguments.categorical, source)
        kinds: dict[str, Any] = dict.fromkeys(_features(arguments, source, names))
        features = list(kinds)
        kinds |= {name: ROLES[role] for role, name in names.items()}
        stated = dict.fromkeys(listed_columns(arguments.numeric, source), "number")
        stated |= dict.fromkeys([*categorical, *orders], "text")
        kinds |= {name: kind for name, kind in stated.items() if name in kinds}

        cells = reader.whole()
        n_read = len(cells.table)
        _note_unnamed(reader, cells)
        cells = cells.where(~reader.is_blank(cells, names["target"]))
        columns = reader.typed(cells, kinds) if len(cells.table) else {}
        if columns:  # among numbers, a few more words mean blank
            has_target = ~np.asarray(pc.is_null(columns[names["target"]], nan_is_null=True))
            if not has_target.all():
                cells = cells.where(has_target)
                columns = {name: column.filter(has_target) for name, column in columns.items()}
        if not len(cells.table):
            raise ValueError(f"{source.origin} has no rows with a value for {names['target']!r}.")
        if n_left_out := n_read - len(cells.table):
            reader.notes.insert(
                0, f"Left out {count_of(n_left_out, 'row')} with no {names['target']}."
            )

        def refuse(name: str, is_bad: Any, problem: str) -> None:
            if np.any(is_bad):
                row = int(np.argmax(is_bad))
                value = cells.table[name][row].as_py()
                raise ValueError(
                    f"{reader.place_of(cells, row)}, column {name!r}: {value!r} {problem}"
                )

        for name, levels in orders.items():
            columns[name] = _in_order(columns[name], levels, name, refuse)
        vectors = {role: _vector(role, name, columns[name], refuse) for role, name in names.items()}
        directions = dict.fromkeys(listed_columns(arguments.increasing, source), 1)
        for name in listed_columns(arguments.decreasing, source):
            if directions.setdefault(name, -1) > 0:
                raise ValueError(f"{name!r} is both --increasing and --decreasing. Choose one.")
        X = pa.table({name: columns[name] for name in features})
        categorical = [name for name in categorical if name in features]
        return TrainingTable(
            source.origin, X, names, vectors, categorical, directions, reader.notes
        )


def _features(arguments: Namespace, source: Source, names: dict[str, str]) -> list[str]:
    unused = {"", *names.values(), *listed_columns(arguments.exclude, source)}
    features = [name for name in source.names if name not in unused]
    if not features:
        raise ValueError(f"{source.origin} has no column left to split on. Check its separator.")
    return features


def _note_unnamed(reader: Reader, cells: Cells) -> None:
    for place, name in enumerate(reader.source.names):
        column = cells.table.column(place)
        if not (name or reader.source.is_typed) and pc.any(pc.not_equal(column, "")).as_py():
            reader.notes.append(f"Left out column {place + 1}, which has no name.")


def _orders(statements: list[str], source: Source) -> dict[str, list[str]]:
    orders = {}
    for statement in statements:
        name, _, listed = statement.partition("=")
        levels = [level.strip() for level in listed.split(",")]
        if len(levels) < 2 or len({*map(folded, levels)}) < len(levels):
            raise ValueError("--ordered needs a column and its distinct levels, as in size=S,M,L.")
        orders[find_column(name, source.names, source.origin)] = levels
    return orders


def _in_order(column: pa.Array, levels: list[str], name: str, refuse: Any) -> pa.Array:
    keys = pa.array([level.lower() for level in levels])
    places = pc.index_in(pc.utf8_lower(column.cast(pa.string())), keys)
    is_unlisted = np.asarray(pc.and_(pc.is_valid(column), pc.is_null(places)))
    refuse(name, is_unlisted, "is not among the levels given to --ordered. Add it there.")
    places = places.combine_chunks() if isinstance(places, pa.ChunkedArray) else places
    return pa.DictionaryArray.from_arrays(places, levels, ordered=True)


def _vector(role: str, name: str, column: pa.Array, refuse: Any) -> Any:
    is_blank = np.asarray(pc.is_null(column, nan_is_null=True))
    refuse(name, is_blank, f"is blank, and every row needs its {role.replace('_', ' ')}.")
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    values = np.asarray(column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column)
    if role == "event":
        distinct, places = np.unique(values, return_inverse=True)
        values = np.array([_TRUTH.get(level_text(x).lower(), -1) for x in distinct.tolist()])[
            places
        ]
        refuse(
            name, values < 0, "is no event flag. Use 1 or yes for an event, 0 or no if censored."
        )
    elif role == "time_order":
        refuse(name, [values.dtype == object], "has no order. Use a column of dates or numbers.")
    elif values.dtype.kind in "if":
        refuse(name, np.isinf(values), "is infinite. Correct it, or delete the row.")
        if ROLES[role] == "number":
            refuse(name, values < 0, f"is negative, which {role} cannot be.")
    return values
