"""An expression as Python text. Whatever a user named is written by `literal` alone."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lpdecide.rules.lowering import expression as ex

# How tightly each kind of text binds.
_CHOICE, _OR, _AND, _TEST, _SUM, _PRODUCT, _ATOM = range(7)
_BINDING = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT}
_BINDING |= dict.fromkeys(["<", "<=", "==", ">=", ">"], _TEST)
# More choices than this are halved by a test, and not tried in turn.
FEW_CHOICES = 4


class _Text(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def literal(value: Any) -> str:
    """A name or a number. What Python has no literal for, such as a date, becomes its text."""
    is_plain = value is None or type(value) in (bool, int)
    if is_plain or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return str.__repr__(str(value))


def number_text(value: float) -> str:
    value = float(value)
    return str(int(value)) if value.is_integer() and abs(value) < 1e9 else repr(value)


class ExpressionWriter:
    """Collects what the expressions need: ``reads`` for each record, and ``constants`` once.

    Both map a text to the name that holds its value. ``keys`` has a record's key for a column, if
    they differ.
    """

    def __init__(self, keys: Mapping[str, str]) -> None:
        self.keys = keys
        self.reads: dict[str, str] = {}
        self.constants: dict[str, str] = {}

    def __call__(self, expression: ex.Expression) -> str:
        return self._text(expression).text

    def operand(self, expression: ex.Expression) -> str:
        """Fit to stand beside a comparison."""
        return self._text(expression).within(_SUM)

    def _text(self, expression: ex.Expression) -> _Text:
        match expression:
            case ex.Constant(value):
                return _Text(number_text(value))
            case ex.Variable(position):
                return _Text(f"v{position + 1}")
            case ex.Draw():
                return _Text("draw")
            case ex.NumberIn(column):
                return _Text(self._number(column))
            case ex.IsNumber(column, low, high):
                return _Text(
                    f"{number_text(low)} <= {self._number(column)} <= {number_text(high)}", _TEST
                )
            case ex.IsAbsent(column):
                return _Text(f"isnan({self._number(column)})")
            case ex.PositionIn(column, values, others):
                known, other = tuple(map(str, values)), len(values) if others else "nan"
                listed = "".join(f"{literal(name)}, " for name in known)
                find = self._constant(
                    f"finder({self._key(column)}, ({listed[:-1]}), {other}, among)"
                )
                return _Text(self.read(f"{find}(record)"))
            case ex.Operation(operator, operands):
                return self._operation(operator, [*map(self._text, operands)])
            case ex.Conditional(branches, otherwise):
                pairs = [(self._text(test).within(_OR), value) for test, value in branches]
                return self._first_of(pairs, otherwise)
            case ex.Switch(index, choices, otherwise):
                return self._switch(self.operand(index), sorted(choices), otherwise)
        raise TypeError(f"no Python for {expression!r}")

    def _key(self, column: str) -> str:
        return literal(self.keys.get(column, column))

    def read(self, text: str) -> str:
        """A name for a value that is worked out once for each record."""
        return self.reads.setdefault(text, f"x{len(self.reads) + 1}")

    def _constant(self, text: str) -> str:
        return self.constants.setdefault(text, f"C{len(self.constants) + 1}")

    def _number(self, column: str) -> str:
        return self.read(f"number(record, {self._key(column)})")

    def _operation(self, operator: ex.Operator, parts: Sequence[_Text]) -> _Text:
        first, *rest = parts
        if operator in _BINDING:
            binding = _BINDING[operator]
            text = first.within(binding + (binding == _TEST))
            for part in rest:
                later = part.within(binding + 1)
                is_taken_off = operator == "+" and later.startswith("-")
                text += f" - {later[1:]}" if is_taken_off else f" {operator} {later}"
            return _Text(text, binding)
        match operator:
            case "float":
                return first
            case "nonzero":
                return _Text(f"{first.within(_AND)} or nan", _OR)
            case "known":
                return _Text(f"{first.within(_SUM)} == {first.within(_SUM)}", _TEST)
            case "between":
                return _Text(" <= ".join(parts[at].within(_SUM) for at in (1, 0, 2)), _TEST)
        return _Text(f"{operator}({', '.join(part.text for part in parts)})")

    def _first_of(
        self, branches: Sequence[tuple[str, ex.Expression]], otherwise: ex.Expression | None
    ) -> _Text:
        tried = (f"{self._text(value).within(_OR)} if {test} else " for test, value in branches)
        return _Text("".join(tried) + ("nan" if otherwise is None else self(otherwise)), _CHOICE)

    def _switch(
        self,
        index: str,
        choices: Sequence[tuple[int, ex.Expression]],
        otherwise: ex.Expression | None,
    ) -> _Text:
        if len(choices) <= FEW_CHOICES:
            return self._first_of([(f"{index} == {key}", x) for key, x in choices], otherwise)
        if all(isinstance(value, ex.Constant) for _, value in choices):
            table = ", ".join(f"{key}: {self(value)}" for key, value in choices)
            default = "nan" if otherwise is None else self(otherwise)
            return _Text(f"{self._constant('{' + table + '}')}.get({index}, {default})")
        half = len(choices) // 2
        low, high = (self._switch(index, x, otherwise) for x in (choices[:half], choices[half:]))
        return _Text(f"({low.text}) if {index} < {choices[half][0]} else {high.text}", _CHOICE)
