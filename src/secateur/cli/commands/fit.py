"""secateur fit"""

from argparse import Namespace

from secateur.cli.advice import advice
from secateur.cli.console import remark, say, say_json, working
from secateur.cli.display import as_json, picture_saver, say_path, say_tree
from secateur.cli.estimator_choice import plan_fit
from secateur.cli.training_table import read_training_table
from secateur.views.grid import grid_text
from secateur.views.phrases import count_of
from secateur.views.summaries import column_rows


def run(arguments: Namespace) -> None:
    save_picture = picture_saver(arguments.plot)
    table = read_training_table(arguments)
    plan = plan_fit(arguments, table)
    with working("Growing"):
        tree = plan.estimator.fit(plan.X, plan.y, **plan.fit_arguments)
    if arguments.out:
        tree.save(arguments.out)
    save_picture(tree.plot)

    if arguments.json:
        say_json(as_json(tree) | {"rows": len(plan.X)})
        for line in [plan.statement, *table.notes, *advice(tree._model)]:
            remark(line)
        return
    say("\n".join([f"Read {count_of(len(plan.X), 'row')} from {table.origin}.", *table.notes]))
    say(f"{plan.statement}\n\n{grid_text(column_rows(tree._model), left_aligned=(0, 1))}\n")
    say_path(tree)
    say()
    say_tree(tree)
    for line in advice(tree._model):
        say(f"\n{line}")
    if arguments.out:
        say(f"\nSaved to {arguments.out}.")
