"""What the growth kernels read and write."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from secateur.engine.presort.row_lists import CodedColumns
from secateur.model.arrays import Bools, Floats, Ints, Records

# Two gains this close, relative to the node's loss, are a tie. Sums over a million rows, taken in
# two orders, differ by up to a tenth of it.
SPLIT_TIE = 1e-10
NO_GAIN = -np.inf
MAX_SURROGATES = 5

# A node is a stretch of every row list. Ordered by (start, depth), nodes are in preorder.
PENDING = np.dtype(
    [
        ("start", "i8"),
        ("stop", "i8"),
        ("depth", "i8"),
        ("lowest", "f8"),  # the bounds on its value
        ("highest", "f8"),
        ("n_histograms", "i8"),  # this many of the coded columns have no list here
        ("barred", "i8"),  # the row of `Training.barred` that holds here
        # A node's column can be forced; and with it the cut, unless `n_low` is 0, or the side of
        # missing values.
        ("column", "i8"),
        ("n_low", "i8"),
        ("missing_side", "i8"),
    ]
)
ANY_COLUMN = -1
GROWN = np.dtype(
    [
        ("value", "f8"),
        ("loss", "f8"),
        ("start", "i4"),
        ("stop", "i4"),
        ("depth", "i4"),
        ("split", "i4"),  # -1 in a leaf
        ("n_runner_ups", "i4"),
        ("n_surrogates", "i1"),
        ("heavier_side", "i1"),
        ("is_given", "?"),  # its split is the user's, and is never pruned
    ],
    align=True,
)
# The best split of one column in the current node.
CANDIDATE = np.dtype(
    [
        ("adjusted_gain", "f8"),  # what columns compete on: the gain after the level guard
        ("gain", "f8"),
        ("gain_upper_bound", "f8"),  # on the gain of a summed column
        ("agreement", "f8"),
        ("n_low", "i8"),  # entries of the list that are at most the cut
        ("n_present", "i8"),
        ("low_side", "i1"),
        ("missing_side", "i1"),
    ],
    align=True,
)
RUN = np.dtype([("weight", "f8"), ("weighted_y", "f8")])


class GrowthParams(NamedTuple):
    min_leaf: int
    min_events: float
    min_split: int
    max_depth: int
    min_gain: float
    uses_surrogates: bool
    n_runner_ups: int
    chain_depth: int  # from which a lopsided cut is moved to the middle
    floor: float = -1.0  # a node of at most this loss is put off, and not written
    varies_columns: bool = False  # as in a forest: each node takes any row of `Training.barred`


class Training(NamedTuple):
    """The rows that one tree grows on. Threads share it, each working on its own stretch."""

    table: Floats
    columns: Records  # of COLUMN
    coded: CodedColumns
    lists: Ints  # a row list per column; of a coded one, only where a node has made it
    rows: Ints  # from a node's start plus a row's number in the node, to its row in the table
    counts: Ints  # by row of the table; empty if all are 1
    weights: Floats  # the same, counts included
    units: Ints  # by row of the table; empty if the level guard needs none
    events: Floats  # by row of the table, counts included; empty if there is no `min_events`
    barred: Bools  # sets of columns that may not be used, one to a row. The first has none


class Workspace(NamedTuple):
    """One thread's scratch arrays. The first nine go by a row's number in the current node."""

    counts: Ints
    events: Floats
    units: Ints  # -1 if each copy of the row is a unit of its own
    row_unit_sums: Records  # of RUN: what the row's whole unit adds to the row's category
    votes: Floats  # for surrogates
    sides: Ints
    destinations: Ints
    arranged: Ints
    spill: Ints
    unit_sums: Records  # of RUN, by unit
    value_ends: Ints
    run_starts: Ints  # where each category that is present begins in the list
    runs: Records  # of RUN
    run_order: Ints
    run_keys: Floats
    category_sides: Ints  # per column, the side of each run of its list, not by category
    candidates: Records  # of CANDIDATE, by column


class Output(NamedTuple):
    nodes: Records  # of GROWN
    splits: Records  # of SPLIT
    categories: Ints
    put_off: Records  # of PENDING
    filled: Ints  # how many of each are written


NODES, SPLITS, CATEGORIES, PUT_OFF = range(4)  # places in Output.filled
