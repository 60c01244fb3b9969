"""secateur evaluate"""

from argparse import Namespace
from typing import Any

import numpy as np
import pyarrow as pa

import secateur
from secateur.assess.evaluation import Evaluation
from secateur.cli.console import remark, say, say_json, working
from secateur.cli.display import public_fields
from secateur.cli.naming import find_label
from secateur.cli.plan import plan_fit, splitter_for
from secateur.cli.training_table import TrainingTable, read_fresh_table, read_training_table
from secateur.io.writing import write_table
from secateur.tasks.base import probability_name


def run(arguments: Namespace) -> None:
    table = scored = read_training_table(arguments)
    plan = plan_fit(arguments, table)
    tree, X, y, by_row = plan.estimator, table.X, table.y, table.fit_arguments
    for line in (plan.statement, *table.notes):
        remark(line)
    classes = np.unique(table.y) if plan.task == "classification" else None
    how: dict[str, Any] = {"label": find_label(arguments.label, classes, "--label")}
    if arguments.test or arguments.report:
        with working("Growing"):
            tree.fit(X, y, **by_row)
    if arguments.test:
        scored = read_fresh_table(arguments.test, arguments, tree)
        for line in scored.notes:
            remark(f"{scored.origin}: {line}")
        how["test"] = (scored.X, scored.y, scored.fit_arguments)
    else:
        how["cv"] = (
            splitter_for(arguments, plan.task, arguments.outer_folds) or arguments.outer_folds
        )
    with working("Evaluating"):
        evaluation = secateur.evaluate(tree, X, y, **by_row, **how, peers=arguments.peers)
    results: dict[str, Any] = {"evaluation": evaluation}
    if arguments.resamples is not None:
        with working("Resampling"):
            n_resamples = arguments.resamples
            results["stability"] = secateur.stability(tree, X, y, **by_row, n_resamples=n_resamples)

    if arguments.out:
        write_table([_predictions(evaluation, scored)], arguments.out)
    if arguments.report:
        tree.report(arguments.report, *results.values())
    if not arguments.json:
        say("\n\n".join(map(str, results.values())))
        return
    content = public_fields(evaluation) | {"baseline_loss": evaluation.baseline_loss}
    del content["predictions"], content["probabilities"]
    say_json(
        content
        | {name: public_fields(own) for name, own in results.items() if own is not evaluation}
    )


def _predictions(evaluation: Evaluation, table: TrainingTable) -> pa.Table:
    columns = {"row": table.vectors["position"] + 1, "actual": table.vectors["target"]}
    columns["prediction"] = pa.array(evaluation.predictions, from_pandas=True)
    if evaluation.classes is not None and evaluation.probabilities is not None:
        for label, chances in zip(
            evaluation.classes.tolist(), evaluation.probabilities.T, strict=True
        ):
            columns[probability_name(label)] = pa.array(chances, from_pandas=True)
    return pa.table(columns).sort_by("row")
