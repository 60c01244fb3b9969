"""The commands that score a table: predict and explain."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from secateur.cli import flags
from secateur.cli.console import say, say_json


def predict_flags(parser: ArgumentParser) -> None:
    """Predict each row of a table.

    secateur predict tree.json applicants.csv
    secateur predict tree.json applicants.xlsx --keep id --probabilities --out scored.xlsx
    """
    _add_scoring(parser)
    add = parser.add_argument
    add("--probabilities", action="store_true", help="add a column for each class")
    add("--leaf", action="store_true", help="add the number of each row's leaf")
    add("--at", type=float, action="append", default=[], metavar="TIME", help="add survival then")


def run_predict(arguments: Namespace) -> None:
    import pyarrow as pa

    from secateur.cli.scoring import score_file
    from secateur.predictor import Predictor
    from secateur.saved.format import read_model
    from secateur.tasks.survival import survival_at
    from secateur.views.phrases import probability_name

    model = read_model(arguments.model)
    predictor, classes = Predictor(model), model.task.classes
    if arguments.probabilities and classes is None:
        raise ValueError("--probabilities needs a classification tree.")
    if arguments.at and model.follow_up is None:
        raise ValueError("--at needs a survival tree.")
    predictions = pa.array(model.predictions)

    def score(X: pa.Table) -> pa.Table:
        leaves = predictor.leaves(X, model.settings.n_jobs)
        columns = {"prediction": predictions.take(leaves)}
        if model.bands is not None:
            columns["band"] = model.bands[leaves]
        if arguments.probabilities and classes is not None:
            for index, label in enumerate(classes.tolist()):
                columns[probability_name(label)] = model.tree.value[leaves, index]
        if arguments.at:
            for time, survival in zip(
                arguments.at, survival_at(model, leaves, arguments.at).T, strict=True
            ):
                columns[f"survival_{time:g}"] = pa.array(survival, from_pandas=True)
        if arguments.leaf:
            columns["leaf"] = leaves
        return pa.table(columns)

    score_file(arguments, model, score)


def explain_flags(parser: ArgumentParser) -> None:
    """Give the reasons for each row's prediction.

    secateur explain tree.json applicants.csv --keep id --out reasons.csv
    secateur explain tree.json applicants.csv --row 30
    """
    _add_scoring(parser)
    add = parser.add_argument
    add("--reasons", type=int, default=3, metavar="N", help="how many to list (default 3)")
    add("--label", help="the class whose probability is explained")
    add("--row", type=int, metavar="N", help="print this row alone, counting from 1")


def run_explain(arguments: Namespace) -> None:
    from dataclasses import asdict

    import pyarrow as pa

    from secateur.cli.naming import find_label
    from secateur.cli.scoring import reading_by_schema, score_file
    from secateur.predictor import Predictor
    from secateur.saved.format import read_model

    model = read_model(arguments.model)
    predictor = Predictor(model)
    label = find_label(arguments.label, model.task.classes, "--label")

    def score(X: pa.Table) -> pa.Table:
        return predictor.explain(X, label, model.settings.n_jobs).to_frame(
            arguments.reasons, backend="pyarrow"
        )

    if arguments.row is None:
        score_file(arguments, model, score)
        return
    if arguments.out:
        raise ValueError("--row prints one row, and --out writes them all. Use one.")
    with reading_by_schema(arguments.data, model, arguments) as reader:
        n_before = 0
        for cells in reader.reader.batches():
            X, index = reader.features(cells), arguments.row - 1 - n_before
            if 0 <= index < len(X):
                with reader.counting_new_categories():
                    row = predictor.explain(X.slice(index, 1), label=label)[0]
                if arguments.json:
                    say_json(asdict(row))
                else:
                    say(str(row))
                return
            n_before += len(X)
    raise ValueError(f"--row must be from 1 to {n_before}, the number of rows.")


def _add_scoring(parser: ArgumentParser) -> None:
    flags.add_model(parser)
    flags.add_data(parser)
    parser.add_argument("--out", metavar="FILE", help=flags.TABLE_OUT)
    parser.add_argument("--keep", **flags.COLUMNS, help="copy this column to the output")
    parser.add_argument("--json", action="store_true", help="print a JSON list of rows")
