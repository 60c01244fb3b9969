"""Writing a model as code for other systems. With `verify`, the code is run and must agree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from secateur import __version__
from secateur.export.pmml import PmmlWriter
from secateur.export.python import python_text
from secateur.export.verifying import Trial, verify_onnx, verify_pmml, verify_python
from secateur.model.fitted import Model
from secateur.settings import check_choice
from secateur.support import needs_extra
from secateur.views.phrases import probability_name

if TYPE_CHECKING:
    from onnx import ModelProto


def export_python(model: Model, verify: Any = None) -> str:
    source = python_text(model)
    if verify is not None:
        verify_python(source, Trial.of(model, verify))
    return source


def export_onnx(model: Model, verify: Any = None) -> ModelProto:
    with needs_extra("onnx"):
        from secateur.export.onnx import onnx_model
    graph = onnx_model(model, __version__)
    if verify is not None:
        verify_onnx(graph, Trial.of(model, verify))
    return graph


def export_pmml(model: Model, verify: Any = None) -> str:
    writer = PmmlWriter(model)
    text = writer.text(__version__)
    if verify is not None:
        verify_pmml(text, writer.outputs, Trial.of(model, verify))
    return text


def export_sql(
    model: Model,
    *,
    table: str | Sequence[str] | None,
    dialect: str,
    output: str,
    label: Any,
    verify: Any,
    connection: Any,
) -> tuple[str, int]:
    """The text, and how many rows of the user's own table it was checked on."""
    with needs_extra("sql"):
        from secateur.export.sql import SqlWriter
    writer = SqlWriter(model, dialect)
    outputs = _sql_outputs(model, output, label, is_expression=table is None)
    parts = table.split(".") if isinstance(table, str) else table
    if parts is not None and not 1 <= len(parts) <= 3:
        raise ValueError(f"table must be a name with at most a catalog and schema, not {table!r}.")
    text = writer.text(outputs, parts)
    if verify is None:
        return text, 0
    from secateur.export.verifying_sql import verify_sql

    return text, verify_sql(writer, outputs, table=parts, X=verify, connection=connection)


def _sql_outputs(
    model: Model, output: str, label: Any, is_expression: bool
) -> dict[str, list[Any]]:
    """By the name of each column of the result, its value at each node."""
    index, classes = model.task.class_index(label), model.task.classes
    choices = ["prediction", "leaf"] if classes is None else ["prediction", "leaf", "probability"]
    if output == "band" and model.bands is None:
        raise ValueError("This tree has no bands. Make them with with_bands, or `secateur bands`.")
    check_choice("output", output, [*choices, "band"])
    if label is not None and output != "probability":
        raise ValueError("label needs output='probability'.")
    outputs, n_nodes = {"prediction": model.predictions.tolist()}, len(model.predictions)
    if model.bands is not None and (output == "band" or not is_expression):
        outputs["band"] = model.bands[:n_nodes].tolist()
    if output == "leaf":
        outputs["leaf"] = list(range(n_nodes))
    elif output == "probability" and classes is not None:
        if is_expression and index is None:
            raise ValueError("One expression gives one probability. Name a label, or a table.")
        for shown in range(len(classes)) if index is None else [index]:
            name = probability_name(classes.tolist()[shown])
            outputs[name] = model.tree.value[:n_nodes, shown].tolist()
    return outputs
