"""Frames and HTML for notebooks."""

from __future__ import annotations

import html
import importlib.util
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from lpdecide.util.text import figure, printable

Columns = Mapping[Any, Sequence[Any]]

_MOST_ROWS = 20
_MOST_COLUMNS = 12


def frame(columns: Columns) -> Any:
    """A pandas frame indexed by the first column; without pandas, a polars frame."""
    if importlib.util.find_spec("pandas") is None:
        import polars

        return polars.DataFrame({str(name): list(v) for name, v in columns.items()}, strict=False)
    import pandas

    return pandas.DataFrame(dict(columns)).set_index(next(iter(columns)))


def titled(title: str, index: Sequence[Any], names: Sequence[Any], columns: Any) -> Columns:
    """Named columns after an index column, whose title gives way to a name that is the same."""
    while title in names:
        title += "_"
    return {title: index, **dict(zip(names, columns, strict=True))}


def html_text(lines: Sequence[str]) -> str:
    return "<pre>" + html.escape("\n".join(lines)) + "</pre>"


def html_table(title: str, columns: Columns) -> str:
    """The top left corner of a table, escaped."""

    def cell(tag: str, value: Any) -> str:
        text = figure(value) if isinstance(value, float) else printable(value)
        return f"<{tag}>{html.escape(text)}</{tag}>"

    names = list(columns)[:_MOST_COLUMNS]
    rows = islice(zip(*(columns[name] for name in names), strict=True), _MOST_ROWS)
    body = "".join("<tr>" + "".join(cell("td", value) for value in row) + "</tr>" for row in rows)
    if len(columns) > _MOST_COLUMNS or len(columns[names[0]]) > _MOST_ROWS:
        title += " (to_frame() has the whole table)"
    head = "".join(cell("th", name) for name in names)
    return f"<table>{cell('caption', title)}<tr>{head}</tr>{body}</table>"
