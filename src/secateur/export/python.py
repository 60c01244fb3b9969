"""The model as a Python module that needs only the standard library."""

from __future__ import annotations

import inspect
from types import ModuleType

import numpy as np

from secateur.export import python_cells
from secateur.model import dates, spellings
from secateur.model.conditions import Cases, CategorySet, Condition, Test, cases_of
from secateur.model.fitted import Model
from secateur.model.schema import MISSING_CATEGORY, NEW_CATEGORY, Column, Notation
from secateur.model.spellings import Spellings, category_text

_HEAD = '''"""A decision tree from Secateur. A row is a mapping from column name to value."""


def predict(row):
    return PREDICTIONS[leaf(row)]
'''
_PROBABILITIES = """

def predict_proba(row):
    return dict(zip(CLASSES, PROBABILITIES[leaf(row)]))
"""
_BAND = """

def band(row):
    return BANDS[leaf(row)]
"""


def python_text(model: Model) -> str:
    cases = cases_of(model)
    columns = [model.schema.columns[index] for index in model.used_columns]
    variables = {column.name: f"x{model.schema.indices[column.name]}" for column in columns}
    body = [f"    {x} = {x.upper()}.read(row[{name!r}])" for name, x in variables.items()]
    body += _statements(cases, variables, "    ")

    leaves, classes = model.leaves.tolist(), model.task.classes
    tables = [f"PREDICTIONS = {_by_leaf(leaves, model.predictions[leaves].tolist())}"]
    if classes is not None:
        tables.append(f"CLASSES = {classes.tolist()!r}")
        tables.append(f"PROBABILITIES = {_by_leaf(leaves, model.tree.value[leaves].tolist())}")
    parts = [_HEAD, _PROBABILITIES if classes is not None else ""]
    if model.bands is not None:
        parts.append(_BAND)
        tables.append(f"BANDS = {_by_leaf(leaves, model.bands[leaves].tolist())}")
    parts += ["\n\ndef leaf(row):\n" + "\n".join(body) + "\n", "\n\n" + "\n".join(tables) + "\n"]
    if columns:
        has_dates = any(column.has_dates for column in columns)
        modules = [spellings, dates, python_cells] if has_dates else [spellings, python_cells]
        named = _named_categories(cases)
        readers = [f"{variables[c.name].upper()} = {_reader(c, named)}\n" for c in columns]
        parts += [
            "\n# The rest reads cells as Secateur does.\n",
            *map(_code_of, modules),
            "\n\n",
            *readers,
        ]
    return "".join(parts)


def _code_of(module: ModuleType) -> str:
    """Without its docstring, and its imports of the other modules that are copied beside it."""
    lines = inspect.getsource(module).split('"""', 2)[2].splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith("from secateur"))


def _named_categories(cases: Cases) -> set[tuple[str, int]]:
    named = set()
    for first, inner in cases.tested:
        named |= _named_categories(inner)
        test: Test | None = first
        while test:
            for condition in (test.condition, test.undecided):
                if isinstance(condition, CategorySet):
                    named |= {(condition.column.name, index) for index in condition.categories}
            test = test.otherwise
    return named


def _reader(column: Column, named: set[tuple[str, int]]) -> str:
    notation = column.notation or Notation()
    if column.has_categories:
        return f"Levels({column.name!r}, {_needed_meanings(column, named)!r})"
    words = [category_text(code).strip().lower() for code in column.missing_values]
    if column.has_dates:
        days = [day.isoformat() for day in column.missing_days]
        return f"Times{(column.name, words, days, notation.date_order, column.is_zoned)!r}"
    codes = [*map(repr, column.missing_numbers)]
    return f"Numbers{(column.name, words, codes, notation.rewrites, notation.thousands)!r}"


def _needed_meanings(column: Column, named: set[tuple[str, int]]) -> dict[object, str | None]:
    """The levels that the tree names, its blanks, and any level that could be taken for those."""
    meanings = column.meanings
    kept = {x: at for x, at in meanings.items() if at < 0 or (column.name, at) in named}
    known = Spellings(kept, MISSING_CATEGORY, NEW_CATEGORY)
    kept |= {x: at for x, at in meanings.items() if known.find(category_text(x)) != NEW_CATEGORY}
    return {x: None if at < 0 else category_text(x) for x, at in kept.items()}


def _by_leaf(leaves: list[int], values: list[object]) -> str:
    lines = (f"    {leaf}: {value!r},\n" for leaf, value in zip(leaves, values, strict=True))
    return "{\n" + "".join(lines) + "}"


def _statements(cases: Cases, variables: dict[str, str], indent: str) -> list[str]:
    lines = []
    for test, inner in cases.tested:
        lines.append(f"{indent}if {_test(test, variables)}:")
        lines += _statements(inner, variables, indent + "    ")
    return [*lines, f"{indent}return {cases.last_leaf}"]


def _test(test: Test, variables: dict[str, str]) -> str:
    meets = _condition(test.condition, variables)
    if test.undecided is None or test.otherwise is None:
        return meets
    undecided, otherwise = _condition(test.undecided, variables), _test(test.otherwise, variables)
    return f"({meets}) or (({undecided}) and ({otherwise}))"


def _condition(condition: Condition, variables: dict[str, str]) -> str:
    column, x = condition.column, variables[condition.column.name]
    if isinstance(condition, CategorySet):
        texts = [category_text(column.categories[index]) for index in sorted(condition.categories)]
        listed = "{" + ", ".join(map(repr, texts)) + "}" if texts else "()"
        met = f"{x} {'not in' if condition.is_negated else 'in'} {listed}"
    elif condition.high is not None:
        met = f"{x} <= {_bound(column, condition.high)!r}"
    elif condition.low is not None:
        met = f"{x} > {_bound(column, condition.low)!r}"
    else:
        return f"{x} is {'None' if condition.has_missing else 'not None'}"
    return f"{x} is None or {met}" if condition.has_missing else f"{x} is not None and {met}"


def _bound(column: Column, cut: float) -> float | str:
    """Times compare as ISO text. A date's cut is the last moment of its day."""
    if column.kind == "number":
        return cut
    if column.kind == "date":
        return f"{np.datetime64(int(cut), 'D')} 23:59:59.999999"
    return str(np.datetime64(int(cut), "us")).replace("T", " ")
