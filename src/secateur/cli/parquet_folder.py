"""A folder of Parquet files as the arguments of `fit`, read lazily by Dask."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

from secateur.cli.naming import listed_columns
from secateur.cli.training_table import ROLES, TrainingTable, as_keywords
from secateur.io.headers import find_column
from secateur.io.reading import stated_codes
from secateur.model.fitted import Model
from secateur.settings import Settings
from secateur.support import needs_extra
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
    "round_cuts",
)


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

    def fit(self, settings: Settings) -> Model:
        from secateur.distributed.fitting import fit_frame

        return fit_frame(settings, self.X, self.y, **self.fit_arguments)


@contextmanager
def folder_table(arguments: Namespace) -> Iterator[TrainingTable]:
    for flag in _UNSUPPORTED:
        if getattr(arguments, flag, None):
            raise ValueError(f"--{flag.replace('_', '-')} needs a table in memory, not a folder.")
    with needs_extra("dask"):
        from secateur.distributed.frames import connected, read_folder, with_targets
    with connected(arguments.scheduler):
        frame = read_folder(arguments.data)
        source: Any = SimpleNamespace(
            names=list(frame.columns), origin=arguments.data, lacks_header=False
        )
        if not source.names:
            raise ValueError(f"{arguments.data} is a folder with no Parquet files.")
        asked = {role: name for role in ROLES if (name := getattr(arguments, role))}
        names = {role: find_column(name, source) for role, name in asked.items()}
        excluded = set(listed_columns(arguments.exclude, source)) - set(names.values())
        codes, target = stated_codes(arguments.blank, source.names), names["target"]
        frame = frame.drop(columns=list(excluded))
        frame, n_blank, values = with_targets(frame, target, codes.get(target, ()))
        features = set(frame.columns) - set(names.values())
        by_name = {
            name: list(stated) for name, stated in codes.items() if stated and name in features
        }
        yield FolderTable(
            origin=source.origin,
            features=frame,
            names=names,
            vectors=dict.fromkeys(names) | {"target": values},
            categorical=listed_columns(arguments.categorical, source),
            directions={},
            notes=[f"Left out {count_of(n_blank, 'row')} with no {target}."] if n_blank else [],
            missing_values=by_name or None,
        )
