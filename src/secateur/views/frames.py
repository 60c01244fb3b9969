"""Results as a frame of the user's library."""

from collections.abc import Mapping
from typing import Any

from secateur.model.arrays import Ints
from secateur.support.extras import require
from secateur.support.messages import some_of

_BACKENDS = ("pandas", "polars", "pyarrow")


def as_frame(columns: Mapping[str, Any], backend: str, rows: Ints | None = None) -> Any:
    """The columns as a frame; with `rows`, those rows of them."""
    if backend not in _BACKENDS:
        raise ValueError(f"backend must be one of {some_of(_BACKENDS)}, not {backend!r}.")
    library, arrow = require(backend, "frames"), require("pyarrow", "frames")
    table = arrow.table(dict(columns))
    if rows is not None:
        # Large strings, because a million rows of conditions pass the 2 GB of ordinary ones.
        types = [arrow.large_string() if t == arrow.string() else t for t in table.schema.types]
        table = table.cast(arrow.schema(zip(table.column_names, types, strict=True))).take(rows)
    if backend == "pandas":
        return table.to_pandas()
    return library.from_arrow(table) if backend == "polars" else table
