"""The report: one HTML file that holds its own data, style and script."""

from __future__ import annotations

import json
import os
import platform
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from importlib.metadata import version as installed_version
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from secateur import __version__
from secateur.model.conditions import branches
from secateur.model.fitted import Model, difference_from_a_fit, procedure_digest, tree_digest
from secateur.settings import from_json
from secateur.support import replacing
from secateur.views.intervals import has_intervals, leaf_intervals
from secateur.views.phrases import count_of, figure, plain, rule_text, way_text
from secateur.views.summaries import (
    column_rows,
    footnotes,
    prediction_text,
)
from secateur.views.tables import HasSections, Section, thinned_entries
from secateur.views.text import heading

MOST_LEAVES = 1000
FEWEST_ROWS = 5  # in a node beyond the chosen tree, or the page would show single people's targets
_NODE_BYTES = 2_000_000
_LONGEST_LIST = 40  # of levels in one condition


def write_report(
    model: Model, path: str | os.PathLike[str], assessments: Iterable[Any] = ()
) -> None:
    results = list(assessments)
    _check_subjects(model, results)
    if has_intervals(model):
        results.append(leaf_intervals(model))
    page = _page(model, [section for result in results for section in result._sections()])
    with replacing(path) as file:
        file.write(page.encode())


def _check_subjects(model: Model, results: list[Any]) -> None:
    if not all(isinstance(result, HasSections) for result in results):
        raise ValueError("After the path, report takes results of evaluate and stability.")
    subjects = {tree_digest(model)}
    if not difference_from_a_fit(model):
        subjects.add(procedure_digest(model))
    for result in results:
        if result._subject not in subjects:
            raise ValueError(
                f"That {type(result).__name__} is about another tree, with other rows, "
                "settings or pruning. Run it again with this tree and the rows that it was "
                "fitted on, or evaluate this tree on other rows with cv='prefit'."
            )


def _page(model: Model, sections: Iterable[Section]) -> str:
    choices = model.path.choices
    n_leaves = MOST_LEAVES
    while len(_as_json(content := _trees(model, n_leaves, choices)).encode()) > _NODE_BYTES:
        n_leaves //= 2
    content |= {
        "title": plain(model.task.target_name),
        "summary": _summary(model),
        "riskName": model.task.risk_name,
        "curve": _curve(model, choices),
        "sections": [asdict(section) for section in [*sections, *_facts(model)]],
    }
    folder = files(__package__)
    parts = {name: (folder / f"report.{name}").read_text("utf-8") for name in ("css", "js")}
    page = Template((folder / "report.html").read_text("utf-8"))
    return page.substitute(parts, data=_as_json(content))


def _as_json(content: Any) -> str:
    # With no "<" in it, users' text cannot end the script element that holds it.
    return json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _summary(model: Model) -> str:
    rows, columns = count_of(model.tree.count[0], "row"), len(model.schema.columns)
    task = model.task.name.capitalize()
    fitted = "with its leaves refitted" if model.before_refit else "fitted"
    text = f"{task} tree {fitted} on {rows} and {count_of(columns, 'column')}: {heading(model)}."
    return " ".join([text, *footnotes(model)])


def _trees(model: Model, most_leaves: int, choices: Mapping[str, int]) -> dict[str, Any]:
    """The slider's stops, and every node that any of them shows."""
    path, shown = model.path, model.top(most_leaves)
    is_small = model.tree.count < FEWEST_ROWS
    is_small[model.nodes] = False
    first = path.collapse_entry[model.tree.parent[is_small]].max(initial=0)  # that has none of them
    entries = [
        at for at in np.flatnonzero(path.n_leaves <= most_leaves)[::-1].tolist() if at >= first
    ]
    # Other sizes of a refitted tree would mix fresh rows with training rows.
    stops = [_stop(model, entry, choices) for entry in entries if not model.before_refit]
    if model.entry not in entries or not stops:
        stop = _stop(model, model.entry, choices) | {
            "splits": np.flatnonzero(shown.is_split).tolist()
        }
        if shown.n_leaves < model.n_leaves:
            stop["note"] = f"Only the {shown.n_leaves - 1:,} strongest splits are shown."
        stops = sorted([*stops, stop], key=lambda stop: stop["leaves"])

    largest = entries[-1] if entries else len(path.alphas)  # none, if the start alone is too large
    others = (path.collapse_entry > largest) & (model.before_refit is None)
    union = model.with_splits(shown.is_split | others)
    nodes = [
        {
            "id": branch.node,
            "parent": int(model.tree.parent[branch.node]),
            "depth": branch.depth,
            "entry": int(path.collapse_entry[branch.node]),
            "condition": way_text(label, _LONGEST_LIST) if (label := branch.label) else "All rows",
            "rule": rule_text(branch.rule, _LONGEST_LIST),
            "prediction": prediction_text(union, branch.node),
            "evidence": union.task.evidence_text(union, branch.node),
            "bar": round(union.task.bar_share(union, branch.node), 3),
        }
        for branch in branches(union)
    ]
    reach = ""
    if entries and largest > 0 and not model.before_refit:
        last, whole = path.n_leaves[largest], path.n_leaves[0]
        reach = f"The slider stops at {last:,} of the path's {whole:,} leaves."
    return {"stops": stops, "nodes": nodes, "reach": reach}


def _stop(model: Model, entry: int | None, choices: Mapping[str, int]) -> dict[str, Any]:
    path, curve = model.path, model.path.curve

    def shown(loss: float) -> str:
        return figure(path.in_user_units(loss))

    if entry is None:
        risk = float(model.training_risk[model.leaves].sum())
        facts = [("alpha", "none: off the path"), ("training", shown(risk))]
        return {"leaves": model.n_leaves, "loss": risk, "facts": facts, "isModel": True}
    loss, facts = path.risks[entry], [("alpha from", shown(path.alphas[entry]))]
    facts.append(("training", shown(loss)))
    if curve:
        loss = curve.loss[entry]
        facts.append(("cross-validated", f"{shown(loss)} ± {shown(curve.se[entry])}"))
    if rules := [rule for rule, chosen in choices.items() if chosen == entry]:
        facts.append(("chosen by", ", ".join(rules)))
    stop = {"entry": entry, "leaves": int(path.n_leaves[entry]), "loss": loss, "facts": facts}
    return stop | {"isModel": entry == model.entry}


def _curve(model: Model, choices: Mapping[str, int]) -> dict[str, Any]:
    """Points in the path's units, which cannot overflow, and ticks that name them in the user's."""
    path = model.path
    entries = thinned_entries(path, 1200, choices.values())
    points = {"leaves": path.n_leaves[entries], "training": path.risks[entries]}
    top = path.risks.max()
    if path.curve:
        points |= {"loss": path.curve.loss[entries], "se": path.curve.se[entries]}
        top = max(top, (points["loss"] + points["se"]).max())
    with np.errstate(all="ignore"):
        rough = path.in_user_units(top) / 4
        step = 10 ** np.floor(np.log10(rough))
        step = path.in_path_units(step * next((k for k in (1, 2, 5) if k * step >= rough), 10))
    step = step if 0 < step < np.inf else (top or 1) / 4
    ticks = [(k * step, figure(path.in_user_units(k * step))) for k in range(int(top / step) + 2)]
    return {name: values.tolist() for name, values in points.items()} | {"ticks": ticks}


def _facts(model: Model) -> list[Section]:
    params = model.settings.to_json() | {"start": model.settings.start}
    settings = [(name, plain(from_json(value))[:300]) for name, value in params.items()]
    versions = [("secateur", __version__), ("Python", platform.python_version())]
    versions += [(name, installed_version(name)) for name in ("numpy", "numba", "scikit-learn")]
    columns = column_rows(model, with_importance=True)
    note = f"The first 2,000 of {len(columns) - 1:,} columns." if len(columns) > 2001 else ""
    return [
        Section("Data", note, columns[:2001]),
        Section("Settings", "", [("parameter", "value"), *settings]),
        Section(
            "Versions", "Of the software that wrote this page.", [("name", "version"), *versions]
        ),
    ]
