"""The form for one case, and the conditions as data for the script to test it against.

The script knows nothing of splits, surrogates or heavier sides. It only asks of each `Test`, as the
exports do, whether a value is in a range or a set.
"""

from __future__ import annotations

from typing import Any

from secateur.model.conditions import CategorySet, Condition, Test, branches
from secateur.model.fitted import Model
from secateur.model.schema import MICROSECONDS_PER_DAY, NEW_CATEGORY, Column
from secateur.model.spellings import category_text
from secateur.views.phrases import can_be_unseen, plain
from secateur.views.report.markup import Markup, tag

_INPUTS = {"number": "number", "date": "date", "datetime": "datetime-local"}


def case_form(model: Model) -> Markup:
    fields = (_field(model.schema.columns[index], index) for index in model.used_columns)
    return tag("form", *fields, id="case", autocomplete="off")


def _field(column: Column, index: int) -> Markup:
    name = plain(column.name) + (" (UTC)" if column.is_zoned else "")
    if not column.has_categories:
        step = {"number": "any", "datetime": "0.001"}.get(column.kind)
        control = tag(
            "input", type=_INPUTS[column.kind], name=index, step=step, placeholder="blank"
        )
        return tag("label", tag("span", name), control)
    options = [("", "(blank)"), *enumerate(plain(category_text(x)) for x in column.categories)]
    options += [(NEW_CATEGORY, "(any other)")] if can_be_unseen(column) else []
    control = tag(
        "select", *(tag("option", text, value=value) for value, text in options), name=index
    )
    return tag("label", tag("span", name), control)


def case_data(model: Model) -> dict[str, Any]:
    def condition(met: Condition) -> dict[str, Any]:
        shared = {"column": model.schema.indices[met.column.name], "missing": met.has_missing}
        if isinstance(met, CategorySet):
            return shared | {"levels": sorted(met.categories), "negated": met.is_negated}
        return shared | {"values": met.has_values, "low": met.low, "high": met.high}

    def test(own: Test) -> dict[str, Any]:
        if own.undecided is None or own.otherwise is None:
            return condition(own.condition)
        return condition(own.condition) | {
            "undecided": condition(own.undecided),
            "otherwise": test(own.otherwise),
        }

    return {
        "statistic": f"{model.task.statistic} " if model.task.classes is None else "",
        "tests": {x.node: test(x.test) for x in branches(model) if x.test},
        "blanks": {
            index: _blank_ranges(model.schema.columns[index]) for index in model.used_columns
        },
    }


def _blank_ranges(column: Column) -> list[tuple[float, float]]:
    """The values that are codes for a blank, each from its first to its last."""
    if column.kind == "number":
        return [(code, code) for code in column.missing_numbers if abs(code) < float("inf")]
    day = MICROSECONDS_PER_DAY if column.kind == "datetime" else 1
    return [(x * day, (x + 1) * day - 1) for x in column.missing_day_numbers if column.has_dates]
