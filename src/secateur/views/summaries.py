"""What a node predicts and what its rows were like, in the units of its field."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from secateur.model.fitted import Model
from secateur.support import some_of
from secateur.views.phrases import UNKNOWN_MARK, can_be_unseen, count_of, figure, listed, plain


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


def subject_text(model: Model) -> str:
    """What the tree predicts."""
    target, event = plain(model.task.target_name), model.task.event_name
    return f"{target} until {plain(event)}" if event else target


def rows_name(model: Model) -> str:
    """What to call the rows that the nodes describe."""
    return "fresh rows" if model.before_refit else "training rows"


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


def unknown_legend(model: Model) -> str:
    """What the mark on a condition means; nothing if no condition can have it."""
    used = [(model.schema.columns[x], model.expects_missing[x]) for x in model.used_columns]
    spelled = [plain(column.name) for column, expects_missing in used if expects_missing]
    kinds = ["a level that training never saw"] if any(can_be_unseen(x) for x, _ in used) else []
    kinds += ["a blank"] if len(spelled) < len(used) else []
    if not kinds:
        return ""
    text = f"{UNKNOWN_MARK} also takes {' or '.join(kinds[::-1])}."
    if 0 < len(spelled) < len(used):
        text += f" For {listed(spelled)}, a blank goes only where it is named."
    return text


def guidance_text(model: Model) -> str:
    if not model.settings.is_guided:
        return ""
    text = "Guided: the splits come from an ensemble's predictions, at real and synthetic rows."
    if model.before_refit:
        return f"{text} All the figures here are of fresh rows."
    observed = "Counts and curves" if model.follow_up else "Counts and observed figures"
    predicted = "Hazards" if model.follow_up else "Predictions"
    return f"{text} {observed} are of real rows. {predicted} also lean on the ensemble."


def band_rows(model: Model) -> list[list[str]]:
    """A table of the bands, with its heading."""
    assert model.bands is not None
    (weights, means), bands = model.task.leaf_sums(model), model.bands[model.leaves]
    quantity = model.task.quantity(model.task.shown_index(model, 0))
    rows = [["band", f"observed {quantity}", "rows", "leaves"]]
    for band in range(1, bands.max() + 1):
        is_in = bands == band
        leaves, weight, value = model.leaves[is_in], weights[is_in].sum(), "?"
        if weight:
            value = figure(weights[is_in] @ means[is_in] / weight, value_digits(model))
        rows.append(
            [str(band), value, f"{model.tree.count[leaves].sum():,}", some_of(leaves.tolist(), 12)]
        )
    return rows


def band_texts(model: Model) -> Iterator[str]:
    if model.bands is None:
        return
    (_, quantity, *_), *rows = band_rows(model)
    for band, value, n_rows, leaves in rows:
        size, noun = "row" if n_rows == "1" else "rows", "leaves" if "," in leaves else "leaf"
        yield f"Band {band}: {quantity} {value} in {n_rows} {size}; {noun} {leaves}."


def caveats(model: Model) -> list[str]:
    """What a reader must know of how the tree was made."""
    binned = [column.n_bins for column in model.schema.columns if column.n_bins]
    columns, most = count_of(len(binned), "column"), max(binned, default=0)
    bins = f"Binned: {columns} could be cut only at {most} quantiles." if binned else ""
    texts = guidance_text(model), constraints_text(model), copies_text(model.n_copies), bins
    return [text for text in (*texts, limit_text(model), start_text(model)) if text]


def footnotes(model: Model) -> list[str]:
    """All that the nodes do not show."""
    return [*band_texts(model), *caveats(model), *filter(None, [decision_text(model)])]
