"""The commands that need only a saved model: show, prune, bands, steps and report."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from secateur.cli import flags
from secateur.cli.console import say, say_json, working
from secateur.settings import RULES, check_option

if TYPE_CHECKING:
    from secateur.model.fitted import Model
    from secateur.path.pruning_path import PruningPath


def show_flags(parser: ArgumentParser) -> None:
    """Print or draw a saved tree.

    secateur show tree.json --rules
    secateur show tree.json --plot tree.png
    secateur show tree.json --path --plot path.pdf
    """
    flags.add_model(parser)
    views = parser.add_mutually_exclusive_group()
    for view, text in {
        "rules": "one rule per leaf",
        "nodes": "a table of the nodes, as CSV",
        "splits": "the splits as JSON, to edit and give to `fit --start`",
        "path": "the whole pruning path",
        "importance": "each column's share of the gain",
        "intervals": "a confidence interval for each leaf",
        "costs": "the cost lines of the smallest trees (with --plot)",
        "survival": "the leaves' survival curves (with --plot)",
    }.items():
        views.add_argument(f"--{view}", dest="view", action="store_const", const=view, help=text)
    parser.add_argument("--max-depth", type=int, metavar="N", help="print only this many levels")
    parser.add_argument("--plot", metavar="FILE", help=f"draw it in {flags.PICTURE_OUT}")
    flags.add_json(parser)


def run_show(arguments: Namespace) -> None:
    from secateur.cli.display import (
        as_json,
        as_records,
        picture_of,
        picture_saver,
        say_importances,
        say_path,
    )
    from secateur.saved.format import read_model
    from secateur.views.intervals import leaf_intervals
    from secateur.views.rules import leaf_rules, node_columns
    from secateur.views.tables import as_frame
    from secateur.views.text import tree_text

    save_picture, view = picture_saver(arguments.plot), arguments.view
    model = read_model(arguments.model)
    if arguments.plot:
        save_picture(lambda: picture_of(model, view))
    elif view in ("costs", "survival"):
        raise ValueError(f"--{view} is a picture. Add --plot FILE.")

    if view == "splits":
        from secateur.fit.steering import splits_of

        splits = splits_of(model)
        print(json.dumps(splits and splits._to_json(), ensure_ascii=False, indent=2))
    elif arguments.json:
        content = as_json(model) | {"nodes": as_records(node_columns(model))}
        content["importance"] = dict(zip(model.schema.names, model.importances(False), strict=True))
        if view == "intervals":
            content["intervals"] = as_records(leaf_intervals(model)._columns())
        say_json(content)
    elif arguments.plot:
        say(f"Drawn in {arguments.plot}.")
    elif view == "nodes":
        from secateur.io.writing import write_table

        write_table([as_frame(node_columns(model), "pyarrow")], None)
    elif view == "intervals":
        say(str(leaf_intervals(model)))
    elif view == "path":
        say_path(model, most=len(model.path.alphas) + 1)
    elif view == "importance":
        say_importances(model)
    elif view == "rules":
        say(str(leaf_rules(model)))
    else:
        check_option("max_depth", arguments.max_depth)
        say(tree_text(model, arguments.max_depth))


def prune_flags(parser: ArgumentParser) -> None:
    """Take another size of a saved tree, with no data and no refit.

    secateur prune tree.json --leaves 5 --out small.json
    secateur prune tree.json --nodes 3,9
    """
    flags.add_model(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--leaves", type=int, metavar="N", help="the best subtree with at most this many")
    add("--alpha", type=float, help="the best subtree at this price per leaf")
    add("--rule", choices=RULES, help="this rule's choice on the curve")
    add("--nodes", type=node_numbers, metavar="N,N", help="make these nodes leaves")
    _add_revision_outputs(parser)


def node_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def run_prune(arguments: Namespace) -> None:
    from secateur.fit.revising import prune_model

    way = {name: getattr(arguments, name) for name in ("alpha", "rule", "leaves", "nodes")}
    _revise(arguments, lambda model: prune_model(model, **way))


def bands_flags(parser: ArgumentParser) -> None:
    """Merge a saved tree's leaves into ordered groups, such as rating grades.

    secateur bands tree.json 5 --out graded.json
    """
    flags.add_model(parser)
    parser.add_argument(
        "n_bands", type=int, metavar="N", help="band 1 is lowest: for classes, in the rarer one"
    )
    _add_revision_outputs(parser)


def run_bands(arguments: Namespace) -> None:
    from secateur.fit.bands import with_bands

    _revise(arguments, lambda model: with_bands(model, arguments.n_bands))


def _add_revision_outputs(parser: ArgumentParser) -> None:
    parser.add_argument("--out", metavar="MODEL", help="save the result here")
    parser.add_argument("--plot", metavar="FILE", help=f"draw it in {flags.PICTURE_OUT}")
    flags.add_json(parser)


def _revise(arguments: Namespace, change: Callable[[Model], Model]) -> None:
    from secateur.cli.display import as_json, picture_of, picture_saver, say_tree
    from secateur.saved.format import read_model, write_model

    save_picture = picture_saver(arguments.plot)
    with working("Pruning"):
        model = change(read_model(arguments.model))
    if arguments.out:
        write_model(arguments.out, model)
    save_picture(lambda: picture_of(model))
    if arguments.json:
        say_json(as_json(model))
        return
    say_tree(model)
    say(f"\nSaved to {arguments.out}." if arguments.out else "\nNot saved: add --out MODEL.")


def steps_flags(parser: ArgumentParser) -> None:
    """Show the arithmetic of each pruning step, of a saved or a hand-built tree.

    secateur steps tree.json --scale sum
    echo '{"risk": 9, "children": [{"risk": 2}, {"risk": 3}]}' | secateur steps -
    """
    add = parser.add_argument
    add("model", metavar="TREE", help="a model, or JSON with risk, children and name; - for stdin")
    add("--scale", choices=("mean", "sum"), default="mean", help="risks per row, or summed")
    add("--max-leaves", type=int, metavar="N", help="start from this size (default 24)")
    add("--plot", metavar="FILE", help=f"draw the cost lines in {flags.PICTURE_OUT}")
    add("--plot-tree", metavar="FILE", help="draw a hand-built tree itself")
    flags.add_json(parser)


def run_steps(arguments: Namespace) -> None:
    from dataclasses import asdict

    from secateur.cli.display import picture_saver
    from secateur.path.steps import MOST_LEAVES_PRINTED

    save_picture, most = picture_saver(arguments.plot), arguments.max_leaves or MOST_LEAVES_PRINTED
    save_tree = picture_saver(arguments.plot_tree)
    with working("Pruning"):
        path = _read_path(arguments.model)
        steps = path.steps(arguments.scale)
        save_tree(path._plot_nodes)
        save_picture(path.plot_costs)
        if not arguments.json:
            say(steps.to_text(most))
            return
        whole = {"alphas": path.alphas, "n_leaves": path.n_leaves, "risks": path.risks}
        say_json(whole | {"steps": [asdict(step) for step in steps.from_size(most)]})


def _read_path(name: str) -> PruningPath:
    import msgspec

    from secateur.path.hand_built import WrittenNode, pruning_path
    from secateur.path.pruning_path import PruningPath
    from secateur.saved.format import read_model

    content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    try:
        if name != "-" and "format" in msgspec.json.decode(content, type=dict[str, msgspec.Raw]):
            return PruningPath._of_model(read_model(name))
        return pruning_path(msgspec.json.decode(content, type=WrittenNode).as_node())
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(
            f"{name} is neither a model nor a hand-built tree ({error}). Write a node as "
            '{"risk": 9, "children": [{"risk": 2}, {"risk": 3}], "name": "A"}.'
        ) from None


def report_flags(parser: ArgumentParser) -> None:
    """Write one offline HTML page for a reviewer.

    secateur report tree.json --out tree.html
    secateur evaluate 2024.csv --model tree.json --report tree.html  # with figures on new rows
    """
    flags.add_model(parser)
    parser.add_argument("--out", required=True, metavar="FILE", help="an .html file")
    parser.add_argument("--title", help="default: by the target")
    parser.add_argument("--data-name", metavar="NAME", help="default: the file it was fitted on")


def run_report(arguments: Namespace) -> None:
    from secateur.fit.reporting import report_model
    from secateur.saved.format import read_model

    with working("Writing"):
        model = read_model(arguments.model)
        report_model(model, arguments.out, title=arguments.title, data_name=arguments.data_name)
    say(f"Wrote {arguments.out}.")
