"""How much less certain a node's value is than the textbook's interval would have it.

Rows of one unit vary together, and an amount of money varies more than a count does.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.engine.tree_sums import add_children_to_parents
from secateur.model.arrays import Floats, Ints, sums_by


@dataclass(frozen=True, eq=False)
class Ratio:
    """By row, what adds up to a node's value, as ``sum(amount) / sum(size)``."""

    amount: Floats
    size: Floats
    weight: Floats
    counts: Floats
    leaves: Ints


def node_dispersions(
    parent: Ints, rows: Ratio, units: Ints | None, event: float | None, are_counts: bool
) -> tuple[Floats, Floats]:
    """By node, its effective number of units, and the factor on its variance given that number.

    The factor is 1 if the textbook's interval for so many rows is right. For a rate, the textbook
    is Poisson's, and whole counts are never taken to vary less than that. `event` is the amount
    of one event, or None if the value is no rate.
    """
    parts = np.column_stack([rows.amount * rows.weight, rows.size * rows.weight, rows.weight])
    counted = parts * rows.counts[:, None]
    totals = by_node(parent, rows.leaves, counted)
    of_rows = by_node(parent, rows.leaves, products(parts) * rows.counts[:, None])
    of_units = of_rows if units is None else _unit_products(parent, rows.leaves, units, counted)
    poisson = by_node(parent, rows.leaves, counted[:, 1:2] * rows.weight[:, None])[:, 0]
    return dispersions(
        totals, of_rows, of_units, None if event is None else poisson * event, are_counts
    )


def dispersions(
    totals: Floats, of_rows: Floats, of_units: Floats, poisson: Floats | None, are_counts: bool
) -> tuple[Floats, Floats]:
    """The same from sums by node: of amount, size and weight, and of their `products`."""
    with np.errstate(all="ignore"):
        value = totals[:, 0] / totals[:, 1]

        def variance(sums: Floats) -> Floats:
            return sums[:, 0] - 2 * value * sums[:, 1] + value * value * sums[:, 2]

        n_units, n_rows = totals[:, 2] ** 2 / of_units[:, 3], totals[:, 2] ** 2 / of_rows[:, 3]
        expected = variance(of_rows) if poisson is None else value * poisson
        inflation = variance(of_units) / expected
        is_known = np.minimum(variance(of_rows), variance(of_units)) > 1e-12 * of_rows[:, 0]
        if poisson is not None:  # a node with no events varies as the whole table does
            inflation = np.where(is_known, inflation, inflation[0] if is_known[0] else 1.0)
            inflation, is_known = np.maximum(inflation, float(are_counts)), n_rows > 0
        factor = np.where(is_known, inflation * n_units / n_rows, 1.0)
    return np.nan_to_num(n_units), factor


def products(parts: Floats) -> Floats:
    amount, size, weight = parts.T
    return np.column_stack([amount * amount, amount * size, size * size, weight * weight])


def by_node(parent: Ints, nodes: Ints, values: Floats) -> Floats:
    sums = sums_by(nodes, values, len(parent))
    add_children_to_parents(parent, sums)
    return sums


def _unit_products(parent: Ints, nodes: Ints, units: Ints, parts: Floats) -> Floats:
    """By node, the products of each unit's sums within it, added up.

    Each unit's pieces climb the tree and merge. What a merger adds to the products is noted at that
    node, and holds for all above it.
    """
    depth, above = np.zeros(len(parent), np.int64), parent.copy()
    while (above >= 0).any():
        depth += above >= 0
        above = np.where(above >= 0, parent[above], -1)
    noted_at, noted = [nodes], [products(parts)]
    for this_depth in range(depth[nodes].max(), -1, -1):
        is_here = depth[nodes] == this_depth
        keys = units[is_here].astype(np.int64) * len(parent) + nodes[is_here]
        distinct, indices = np.unique(keys, return_inverse=True)
        merged = sums_by(indices, parts[is_here])
        gain = products(merged) - sums_by(indices, products(parts[is_here]))
        unit, node = np.divmod(distinct, len(parent))
        has_merged = np.bincount(indices, minlength=len(distinct)) > 1
        noted_at.append(node[has_merged])
        noted.append(gain[has_merged])
        units, nodes = np.append(units[~is_here], unit), np.append(nodes[~is_here], parent[node])
        parts = np.concatenate([parts[~is_here], merged])
        is_in_pieces = np.bincount(units)[units] > 1
        units, nodes, parts = units[is_in_pieces], nodes[is_in_pieces], parts[is_in_pieces]
        if not len(units):
            break
    return by_node(parent, np.concatenate(noted_at), np.concatenate(noted))
