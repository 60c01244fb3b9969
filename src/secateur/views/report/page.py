"""The report: one HTML file. It reads without its script, and only the shipped tree prints."""

from __future__ import annotations

import datetime as dt
import json
import os
import platform
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version as installed_version
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from secateur import __version__
from secateur.model.fitted import (
    Model,
    difference_from_a_fit,
    procedure_digest,
    short_digest,
    tree_digest,
)
from secateur.settings import from_json
from secateur.support import replacing
from secateur.views.intervals import has_intervals, leaf_intervals
from secateur.views.phrases import count_of, plain
from secateur.views.report import brief
from secateur.views.report.case import case_data, case_form
from secateur.views.report.charts import loss_chart, loss_svg, survival_html
from secateur.views.report.markup import Markup, joined, note, section_html, tag
from secateur.views.report.sizes import Sizes
from secateur.views.report.tree import bands_html, rules_html, tree_html
from secateur.views.summaries import caveats, column_rows, rows_name, subject_text
from secateur.views.tables import HasSections, Section

MOST_LEAVES = 1000
_MOST_OTHER_LEAVES = 200
_MOST_BYTES, _MOST_CASE_BYTES = 2_900_000, 600_000
_MOST_COLUMNS = 2000


def write_report(
    model: Model,
    path: str | os.PathLike[str],
    results: list[Any],
    skipped: list[Model],
    title: str | None,
) -> None:
    """`skipped` has the best subtree of some sizes that are off the path."""
    _check_subjects(model, results)
    title = f"Decision tree for {subject_text(model)}" if title is None else plain(title)
    folder, n_leaves = files(__package__), MOST_LEAVES
    parts = {name: (folder / f"report.{name}").read_text("utf-8") for name in ("css", "js")}
    parts["title"], parts["fingerprint"] = joined([title]), short_digest(model)
    opening = joined([_header(model, title), tag("section", *_brief(model, results), id="brief")])
    evidence = tag("section", *_evidence(model, results), id="evidence")
    while True:
        data: dict[str, Any] = {}
        trees = joined(_shipped(model, model.top(n_leaves), data))
        sizes = Sizes.of(model, skipped, min(n_leaves, _MOST_OTHER_LEAVES))
        method = tag("section", *_method(sizes, data), id="method")
        page = Template((folder / "report.html").read_text("utf-8")).substitute(
            parts, body=joined([opening, trees, evidence, method]), data=_as_json(data)
        )
        if len(content := page.encode()) <= _MOST_BYTES or n_leaves == 1:
            break
        n_leaves //= 2
    with replacing(path) as file:
        file.write(content)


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


def _as_json(content: Any) -> str:
    # With no "<" in it, users' text cannot end the script element that holds it.
    return json.dumps(content, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _header(model: Model, title: str) -> Markup:
    source = plain(model.data_name) if model.data_name else "a table that was given no name"
    size = (
        f"{count_of(model.tree.count[0], 'row')}, {count_of(len(model.schema.columns), 'column')}"
    )
    facts = {
        "Data": f"{source}; leaves refitted on {model.tree.count[0]:,} fresh rows"
        if model.before_refit
        else f"{source} ({size})",
        "Written": dt.date.today().isoformat(),
        "Model fingerprint": short_digest(model),
    }
    pairs = (tag("div", tag("dt", name), tag("dd", value)) for name, value in facts.items())
    return tag("header", tag("h1", title), tag("dl", *pairs))


def _brief(model: Model, results: list[Any]) -> Iterator[Markup]:
    yield tag("h2", "What it decides")
    for text in (
        brief.what_it_decides(model),
        brief.how_groups_differ(model),
        " ".join(brief.why(model)),
    ):
        yield tag("p", text) if text else Markup()

    evaluated = next(filter(None, (result._findings() for result in results)), None)
    found = evaluated or brief.own_findings(model)
    yield tag("h2", "How well")
    doubt = " It learned from them, so it will do somewhat worse on new rows."
    yield tag("p", found.basis, doubt if found.is_optimistic else "")
    yield tag("ul", *(tag("li", text) for text in brief.how_well(model, found)))
    if found.is_optimistic:
        yield tag("p", brief.validation_text(model) or "No rows were held out to try it on.")
    advice = " For all of these figures on new rows, give the report an evaluation."
    yield note(
        "In brackets are 95% intervals." + ("" if evaluated or model.before_refit else advice)
    )
    yield from map(note, caveats(model))


def _shipped(model: Model, shown: Model, data: dict[str, Any]) -> Iterator[Markup]:
    """Adds to `data` what the script needs."""
    size = count_of(model.n_leaves, "leaf")
    about = f"The shipped tree, of {size}, with the {rows_name(model)} in each node."
    if shown.n_leaves < model.n_leaves:
        about += f" Only {shown.n_leaves - 1:,} splits fit here: … marks a branch that goes on."
    yield tag("section", tag("h2", "The tree"), note(about), tree_html(shown, model, "tree"))
    form, case = case_form(shown), case_data(shown)
    if shown.n_leaves > 1 and len(form) + len(_as_json(case)) < _MOST_CASE_BYTES:
        data["case"], hint = (
            case,
            note("Its leaf is marked in the tree. An empty field is a blank."),
        )
        yield tag("section.screen", tag("h2", "Try a case"), hint, form, tag("output", id="result"))
    about = "The shipped tree again, as one rule for each leaf. Every case meets exactly one."
    yield tag("section", tag("h2", "The rules"), note(about), rules_html(shown), bands_html(model))
    if model.follow_up:
        yield tag("section", tag("h2", "Survival in the shipped tree"), *survival_html(model))


def _evidence(model: Model, results: list[Any]) -> Iterator[Markup]:
    parts = [(result._about(), result._sections()) for result in results]
    if has_intervals(model):
        parts.append(
            (f"The shipped tree, on its {rows_name(model)}", leaf_intervals(model)._sections())
        )
    for about, sections in parts:
        yield tag("h2", f"Evidence: {about[0].lower()}{about[1:]}")
        yield tag("div.tables", *map(section_html, sections))


def _method(sizes: Sizes, data: dict[str, Any]) -> Iterator[Markup]:
    model = sizes.shipped
    chart = loss_chart(model, model.n_leaves)
    data["stops"] = stops = sizes.stops(chart)
    shipped = next(stop for stop in stops if stop.get("isShipped"))
    yield tag("h2", "Method")
    yield tag("p", _sizing_text(model))
    key = "The dashed line is the loss on the rows that the tree was grown on."
    if model.path.curve:
        key += " The solid line is that on held-out rows, with one standard error around it."
    slider = [
        tag("label", id="size", **{"for": "slider"}),
        tag(
            "input",
            id="slider",
            type="range",
            min=0,
            max=len(stops) - 1,
            step=1,
            autocomplete="off",
        ),
        tag("dl", id="facts"),
        tag("button", "Back to the shipped tree", id="reset", type="button"),
        note(sizes.reach),
    ]
    controls = tag("div.screen", *slider, hidden="" if len(stops) == 1 else None)
    yield tag(
        "div.beside.block", tag("div", loss_svg(model, chart, shipped["at"]), note(key)), controls
    )
    if len(stops) > 1:
        union = sizes.union
        yield tag(
            "div.screen",
            tag("h3", id="other-name"),
            tree_html(union, union, "other-tree"),
            id="other",
            hidden="",
        )
    yield tag("div.tables", *(section_html(section, "words") for section in _facts(model)))


def _sizing_text(model: Model) -> str:
    settings, text = model.settings, "A larger tree was grown, and then pruned by cost-complexity."
    if not settings.grow:
        return "Every split of this tree was given. None was searched for."
    if model.origin != "fitted":
        return f"This tree {difference_from_a_fit(replace(model, before_refit=None))}."
    if model.task.operating_point:
        return f"{text} Its size was chosen together with its threshold."
    if not settings.is_validated and np.array_equal(model.is_split, model.tree.is_split):
        return "This tree is as it was grown. It was not pruned."
    if not settings.is_validated:
        return f"{text} Its size was given, and not chosen on held-out rows."
    rule = settings.rule
    if settings.is_guided and rule == "paired" and model.n_leaves > model.path.n_leaves[-1]:
        rule = "min"
    choice = {
        "min": "the one of least loss on held-out rows",
        "1se": "the smallest whose loss on held-out rows is within one standard error of the least",
        "paired": "the smallest whose loss on held-out rows is within chance of the least",
    }[rule]
    limit = f" of up to {count_of(settings.max_leaves, 'leaf')}" if settings.max_leaves else ""
    return f"{text} Of the sizes{limit} that pruning passes, cross-validation chose {choice}."


def _facts(model: Model) -> list[Section]:
    params = model.settings.to_json() | {"start": model.settings.start}
    settings = [(name, plain(from_json(value))[:300]) for name, value in params.items()]
    versions = [("secateur", __version__), ("Python", platform.python_version())]
    versions += [(name, installed_version(name)) for name in ("numpy", "numba", "scikit-learn")]
    columns, about = column_rows(model, with_importance=True), "Importance is in the shipped tree."
    if len(columns) > _MOST_COLUMNS + 1:
        about += f" The first {_MOST_COLUMNS:,} of {len(columns) - 1:,} columns."
    return [
        Section("Columns of the training rows", about, columns[: _MOST_COLUMNS + 1]),
        Section("Settings", "", [("parameter", "value"), *settings]),
        Section(
            "Versions", "Of the software that wrote this page.", [("name", "version"), *versions]
        ),
    ]
