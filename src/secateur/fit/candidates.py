"""Each column's best split at one node of a fitted tree."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from secateur.engine.grow.grower import Grower
from secateur.engine.grow.start import place_start, stated_sides
from secateur.engine.grow.structure import PartialTree, assemble, estimate_nodes
from secateur.engine.split.state import Output
from secateur.engine.target import Sample
from secateur.engine.workers import Workers, thread_count
from secateur.fit.dataset import Dataset
from secateur.fit.procedure import new_builder, presort
from secateur.fit.steering import fingerprint_of, splits_of
from secateur.model.arrays import Ints
from secateur.model.conditions import way_to
from secateur.model.fitted import Model
from secateur.model.split import Split
from secateur.model.tree import LEFT, RIGHT, UNDECIDED
from secateur.settings import is_whole
from secateur.views.phrases import UNKNOWN_MARK, figure, way_text
from secateur.views.tables import as_frame, grid_text

_MOST_CATEGORIES = 8  # that a condition lists


@dataclass(frozen=True)
class Candidate:
    """One column's best split at a node.

    Attributes
    ----------
    split : Split
        Ready to be put into a `start`.
    condition : str
        What sends a row left.
    gain : float
        The fall in the criterion, per unit of the whole table's weight.
    n_left, n_right : int
        The rows on each side.
    left_value, right_value : float
        Each side's mean, quantile, rate or hazard; or the probability of the class that the tree's
        text shows.
    left_text, right_text : str
        Each side as the tree's text would describe it.
    """

    split: Split
    condition: str
    gain: float
    n_left: int
    n_right: int
    left_value: float
    right_value: float
    left_text: str
    right_text: str


class Candidates(list[Candidate]):
    """A list of `Candidate`, the best first, which prints as a table."""

    def to_frame(self, backend: str = "pandas") -> Any:
        """The candidates as a table.

        Parameters
        ----------
        backend : "pandas", "polars" or "pyarrow"
            The library of the result.

        Returns
        -------
        frame
            A row for each column.

        Examples
        --------
        >>> tree.candidates(X, y).to_frame().n_left.tolist()
        [25]
        """
        return as_frame(self._columns(), backend)

    def _columns(self) -> dict[str, Any]:
        names = [known.name for known in fields(Candidate)][1:]
        columns = {name: [getattr(candidate, name) for candidate in self] for name in names}
        return {"column": [candidate.split.column for candidate in self]} | columns

    def __repr__(self) -> str:
        if not self:
            return (
                "No column can split this node: it is pure, or the limits on size allow no split."
            )
        rows = [[x.condition, figure(x.gain), x.left_text, x.right_text] for x in self]
        text = grid_text([["left if", "gain", "left", "right"], *rows], left_aligned=(0, 2, 3))
        if any(x.condition.endswith(UNKNOWN_MARK) for x in self):
            text += f"\n{UNKNOWN_MARK} also takes what training never had in that column."
        return text


def find_candidates(model: Model, data: Dataset, node: int) -> Candidates:
    """They are searched as growth would, under the splits above the node and what those exclude."""
    if not is_whole(node, 0) or node not in model.nodes:
        raise ValueError(f"node is {node!r}, which is not in the tree. See to_text().")
    is_above, sides = np.zeros(len(model.is_split), bool), []
    while node:
        sides.append(1 - node % 2)  # a left child has an odd number
        node = int(model.tree.parent[node])
        is_above[node] = True
    settings = data.settings._replace(
        start=splits_of(replace(model, is_split=is_above)),
        runner_ups=len(data.schema.columns),
        max_leaves=None,
    )
    data = replace(data, settings=settings)
    with Workers(thread_count(settings.n_jobs), data.table.size) as workers:
        builder = new_builder(data, presort(data, workers), data.rows.counts, is_strict=False)
        grower = builder.grower(Sample.of(data.rows.counts), workers)
    placed = place_start(grower, builder.start)
    if len(placed.leaves()) <= len(sides):
        raise ValueError(
            "These rows do not reach both sides of each split above the node. Give more."
        )
    for side in reversed(sides):
        placed = placed.children[side]
    rows = grower.training.rows[placed.job["start"][0] : placed.job["stop"][0]].copy()
    grower.grow_some(placed.job, cells=0, max_depth=len(sides) + 1)
    made = grower.pieces[-1]
    builder.columns.tidy_cuts(made.splits)
    best = made.nodes["split"][0]
    ranked = [best, *range(best)] if best >= 0 else []
    return Candidates(_described(model, data, grower, rows, made, index) for index in ranked)


def _described(
    model: Model, data: Dataset, grower: Grower, rows: Ints, made: Output, index: int
) -> Candidate:
    split = made.splits[index : index + 1]
    categories = made.categories[split["categories_start"][0] : split["categories_stop"][0]]
    sides = stated_sides(split, categories, data.table, rows)
    is_placed = sides != UNDECIDED  # surrogates would place the others
    rows, sides = rows[is_placed], sides[is_placed]
    stump, weights = PartialTree(), (data.rows.weights * data.rows.counts)[rows]
    stump.split(0, split, categories, RIGHT if weights @ sides > weights.sum() / 2 else LEFT)
    counts, leaves = np.zeros_like(data.rows.counts), np.zeros(len(data.table), np.intp)
    counts[rows], leaves[rows] = data.rows.counts[rows], 1 + sides

    target, sample = grower.target, Sample.of(counts)
    grown, _ = estimate_nodes(stump.structure, target, sample, leaves, criterion=grower.idle[-1][0])
    tree, path = assemble(grown, target, sample)
    shown = model.task.shown_index(model, 0)
    local = Model(
        settings=data.settings._replace(start=None),
        schema=data.schema,
        task=replace(data.task, fixed_shown_index=shown),
        tree=tree,
        path=path,
        n_missing=model.n_missing,
        is_split=tree.is_split,
        alpha=0.0,
        follow_up=data.task.follow_up(tree, data.table, data.rows, counts),
        fingerprint=fingerprint_of(data, model.tree),
    )
    gain = split["gain"][0] * target.gain_factor / grower.sample.total(target.scaled_weights)
    as_given = splits_of(local)
    assert as_given is not None
    return Candidate(
        split=as_given,
        condition=way_text(way_to(local, 0, LEFT), _MOST_CATEGORIES),
        gain=float(path.in_user_units(gain)),
        n_left=int(tree.count[1]),
        n_right=int(tree.count[2]),
        left_value=float(tree.value[1, shown]),
        right_value=float(tree.value[2, shown]),
        left_text=_side_text(local, 1),
        right_text=_side_text(local, 2),
    )


def _side_text(model: Model, node: int) -> str:
    evidence = model.task.evidence_text(model, node, names_class=True)
    if model.task.classes is not None:
        return evidence
    return f"{model.task.prediction_text(model, node)}, {evidence}"
