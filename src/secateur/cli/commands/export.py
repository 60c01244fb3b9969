"""secateur export"""

from argparse import Namespace
from pathlib import Path

from secateur.cli.console import remark
from secateur.cli.naming import find_label
from secateur.cli.scoring import reading_by_schema
from secateur.estimators.trees import load
from secateur.export.verifying import FileTrial
from secateur.model.fitted import Model
from secateur.support import replacing
from secateur.views.phrases import count_of

_BY_ENDING = {".py": "python", ".onnx": "onnx", ".dot": "dot", ".gv": "dot"}


def run(arguments: Namespace) -> None:
    tree, n_table_rows = load(arguments.model), 0
    form = arguments.format or _BY_ENDING.get(Path(arguments.out or "").suffix.lower(), "sql")
    if form == "onnx" and not arguments.out:
        raise ValueError("ONNX is not text. Name a file for it with --out.")
    if arguments.verify and form == "dot":
        raise ValueError("DOT is a picture, so there is nothing for --verify to run.")
    if arguments.connection and not (form == "sql" and (arguments.verify or arguments.table)):
        raise ValueError("--connection is for verifying SQL, on a --table or on --verify DATA.")
    trial = _read_trial(arguments, tree._model) if arguments.verify else None

    if form == "onnx":
        content = tree.to_onnx(verify=trial).SerializeToString()
    elif form == "sql":
        text, n_table_rows = tree._sql(
            arguments.table,
            arguments.dialect,
            arguments.output,
            find_label(arguments.label, tree._model.outcome.classes, "--label"),
            trial or (True if arguments.connection else None),
            arguments.connection,
        )
        content = f"{text}\n".encode()
    else:
        content = (tree.to_python(verify=trial) if form == "python" else tree.to_dot()).encode()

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
