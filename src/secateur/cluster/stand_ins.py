"""Sums as stand-in rows, so that the in-memory search, losses and pruner can work on them.

All the rows of one bin and class act as so many copies of their mean row.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.cluster.partition import Shape
from secateur.engine.sample import Sample
from secateur.engine.targets import Target
from secateur.model.arrays import Floats, Ints

# From y, exposure, weights, and the counts that classes' shares are taken from.
MakeTarget = Callable[[Any, Floats | None, Floats, Ints], Target]


@dataclass(frozen=True, eq=False)
class StandIns:
    """The first cells are those of the whole table's root, which fix the classes' shares."""

    target: Target
    counts: Ints
    first: int  # the first of the caller's own cells
    places: tuple[Ints, ...]  # of each of those, in the caller's sums

    @classmethod
    def of(cls, sums: Floats, root: Floats, shape: Shape, make_target: MakeTarget) -> StandIns:
        """One for each entry of `sums`, whose last axes are class and part, that has any row."""
        places, root_labels = (np.nonzero(shape.unpack(own)[0]) for own in (sums, root))
        count, weight, mass, amount = shape.unpack(
            np.concatenate([root[root_labels], sums[places]])
        )
        y = (
            np.append(root_labels[-1], places[-1])
            if shape.n_classes
            else shape.centre + amount / mass
        )
        exposure = mass / weight if shape.has_exposure else None
        counts, first = np.rint(count).astype(np.int64), len(root_labels[0])
        target = make_target(y, exposure, weight / count, counts * (np.arange(len(counts)) < first))
        return cls(target, counts, first, places)

    def sample(self, start: int, stop: int) -> Sample:
        """Of the caller's own cells."""
        rows = np.arange(self.first + start, self.first + stop, dtype=np.uint32)
        return Sample(rows, self.counts, int(self.counts[rows].sum()))
