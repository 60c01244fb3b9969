"""The tree in Graphviz's DOT language."""

import textwrap

from secateur.model.conditions import branches
from secateur.model.fitted import Model
from secateur.views.phrases import way_text
from secateur.views.summaries import unknown_legend


def dot_text(model: Model) -> str:
    lines = [
        "digraph tree {",
        "  rankdir=LR;",
        '  node [shape=box, style="rounded,filled", fillcolor=white, fontname=Helvetica];',
        "  edge [fontname=Helvetica, fontsize=11];",
    ]
    for branch in branches(model):
        node, fill = branch.node, (', fillcolor="#dcebf7"' if branch.is_leaf else "")
        label = _quoted(
            f"[{node}] {model.task.prediction_text(model, node)}",
            model.task.evidence_text(model, node),
        )
        lines.append(f"  {node} [label={label}{fill}];")
        if test := branch.label:
            lines.append(
                f"  {model.tree.parent[node]} -> {node} [label={_quoted(way_text(test))}];"
            )
    if legend := unknown_legend(model):
        lines.append(f"  label={_quoted(legend)}; fontname=Helvetica; fontsize=11;")
    return "\n".join([*lines, "}\n"])


def _quoted(*paragraphs: str) -> str:
    """A label in which nothing acts: Graphviz reads backslash codes and HTML entities."""
    lines = [
        line for text in paragraphs for line in textwrap.wrap(text, 44, break_on_hyphens=False)
    ]
    escaped = (x.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for x in lines)
    return '"' + '\\n" + "'.join(escaped) + '"'  # in pieces, since one string may hold only 16 KB
