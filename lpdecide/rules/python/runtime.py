"""What generated source calls to read a record. An exported file gets a copy of what it needs.

So these functions use the standard library alone. NaN stands for a value that is unknown.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import nan
from typing import Any

from lpdecide.util.text import NO_NUMBER, fold, tidy, value_of


def number(record: Mapping[str, Any], column: str) -> float:
    """NaN for an empty cell."""
    try:
        return float(record[column])
    except KeyError:
        raise ValueError(f"the record has no {column!r}") from None
    except (OverflowError, TypeError, ValueError):
        if str(record[column]).strip().lower() in NO_NUMBER:
            return nan
        raise ValueError(f"{column!r}: {record[column]!r} is not a number") from None


def among(name: str, known: Sequence[str]) -> int | None:
    """By its text; failing that without outer spaces, in any case, and as a number or time."""
    for key in (str, tidy, fold, value_of):
        if found := [at for at, other in enumerate(known) if key(other) == key(name)]:
            return found[0] if len(found) == 1 else None
    return None


def finder(column: str, known: Sequence[str], other: float, match: Callable[..., Any]) -> Any:
    """Gives a record the position of its value, ``other`` for any other, or NaN for none."""

    @lru_cache(maxsize=4096)
    def of_text(text: str) -> float:
        found = match(text, known)
        return (other if text.strip() else nan) if found is None else found

    def position(record: Mapping[str, Any]) -> float:
        if column not in record:
            raise ValueError(f"the record has no {column!r}")
        value = record[column]
        if isinstance(value, str) or str(value) not in ("None", "nan", "NaN", "<NA>", "NaT"):
            return of_text(str(value))
        return nan

    return position
