"""The tree as indented text, and as a small table for notebooks."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from secateur.model.conditions import Branch, Test, branches, condition_of
from secateur.model.fitted import Model
from secateur.model.tree import LEFT
from secateur.views.phrases import condition_text, count_of, figure, percent_of, plain, way_text
from secateur.views.scale import Scale
from secateur.views.summaries import footnotes, prediction_text, unknown_legend

_DEEPEST_DRAWN = 30  # below this the depth is given as a number, or a chain would be mostly margin

MOST_LEAVES = 32
_CELL = "text-align:left;padding:1px 10px 1px 0"


def tree_text(model: Model, max_depth: int | None = None, whole: Model | None = None) -> str:
    """If `model` is only the top of `whole`, the branches that go on are marked."""
    lines = []
    margins = [""]  # by depth, what stands before a node's children
    for branch in branches(model, max_depth):
        del margins[max(branch.depth, 1) :]
        line = margins[-1]
        if branch.depth > _DEEPEST_DRAWN:
            margins.append(line)
            line += f"(depth {branch.depth}) "
        elif branch.depth:
            margins.append(line + ("   " if branch.is_last else "│  "))
            line += "└─ " if branch.is_last else "├─ "
        is_split = bool((whole or model).is_split[branch.node])
        is_cut_off = is_split and (branch.is_leaf or branch.depth == max_depth)
        lines.append(line + _node_text(model, branch, is_split) + (" …" if is_cut_off else ""))
        if branch.depth != max_depth:
            indent = margins[-1] + ("   " if branch.is_leaf else "│  ")
            lines += [indent + note for note in _notes(model, branch)]
    legend = unknown_legend(model) if len(lines) > 1 else ""
    return "\n".join([*lines, *filter(None, [legend]), *footnotes(whole or model)])


def _node_text(model: Model, branch: Branch, is_split: bool) -> str:
    node, label = branch.node, branch.label
    way_in = (
        way_text(Test(label.condition, is_given=label.is_given))
        if label
        else plain(model.task.target_name)
    )
    evidence = model.task.evidence_text(model, node, names_class=is_split)
    prediction = prediction_text(model, node)
    if not is_split:
        return f"[{node}] {way_in} → {prediction} ({evidence})"
    if model.task.classes is None:
        evidence = f"{prediction}, {evidence}"
    return f"[{node}] {way_in} ({evidence})"


def _notes(model: Model, branch: Branch) -> Iterator[str]:
    """How surrogates bring rows to this node, and what else could have split it."""
    test = branch.label
    if test and test.undecided and test.otherwise:
        yield f"or, if {condition_text(test.undecided)}: {way_text(test.otherwise)}"
    record, gains = model.tree.nodes[branch.node], model.tree.splits["gain"]
    if branch.is_leaf or not record["n_runner_ups"]:
        return
    for split in range(record["split"] - record["n_runner_ups"], record["split"]):
        share = percent_of(gains[split], gains[record["split"]])
        yield f"runner-up: {condition_text(condition_of(model, split, LEFT))} ({share} of the gain)"


def heading(model: Model) -> str:
    size = count_of(model.n_leaves, "leaf")
    return size if model.entry is None else f"{size}, alpha {figure(model.alpha)}"


def notebook_html(whole: Model) -> str:
    model, rows = whole.top(MOST_LEAVES), []
    scale = Scale.of(model)
    for branch in branches(model):
        node, label = branch.node, branch.label
        result = "…" if whole.is_split[node] else prediction_text(model, node)
        share = scale.share(node)
        bar = f'<div style="background:#D55E00;height:9px;width:{share:.0%}"></div>'
        cells = [
            f'<span style="margin-left:{1.2 * branch.depth:g}em;opacity:.6">[{node}]</span> '
            + escape(way_text(label) if label else "all rows"),
            (f"<b>{escape(result)}</b>" if branch.is_leaf else ""),
            f'<div style="background:#8884;width:60px">{bar}</div>',
            escape(model.task.evidence_text(model, node, names_class=not branch.is_leaf)),
        ]
        rows.append(
            "<tr>" + "".join(f'<td style="{_CELL}">{cell}</td>' for cell in cells) + "</tr>"
        )
    caption = f"<b>{escape(plain(model.task.target_name))}</b>: {heading(whole)}"
    caption += f" (the top {model.n_leaves} are shown)" if model.n_leaves < whole.n_leaves else ""
    # These classes keep MathJax from reading dollars in users' text as mathematics.
    table = f"<table>{''.join(rows)}</table><small>{escape(unknown_legend(model))}</small>"
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{caption}</p>{table}</div>'
