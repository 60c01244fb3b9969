"""The picture of a tree."""

from __future__ import annotations

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from secateur.model.fitted import Model
from secateur.views.phrases import count_of, plain
from secateur.views.plots.canvas import SMALL_TYPE_SIZE, Canvas, text_width
from secateur.views.plots.style import BLUE, GREY, INK, LINE, PALE, PALETTE, VERMILION, clipped
from secateur.views.plots.tree_layout import INSET, LINE_HEIGHT, SMALL_LINE_HEIGHT, Spot, lay_out
from secateur.views.scale import Scale
from secateur.views.summaries import prediction_text, subject_text, unknown_legend

MOST_LEAVES = 64
_GAP, _BAR, _BAR_HEIGHT = 10.0, 96.0, 9.0
_LEAST_WIDTH = 380.0


def draw_tree(whole: Model, ax: Axes | None = None, title: str | None = None) -> Figure:
    model = whole.top(MOST_LEAVES)
    (spots, height), scale = lay_out(model), Scale.of(model)
    leaves = [spot for spot in spots.values() if spot.is_leaf]
    cells = [_cells(whole, model, spot.node) for spot in leaves]
    numbers, predictions, evidence = zip(*cells, strict=True)
    number_x = max(spot.end for spot in leaves) + _GAP / 2
    prediction_x = number_x + max(text_width(n, SMALL_TYPE_SIZE) for n in numbers) + _GAP / 2
    bar_x = prediction_x + max(text_width(p, weight="bold") for p in predictions) + _GAP
    evidence_x = bar_x + _BAR + _GAP

    title = clipped(subject_text(model), 60) if title is None else plain(title)
    subtitle, key, legend = (
        _subtitle(whole, model),
        _key(model),
        clipped(unknown_legend(model), 200),
    )
    scale_name = clipped(scale.name, 44)
    width = max(
        evidence_x + max(map(text_width, evidence)),
        bar_x + text_width(scale_name, SMALL_TYPE_SIZE),
        text_width(title, 13, "bold"),
        text_width(subtitle),
        text_width(legend, SMALL_TYPE_SIZE),
        sum(text_width(name) + 26 for name, _ in key),
        _LEAST_WIDTH,
    )
    top = -(70.0 if key else 54.0)
    canvas = Canvas(width, top, height + (16 if legend else 0), ax)
    canvas.write(0, top + 6, title, 13, fontweight="bold")
    canvas.write(0, top + 24, subtitle, color=GREY)
    canvas.write(0, height + 12, legend, SMALL_TYPE_SIZE, color=GREY)
    x = 0.0
    for name, colour in key:
        canvas.box(x, top + 40, _BAR_HEIGHT, _BAR_HEIGHT, colour)
        canvas.write(x + 13, top + 40, name)
        x += text_width(name) + 26
    canvas.write(bar_x, leaves[0].y - 23, scale_name, SMALL_TYPE_SIZE, color=GREY)
    for x, text, side in zip((bar_x, bar_x + _BAR), scale.ends, ("left", "right"), strict=True):
        canvas.write(x, leaves[0].y - 12, clipped(text, 11), SMALL_TYPE_SIZE, color=GREY, ha=side)
    for spot in spots.values():
        _draw_edge(canvas, model, spot, spots, number_x - _GAP / 2)
    for spot, (number, prediction, facts) in zip(leaves, cells, strict=True):
        canvas.write(number_x, spot.y, number, SMALL_TYPE_SIZE, color=GREY)
        canvas.write(prediction_x, spot.y, prediction, fontweight="bold")
        _draw_bar(canvas, scale, spot.node, bar_x, spot.y)
        canvas.write(evidence_x, spot.y, facts, color=GREY)
    return canvas.figure


def _cells(whole: Model, model: Model, node: int) -> tuple[str, str, str]:
    facts = clipped(model.task.evidence_text(model, node), 90)
    facts += ", split further" if whole.is_split[node] else ""
    return f"[{node}]", clipped(prediction_text(model, node), 40), facts


def _subtitle(whole: Model, shown: Model) -> str:
    rows = count_of(whole.tree.count[0], "fresh row" if whole.before_refit else "row")
    text = f"{rows}, {count_of(whole.n_leaves, 'leaf')}."
    if shown.n_leaves < whole.n_leaves:
        text += f" Only the {shown.n_leaves - 1} strongest splits are drawn."
    if shown.n_leaves > 1:
        text += " Line width is the share of rows."
        text += " The tick marks all rows." if Scale.of(shown).overall is not None else ""
    return text + (" Guided by an ensemble." if whole.settings.is_guided else "")


def _key(model: Model) -> list[tuple[str, str]]:
    """The name and colour of each class, if there are three to eight."""
    classes = model.task.classes
    if classes is None or not 2 < len(classes) <= len(PALETTE):
        return []
    return [(clipped(plain(x), 24), colour) for x, colour in zip(classes, PALETTE, strict=False)]


def _draw_edge(
    canvas: Canvas, model: Model, spot: Spot, spots: dict[int, Spot], table_x: float
) -> None:
    thickness = 0.7 + 5.5 * model.tree.weight[spot.node] / model.tree.weight[0]
    fork_y = spots[int(model.tree.parent[spot.node])].y if spot.node else spot.y
    points = [spot.start, spot.start, spot.end], [fork_y, spot.y, spot.y]
    canvas.line(*points, LINE, thickness, solid_joinstyle="round", solid_capstyle="butt")
    if spot.is_leaf:
        canvas.line([spot.end, table_x], [spot.y] * 2, LINE, 0.7, ls=(0, (1, 3)))
    else:
        canvas.dot(spot.end, spot.y, GREY, max(thickness + 2, 4.5))
        below = spot.y + thickness / 2 + 6
        canvas.write(spot.end - INSET, below, spot.size, SMALL_TYPE_SIZE, color=GREY, ha="right")
    y = spot.y - spot.label_height
    for line in spot.lines:
        canvas.write(spot.start + INSET, y + LINE_HEIGHT / 2, line)
        y += LINE_HEIGHT
    for note in spot.notes:
        canvas.write(
            spot.start + INSET, y + SMALL_LINE_HEIGHT / 2, note, SMALL_TYPE_SIZE, color=GREY
        )
        y += SMALL_LINE_HEIGHT


def _draw_bar(canvas: Canvas, scale: Scale, node: int, x: float, y: float) -> None:
    """The mix of a few classes; a bar from 0; or a dot, joined to where all the rows stand."""
    model, share, overall = scale.model, scale.share(node), scale.overall
    colour = VERMILION if scale.is_high(node) else BLUE
    canvas.box(x, y, _BAR, _BAR_HEIGHT, PALE)
    if key := _key(model):
        widths = _BAR * model.tree.value[node]
        for start, width, (_, own) in zip(widths.cumsum() - widths, widths, key, strict=True):
            canvas.box(x + start, y, width, _BAR_HEIGHT, own)
    elif overall is None or model.task.name != "regression":
        canvas.box(x, y, _BAR * share, _BAR_HEIGHT, colour)
    else:
        canvas.line([x + _BAR * overall, x + _BAR * share], [y, y], colour, 1.6)
        canvas.dot(x + _BAR * share, y, colour, 6.5)
    if overall is not None:
        reach = _BAR_HEIGHT / 2 + 1.5
        canvas.line([x + _BAR * overall] * 2, [y - reach, y + reach], INK, 0.7)
