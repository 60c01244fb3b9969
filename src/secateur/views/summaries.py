"""What a node predicts and what its rows were like, in the units of its field."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from secateur.model.fitted import Model
from secateur.support import some_of
from secateur.views.phrases import count_of, figure, plain


def prediction_text(model: Model, node: int) -> str:
    text = model.task.prediction_text(model, node)
    return (
        f"{text}, band {model.bands[node]}"
        if model.bands is not None and model.bands[node]
        else text
    )


def size_text(model: Model, node: int) -> str:
    count, weight = model.tree.count[node], model.tree.weight[node]
    rows = count_of(count, "row")
    return rows if weight == count else f"weight {figure(weight)} in {rows}"


def percent(share: float) -> str:
    """Never 0% or 100% unless that is exact."""
    text = f"{share:.1%}"
    if share in (0, 1):
        return text.replace(".0", "")
    return {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def value_digits(model: Model) -> int:
    """Enough to tell predictions apart when they sit on a large offset."""
    lowest, highest = model.value_range
    if highest == lowest:
        return 4
    return int(np.clip(3 + np.log10(max(abs(lowest), abs(highest)) / (highest - lowest)), 4, 17))


def column_rows(model: Model, with_importance: bool = False) -> list[list[str]]:
    """A table of the columns that the tree was fitted on, with its heading."""
    rows = [["column", "kind", "blanks"]]
    for column, n_missing in zip(model.schema.columns, model.n_missing, strict=True):
        kind: str = column.kind
        if column.has_categories:
            kind += f", {count_of(column.n_unnamed_categories or len(column.categories), 'level')}"
        if column.n_bins:
            kind += f", in {column.n_bins} bins"
        rows.append([plain(column.name), kind, f"{n_missing:,}"])
    if with_importance:
        shares = [percent(share) if share else "unused" for share in model.importances(False)]
        rows = [[*row, share] for row, share in zip(rows, ["importance", *shares], strict=True)]
    return rows


def decision_text(model: Model) -> str:
    """How a chosen threshold turns probabilities into decisions; nothing if there is none."""
    point, classes = model.task.operating_point, model.task.classes
    if point is None or classes is None:
        return ""
    label, chances = plain(classes[point.positive]), model.tree.value[model.leaves, point.positive]
    text = f"A leaf is flagged {label} from a probability of {figure(point.threshold)}."
    if point.bound is None:
        if point.threshold > 1:
            text = f"No leaf is flagged {label}."
        return f"{text} The tree has changed since, so its {point.goal} is not assured."
    if chances.min() >= point.threshold:
        return f"Every row is flagged {label}: these rows can assure the target for nothing less."
    if chances.max() < point.threshold:
        return f"No row is flagged {label}: even the likeliest leaf may be over the budget."
    side = "least" if point.goal == "sensitivity" else "most"
    sure = f"With {point.confidence * 100:g}% confidence"
    return f"{text} {sure}, its {point.goal} is at {side} {percent(point.bound)}."


def limit_text(model: Model) -> str:
    """Whether the subtree reaches a leaf that a limit on a cluster kept from being split."""
    reached = np.intersect1d(model.cut_short, model.leaves).astype(int)
    if not len(reached):
        return ""
    return (
        f"The tree touches the limit on size for a cluster, at {count_of(len(reached), 'leaf')} "
        f"such as [{reached[0]}]. A larger one might predict better: lower max_bins to make room."
    )


def constraints_text(model: Model) -> str:
    """Which way each constraint runs. For two classes, "up" is easily taken the wrong way."""
    what = f"The {model.task.quantity(-1)}"
    ways = []
    for direction, verb in ((1, "rise"), (-1, "fall")):
        if names := [plain(c.name) for c in model.schema.columns if c.direction == direction]:
            ways.append(f"{verb} with {', '.join(names)}")
    return f"{what} can only {'; and only '.join(ways)}." if ways else ""


def copies_text(n_copies: int) -> str:
    if not n_copies:
        return ""
    return (
        f"{count_of(n_copies, 'row')} repeat another, more than chance explains. The copies of a "
        "row share a fold and count once. If they are separate cases, give them as counts."
    )


def start_text(model: Model) -> str:
    if not model.start_is_from_its_rows:
        return ""
    return "These rows also chose the given splits, so the cross-validated loss is optimistic."


def guidance_text(model: Model) -> str:
    if not model.settings.is_guided:
        return ""
    text = "Guided: the splits come from an ensemble's predictions, at real and synthetic rows."
    if model.before_refit:
        return f"{text} All the figures here are of fresh rows."
    return f"{text} Counts and observed figures are of real rows. Predictions also lean on it."


def band_texts(model: Model) -> Iterator[str]:
    if model.bands is None:
        return
    (weights, means), bands = model.task.leaf_sums(model), model.bands[model.leaves]
    quantity = model.task.quantity(model.task.shown_index(model, 0))
    for band in range(1, bands.max() + 1):
        is_in = bands == band
        leaves, weight, value = model.leaves[is_in], weights[is_in].sum(), "?"
        if weight:
            value = figure(weights[is_in] @ means[is_in] / weight, value_digits(model))
        rows = count_of(model.tree.count[leaves].sum(), "row")
        listed = ("leaf " if len(leaves) == 1 else "leaves ") + some_of(leaves.tolist(), 12)
        yield f"Band {band}: observed {quantity} {value} in {rows}; {listed}."


def footnotes(model: Model) -> list[str]:
    """What a reader must know that the nodes do not show."""
    binned = [column.n_bins for column in model.schema.columns if column.n_bins]
    columns, most = count_of(len(binned), "column"), max(binned, default=0)
    bins = f"Binned: {columns} could be cut only at {most} quantiles." if binned else ""
    texts = (
        guidance_text(model),
        constraints_text(model),
        copies_text(model.n_copies),
        bins,
        limit_text(model),
    )
    return [
        text
        for text in (*band_texts(model), *texts, start_text(model), decision_text(model))
        if text
    ]
