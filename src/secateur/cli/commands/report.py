"""secateur report"""

from argparse import Namespace

from secateur.cli.console import say
from secateur.estimators.trees import load


def run(arguments: Namespace) -> None:
    load(arguments.model).report(arguments.out)
    say(f"Wrote {arguments.out}.")
