"""Confidence intervals for the leaves, and after a refit how each has drifted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.views.frames import as_frame
from secateur.views.grid import HasSections, Section
from secateur.views.phrases import figure, plain
from secateur.views.summaries import event_class, percent, value_digits

_MOST_PRINTED = 200
Bounds = tuple[Floats, Floats]


@dataclass(frozen=True, eq=False, repr=False)
class LeafIntervals(HasSections):
    """Arrays by leaf. `low` and `high` are NaN where a leaf has too few rows to say."""

    quantity: list[str]
    level: float
    is_honest: bool  # False if the rows that chose the splits also gave the estimates
    leaves: Ints
    n_rows: Ints
    share: Floats  # of all the weight
    estimate: Floats
    low: Floats
    high: Floats
    prediction: Floats  # the tree's own value: for survival, the relative hazard
    old_share: Floats | None
    old_prediction: Floats | None
    _digits: int

    def to_frame(self, backend: str = "pandas") -> Any:
        """Example: ``tree.leaf_intervals().to_frame()[["leaf", "low", "high"]]``."""
        return as_frame(self._columns(), backend)

    def _columns(self) -> dict[str, Any]:
        names = "quantity n_rows share estimate low high prediction old_share old_prediction"
        columns = {name: getattr(self, name) for name in names.split()}
        basis = ["fresh rows" if self.is_honest else "training rows (optimistic)"] * len(
            self.leaves
        )
        given = {name: values for name, values in columns.items() if values is not None}
        return {"leaf": self.leaves} | given | {"basis": basis}

    def _sections(self) -> list[Section]:
        def shown(value: float) -> str:
            return figure(value, self._digits) if np.isfinite(value) else "?"

        is_uniform = len(set(self.quantity)) == 1
        heading = self.quantity[0] if is_uniform else "estimate"
        rows = [["leaf", "rows", heading, f"{self.level * 100:g}% interval"]]
        rows[0] += ["share of rows", "prediction"] * self.is_honest
        for at, leaf in enumerate(self.leaves[:_MOST_PRINTED]):
            estimate = f"{self.quantity[at]} " * (not is_uniform) + shown(self.estimate[at])
            interval = f"{shown(self.low[at])} to {shown(self.high[at])}"
            rows.append([f"[{leaf}]", f"{self.n_rows[at]:,}", estimate, interval])
            if self.old_share is not None and self.old_prediction is not None:
                rows[-1].append(f"{percent(self.old_share[at])} → {percent(self.share[at])}")
                rows[-1].append(f"{shown(self.old_prediction[at])} → {shown(self.prediction[at])}")
        note = "From fresh rows, with the drift from training."
        if not self.is_honest:
            note = "Optimistic: the same rows chose the splits. Refit the leaves on fresh rows."
        note += f" The first {_MOST_PRINTED} leaves." * (len(self.leaves) > _MOST_PRINTED)
        return [Section("Leaf intervals", note, rows)]


def has_intervals(model: Model) -> bool:
    return model.tree.totals.shape[1] > 0


def leaf_intervals(model: Model, level: float, time: float | None) -> LeafIntervals:
    tree, leaves, outcome, before = model.tree, model.leaves, model.outcome, model.before_refit
    if not has_intervals(model):
        raise ValueError(
            "Leaf intervals are for probabilities, means, rates and survival, and this tree has "
            f"only a {outcome.statistic} for each leaf."
        )
    if time is not None and outcome.task != "survival":
        raise ValueError("time is for survival trees.")
    places = np.array(
        [event_class(model, leaf) if outcome.classes is not None else 0 for leaf in leaves]
    )
    prediction = estimate = tree.value[leaves, places]
    totals, size, tail = tree.totals[leaves], tree.effective_count[leaves], (1 - level) / 2
    quantity = [outcome.statistic] * len(leaves)
    with np.errstate(all="ignore"):
        per_weight = size / tree.weight[leaves]  # from weight to as many rows of equal weight
        if outcome.classes is not None:
            quantity = [f"probability of {plain(label)}" for label in outcome.classes[places]]
            bounds = _probability_bounds(model, places, tail)
        elif outcome.task == "regression":
            reach = -special.stdtrit(size - 1, tail) * totals[:, 0] / np.sqrt(size - 1)
            bounds = estimate - reach, estimate + reach
        elif outcome.task == "rate":
            bounds = _rate_bounds(totals[:, 0] * per_weight, totals[:, 1] * per_weight, tail)
        else:
            at = _typical_time(model) if time is None else float(time)
            quantity = [f"survival at {at:g}"] * len(leaves)
            found = [
                _survival(model, *pair, at, tail) for pair in zip(leaves, per_weight, strict=True)
            ]
            estimate, *bounds = np.array(found).T  # type: ignore[assignment]
    return LeafIntervals(
        quantity,
        level,
        before is not None,
        leaves,
        tree.count[leaves],
        tree.weight[leaves] / tree.weight[0],
        estimate,
        *bounds,
        prediction,
        before.weight[leaves] / before.weight[0] if before else None,
        before.value[leaves, places] if before else None,
        value_digits(model),
    )


def _probability_bounds(model: Model, places: Ints, tail: float) -> Bounds:
    """Wilson's interval for the class's share of the rows, carried over to any priors."""
    tree, leaves = model.tree, model.leaves
    totals, size, z = tree.totals[leaves], tree.effective_count[leaves], -special.ndtri(tail)
    is_own = np.arange(totals.shape[1]) == places[:, None]
    share = totals[is_own] / totals.sum(axis=1)
    middle = (share + z * z / (2 * size)) / (1 + z * z / size)
    reach = z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2) / (1 + z * z / size)

    factors = np.nan_to_num(tree.value[0] / tree.totals[0], posinf=0)
    others = np.where(is_own, 0, totals + 1e-12 * tree.totals[0])  # the root's mix, if it has none
    ratio = np.nan_to_num(factors[places] * others.sum(axis=1) / (others @ factors), nan=1)
    ratio[ratio == 0] = 1
    low, high = (np.clip(middle + sign * reach, 0, 1) for sign in (-1, 1))
    low[share == 0], high[share == 1] = 0, 1
    return ratio * low / (ratio * low + 1 - low), ratio * high / (ratio * high + 1 - high)


def _rate_bounds(events: Floats, exposure: Floats, tail: float) -> Bounds:
    """Jeffreys' interval, which assumes that counts vary as Poisson's do."""
    low, high = (special.gammaincinv(events + 0.5, share) / exposure for share in (tail, 1 - tail))
    return low * (events > 0), high


def _typical_time(model: Model) -> float:
    """The time by which half of the events had happened."""
    curve = model.curve(0)
    return float(curve.times[np.argmax(curve.events.cumsum() >= curve.events.sum() / 2)])


def _survival(
    model: Model, leaf: int, per_weight: float, time: float, tail: float
) -> tuple[float, float, float]:
    """Kaplan and Meier's estimate, with Greenwood's interval on the log-log scale."""
    curve = model.curve(leaf)
    survival, is_past = float(curve.at(np.array([time]))[0]), curve.times <= time
    events, at_risk = curve.events[is_past] * per_weight, curve.at_risk[is_past] * per_weight
    if survival > 0 and time > curve.times.max(initial=0):  # nobody was followed for that long
        return survival, np.nan, np.nan
    if survival == 1:  # then those still at risk are as many successes
        return 1.0, tail ** (1 / (curve.at_risk[curve.times >= time][0] * per_weight)), 1.0
    if survival == 0:
        return 0.0, 0.0, 1 - tail ** (1 / events.sum())
    error = np.sqrt((events / (at_risk * (at_risk - events))).sum()) / np.log(survival)
    stretch = np.exp(special.ndtri(tail) * error)
    return survival, survival**stretch, survival ** (1 / stretch)
