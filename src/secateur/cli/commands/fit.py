"""secateur fit"""

import warnings
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

import secateur
from secateur.cli.console import remark, say, say_json, working
from secateur.cli.display import advice, as_json, picture_saver, say_path, say_tree
from secateur.cli.naming import find_label
from secateur.cli.parquet_folder import FolderTable, folder_table
from secateur.cli.plan import plan_fit
from secateur.cli.training_table import TrainingTable, read_training_table
from secateur.estimators.base import BaseTree
from secateur.views.phrases import count_of
from secateur.views.summaries import column_rows
from secateur.views.tables import grid_text


def run(arguments: Namespace) -> None:
    save_picture = picture_saver(arguments.plot)
    with _table(arguments) as table:
        plan = plan_fit(arguments, table)
        with working("Growing"), warnings.catch_warnings(action="ignore", category=UserWarning):
            tree = _fitted(plan.estimator, table, arguments)  # whose text repeats any warning
    n_rows = tree._model.tree.count[0] if isinstance(table, FolderTable) else len(table.features)
    if arguments.out:
        tree.save(arguments.out)
    save_picture(tree.plot)

    if arguments.json:
        say_json(as_json(tree) | {"rows": n_rows})
        for line in [plan.statement, *table.notes, *advice(tree._model)]:
            remark(line)
        return
    say("\n".join([f"Read {count_of(n_rows, 'row')} from {table.origin}.", *table.notes]))
    say(f"{plan.statement}\n\n{grid_text(column_rows(tree._model), left_aligned=(0, 1))}\n")
    say_path(tree)
    say()
    say_tree(tree)
    for line in advice(tree._model):
        say(f"\n{line}")
    if arguments.out:
        say(f"\nSaved to {arguments.out}.")


def _fitted(estimator: Any, table: TrainingTable, arguments: Namespace) -> BaseTree:
    goals = {name: getattr(arguments, name) for name in ("min_sensitivity", "max_alert_rate")}
    tree: BaseTree
    if all(goal is None for goal in goals.values()):
        tree = estimator.fit(table.X, table.y, **table.fit_arguments)
        return tree
    if not isinstance(estimator, secateur.TreeClassifier):
        raise ValueError("--min-sensitivity and --max-alert-rate are for classification.")
    goals["label"] = find_label(arguments.label, np.unique(table.y), "--label")
    return secateur.choose_threshold(
        estimator, table.X, table.y, confidence=arguments.confidence, **goals, **table.fit_arguments
    )


def _table(arguments: Namespace) -> AbstractContextManager[TrainingTable]:
    if Path(arguments.data).is_dir():
        return folder_table(arguments)
    if arguments.scheduler:
        raise ValueError("--scheduler is for a folder of Parquet files, and this is one file.")
    return nullcontext(read_training_table(arguments))
