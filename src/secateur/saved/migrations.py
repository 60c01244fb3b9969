"""Bringing a saved model of an earlier format up to the present one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from secateur.engine.prune import chosen_subtree
from secateur.model.fitted import Model

# The fields of a saved model. Each stays as JSON text until a migration needs it.
Fields = dict[str, Any]


def migrated(content: bytes, version: int) -> bytes:
    steps = _STEPS[version - 1 :]
    if not steps:
        return content
    fields: Fields = dict(msgspec.json.decode(content, type=dict[str, msgspec.Raw]))
    for step in steps:
        step(fields)
    return msgspec.json.encode(fields | {"version": version + len(steps)})


def _from_1(fields: Fields) -> None:
    """Format 1 knew nothing of codes, of how a file wrote its cells, or of units and origins."""
    schema, params = _opened(fields, "schema"), _opened(fields, "params")
    columns = msgspec.convert(schema.get("columns"), list[Fields])
    added: Fields = {"missing_values": [], "notation": None}
    directions = _directions(params.get("monotonic_cst"), [entry.get("name") for entry in columns])
    schema["columns"] = [
        column | added | {"direction": directions.get(index, 0)}
        for index, column in enumerate(columns)
    ]
    schema["is_numbered"], params["missing_values"] = False, None
    nodes = dict(msgspec.json.decode(fields.get("nodes", b"null"), type=dict[str, msgspec.Raw]))
    fields["nodes"] = nodes | {"dispersion": None}
    if bytes(fields.get("before_refit", b"null")) != b"null":
        _opened(fields, "before_refit")["risk"] = nodes.get("risk")
    # Only `from_sklearn` gave this name. `with_origin_found` finds a tree that was pruned by hand.
    is_copy = _opened(fields, "outcome").get("risk_name") == "impurity"
    fields["origin"], fields["n_copies"] = "copied" if is_copy else "fitted", 0
    fields |= {"fingerprint": None, "start_is_from_its_rows": False, "bands": None}


def with_origin_found(model: Model) -> Model:
    """Format 1 did not record pruning by hand, which leaves a subtree that no setting chooses."""
    if model.origin != "fitted" or model.task.operating_point:
        return model
    is_chosen = np.array_equal(chosen_subtree(model).is_split, model.is_split)
    return model if is_chosen else replace(model, origin="pruned by hand")


def _directions(option: Any, names: list[Any]) -> dict[Any, int]:
    if isinstance(option, dict):
        pairs = msgspec.convert(option.get("pairs"), list[tuple[str | int, float]])
        return {names.index(key) if key in names else key: int(sign) for key, sign in pairs}
    return dict(enumerate(map(int, msgspec.convert(option or [], list[float | bool]))))


def _opened(fields: Fields, name: str) -> Fields:
    fields[name] = msgspec.json.decode(fields.get(name, b"null"), type=Fields)
    return fields[name]


_STEPS: list[Callable[[Fields], None]] = [_from_1]
