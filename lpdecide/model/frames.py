"""Tell apart the arrays, series, dicts and frames that users give, and take columns from them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.columns.names import (
    is_integer,
    is_statistic,
    named_after,
    standard_columns,
    words_of,
)
from lpdecide.util.arrays import Array
from lpdecide.util.text import match_name, match_names, quoted, suggestion


def column_titles(table: Any) -> list[Any] | None:
    """The column names of a dict or frame; None for an array."""
    if isinstance(table, Mapping):
        return list(table)
    is_frame = hasattr(table, "columns") and getattr(table, "ndim", 2) == 2
    return list(table.columns) if is_frame else None


def collected(table: Any) -> Any:
    """The rows of a polars LazyFrame; any other table as it is."""
    return table.collect() if type(table).__name__ == "LazyFrame" else table


def as_table(scores: Any, classes: Sequence[Hashable], known: Sequence[Any] = ()) -> Any:
    """A series that is named for a class as a table of that column; other scores as they are.

    ``known`` are the columns that the user or a rule says hold scores.
    """
    scores = collected(scores)
    if column_titles(scores) is not None or not hasattr(scores, "name"):
        return scores
    if _is_row(scores, classes):
        return {title: [value] for title, value in scores.items()}
    name = scores.name
    is_named = isinstance(name, str) and (name in known or _names_a_class(name, classes))
    return {name: scores} if is_named else scores


def _names_a_class(name: str, classes: Sequence[Hashable]) -> bool:
    """Whether a series of this name could be other than the second class's probability."""
    standard = [named for named in standard_columns([name]) if not is_statistic(named)]
    if not classes:
        return standard not in ([], ["0"], ["1"])
    if standard or any(affixes.fits_a_score for affixes in named_after([name], classes)):
        return True
    words = words_of(name)
    named = [
        at for at, c in enumerate(classes) if not is_integer(c) and set(words_of(c)) <= set(words)
    ]
    is_negated = bool(named) and not {"not", "non", "no"}.isdisjoint(words)
    return named == [0] or is_negated


def _is_row(series: Any, classes: Sequence[Hashable]) -> bool:
    """Whether a pandas series is one row of a frame of scores, rather than one column."""
    if not hasattr(series, "iloc") or not classes or len(series) > 1_000 + len(classes):
        return False
    named = standard_columns(list(series.index))
    return any(at is not None for at in match_names(named, classes))


def floats(values: Any, what: str) -> Array:
    """Numbers as an array. Single precision is kept, since a copy would triple the memory."""
    try:
        array = np.asarray(values)
        return array if array.dtype in (np.float32, np.float64) else array.astype(float)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{what}: every entry must be a number ({error})") from None


def named_column(table: Any, column: Any, what: str) -> Any:
    """The column itself, or the one of that name."""
    if not isinstance(column, str):
        return column
    titles = column_titles(table) or []
    if column in titles:
        return table[column]
    if (index := match_name(column, titles)) is None:
        raise InputError(
            f"{what}: no column {quoted(column)} was given; {suggestion(column, titles)}"
        )
    return table[titles[index]]
