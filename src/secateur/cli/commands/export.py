"""secateur export"""

from argparse import Namespace
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from secateur.cli.console import remark
from secateur.cli.naming import find_label
from secateur.cli.scoring import reading_by_schema
from secateur.estimators.loading import load
from secateur.support.atomic import replacing
from secateur.support.extras import require
from secateur.views.phrases import count_of

_BY_ENDING = {".py": "python", ".onnx": "onnx", ".dot": "dot", ".gv": "dot"}


def run(arguments: Namespace) -> None:
    tree, X = load(arguments.model), None
    form = arguments.format or _BY_ENDING.get(Path(arguments.out or "").suffix.lower(), "sql")
    if form == "onnx" and not arguments.out:
        raise ValueError("ONNX is not text. Name a file for it with --out.")
    if arguments.verify:
        if form == "dot":
            raise ValueError("DOT is a picture, so there is nothing for --verify to run.")
        with reading_by_schema(arguments.verify, tree._model, arguments) as reader:
            X = reader.features(reader.reader.whole())
        if reader.reader.tidied:
            name, (written, read) = reader.reader.tidied.popitem()
            raise ValueError(
                f"{arguments.verify}, column {name!r}: `predict` reads {written!r} as {read!r}, "
                "but an export takes text as it is. "
                "Tidy such cells where the export will run, and verify on the tidied table."
            )

    if form == "onnx":
        content = tree.to_onnx(verify=X).SerializeToString()
    elif form == "sql":
        with ExitStack() as stack:
            url = arguments.connection
            text = tree.to_sql(
                arguments.table,
                dialect=arguments.dialect,
                output=arguments.output,
                label=find_label(arguments.label, tree._model.outcome.classes, "--label"),
                verify=X,
                connection=url and stack.enter_context(_connect(url)),
            )
        content = f"{text}\n".encode()
    else:
        content = (tree.to_python(verify=X) if form == "python" else tree.to_dot()).encode()

    if arguments.out:
        with replacing(arguments.out) as file:
            file.write(content)
    else:
        print(content.decode(), end="")
    if X is not None:
        remark(f"The export agrees with predict on all {count_of(len(X), 'row')}.")


def _connect(url: str) -> Any:
    psycopg = require("psycopg", "sql")
    try:
        return psycopg.connect(url)
    except psycopg.Error as error:
        raise ValueError(f"--connection failed: {error}") from None
