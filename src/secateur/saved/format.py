"""The saved format: a model as JSON. docs/format.md describes each field."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from secateur import __version__
from secateur.model.arrays import Records
from secateur.model.fitted import BeforeRefit, FollowUp, Model, Origin
from secateur.model.path import Curve, PathArrays
from secateur.model.schema import Category, Column, Kind, Notation, Schema
from secateur.model.split import split_from_json
from secateur.model.tree import NODE, SPLIT, Tree
from secateur.saved.consistency import check_model, check_tree
from secateur.saved.migrations import migrated, with_origin_found
from secateur.settings import ESTIMATOR_NAMES, Family, Settings, TaskName, check_option
from secateur.support import replacing
from secateur.tasks import TASKS
from secateur.tasks.base import OperatingPoint

VERSION = 2
MAX_BYTES = 1 << 30
# The file has the words that users read.
_NAMES_IN_FILE = {
    "categories": "levels",
    "categories_start": "levels_start",
    "categories_stop": "levels_stop",
    "n_unnamed_categories": "n_unnamed_levels",
    "had_text_categories": "had_text_levels",
    "missing_side": "blank_side",
    "n_missing": "blanks",
}

Index = Annotated[int, msgspec.Meta(ge=-1, lt=2**31)]
Small = Annotated[int, msgspec.Meta(ge=-1, le=100)]
Count = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]


class Header(msgspec.Struct, frozen=True):
    format: Literal["secateur"]
    version: int


class Strict(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    pass


class SavedColumn(Strict, frozen=True, rename=_NAMES_IN_FILE):
    name: str
    kind: Kind
    categories: tuple[Category, ...]
    is_zoned: bool
    n_bins: int | None
    missing_values: tuple[Category, ...]
    notation: Notation | None
    direction: Literal[-1, 0, 1]
    n_unnamed_categories: int = 0
    had_text_categories: bool = False


class SavedSchema(Strict, frozen=True):
    columns: list[SavedColumn]
    is_named: bool
    is_numbered: bool


class SavedOutcome(Strict, frozen=True):
    task: TaskName
    name: str
    statistic: str
    risk_name: str
    classes: list[Category] | None
    class_type: Annotated[str, msgspec.Meta(pattern=r"^(O|U|b1|[iu][1248]|f[248])\Z")]
    costs: list[list[float]] | None
    operating_point: OperatingPoint | None
    has_exposure: bool
    event_name: str | None = None


class SavedNodes(Strict, frozen=True):
    left: list[Index]
    split: list[Index]
    n_runner_ups: list[Index]
    n_surrogates: list[Small]
    heavier_side: list[Small]
    count: list[Count]
    weight: list[float]
    effective_count: list[float]
    value: list[float]
    totals: list[float]
    risk: list[float]
    collapse_entry: list[Index]
    dispersion: list[float] | None


class SavedSplits(Strict, frozen=True, rename=_NAMES_IN_FILE):
    cut: list[float]
    column: list[Index]
    test: list[Small]
    low_side: list[Small]
    missing_side: list[Small]
    categories_start: list[Count]
    categories_stop: list[Count]
    below: list[float]
    above: list[float]
    gain: list[float]
    agreement: list[float]


class SavedCurve(Strict, frozen=True):
    loss: list[float]
    se: list[float]
    paired_se: list[float]
    first_allowed: Index


class SavedPath(Strict, frozen=True):
    exponent: Annotated[int, msgspec.Meta(ge=-100_000, le=100_000)]
    alphas: list[float]
    n_leaves: list[Count]
    risks: list[float]
    curve: SavedCurve | None


class SavedFollowUp(Strict, frozen=True):
    leaves: list[Index]
    times: list[float]
    events: list[float]
    exits: list[float]


class SavedBeforeRefit(Strict, frozen=True):
    weight: list[float]
    value: list[list[float]]
    root_totals: list[float]
    risk: list[float]


class Saved(Header, frozen=True, forbid_unknown_fields=True, rename=_NAMES_IN_FILE):
    written_by: str
    estimator: str
    params: dict[str, Any]
    schema: SavedSchema
    n_missing: list[Count]
    outcome: SavedOutcome
    alpha: float | None
    kept_splits: list[Index]
    cut_short: list[Index]
    path: SavedPath
    nodes: SavedNodes
    splits: SavedSplits
    categories: list[Index]
    follow_up: SavedFollowUp | None
    before_refit: SavedBeforeRefit | None
    origin: Origin
    n_copies: Count
    fingerprint: str | None
    start_is_from_its_rows: bool
    bands: list[Count] | None
    data_name: str | None = None


def write_model(path: str | os.PathLike[str], model: Model) -> None:
    model = model.without_unused_categories()  # which one that was read from format 1 still has
    tree, arrays, task = model.tree, model.path, model.task
    classes, curve = task.classes, arrays.curve
    follow_up, before = model.follow_up, model.before_refit
    figures = (tree.count, tree.weight, tree.effective_count, tree.value, tree.totals, tree.risk)
    figures += (arrays.collapse_entry, tree.dispersion)  # type: ignore[assignment]
    names = SavedColumn.__struct_fields__
    columns = [SavedColumn(*(getattr(column, x) for x in names)) for column in model.schema.columns]
    saved = Saved(
        format="secateur",
        version=VERSION,
        written_by=__version__,
        estimator=ESTIMATOR_NAMES[model.settings.family],
        params=model.settings.to_json(),
        schema=SavedSchema(columns, model.schema.is_named, model.schema.is_numbered),
        n_missing=model.n_missing.tolist(),
        outcome=SavedOutcome(
            task=task.name,
            name=task.target_name,
            statistic=task.statistic,
            risk_name=task.risk_name,
            classes=None if classes is None else classes.tolist(),
            class_type="O" if classes is None else _type_code(classes.dtype),
            costs=None if task.costs is None else task.costs.tolist(),
            operating_point=task.operating_point,
            has_exposure=task.has_exposure,
            event_name=task.event_name,
        ),
        alpha=model.alpha if np.isfinite(model.alpha) else None,
        kept_splits=np.flatnonzero(model.is_split).tolist(),
        cut_short=list(model.cut_short),
        path=SavedPath(
            arrays.exponent,
            arrays.alphas.tolist(),
            arrays.n_leaves.tolist(),
            arrays.risks.tolist(),
            SavedCurve(*_lists(curve, SavedCurve)) if curve else None,
        ),
        nodes=SavedNodes(
            *_fields(tree.nodes), *(None if x is None else x.ravel().tolist() for x in figures)
        ),
        splits=SavedSplits(*_fields(tree.splits)),
        categories=tree.categories.tolist(),
        follow_up=SavedFollowUp(*_lists(follow_up, SavedFollowUp)) if follow_up else None,
        before_refit=SavedBeforeRefit(*_lists(before, SavedBeforeRefit)) if before else None,
        origin=model.origin,
        n_copies=model.n_copies,
        data_name=model.data_name,
        fingerprint=model.fingerprint,
        start_is_from_its_rows=model.start_is_from_its_rows,
        bands=None if model.bands is None else model.bands.tolist(),
    )
    content = msgspec.json.encode(saved)
    if len(content) > MAX_BYTES:
        raise ValueError(
            f"The grown tree would take {len(content):,} bytes, and a model file may have "
            f"{MAX_BYTES:,}. Fit it with a larger min_samples_leaf."
        )
    with replacing(path) as file:
        file.write(content + b"\n")


def read_model(path: str | os.PathLike[str]) -> Model:
    """The file is not trusted."""
    if Path(path).stat().st_size > MAX_BYTES + 1:
        raise ValueError(f"{path} is too large for a model: the limit is {MAX_BYTES:,} bytes.")
    content = Path(path).read_bytes()
    try:
        version = msgspec.json.decode(content, type=Header).version
        if 1 <= version <= VERSION:
            saved = msgspec.json.decode(migrated(content, version), type=Saved)
            model = _as_model(saved)
            return with_origin_found(model) if version == 1 else model
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a whole Secateur model: {error}. Copy it again, or fit and save anew."
        ) from None
    raise ValueError(
        f"{path} has format version {version}, and this Secateur reads up to {VERSION}. "
        "Open it with a newer Secateur."
    )


def _as_model(saved: Saved) -> Model:
    columns = (Column(*msgspec.structs.astuple(column)) for column in saved.schema.columns)
    schema = Schema(tuple(columns), saved.schema.is_named, saved.schema.is_numbered)
    tree, path = _as_tree(saved, schema), saved.path
    outcome, follow_up, training = saved.outcome, saved.follow_up, saved.before_refit
    task = TASKS[outcome.task](
        target_name=outcome.name,
        statistic=outcome.statistic,
        risk_name=outcome.risk_name,
        classes=None if outcome.classes is None else np.array(outcome.classes, outcome.class_type),
        costs=None if outcome.costs is None else np.array(outcome.costs),
        operating_point=outcome.operating_point,
        has_exposure=outcome.has_exposure,
        event_name=outcome.event_name,
    )
    model = Model(
        settings=_as_settings(saved),
        schema=schema,
        task=task,
        tree=tree,
        path=PathArrays(
            alphas=np.array(path.alphas),
            n_leaves=np.array(path.n_leaves),
            risks=np.array(path.risks),
            collapse_entry=np.array(saved.nodes.collapse_entry, np.int32),
            exponent=path.exponent,
            curve=Curve(*_arrays(path.curve)) if path.curve else None,
        ),
        n_missing=np.array(saved.n_missing),
        is_split=np.isin(np.arange(len(tree.parent)), saved.kept_splits),
        alpha=np.nan if saved.alpha is None else saved.alpha,
        follow_up=FollowUp(*_arrays(follow_up)) if follow_up else None,
        before_refit=BeforeRefit(*_arrays(training)) if training else None,
        cut_short=tuple(saved.cut_short),
        origin=saved.origin,
        n_copies=saved.n_copies,
        data_name=saved.data_name,
        fingerprint=saved.fingerprint,
        start_is_from_its_rows=saved.start_is_from_its_rows,
        bands=None if saved.bands is None else np.array(saved.bands, np.int64),
    )
    check_model(model, len(saved.kept_splits))
    return model.with_splits(model.is_split) if saved.alpha is None else model


def _as_tree(saved: Saved, schema: Schema) -> Tree:
    nodes, categories = saved.nodes, np.array(saved.categories, np.int32)
    records, splits = _records(nodes, NODE), _records(saved.splits, SPLIT)
    return Tree(
        nodes=records,
        splits=splits,
        categories=categories,
        parent=check_tree(records, splits, categories, schema),
        count=np.array(nodes.count),
        weight=np.array(nodes.weight),
        effective_count=np.array(nodes.effective_count),
        value=np.reshape(nodes.value, (len(records), -1)),
        totals=np.reshape(nodes.totals, (len(records), -1)),
        risk=np.array(nodes.risk),
        dispersion=None if nodes.dispersion is None else np.array(nodes.dispersion),
    )


def _as_settings(saved: Saved) -> Settings:
    task = saved.outcome.task
    family: Family = "regression" if task == "rate" else task
    try:
        if saved.estimator != ESTIMATOR_NAMES[family]:
            raise ValueError(f"a {saved.estimator!r} cannot do {task}")
        settings = Settings.from_json(family, saved.params)
        settings = settings._replace(start=split_from_json(settings.start))
        for option in ("n_jobs", "rule", "max_leaves", "alpha"):  # those used without a new fit
            check_option(option, getattr(settings, option))
    except (TypeError, KeyError, ValueError) as error:
        raise ValueError(f"bad parameters ({error})") from None
    return settings


def _type_code(dtype: np.dtype[Any]) -> str:
    return dtype.kind if dtype.kind in "OU" else dtype.str[1:]


def _fields(records: Records) -> list[Any]:
    return [records[name].tolist() for name in records.dtype.names or ()]


def _lists(source: object, struct: type[Strict]) -> list[Any]:
    return [np.asarray(getattr(source, name)).tolist() for name in struct.__struct_fields__]


def _arrays(struct: Strict) -> list[Any]:
    return [np.array(x) if isinstance(x, list) else x for x in msgspec.structs.astuple(struct)]


def _records(struct: Strict, dtype: np.dtype[Any]) -> Records:
    fields = {name: getattr(struct, name) for name in dtype.names or ()}
    lengths = {len(values) for values in fields.values()}
    if len(lengths) > 1:
        raise ValueError("its arrays differ in length")
    records = np.zeros(lengths.pop(), dtype)
    for name, values in fields.items():
        records[name] = values
    return records
