"""Running an export on some rows, and comparing every row's leaf and result with the model's."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from secateur.data.cells import Coded, as_list, cells_of_array
from secateur.data.meaning import encode_cells
from secateur.data.tables import as_table
from secateur.export.pmml import label_text
from secateur.model.arrays import Ints
from secateur.model.fitted import Model
from secateur.model.schema import Column
from secateur.model.spellings import category_text, likenesses, number_in
from secateur.predictor import Predictor
from secateur.support import require

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class FileTrial:
    """A file to verify on: its features as `predict` reads them, and its cells as they stand."""

    features: pa.Table
    written: pa.Table
    separator: str | None  # None if the file's columns have types


@dataclass(frozen=True)
class Trial:
    """The rows that an export is given, and the leaves that the model sends them to."""

    model: Model
    leaves: Ints
    cells: dict[str, list[Any]]  # by column, in Python's own types, with None for a blank
    separator: str | None = None  # if they are the cells of a text file

    @classmethod
    def of(cls, model: Model, X: Any) -> Trial:
        if isinstance(X, bool):
            raise ValueError("verify needs the rows to run the export on, as in verify=X.")
        table = as_table(X.features if isinstance(X, FileTrial) else X)
        if table.shape[0] == 0:
            raise ValueError("verify has no rows, so it would prove nothing.")
        predictor = Predictor(model)
        leaves, names = (
            predictor.leaves(table),
            [model.schema.names[index] for index in model.used_columns],
        )
        if isinstance(X, FileTrial):
            written = as_table(X.written)
            cells = {
                name: as_list(written.cells(X.written.column_names.index(name))) for name in names
            }
            return cls(model, leaves, cells, X.separator)
        sources = predictor.encoder.sources(table) or range(table.shape[1])
        cells = {name: as_list(table.cells(sources[model.schema.indices[name]])) for name in names}
        return cls(model, leaves, cells)

    def compare(self, what: str, leaves: Any, results: Mapping[str, tuple[Any, Any]]) -> None:
        """`results` has, for each output, its value by row and its true value by node."""
        reached = np.asarray(leaves, np.int64)
        if len(wrong := np.flatnonzero(reached != self.leaves)):
            raise RuntimeError(
                f"The {what} disagrees with predict on {len(wrong):,} of {len(reached):,} rows. "
                f"{self._cause(wrong, reached)} Do not deploy it."
            )
        for name, (by_row, by_node) in results.items():
            for row, (value, leaf) in enumerate(zip(by_row, self.leaves.tolist(), strict=True)):
                if value != by_node[leaf]:
                    raise RuntimeError(
                        f"The {what} disagrees with predict on its {name}: row {row + 1} gives "
                        f"{value!r}, not {by_node[leaf]!r}. Do not deploy it."
                    )

    def _cause(self, wrong: Ints, reached: Ints) -> str:
        """The columns of the splits at which the two ways part, each with one of its cells."""
        examples: dict[str, int] = {}
        ways = {(int(reached[row]), int(self.leaves[row])): row for row in wrong[::-1].tolist()}
        for (one, other), row in ways.items():
            while one != other:  # a parent has a lower number than its children
                one, other = min(one, other), int(self.model.tree.parent[max(one, other)])
            node = self.model.tree.nodes[one]
            tried = self.model.tree.splits["column"][node["split"] :][: 1 + node["n_surrogates"]]
            for index in tried:
                name = self.model.schema.names[index]
                examples[name] = min(row, examples.get(name, row))
                if self.cells[name][row] is not None:
                    break
        shown = (
            f"{name!r} (row {row + 1} has {self.cells[name][row]!r})"
            for name, row in examples.items()
        )
        return (
            f"It reads the column {', and '.join(shown)} otherwise. Store such cells as the "
            "training table had them, or fit on a table that has them, with any "
            "--blank that they need."
        )


def verify_python(source: str, trial: Trial) -> None:
    module: dict[str, Any] = {}
    exec(source, module)  # code that was written just now, from the model
    rows = [
        {name: cells[row] for name, cells in trial.cells.items()}
        for row in range(len(trial.leaves))
    ]
    try:
        leaves, predictions = ([*map(module[name], rows)] for name in ("leaf", "predict"))
    except ValueError as error:
        raise RuntimeError(f"The Python export refuses these rows. {error}") from None
    trial.compare("Python", leaves, {"prediction": (predictions, trial.model.predictions.tolist())})


def verify_onnx(graph: Any, trial: Trial) -> None:
    feed, n_rows = {}, len(trial.leaves)
    for column in trial.model.schema.columns:
        cells = trial.cells.get(column.name, [None] * n_rows)
        if column.has_text_categories:
            feed[column.name] = np.array(
                ["" if x is None else category_text(x) for x in cells], object
            )
        else:
            feed[column.name] = _as_doubles(column, cells)
    runtime = require("onnxruntime", "onnx")
    model = runtime.InferenceSession(graph.SerializeToString(), providers=["CPUExecutionProvider"])
    predictions, *_, leaves = model.run(None, feed)
    expected = trial.model.predictions.tolist()
    trial.compare("ONNX", leaves, {"prediction": (predictions.tolist(), expected)})


def verify_pmml(text: str, outputs: Mapping[str, str], trial: Trial) -> None:
    model, feed = trial.model, {}
    for name, cells in trial.cells.items():
        column = model.schema.columns[model.schema.indices[name]]
        if column.has_categories and not column.has_numeric_categories:
            feed[name] = [None if x is None else category_text(x) for x in cells]
        else:
            feed[name] = [x if x == x else None for x in _as_doubles(column, cells).tolist()]
    pypmml = require("pypmml", "pmml")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        raise RuntimeError(
            "Verifying PMML needs Java, which pypmml runs on. Install a Java runtime."
        )
    # As JSON, since pypmml would round a frame's numbers to ten digits.
    rows = [[cells[row] for cells in feed.values()] for row in range(len(trial.leaves))]
    request = json.dumps({"columns": [*feed], "data": rows})
    answer = json.loads(pypmml.Model.fromString(text).predict(request))
    results = dict(zip(answer["columns"], zip(*answer["data"], strict=True), strict=True))
    expected = model.predictions.tolist()
    if model.task.classes is not None:
        expected = [*map(label_text, expected)]
    leaves, predictions = results[outputs["leaf"]], results[outputs["prediction"]]
    trial.compare("PMML", [*map(int, leaves)], {"prediction": (predictions, expected)})


def _as_doubles(column: Column, cells: Sequence[Any]) -> Any:
    """As a caller of ONNX or PMML must convert them. The export itself blanks numeric codes."""
    if column.has_categories:
        values = {cell: likenesses(category_text(cell))[-1] for cell in set(cells)}
        return np.array([values[cell] for cell in cells], float)
    codes = column.missing_values
    words = tuple(x for x in codes if number_in(category_text(x)) is None and not column.has_dates)
    coded = cells_of_array(np.array([*cells, None], object)[:-1], f"Column {column.name!r}")
    if column.has_dates and isinstance(coded, Coded):
        words = codes
    return np.asarray(encode_cells(replace(column, missing_values=words), coded)[:], float)
