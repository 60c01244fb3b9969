"""The grown tree, as arrays.

Nodes are numbered in the order in which they appear as alpha falls. The root is 0, siblings are
neighbours, a parent comes before its children, and the path's tree of k leaves is exactly the nodes
0 to 2k - 2. A node therefore keeps its number however the tree is pruned.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.model.arrays import Bools, Floats, Ints, Records

LEFT, RIGHT, UNDECIDED = 0, 1, -1

# What a split asks of a value.
BY_CUT = 0  # is the number at most the cut?
BY_ORDER = 1  # the same, of a category's place in its order
BY_SUBSET = 2  # which of two sets has the category?
BY_MISSING = 3  # is there a value at all?

# An encoded category is its position in the schema, a missing value is NaN, and a new category is
# this.
UNSEEN_CATEGORY = -1.0

# How a value met one split: placed by it, missing, a new category, or a category that the node
# lacked.
PLACED, MISSING, NEW, UNPLACED = range(4)

SPLIT = np.dtype(
    [
        ("cut", "f8"),
        ("column", "i4"),
        ("test", "i1"),
        ("low_side", "i1"),  # where values up to the cut go: RIGHT only in a surrogate
        ("missing_side", "i1"),  # UNDECIDED where training did not settle it
        ("categories_start", "i8"),  # a BY_SUBSET split's slice of Tree.categories
        ("categories_stop", "i8"),
        ("below", "f8"),  # the training values on either side of the cut
        ("above", "f8"),
        ("gain", "f8"),  # the fall in the criterion; of a surrogate, its adjusted agreement
        ("agreement", "f8"),  # of a surrogate, the share of weight that it sends the right way
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("left", "i4"),  # the right child is left + 1; 0 in a leaf
        ("split", "i4"),  # in Tree.splits, after its runners-up and before its surrogates
        ("n_runner_ups", "i4"),
        ("n_surrogates", "i1"),
        ("heavier_side", "i1"),
    ],
    align=True,
)

# A node at which a row was not simply placed by its value.
DETOUR = np.dtype(
    [
        ("earlier", "i8"),  # the same route without this detour
        ("first_longer", "i8"),  # with "next", the list of routes that add one to this route
        ("next", "i8"),
        ("child", "i4"),  # where the row went
        ("ways", "i4"),  # two bits for each split that was tried: PLACED, MISSING, NEW or UNPLACED
        ("split", "i4"),  # the split that decided; the node's own if none did
    ],
    align=True,
)


FIGURES = "count", "weight", "effective_count", "value", "totals", "risk"  # a Tree's, by node


@dataclass(frozen=True, eq=False)
class Structure:
    """The splits of a tree, which are all that routing needs."""

    nodes: Records  # of NODE
    splits: Records  # of SPLIT
    categories: Ints  # 2 * category + side, rising within each split

    @property
    def is_split(self) -> Bools:
        """Which nodes have children in the grown tree."""
        return np.asarray(self.nodes["left"] > 0)


@dataclass(frozen=True, eq=False)
class Tree(Structure):
    """With, per node, what was observed in it (`totals`) and what it predicts (`value`)."""

    parent: Ints  # -1 at the root
    count: Ints
    weight: Floats
    effective_count: Floats  # how many independent units of equal weight it is worth (Kish)
    value: Floats  # a row per node: the class probabilities, or one prediction
    # A row per node: the weight of each class; (events or amount, exposure); a mean's standard
    # deviation, and if the value can differ the observed mean; or, for a quantile, nothing.
    totals: Floats
    risk: Floats  # the node's loss as a leaf, per unit of the root's weight, in the path's units
    # The factor on the variance of its value, for units of several rows and for rates; else None.
    dispersion: Floats | None = None


@dataclass(frozen=True, eq=False)
class Routes:
    """A route below `n_nodes` is a leaf, reached with no detour. Others add one to an earlier."""

    of_row: Ints
    n_nodes: int
    detours: Records  # of DETOUR, by route
