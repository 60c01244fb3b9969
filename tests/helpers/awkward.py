"""Trees on every kind of column, with awkward names, and rows made to catch an export out."""

import datetime as dt
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from hypothesis import strategies as st

from helpers.small_tables import one_of_each, rows_of
from secateur import SurvivalTree, TreeClassifier, TreeRegressor
from secateur.model.conditions import Range, branches

NASTY = [
    "it's",
    'a "b"',
    "back\\slash\\",
    "$x^{$",
    "</script><img src=x onerror=alert(1)>",
    "two\nlines",
    "100%s; DROP TABLE t --",
    "`tick` ?",
    "Zürich &amp; co",
    "prediction_",
]
PLAIN = [f"{word}{number}" for word, number in zip("abcdefghij", range(10), strict=True)]
N_COLUMNS = 8


class Edge(NamedTuple):
    """One of a column's values that lie on or beside a cut, or a level that training lacked."""

    place: int


# What each part of a case is chosen from. Repeats set the odds, and the first is the simplest.
SETTINGS = {
    "task": ["numbers", "words", "truths", "codes", "rates", "survival"],
    "min_samples_leaf": [2] * 10 + [8] * 9 + [70],
    "missing": ["learn", "surrogate"],
    "column_exponent": sorted(range(-30, 30), key=abs),
    "target_exponent": sorted(range(-20, 20), key=abs),
}
HAS_BLANKS = [False] * 3 + [True] * 7
NOISE = sorted(range(-999, 1000), key=abs)
# A cell is a code from 0 to 7. Most repeat their row's base, so that columns are surrogates.
TRAINING_CELLS = ["base"] * 20 + [*range(8)] * 2 + [None] * 6
TRAINING_ROW = [range(8), NOISE, NOISE, [True] * 7 + [False] * 3, *[TRAINING_CELLS] * N_COLUMNS]
NEW_ROW = [[*range(8)] * 6 + [None] * 32 + [*map(Edge, range(54))]] * N_COLUMNS


@dataclass
class AwkwardCase:
    words: list
    zoned: bool
    settings: dict
    has_blanks: list
    training_rows: list  # each is (base, column's noise, target's noise, event, *cells)
    new_rows: list

    def _repr_pretty_(self, printer, cycle):
        """How Hypothesis shows a failing case."""
        tree, X, y = self.problem()
        rows = X.to_dict(as_series=False)
        printer.text(f"{tree!r} on X={rows}, y={y.tolist()}, with new rows {self.new_rows}")

    def tree_and_rows(self):
        """The fitted tree; and its own rows, then new ones with blanks, new levels and cuts."""
        tree, X, y = self.problem()
        tree.fit(X, y)
        as_text = {self.words[3]: pl.String}
        X, edges = X.cast(as_text), self._edges(tree)
        columns = {}
        for place, (name, values) in enumerate(zip(X.columns, self._values(), strict=True)):
            own = edges.get(name, values)
            columns[name] = [
                own[cell.place % len(own)] if isinstance(cell, Edge) else _decoded(cell, values)
                for cell in (row[place] for row in self.new_rows)
            ]
        return tree, pl.concat([X, pl.DataFrame(columns, X.schema)])

    def _values(self):
        """By column, what each code stands for."""
        codes, start = range(8), dt.datetime(2024, 2, 27, tzinfo=dt.UTC if self.zoned else None)
        return [
            [code * 0.1 - 0.3 for code in codes],
            [code * 10.0 ** self.settings["column_exponent"] for code in codes],
            self.words[:8],
            self.words[:8],
            [code > 3 for code in codes],
            [dt.date(2023, 12, 20) + dt.timedelta(3 * code) for code in codes],
            [start + dt.timedelta(hours=7 * code, microseconds=code) for code in codes],
            [code * 10 for code in codes],
        ]

    def problem(self):
        base, column_noise, target_noise, events, *cells = zip(*self.training_rows, strict=True)
        columns = []
        for own, values, has_blanks in zip(cells, self._values(), self.has_blanks, strict=True):
            as_base = ["base"] if has_blanks else ["base", None]
            codes = [b if cell in as_base else cell for b, cell in zip(base, own, strict=True)]
            columns.append(pl.Series([_decoded(c, values) for c in codes], dtype=_type_of(values)))
        # In 577ths, which have a spread of 1 and need all of a float's digits.
        columns[1] += pl.Series(column_noise) / 577 * 10.0 ** self.settings["column_exponent"]
        columns[3] = columns[3].cast(pl.Enum(self.words[::-1]))
        X = pl.DataFrame(dict(zip(self.words, columns, strict=False)))
        signal = np.exp(np.sin(base) + np.array(target_noise) / 577)
        # However few the rows, there are two classes and an event.
        signal[:2], events = (0.5, 3), (True, *events[1:])
        tree, y = self._tree_and_target(signal, events)
        return tree, X, y

    def _tree_and_target(self, signal, events):
        options = {name: self.settings[name] for name in ("min_samples_leaf", "missing")}
        options |= {"alpha": None, "categorical_features": [7]}
        thirds = np.digitize(signal, [0.7, 1.5])
        return {
            "numbers": (
                TreeRegressor(**options),
                signal * 10.0 ** self.settings["target_exponent"],
            ),
            "words": (TreeClassifier(**options), np.array(self.words)[thirds]),
            "truths": (TreeClassifier(costs={(True, False): 3}, **options), signal > 2),
            "codes": (TreeClassifier(**options), np.digitize(signal, [1]) - 1),
            "rates": (TreeRegressor(criterion="poisson", **options), signal.round()),
            "survival": (SurvivalTree(**options), np.column_stack([signal, events])),
        }[self.settings["task"]]

    def _edges(self, tree):
        edges = {self.words[2]: ["unheard of"], self.words[3]: ["unheard of"], self.words[7]: [5]}
        for branch in branches(tree._model):
            test = branch.test
            while test:
                if isinstance(test.condition, Range) and test.condition.high is not None:
                    column = test.condition.column
                    edges.setdefault(column.name, []).extend(around(column, test.condition.high))
                test = test.otherwise
        return {name: list(dict.fromkeys(values)) for name, values in edges.items()}


def _decoded(code, values):
    return None if code is None else values[code]


def _type_of(values):
    return pl.Series(values).dtype


def awkward_cases(words=NASTY, *, zones=True):
    return st.builds(
        AwkwardCase,
        words=st.just(words),
        zoned=st.booleans() if zones else st.just(False),
        settings=st.fixed_dictionaries({k: st.sampled_from(own) for k, own in SETTINGS.items()}),
        has_blanks=st.tuples(*[st.sampled_from(HAS_BLANKS)] * N_COLUMNS),
        training_rows=rows_of(one_of_each(*TRAINING_ROW), 2, 130, usual=120),
        new_rows=rows_of(one_of_each(*NEW_ROW), 0, 160, usual=150),
    )


def awkward_tree(seed):
    """One fixed case's tree and rows. Six seeds in a row have the six tasks."""
    choose, tasks = random.Random(seed).choice, SETTINGS["task"]
    settings = {name: choose(own) for name, own in SETTINGS.items()}
    settings |= {"task": tasks[seed % len(tasks)], "min_samples_leaf": choose([2, 8])}
    has_blanks = [choose(HAS_BLANKS) for _ in range(N_COLUMNS)]
    training_rows = [[*map(choose, TRAINING_ROW)] for _ in range(120)]
    new_rows = [[*map(choose, NEW_ROW)] for _ in range(150)]
    return AwkwardCase(NASTY, False, settings, has_blanks, training_rows, new_rows).tree_and_rows()


def around(column, cut):
    if column.kind == "number":
        return [cut, *np.nextafter(cut, [-np.inf, np.inf]).tolist()]
    if column.kind == "date":
        return [dt.date(1970, 1, 1) + dt.timedelta(cut + step) for step in (0, 1)]
    epoch = dt.datetime(1970, 1, 1, tzinfo=dt.UTC if column.is_zoned else None)
    return [epoch + dt.timedelta(microseconds=int(cut) + step) for step in (0, 1)]


def deep_chain(depth=5000):
    X = np.arange(depth + 1.0)[:, None]
    return TreeClassifier(alpha=None, min_samples_leaf=1).fit(X, np.arange(depth + 1) % 2), X
