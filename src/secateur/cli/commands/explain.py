"""secateur explain"""

from argparse import Namespace
from dataclasses import asdict

import pyarrow as pa

from secateur.cli.console import say, say_json
from secateur.cli.naming import find_label
from secateur.cli.scoring import reading_by_schema, score_file
from secateur.estimators.trees import load


def run(arguments: Namespace) -> None:
    tree = load(arguments.model)
    label = find_label(arguments.label, tree._model.outcome.classes, "--label")

    def score(X: pa.Table) -> pa.Table:
        return tree.explain(X, label=label).to_frame(arguments.reasons, backend="pyarrow")

    if arguments.row is None:
        score_file(arguments, tree._model, score)
        return
    if arguments.out:
        raise ValueError("--row prints one row, and --out writes them all. Use one.")
    with reading_by_schema(arguments.data, tree._model, arguments) as reader:
        n_before = 0
        for cells in reader.reader.batches():
            X, place = reader.features(cells), arguments.row - 1 - n_before
            if 0 <= place < len(X):
                with reader.counting_new_levels():
                    row = tree.explain(X.slice(place, 1), label=label)[0]
                say_json(asdict(row)) if arguments.json else say(str(row))
                return
            n_before += len(X)
    raise ValueError(f"--row must be from 1 to {n_before}, the number of rows.")
