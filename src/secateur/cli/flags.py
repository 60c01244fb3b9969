"""Groups of options that several commands share."""

from __future__ import annotations

import codecs
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from typing import Any

from secateur.settings import CRITERIA, RULES, SEARCHES, Settings

TABLE_OUT = "a .csv, .tsv, .parquet or .xlsx file (default: CSV on stdout)"
PICTURE_OUT = "a .png, .svg or .pdf file"
LIST: dict[str, Any] = {"action": "append", "default": []}
COLUMNS: dict[str, Any] = LIST | {"metavar": "COLUMN"}


def add_data(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="CSV, TSV, Parquet or xlsx; - for stdin")
    add_file_flags(parser)


def add_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file that `fit --out` wrote")


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON, and nothing else")


def add_file_flags(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the file, where it does not speak for itself").add_argument
    add("--separator", type=_separator, metavar="CHAR", help="between cells; or 'tab' or 'space'")
    add("--encoding", type=_encoding, metavar="NAME", help="such as cp1251 or shift_jis")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first with the columns)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="for dates such as 01/02/24")
    add(
        "--blank",
        action="append",
        metavar="[COLUMN=]CODE",
        help="a code that means blank, such as -999; among levels, in place of NA and such",
    )
    add("--header", action=BooleanOptionalAction, help="without one, columns are x0, x1, ...")
    add("--names", metavar="A,B,C", help="for the columns of a file that has no header")
    add("--keep-case", action="store_true", help="keep levels such as 'a' and 'A' apart")


def add_row_flags(add: Callable[..., Any]) -> None:
    add(
        "--event",
        metavar="COLUMN[=VALUE]",
        help="for survival: 1 if the event happened and 0 if censored, or as in status=Dead",
    )
    add(
        "--exposure",
        metavar="COLUMN",
        help="for rates: the time or size that the target counts over",
    )
    add("--weight", metavar="COLUMN", help="scales each row's loss")
    add("--counts", metavar="COLUMN", help="how many rows each row stands for")


def given_for_fitting(arguments: Namespace, *others: str) -> str | None:
    """A flag that was given, and that bears only on how a tree is fitted."""
    names = [*Settings._fields, "cost", "prior", "task", "time_order", "exclude", "categorical"]
    names += ["numeric", "ordered", "increasing", "decreasing", *others]
    values = {name: getattr(arguments, name, None) for name in names if name != "n_jobs"}
    given = (name for name, x in values.items() if not (x is None or x is False or x == []))
    return next((f"--{name.replace('_', '-')}" for name in given), None)


def add_training_flags(parser: ArgumentParser, needs_target: bool = True) -> None:
    """The data, the part that each column plays, and the estimator's parameters."""
    add = parser.add_argument_group(
        "columns (repeat a flag, or separate names by commas)"
    ).add_argument
    add(
        "--target",
        required=needs_target,
        metavar="COLUMN",
        help="what to predict; for survival, the time",
    )
    add(
        "--task",
        choices=("classification", "regression", "survival"),
        help="default: by the target",
    )
    add_row_flags(add)
    add("--group", metavar="COLUMN", help="rows of one group share a fold")
    add("--time-order", metavar="COLUMN", help="folds test later rows than they train on")
    add("--exclude", **COLUMNS, help="leave out")
    add("--categorical", **COLUMNS, help="read as levels, whatever they look like")
    add("--numeric", **COLUMNS, help="read as numbers, even 007")
    add("--ordered", **LIST, metavar="COLUMN=A,B,C", help="read as levels in this order")
    add("--increasing", **COLUMNS, help="the prediction may only rise with it")
    add("--decreasing", **COLUMNS, help="the prediction may only fall with it")

    # These have no default here, so that the estimator's own applies.
    add = parser.add_argument_group("the loss", argument_default=SUPPRESS).add_argument
    add("--criterion", choices=CRITERIA, metavar="NAME", help=", ".join(CRITERIA))
    add("--quantile", type=float, metavar="Q", help="predict this quantile")
    add("--power", type=float, metavar="P", help="for tweedie: between 1 and 2 (default 1.5)")
    add("--shrink", type=float, metavar="K", help="the prior on rates (default 1; 0 is none)")
    add("--risk", choices=("auto", "impurity", "error"), help="what pruning trades against size")
    add("--cost", **LIST, metavar="TRUE:PREDICTED=COST", help="other mistakes cost 1")
    add("--prior", **LIST, metavar="LABEL=SHARE", help="one for each class")

    add = parser.add_argument_group("the size of the tree", argument_default=SUPPRESS).add_argument
    add("--alpha", type=_alpha, help="cv (default), a price per leaf, or none for the grown tree")
    add("--cv", "--folds", type=int, metavar="K", help="folds (default 10)")
    add("--repeats", type=int, default=1, metavar="N", help="of the cross-validation")
    add("--rule", choices=RULES, help="how the curve chooses (default paired)")
    add("--max-leaves", type=int, metavar="N")
    add("--max-depth", type=int, metavar="N")
    add("--min-samples-split", type=_size, metavar="N", help="rows, or a share of them")
    add(
        "--min-samples-leaf",
        type=_leaf_size,
        metavar="N",
        help="the same, or auto (default): 5 rows, fewer in a tiny table",
    )
    add("--min-impurity-decrease", type=float, metavar="X")

    add = parser.add_argument_group("growth", argument_default=SUPPRESS).add_argument
    add("--missing", choices=("learn", "surrogate"), help="how blanks are routed (default learn)")
    add(
        "--no-level-guard", dest="level_guard", action="store_false", help="textbook CART on levels"
    )
    add("--search", choices=SEARCHES, help="guided is more accurate, and slower (default greedy)")
    add("--max-bins", type=int, metavar="N", help="for a folder of Parquet files (default 255)")
    add("--runner-ups", type=int, metavar="N", help="keep each node's next-best splits")
    add(
        "--random-state",
        "--seed",
        type=int,
        metavar="N",
        help="seeds the folds and a guided search (default 0)",
    )
    add("--n-jobs", type=int, metavar="N", help="threads (default: one per core)")

    add = parser.add_argument_group("steering", argument_default=SUPPRESS).add_argument
    add("--start", metavar="FILE", help="your own top splits, as JSON like that of `show --splits`")
    add("--no-grow", dest="grow", action="store_false", help="only the splits of --start")
    add(
        "--round-cuts",
        action="append",
        metavar="COLUMN=STEP",
        help="such as Income=10 or Opened=month; or a number of digits for all",
    )
    add(
        "--min-events",
        type=int,
        metavar="N",
        help="in a leaf: cases of the rarest class, claims or deaths",
    )
    add_data(parser)


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(separator.encode()) != 1 or separator in '"\r\n':
        raise ArgumentTypeError("give one plain character, or 'tab'")
    return separator


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ArgumentTypeError(f"{name!r} is no known encoding") from None
    return codecs.lookup(name).name


def _alpha(text: str) -> float | str | None:
    try:
        return {"cv": "cv", "none": None}[text.lower()] if text.isalpha() else float(text)
    except (KeyError, ValueError):
        raise ArgumentTypeError("give cv, none or a number") from None


def _size(text: str) -> float:
    try:
        return int(text) if text.isdigit() else float(text)
    except ValueError:
        raise ArgumentTypeError("give a number of rows, or a share such as 0.05") from None


def _leaf_size(text: str) -> float | str:
    return text if text == "auto" else _size(text)
