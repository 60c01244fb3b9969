"""A table file as the arguments of `fit`, by the part that the user gave each column."""

from __future__ import annotations

import shlex
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from secateur.cli.naming import file_options, listed_columns
from secateur.cli.scoring import model_columns, skipped_notes
from secateur.data.tables import Table, as_table
from secateur.data.vectors import Named
from secateur.fit.dataset import read_dataset
from secateur.fit.procedure import fit_dataset
from secateur.io.headers import find_column, find_columns, matching_column
from secateur.io.opening import open_table
from secateur.io.reading import FileRows, Reader, Wanted, as_truths
from secateur.io.source import FileOptions, Source
from secateur.model.fitted import Model
from secateur.model.schema import MISSING_CATEGORY, NEW_CATEGORY, Column, Notation
from secateur.model.spellings import Spellings, category_text, folded, is_null
from secateur.settings import Settings
from secateur.support import some_of, suggestion
from secateur.views.phrases import count_of

# Each flag that names one column, with the kind that it must have.
ROLES: dict[str, Any] = {
    "target": None,
    "event": None,
    "exposure": "number",
    "weight": "number",
    "counts": "number",
    "group": "text",
    "time_order": None,
}
_TRUTHS: dict[object, int] = {True: 1, "yes": 1, "y": 1, "t": 1, False: 0, "no": 0, "n": 0, "f": 0}
_KEYWORDS = {
    "weight": "sample_weight",
    "group": "groups",
    "counts": "counts",
    "exposure": "exposure",
}


@dataclass(frozen=True)
class TrainingTable:
    origin: str
    features: Any  # an Arrow table, or of a folder a Dask frame
    names: dict[str, str]  # by role
    vectors: dict[str, Any]  # by role, and each row's "position" under the header
    categorical: list[str]
    directions: dict[str, int]
    notes: list[str]
    missing_values: Any = None
    notations: dict[str, Notation] = field(default_factory=dict)
    event_name: str = "event"

    @property
    def X(self) -> Table:
        return replace(as_table(self.features), notations=self.notations)

    @property
    def y(self) -> Named:
        target, event = self.vectors["target"], self.vectors.get("event")
        name = self.names["target"]
        if event is None:
            return Named(name, target)
        return Named(name, np.column_stack([target, event]), (name, self.event_name))

    @property
    def fit_arguments(self) -> dict[str, Any]:
        return as_keywords(self.vectors)

    def fit(self, settings: Settings) -> Model:
        return fit_dataset(read_dataset(settings, self.X, self.y, **self.fit_arguments))

    def in_time_order(self) -> TrainingTable:
        if "time_order" not in self.vectors:
            return self
        order = np.argsort(self.vectors["time_order"], kind="stable")
        vectors = {role: values[order] for role, values in self.vectors.items()}
        return replace(self, features=self.features.take(order), vectors=vectors)


def read_training_table(arguments: Namespace) -> TrainingTable:
    with _opened(arguments.data, arguments, file_options(arguments)) as (reader, names):
        source = reader.source
        orders = _orders(arguments.ordered, source)
        categorical = listed_columns(arguments.categorical, source)
        stated: dict[str, Any] = dict.fromkeys(listed_columns(arguments.numeric, source), "number")
        stated |= dict.fromkeys([*categorical, *orders], "text")
        features = _features(arguments, source, names)
        kinds = dict.fromkeys(features) | {name: ROLES[role] for role, name in names.items()}
        rows = _Rows(reader, names, {name: stated.get(name, kind) for name, kind in kinds.items()})
        for name in orders.keys() & set(features):
            rows.columns[name] = _in_order(rows.columns[name], orders[name], name, rows.refuse)
        directions = dict.fromkeys(listed_columns(arguments.increasing, source), 1)
        for name in listed_columns(arguments.decreasing, source):
            if directions.setdefault(name, -1) > 0:
                raise ValueError(f"{name!r} is both --increasing and --decreasing. Choose one.")
        for name in () if source.is_typed else features:
            rows.columns[name] = as_truths(rows.columns[name])
        return TrainingTable(
            origin=source.origin,
            features=pa.table({name: rows.columns[name] for name in features}),
            names=names,
            vectors=rows.vectors(arguments.event),
            categorical=[name for name in categorical if name in features],
            directions=directions,
            notes=reader.notes,
            missing_values=reader.missing_values(features),
            notations=reader.notations,
            event_name=arguments.event or "event",
        ).in_time_order()


def read_fresh_table(name: str, arguments: Namespace, model: Model) -> TrainingTable:
    """More rows with their outcomes, read by a model's schema, codes and classes."""
    options, codes = file_options(arguments), model.settings.missing_values
    if options.blank is None and isinstance(codes, list):  # which were for the target too
        options = replace(options, blank=[*map(category_text, codes)])
    with _opened(name, arguments, options) as (reader, names):
        features, classes = model_columns(model.schema, None, reader.source), model.task.classes
        kinds: dict[str, Wanted] = {
            **features,
            **{heading: ROLES[role] for role, heading in names.items()},
        }
        if classes is not None:
            kinds[names["target"]] = Column("", "category", tuple(classes.tolist()))
        rows = _Rows(reader, names, kinds)
        vectors = rows.vectors(arguments.event)
        if classes is not None:
            rows.refuse(names["target"], vectors["target"] < 0, "is not one of the tree's classes.")
            vectors["target"] = classes[vectors["target"]]
        X = pa.table({column.name: rows.columns[heading] for heading, column in features.items()})
        return TrainingTable(reader.source.origin, X, names, vectors, [], {}, reader.notes)


@contextmanager
def _opened(
    name: str, arguments: Namespace, options: FileOptions
) -> Iterator[tuple[Reader, dict[str, str]]]:
    """A reader, and by role the file's own name for each column that has one."""
    asked = {role: heading for role in ROLES if (heading := getattr(arguments, role, None))}
    event_column = asked.get("event", "").partition("=")[0]
    with open_table(name, {*asked.values(), event_column} - {""}, options) as source:
        if event_column and not matching_column(asked["event"], source.names):
            asked["event"] = event_column
        names = dict(zip(asked, find_columns([*asked.values()], source), strict=True))
        yield Reader(source, options), names


class _Rows:
    """The rows that have a target, as typed columns. A model's classes become their positions."""

    def __init__(self, reader: Reader, names: dict[str, str], kinds: dict[str, Wanted]) -> None:
        self._reader, self._names = reader, names
        everything, target = reader.whole(), names["target"]
        for name in names.values():
            if pa.types.is_nested(kind := everything.table[name].type):
                raise ValueError(f"{name!r} holds {kind}. It needs one plain value in each row.")
        _note_unnamed(reader, everything)
        wanted, self._cells = kinds[target], everything
        if not isinstance(wanted, Column):
            self._cells = everything.where(~reader.blank_targets(everything, target, wanted))
        self.columns = reader.typed(self._cells, kinds) if len(self._cells.table) else {}
        if isinstance(wanted, Column):
            indices = _indices(self.columns[target], wanted.spellings)
            self.columns[target] = pa.array(indices, mask=indices == MISSING_CATEGORY)
        if self.columns and (is_blank := _is_blank(self.columns[target])).any():
            self._cells = self._cells.where(~is_blank)  # among numbers, more words mean blank
            self.columns = {name: column.filter(~is_blank) for name, column in self.columns.items()}
        if not len(self._cells.table):
            raise ValueError(f"{reader.source.origin} has no rows with a value for {target!r}.")
        if n_left_out := len(everything.table) - len(self._cells.table):
            reader.notes.insert(0, f"Left out {count_of(n_left_out, 'row')} with no {target}.")
        reader.notes[:0] = skipped_notes(reader)

    def vectors(self, event_flag: str | None) -> dict[str, Any]:
        vectors = {r: _vector(r, n, self.columns[n], self.refuse) for r, n in self._names.items()}
        if event_flag:
            vectors["event"] = self._events(event_flag)
        return vectors | {"position": self._cells.records}

    def _events(self, flag: str) -> Any:
        """1 for an event. `flag` is the column, perhaps with the values that are events."""
        name = self._names["event"]
        column, present = self.columns[name], self.columns[name].unique().to_pylist()
        if matching_column(flag, [name]):
            events = _indices(column, Spellings(_TRUTHS, NEW_CATEGORY, NEW_CATEGORY))
            example = shlex.quote(f"{name}={category_text(max(present))}")
            way_out = f"Name the value that is an event, as in --event {example}."
            self.refuse(name, events < 0, f"is no event flag, such as 1 or yes. {way_out}")
            return events
        words = flag.partition("=")[2].split(",")
        known = Spellings(dict.fromkeys(present, 1), 0, 0)
        if unknown := [word for word in words if not known.find(word)]:
            raise ValueError(f"{name!r} is never {unknown[0]!r}. {suggestion(unknown[0], present)}")
        is_event = Spellings(dict.fromkeys(words, 1), 0, 0)
        if censored := [category_text(value) for value in present if not is_event.find(value)]:
            self._reader.notes.append(f"In {name!r}, {some_of(censored)} is read as censored.")
        return _indices(column, is_event)

    def refuse(self, name: str, is_bad: Any, problem: str) -> None:
        if np.any(is_bad):
            row = int(np.argmax(is_bad))
            place, value = self._reader.place_of(self._cells, row), self._cells.table[name][row]
            raise ValueError(f"{place}, column {name!r}: {value.as_py()!r} {problem}")


def _indices(column: pa.Array, spellings: Spellings) -> Any:
    """What each row's cell means."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    distinct = column.unique()
    meanings = [MISSING_CATEGORY if is_null(x) else spellings.find(x) for x in distinct.to_pylist()]
    return np.take(meanings, pc.index_in(column, distinct))


def _is_blank(column: pa.Array) -> Any:
    return np.asarray(pc.is_null(column, nan_is_null=True))


def _features(arguments: Namespace, source: Source, names: dict[str, str]) -> list[str]:
    unused = {"", *names.values(), *listed_columns(arguments.exclude, source)}
    features = [name for name in source.names if name not in unused]
    if not features:
        raise ValueError(f"{source.origin} has no column left to split on. Check its separator.")
    return features


def _note_unnamed(reader: Reader, cells: FileRows) -> None:
    for index, name in enumerate(reader.source.names):
        column = cells.table.column(index)
        if not (name or reader.source.is_typed) and pc.any(pc.not_equal(column, "")).as_py():
            reader.notes.append(f"Left out column {index + 1}, which has no name.")


def _orders(statements: list[str], source: Source) -> dict[str, list[str]]:
    orders = {}
    for statement in statements:
        name, _, listed = statement.partition("=")
        categories = [category.strip() for category in listed.split(",")]
        if len(categories) < 2 or len({*map(folded, categories)}) < len(categories):
            raise ValueError("--ordered needs a column and its distinct levels, as in size=S,M,L.")
        orders[find_column(name, source)] = categories
    return orders


def _in_order(column: pa.Array, categories: list[str], name: str, refuse: Any) -> pa.Array:
    ranks = _indices(column, Spellings(dict(zip(categories, count())), NEW_CATEGORY, NEW_CATEGORY))
    refuse(name, ranks == NEW_CATEGORY, "is not among the levels given to --ordered. Add it there.")
    indices = pa.array(ranks, mask=ranks < 0)
    return pa.DictionaryArray.from_arrays(indices, categories, ordered=True)


def _vector(role: str, name: str, column: pa.Array, refuse: Any) -> Any:
    refuse(name, _is_blank(column), f"is blank, and every row needs its {role.replace('_', ' ')}.")
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # which gives the nearest float
    values = np.asarray(column)
    if role == "time_order":
        refuse(name, [values.dtype == object], "has no order. Use a column of dates or numbers.")
    elif values.dtype.kind in "if":
        if role == "target" and (np.abs(values) < 2**53).all() and (values % 1 == 0).all():
            values = values.astype(np.int64)  # so that a class is 1 and not 1.0
        refuse(name, np.isinf(values), "is infinite. Correct it, or delete the row.")
        if ROLES[role] == "number":
            refuse(name, values < 0, f"is negative, which {role} cannot be.")
    return values


def as_keywords(by_role: dict[str, Any]) -> dict[str, Any]:
    """What `fit` calls each role's column."""
    return {key: by_role[role] for role, key in _KEYWORDS.items() if role in by_role}
