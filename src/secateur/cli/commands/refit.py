"""secateur refit"""

from argparse import Namespace

from secateur.cli.console import remark, say, say_json, working
from secateur.cli.display import as_records, say_tree
from secateur.cli.training_table import read_fresh_table
from secateur.estimators.trees import load
from secateur.views.intervals import has_intervals


def run(arguments: Namespace) -> None:
    tree = load(arguments.model)
    model = tree._model
    arguments.target = arguments.target or model.outcome.name
    if bool(arguments.event) != (model.outcome.task == "survival"):
        raise ValueError("--event is needed for a survival tree, and for no other.")
    table = read_fresh_table(arguments.data, arguments, tree)
    for line in table.notes:
        remark(line)
    with working("Refitting"):
        tree = tree.refit_leaves(table.X, table.y, **table.fit_arguments)
    if arguments.out:
        tree.save(arguments.out)
    if arguments.json:
        say_json({"leaves": as_records(tree.leaf_intervals(time=arguments.at)._columns())})
        return
    say_tree(tree)
    if has_intervals(model):
        say(f"\n{tree.leaf_intervals(time=arguments.at)}")
