"""Sending the user's rows through a model."""

from __future__ import annotations

from typing import Any

from secateur.data.encoding import Encoder
from secateur.data.tables import as_table
from secateur.engine.predict import Router
from secateur.engine.workers import thread_count
from secateur.model.arrays import Ints
from secateur.model.fitted import Model
from secateur.views.explanation import Explanation


class Predictor:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.encoder, self.router = Encoder.of(model), Router(model.tree, model.is_split)

    def leaves(self, X: Any, n_jobs: int | None = None) -> Ints:
        return self.router.leaves(self.encoder.encode_lazily(as_table(X)), thread_count(n_jobs))

    def explain(self, X: Any, label: Any = None, n_jobs: int | None = None) -> Explanation:
        model, table = self.model, self.encoder.encode(as_table(X))
        leaves = self.router.leaves(table, thread_count(n_jobs))
        routes = self.router.routes(model.tree.parent, table, leaves)
        return Explanation(model, leaves, routes, model.task.class_index(label))
