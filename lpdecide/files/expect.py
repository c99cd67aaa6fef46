"""Compare a result with the ``expect`` of its case file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from lpdecide.errors import InputError
from lpdecide.util.text import parse_number, printable, quoted, suggestion

_TOLERANCE = 1e-7


def mismatches(expect: Mapping[str, Any], fields: Mapping[str, Any]) -> list[str]:
    """A line for each expected figure that the JSON ``fields`` miss."""
    wanted = dict(expect)
    stated = wanted.pop("tolerance", None)
    tolerance = _TOLERANCE if stated is None else parse_number(stated, "expect.tolerance")
    return list(_compare(wanted, fields, "expect", tolerance, stated is None))


def _compare(wanted: Any, found: Any, path: str, tolerance: float, default: bool) -> Iterator[str]:
    if isinstance(wanted, dict) and isinstance(found, dict):
        named = {str(key): value for key, value in found.items()}
        for key, value in wanted.items():
            where = f"{path}.{printable(key)}"
            if key in named:
                yield from _compare(value, named[key], where, tolerance, default)
            else:
                yield f"{where}: the result has no such field; {suggestion(key, named)}"
    elif isinstance(wanted, list) and isinstance(found, list | tuple):
        if len(wanted) > len(found) or (len(wanted) < len(found) and not _of_dicts(wanted)):
            yield f"{path}: expected {len(wanted)} entries, got {len(found)}"
        for index, pair in enumerate(zip(wanted, found, strict=False)):
            yield from _compare(*pair, f"{path}[{index}]", tolerance, default)
    elif isinstance(found, int | float) and not isinstance(found, bool):
        try:
            number = parse_number(wanted, path)
        except InputError:
            yield f"{path}: expected {quoted(wanted)}, got {found:.10g}"
            return
        if default and path == "expect.value":
            tolerance = tolerance * abs(number) or 1e-12
        if not abs(found - number) <= tolerance:
            yield f"{path}: expected {number:.10g}, got {found:.10g}"
    elif _as_text(wanted) != _as_text(found):
        yield f"{path}: expected {quoted(wanted)}, got {quoted(_as_text(found))}"


def _of_dicts(items: list[Any]) -> bool:
    return bool(items) and isinstance(items[0], dict)


def _as_text(value: Any) -> str:
    return (
        "null"
        if value in (None, "~")
        else str(value).lower()
        if value in (True, False)
        else str(value)
    )
