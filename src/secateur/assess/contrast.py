"""Two fitted trees on the same rows: how much better one is, and for whom they differ."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from secateur.assess.breakdowns import Outcomes
from secateur.assess.metrics import area_under_roc
from secateur.assess.resampling import Tested
from secateur.model.arrays import Bools, Ints, sums_by
from secateur.model.fitted import Model, short_digest
from secateur.views.findings import NAMES, Estimate
from secateur.views.phrases import figure, plain
from secateur.views.summaries import percent
from secateur.views.tables import Section

_MOST_CHANGES_PRINTED = 20
_MATERIAL = 0.1  # a number has changed if it moves by this share of the other tree's


@dataclass(frozen=True)
class Change:
    """The rows that two trees treat in one way.

    Attributes
    ----------
    this, other
        For classes, what each tree predicts. For numbers, the mean of its predictions.
    kind : str
        For numbers, whether this tree's is "higher" or "lower" by over a tenth, or "about the
        same". For classes, "changed" or "same".
    n_rows : int
        How many.
    observed : float
        Their mean or rate. For classes the share of the positive one, or of many that of `this`.
    """

    this: Any
    other: Any
    kind: str
    n_rows: int
    observed: float


@dataclass(frozen=True, eq=False)
class Contrast:
    """A tree against another, on the same rows.

    Attributes
    ----------
    fingerprint : str
        Of the other tree.
    differences : dict of (value, low, high)
        This tree's "loss" less the other's, with its paired 95% interval; for two classes, "auc"
        too.
    changes : list of Change
        Who changes sides, and who does not.
    predictions, is_changed : array
        By row: the other tree's prediction, and whether this one's differs.
    """

    fingerprint: str
    differences: dict[str, Estimate]
    changes: list[Change]
    predictions: NDArray[Any]
    is_changed: Bools

    def _summary(self, loss_name: str) -> str:
        gap = self.differences["loss"]
        verdict = "does better than" if gap.value < 0 else "does worse than"
        verdict = verdict if gap.low * gap.high > 0 else "cannot be told from"
        share = percent(self._n_changed / sum(x.n_rows for x in self.changes))
        return (
            f"By its own measure ({loss_name}) it {verdict} tree {self.fingerprint}. The two "
            f"differ on {share} of the cases."
        )

    @property
    def _n_changed(self) -> int:
        return sum(x.n_rows for x in self.changes if "same" not in x.kind)

    def _sections(self, loss_name: str, positive: Any) -> Iterator[Section]:
        rows = [["figure", "this tree minus the other", "95% interval", "verdict"]]
        for name, gap in self.differences.items():
            is_better = (gap.value < 0) == (name == "loss")
            verdict = "this tree is better" if is_better else "the other is better"
            verdict = verdict if gap.low * gap.high > 0 else "within chance"
            rows.append([NAMES.get(name, loss_name), *gap.texts(), verdict])
        yield Section(
            "Against the other tree",
            f"Tree {self.fingerprint}, on the same rows and by this tree's loss.",
            rows,
        )

        if self.changes[0].kind in ("changed", "same"):
            what = "this tree right" if positive is None else f"observed {plain(positive)}"
            rows = [["other tree", "this tree", "rows", what]] + [
                [plain(x.other), plain(x.this), f"{x.n_rows:,}", percent(x.observed)]
                for x in self.changes[:_MOST_CHANGES_PRINTED]
            ]
        else:
            rows = [["this tree is", "rows", "other tree", "this tree", "observed"]] + [
                [x.kind, f"{x.n_rows:,}", *map(figure, (x.other, x.this, x.observed))]
                for x in self.changes
            ]
        n_changed = self._n_changed
        share = percent(n_changed / sum(x.n_rows for x in self.changes))
        yield Section("Who changes sides", f"{n_changed:,} rows, or {share}.", rows)


def check_comparable(model: Model, other: Model) -> None:
    def kind(model: Model) -> str:
        task = model.task
        return task.statistic if task.classes is None else f"class of {task.classes.tolist()!r:.80}"

    classes = (x.task.classes is not None and x.task.classes.tolist() for x in (model, other))
    if model.task.statistic != other.task.statistic or next(classes) != next(classes):
        raise ValueError(
            f"One tree predicts a {kind(model)} and the other a {kind(other)}, so they cannot be "
            "compared. Fit both to the same target."
        )


def contrast(
    outcomes: Outcomes,
    model: Model,
    other: Model,
    leaves: Ints,
    gap: Estimate,
    positive: int | None,
) -> Contrast:
    """`leaves` are the other tree's, for every row. `gap` is the difference in loss."""
    of, held_out = outcomes.of, outcomes.of.held_out
    part: Tested = held_out.parts[0]
    theirs, differences = other.tree.value[leaves[part.rows]], {"loss": gap}
    if positive is not None:
        is_case = outcomes.observed.astype(bool)
        (ours, our_parts), (others, their_parts) = (
            area_under_roc(of, is_case, x[:, positive]) for x in (part.values, theirs)
        )
        differences["auc"] = of.around(ours - others, our_parts - their_parts)

    own, others_own = model.predictions[part.leaves], other.predictions[leaves[part.rows]]
    if model.task.classes is None:
        moves = np.sign(own - others_own) * (
            np.abs(own - others_own) > _MATERIAL * np.abs(others_own)
        )
        keys, is_changed = moves.astype(int), moves != 0
    else:
        codes = np.searchsorted(np.unique([own, others_own]), [others_own, own])
        keys, is_changed = codes[0] * (codes.max() + 1) + codes[1], own != others_own
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    sizes = of.weights * (1 if outcomes.sizes is None else outcomes.sizes)
    weight, n_rows = sums_by(group, sizes), sums_by(group, held_out.counts)
    observed = sums_by(group, of.weights * outcomes.observed) / weight
    if model.task.classes is None:
        shown = [sums_by(group, sizes * x) / weight for x in (own, others_own)]
        kinds = np.array(["about the same", "higher", "lower"])[keys[first]]
    else:
        shown, kinds = (
            [own[first], others_own[first]],
            np.where(is_changed[first], "changed", "same"),
        )
    columns = (x.tolist() for x in (*shown, kinds, n_rows.astype(int), observed))
    changes = sorted(map(Change, *columns), key=lambda x: ("same" in x.kind, -x.n_rows))
    by_row = np.zeros(len(leaves), bool)
    by_row[part.rows] = is_changed
    return Contrast(short_digest(other), differences, changes, other.predictions[leaves], by_row)
