"""The commands that judge a tree: evaluate, stability, refit and candidates."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from secateur.cli import flags
from secateur.cli.console import data_name, remark, say, say_json, working

if TYPE_CHECKING:
    import pyarrow as pa

    from secateur.assess.results import Evaluation
    from secateur.cli.training_table import TrainingTable
    from secateur.fit.dataset import Dataset
    from secateur.model.fitted import Model

    # The results by name, the tree if there is one to report, and the table that was scored.
    _Judged = tuple[dict[str, Any], Model | None, TrainingTable]


def evaluate_flags(parser: ArgumentParser) -> None:
    """Estimate how the whole procedure, or a saved tree, does on rows that it has not seen.

    secateur evaluate credit.csv --target Status --peers
    secateur evaluate visits.csv --target relapse --group patient --resamples 200 --report r.html
    secateur evaluate 2023.csv --target Status --test 2024.csv
    secateur evaluate 2024.csv --model tree.json --against old.json --report r.html
    """
    add = parser.add_mutually_exclusive_group().add_argument
    add("--outer-folds", type=int, default=10, metavar="K", help="default 10")
    add("--test", metavar="DATA", help="score one tree on this table, with no outer folds")
    add("--model", metavar="MODEL", help="score this saved tree on DATA, as it is")
    add = parser.add_argument
    add("--against", metavar="MODEL", help="compare --model with this one, row by row")
    add("--peers", action="store_true", help="add a guided tree, a random forest and boosting")
    add("--label", help="the positive class (default: the rarer)")
    add("--resamples", type=int, metavar="N", help="add the stability over this many")
    add("--out", metavar="FILE", help="write each row's held-out prediction to this table")
    add("--report", metavar="FILE", help="write the tree and these results as an HTML page")
    add("--plot", metavar="FILE", help=f"draw ROC, calibration and lift in {flags.PICTURE_OUT}")
    flags.add_json(parser)
    flags.add_training_flags(parser, needs_target=False)


def run_evaluate(arguments: Namespace) -> None:
    from secateur.cli.display import picture_saver
    from secateur.fit.reporting import report_model
    from secateur.io.writing import write_table

    save_picture = picture_saver(arguments.plot)
    results, model, scored = (_of_saved_model if arguments.model else _of_procedure)(arguments)
    evaluation = results["evaluation"]
    if arguments.out:
        write_table([_predictions(evaluation, scored)], arguments.out)
    if arguments.report and model:
        report_model(model, arguments.report, results.values())
    if arguments.json:
        say_json(_as_json(results))
    else:
        say("\n\n".join(map(str, results.values())))
    save_picture(evaluation._plot_all)  # last, so that the figures stand if there is no chart


def _as_json(results: dict[str, Any]) -> dict[str, Any]:
    from secateur.cli.display import public_fields

    evaluation = results["evaluation"]
    content = public_fields(evaluation) | {"baseline_loss": evaluation.baseline_loss}
    del content["predictions"], content["probabilities"]
    if against := content["against"]:
        del against["predictions"], against["is_changed"]
    return content | {name: public_fields(x) for name, x in results.items() if x is not evaluation}


def _of_saved_model(arguments: Namespace) -> _Judged:
    from secateur.assess.contrast import check_comparable
    from secateur.assess.evaluation import evaluate_model
    from secateur.cli.naming import find_label
    from secateur.cli.training_table import read_fresh_table
    from secateur.predictor import Predictor
    from secateur.saved.format import read_model

    if given := flags.given_for_fitting(arguments, "peers", "resamples"):
        raise ValueError(f"--model is scored as it was saved, so {given} has no use. Leave it out.")
    with working("Evaluating"):
        (model, table), rival = _model_and_table(arguments), None
        if arguments.against:
            if arguments.data == "-":
                raise ValueError("--against reads DATA once for each tree. Give a file, not -.")
            other = read_model(arguments.against)
            check_comparable(model, other)
            rival = (
                other,
                Predictor(other).leaves(read_fresh_table(arguments.data, arguments, other).X),
            )
        evaluation = evaluate_model(
            model,
            _dataset(model, table),
            label=find_label(arguments.label, model.task.classes, "--label"),
            rival=rival,
            data_name=data_name(arguments.data),
        )
    return {"evaluation": evaluation}, model, table


def _of_procedure(arguments: Namespace) -> _Judged:
    import numpy as np

    from secateur.assess.evaluation import evaluate
    from secateur.assess.stability import stability
    from secateur.cli.naming import find_label
    from secateur.cli.plan import plan_fit, splitter_for
    from secateur.cli.training_table import read_fresh_table, read_training_table
    from secateur.estimators.trees import estimator_for

    if arguments.against or not arguments.target:
        wanted = "--against needs" if arguments.against else "evaluate needs --target COLUMN, or"
        raise ValueError(f"{wanted} --model MODEL.")
    table = scored = read_training_table(arguments)
    plan = plan_fit(arguments, table)
    tree, X, y, by_row = estimator_for(plan.settings), table.X, table.y, table.fit_arguments
    for line in (plan.statement, *table.notes):
        remark(line)
    classes = np.unique(table.y) if plan.settings.family == "classification" else None
    how: dict[str, Any] = {"label": find_label(arguments.label, classes, "--label")}
    if arguments.test or arguments.report:
        with working("Growing"):
            tree.fit(X, y, **by_row)
    if arguments.test:
        scored = read_fresh_table(arguments.test, arguments, tree._model)
        for line in scored.notes:
            remark(f"{scored.origin}: {line}")
        how["test"] = (scored.X, scored.y, scored.fit_arguments)
    else:
        n_folds = arguments.outer_folds
        how["cv"] = splitter_for(arguments, plan.settings.family, n_folds) or n_folds
    with working("Evaluating"):
        evaluation = evaluate(tree, X, y, **by_row, **how, peers=arguments.peers)
    results: dict[str, Any] = {"evaluation": evaluation}
    if arguments.resamples is not None:
        with working("Resampling"):
            n_resamples = arguments.resamples
            results["stability"] = stability(tree, X, y, **by_row, n_resamples=n_resamples)
    model = replace(tree._model, data_name=data_name(arguments.data)) if arguments.report else None
    return results, model, scored


def _predictions(evaluation: Evaluation, table: TrainingTable) -> pa.Table:
    import pyarrow as pa

    from secateur.views.phrases import probability_name

    columns = {"row": table.vectors["position"] + 1, "actual": table.vectors["target"]}
    columns["prediction"] = pa.array(evaluation.predictions, from_pandas=True)
    if evaluation.classes is not None and evaluation.probabilities is not None:
        for label, chances in zip(
            evaluation.classes.tolist(), evaluation.probabilities.T, strict=True
        ):
            columns[probability_name(label)] = pa.array(chances, from_pandas=True)
    if evaluation.against:
        columns["other_prediction"] = pa.array(evaluation.against.predictions)
        columns["is_changed"] = evaluation.against.is_changed
    return pa.table(columns).sort_by("row")


def stability_flags(parser: ArgumentParser) -> None:
    """Show how much the tree changes when the rows are drawn again.

    secateur stability credit.csv --target Status --plot stability.png
    """
    parser.add_argument("--resamples", type=int, default=200, metavar="N", help="default 200")
    parser.add_argument("--plot", metavar="FILE", help=f"draw the result in {flags.PICTURE_OUT}")
    flags.add_json(parser)
    flags.add_training_flags(parser)


def run_stability(arguments: Namespace) -> None:
    from secateur.assess.stability import stability
    from secateur.cli.display import picture_saver, public_fields
    from secateur.cli.plan import plan_fit
    from secateur.cli.training_table import read_training_table
    from secateur.estimators.trees import estimator_for

    save_picture, table = picture_saver(arguments.plot), read_training_table(arguments)
    plan = plan_fit(arguments, table)
    for line in (plan.statement, *table.notes):
        remark(line)
    with working("Resampling"):
        result = stability(
            estimator_for(plan.settings),
            table.X,
            table.y,
            **table.fit_arguments,
            n_resamples=arguments.resamples,
        )
    save_picture(result.plot)
    if arguments.json:
        say_json(public_fields(result))
    else:
        say(str(result))


def refit_flags(parser: ArgumentParser) -> None:
    """Estimate a saved tree's leaves on fresh rows, for honest intervals and drift.

    secateur refit tree.json 2024.csv --out tree-2024.json
    """
    _add_model_and_rows(parser)
    parser.add_argument("--at", type=float, metavar="TIME", help="for survival's intervals")
    parser.add_argument("--out", metavar="MODEL", help="save the refitted model here")
    flags.add_json(parser)


def run_refit(arguments: Namespace) -> None:
    from secateur.cli.display import as_records, say_tree
    from secateur.fit.revising import refit_model
    from secateur.saved.format import write_model
    from secateur.views.intervals import has_intervals, leaf_intervals

    with working("Refitting"):
        model = refit_model(*_model_and_rows(arguments))
    if arguments.out:
        write_model(arguments.out, model)
    if arguments.json:
        say_json({"leaves": as_records(leaf_intervals(model, time=arguments.at)._columns())})
        return
    say_tree(model)
    if has_intervals(model):
        say(f"\n{leaf_intervals(model, time=arguments.at)}")


def candidates_flags(parser: ArgumentParser) -> None:
    """Show each column's best split at a node of a saved tree.

    secateur candidates tree.json credit.csv --node 5
    """
    _add_model_and_rows(parser)
    parser.add_argument("--node", type=int, default=0, metavar="N", help="default: the root")
    flags.add_json(parser)


def run_candidates(arguments: Namespace) -> None:
    from secateur.fit.candidates import find_candidates

    with working("Searching"):
        candidates = find_candidates(*_model_and_rows(arguments, will_grow=True), arguments.node)
    if arguments.json:
        say_json([vars(x) | {"split": x.split._to_json()} for x in candidates])
    else:
        say(str(candidates))


def _add_model_and_rows(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    flags.add_data(parser)
    parser.add_argument("--target", metavar="COLUMN", help="default: the one that it was fitted on")
    flags.add_row_flags(parser.add_argument)
    parser.add_argument("--group", metavar="COLUMN", help="the rows of a group count once")


def _model_and_rows(arguments: Namespace, will_grow: bool = False) -> tuple[Model, Dataset]:
    model, table = _model_and_table(arguments)
    return model, _dataset(model, table, will_grow)


def _model_and_table(arguments: Namespace) -> tuple[Model, TrainingTable]:
    from secateur.cli.training_table import read_fresh_table
    from secateur.saved.format import read_model

    model = read_model(arguments.model)
    arguments.target = arguments.target or model.task.target_name
    arguments.event = arguments.event or model.task.event_name
    if bool(arguments.event) != (model.follow_up is not None):
        raise ValueError("--event is needed for a survival tree, and for no other.")
    if model.task.has_exposure and not arguments.exposure:
        raise ValueError("This tree's rates are per unit of exposure. Add --exposure COLUMN.")
    table = read_fresh_table(arguments.data, arguments, model)
    for line in table.notes:
        remark(line)
    return model, table


def _dataset(model: Model, table: TrainingTable, will_grow: bool = False) -> Dataset:
    from secateur.fit.dataset import read_dataset

    by_row = table.fit_arguments
    return read_dataset(
        model.settings, table.X, table.y, **by_row, fitted=model, will_grow=will_grow
    )
