"""A fitted tree as a small table for notebooks. It needs no script and no Matplotlib."""

from html import escape

from secateur.model.conditions import branches
from secateur.model.fitted import Model
from secateur.views.phrases import plain, way_text
from secateur.views.summaries import bar_share, evidence_text, prediction_text
from secateur.views.text import heading

MOST_LEAVES = 32
_CELL = "text-align:left;padding:1px 10px 1px 0"


def notebook_html(whole: Model) -> str:
    model, rows = whole.top(MOST_LEAVES), []
    for branch in branches(model):
        node, label = branch.node, branch.label
        result = "…" if whole.is_split[node] else prediction_text(model, node)
        bar = (
            f'<div style="background:#D55E00;height:9px;width:{bar_share(model, node):.0%}"></div>'
        )
        cells = [
            f'<span style="margin-left:{1.2 * branch.depth:g}em;opacity:.6">[{node}]</span> '
            + escape(way_text(label) if label else "all rows"),
            f"<b>{escape(result)}</b>" * branch.is_leaf,
            f'<div style="background:#8884;width:60px">{bar}</div>',
            escape(evidence_text(model, node, names_class=not branch.is_leaf)),
        ]
        rows.append(
            "<tr>" + "".join(f'<td style="{_CELL}">{cell}</td>' for cell in cells) + "</tr>"
        )
    caption = f"<b>{escape(plain(model.outcome.name))}</b>: {heading(whole)}"
    caption += f" (the top {model.n_leaves} are shown)" * (model.n_leaves < whole.n_leaves)
    # These classes keep MathJax from reading dollars in users' text as mathematics.
    table = f"<table>{''.join(rows)}</table>"
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{caption}</p>{table}</div>'
