"""Targets: a loss bound to the user's y and weights, for growth, pruning and validation alike."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.engine.split.criteria import Criterion
from secateur.engine.tree_sums import add_children_to_parents
from secateur.model.arrays import Floats, Ints


class Membership:
    """The leaf that each row of a sample is in, and so the size of each node."""

    def __init__(
        self, parent: Ints, rows: Ints, leaves: Ints, entries: Ints, sample: Sample, target: Target
    ) -> None:
        """`entries` is how many of `rows` each node has."""
        self.parent, self.rows, self.leaves = parent, rows, leaves
        self.count = entries
        if sample.counts is not None:
            self.count = self.add_up(sample.counts.astype(np.float64))[:, 0].astype(np.int64)
        unit = target.weights.max()
        self.weight, self.effective_count = self.count * unit, self.count.astype(np.float64)
        if not target.has_equal_weights:
            self.weight = self.add_up(sample.counted(target.weights))[:, 0]
            squares = self.add_up(sample.counted(target.scaled_weights**2))[:, 0]
            self.effective_count = (self.weight / unit) ** 2 / np.where(squares > 0, squares, 1)

    def add_up(self, by_table_row: Floats, indices: Ints | None = None, width: int = 1) -> Floats:
        """Sum over the rows under each node, into `width` places if rows name theirs."""
        cells = self.leaves if indices is None else self.leaves * width + indices.take(self.rows)
        sums = np.bincount(cells, by_table_row.take(self.rows), len(self.parent) * width)
        table = sums.astype(np.float64, copy=False).reshape(-1, width)
        add_children_to_parents(self.parent, table)
        return table


@dataclass(frozen=True, eq=False)
class NodeFigures:
    value: Floats
    totals: Floats
    risk: Floats  # summed, with `Target.scaled_weights`


class Target(ABC):
    """Losses are in path units: the user's divided by ``2 ** exponent``."""

    loss: Any
    exponent = 0
    prunes_on_error = False  # else a node's risk is the criterion's loss
    gain_factor = 1.0  # from the criterion's own sums to path units

    def __init__(self, weights: Floats) -> None:
        self.weights = weights
        # Equal weights become exactly 1, so that their common factor changes no rounding.
        self.scaled_weights = weights if weights.max() == 1 else weights / weights.max()
        self.has_equal_weights = bool(((weights == 0) | (self.scaled_weights == 1)).all())

    @abstractmethod
    def for_scoring(self, y: Any, exposure: Floats | None) -> Target:
        """A copy whose `held_out_losses` are of other rows, on the same scale."""

    def row_order(self, sample: Sample) -> Ints:
        """The sample's rows in the order that the criterion needs, as a new array."""
        return sample.rows.copy()

    def ratio_parts(self) -> tuple[Floats, Floats]:
        """By row, an amount and a size whose sums' ratio is a node's value, for its interval.

        With no amount, a unit is worth one row.
        """
        return np.zeros(len(self.weights)), np.ones(len(self.weights))

    @abstractmethod
    def criterion(self, sample: Sample, is_plain: bool) -> Criterion:
        """For one thread. `is_plain` says that there are no bounds, partial scans or sizes."""

    @abstractmethod
    def describe(
        self, sample: Sample, members: Membership, value: Floats, loss: Floats
    ) -> NodeFigures:
        """What each node predicts, given the value and loss that the criterion found for it."""

    @abstractmethod
    def forecasts(self, values: Floats, n_trained: int) -> Floats:
        """Nodes' values, in the form that `held_out_losses` looks up."""

    @abstractmethod
    def held_out_losses(self, forecasts: Floats, n_trained: int, nodes: Ints, rows: Ints) -> Floats:
        """The finite loss, per unit of weight, of predicting each row by its node."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Some rows of a table, each standing for one or more. Folds and resamples are all of these."""

    rows: Ints  # rising
    counts: Ints | None  # by row of the table; None if each row that takes part counts once
    size: int  # with the counts

    @classmethod
    def of(cls, counts: Ints) -> Sample:
        """From the count of each row of the table: 0 leaves it out."""
        size, rows = int(counts.sum()), np.flatnonzero(counts).astype(np.uint32)
        return cls(rows, None if size == len(rows) else counts.astype(np.int64), size)

    def counted(self, per_copy: Floats) -> Floats:
        """A quantity by row of the table, times the counts."""
        return per_copy if self.counts is None else per_copy * self.counts

    def total(self, per_copy: Floats) -> float:
        return float(self.counted(per_copy).take(self.rows).sum())
