"""Growing only as much as the small end of the path needs.

No branch can save more than the risk of its node, so a node of risk at most alpha is a leaf at that
alpha, whatever lies beneath it. Nodes under a floor are therefore put off, and the floor is lowered
until none of them could change the part of the path that is wanted.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from secateur.engine.grow.grower import Grower, join_pieces
from secateur.engine.grow.structure import Grown, describe_nodes
from secateur.engine.prune import find_path, least_risk_by_size
from secateur.engine.split.state import Output
from secateur.model.arrays import Bools, Floats, Ints, Records

_MARGIN = 1 - 1e-6  # keeps what is put off well clear of a tie
_STEP = 4  # the most that the floor falls at once: a small tree says little of a larger one's path
_FOLD_STEP = 2  # the same towards a known alpha, where the splits made may rule the rest out
_MOST_OVERSHOOT = 8  # a path that leaps to so many times the leaves wanted is grown to its end


@dataclass(frozen=True)
class Reach:
    """The path is wanted up to so many leaves; or else down to this alpha, in path units."""

    n_leaves: int = 0
    alpha: float = 0.0


def grow_to_reach(
    grower: Grower, pending: Records, reach: Reach, grow_all: Callable[[Records], None]
) -> int:
    """Gives the leaves up to which the path is now known, if leaves were asked for; else 0."""
    target = grower.target
    alpha = reach.alpha * grower.sample.total(target.scaled_weights) * _MARGIN
    floor = _STEP * alpha / target.gain_factor
    if reach.n_leaves:
        floor = _with_leaves(grower, pending)[0].nodes["loss"][0] / (_STEP * reach.n_leaves)
    while True:
        grower.params, n_pieces = grower.params._replace(floor=float(floor)), len(grower.pieces)
        grow_all(pending)
        pending = np.concatenate([piece.put_off for piece in grower.pieces[n_pieces:]])
        if not len(pending):
            return 0
        pending = pending[np.argsort(pending["start"])]
        grown, leaves = _with_leaves(grower, pending)
        nodes, risks, n_reached = grown.nodes, _risks(grown, grower), 0
        put_off = np.flatnonzero((nodes["split"] < 0) & np.isin(nodes["start"], pending["start"]))
        if reach.n_leaves:
            alpha, n_reached = _floor_for(grown, risks, reach.n_leaves)
            matters = np.full(len(put_off), risks[put_off].max() >= alpha)
        else:
            matters = _may_be_split(grown, risks, put_off, alpha)
        grower.pieces += [_only(piece, pending["start"][~matters]) for piece in leaves]
        if not matters.any():
            return n_reached
        pending, put_off = pending[matters][::-1], put_off[matters]
        step = _STEP if reach.n_leaves else _FOLD_STEP
        fall = max(alpha / (risks[put_off].max() or 1), 1 / step)
        # It is under the largest of them, so each round splits some. At -1 nothing is put off.
        floor = nodes["loss"][put_off].max() * _MARGIN * fall or -1


def _may_be_split(grown: Grown, risks: Floats, put_off: Ints, alpha: float) -> Bools:
    """Which would be split at this alpha, if one split could take away all of each one's risk.

    Noise seldom is: the splits above it saved so little that even this would not pay for them.
    """
    parent = np.append(grown.parent, put_off.repeat(2)).astype(np.int32)
    risks = np.append(risks, np.zeros(2 * len(put_off)))
    path = find_path(parent, risks, given=grown.nodes["is_given"].nonzero()[0])
    return path.alphas[path.collapse_entry[put_off]] >= alpha


def _only(leaves: Output, starts: Ints) -> Output:
    nodes = leaves.nodes[np.isin(leaves.nodes["start"], starts)]
    return leaves._replace(nodes=nodes, filled=np.array([len(nodes), 0, 0, 0]))


def _with_leaves(grower: Grower, pending: Records) -> tuple[Grown, list[Output]]:
    """The tree so far, with these nodes as leaves; and the pieces that hold them."""
    n_pieces = len(grower.pieces)
    grower.grow_all(pending, max_depth=0)
    grown, leaves = join_pieces(grower.pieces, grower.training.rows), grower.pieces[n_pieces:]
    del grower.pieces[n_pieces:]
    return grown, leaves


def _risks(grown: Grown, grower: Grower) -> Floats:
    target = grower.target
    if not target.prunes_on_error:
        return grown.nodes["loss"] * target.gain_factor
    tree = describe_nodes(replace(grown, splits=grown.splits.copy()), target, grower.sample)
    return tree.risk * (tree.weight[0] / target.weights.max())


def _floor_for(grown: Grown, risks: Floats, n_leaves: int) -> tuple[float, int]:
    """The risk under which a node cannot matter to the first entry of so many leaves, and its size.

    Nor may it matter to the best subtree of any smaller size. A subtree with m splits in such nodes
    saves less than m floors over one that is m leaves smaller, so it is beaten if each further leaf
    already saves a floor.
    """
    is_given = grown.nodes["is_given"]
    path = find_path(grown.parent, risks, given=is_given.nonzero()[0])
    entry = np.count_nonzero(path.n_leaves >= n_leaves) - 1
    if entry < 0 or path.n_leaves[entry] > _MOST_OVERSHOOT * n_leaves:
        return 0.0, 0
    (structure, numbers), size = grown.numbered(), int(path.n_leaves[entry])
    by_number = np.empty(len(risks))
    by_number[numbers] = np.where(is_given, np.inf, risks)
    least = least_risk_by_size(structure.nodes["left"].copy(), by_number, size)
    savings = -np.diff(least[path.n_leaves[-1] - 1 :])
    return _MARGIN * savings.min(initial=path.alphas[entry]), size
