"""Predicting for a Dask frame, lazily and partition by partition."""

from __future__ import annotations

from typing import Any

import pandas as pd
from numpy.typing import NDArray

from secateur.data.encoding import Encoder
from secateur.data.tables import as_table
from secateur.engine.predict import Router


def by_leaf_lazily(
    encoder: Encoder, router: Router, by_node: NDArray[Any], X: Any, names: Any
) -> Any:
    """A Dask series, or a frame if `by_node` has columns."""

    def score(part: Any) -> Any:
        values = by_node.take(router.leaves(encoder.encode(as_table(part))), axis=0)
        if by_node.ndim == 2:
            return pd.DataFrame(values, part.index, names)
        return pd.Series(
            values, part.index, by_node.dtype if by_node.dtype.kind != "U" else object, names
        )

    return X.map_partitions(score, meta=score(X._meta))  # which also finds a missing column now
