"""Showing a fitted tree from a command."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from secateur.cli.console import say, width
from secateur.estimators.base import BaseTree
from secateur.support.atomic import replacing
from secateur.support.extras import require
from secateur.views.path_table import path_columns
from secateur.views.text import heading, tree_text

_MOST_LEAVES_PRINTED = 100
_PICTURE_FORMATS = ("png", "svg", "pdf")


def say_tree(tree: BaseTree) -> None:
    model = tree._model
    say(f"Tree: {heading(model)}")
    say(tree_text(model.top(_MOST_LEAVES_PRINTED), whole=model))
    if model.n_leaves > _MOST_LEAVES_PRINTED:
        say("Branches marked … go on. `secateur show MODEL` prints them all.")


def say_path(tree: BaseTree, **layout: Any) -> None:
    say(f"Pruning path ({tree._model.outcome.risk_name})")
    say(tree.path_._text(is_narrow=(width() or 80) < 80, **layout))


def as_json(tree: BaseTree) -> dict[str, Any]:
    model = tree._model
    columns = path_columns(model.path, model.training_weight)
    return {
        "rows": model.tree.count[0],
        "target": model.outcome.name,
        "task": model.outcome.task,
        "columns": {column.name: column.kind for column in model.schema.columns},
        "blanks": dict(zip(model.schema.names, model.blanks, strict=True)),
        "alpha": tree.alpha_,
        "n_leaves": tree.n_leaves_,
        "threshold": (point := model.outcome.operating_point) and vars(point),
        "path": as_records(columns),
        "rules": [vars(rule) for rule in tree.to_rules()],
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
