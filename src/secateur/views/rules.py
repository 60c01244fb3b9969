"""The tree as one rule per leaf, and as a table of its nodes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from secateur.model.conditions import branches
from secateur.model.fitted import Model
from secateur.model.spellings import level_text
from secateur.tasks.base import probability_name
from secateur.views.phrases import clause_text, rule_text, way_text
from secateur.views.summaries import evidence_text, prediction_text


@dataclass(frozen=True, repr=False)
class Rule:
    """Every possible row meets exactly one rule of a tree."""

    leaf: int
    conditions: tuple[str, ...]
    prediction: Any
    n_rows: int
    text: str

    def __repr__(self) -> str:
        return self.text


class Rules(list[Rule]):
    def __repr__(self) -> str:
        return "\n".join(rule.text for rule in self)


def leaf_rules(model: Model) -> Rules:
    predictions = model.predictions.tolist()
    return Rules(
        Rule(
            branch.node,
            tuple(map(clause_text, branch.rule)),
            predictions[branch.node],
            int(model.tree.count[branch.node]),
            f"[{branch.node}] {'if ' * bool(branch.rule)}{rule_text(branch.rule)} → "
            f"{prediction_text(model, branch.node)} ({evidence_text(model, branch.node)})",
        )
        for branch in branches(model)
        if branch.is_leaf
    )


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
    if model.outcome.classes is not None:
        for label, chances in zip(model.outcome.classes.tolist(), tree.value[nodes].T, strict=True):
            columns[probability_name(label)] = chances
        observed = (
            tree.totals[nodes] / np.where(tree.weight[nodes], tree.weight[nodes], np.nan)[:, None]
        )
        if not np.allclose(observed, tree.value[nodes], atol=1e-9):
            for label, shares in zip(model.outcome.classes.tolist(), observed.T, strict=True):
                columns[f"observed_{level_text(label)}"] = shares
    elif model.outcome.task == "regression" and tree.totals.shape[1] == 2:
        columns["observed"] = np.where(tree.weight[nodes], tree.totals[nodes, 1], np.nan)
    elif model.outcome.task != "regression":
        columns["events"] = tree.totals[nodes, 0]
    if model.outcome.task == "rate":
        columns["exposure"] = tree.totals[nodes, 1]
    if model.follow_up:
        columns["median"] = [model.curve(node).median for node in nodes]
    columns["risk"] = path.in_user_units(tree.risk[nodes])
    columns["collapse_alpha"] = path.in_user_units(path.alphas[path.collapse_entry[nodes]])
    return columns
