"""Sending the user's rows through a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from secateur.data.encoding import Encoder
from secateur.data.tables import as_table
from secateur.engine.predict import Router
from secateur.model.arrays import Ints
from secateur.model.fitted import Model
from secateur.views.explanation import Explanation

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.encoder, self.router = Encoder.of(model), Router(model.tree, model.is_split)

    def leaves(self, X: Any, n_jobs: int | None = None) -> Ints:
        return self.router.leaves(self.encoder.encode_lazily(as_table(X)), n_jobs)

    def paths(self, X: Any, n_jobs: int | None = None) -> csr_matrix:
        from scipy.sparse import csr_matrix

        leaves, of_row = np.unique(self.leaves(X, n_jobs), return_inverse=True)
        owners, nodes = [np.arange(len(leaves))], [leaves]
        while (is_inner := nodes[-1] > 0).any():
            owners.append(owners[-1][is_inner])
            nodes.append(self.model.tree.parent[nodes[-1][is_inner]])
        cells = np.concatenate(owners), np.concatenate(nodes)
        shape = len(leaves), int(self.model.nodes[-1]) + 1
        return csr_matrix((np.ones(len(cells[0]), np.int64), cells), shape)[of_row]

    def explain(self, X: Any, label: Any = None, n_jobs: int | None = None) -> Explanation:
        model, table = self.model, self.encoder.encode(as_table(X))
        leaves = self.router.leaves(table, n_jobs)
        routes = self.router.routes(model.tree.parent, table, leaves)
        return Explanation(model, leaves, routes, model.task.class_index(label))
