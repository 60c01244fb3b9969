"""Why each row got its prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from secateur.model.arrays import Floats, Ints, Records
from secateur.model.conditions import CategorySet, Condition, Range, condition_of
from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.model.tree import MISSING, NEW, PLACED, UNDECIDED, Routes
from secateur.views.phrases import condition_text, figure, plain
from secateur.views.tables import as_frame

_ROWS_PRINTED = 5


@dataclass(frozen=True)
class Reason:
    """What one column did to a row's value.

    Attributes
    ----------
    column : str
        Its name.
    condition : str
        What was true of this row.
    effect : float
        How far the splits on this column moved the value.
    """

    column: str
    condition: str
    effect: float


@dataclass(frozen=True, repr=False)
class RowExplanation:
    """`baseline` and the effects of the `reasons` add up to `value`.

    Attributes
    ----------
    leaf, prediction
        Where the row ended, and what is predicted there.
    label
        The class whose probability is explained; None for a number.
    quantity : str
        What the value is, such as "probability of bad".
    value, baseline : float
        In the row's leaf, and at the root.
    conditions : tuple of str
        From the root down, merged per column.
    reasons : tuple of Reason
        From the one that most supports the prediction to the least.
    n_supporting : int
        How many of them pushed toward it.
    band : int or None
        The leaf's, if the tree has bands.
    """

    leaf: int
    prediction: Any
    label: Any
    quantity: str
    value: float
    baseline: float
    conditions: tuple[str, ...]
    reasons: tuple[Reason, ...]
    n_supporting: int
    band: int | None = None

    def __repr__(self) -> str:
        label = "" if self.label is None else f"{plain(self.prediction)}, "
        band = "" if self.band is None else f", band {self.band}"
        lines = [
            f"Leaf {self.leaf}{band}: {label}{self.quantity} {figure(self.value)}, "
            f"against {figure(self.baseline)} for all rows"
        ]
        for reason in self.reasons:
            effect = ("+" if reason.effect >= 0 else "") + figure(reason.effect)
            lines.append(f"{effect:>12}  {reason.condition}")
        return "\n".join(lines)


class Explanation(Sequence[RowExplanation]):
    """A `RowExplanation` for each row, and the same figures as arrays.

    Each split moves the value from a node's to its child's, and that move is credited to the column
    which sent the row there (Saabas's method). So ``baselines + contributions.sum(axis=1)`` is
    `values`: the prediction, or for a classifier the probability of `labels`.

    Attributes
    ----------
    columns : list of str
        The names of the columns of `contributions`.
    leaves, predictions, values, baselines, labels : array
        By row, as in `RowExplanation`.
    """

    def __init__(self, model: Model, leaves: Ints, routes: Routes, class_index: int | None) -> None:
        self._model, self._all_routes = model, routes
        self._met: dict[tuple[int, int], list[Condition]] = {}
        is_taken = np.bincount(routes.of_row, minlength=len(routes.detours)) > 0
        self._routes = np.flatnonzero(is_taken)
        self._route_of_row = (is_taken.cumsum() - 1).take(routes.of_row)
        self._leaves = np.empty(len(self._routes), np.intp)
        self._leaves[self._route_of_row] = leaves
        self._indices = self._value_indices(class_index)
        self._effects = self._effects_by_route()

        value = model.tree.value
        self.columns: list[str] = model.schema.names
        self.leaves: Ints = leaves
        self.predictions: NDArray[Any] = model.predictions.take(leaves)
        self.values: Floats = self._by_row(value[self._leaves, self._indices])
        self.baselines: Floats = self._by_row(value[0, self._indices])
        classes = model.task.classes
        self.labels = None if classes is None else self._by_row(classes[self._indices])

    @cached_property
    def contributions(self) -> Floats:
        """By row and column. It is as large as X, so it is made only if it is asked for."""
        return self._by_row(self._effects)

    def __len__(self) -> int:
        return len(self.leaves)

    @overload
    def __getitem__(self, index: int) -> RowExplanation: ...
    @overload
    def __getitem__(self, index: slice) -> list[RowExplanation]: ...
    def __getitem__(self, index: int | slice) -> RowExplanation | list[RowExplanation]:
        if isinstance(index, slice):
            return [self._of_route(route) for route in self._route_of_row[index]]
        return self._of_route(self._route_of_row[index])

    def __repr__(self) -> str:
        parts = [f"Row {row}. {text!r}" for row, text in enumerate(self[:_ROWS_PRINTED])]
        more = len(self) - len(parts)
        return "\n".join(parts + ([f"... and {more:,} more rows"] if more > 0 else []))

    def to_frame(self, n_reasons: int = 3, backend: str = "pandas") -> Any:
        """The explanations as a table.

        A reason is what pushed toward the row's outcome: its predicted class, or for a number its
        side of the baseline. What pushed the other way is in `other_effects`.

        Parameters
        ----------
        n_reasons : int
            How many get columns of their own.
        backend : "pandas", "polars" or "pyarrow"
            The library of the result.

        Returns
        -------
        frame
            A row for each row: its conditions, its first reasons, and the rest as one effect.

        Examples
        --------
        >>> tree.explain([[50]]).to_frame().reason_1.tolist()
        ['x0 > 44']
        """
        import pyarrow as pa

        rows = self._of_each_route
        columns: dict[str, Any] = {"leaf": self._leaves}
        columns["prediction"] = self._model.predictions[self._leaves]
        if self._model.bands is not None:
            columns["band"] = self._model.bands[self._leaves]
        if self.labels is not None:
            columns["quantity"] = pa.array([row.quantity for row in rows], pa.string())
        columns["value"] = np.array([row.value for row in rows])
        columns["baseline"] = np.array([row.baseline for row in rows])
        for rank in range(n_reasons):
            reasons = [row.reasons[rank] if rank < row.n_supporting else None for row in rows]
            texts = [reason and reason.condition for reason in reasons]
            columns[f"reason_{rank + 1}"] = pa.array(texts, pa.string())
            columns[f"effect_{rank + 1}"] = np.array([r.effect if r else 0.0 for r in reasons])
        rest = [
            sum(x.effect for x in row.reasons[min(n_reasons, row.n_supporting) :]) for row in rows
        ]
        columns["other_effects"] = np.array(rest, float)
        columns["conditions"] = pa.array([" and ".join(r.conditions) for r in rows], pa.string())
        return as_frame(columns, backend, rows=self._route_of_row)

    @cached_property
    def _of_each_route(self) -> list[RowExplanation]:
        return [self._of_route(route) for route in range(len(self._routes))]

    def _by_row(self, by_route: NDArray[Any]) -> NDArray[Any]:
        return by_route.take(self._route_of_row, axis=0)

    def _value_indices(self, class_index: int | None) -> Ints:
        """Which of a node's values each route explains."""
        if class_index is not None:
            return np.full(len(self._leaves), class_index)
        model = self._model
        if model.tree.value.shape[1] <= 2:
            return np.full(len(self._leaves), model.task.shown_index(model, 0))
        leaves = self._leaves.tolist()
        return np.array([model.task.shown_index(model, leaf) for leaf in leaves], np.intp)

    def _effects_by_route(self) -> Floats:
        """Walk all the routes from the leaves up, a level at a time."""
        tree = self._model.tree
        ids: Ints = np.arange(len(self._routes))
        child: Ints = self._leaves
        effects = np.zeros((len(ids), len(self._model.schema.columns)))
        detours, n_left = self._detours()
        while len(ids := ids[child > 0]):
            child = child[child > 0]
            parent, indices = tree.parent[child], self._indices[ids]
            lowest = detours[ids, n_left[ids]]
            is_detour = lowest["child"] == child
            n_left[ids] -= is_detour
            split = np.where(is_detour, lowest["split"], tree.nodes["split"][parent])
            move = tree.value[child, indices] - tree.value[parent, indices]
            effects[ids, tree.splits["column"][split]] += move
            child = parent
        return effects

    def _detours(self) -> tuple[Records, Ints]:
        """Each route's detours from the root down, after one that is none; and how many."""
        routes = self._all_routes
        chain = [np.zeros_like(self._routes), self._routes]
        while (chain[-1] >= routes.n_nodes).any():
            chain.append(routes.detours["earlier"][chain[-1]])
        numbers = np.column_stack(chain)
        return routes.detours[numbers], (numbers >= routes.n_nodes).sum(axis=1)

    def _of_route(self, route: int) -> RowExplanation:
        model, leaf, index = self._model, int(self._leaves[route]), self._indices[route]
        met: dict[str, Condition] = {}
        for condition in self._conditions_met(route):
            name = condition.column.name
            met[name] = met[name] & condition if name in met else condition
        texts = {name: condition_text(condition) for name, condition in met.items()}
        effects = self._effects[route]
        reasons = [
            Reason(n, text, float(effects[model.schema.indices[n]])) for n, text in texts.items()
        ]
        classes, value = model.task.classes, model.tree.value
        is_upward = value[leaf, 0] >= value[0, 0]
        if classes is not None:
            is_upward = model.predictions[leaf] == classes[index]
        sign = 1 if is_upward else -1
        return RowExplanation(
            leaf=leaf,
            prediction=model.predictions[leaf : leaf + 1].tolist()[0],
            label=None if classes is None else classes[index : index + 1].tolist()[0],
            quantity=model.task.quantity(index),
            value=float(value[leaf, index]),
            baseline=float(value[0, index]),
            conditions=tuple(texts.values()),
            reasons=tuple(sorted(reasons, key=lambda reason: -sign * reason.effect)),
            n_supporting=sum(sign * reason.effect > 0 for reason in reasons),
            band=None if model.bands is None else int(model.bands[leaf]),
        )

    def _conditions_met(self, route: int) -> list[Condition]:
        routes, ways = self._all_routes, {}
        number = self._routes[route]
        while number >= routes.n_nodes:
            detour = routes.detours[number]
            ways[int(detour["child"])], number = int(detour["ways"]), detour["earlier"]
        conditions: list[Condition] = []
        child = int(number)
        while child:
            key = (child, ways.get(child, 0))
            if key not in self._met:
                self._met[key] = _met_on_the_way_to(self._model, *key)
            conditions[:0] = self._met[key]
            child = int(self._model.tree.parent[child])
        return conditions


def _met_on_the_way_to(model: Model, child: int, ways: int) -> list[Condition]:
    """What was true of a row at each split that its parent tried."""
    record = model.tree.nodes[model.tree.parent[child]]
    conditions: list[Condition] = []
    for rank in range(1 + record["n_surrogates"]):
        split, way = int(record["split"]) + rank, ways >> 2 * rank & 3
        column = model.schema.columns[model.tree.splits["column"][split]]
        if way == MISSING:
            conditions.append(_is_missing(column))
        elif way == NEW:
            conditions.append(CategorySet(column, frozenset(range(len(column.categories))), True))
        elif way == PLACED:
            met = condition_of(model, split, child - int(record["left"]))
            return [*conditions, replace(met, has_missing=False)]
        else:
            known = CategorySet(column, frozenset(range(len(column.categories))))
            conditions.append(condition_of(model, split, UNDECIDED) & known)
    return conditions


def _is_missing(column: Column) -> Condition:
    if column.has_categories:
        return CategorySet(column, frozenset(), has_missing=True)
    return Range(column, has_values=False, has_missing=True)
