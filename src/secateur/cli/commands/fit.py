"""The command that grows a tree."""

from __future__ import annotations

import warnings
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from secateur.cli import flags
from secateur.cli.console import data_name, remark, say, say_json, working
from secateur.settings import Settings

if TYPE_CHECKING:
    from secateur.cli.training_table import TrainingTable
    from secateur.model.fitted import Model


def fit_flags(parser: ArgumentParser) -> None:
    """Grow a tree on a table, and choose its size.

    secateur fit credit.csv --target Status --out tree.json
    secateur fit credit.csv --target Status --cost bad:good=4 --max-leaves 8
    secateur fit policies.xlsx --target claims --exposure years --exclude id
    secateur fit trial.csv --target days --event died
    """
    parser.add_argument("--out", metavar="MODEL", help="save the model here")
    parser.add_argument("--plot", metavar="FILE", help=f"draw the tree in {flags.PICTURE_OUT}")
    flags.add_json(parser)
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="Dask's, if DATA is a Parquet folder"
    )
    group = parser.add_argument_group("a threshold for two classes, from out-of-fold predictions")
    add = group.add_mutually_exclusive_group().add_argument
    add(
        "--min-sensitivity", type=float, metavar="SHARE", help="catch at least this much of a class"
    )
    add("--max-alert-rate", type=float, metavar="SHARE", help="flag at most this much of all rows")
    group.add_argument(
        "--confidence", type=float, default=0.95, help="in that bound (default 0.95)"
    )
    group.add_argument("--label", help="the class to flag (default: the rarer)")
    flags.add_training_flags(parser)


def run_fit(arguments: Namespace) -> None:
    from secateur.cli.display import advice, as_json, picture_of, picture_saver, say_path, say_tree
    from secateur.cli.parquet_folder import FolderTable
    from secateur.cli.plan import plan_fit
    from secateur.saved.format import write_model
    from secateur.views.phrases import count_of
    from secateur.views.summaries import column_rows
    from secateur.views.tables import grid_text

    save_picture = picture_saver(arguments.plot)
    with _table(arguments) as table:
        plan = plan_fit(arguments, table)
        with working("Growing"), warnings.catch_warnings(action="ignore", category=UserWarning):
            model = _fitted(plan.settings, table, arguments)  # whose text repeats any warning
    model = replace(model, data_name=data_name(arguments.data))
    n_rows = model.tree.count[0] if isinstance(table, FolderTable) else len(table.features)
    if arguments.out:
        write_model(arguments.out, model)
    save_picture(lambda: picture_of(model))

    if arguments.json:
        say_json(as_json(model) | {"rows": n_rows})
        for line in [plan.statement, *table.notes, *advice(model)]:
            remark(line)
        return
    say("\n".join([f"Read {count_of(n_rows, 'row')} from {table.origin}.", *table.notes]))
    say(f"{plan.statement}\n\n{grid_text(column_rows(model), left_aligned=(0, 1))}\n")
    say_path(model)
    say()
    say_tree(model)
    for line in advice(model):
        say(f"\n{line}")
    if arguments.out:
        say(f"\nSaved to {arguments.out}.")


def _fitted(settings: Settings, table: TrainingTable, arguments: Namespace) -> Model:
    import numpy as np

    from secateur.cli.naming import find_label

    goals = {name: getattr(arguments, name) for name in ("min_sensitivity", "max_alert_rate")}
    if all(goal is None for goal in goals.values()):
        return table.fit(settings)
    if settings.family != "classification":
        raise ValueError("--min-sensitivity and --max-alert-rate are for classification.")
    from secateur.assess.threshold import choose_threshold
    from secateur.estimators.trees import estimator_for

    goals["label"] = find_label(arguments.label, np.unique(table.y), "--label")
    return choose_threshold(
        estimator_for(settings),
        table.X,
        table.y,
        confidence=arguments.confidence,
        **goals,
        **table.fit_arguments,
    )._model


def _table(arguments: Namespace) -> AbstractContextManager[TrainingTable]:
    from secateur.cli.parquet_folder import folder_table
    from secateur.cli.training_table import read_training_table

    if Path(arguments.data).is_dir():
        return folder_table(arguments)
    if arguments.scheduler:
        raise ValueError("--scheduler is for a folder of Parquet files, and this is one file.")
    return nullcontext(read_training_table(arguments))
