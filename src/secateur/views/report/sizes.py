"""The other sizes that the report's slider can show."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from secateur.model.fitted import Model
from secateur.views.phrases import count_of, figure
from secateur.views.report.charts import Chart

_FEW_LEVELS = 12
FEWEST_ROWS = 5  # in a node beyond the shipped tree, or the page would show single people's targets


@dataclass(frozen=True, eq=False)
class Sizes:
    shipped: Model
    shown: Model  # its top, if it is too large for the page
    entries: list[int]  # of the path
    skipped: list[Model]

    @classmethod
    def of(cls, model: Model, skipped: list[Model], most_leaves: int) -> Sizes:
        path, tree = model.path, model.tree
        sizes = tree.splits["categories_stop"] - tree.splits["categories_start"]
        n_levels = np.append(sizes, 0)[np.where(tree.is_split, tree.nodes["split"], -1)]
        # A long list of levels with a few rows each may be a list of people.
        names_people = (n_levels > _FEW_LEVELS) & (FEWEST_ROWS * n_levels > tree.count)
        is_small = (tree.count < FEWEST_ROWS) | names_people[tree.parent]
        is_small[model.nodes] = False
        # The first entry that has none of them.
        first = path.collapse_entry[model.tree.parent[is_small]].max(initial=0)
        # Other sizes of a refitted tree would mix fresh rows with training rows.
        is_shown = (path.n_leaves <= most_leaves) & (model.before_refit is None)
        entries = [x for x in np.flatnonzero(is_shown).tolist() if x >= first and x != model.entry]
        skipped = [
            other
            for other in skipped
            if other.n_leaves <= most_leaves
            and not is_small[other.nodes].any()
            and not np.array_equal(other.is_split, model.is_split)
        ]
        return cls(model, model.top(most_leaves), entries, skipped)

    @property
    def union(self) -> Model:
        """The subtree that holds all the others. It has no bands, which are of the shipped one."""
        splits = [other.is_split for other in self.skipped]
        splits += [self.shipped.path.collapse_entry > entry for entry in self.entries[:1]]
        return replace(self.shipped, bands=None).with_splits(np.any(splits, axis=0))

    @property
    def reach(self) -> str:
        path = self.shipped.path
        if not self.entries or self.entries[0] == 0 or path.n_leaves[0] == self.shown.n_leaves:
            return ""
        last = max(path.n_leaves[self.entries[0]], self.shown.n_leaves)
        return f"The slider stops at {last:,} of the path's {path.n_leaves[0]:,} leaves."

    def stops(self, chart: Chart) -> list[dict[str, Any]]:
        """By size. A path's tree of k leaves has the nodes below 2k - 1. Others list them."""
        model, path = self.shipped, self.shipped.path
        stops = [_stop(model, chart, int(path.n_leaves[x]), x) for x in self.entries]
        stops += [
            _stop(x, chart, x.n_leaves, None) | {"nodes": x.nodes.tolist()} for x in self.skipped
        ]
        stops.append(_stop(model, chart, model.n_leaves, model.entry) | {"isShipped": True})
        stops[-1]["name"] += ": the shipped tree"
        return sorted(stops, key=lambda stop: stop["leaves"])


def _stop(model: Model, chart: Chart, n_leaves: int, entry: int | None) -> dict[str, Any]:
    path, curve = model.path, model.path.curve

    def shown(loss: float) -> str:
        return figure(path.in_user_units(loss))

    loss = model.training_risk[model.leaves].sum() if entry is None else path.risks[entry]
    facts = [("loss on training rows", shown(loss))]
    if entry is None:
        facts.append(("alpha", "none: off the path, and not cross-validated"))
    else:
        if curve:
            loss = curve.loss[entry]
            facts.append(("in cross-validation", f"{shown(loss)} ± {shown(curve.se[entry])}"))
        facts.append(("price of a leaf (alpha)", shown(path.alphas[entry])))
    x, y = chart.place(n_leaves, loss)
    return {
        "leaves": n_leaves,
        "name": count_of(n_leaves, "leaf"),
        "facts": facts,
        "at": [float(x), float(y)],
    }
