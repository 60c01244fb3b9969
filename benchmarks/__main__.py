"""Run the benchmarks, and print each as a Markdown table. Use a machine that is otherwise idle."""

import argparse
import secrets
import warnings

from benchmarks import guided, on_cluster, processes, quality, small_trees, trees
from benchmarks.public_tables import MissingFromR

SUITES = [
    *(trees.one_tree, trees.whole_job, trees.workloads, trees.drawn_shapes, trees.real_tables),
    *(trees.boosters, trees.small_tree_job),
    *(trees.small_tables, trees.steered_job, trees.prediction, trees.other_ratios),
    *(processes.start_up, processes.large_files, processes.scaling),
    *(quality.quality, quality.judging, small_trees.lookahead, small_trees.optimal_trees),
    *(guided.guided_quality, guided.guided_elsewhere, guided.guided_truth, guided.guided_time),
    on_cluster.cluster,
]


def print_table(rows):
    for number, row in enumerate(rows):
        if number == 0:
            print(f"| {' | '.join(row)} |\n|---|{'--:|' * (len(row) - 1)}")
        print(f"| {' | '.join(row.values())} |", flush=True)


def main():
    by_name = {suite.__name__: suite for suite in SUITES}
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"of {', '.join(by_name)} (default: all)")
    parser.add_argument(
        "--seed", type=int, default=secrets.randbelow(10**6), help="default: a new one"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(by_name):
        parser.error(f"unknown suites: {', '.join(unknown)}")
    warnings.filterwarnings("ignore", ".*with an unseen level")  # held-out rows have some
    print(f"Seed {arguments.seed}")
    for name in arguments.suites or by_name:
        print(f"\n### {by_name[name].__doc__}\n")
        try:
            print_table(by_name[name](arguments.seed))
        except MissingFromR as missing:
            parser.exit(1, f"{name} {missing}\n")


if __name__ == "__main__":
    main()
