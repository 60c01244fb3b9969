"""What it takes to reach each node. Every view and every export is written from this."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.model.tree import BY_MISSING, BY_ORDER, BY_SUBSET, LEFT, RIGHT, UNDECIDED


@dataclass(frozen=True)
class Range:
    """The numbers with ``low < x <= high``, where None is no bound; and perhaps blanks."""

    column: Column
    low: float | None = None
    high: float | None = None
    has_values: bool = True
    has_missing: bool = False
    expects_missing: bool = True  # False if training had no blank in the column

    def __and__(self, other: Any) -> Range:
        low = max((bound for bound in (self.low, other.low) if bound is not None), default=None)
        high = min((bound for bound in (self.high, other.high) if bound is not None), default=None)
        is_empty = low is not None and high is not None and low >= high
        has_values = self.has_values and other.has_values and not is_empty
        has_missing = self.has_missing and other.has_missing
        return replace(self, low=low, high=high, has_values=has_values, has_missing=has_missing)

    @property
    def is_empty(self) -> bool:
        return not (self.has_values or self.has_missing)

    @property
    def has_all_values(self) -> bool:
        return self.has_values and self.low is None and self.high is None

    def __or__(self, missing: Any) -> Range:
        """Only blanks are ever left undecided by a cut."""
        return replace(self, has_missing=self.has_missing or missing.has_missing)

    def narrowed(self, possible: Any) -> Range:
        """Bounds from higher up are not repeated: the tree shows them there."""
        return replace(self, has_missing=self.has_missing and possible.has_missing)


@dataclass(frozen=True)
class CategorySet:
    """The levels at these positions, or if negated all others, new ones too; and perhaps blanks."""

    column: Column
    categories: frozenset[int]
    is_negated: bool = False
    has_missing: bool = False
    expects_missing: bool = True

    def __and__(self, other: Any) -> CategorySet:
        has_missing = self.has_missing and other.has_missing
        if self.is_negated and other.is_negated:
            return replace(
                self, categories=self.categories | other.categories, has_missing=has_missing
            )
        listed, rest = (other, self) if self.is_negated else (self, other)
        categories = (
            listed.categories - rest.categories
            if rest.is_negated
            else listed.categories & rest.categories
        )
        return replace(self, categories=categories, is_negated=False, has_missing=has_missing)

    @property
    def is_empty(self) -> bool:
        return not (self.has_values or self.has_missing)

    @property
    def has_values(self) -> bool:
        return bool(self.categories) or self.is_negated

    @property
    def has_all_values(self) -> bool:
        return self.is_negated and not self.categories

    def __invert__(self) -> CategorySet:
        return replace(self, is_negated=not self.is_negated, has_missing=not self.has_missing)

    def __or__(self, other: Any) -> CategorySet:
        return ~(~self & ~other)

    def narrowed(self, possible: Any) -> CategorySet:
        return self & possible


Condition = Range | CategorySet


@dataclass(frozen=True)
class Test:
    """A row passes if it meets the condition; or, if it is `undecided`, passes `otherwise`."""

    __test__ = False  # not one of pytest's

    condition: Condition
    undecided: Condition | None = None
    otherwise: Test | None = None  # by the next surrogate
    is_given: bool = False  # by the user


@dataclass(frozen=True)
class Branch:
    """A node of the pruned tree, and how rows come to it."""

    node: int
    depth: int
    is_leaf: bool
    is_last: bool  # the second of its two siblings
    test: Test | None  # from its parent; None at the root
    rule: tuple[Clause, ...]  # from the root

    @property
    def label(self) -> Test | None:
        """The test, less any levels and blanks that cannot have come this far."""
        if self.test is None:
            return None
        met, undecided = self.test.condition, self.test.undecided
        for clause in self.rule:
            if clause.condition.column is met.column:
                met = met.narrowed(clause.reach)
                undecided = undecided and undecided.narrowed(clause.reach)
        if undecided is None or undecided.is_empty:
            return Test(met, is_given=self.test.is_given)
        return replace(self.test, condition=met, undecided=undecided)


@dataclass(frozen=True)
class Clause:
    """Part of a rule: the condition is met; or else the row is `undecided` and passes them all."""

    condition: Condition
    undecided: Condition | None = None
    fallbacks: tuple[Test, ...] = ()
    is_given: bool = False

    @classmethod
    def of(cls, test: Test) -> Clause:
        fallbacks = (test.otherwise,) if test.otherwise else ()
        return cls(test.condition, test.undecided, fallbacks, test.is_given)

    @property
    def reach(self) -> Condition:
        """Every value of the column that a row can have and still pass."""
        return self.condition | self.undecided if self.undecided else self.condition


def branches(model: Model, max_depth: int | None = None) -> Iterator[Branch]:
    """The nodes of the pruned tree, in preorder."""
    stack = [Branch(0, 0, not model.is_split[0], True, None, ())]
    while stack:
        branch = stack.pop()
        yield branch
        if branch.is_leaf or branch.depth == max_depth:
            continue
        for side in (RIGHT, LEFT):
            child = int(model.tree.nodes["left"][branch.node]) + side
            test = way_to(model, branch.node, side)
            is_leaf, rule = not model.is_split[child], _extended(branch.rule, test)
            stack.append(Branch(child, branch.depth + 1, is_leaf, side == RIGHT, test, rule))


def way_to(model: Model, node: int, side: int) -> Test:
    """What sends a row from a split node to one side."""
    record = model.tree.nodes[node]
    last = int(record["split"]) + int(record["n_surrogates"])
    test = Test(condition_of(model, last, side, takes_rest=side == record["heavier_side"]))
    for split in range(last - 1, record["split"] - 1, -1):
        test = Test(condition_of(model, split, side), condition_of(model, split, UNDECIDED), test)
    return replace(test, is_given=True) if model.path.is_given[node] else test


def condition_of(model: Model, split: int, side: int, takes_rest: bool = False) -> Condition:
    """The values that a split gives this side; with `takes_rest`, and those it cannot place."""
    record = model.tree.splits[split]
    column = model.schema.columns[record["column"]]
    sides = {side, UNDECIDED} if takes_rest else {side}
    has_missing, cut = int(record["missing_side"]) in sides, float(record["cut"])
    expects_missing = bool(model.expects_missing[record["column"]])
    if record["test"] == BY_MISSING:
        if column.has_categories:
            return CategorySet(column, frozenset(), side == LEFT, has_missing)
        return Range(column, has_values=side == LEFT, has_missing=has_missing)
    if record["test"] == BY_SUBSET:
        entries = model.tree.categories[record["categories_start"] : record["categories_stop"]]
        categories, category_sides = entries >> 1, entries & 1
    elif record["test"] == BY_ORDER:
        categories = np.arange(len(column.categories))
        category_sides = (categories > cut) ^ record["low_side"]
    elif side == UNDECIDED:
        return Range(column, has_values=False, has_missing=has_missing)
    else:
        cut = _last_value_up_to(cut, column)
        low, high = (None, cut) if side == record["low_side"] else (cut, None)
        return Range(column, low, high, True, has_missing, expects_missing)
    is_negated = UNDECIDED in sides
    listed = categories[(category_sides == side) != is_negated]
    return CategorySet(column, frozenset(listed.tolist()), is_negated, has_missing, expects_missing)


def _last_value_up_to(cut: float, column: Column) -> float:
    """Times are whole numbers, and a month goes whole to the side of its first day."""
    if column.kind == "number":
        return cut
    if column.has_months and abs(cut) < 2**31:
        month = np.datetime64(int(np.floor(cut)), "D").astype("datetime64[M]")
        next_month = month + np.timedelta64(1, "M")
        return float(next_month.astype("datetime64[D]").astype(np.int64) - 1)
    return float(np.floor(cut))


def parts_category_from_missing(model: Model, column: Column, category: int) -> bool:
    """Whether any split of the subtree sends this level one way and a blank the other."""
    for node in np.flatnonzero(model.is_split).tolist():
        test: Test | None = way_to(model, node, LEFT)
        while test:
            for met in (test.condition, test.undecided):
                is_own = isinstance(met, CategorySet) and met.column is column
                if is_own and ((category in met.categories) != met.is_negated) != met.has_missing:  # type: ignore[union-attr]
                    return True
            test = test.otherwise
    return False


def _extended(rule: tuple[Clause, ...], test: Test) -> tuple[Clause, ...]:
    """The rule with one more test, merged into an earlier clause on its column if that is exact."""
    new = Clause.of(test)
    for index, old in enumerate(rule):
        if old.condition.column is new.condition.column and (merged := _merged(old, new)):
            return (*rule[:index], merged, *rule[index + 1 :])
    return (*rule, new)


def _merged(old: Clause, new: Clause) -> Clause | None:
    if old.is_given != new.is_given:
        return None
    both = old.condition & new.condition
    if not old.fallbacks and not new.fallbacks:
        return replace(old, condition=both)
    if old.undecided == new.undecided:
        return replace(old, condition=both, fallbacks=old.fallbacks + new.fallbacks)
    return None


# The tree as lists of cases, which nest far less deeply than the tree does.
#
# At each split the smaller branch becomes a case, and the larger one carries on in the same list.
# So cases nest at most log2(leaves) deep, and a chain 5,000 deep is one flat list. SQLite and
# Python both refuse deep nesting.


@dataclass(frozen=True)
class Cases:
    """The first test that a row passes decides. A row that passes none is in the last leaf."""

    tested: list[tuple[Test, Cases]]
    last_leaf: int


def cases_of(model: Model) -> Cases:
    left, sizes = model.tree.nodes["left"], dict.fromkeys(model.nodes.tolist(), 1)
    for node in model.nodes[:0:-1].tolist():
        sizes[int(model.tree.parent[node])] += sizes[node]

    def under(node: int) -> Cases:
        tested = []
        while model.is_split[node]:
            first = int(left[node])
            smaller = LEFT if sizes[first] <= sizes[first + 1] else RIGHT
            tested.append((way_to(model, node, smaller), under(first + smaller)))
            node = first + 1 - smaller
        return Cases(tested, node)

    return under(0)
