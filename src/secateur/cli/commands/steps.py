"""secateur steps"""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import msgspec

import secateur
from secateur.cli.console import say, say_json, working
from secateur.cli.display import picture_saver
from secateur.path.pruning_path import PruningPath
from secateur.path.steps import MOST_LEAVES_PRINTED


class WrittenNode(msgspec.Struct, forbid_unknown_fields=True):
    risk: float
    children: list[WrittenNode] = []
    name: str | int | None = None

    def as_node(self) -> secateur.Node:
        name = None if self.name is None else str(self.name)
        return secateur.Node(self.risk, [child.as_node() for child in self.children], name)


def run(arguments: Namespace) -> None:
    save_picture, most = picture_saver(arguments.plot), arguments.max_leaves or MOST_LEAVES_PRINTED
    with working("Pruning"):
        path = _read_path(arguments.model)
        steps = path.steps(arguments.scale)
        save_picture(path.plot_costs)
        if not arguments.json:
            say(steps.to_text(most))
            return
        whole = {"alphas": path.alphas, "n_leaves": path.n_leaves, "risks": path.risks}
        say_json(whole | {"steps": [asdict(step) for step in steps.from_size(most)]})


def _read_path(name: str) -> PruningPath:
    content = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
    try:
        if name != "-" and "format" in msgspec.json.decode(content, type=dict[str, msgspec.Raw]):
            return secateur.load(name).path_
        return secateur.pruning_path(msgspec.json.decode(content, type=WrittenNode).as_node())
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(
            f"{name} is neither a model nor a hand-built tree ({error}). Write a node as "
            '{"risk": 9, "children": [{"risk": 2}, {"risk": 3}], "name": "A"}.'
        ) from None
