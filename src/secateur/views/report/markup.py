"""HTML in which users' text can only be text: whatever is not marked as markup is escaped."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import Any

from secateur.views.tables import Section


class Markup(str):
    pass


def joined(parts: Iterable[Any]) -> Markup:
    return Markup("".join(x if isinstance(x, Markup) else escape(str(x), False) for x in parts))


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """`name` may end in classes, as "p.quiet" does. In attributes, _ stands for -."""
    name, *classes = name.split(".")
    attributes = {"class": " ".join(filter(None, classes)) or None} | attributes
    written = "".join(
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    end = "" if name == "input" else f"{joined(children)}</{name}>"
    return Markup(f"<{name}{written}>{end}")


def note(text: str) -> Markup:
    return tag("p.quiet", text) if text else Markup()


def table(rows: Iterable[Iterable[Any]], kind: str = "figures", **attributes: Any) -> Markup:
    headings, *body = rows
    head = tag("thead", tag("tr", *(tag("th", cell) for cell in headings)))
    cells = (tag("tr", *(tag("td", cell) for cell in row)) for row in body)
    return tag("div.scroll", tag(f"table.{kind}", head, tag("tbody", *cells), **attributes))


def section_html(section: Section, kind: str = "figures") -> Markup:
    block = "div.block" if len(section.rows) <= 20 else "div"
    return tag(block, tag("h3", section.title), note(section.note), table(section.rows, kind))
