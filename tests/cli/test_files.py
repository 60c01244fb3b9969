"""One table, saved in the many ways that people save it."""

import csv
import datetime as dt
import gzip
import io
import json
import unicodedata
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from secateur import TreeClassifier

HEADER = ["age", "income", "city", "opened", "status"]


def make_rows():
    rng = np.random.default_rng(0)
    return [
        [
            None if rng.random() < 0.1 else int(rng.integers(18, 80)),
            round(float(rng.normal(1500, 1500)), 2),
            ["Zürich", "None", "St. John's, NL", "Málaga", None][rng.integers(5)],
            dt.date(2023, 6, 1) + dt.timedelta(int(rng.integers(500))),
            ["good", "bad"][rng.integers(2)],
        ]
        for _ in range(150)
    ]


ROWS = make_rows()


def written(number=str, date=str, blank="", text=lambda row, cell: cell, header=HEADER, **dialect):
    def cell(row, value):
        if value is None:
            return blank
        if isinstance(value, str):
            return text(row, value)
        return {float: number, dt.date: date, int: str}[type(value)](value)

    file = io.StringIO()
    rows = [[cell(place, value) for value in row] for place, row in enumerate(ROWS)]
    csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows([header, *rows])
    return file.getvalue()


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def dated(form):
    return written(date=lambda day: day.strftime(form))


CLEAN = written()
FORMS = {
    "semicolons": written(european, delimiter=";"),
    "decimal commas in quotes": written(european),
    "tabs": written(delimiter="\t"),
    "pipes": written(delimiter="|"),
    "all quoted": written(quoting=csv.QUOTE_ALL),
    "padded quotes": written(quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "CRLF": written(lineterminator="\r\n"),
    "CR": written(lineterminator="\r"),
    "trailing separators": written(lineterminator=",\n"),
    "trailing separators on some rows": CLEAN.replace("good\n", "good,,\n"),
    "no last newline": CLEAN.rstrip(),
    "thousands": written(lambda x: f"{x:,.2f}"),
    "spaced thousands": written(lambda x: european(x).replace(".", "\u202f"), delimiter=";"),
    "accounting": written(lambda x: f"(${-x:,.2f})" if x < 0 else f" ${x:,.2f} "),
    "exponents": written(lambda x: f"{x:.8E}"),
    "true minus": written(lambda x: str(x).replace("-", "\u2212")),
    **{f"blank as {blank}": written(blank=blank) for blank in ("NA", "#N/A", "null", "?", " ")},
    **{
        form: dated(form)
        for form in ("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y")
    },
    "midnight": dated("%Y-%m-%d 00:00:00"),
    "midnight, US": dated("%m/%d/%Y 12:00 AM"),
    "case and padding": written(text=lambda row, cell: cell if row % 9 else f" {cell.upper()}\xa0"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "padded header": written(header=[f" {name} " for name in HEADER]),
    "title": f'"Loans, 2024"\nExported,today\n\n,,,,\n{CLEAN}',
    "separator line": "sep=;\n" + written(delimiter=";"),
    "empty rows": CLEAN.replace("bad\n", "bad\n\n,,,,\n  \n"),
    "total row": CLEAN + "Total,12345.6,,,\n",
    "German": written(european, lambda day: f"{day:%d.%m.%Y}", delimiter=";"),
    "American": written(lambda x: f"{x:,.2f}", lambda day: f"{day:%m/%d/%Y}", blank="N/A"),
    "target's name in another case": written(header=[*HEADER[:-1], " Status"]),
    "title and empty rows": "Loans,,,,\n,,,,\n"
    + CLEAN.replace("status\n", "status\n\n")
    + ",,,,\n",
    "index": "".join(f"{n or ''},{line}" for n, line in enumerate(CLEAN.splitlines(True))),
}
BYTES = {name: text.encode() for name, text in FORMS.items()}
BYTES |= {name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")}
BYTES["byte order mark and CRLF"] = FORMS["CRLF"].encode("utf-8-sig")
BYTES["UTF-16 with tabs"] = written(delimiter="\t", lineterminator="\r\n").encode("utf-16")
BYTES["gzip"] = gzip.compress(CLEAN.encode())


@pytest.fixture(scope="module")
def expected():
    table = pl.DataFrame(ROWS, HEADER, orient="row")
    tree = TreeClassifier(alpha=0).fit(table.drop("status"), table["status"])
    return [rule.text for rule in tree.to_rules()], tree.predict(table).tolist()


def rules_of(secateur, name, flags=""):
    result = json.loads(secateur(f"fit {name} --target status --alpha 0 --json {flags}").out)
    return [rule["text"] for rule in result["rules"]]


@pytest.mark.parametrize("form", BYTES)
def test_every_form_gives_the_clean_tree_and_predictions(secateur, expected, form):
    Path("table").write_bytes(BYTES[form])
    assert rules_of(secateur, "table", "--out tree.json") == expected[0]
    if form != "total row":
        assert secateur("predict tree.json table").out.split()[1:] == expected[1]


@pytest.mark.parametrize("as_text", [False, True])
def test_a_workbook_with_a_cover_sheet_a_margin_and_a_title(secateur, expected, as_text):
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Cover").write(0, 0, "Loan book")
        sheet = book.add_worksheet("Loans")
        sheet.write(1, 1, "All loans")
        for place, row in enumerate([HEADER, *ROWS], 3):
            cells = [str(cell or "") if as_text and place % 2 else cell for cell in row]
            sheet.write_row(place, 1, cells)
    assert rules_of(secateur, "book.xlsx") == expected[0]
    secateur("fit book.xlsx --target status --numeric opened", fails="row 5, column 'opened'")
    secateur("fit book.xlsx --target status --sheet Lons", fails="Did you mean 'Loans'")


def test_a_plain_workbook(secateur, expected):
    pl.DataFrame(ROWS, HEADER, orient="row").write_excel("book.xlsx")
    assert rules_of(secateur, "book.xlsx") == expected[0]


def test_cells_merged_down_a_column_all_have_its_value(secateur):
    with xlsxwriter.Workbook("book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 1, list("yaab"))
        sheet.write_column(0, 0, ["x", None, None, "south"])
        sheet.merge_range(1, 0, 2, 0, "north")
    assert "x is north* → a (0% b, 0 of 2" in secateur("fit book.xlsx --target y --alpha 0").out


def test_parquet(secateur, expected):
    pl.DataFrame(ROWS, HEADER, orient="row").write_parquet("table.parquet")
    assert rules_of(secateur, "table.parquet", "--out tree.json") == expected[0]
    assert secateur("predict tree.json table.parquet").out.split()[1:] == expected[1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x,y\n1,a\n\n2,b\n1o,a\n", "line 5, column 'x': '1o' is not a number"),
        ("x,y\n2024-01-05,a\n2024-02-30,b\n2024-03-01,a\n", "line 3, column 'x': '2024-02-30'"),
        ("x,y\n13/01/2024,a\n01/13/2024,b\n14/01/2024,b\n", "line 3, column 'x'"),
        ("x,y\n01/02/24,a\n03/04/24,b\n", "--date-order dmy or --date-order mdy"),
        ("x;y\n1.234;a\n2.345;b\n", "--decimal"),
        ("x,y\n1,a\ninf,b\n2,b\n", "line 3, column 'x': 'inf'"),
        ("x,y\n1,EU\n2,NA\n", "only one class once 'NA' is read as blank"),
        ("x,z,y\n1,2,a\n#1001,2\n", "line 3: the row has 2 cells"),
        ("x,y\n$1,a\n€2,b\n", "another currency"),
        ("x,z,y\n1,2,a\n1,2\n", "line 3: the row has 2 cells"),
        ("x,y\n1,a\n1,b\n1,2,b\n", "line 4: the row has 3 cells"),
        ('x,y\n1,a\n2,"b\n3,a\n4,b\n', "line 3: a quote is opened and not closed"),
        ('x,y\n1,a\n2,"b\n', "line 3: a quote is opened and not closed"),
        ("x,x,y\n1,2,a\n", "more than one column named 'x'"),
        ("x,yy\n1,a\n", "no column 'y'. Did you mean 'yy'?"),
        ("x,y\n", "no rows"),
        ("x,y\n1,\n", "no rows with a value for 'y'"),
        ("", "is empty"),
        ("\0\0\x1c", "is empty"),
        (gzip.compress(b"x,y\n" + b"1,a\n" * 999, mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04 not really", "no workbook"),
        (b"PAR1 not really", "damaged"),
        (("x,y\n" + "1,Привет мир\n2,До свидания\n" * 30).encode("cp1251"), "--encoding"),
    ],
)
def test_refusals_name_the_place_and_the_cause(secateur, content, message):
    Path("table").write_bytes(content.encode() if isinstance(content, str) else content)
    secateur("fit table --target y", fails=message)


@pytest.mark.parametrize(
    ("content", "flags", "condition"),
    [
        ("x,y\n01/02/24,a\n01/04/24,b\n", "--date-order mdy", "x <= 2024-01-03"),
        ("x,z,y\n01/02/24,01/31/24,a\n01/04/24,01/31/24,b\n", "", "x <= 2024-01-03"),
        ("x;y\n1.000;a\n2.000;b\n", "--decimal ,", "x <= 1500"),
        ("x;z;y\n1.000;0,5;a\n2.000;0,5;b\n", "", "x <= 1500"),
        ("x,y\n1.000,a\n2.000,b\n", "", "x <= 1*"),
        ('x,y\n"1,000",a\n"2,000",b\n', "", "x <= 1500"),
        ("x,y\n10%,a\n20 %,b\n", "", "x <= 0.15"),
        ("x,y\n\uff11,a\n2,b\n", "", "x <= 1*"),
        ("x,y\nup,a\nup,a\nUp.,a\n\uff55p\0,a\nv,b\n", "", "x is up*"),
        ("x,y\n1,+\n2,-\n", "", "→ - ("),
        ("x,y\nNA,a\nEU,b\n", "", "In 'x', 'NA' is read as blank"),
        ("x,y\n007,a\n7,b\n", "", "x is 007"),
        ("x,y\n007,a\n9,b\n", "--numeric x", "x <= 8"),
        ("x,y\n1,a\n3+,b\n2,a\n", "--categorical x", "x in {1, 2}"),
        ("x,y\nL,b\nS,a\nm,a\n", "--ordered x=S,M,L", "x in {S, M}"),
        ("x,y\nA,a\na,b\n", "--keep-case", "x is A"),
        ("x,y\nNA,a\nEU,b\n", "--blank ''", "x is NA"),
        ("x,y\n-999,b\n1,a\n2,a\n", "--blank -999", "x is blank"),
        ('x,y\n"two\nlines",a\nb,b\n', "", "x is two lines"),
        (
            "x,y\n2024-01-01T12:00+02:00,a\n2024-01-01T12:00Z,b\n",
            "",
            "x <= 2024-01-01 11:00:00 UTC",
        ),
    ],
)
def test_what_the_file_or_a_flag_settles(secateur, content, flags, condition):
    Path("table").write_text(content)
    assert condition in secateur(f"fit table --target y --alpha 0 {flags}").out


def test_an_irregular_line_late_in_a_large_file_loses_and_repeats_no_row(secateur):
    lines = [f"{row},{'padding' * 9},{'ab'[row >= 100_000]}\n" for row in range(150_000)]
    lines[120_000] += "   \n"
    Path("table").write_text("x,z,y\n" + "".join(lines))
    assert "x > 99999 → b (100% b, 50,000 of 50,000 rows)" in secateur("fit table --target y").out


@pytest.mark.parametrize(
    ("line", "cells", "message"),
    [
        (41, "30,1200.5,Málaga", "line 41: the row has 3"),
        (79, "30,12o0,Málaga,2024-01-26,good", "line 79, column 'income': '12o0"),
    ],
)
def test_one_faulty_line_among_many_is_named(secateur, line, cells, message):
    lines = CLEAN.splitlines()
    lines[line - 1] = cells
    Path("table").write_text("\n".join(lines), "utf-8")
    secateur("fit table --target status", fails=message)


@pytest.mark.parametrize("seed", range(4))
def test_any_garbled_file_is_read_or_refused_in_one_line(secateur, seed, capsys):
    from secateur.cli.main import main

    rng, pieces = (
        np.random.default_rng(seed),
        [*(bytes([b]) for b in b',;"\n\r\t\0\xff.-/e9 '), b""],
    )
    for _ in range(40):
        content = [
            bytes([byte])
            for byte in [*BYTES.values()][rng.integers(len(BYTES))][: rng.integers(900)]
        ]
        for place in rng.integers(len(content), size=rng.integers(6)) if content else ():
            content[place] = pieces[rng.integers(len(pieces))]
        Path("table").write_bytes(b"".join(content))
        code, err = main(["fit", "table", "--target", "status"]), capsys.readouterr().err
        assert code == 0 or ("table" in err and len(err.splitlines()) == 1)


def test_a_quoted_cell_full_of_backslashes_does_not_hang_the_search_for_a_header(secateur):
    Path("table").write_text("path,y\n" + ('"' + "a\\" * 200 + 'z",1\n') * 3)
    secateur("fit table --target mistyped", fails="mistyped")
