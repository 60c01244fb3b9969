"""The methods that write a fitted tree as code for other systems."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from secateur import __version__
from secateur.estimators.holder import Holder
from secateur.export.dot import dot_text
from secateur.export.python import python_text
from secateur.export.verifying import Trial, verify_onnx, verify_python
from secateur.settings import check_choice
from secateur.support import require, warn
from secateur.tasks.base import probability_name

if TYPE_CHECKING:
    from onnx import ModelProto


class Exporting(Holder):
    """With `verify=X`, an export is run on X and must equal `predict` on every row."""

    def to_sql(
        self,
        table: str | Sequence[str] | None = None,
        *,
        dialect: str = "duckdb",
        output: str = "prediction",
        label: Any = None,
        verify: Any = None,
        connection: Any = None,
    ) -> str:
        """A SELECT of `table` with a `prediction` column; without a table, the expression alone.

        "duckdb", "sqlite", "postgres", "mysql", "spark" and "clickhouse" are tested; sqlglot's
        other dialects are marked as not. `output` adds the "leaf", or the "probability" of each
        class or of `label`.

        With a `connection`, `verify` runs there, and only reads. If `table` is there too, the SQL
        is also checked on its first million rows; ``verify=True`` checks on those alone.

        Example: ``tree.to_sql(table="applicants", dialect="postgres")``.
        """
        return self._sql(table, dialect, output, label, verify, connection)[0]

    def _sql(
        self, table: Any, dialect: str, output: str, label: Any, verify: Any, connection: Any
    ) -> tuple[str, int]:
        """The text, and how many rows of the user's own table it was checked on."""
        writer = require("secateur.export.sql", "sql").SqlWriter(self._model, dialect)
        outputs = self._sql_outputs(output, label, is_expression=table is None)
        parts = table.split(".") if isinstance(table, str) else table
        if parts is not None and not 1 <= len(parts) <= 3:
            raise ValueError(
                f"table must be a name with at most a catalog and schema, not {table!r}."
            )
        text: str = writer.text(outputs, parts)
        if verify is None:
            return text, 0
        return text, self._verify_sql(writer, outputs, parts, verify, connection)

    def _verify_sql(
        self,
        writer: Any,
        outputs: dict[str, list[Any]],
        table: Sequence[str] | None,
        X: Any,
        connection: Any,
    ) -> int:
        from secateur.export import verifying_sql
        from secateur.export.databases import database_of

        own_table = table if connection is not None else None
        trial = None if X is True and own_table else Trial.of(self._model, X, self.apply)
        with database_of(writer.dialect, connection) as database:
            if trial:
                verifying_sql.verify_on_rows(writer, outputs, database, trial)
            if not own_table:
                return 0
            if verifying_sql.has_table(writer, database, own_table):
                return verifying_sql.verify_on_table(
                    writer, outputs, database, own_table, self._model, self.apply
                )
        absent = f"The connection cannot read the table {'.'.join(own_table)}"
        if not trial:
            raise ValueError(f"{absent}. Check its name, and the right to select from it.")
        warn(f"{absent}, so the SQL was verified only on the rows that were given.")
        return 0

    def to_python(self, *, verify: Any = None) -> str:
        """The source of a module with `predict(row)`, which needs only the standard library.

        Example: ``Path("score.py").write_text(tree.to_python(verify=X), "utf-8")``.
        """
        source = python_text(self._model)
        if verify is not None:
            verify_python(source, Trial.of(self._model, verify, self.apply))
        return source

    def to_onnx(self, *, verify: Any = None) -> ModelProto:
        """An ONNX model with an input per column: strings for text, and doubles for the rest.

        A blank is "" or NaN. A date is days since 1970, and a datetime microseconds.
        Example: ``onnx.save(tree.to_onnx(verify=X), "tree.onnx")``.
        """
        exporter = require("secateur.export.onnx", "onnx")
        graph: ModelProto = exporter.onnx_model(self._model, __version__)
        if verify is not None:
            verify_onnx(graph, Trial.of(self._model, verify, self.apply))
        return graph

    def to_dot(self) -> str:
        """The tree in Graphviz's language. Example: ``graphviz.Source(tree.to_dot())``."""
        return dot_text(self._model)

    def _sql_outputs(self, output: str, label: Any, is_expression: bool) -> dict[str, list[Any]]:
        """By the name of each column of the result, its value at each node."""
        model, place = self._model, self._class_place(label)
        classes, n_nodes = model.outcome.classes, len(model.predictions)
        check_choice(
            "output", output, ["prediction", "leaf"] + ["probability"] * (classes is not None)
        )
        if label is not None and output != "probability":
            raise ValueError("label needs output='probability'.")
        outputs = {"prediction": model.predictions.tolist()}
        if output == "leaf":
            outputs["leaf"] = list(range(n_nodes))
        elif output == "probability" and classes is not None:
            if is_expression and place is None:
                raise ValueError("One expression gives one probability. Name a label, or a table.")
            for shown in range(len(classes)) if place is None else [place]:
                name = probability_name(classes.tolist()[shown])
                outputs[name] = model.tree.value[:n_nodes, shown].tolist()
        return outputs
