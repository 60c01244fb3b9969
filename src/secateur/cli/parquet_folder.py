"""A folder of Parquet files as the arguments of `fit`, read lazily by Dask."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import numpy as np

from secateur.cli.naming import listed_columns
from secateur.cli.training_table import ROLES, TrainingTable, as_keywords
from secateur.data.cells import blank_rows, cells_of_pandas
from secateur.data.meaning import without_missing_codes
from secateur.io.headers import find_column
from secateur.io.reading import stated_codes
from secateur.model.schema import Column
from secateur.support import require
from secateur.views.phrases import count_of

_UNSUPPORTED = (
    "event",
    "counts",
    "time_order",
    "numeric",
    "ordered",
    "increasing",
    "decreasing",
    "min_sensitivity",
    "max_alert_rate",
)
_MOST_VALUES = 5001  # of a target: enough to tell classes from amounts


class FolderTable(TrainingTable):
    """Its X is a Dask frame. Of the target it holds only some distinct values, to tell the task."""

    @property
    def X(self) -> Any:
        return self.features

    @property
    def y(self) -> Any:
        return self.names["target"]

    @property
    def fit_arguments(self) -> dict[str, Any]:
        return as_keywords(self.names)


@contextmanager
def folder_table(arguments: Namespace) -> Iterator[TrainingTable]:
    for flag in _UNSUPPORTED:
        if getattr(arguments, flag):
            raise ValueError(f"--{flag.replace('_', '-')} needs a table in memory, not a folder.")
    from secateur.io.parquet import read_folder

    frames, distributed = (require(name, "dask") for name in ("dask.dataframe", "distributed"))
    with ExitStack() as stack:
        local: dict[str, Any] = {
            "host": "127.0.0.1",
            "protocol": "tcp://",
            "dashboard_address": None,
        }
        local["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # on any free port
        cluster = arguments.scheduler or stack.enter_context(distributed.LocalCluster(**local))
        stack.enter_context(distributed.Client(cluster))
        frame = read_folder(frames, arguments.data)
        source: Any = SimpleNamespace(
            names=list(frame.columns), origin=arguments.data, lacks_header=False
        )
        if not source.names:
            raise ValueError(f"{arguments.data} is a folder with no Parquet files.")
        asked = {role: name for role in ROLES if (name := getattr(arguments, role))}
        names = {role: find_column(name, source) for role, name in asked.items()}
        excluded = set(listed_columns(arguments.exclude, source)) - set(names.values())
        frame, target = frame.drop(columns=list(excluded)), frame[names["target"]]
        codes = stated_codes(arguments.blank, source.names)
        is_blank = target.map_partitions(
            _are_blank, codes.get(names["target"], ()), meta=("blank", bool)
        )
        values = target[~is_blank].map_partitions(_some_values).compute()
        n_blank = int(is_blank.sum().compute())
        notes = [f"Left out {count_of(n_blank, 'row')} with no {names['target']}."] * bool(n_blank)
        frame = frame[~is_blank] if n_blank else frame
        features = set(frame.columns) - set(names.values())
        by_name = {name: list(own) for name, own in codes.items() if own and name in features}
        vectors = dict.fromkeys(names) | {"target": np.unique(np.asarray(values.tolist()))}
        categorical = listed_columns(arguments.categorical, source)
        yield FolderTable(
            source.origin, frame, names, vectors, categorical, {}, notes, by_name or None
        )


def _some_values(part: Any) -> Any:
    return part.drop_duplicates().head(_MOST_VALUES)


def _are_blank(part: Any, codes: Any) -> Any:
    cells = without_missing_codes(Column("", missing_values=codes), cells_of_pandas(part, "y"))
    return part.isna() | blank_rows(cells)
