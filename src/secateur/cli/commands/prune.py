"""secateur prune"""

from argparse import Namespace

from secateur.cli.console import say, say_json, working
from secateur.cli.display import as_json, picture_saver, say_tree
from secateur.estimators.trees import load


def run(arguments: Namespace) -> None:
    save_picture = picture_saver(arguments.plot)
    way = {name: getattr(arguments, name) for name in ("alpha", "rule", "leaves", "nodes")}
    with working("Pruning"):
        tree = load(arguments.model).prune(**way)
    if arguments.out:
        tree.save(arguments.out)
    save_picture(tree.plot)
    if arguments.json:
        say_json(as_json(tree))
        return
    say_tree(tree)
    say(f"\nSaved to {arguments.out}." if arguments.out else "\nNot saved: add --out MODEL.")
