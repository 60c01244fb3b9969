"""secateur show"""

from argparse import Namespace

import numpy as np

from secateur.cli.console import say, say_json
from secateur.cli.display import as_json, as_records, picture_saver, say_path
from secateur.estimators.trees import load
from secateur.views.phrases import plain
from secateur.views.rules import node_columns
from secateur.views.summaries import percent
from secateur.views.tables import grid_text


def run(arguments: Namespace) -> None:
    save_picture, view = picture_saver(arguments.plot), arguments.view
    tree = load(arguments.model)
    if arguments.plot:
        pictures = {
            None: tree.plot,
            "path": tree.path_.plot,
            "costs": tree.path_.plot_costs,
            "importance": tree.plot_importance,
            "survival": getattr(tree, "plot_survival", None),
        }
        if (draw := pictures.get(view)) is None:
            raise ValueError(
                f"This tree has no picture for --{view}. Leave out --plot or --{view}."
            )
        save_picture(draw)
    elif view in ("costs", "survival"):
        raise ValueError(f"--{view} is a picture. Add --plot FILE.")

    own, shared = tree.importances(), tree.importances(surrogates=True)
    names = tree._model.schema.names
    if arguments.json:
        nodes, importance = (
            as_records(node_columns(tree._model)),
            dict(zip(names, own, strict=True)),
        )
        extra = (
            {"intervals": as_records(tree.leaf_intervals()._columns())}
            if view == "intervals"
            else {}
        )
        say_json(as_json(tree) | {"nodes": nodes, "importance": importance} | extra)
    elif arguments.plot:
        say(f"Drawn in {arguments.plot}.")
    elif view == "nodes":
        from secateur.io.writing import write_table

        write_table([tree.to_frame("pyarrow")], None)
    elif view == "intervals":
        say(str(tree.leaf_intervals()))
    elif view == "path":
        say_path(tree, most=len(tree.path_) + 1)
    elif view == "importance":
        rows = [["column", "own splits", "with surrogates"]]
        rows += [
            [plain(names[c]), percent(own[c]), percent(shared[c])] for c in np.argsort(-shared)
        ]
        say(grid_text([row[: 2 + (own != shared).any()] for row in rows], left_aligned=[0]))
    else:
        say(str(tree.to_rules()) if view else tree.to_text(max_depth=arguments.max_depth))
