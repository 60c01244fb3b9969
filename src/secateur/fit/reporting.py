"""Writing a model's report, with the sizes that its path skips, which only the pruner can find."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from secateur.engine.prune import least_cost_subtree
from secateur.model.fitted import Model
from secateur.views.report.page import write_report

_LARGEST_SKIPPED = 40


def report_model(
    model: Model,
    path: str | os.PathLike[str],
    assessments: Iterable[Any] = (),
    *,
    title: str | None = None,
    data_name: str | None = None,
) -> None:
    model = replace(model, data_name=data_name or model.data_name)
    write_report(model, path, list(assessments), _skipped_sizes(model), title)


def _skipped_sizes(model: Model) -> list[Model]:
    """The best subtree of each small size that no alpha gives."""
    if model.before_refit:  # its other sizes would mix fresh rows with training rows
        return []
    on_path, tree = model.path.n_leaves, model.tree
    sizes = sorted(
        set(range(on_path[-1], min(on_path[0], _LARGEST_SKIPPED))) - set(on_path.tolist())
    )
    subtrees = (
        model.with_splits(least_cost_subtree(tree, model.path, size, 0.0)) for size in sizes
    )
    return [
        subtree for subtree, size in zip(subtrees, sizes, strict=True) if subtree.n_leaves == size
    ]
