"""Showing a fitted tree from a command, with advice if it is not what its user hoped for."""

from __future__ import annotations

import math
import shlex
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from secateur.cli.console import say, width
from secateur.model.fitted import Model, short_digest
from secateur.model.path import choose_entry
from secateur.path.pruning_path import PruningPath
from secateur.support import replacing, require
from secateur.views.phrases import plain
from secateur.views.rules import leaf_rules
from secateur.views.summaries import percent
from secateur.views.tables import grid_text, path_columns
from secateur.views.text import heading, tree_text

_MOST_LEAVES_PRINTED = 100
_PICTURE_FORMATS = ("png", "svg", "pdf")


def say_tree(model: Model) -> None:
    say(f"Tree: {heading(model)}")
    say(tree_text(model.top(_MOST_LEAVES_PRINTED), whole=model))
    if model.n_leaves > _MOST_LEAVES_PRINTED:
        say("Branches marked … go on. `secateur show MODEL` prints them all.")


def say_path(model: Model, **layout: Any) -> None:
    say(f"Pruning path ({model.task.risk_name})")
    say(PruningPath._of_model(model)._text(is_narrow=(width() or 80) < 80, **layout))


def say_importances(model: Model) -> None:
    direct, shared = model.importances(False), model.importances(True)
    rows = [["column", "own splits", "with surrogates"]]
    for index in np.argsort(-shared):
        rows.append(
            [plain(model.schema.names[index]), percent(direct[index]), percent(shared[index])]
        )
    n_shown = 3 if (direct != shared).any() else 2
    say(grid_text([row[:n_shown] for row in rows], left_aligned=[0]))


def picture_of(model: Model, view: str | None = None) -> Any:
    from secateur.views.plots import charts, survival, tree

    match view:
        case None:
            return tree.draw_tree(model)
        case "path":
            return PruningPath._of_model(model).plot()
        case "costs":
            return PruningPath._of_model(model).plot_costs()
        case "importance":
            return charts.draw_importance(model)
        case "survival" if model.follow_up:
            return survival.draw_survival(model)
    raise ValueError(f"This tree has no picture for --{view}. Leave out --plot or --{view}.")


def as_json(model: Model) -> dict[str, Any]:
    columns = path_columns(model.path, model.training_weight)
    return {
        "rows": model.tree.count[0],
        "target": model.task.target_name,
        "task": model.task.name,
        "columns": {column.name: column.kind for column in model.schema.columns},
        "blanks": dict(zip(model.schema.names, model.n_missing, strict=True)),
        "fingerprint": short_digest(model),
        "alpha": model.alpha,
        "n_leaves": model.n_leaves,
        "threshold": (point := model.task.operating_point) and vars(point),
        "path": as_records(columns),
        "rules": [vars(rule) for rule in leaf_rules(model)],
    }


def as_records(columns: dict[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def public_fields(result: Any) -> dict[str, Any]:
    return {name: value for name, value in asdict(result).items() if not name.startswith("_")}


def picture_saver(name: str | None) -> Callable[[Callable[[], Any]], None]:
    """Checks now that the picture can be made, so that no long job ends in a refusal."""
    if name is None:
        return lambda draw: None
    ending = Path(name).suffix.lower().lstrip(".")
    if ending not in _PICTURE_FORMATS:
        raise ValueError(f"--plot needs a name that ends in .png, .svg or .pdf, not {name!r}.")
    require("matplotlib", "plot").use("agg")

    def save(draw: Callable[[], Any]) -> None:
        figure = draw()
        with replacing(name) as file:
            figure.savefig(
                file, format=ending, dpi=min(160, 12_000 / max(figure.get_size_inches()))
            )
        require("matplotlib.pyplot", "plot").close(figure)

    return save


def advice(model: Model) -> Iterator[str]:
    if model.n_leaves == 1 and model.settings.grow:
        yield f"The tree is a single leaf, because {_why_no_split(model)}"
    classes, tree = model.task.classes, model.tree
    if _may_gain_from_guidance(model):
        yield "With few rows or a rare outcome, --search guided often finds more sound splits."
    if classes is None or len(classes) < 2 or model.task.operating_point:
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


def _may_gain_from_guidance(model: Model) -> bool:
    """Whether cross-validation left a stump or a root, where a guided search could be tried."""
    classes, curve = model.task.classes, model.path.curve
    if model.n_leaves > 2 or curve is None or model.path.n_leaves[curve.first_allowed] <= 2:
        return False
    return model.settings.as_guided(0 if classes is None else len(classes)) is not None


def _why_no_split(model: Model) -> str:
    path, tree = model.path, model.tree
    if tree.risk[0] == 0:
        return "the target is the same in every row. Check --target."
    if len(tree.nodes) == 1:
        return (
            "no split is allowed: the columns do not vary, are ids, or the size limits forbid it."
        )
    on_error = ""
    if model.settings.prunes_on_error:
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
