"""secateur report"""

from argparse import Namespace

import secateur
from secateur.cli.console import say


def run(arguments: Namespace) -> None:
    secateur.load(arguments.model).report(arguments.out)
    say(f"Wrote {arguments.out}.")
