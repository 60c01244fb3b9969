"""Runs R's rpart, and prunes its trees exactly, since its own pruning is approximate.

Risks and alphas are on rpart's scale: summed over the rows, and for rates the whole deviance.
"""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.public_tables import require_r


class GrownTree:
    """The root is node 1, and the children of node k are 2k and 2k + 1."""

    def __init__(self, node, risk, value, reached):
        node = [int(number) for number in node]
        self.risk = dict(zip(node, risk, strict=True))
        self.value = dict(zip(node, value, strict=True))
        self.reached = [int(number) for number in reached]

    def leaves_at(self, alpha, node=1):
        """Those of the smallest subtree of least cost."""
        if 2 * node not in self.risk:
            return [node]
        leaves = self.leaves_at(alpha, 2 * node) + self.leaves_at(alpha, 2 * node + 1)
        is_worth_it = self._saving_per_leaf(node, leaves) > alpha + 1e-12 * self.risk[1]
        return leaves if is_worth_it else [node]

    def path(self):
        """The alphas, numbers of leaves and risks, from alpha 0 up to the root."""
        entries, alpha = [], 0
        while True:
            leaves = self.leaves_at(alpha)
            entries.append((alpha, len(leaves), sum(self.risk[leaf] for leaf in leaves)))
            if leaves == [1]:
                return np.array(entries).T
            under = {}
            for leaf in leaves:
                for node in _ancestors(leaf):
                    under.setdefault(node, []).append(leaf)
            alpha = min(self._saving_per_leaf(node, own) for node, own in under.items())

    def predictions_at(self, alpha):
        leaves = set(self.leaves_at(alpha))
        value_from = {
            node: self.value[next((above for above in _ancestors(node) if above in leaves), node)]
            for node in set(self.reached)
        }
        return np.array([value_from[node] for node in self.reached])

    def _saving_per_leaf(self, node, leaves):
        return (self.risk[node] - sum(self.risk[leaf] for leaf in leaves)) / (len(leaves) - 1)


def _ancestors(node):
    return [node >> steps for steps in range(1, node.bit_length())]


@dataclass(frozen=True)
class RpartFit:
    whole: GrownTree  # with the nodes that its own rows reached
    folds: list[GrownTree]  # with the nodes that each one's held-out rows reached
    rescaled_time: list[float]
    importance: pd.Series


def run_rpart(X, target, weights, fold, method, parms, control):
    """`parms` and `control` are rpart's own. A class is predicted as its code plus 1."""
    require_r("rpart", "jsonlite", *["survival"] * (method == "exp"))
    names = [f"x{place}" for place in range(X.shape[1])]
    job = {
        "features": {name: _column(X[own]) for name, own in zip(names, X, strict=True)},
        "target": [_column(target[name]) for name in target],
        "weights": weights.tolist(),
        "fold": fold.tolist(),
        "method": method,
        "parms": parms,
        "control": control,
    }
    script = Path(__file__).with_suffix(".R")
    found = json.loads(subprocess.check_output(["Rscript", script], input=json.dumps(job).encode()))
    return RpartFit(
        GrownTree(**found["whole"]),
        [GrownTree(**own) for own in found["folds"]],
        found["rescaled_time"],
        pd.Series(found["importance"]).reindex(names, fill_value=0),
    )


def _column(values):
    """Ordered levels go as their codes, which is how rpart splits them."""
    is_unordered = False
    if isinstance(values.dtype, pd.CategoricalDtype):
        values, is_unordered = values.cat.codes.where(values.notna()), not values.cat.ordered
    numbers = [None if np.isnan(value) else value for value in values.astype(float).tolist()]
    return {"values": numbers, "is_unordered": is_unordered}
