"""The tree as one rule per leaf, and as a table of its nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.model.conditions import branches
from secateur.model.fitted import Model
from secateur.views.phrases import clause_text, rule_text, way_text
from secateur.views.summaries import prediction_text, unknown_legend


@dataclass(frozen=True, repr=False)
class Rule:
    """Every possible row meets exactly one rule of a tree.

    Attributes
    ----------
    leaf : int
        Its number.
    conditions : tuple of str
        All of which a row meets. One that ends in * also takes a level that training never saw,
        and a blank if training had none in that column.
    prediction
        As `predict` gives it.
    n_rows : int
        In training.
    text : str
        The whole rule in one line.
    band : int or None
        The leaf's, if the tree has bands.
    """

    leaf: int
    conditions: tuple[str, ...]
    prediction: Any
    n_rows: int
    text: str
    band: int | None = None

    def __repr__(self) -> str:
        return self.text


class Rules(list[Rule]):
    legend = ""

    def __repr__(self) -> str:
        return "\n".join([*(rule.text for rule in self), self.legend]).rstrip()


def leaf_rules(model: Model) -> Rules:
    predictions = model.predictions.tolist()
    rules = Rules()
    rules.legend = unknown_legend(model)
    for branch in branches(model):
        if branch.is_leaf:
            leaf, task = branch.node, model.task
            when = f"if {rule_text(branch.rule)}" if branch.rule else "always"
            result = f"{prediction_text(model, leaf)} ({task.evidence_text(model, leaf)})"
            conditions, n_rows = tuple(map(clause_text, branch.rule)), int(model.tree.count[leaf])
            band = None if model.bands is None else int(model.bands[leaf])
            text = f"[{leaf}] {when} → {result}"
            rules.append(Rule(leaf, conditions, predictions[leaf], n_rows, text, band))
    return rules


def node_columns(model: Model) -> dict[str, Any]:
    """A row per node of the pruned tree, in preorder."""
    walked, tree, path = list(branches(model)), model.tree, model.path
    nodes = np.array([branch.node for branch in walked])
    columns: dict[str, Any] = {
        "node": nodes,
        "parent": tree.parent[nodes],
        "depth": [branch.depth for branch in walked],
        "is_leaf": [branch.is_leaf for branch in walked],
        "condition": [way_text(label) if (label := b.label) else "" for b in walked],
        "n_rows": tree.count[nodes],
        "weight": tree.weight[nodes],
        "prediction": model.predictions[nodes],
    }
    if model.bands is not None:
        columns["band"] = model.bands[nodes]
    columns |= model.task.node_columns(model, nodes)
    columns["risk"] = path.in_user_units(tree.risk[nodes])
    columns["collapse_alpha"] = path.in_user_units(
        np.append(path.alphas, np.inf)[path.collapse_entry[nodes]]
    )
    return columns
