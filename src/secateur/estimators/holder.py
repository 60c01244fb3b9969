"""The part of an estimator that holds its fitted model."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError

from secateur.data.encoding import Encoder
from secateur.data.tables import as_table, is_dask
from secateur.engine.predict import Router, RowSource
from secateur.model.arrays import Floats, Ints
from secateur.model.fitted import Model
from secateur.settings import class_place, thread_count
from secateur.support import require


class Holder:
    _fitted: Model
    _router: Router
    _encoder: Encoder
    n_jobs: int | None

    @property
    def _model(self) -> Model:
        self._check_fitted()
        return self._fitted

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def apply(self, X: Any) -> Ints:
        """The number of each row's leaf, as `to_text` shows it.

        Example: ``tree.apply(X)[:3]`` might be ``array([4, 4, 7])``.
        """
        if is_dask(X):
            return self._by_leaf(np.arange(len(self._model.predictions)), X, "leaf")
        self._check_fitted()
        return self._leaves(self._encoder.encode_lazily(as_table(X)))

    def _by_leaf(self, by_node: NDArray[Any], X: Any, names: Any) -> Any:
        """Each row's entry of `by_node`. For a Dask frame it is lazy, and has these names."""
        if is_dask(X):
            scoring = require("secateur.distributed.frames", "dask")
            return scoring.by_leaf_lazily(self._encoder, self._router, by_node, X, names)
        return by_node.take(self.apply(X), axis=0)

    def _encoded(self, X: Any) -> Floats:
        self._check_fitted()
        return self._encoder.encode(as_table(X))

    def _leaves(self, table: RowSource) -> Ints:
        return self._router.leaves(table, thread_count(self.n_jobs))

    def _own_params(self) -> dict[str, Any]:
        """The parameters of the Secateur class, without any that a user's subclass adds."""
        return {name: getattr(self, name) for name in _param_names(self._own_class())}

    @classmethod
    def _own_class(cls) -> Any:
        return next(base for base in cls.__mro__ if base.__module__.startswith("secateur."))

    def _class_place(self, label: Any) -> int | None:
        classes = self._model.outcome.classes
        if label is None:
            return None
        if classes is None:
            raise ValueError("label names a class, and this tree is not a classifier.")
        return class_place(label, classes.tolist(), "label")


@cache  # scikit-learn reads the signature anew each time, which is a tenth of a small fit
def _param_names(estimator_class: Any) -> tuple[str, ...]:
    return tuple(estimator_class._get_param_names())
