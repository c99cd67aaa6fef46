"""Read a quantity: a number for each class and action, whose cells may name columns.

A cell is a sum of terms such as ``5 + 2 * pages - amount / 100``. It is parsed, never evaluated.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lpdecide.errors import InputError
from lpdecide.model.features import Factor, Quantity
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import MAX_MAGNITUDE, Names, aligned, by_class, matrix
from lpdecide.util.text import match_name, parse_number, quoted, suggestion

MAX_CELL_LENGTH = 2_000
MAX_NUMBERS = 20_000_000

_OPERAND = re.compile(
    r"""\s*+(?:(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*+%?)(?=\s*+(?:[-+*/]|$))"""
    r"""|(?P<mark>["'`])(?P<quoted>.+?)(?P=mark)|(?P<name>[^-+*/()"'`\s][^-+*/()]*+))\s*+"""
)
_SIGNS = re.compile(r"[-+\s]*+")


class CellParser:
    """Parses cells against the ``columns`` of some rows. Without any, a cell is a number."""

    def __init__(self, columns: Sequence[str] | None) -> None:
        self.columns = columns
        self._exact = set(columns or ())

    def terms(self, cell: Any, place: str) -> dict[Factor, float]:
        if self.columns is None or not isinstance(cell, str):
            return {(): parse_number(cell, place)}
        with suppress(InputError):
            return {(): parse_number(cell, place)}
        if len(cell) > MAX_CELL_LENGTH:
            raise InputError(f"{place}: a cell may have at most {MAX_CELL_LENGTH:,} characters")
        if (whole := self._find(cell)) is not None:
            return {(whole,): 1.0}
        text, at = cell.replace("\N{MINUS SIGN}", "-"), 0
        terms: dict[Factor, float] = defaultdict(float)
        while True:
            factor, coefficient, at = self._term(text, at, place)
            terms[factor] += coefficient
            if at == len(text):
                return terms

    def _term(self, text: str, at: int, place: str) -> tuple[Factor, float, int]:
        coefficient, operator = 1.0, "*"
        names: list[str] = []
        while operator in ("*", "/"):
            signs = _SIGNS.match(text, at)
            if not (signs and (match := _OPERAND.match(text, signs.end()))):
                break
            coefficient *= (-1) ** signs[0].count("-")
            if match["number"]:
                number = parse_number(match["number"], place)
                if operator == "/" and number == 0:
                    break
                coefficient = coefficient * number if operator == "*" else coefficient / number
            elif operator == "*":
                names.append(self._column(match["quoted"] or match["name"].strip(), text, place))
            else:
                break
            at, operator = match.end() + 1, text[match.end() : match.end() + 1]
            if operator in ("", "+", "-"):
                return tuple(sorted(names)), coefficient, match.end()
        raise InputError(
            f"{place}: {quoted(text)} is not a number, a column or a sum like 5 + 2 * pages; "
            "multiply out any brackets, and divide only by a number that is not 0"
        )

    def _find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        index = match_name(name, self.columns or ())
        return None if index is None else (self.columns or ())[index]

    def _column(self, name: str, text: str, place: str) -> str:
        if (column := self._find(name)) is not None:
            return column
        hint = "; put quotes around a name that has a hyphen" if re.search(r"\w-\w", text) else ""
        known = suggestion(name, self.columns or ())
        raise InputError(f"{place}: {quoted(name)} is not a number or a column{hint}; {known}")


def is_by_action(table: Any) -> bool:
    """Whether a table has one cell for each action, rather than a row for each class."""
    cells = table.values() if isinstance(table, Mapping) else [None, []]
    return all(isinstance(cell, str) or not np.iterable(cell) for cell in cells)


def read_quantity(
    table: Any, place: str, classes: Names, actions: Names, cells: CellParser, fill: Any = None
) -> Quantity:
    """Without ``fill`` every cell must be given, by class unless there are none."""
    parsed: list[dict[Factor, float]] = []

    def numbered(row: Any, where: str) -> Array:
        if isinstance(row, str | Mapping) or not np.iterable(row):
            raise InputError(f"{where}: give a list of numbers, not {quoted(row)}")
        first = len(parsed)
        parsed.extend(cells.terms(cell, where) for cell in row)
        return np.arange(first, len(parsed))

    if not classes and not is_by_action(table):
        raise InputError(f"{place}: values have no classes, so write {{action: cell}}")
    if is_by_action(table) and (fill is not None or not classes):
        row = aligned(table, actions, "action", place, fill)
        named = zip(row, actions, strict=True)
        parsed = [cells.terms(cell, f"{place}, action {quoted(name)}") for cell, name in named]
        index = np.tile(np.arange(len(actions)), (len(classes) or 1, 1))
    else:
        rows = by_class(table, place, classes)
        if not any(isinstance(cell, str) for row in rows.values() for cell in _cells_of(row)):
            return {(): frozen(matrix(rows, place, classes, actions, "action", fill))}
        index = matrix(rows, place, classes, actions, "action", fill, numbered).astype(np.intp)
    factors = {(): None} | {factor: None for terms in parsed for factor in terms}
    if len(factors) * index.size > MAX_NUMBERS:
        raise InputError(f"{place}: its columns times its cells are more than {MAX_NUMBERS:,}")
    values = {factor: np.zeros(len(parsed)) for factor in factors}
    for at, terms in enumerate(parsed):
        for factor, coefficient in terms.items():
            if not abs(coefficient) <= MAX_MAGNITUDE:
                raise InputError(f"{place}: numbers may be at most {MAX_MAGNITUDE:g} in size")
            values[factor][at] = coefficient
    return {factor: frozen(coefficients[index]) for factor, coefficients in values.items()}


def _cells_of(row: Any) -> Any:
    if isinstance(row, np.ndarray) and row.dtype.kind in "fiu":
        return ()
    return dict(row.items()).values() if hasattr(row, "items") else row if np.iterable(row) else ()


def added(one: Quantity, two: Quantity) -> Quantity:
    return {key: frozen(one.get(key, 0) + two.get(key, 0)) for key in {**one, **two}}


def times(quantity: Quantity, column: str | None, number: Array | float = 1.0) -> Quantity:
    """The quantity times a column, and times one number or a number for each class (K x 1)."""
    more = () if column is None else (column,)
    return {
        tuple(sorted((*factor, *more))): frozen(table * number)
        for factor, table in quantity.items()
    }
