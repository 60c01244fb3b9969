"""secateur stability"""

from argparse import Namespace

import secateur
from secateur.cli.console import remark, say, say_json, working
from secateur.cli.display import picture_saver, public_fields
from secateur.cli.plan import plan_fit
from secateur.cli.training_table import read_training_table


def run(arguments: Namespace) -> None:
    save_picture, table = picture_saver(arguments.plot), read_training_table(arguments)
    plan = plan_fit(arguments, table)
    for line in (plan.statement, *table.notes):
        remark(line)
    with working("Resampling"):
        result = secateur.stability(
            plan.estimator, table.X, table.y, **table.fit_arguments, n_resamples=arguments.resamples
        )
    save_picture(result.plot)
    say_json(public_fields(result)) if arguments.json else say(str(result))
