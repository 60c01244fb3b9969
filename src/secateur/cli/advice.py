"""What to say when a tree is not what its user was hoping for."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterator

from secateur.engine.selection import choose_entry
from secateur.model.fitted import Model
from secateur.views.phrases import plain
from secateur.views.summaries import percent


def advice(model: Model) -> Iterator[str]:
    if model.n_leaves == 1:
        yield f"The tree is a single leaf, because {_why_no_split(model)}"
    classes, tree = model.outcome.classes, model.tree
    if classes is None or len(classes) < 2 or model.outcome.operating_point:
        return
    rare, common = int(tree.totals[0].argmin()), int(tree.totals[0].argmax())
    if rare != common and classes[rare] not in model.predictions[model.leaves]:
        label, highest = plain(classes[rare]), tree.value[model.leaves, rare].max()
        text = (
            f"No leaf predicts {label}: even in its likeliest leaf it has only {percent(highest)}."
        )
        if model.n_leaves > 1 and highest:
            cost = math.floor((1 - highest) / highest) + 1
            flag = shlex.quote(f"{label}:{plain(classes[common])}={cost}")
            text += (
                f" If missing it is the worse mistake, say by how much, as in --cost {flag}. "
                "Or rank rows by `predict --probabilities`."
            )
        yield text


def _why_no_split(model: Model) -> str:
    path, tree = model.path, model.tree
    if tree.risk[0] == 0:
        return "the target is the same in every row. Check --target."
    if len(tree.nodes) == 1:
        return (
            "no split is allowed: the columns do not vary, are ids, or the size limits forbid it."
        )
    on_error = ""
    if model.outcome.risk_name in ("error rate", "cost per row"):
        on_error = " Counting mistakes hides a change in probability: try --risk impurity."
    if len(path.alphas) == 1:
        return f"no split lowers the training loss.{on_error}"
    if path.curve is None or path.curve.first_allowed == len(path.alphas) - 1:
        alpha = path.in_user_units(path.alphas[-1])
        return f"of the size that was asked for. Splits start below alpha {alpha:.4g}."
    best = path.n_leaves[choose_entry(path.curve, "min")]
    if best > 1:
        return (
            f"the best tree ({best} leaves) beats it on held-out rows by no more than chance. "
            f"--rule min takes that tree anyway.{on_error}"
        )
    return (
        "no tree predicted held-out rows better than no split at all. More rows or other columns "
        f"may help, or a larger --min-samples-leaf. `prune --leaves 3` shows a try.{on_error}"
    )
