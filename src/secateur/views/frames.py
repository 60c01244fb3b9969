"""Results as a frame of the user's library."""

from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw

from secateur.support.extras import require
from secateur.support.messages import some_of

_BACKENDS = ("pandas", "polars", "pyarrow")


def as_frame(columns: Mapping[str, Any], backend: str) -> Any:
    if backend not in _BACKENDS:
        raise ValueError(f"backend must be one of {some_of(_BACKENDS)}, not {backend!r}.")
    return nw.from_dict(columns, backend=require(backend, "frames")).to_native()
