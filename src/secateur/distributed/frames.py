"""Dask frames: reading a folder of Parquet files as one, and predicting for one lazily."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset
from numpy.typing import NDArray

from secateur.data.cells import blank_rows, cells_of_pandas
from secateur.data.meaning import without_missing_codes
from secateur.data.tables import as_table
from secateur.io.parquet import READ_OPTIONS
from secateur.model.schema import Column
from secateur.predictor import Predictor
from secateur.support import require

_MOST_VALUES = 5001  # of a target: enough to tell classes from amounts


def by_leaf_lazily(predictor: Predictor, by_node: NDArray[Any], X: Any, names: Any) -> Any:
    """A Dask series, or a frame if `by_node` has columns."""
    encoder, router = predictor.encoder, predictor.router

    def score(part: Any) -> Any:
        values = by_node.take(router.leaves(encoder.encode(as_table(part))), axis=0)
        if by_node.ndim == 2:
            return pd.DataFrame(values, part.index, names)
        return pd.Series(
            values, part.index, by_node.dtype if by_node.dtype.kind != "U" else object, names
        )

    return X.map_partitions(score, meta=score(X._meta))  # which also finds a missing column now


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """To a scheduler, or with None to a cluster on this machine."""
    distributed = require("distributed", "dask")  # which predicting does not need
    local: dict[str, Any] = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # on any free port
    with ExitStack() as stack:
        cluster = scheduler or stack.enter_context(distributed.LocalCluster(**local))
        stack.enter_context(distributed.Client(cluster))
        yield


def with_targets(frame: Any, target: str, codes: Any) -> tuple[Any, int, NDArray[Any]]:
    """The rows that have a target, how many have none, and enough values to tell the task."""
    is_missing = frame[target].map_partitions(_are_blank, codes, meta=("blank", bool))
    values = frame[target][~is_missing].map_partitions(_some_values).compute()
    n_blank = int(is_missing.sum().compute())
    return frame[~is_missing] if n_blank else frame, n_blank, np.unique(np.asarray(values.tolist()))


def _some_values(part: Any) -> Any:
    return part.drop_duplicates().head(_MOST_VALUES)


def _are_blank(part: Any, codes: Any) -> Any:
    cells = without_missing_codes(Column("", missing_values=codes), cells_of_pandas(part, "y"))
    return part.isna() | blank_rows(cells)


def read_folder(folder: str) -> Any:
    """A Dask frame. Its own reader cannot be told how to read INT96, so then Arrow's reads."""
    form = pyarrow.dataset.ParquetFileFormat(**READ_OPTIONS)
    files = pyarrow.dataset.dataset(folder, format=form, partitioning="hive")
    first = next(files.get_fragments(), None)
    if first is None or all(column.physical_type != "INT96" for column in first.metadata.schema):
        return dd.read_parquet(folder)
    parts = [part for file in files.get_fragments() for part in file.split_by_row_group()]
    meta = files.schema.empty_table().to_pandas()
    return dd.from_map(_read_part, parts, args=[files.schema], meta=meta)


def _read_part(part: Any, schema: pa.Schema) -> Any:
    return part.to_table(schema=schema).to_pandas()
