"""The tree, its rules and its bands, as parts of the report."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from secateur.model.conditions import Branch, branches
from secateur.model.fitted import Model
from secateur.views.phrases import UNKNOWN_MARK, clause_text, way_text
from secateur.views.report.markup import Markup, joined, note, table, tag
from secateur.views.scale import Scale
from secateur.views.summaries import band_rows, prediction_text, rows_name, unknown_legend

_SHORT_LIST, _LONG_LIST = 6, 2000  # of levels in one condition: closed, and open
_MOST_GUIDES = 24
_MOST_MEASURED = 100


def tree_html(model: Model, whole: Model, name: str) -> Markup:
    """A row for each node, in preorder. The script hides those under a fold, or of other sizes."""
    scale, rows = Scale.of(model), []
    is_open: list[bool] = []  # by depth, whether a line runs on down to a later sibling
    for branch in branches(model):
        del is_open[max(branch.depth - 1, 0) :]
        guides = [tag("i.through" if through else "i") for through in is_open[-_MOST_GUIDES:]]
        if branch.depth:
            width = 1 + 5 * model.tree.weight[branch.node] / model.tree.weight[0]
            guides.append(
                tag("i.turn" if branch.is_last else "i.turn.through", style=f"--w:{width:.1f}px")
            )
            is_open.append(not branch.is_last)
        rows.append(
            tag(
                "div.row.leaf" if branch.is_leaf else "div.row",
                *guides,
                tag(
                    "button.fold",
                    type="button",
                    aria_expanded="true",
                    aria_label=f"Branch {branch.node}",
                ),
                tag("div.cells", *_cells(scale, whole, branch)),
                data_node=branch.node,
                data_parent=model.tree.parent[branch.node],
            )
        )
    ends = tag("span.ends", *(tag("span", text) for text in scale.ends))
    cells = (
        tag("div.way", "condition"),
        tag("div", _answer_name(model)),
        tag("div.scale", scale.name, ends),
        tag("div.facts", rows_name(model)),
    )
    tick = " The tick on each bar marks all cases." if scale.overall is not None else ""
    return joined(
        [
            tag(
                "div.tree",
                tag("div.row.head", tag("div.cells", *cells)),
                *rows,
                id=name,
                style=_widths(model, _answer),
            ),
            note(f"{unknown_legend(model)}{tick}".strip()),
        ]
    )


def _cells(scale: Scale, whole: Model, branch: Branch) -> Iterator[Markup]:
    model, node, label = scale.model, branch.node, branch.label
    way = _opening(partial(way_text, label)) if label else "All cases"
    yield tag("div.way", tag("span.number", f"[{node}]"), " ", way)
    more = " …" if branch.is_leaf and whole.is_split[node] else ""
    yield tag(
        "div.answer" if model.task.classes is None else "div.answer.class",
        _answer(model, node) + more,
    )
    share, overall = scale.share(node), scale.overall
    kind = ".high" if scale.is_high(node) else ""
    start, stop = sorted([overall or 0, share]) if model.task.name == "regression" else (0, share)
    tick = "" if overall is None else tag("b", style=f"left:{overall:.1%}")
    yield tag(f"div.bar{kind}", tag("u", style=f"left:{start:.1%};width:{stop - start:.1%}"), tick)
    yield tag("div.facts", model.task.evidence_text(model, node, names_class=not branch.is_leaf))


def _widths(model: Model, answer_text: Callable[[Model, int], str]) -> str:
    """Each row is laid out alone, so all are told how much room the longest texts need."""
    nodes, facts_text = model.nodes[:_MOST_MEASURED], model.task.evidence_text
    answer, facts = (max(len(text(model, x)) for x in nodes) for text in (answer_text, facts_text))
    widths = np.clip([0.64 * answer, 0.53 * facts], [4.5, 8], [13, 22])
    return f"--answer:{widths[0]:.1f}em;--facts:{widths[1]:.1f}em"


def _answer_name(model: Model) -> str:
    return model.task.statistic if model.task.classes is None else "answer"


def _answer(model: Model, node: int) -> str:
    text = prediction_text(model, node)
    return text.removeprefix(f"{model.task.statistic} ") if model.task.classes is None else text


def _opening(text_of: Callable[[int], str]) -> Markup:
    """A condition whose long lists of levels open at a click, and in print."""
    short, long = text_of(_SHORT_LIST), text_of(_LONG_LIST)
    if short == long:
        return _with_quiet_mark(short)
    button = tag("button.more", "show all", type="button")
    return tag(
        "span",
        tag("span.short", _with_quiet_mark(short), " ", button),
        tag("span.long", _with_quiet_mark(long)),
    )


def _with_quiet_mark(text: str) -> Markup:
    text = text.replace(" <= ", "\N{NO-BREAK SPACE}≤\N{NO-BREAK SPACE}")
    if not text.endswith(UNKNOWN_MARK):
        return joined([text])
    return joined([text[:-1], tag("span.quiet", UNKNOWN_MARK)])


def rules_html(model: Model) -> Markup:
    rows: list[list[Any]] = [["leaf", "if all of", "then", rows_name(model)]]
    for branch in branches(model):
        if branch.is_leaf:
            clauses = [tag("li", _opening(partial(clause_text, x))) for x in branch.rule]
            node, when = branch.node, tag("ul", *clauses) if clauses else "always"
            rows.append(
                [
                    f"[{node}]",
                    when,
                    prediction_text(model, node),
                    model.task.evidence_text(model, node),
                ]
            )
    return joined(
        [
            table(rows, "rules", id="rules", style=_widths(model, prediction_text)),
            note(unknown_legend(model)),
        ]
    )


def bands_html(model: Model) -> Markup:
    if model.bands is None or not np.any(model.bands):
        return Markup()
    return tag("div.block", tag("h3", "Bands"), table(band_rows(model), "words"))
