"""Confidence intervals for the leaves, and after a refit how each has drifted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model, tree_digest
from secateur.views.phrases import figure
from secateur.views.summaries import percent, value_digits
from secateur.views.survival import Band, hazard_ratios
from secateur.views.tables import HasSections, Section, as_frame

_MOST_PRINTED = 200


@dataclass(frozen=True, eq=False, repr=False)
class LeafIntervals(HasSections):
    """Arrays by leaf. Print it, or take it as a frame.

    Attributes
    ----------
    quantity : list of str
        What is estimated.
    level : float
        The confidence.
    is_honest : bool
        False if the rows that chose the splits also gave the estimates.
    leaves, n_rows, share : array
        Each leaf's number, its rows, and its share of all the weight.
    estimate, low, high : array
        From the leaf's own rows, under any priors. NaN where they are too few to say.
    prediction : array
        The tree's own value, after any shrinkage or constraint.
    observed : array or None
        Under priors, the class's plain share of the leaf's weight.
    old_share, old_prediction : array or None
        After `refit_leaves`, what training gave.
    medians, hazard_ratios : array or None
        For survival, a row of (estimate, low, high) for each leaf. The ratios are Cox's, to the
        leaf of most events. A median that is not reached is infinite.
    """

    quantity: list[str]
    level: float
    is_honest: bool
    leaves: Ints
    n_rows: Ints
    share: Floats
    estimate: Floats
    low: Floats
    high: Floats
    prediction: Floats
    observed: Floats | None
    old_share: Floats | None
    old_prediction: Floats | None
    medians: Floats | None
    hazard_ratios: Floats | None
    _digits: int
    _is_share: bool
    _subject: str

    def to_frame(self, backend: str = "pandas") -> Any:
        """The intervals as a table.

        Parameters
        ----------
        backend : "pandas", "polars" or "pyarrow"
            The library of the result.

        Returns
        -------
        frame
            A row per leaf.

        Examples
        --------
        >>> tree.leaf_intervals().to_frame().leaf.tolist()
        [1, 2]
        """
        return as_frame(self._columns(), backend)

    def _columns(self) -> dict[str, Any]:
        names = (
            "quantity n_rows share observed estimate low high prediction old_share old_prediction"
        )
        columns = {name: getattr(self, name) for name in names.split()}
        basis = ["fresh rows" if self.is_honest else "training rows (optimistic)"] * len(
            self.leaves
        )
        given = {name: values for name, values in columns.items() if values is not None}
        for name, rows in {"median": self.medians, "hazard_ratio": self.hazard_ratios}.items():
            if rows is not None:
                given |= dict(zip([name, f"{name}_low", f"{name}_high"], rows.T, strict=True))
        return {"leaf": self.leaves} | given | {"basis": basis}

    def _sections(self) -> list[Section]:
        def shown(value: float) -> str:
            return figure(value, self._digits) if np.isfinite(value) else "?"

        def estimated(value: float) -> str:
            return percent(value) if self._is_share and np.isfinite(value) else shown(value)

        is_uniform = len(set(self.quantity)) == 1
        heading = self.quantity[0] if is_uniform else "estimate"
        rows = [["leaf", "rows", heading, f"{self.level * 100:g}% interval"]]
        others = {} if self.observed is None else {"observed": self.observed}
        value = "prediction" if self.medians is None else "relative hazard"
        predicted = estimated if self.medians is None else shown
        is_same = [*map(predicted, self.prediction)] == [*map(estimated, self.estimate)]
        if not (self.is_honest or is_same):
            others[value] = self.prediction
        rows[0] += [*others, *(["share of rows", value] if self.is_honest else [])]
        for at, leaf in enumerate(self.leaves[:_MOST_PRINTED]):
            estimate = (f"{self.quantity[at]} " if not is_uniform else "") + estimated(
                self.estimate[at]
            )
            interval = f"{estimated(self.low[at])} to {estimated(self.high[at])}"
            rows.append([f"[{leaf}]", f"{self.n_rows[at]:,}", estimate, interval])
            rows[-1] += [predicted(values[at]) for values in others.values()]
            if self.old_share is not None and self.old_prediction is not None:
                rows[-1].append(f"{percent(self.old_share[at])} → {percent(self.share[at])}")
                rows[-1].append(
                    f"{predicted(self.old_prediction[at])} → {predicted(self.prediction[at])}"
                )
        note = "From fresh rows, with the drift from training."
        if not self.is_honest:
            note = (
                "Optimistic, as these rows chose the splits. Leaves refitted on fresh rows are not."
            )
        note += f" The first {_MOST_PRINTED} leaves." if len(self.leaves) > _MOST_PRINTED else ""
        return [Section("Leaf intervals", note, rows), *self._survival_sections(note)]

    def _survival_sections(self, note: str) -> Iterator[Section]:
        if self.medians is None:
            return
        interval = f"{self.level * 100:g}% interval"
        rows = [["leaf", "median", interval]]
        for leaf, median in zip(self.leaves[:_MOST_PRINTED], self.medians, strict=False):
            middle, low, high = (figure(x) if x < np.inf else "not reached" for x in median)
            rows.append([f"[{leaf}]", middle, f"{low} to {high}" if median[1] < np.inf else ""])
        if self.hazard_ratios is not None and len(self.leaves) > 1:
            rows[0] += ["hazard ratio", interval]
            for row, (ratio, low, high) in zip(rows[1:], self.hazard_ratios, strict=False):
                span = f"{figure(low, 3)} to {figure(high, 3)}" if high < 1e9 else "?"
                row += [
                    figure(ratio, 3) if ratio < 1e9 else "?",
                    "reference" if low == high else span,
                ]
        about = "Cox's hazard ratios are to the leaf of most events. " if len(rows[0]) > 3 else ""
        yield Section("Medians and hazard ratios", about + note, rows)


def has_intervals(model: Model) -> bool:
    return model.tree.totals.shape[1] > 0


@dataclass(frozen=True, eq=False)
class Precision:
    """By leaf, how much its rows can tell."""

    tail: float  # the chance that an interval may miss on each side
    n_units: Floats
    dispersion: Floats
    size: Floats  # the independent rows of equal weight that would be as precise
    per_weight: Floats  # that size, over the leaf's weight


@dataclass(frozen=True, eq=False)
class Intervals:
    estimate: Floats
    low: Floats
    high: Floats
    observed: Floats | None = None
    quantity: str | None = None  # if it is not the leaf's value


def leaf_intervals(model: Model, level: float = 0.95, time: float | None = None) -> LeafIntervals:
    tree, leaves, task, before = model.tree, model.leaves, model.task, model.before_refit
    if not has_intervals(model):
        raise ValueError(
            "Leaf intervals are for probabilities, means, rates and survival, and this tree has "
            f"only a {task.statistic} for each leaf."
        )
    if time is not None and model.follow_up is None:
        raise ValueError("time is for survival trees.")
    indices = [task.shown_index(model, leaf) for leaf in leaves]
    with np.errstate(all="ignore"):
        precision = precision_of(model, level)
        estimates = task.leaf_bounds(model, precision, time)
    medians = ratios = None
    if model.follow_up:
        medians = np.array([band.median for band in survival_bands(model, level).values()])
        per_weight = np.nansum(precision.size) / tree.weight[0]
        ratios = hazard_ratios(model, float(per_weight) or np.nan, precision.tail)
    return LeafIntervals(
        quantity=[estimates.quantity or task.quantity(index) for index in indices],
        level=level,
        is_honest=before is not None,
        leaves=leaves,
        n_rows=tree.count[leaves],
        share=tree.weight[leaves] / tree.weight[0],
        estimate=estimates.estimate,
        low=estimates.low,
        high=estimates.high,
        prediction=tree.value[leaves, indices],
        observed=estimates.observed,
        old_share=before.weight[leaves] / before.weight[0] if before else None,
        old_prediction=before.value[leaves, indices] if before else None,
        medians=medians,
        hazard_ratios=ratios,
        _is_share=task.classes is not None or model.follow_up is not None,
        _digits=value_digits(model),
        _subject=tree_digest(model),
    )


def survival_bands(model: Model, level: float = 0.95) -> dict[int, Band]:
    """By leaf."""
    precision = precision_of(model, level)
    pairs = zip(model.leaves.tolist(), precision.per_weight, strict=True)
    return {leaf: Band.of(model.curve(leaf), own, precision.tail) for leaf, own in pairs}


def wilson(share: Any, size: Any, tail: float) -> tuple[Any, Any]:
    """The interval of a share of so many independent rows."""
    z = -scipy.special.ndtri(tail)
    with np.errstate(all="ignore"):
        middle = (share + z * z / (2 * size)) / (1 + z * z / size)
        reach = z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2) / (1 + z * z / size)
    low, high = np.clip(middle - reach, 0, 1), np.clip(middle + reach, 0, 1)
    return np.where(share == 0, 0.0, low), np.where(share == 1, 1.0, high)


@np.errstate(all="ignore")  # a leaf may have one unit, or no fresh row
def precision_of(model: Model, level: float) -> Precision:
    tree, leaves, tail = model.tree, model.leaves, (1 - level) / 2
    size = n_units = tree.effective_count[leaves]
    dispersion = np.ones(len(leaves))
    if tree.dispersion is not None:
        dispersion = tree.dispersion[leaves]
        size = _allowing_for_few(n_units, tail) / dispersion
    return Precision(tail, n_units, dispersion, size, size / tree.weight[leaves])


def _allowing_for_few(n_units: Floats, tail: float) -> Floats:
    """A variance that is estimated from few units is itself unsure (Korn and Graubard 1998)."""
    return (n_units - 1) * (
        scipy.special.ndtri(tail) / scipy.special.stdtrit(n_units - 1, tail)
    ) ** 2
