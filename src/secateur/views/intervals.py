"""Confidence intervals for the leaves, and after a refit how each has drifted."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model, tree_digest
from secateur.views.phrases import figure, plain
from secateur.views.summaries import event_class, percent, value_digits
from secateur.views.tables import HasSections, Section, as_frame

_MOST_PRINTED = 200


@dataclass(frozen=True, eq=False, repr=False)
class LeafIntervals(HasSections):
    """Arrays by leaf. `low` and `high` are NaN where a leaf has too few rows to say."""

    quantity: list[str]
    level: float
    is_honest: bool  # False if the rows that chose the splits also gave the estimates
    leaves: Ints
    n_rows: Ints
    share: Floats  # of all the weight
    estimate: Floats  # from the leaf's own rows, under any priors; the interval is about this
    low: Floats
    high: Floats
    prediction: Floats  # the tree's own value, after any shrinkage or constraint
    observed: Floats | None  # under priors, the class's plain share of the leaf's weight
    old_share: Floats | None
    old_prediction: Floats | None
    _digits: int
    _subject: str

    def to_frame(self, backend: str = "pandas") -> Any:
        """Example: ``tree.leaf_intervals().to_frame()[["leaf", "low", "high"]]``."""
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
        return {"leaf": self.leaves} | given | {"basis": basis}

    def _sections(self) -> list[Section]:
        def shown(value: float) -> str:
            return figure(value, self._digits) if np.isfinite(value) else "?"

        is_uniform = len(set(self.quantity)) == 1
        heading = self.quantity[0] if is_uniform else "estimate"
        rows = [["leaf", "rows", heading, f"{self.level * 100:g}% interval"]]
        others = {} if self.observed is None else {"observed": self.observed}
        if not self.is_honest and [*map(shown, self.prediction)] != [*map(shown, self.estimate)]:
            others["prediction"] = self.prediction
        rows[0] += [*others, *(["share of rows", "prediction"] if self.is_honest else [])]
        for at, leaf in enumerate(self.leaves[:_MOST_PRINTED]):
            estimate = f"{self.quantity[at]} " * (not is_uniform) + shown(self.estimate[at])
            interval = f"{shown(self.low[at])} to {shown(self.high[at])}"
            rows.append([f"[{leaf}]", f"{self.n_rows[at]:,}", estimate, interval])
            rows[-1] += [shown(values[at]) for values in others.values()]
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
    prediction, observed = tree.value[leaves, places], None
    totals, tail = tree.totals[leaves], (1 - level) / 2
    quantity = [outcome.statistic] * len(leaves)
    with np.errstate(all="ignore"):
        n_units, dispersion = tree.effective_count[leaves], np.ones(len(leaves))
        size = n_units  # the independent rows of equal weight that would be as precise
        if tree.dispersion is not None:
            dispersion = tree.dispersion[leaves]
            size = _allowing_for_few(n_units, tail) / dispersion
        per_weight = size / tree.weight[leaves]
        if outcome.classes is not None:
            quantity = [f"probability of {plain(label)}" for label in outcome.classes[places]]
            observed = totals[np.arange(len(leaves)), places] / totals.sum(axis=1)
            estimate, *bounds = _probability(model, places, observed, size, tail)
            observed = None if np.allclose(observed, estimate, equal_nan=True) else observed
        elif outcome.task == "regression":
            estimate = totals[:, 1] if totals.shape[1] == 2 else prediction
            error = totals[:, 0] * np.sqrt(dispersion / (n_units - 1))
            reach = -special.stdtrit(n_units - 1, tail) * error
            bounds = [estimate - reach, estimate + reach]
        elif outcome.task == "rate":
            estimate = totals[:, 0] / totals[:, 1]
            bounds = _rate_bounds(totals[:, 0] * per_weight, totals[:, 1] * per_weight, tail)
        else:
            at = _typical_time(model) if time is None else float(time)
            quantity = [f"survival at {at:g}"] * len(leaves)
            found = [
                _survival(model, *pair, at, tail) for pair in zip(leaves, per_weight, strict=True)
            ]
            estimate, *bounds = np.array(found).T
    low, high = bounds
    return LeafIntervals(
        quantity,
        level,
        before is not None,
        leaves,
        tree.count[leaves],
        tree.weight[leaves] / tree.weight[0],
        estimate,
        low,
        high,
        prediction,
        observed,
        before.weight[leaves] / before.weight[0] if before else None,
        before.value[leaves, places] if before else None,
        value_digits(model),
        tree_digest(model),
    )


def _allowing_for_few(n_units: Floats, tail: float) -> Floats:
    """A variance that is estimated from few units is itself unsure (Korn and Graubard 1998)."""
    return (n_units - 1) * (special.ndtri(tail) / special.stdtrit(n_units - 1, tail)) ** 2


def _probability(
    model: Model, places: Ints, share: Floats, size: Floats, tail: float
) -> list[Floats]:
    """The class's share of the rows and Wilson's interval for it, carried over to any priors."""
    tree, z = model.tree, -special.ndtri(tail)
    totals = tree.totals[model.leaves]
    is_own = np.arange(totals.shape[1]) == places[:, None]
    middle = (share + z * z / (2 * size)) / (1 + z * z / size)
    reach = z * np.sqrt(share * (1 - share) / size + (z / size / 2) ** 2) / (1 + z * z / size)

    factors = np.nan_to_num(tree.value[0] / tree.totals[0], posinf=0)
    others = np.where(is_own, 0, totals + 1e-12 * tree.totals[0])  # the root's mix, if it has none
    ratio = np.nan_to_num(factors[places] * others.sum(axis=1) / (others @ factors), nan=1)
    ratio[ratio == 0] = 1
    low, high = (np.clip(middle + sign * reach, 0, 1) for sign in (-1, 1))
    low[share == 0], high[share == 1] = 0, 1
    if np.allclose(ratio, 1, rtol=1e-9):
        return [share, low, high]
    return [ratio * part / (ratio * part + 1 - part) for part in (share, low, high)]


def _rate_bounds(events: Floats, exposure: Floats, tail: float) -> list[Floats]:
    """Jeffreys' interval, for as many Poisson events as would vary as much as the leaf's rows."""
    low, high = (special.gammaincinv(events + 0.5, share) / exposure for share in (tail, 1 - tail))
    return [low * (events > 0), high]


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
    if np.isnan(survival):
        return survival, np.nan, np.nan
    if survival == 1:  # then those still at risk are as many successes
        return 1.0, tail ** (1 / (curve.at_risk[curve.times >= time][0] * per_weight)), 1.0
    if survival == 0:
        return 0.0, 0.0, 1 - tail ** (1 / events.sum())
    error = np.sqrt((events / (at_risk * (at_risk - events))).sum()) / np.log(survival)
    stretch = np.exp(special.ndtri(tail) * error)
    return survival, survival**stretch, survival ** (1 / stretch)
