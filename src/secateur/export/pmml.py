"""The model as PMML 4.4, for the scoring engines of banks and insurers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from secateur.export.category_texts import CategoryTexts
from secateur.model.conditions import Cases, CategorySet, Condition, Test, cases_of
from secateur.model.fitted import Model, short_digest
from secateur.model.schema import MICROSECONDS_PER_DAY, Column
from secateur.model.spellings import category_text
from secateur.views.phrases import probability_name

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
# Evaluators disagree on how an Array escapes other text.
_SAFE_IN_ARRAY = re.compile(r'[^\s"\\]+( [^\s"\\]+)*')
_UNITS = {"date": "days since 1970-01-01", "datetime": "microseconds since 1970-01-01"}


def _element(tag: str, *children: Element, text: Any = None, **attributes: Any) -> Element:
    element = Element(tag, {name: str(x) for name, x in attributes.items() if x is not None})
    element.extend(children)
    element.text = None if text is None else str(text)
    return element


def _joined(operator: str, predicates: Iterable[Element]) -> Element:
    parts = list(predicates)
    if len(parts) > 1:
        return _element("CompoundPredicate", *parts, booleanOperator=operator)
    return parts[0] if parts else _element("True" if operator == "and" else "False")


def _simple(field: str, operator: str, value: Any = None) -> Element:
    return _element("SimplePredicate", field=field, operator=operator, value=value)


def label_text(label: Any) -> str:
    return str(label).lower() if isinstance(label, bool) else category_text(label)


class PmmlWriter:
    """Every predicate is true or false for every row, so missing values need no strategy."""

    def __init__(self, model: Model) -> None:
        self._model, self._taken = model, set(model.schema.names)
        self._texts = cache(CategoryTexts)
        self._derived: dict[str, Element] = {}
        self._target = self._free_name(model.task.target_name)
        self.outputs = {name: self._free_name(name) for name in ("prediction", "leaf", "band")}

    def text(self, version: str) -> str:
        model, classes = self._model, self._model.task.classes
        root = self._node(cases_of(model), _element("True"))
        columns = [model.schema.columns[index] for index in model.used_columns]
        inputs = (_element("MiningField", name=column.name) for column in columns)
        tree = _element(
            "TreeModel",
            _element(
                "MiningSchema",
                *inputs,
                _element("MiningField", name=self._target, usageType="target"),
            ),
            _element("Output", *self._output_fields()),
            root,
            functionName="regression" if classes is None else "classification",
            splitCharacteristic="multiSplit",
        )
        fields = [*map(_data_field, columns), self._target_field()]
        header = _element(
            "Header",
            _element("Application", name="Secateur", version=version),
            description=f"Decision tree {short_digest(model)}",
        )
        document = _element(
            "PMML",
            header,
            _element("DataDictionary", *fields, numberOfFields=len(fields)),
            _element("TransformationDictionary", *self._derived.values()),
            tree,
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )
        ElementTree.indent(document)
        text = ElementTree.tostring(document, encoding="unicode")
        if fault := _NOT_IN_XML.search(text):
            near = text[max(fault.start() - 20, 0) : fault.end() + 10]
            raise ValueError(
                f"XML cannot hold the character {fault[0]!r}, in {near!r}. Rename that."
            )
        return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'

    def _free_name(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    @property
    def _target_type(self) -> dict[str, str]:
        classes = self._model.task.classes
        if classes is None:
            return {"optype": "continuous", "dataType": "double"}
        return {"optype": "categorical", "dataType": "string"}

    def _target_field(self) -> Element:
        values = (_element("Value", value=label_text(x)) for x in self._labels)
        return _element("DataField", *values, name=self._target, **self._target_type)

    @property
    def _labels(self) -> list[Any]:
        classes = self._model.task.classes
        return [] if classes is None else classes.tolist()

    def _output_fields(self) -> list[Element]:
        model, names = self._model, self.outputs
        as_text = {"optype": "categorical", "dataType": "string"}
        fields = [
            _element(
                "OutputField",
                name=names["prediction"],
                feature="predictedValue",
                **self._target_type,
            ),
            _element("OutputField", name=names["leaf"], feature="entityId", **as_text),
        ]
        for label in self._labels:
            name = names.setdefault(
                probability_name(label), self._free_name(probability_name(label))
            )
            fields.append(
                _element(
                    "OutputField",
                    name=name,
                    feature="probability",
                    value=label_text(label),
                    optype="continuous",
                    dataType="double",
                )
            )
        if model.bands is not None:
            rows = (
                _element(
                    "row", _element("leaf", text=leaf), _element("band", text=model.bands[leaf])
                )
                for leaf in model.leaves
            )
            pair = _element("FieldColumnPair", field=names["leaf"], column="leaf")
            bands = _element(
                "MapValues",
                pair,
                _element("InlineTable", *rows),
                outputColumn="band",
                dataType="integer",
            )
            fields.append(
                _element(
                    "OutputField",
                    bands,
                    name=names["band"],
                    feature="transformedValue",
                    optype="ordinal",
                    dataType="integer",
                )
            )
        return fields

    def _node(self, cases: Cases, predicate: Element) -> Element:
        if not cases.tested:
            return self._leaf(cases.last_leaf, predicate)
        children = [self._node(inner, self._test(test)) for test, inner in cases.tested]
        return _element("Node", predicate, *children, self._leaf(cases.last_leaf, _element("True")))

    def _leaf(self, leaf: int, predicate: Element) -> Element:
        tree, prediction = self._model.tree, self._model.predictions[leaf : leaf + 1].tolist()[0]
        shares = (
            _element(
                "ScoreDistribution", value=label_text(label), recordCount=count, probability=chance
            )
            for label, count, chance in zip(
                self._labels, tree.totals[leaf].tolist(), tree.value[leaf].tolist(), strict=False
            )
        )
        score = label_text(prediction) if self._labels else prediction
        return _element(
            "Node", predicate, *shares, id=leaf, score=score, recordCount=float(tree.weight[leaf])
        )

    def _test(self, test: Test) -> Element:
        meets = self._condition(test.condition)
        if test.undecided is None or test.otherwise is None:
            return meets
        fallback = _joined("and", [self._condition(test.undecided), self._test(test.otherwise)])
        return _joined("or", [meets, fallback])

    def _condition(self, condition: Condition) -> Element:
        column = condition.column
        field = self._field_of(column)
        if isinstance(condition, CategorySet):
            met = self._in_set(field, condition)
        elif condition.high is not None:
            met = _simple(field, "lessOrEqual", condition.high)
        elif condition.low is not None:
            met = _simple(field, "greaterThan", condition.low)
        else:
            return _simple(field, "isMissing" if condition.has_missing else "isNotMissing")
        if condition.has_missing:
            return _joined("or", [_simple(field, "isMissing"), met])
        return _joined("and", [_simple(field, "isNotMissing"), met])

    def _in_set(self, field: str, condition: CategorySet) -> Element:
        column, is_negated = condition.column, condition.is_negated
        if column.has_numeric_categories:
            odd, kind = [], "real"
            items = [repr(float(column.categories[x])) for x in sorted(condition.categories)]
        else:
            texts, kind = self._texts(column).listed(condition), "string"
            odd = [text for text in texts if not _SAFE_IN_ARRAY.fullmatch(text)]
            items = [f'"{text}"' for text in texts if _SAFE_IN_ARRAY.fullmatch(text)]
        parts = [_simple(field, "notEqual" if is_negated else "equal", text) for text in odd]
        if items:
            array = _element("Array", text=" ".join(items), type=kind, n=len(items))
            operator = "isNotIn" if is_negated else "isIn"
            parts.insert(
                0, _element("SimpleSetPredicate", array, field=field, booleanOperator=operator)
            )
        return _joined("and" if is_negated else "or", parts)

    def _field_of(self, column: Column) -> str:
        """The column, or one that is derived from it: tidied text, or a time with codes blanked."""
        if column.name not in self._derived:
            value = given = _element("FieldRef", field=column.name)
            if _is_text(column):
                texts = self._texts(column)
                value = _applied("trimBlanks", value) if texts.trims else value
                value = _applied("lowercase", value) if texts.lowers else value
            elif column.kind == "datetime" and column.missing_days:
                day = _applied("floor", _applied("/", given, _constant(MICROSECONDS_PER_DAY)))
                value = _applied(
                    "if",
                    _applied("isNotIn", day, *map(_constant, column.missing_day_numbers)),
                    given,
                )
            if value is given:
                return column.name
            name = self._free_name(f"{column.name} as read")
            self._derived[column.name] = _element(
                "DerivedField", value, name=name, **_type_of(column)
            )
        return self._derived[column.name].attrib["name"]


def _applied(function: str, *arguments: Element) -> Element:
    return _element("Apply", *arguments, function=function)


def _constant(number: float) -> Element:
    return _element("Constant", text=float(number), dataType="double")


def _is_text(column: Column) -> bool:
    return column.has_categories and not column.has_numeric_categories


def _type_of(column: Column) -> dict[str, str]:
    optype = "categorical" if column.has_categories else "continuous"
    return {"optype": optype, "dataType": "string" if _is_text(column) else "double"}


def _data_field(column: Column) -> Element:
    codes: Iterable[float] = () if _is_text(column) else column.missing_numbers
    if column.has_dates:
        codes = column.missing_day_numbers if column.kind == "date" else ()
    spelled = (str(float(code)).replace("inf", "INF") for code in codes)  # as XML Schema has it
    values = (_element("Value", value=code, property="missing") for code in spelled)
    unit = _UNITS.get(column.kind)
    shown = f"{column.name}, in {unit}" if unit else None
    return _element("DataField", *values, name=column.name, displayName=shown, **_type_of(column))
