"""Strategies for small tables full of ties, and ways to look inside a tree fitted on one."""

import os
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from helpers import naive
from secateur import TreeClassifier, TreeRegressor

EFFORT = int(os.environ.get("SECATEUR_EFFORT", 1))
SEEDS = st.integers(0, 2**32 - 1)  # for filling a table that is too large to draw cell by cell
LOSSES = {
    "gini": naive.gini,
    "entropy": naive.entropy,
    "squared_error": naive.squared_error,
    "absolute_error": naive.absolute_error,
    "quantile": naive.pinball,
    "poisson": naive.poisson,
    "tweedie": naive.tweedie,
    "gamma": naive.gamma,
}


def examples(how_many):
    """With SECATEUR_EFFORT=10, ten times as many.

    About two in three are variations that Hypothesis makes of an earlier example.
    """
    return settings(max_examples=how_many * EFFORT)


@st.composite
def rows_of(draw, row, fewest, most, *, usual=None):
    """Lists that are often long, as Hypothesis's own seldom are, and that shrink to `fewest`.

    With `usual`, nearly all have at least so many rows.
    """
    lengths = st.sampled_from([fewest, *[usual] * 9] if usual else range(fewest, most))
    return draw(st.lists(row, min_size=draw(lengths), max_size=most))


def one_of_each(*choices):
    """A row, in a single draw. All shrink towards their first choice.

    Hypothesis stops after 500 steps of shrinking. With a draw for each cell of a long table, it
    spends them all on cells before it drops a row.
    """

    def picked(raw):
        shares = np.frombuffer(raw, ">u2") / 2**16
        return tuple(own[int(share * len(own))] for own, share in zip(choices, shares, strict=True))

    return st.binary(min_size=2 * len(choices), max_size=2 * len(choices)).map(picked)


@dataclass
class SmallTable:
    columns: list
    y: list
    weights: list
    counts: list

    def _repr_pretty_(self, printer, cycle):
        printer.text(repr(self))  # or Hypothesis gives each cell a line

    @property
    def X(self):
        return np.array(self.columns, object).T

    @property
    def pairs(self):
        return list(zip(self.y, map(Fraction, self.weights), strict=True))


@st.composite
def small_tables(draw, *, fewest_rows=2, most_rows=24, levels=True, weights=None, counts=None):
    """Drawn row by row, so that a failure shrinks by dropping rows. Targets are from 1 to 5."""
    kinds = [range(2), range(5), range(100), *["abcde"] * 2 * levels]
    cells = []
    for kind, has_blanks in draw(
        st.lists(st.tuples(st.sampled_from(kinds), st.booleans()), min_size=1, max_size=3)
    ):
        n_blanks = round(0.4 * len(kind)) * has_blanks
        cells.append(st.sampled_from([*kind, *[None] * n_blanks]))
    targets = st.integers(1, draw(st.sampled_from([2, 3, 5])))
    if weights is None:
        weights = st.integers(1, 4) if draw(st.booleans()) else st.just(1)
    row = st.tuples(targets, weights, st.just(1) if counts is None else counts, *cells)
    rows = draw(rows_of(row, fewest_rows, most_rows))
    y, weights, counts, *columns = map(list, zip(*rows, strict=True))
    return SmallTable(columns, y, weights, counts)


def estimator_for(criterion, **options):
    options.setdefault("min_samples_leaf", 1)
    if criterion in ("gini", "entropy"):
        return TreeClassifier(criterion=criterion, **options)
    return TreeRegressor(criterion=criterion, quantile=0.25, power=1.3, shrink=0, **options)


def rows_and_children(fitted, X):
    """By node of a tree that is not pruned: the rows that pass through it, and its children."""
    parent = fitted._model.tree.parent
    rows, children = [[] for _ in parent], [[] for _ in parent]
    for row, node in enumerate(fitted.apply(X)):
        while node >= 0:
            rows[node].append(row)
            node = parent[node]
    for node in range(1, len(parent)):
        children[parent[node]].append(node)
    return rows, children
