"""The model as an ONNX graph, with double thresholds.

A plain cut goes into the tree operator as it is. Any other test is first worked out as a column of
0s and 1s, which the tree then cuts at a half.
"""

from __future__ import annotations

import datetime as dt
from functools import reduce
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from secateur.export.category_texts import CategoryTexts
from secateur.model.conditions import CategorySet, Condition, Range, Test, way_to
from secateur.model.fitted import Model
from secateur.model.schema import MICROSECONDS_PER_DAY, Column
from secateur.model.tree import LEFT

_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(_ML, 4)]
_TEXTS_PER_PATTERN = 500  # which keeps each within the regular expression engine's memory
_MOST_LEAVES = 2**24  # the tree operator gives its leaf as a float32


def onnx_model(model: Model, version: str) -> ModelProto:
    _check_expressible(model)
    graph, columns, classes = (
        _Graph(model.schema.names),
        model.schema.columns,
        model.task.classes,
    )
    index = graph.add("Cast", graph.add("Reshape", _tree(model, graph), [-1]), to=TensorProto.INT64)
    by_leaf = {"prediction": model.predictions[model.leaves]}
    if classes is not None:
        by_leaf["probabilities"] = model.tree.value[model.leaves]
    if model.bands is not None:
        by_leaf["band"] = model.bands[model.leaves]
    by_leaf["leaf"] = model.leaves.astype(np.int64)

    outputs = []
    for name, values in by_leaf.items():
        table = values.astype(object) if values.dtype.kind == "U" else values
        result = graph.add("Gather", table, index, named=graph.unused(name))
        kind = helper.np_dtype_to_tensor_dtype(table.dtype)
        outputs.append(helper.make_tensor_value_info(result, kind, ["rows", *table.shape[1:]]))
    inputs = [
        helper.make_tensor_value_info(
            c.name, TensorProto.STRING if c.has_text_categories else TensorProto.DOUBLE, ["rows"]
        )
        for c in columns
    ]
    return helper.make_model(
        helper.make_graph(graph.nodes, "tree", inputs, outputs, graph.constants),
        opset_imports=_OPSETS,
        ir_version=helper.find_min_ir_version_for(_OPSETS),
        producer_name="secateur",
        producer_version=version,
    )


def _check_expressible(model: Model) -> None:
    if model.n_leaves > _MOST_LEAVES:
        raise ValueError(f"ONNX can number at most {_MOST_LEAVES:,} leaves. Prune the tree.")
    if "" in model.schema.names:
        raise ValueError("ONNX cannot name an input by the empty string. Rename that column.")
    for column in (model.schema.columns[index] for index in model.used_columns):
        if "" in column.categories:
            raise ValueError(
                "In ONNX the empty string stands for a blank, but it is a level of "
                f"{column.name!r}. Make those cells blank or give them a name, and fit again."
            )


def _tree(model: Model, graph: _Graph) -> str:
    """The position of each row's leaf among the leaves."""
    features: dict[str, int] = {}
    rows = []
    for node in model.nodes.tolist():
        if not model.is_split[node]:
            rows.append((0, 0.0, False, node, node))
            continue
        test, left = way_to(model, node, LEFT), int(model.tree.nodes["left"][node])
        condition = test.condition
        if test.otherwise is None and isinstance(condition, Range) and condition.high is not None:
            feature = features.setdefault(graph.number(condition.column), len(features))
            rows.append((feature, condition.high, condition.has_missing, left, left + 1))
        else:
            passes = graph.add("Cast", graph.test(test), to=TensorProto.DOUBLE)
            rows.append((features.setdefault(passes, len(features)), 0.5, False, left + 1, left))
    if not features:  # a lone leaf still has to know how many rows there are
        shape, zero = graph.add("Shape", model.schema.names[0]), np.zeros(1, np.float32)
        return graph.add("ConstantOfShape", shape, value=numpy_helper.from_array(zero))

    feature_ids, cuts, takes_missing, if_low, if_high = zip(*rows, strict=True)
    ids = {node: index for index, node in enumerate(model.nodes.tolist())}
    is_split, n_leaves = model.is_split[model.nodes], model.n_leaves
    return graph.add(
        "TreeEnsembleRegressor",
        graph.add("Concat", *(graph.add("Unsqueeze", name, [1]) for name in features), axis=1),
        domain=_ML,
        n_targets=1,
        nodes_treeids=[0] * len(rows),
        nodes_nodeids=list(ids.values()),
        nodes_modes=["BRANCH_LEQ" if inner else "LEAF" for inner in is_split],
        nodes_featureids=feature_ids,
        nodes_values_as_tensor=numpy_helper.from_array(np.array(cuts)),
        nodes_missing_value_tracks_true=[int(takes) for takes in takes_missing],
        nodes_truenodeids=[ids[node] for node in if_low],
        nodes_falsenodeids=[ids[node] for node in if_high],
        target_treeids=[0] * n_leaves,
        target_ids=[0] * n_leaves,
        target_nodeids=np.flatnonzero(~is_split).tolist(),
        target_weights_as_tensor=numpy_helper.from_array(np.arange(n_leaves, dtype=np.float64)),
    )


class _Graph:
    def __init__(self, inputs: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._taken = set(inputs)
        self._numbers: dict[str, str] = {}
        self._texts: dict[str, CategoryTexts] = {}

    def unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def add(self, operator: str, *operands: Any, named: str = "", **attributes: Any) -> str:
        """Add an operator and give its result's name. An operand that is no name is a constant."""
        names = [self._constant(x) if not isinstance(x, str) else x for x in operands]
        result = named or self.unused(f"value_{len(self.nodes)}")
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def number(self, column: Column) -> str:
        """A column as the model reads it: a code is NaN, and part of a day counts as that day."""
        if column.name not in self._numbers:
            value = compared = self.add("Floor", column.name) if column.has_dates else column.name
            codes = column.missing_numbers
            if column.has_dates:
                codes = tuple(
                    float((day - dt.date(1970, 1, 1)).days) for day in column.missing_days
                )
            elif any(isinstance(category, bool) for category in column.categories):
                codes = tuple(code for code in codes if code not in (0, 1))
            if codes and column.kind == "datetime":
                compared = self.add("Floor", self.add("Div", value, float(MICROSECONDS_PER_DAY)))
            for code in codes:
                value = self.add("Where", self.add("Equal", compared, code), np.nan, value)
            self._numbers[column.name] = value
        return self._numbers[column.name]

    def test(self, test: Test) -> str:
        meets = self._condition(test.condition)
        if test.undecided is None or test.otherwise is None:
            return meets
        rest = self.add("And", self._condition(test.undecided), self.test(test.otherwise))
        return self.add("Or", meets, rest)

    def _condition(self, condition: Condition) -> str:
        column = condition.column
        if isinstance(condition, CategorySet) and column.has_text_categories:
            return self.add("Xor", self._has_listed_text(condition), condition.is_negated)
        is_missing = self.add("IsNaN", self.number(column))
        met: Any
        if isinstance(condition, CategorySet):
            met = self._is_among(condition) if condition.categories else False
            met = self.add("Xor", met, condition.is_negated)
        elif condition.high is not None:
            met = self.add("LessOrEqual", self.number(column), condition.high)
        elif condition.low is not None:
            met = self.add("Greater", self.number(column), condition.low)
        else:
            met = condition.has_values
        if condition.has_missing:
            return self.add("Or", met, is_missing)
        return self.add("And", met, self.add("Not", is_missing))

    def _has_listed_text(self, condition: CategorySet) -> str:
        column = condition.column
        if column.name not in self._texts:
            self._texts[column.name] = CategoryTexts(column)
        texts = self._texts[column.name]
        listed = [*map(_escaped, texts.listed(condition))]
        flags, padding = "(?i)" if texts.lowers else "", r"[\s\pZ]*" if texts.trims else ""
        parts = (
            listed[at:][:_TEXTS_PER_PATTERN] for at in range(0, len(listed), _TEXTS_PER_PATTERN)
        )
        patterns = (f"{flags}{padding}(?:{'|'.join(part)}){padding}" for part in parts)
        matches = [self.add("RegexFullMatch", column.name, pattern=regex) for regex in patterns]
        if not matches:
            return self.add("RegexFullMatch", column.name, pattern=r"\b\B")  # which nothing matches
        return reduce(lambda one, other: self.add("Or", one, other), matches)

    def _is_among(self, condition: CategorySet) -> str:
        column = condition.column
        categories = [column.categories[index] for index in sorted(condition.categories)]
        keys = np.array(categories, float)
        matches = self.add(
            "LabelEncoder",
            column.name,
            domain=_ML,
            keys_tensor=numpy_helper.from_array(keys),
            values_tensor=numpy_helper.from_array(np.ones(len(categories), np.int64)),
            default_tensor=numpy_helper.from_array(np.zeros(1, np.int64)),
        )
        return self.add("Cast", matches, to=TensorProto.BOOL)

    def _constant(self, value: Any) -> str:
        name = self.unused(f"constant_{len(self.constants)}")
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _escaped(text: str) -> str:
    return "".join(letter if letter.isalnum() else f"\\x{{{ord(letter):x}}}" for letter in text)
