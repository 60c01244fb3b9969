"""The scale on which each node's value is shown, as a bar or a dot."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.model.arrays import Floats
from secateur.model.fitted import Model
from secateur.views.phrases import figure
from secateur.views.summaries import value_digits


@dataclass(frozen=True, eq=False)
class Scale:
    """Chances, rates and hazards start at 0, and end just above the highest: 3% is then a bar."""

    model: Model
    lowest: float
    highest: float

    @classmethod
    def of(cls, model: Model) -> Scale:
        classes, (lowest, highest) = model.task.classes, model.value_range
        if classes is None:
            is_rate = model.task.name != "regression"
            return cls(model, 0.0, round_up(highest)) if is_rate else cls(model, lowest, highest)
        if len(classes) != 2:
            return cls(model, 0.0, 1.0)
        highest = model.tree.value[model.nodes, model.task.shown_index(model, 0)].max()
        return cls(model, 0.0, round_up(highest) if 0 < highest <= 0.5 else 1.0)

    @property
    def ends(self) -> tuple[str, str]:
        if self.model.task.classes is not None:
            return "0", f"{100 * self.highest:.3g}%"
        digits = value_digits(self.model)
        return figure(self.lowest, digits), figure(self.highest, digits)

    @property
    def name(self) -> str:
        task = self.model.task
        if task.classes is not None and len(task.classes) != 2:
            return "probability"
        return task.quantity(task.shown_index(self.model, 0))

    @property
    def overall(self) -> float | None:
        """Where all the rows stand, if each node shows the same quantity."""
        return self.share(0) if self.model.tree.value.shape[1] <= 2 else None

    def is_high(self, node: int) -> bool:
        """Whether it is called the watched class; or if no leaf is, is above all the rows."""
        model, classes = self.model, self.model.task.classes
        if classes is not None and len(classes) == 2:
            watched = classes[model.task.shown_index(model, 0)]
            if watched in model.predictions[model.leaves]:
                return bool(model.predictions[node] == watched)
        return self.overall is not None and self.share(node) > self.overall

    def share(self, node: int) -> float:
        value = self.model.tree.value[node, self.model.task.shown_index(self.model, node)]
        span = self.highest - self.lowest
        return float((value - self.lowest) / span) if span else 0.5


def round_up(value: float, multiples: tuple[float, ...] = (1, 2, 2.5, 3, 4, 5, 6, 8, 10)) -> float:
    if not 0 < value < 1e300:
        return value
    power = 10.0 ** np.floor(np.log10(value))
    return float(next((k * power for k in multiples if k * power >= value), 10 * power))


def round_ticks(highest: float, most: int) -> Floats:
    """From 0, and up to `highest` at most."""
    step = round_up(highest / most, (1, 2, 5)) or 1.0
    return np.arange(int(highest / step * (1 + 1e-9)) + 1, dtype=np.float64) * step
