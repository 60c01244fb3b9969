"""secateur predict"""

from argparse import Namespace

import pyarrow as pa

import secateur
from secateur.cli.scoring import score_file
from secateur.estimators.trees import load
from secateur.tasks.base import probability_name


def run(arguments: Namespace) -> None:
    tree = load(arguments.model)
    model = tree._model
    classes = model.outcome.classes
    if arguments.probabilities and classes is None:
        raise ValueError("--probabilities needs a classification tree.")
    if arguments.at and model.outcome.task != "survival":
        raise ValueError("--at needs a survival tree.")
    predictions = pa.array(model.predictions)

    def score(X: pa.Table) -> pa.Table:
        leaves = tree.apply(X)
        columns = {"prediction": predictions.take(leaves)}
        for place, label in enumerate(classes.tolist() if classes is not None else ()):
            if arguments.probabilities:
                columns[probability_name(label)] = model.tree.value[leaves, place]
        if arguments.at and isinstance(tree, secateur.SurvivalTree):
            curves = tree.predict_survival_function(X, arguments.at)
            columns |= {
                f"survival_{t:g}": pa.array(at, from_pandas=True)
                for t, at in zip(arguments.at, curves.T, strict=True)
            }
        return pa.table(columns | ({"leaf": leaves} if arguments.leaf else {}))

    score_file(arguments, model, score)
