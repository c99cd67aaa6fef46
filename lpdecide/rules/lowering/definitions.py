"""The values that a lowered rule works out once for each row, and then refers to."""

from __future__ import annotations

from typing import NamedTuple

from lpdecide.errors import InputError
from lpdecide.rules.lowering.expression import Constant, Expression, Value, Variable, node


class Target(NamedTuple):
    """A language to export to, and the size of the largest rule that it takes."""

    name: str
    most_terms: int
    most_definitions: int


class Definition(NamedTuple):
    """An input reads the row's columns. Any other definition reads only those before it."""

    value: Expression
    is_input: bool


class Definitions:
    """Collects them in order, and refuses a rule as soon as it outgrows the target."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.listed: list[Definition] = []
        self._inputs: dict[Expression, Variable] = {}
        self._terms = 0

    def reserve(self, terms: int) -> None:
        """Call this before building that many terms."""
        self._terms += terms
        name, most_terms, most_definitions = self.target
        if self._terms > most_terms or len(self.listed) > most_definitions:
            raise InputError(
                f"this rule is too large for {name}, where the limits are {most_terms:,} terms and "
                f"{most_definitions:,} values for each row; use apply"
            )

    def read(self, value: Expression) -> Expression:
        """A variable for a value that comes straight from the row's columns."""
        if value not in self._inputs:
            self._inputs[value] = self._added(Definition(value, is_input=True))
        return self._inputs[value]

    def define(self, value: Value) -> Expression:
        """A variable for a value that comes from other variables, unless it is as short as one."""
        value = node(value)
        if isinstance(value, Constant | Variable):
            return value
        return self._added(Definition(value, is_input=False))

    def _added(self, definition: Definition) -> Variable:
        self.reserve(0)
        self.listed.append(definition)
        return Variable(len(self.listed) - 1)
