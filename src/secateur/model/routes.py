"""How rows came to their leaves, with the rows that came the same way grouped together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from secateur.model.arrays import Ints, Records

# A node at which a row was not simply placed by its value.
DETOUR = np.dtype(
    [
        ("earlier", "i8"),  # the same route without this detour
        ("first_longer", "i8"),  # with "next", the list of routes that add one to this route
        ("next", "i8"),
        ("child", "i4"),  # where the row went
        ("ways", "i4"),  # two bits for each split that was tried: PLACED, BLANK, NEW or UNPLACED
        ("split", "i4"),  # the split that decided; the node's own if none did
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Routes:
    """A route below `n_nodes` is a leaf, reached with no detour. Others add one to an earlier."""

    of_row: Ints
    n_nodes: int
    detours: Records  # of DETOUR, by route
