"""The leaves of a survival tree as groups of curves, for the picture and the report alike."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.model.arrays import Floats
from secateur.model.conditions import Clause, branches
from secateur.model.fitted import Model
from secateur.views.intervals import survival_bands
from secateur.views.phrases import rule_text
from secateur.views.survival import Band

MOST_GROUPS = 48
_IN_ONE_PANEL = 6
_MOST_CATEGORIES = 5


@dataclass(frozen=True, eq=False)
class Group:
    node: int
    rule: str
    band: Band

    def steps(self, most: int) -> Floats:
        """Rows of (time, survival, low, high) from time 0, each of which holds until the next."""
        curve, band = self.band.curve, self.band
        edges = (np.where(np.isnan(x), curve.survival, x) for x in (band.low, band.high))
        rows = np.vstack([[0, 1, 1, 1], np.column_stack([curve.times, curve.survival, *edges])])
        kept = np.union1d(np.flatnonzero(np.diff(rows[:, 1], prepend=2)), [len(rows) - 1])
        return rows[kept[np.unique(np.linspace(0, len(kept) - 1, most).round().astype(int))]]


def survival_panels(whole: Model) -> tuple[list[list[Group]], str]:
    """Every row is in one group. They go by rising hazard, a few to a panel; with any note."""
    model, note = whole.top(MOST_GROUPS), ""
    if model.n_leaves < whole.n_leaves:
        note = f"The {whole.n_leaves:,} leaves are merged into their {model.n_leaves} top branches."
    bands = survival_bands(model)
    groups = [
        Group(
            x.node,
            rule_text(tuple(Clause(y.condition) for y in x.rule), _MOST_CATEGORIES),
            bands[x.node],
        )
        for x in branches(model)
        if x.is_leaf
    ]
    groups.sort(key=lambda group: model.predictions[group.node])
    # Dealt like cards, so that the curves in a panel lie apart.
    n_panels = -(-len(groups) // _IN_ONE_PANEL)
    return [groups[first::n_panels] for first in range(n_panels)], note
