"""The command that writes a model for another system."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from secateur.cli import flags
from secateur.cli.console import remark
from secateur.support import replacing

if TYPE_CHECKING:
    from secateur.export.verifying import FileTrial
    from secateur.model.fitted import Model

FORMATS = ("sql", "python", "onnx", "pmml", "dot")
_BY_ENDING = {
    ".py": "python",
    ".onnx": "onnx",
    ".pmml": "pmml",
    ".xml": "pmml",
    ".dot": "dot",
    ".gv": "dot",
}


def export_flags(parser: ArgumentParser) -> None:
    """Write a saved tree as SQL, Python, ONNX, PMML or Graphviz DOT.

    secateur export tree.json --format sql --dialect postgres --table applicants
    secateur export tree.json --out tree.onnx --verify applicants.csv
    secateur export tree.json --dialect sqlite --table applicants --connection bank.db
    """
    flags.add_model(parser)
    add = parser.add_argument
    add("--format", choices=FORMATS, help="default: by the ending of --out, or sql")
    add("--out", metavar="FILE", help="default: stdout")
    add("--verify", metavar="DATA", help="run the export on this table, and compare with predict")
    add = parser.add_argument_group("SQL").add_argument
    add(
        "--dialect",
        default="duckdb",
        help="duckdb (default), sqlite, postgres, mysql, spark, clickhouse; others untested",
    )
    add("--table", metavar="NAME", help="write a whole SELECT, and not the expression alone")
    add("--output", choices=("prediction", "probability", "leaf", "band"), default="prediction")
    add("--label", help="the class whose probability is wanted")
    add(
        "--connection",
        metavar="URL",
        help="a server, or a database's file: verify there, also on --table itself. Only reads",
    )
    flags.add_file_flags(parser)


def run_export(arguments: Namespace) -> None:
    from secateur.cli.naming import find_label
    from secateur.export import export_onnx, export_pmml, export_python, export_sql
    from secateur.export.dot import dot_text
    from secateur.saved.format import read_model
    from secateur.views.phrases import count_of

    model, n_table_rows = read_model(arguments.model), 0
    form = arguments.format or _BY_ENDING.get(Path(arguments.out or "").suffix.lower(), "sql")
    if form == "onnx" and not arguments.out:
        raise ValueError("ONNX is not text. Name a file for it with --out.")
    if arguments.verify and form == "dot":
        raise ValueError("DOT is a picture, so there is nothing for --verify to run.")
    if arguments.connection and not (form == "sql" and (arguments.verify or arguments.table)):
        raise ValueError("--connection is for verifying SQL, on a --table or on --verify DATA.")
    trial = _read_trial(arguments, model) if arguments.verify else None

    if form == "onnx":
        content = export_onnx(model, trial).SerializeToString()
    elif form == "sql":
        text, n_table_rows = export_sql(
            model,
            table=arguments.table,
            dialect=arguments.dialect,
            output=arguments.output,
            label=find_label(arguments.label, model.task.classes, "--label"),
            verify=trial or (True if arguments.connection else None),
            connection=arguments.connection,
        )
        content = f"{text}\n".encode()
    elif form == "dot":
        content = dot_text(model).encode()
    else:
        content = (export_python if form == "python" else export_pmml)(model, trial).encode()

    if arguments.out:
        with replacing(arguments.out) as file:
            file.write(content)
    else:
        print(content.decode(), end="")
    if trial:
        remark(f"The export agrees with predict on all {count_of(len(trial.features), 'row')}.")
    if n_table_rows:
        remark(
            f"The SQL agrees with predict on {count_of(n_table_rows, 'row')} of {arguments.table}."
        )


def _read_trial(arguments: Namespace, model: Model) -> FileTrial:
    from secateur.cli.scoring import reading_by_schema
    from secateur.export.verifying import FileTrial

    with reading_by_schema(arguments.verify, model, arguments) as reader:
        cells, source = reader.reader.whole(), reader.reader.source
        written = reader.reader.as_written(cells, reader.columns)
        names = [column.name for column in reader.columns.values()]
        separator = source.separator if source.separator in (";", "\t", "|") else ","
        return FileTrial(
            reader.features(cells),
            written.rename_columns(names),
            None if source.is_typed else separator,
        )
