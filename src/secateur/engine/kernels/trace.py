"""Retracing each row's way to its leaf, for explanations."""

from typing import Any

import numpy as np

from secateur.engine.kernels.compiler import helper, inlined, kernel
from secateur.engine.kernels.route import side_of_value
from secateur.model.arrays import Floats, Ints, Records
from secateur.model.tree import BLANK, BY_CUT, NEW, UNDECIDED, UNPLACED, UNSEEN_LEVEL


@kernel
def trace_routes(
    table: Floats,
    parent: Ints,
    nodes: Records,
    splits: Records,
    levels: Ints,
    route_of_row: Ints,
    detours: Records,
    n_routes: int,
    has_only_cuts: bool,
) -> tuple[int, int]:
    """Turn each row's leaf into its route, until `detours` is full. Gives the rows and routes."""
    for row in range(len(table)):
        values = table[row]
        if has_only_cuts and not _has_blank(values):
            continue
        route = child = route_of_row[row]
        while child:
            node = nodes[parent[child]]
            split = splits[node["split"]]
            if split["test"] != BY_CUT or np.isnan(values[split["column"]]):
                ways, decisive = _ways_at_node(values, node, splits, levels)
                if ways:
                    longer = detours[route]["first_longer"]
                    while longer and not (
                        detours[longer]["child"] == child and detours[longer]["ways"] == ways
                    ):
                        longer = detours[longer]["next"]
                    if not longer:
                        if n_routes == len(detours):
                            return row, n_routes
                        longer, new, n_routes = n_routes, detours[n_routes], n_routes + 1
                        new["child"], new["ways"], new["split"] = child, ways, decisive
                        new["earlier"], new["next"] = route, detours[route]["first_longer"]
                        detours[route]["first_longer"] = longer
                    route = longer
            child = parent[child]
        route_of_row[row] = route
    return len(table), n_routes


@inlined
def _has_blank(values: Floats) -> bool:
    has_blank = False
    for value in values:
        has_blank |= value != value
    return has_blank


@helper
def _ways_at_node(values: Floats, node: Any, splits: Records, levels: Ints) -> tuple[int, int]:
    ways = 0
    for rank in range(1 + node["n_surrogates"]):
        split = splits[node["split"] + rank]
        value = values[split["column"]]
        side = side_of_value(value, split, levels)
        if np.isnan(value):
            ways |= BLANK << 2 * rank
        elif side == UNDECIDED:
            ways |= (NEW if value == UNSEEN_LEVEL else UNPLACED) << 2 * rank
        if side != UNDECIDED:
            return ways, node["split"] + rank
    return ways, node["split"]
