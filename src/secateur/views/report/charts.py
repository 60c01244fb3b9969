"""The report's charts, as SVG: the loss by size, and survival curves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from secateur.model.fitted import Model
from secateur.views.phrases import figure
from secateur.views.report.markup import Markup, joined, note, table, tag
from secateur.views.scale import round_ticks, round_up
from secateur.views.summaries import rows_name
from secateur.views.survival import free_of_text, time_text
from secateur.views.survival_groups import survival_panels
from secateur.views.tables import thinned_entries

_WIDTH, _HEIGHT, _TOP, _BOTTOM, _RIGHT = 520, 270, 26, 40, 22
_LETTER = 8.2  # at most this wide, in a tick's label
_MOST_STEPS = 250
Ticks = list[tuple[float, str]]


class Chart:
    def __init__(
        self,
        x_ticks: Ticks,
        y_ticks: Ticks,
        x_last: float,
        scaled: Callable[[Any], Any] = np.asarray,
    ) -> None:
        """`scaled` puts x on the axis's own scale, on which it starts at 0."""
        self._x_ticks, self._y_ticks, self._scaled, self._x_last = x_ticks, y_ticks, scaled, x_last
        self._left = 12 + _LETTER * max(len(text) for _, text in y_ticks)

    def place(self, x: Any, y: Any) -> tuple[Any, Any]:
        across = self._scaled(x) / self._scaled(self._x_last) * (_WIDTH - _RIGHT - self._left)
        up = np.asarray(y) / self._y_ticks[-1][0] * (_HEIGHT - _BOTTOM - _TOP)
        return np.round(self._left + across, 1), np.round(_HEIGHT - _BOTTOM - up, 1)

    def shape(self, name: str, x: Any, y: Any) -> Markup:
        return tag(
            name, points=" ".join(f"{a:g},{b:g}" for a, b in zip(*self.place(x, y), strict=True))
        )

    def band(self, name: str, x: Any, low: Any, high: Any) -> Markup:
        return self.shape(name, np.append(x, x[::-1]), np.append(low, high[::-1]))

    def svg(self, x_name: str, y_name: str, shapes: Iterable[Markup], **attributes: Any) -> Markup:
        parts, right = [tag("text", y_name, x=0, y=13)], _WIDTH - _RIGHT
        for value, text in self._y_ticks:
            y = self.place(self._x_last, value)[1]
            parts.append(tag("line.grid", x1=self._left, x2=right, y1=y, y2=y))
            parts.append(tag("text", text, x=self._left - 7, y=y + 4, text_anchor="end"))
        for value, text in self._x_ticks:
            parts.append(
                tag("text", text, x=self.place(value, 0)[0], y=_HEIGHT - 23, text_anchor="middle")
            )
        parts.append(
            tag("text", x_name, x=(self._left + right) / 2, y=_HEIGHT - 5, text_anchor="middle")
        )
        label = f"{y_name}, against {x_name}"
        return tag(
            "svg",
            *parts,
            *shapes,
            viewBox=f"0 0 {_WIDTH} {_HEIGHT}",
            role="img",
            aria_label=label,
            **attributes,
        )


def loss_chart(model: Model, most_leaves: int) -> Chart:
    """Its heights are in the path's units, which cannot overflow; its ticks are in the user's."""
    path, last = model.path, max(int(model.path.n_leaves[0]), most_leaves, 2)
    top = max(path.risks.max(), (path.curve.loss + path.curve.se).max() if path.curve else 0)
    step = path.in_path_units(round_up(float(path.in_user_units(top)) / 4, (1, 2, 5)))
    step = step if 0 < step < np.inf else (top or 1) / 4
    y_ticks = [(k * step, figure(path.in_user_units(k * step))) for k in range(int(top / step) + 2)]
    sizes = [k * 10**power for power in range(10) for k in ((1, 2, 5) if last < 500 else (1,))]
    return Chart([(x, f"{x:,}") for x in sizes if x <= last], y_ticks, last, np.log)


def loss_svg(model: Model, chart: Chart, shipped: tuple[float, float]) -> Markup:
    path = model.path
    entries = thinned_entries(path, 600, path.choices.values())
    sizes = path.n_leaves[entries]
    shapes = [chart.shape("polyline.training", sizes, path.risks[entries])]
    if path.curve:
        loss, se = path.curve.loss[entries], path.curve.se[entries]
        shapes.append(chart.band("polygon.band.c0", sizes, loss - se, loss + se))
        shapes.append(chart.shape("polyline.c0", sizes, loss))
    x, y = shipped
    side = "end" if x > _WIDTH - 110 else "start"
    shapes.append(tag("circle", id="shipped-point", cx=x, cy=y, r=5.5))
    shapes.append(tag("text.shipped", "the shipped tree", x=x, y=max(y - 14, 24), text_anchor=side))
    shapes.append(tag("circle", id="point", cx=x, cy=y, r=8))
    return chart.svg("leaves", f"loss: {model.task.risk_name}", shapes, id="curve")


def survival_html(model: Model) -> Iterator[Markup]:
    (panels, merged), last = survival_panels(model), float(model.curve(0).times.max()) or 1.0
    times = round_ticks(last, 8)
    y_ticks = [(share, f"{share:.0%}") for share in np.linspace(0, 1, 5)]
    chart = Chart([(time, figure(time)) for time in times], y_ticks, last)
    yield note(
        f"Kaplan-Meier curves of the {rows_name(model)} in each leaf, with 95% bands. {merged}"
    )
    for groups in panels:
        shapes, rows = [], [[f"at risk at {time_text(model)}", *map(figure, times)]]
        for number, group in enumerate(groups):
            steps = group.steps(_MOST_STEPS).repeat(2, axis=0)
            x, (survival, low, high) = steps[1:, 0], steps[:-1, 1:].T
            shapes.append(chart.band(f"polygon.band.c{number}", x, low, high))
            shapes.append(chart.shape(f"polyline.c{number}", x, survival))
            key = joined([tag(f"span.key.c{number}"), f"leaf [{group.node}]"])
            rows.append([key, *map(figure, group.band.at_risk(times))])
        yield tag(
            "div.beside.block",
            chart.svg(time_text(model), free_of_text(model), shapes),
            table(rows),
        )
