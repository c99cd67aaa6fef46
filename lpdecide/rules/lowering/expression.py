"""The expression tree that a rule lowers to. It belongs to no target language.

A value may be *unknown*: a cell that holds none of the expected names, or a choice with no branch
for the row. Arithmetic on an unknown value is unknown, and a test on one does not hold, though
an "or" holds if any of its tests does. The rule cannot decide a row whose action is unknown.

The functions here build nodes, and accept plain numbers wherever an expression will do.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from lpdecide.util.tables import MAX_MAGNITUDE

Operator = Literal[
    "+",  # Of any number of operands, added from left to right.
    "-",
    "*",
    "/",
    "min",
    "max",
    "abs",
    "exp",
    "log",
    "round",
    "float",  # The operand as a double, in a target that has other kinds of number.
    "nonzero",  # The operand, or unknown if it is 0.
    "<",
    "<=",
    "==",
    ">=",
    ">",
    "between",  # Whether the first operand lies from the second to the third.
    "known",
    "and",
    "or",
]


class Expression:
    """A node of the tree. Nodes with the same contents are equal."""


@dataclass(frozen=True)
class Constant(Expression):
    """A number. If it is ``exact``, the target must reproduce its last bit."""

    value: float
    exact: bool = False


@dataclass(frozen=True)
class ActionAt(Expression):
    """The rule's action at this position."""

    position: int


@dataclass(frozen=True)
class Variable(Expression):
    """The value of the definition at this position."""

    position: int


@dataclass(frozen=True)
class Draw(Expression):
    """The row's uniform random number."""


@dataclass(frozen=True)
class NumberIn(Expression):
    """The number in a column. It has a meaning only where `IsNumber` holds."""

    column: str


@dataclass(frozen=True)
class IsNumber(Expression):
    """Whether a column holds a number from ``low`` to ``high``."""

    column: str
    low: float = -MAX_MAGNITUDE
    high: float = MAX_MAGNITUDE


@dataclass(frozen=True)
class IsAbsent(Expression):
    """Whether a column is empty, is NaN, or has text that stands for no number."""

    column: str


@dataclass(frozen=True)
class PositionIn(Expression):
    """Which of the ``values`` a column holds, as `util.text.match_names` finds it.

    It is unknown for an empty cell. Any other value is unknown too, or with ``others`` comes last.
    """

    column: str
    values: tuple[Hashable, ...]
    others: bool = False


@dataclass(frozen=True)
class Operation(Expression):
    operator: Operator
    operands: tuple[Expression, ...]


@dataclass(frozen=True)
class Conditional(Expression):
    """The value of the first branch whose test holds. No other branch's value is worked out."""

    branches: tuple[tuple[Expression, Expression], ...]
    otherwise: Expression | None = None


@dataclass(frozen=True)
class Switch(Expression):
    """The choice whose key, a position, equals ``index``."""

    index: Expression
    choices: tuple[tuple[int, Expression], ...]
    otherwise: Expression | None = None


# A number that is known already stays a float while a tree is built, so that it can be folded in.
Value = Expression | float


def node(value: Value) -> Expression:
    return value if isinstance(value, Expression) else Constant(float(value))


def exact(value: Value) -> Expression:
    return value if isinstance(value, Expression) else Constant(float(value), exact=True)


def as_float(value: Value) -> Expression:
    """An exact constant that takes part in floating-point arithmetic, and never in decimal."""
    return value if isinstance(value, Expression) else op("float", exact(value))


def are_numbers(values: Iterable[Value]) -> bool:
    return not any(isinstance(value, Expression) for value in values)


def op(operator: Operator, *operands: Value) -> Expression:
    return Operation(operator, tuple(map(node, operands)))


def added(parts: Iterable[Value]) -> Expression:
    """From left to right, as NumPy adds a few numbers. Zeros are left out."""
    kept = [part for part in parts if isinstance(part, Expression) or part]
    return _of_several("+", kept or [0])


def least(*values: Value) -> Expression:
    return _of_several("min", values)


def greatest(*values: Value) -> Expression:
    return _of_several("max", values)


def _of_several(operator: Operator, operands: Sequence[Value]) -> Expression:
    return op(operator, *operands) if len(operands) > 1 else node(operands[0])


def times(factor: float, value: Value) -> Value:
    if not isinstance(value, Expression):
        return factor * value
    if factor == 0:
        return 0.0
    return value if factor == 1 else op("*", factor, value)


def linear(factors: Iterable[float], values: Iterable[Value]) -> Expression:
    return added(times(factor, value) for factor, value in zip(factors, values, strict=True))


def when(
    branches: Iterable[tuple[Expression, Value]], otherwise: Value | None = None
) -> Expression:
    listed = tuple((test, node(value)) for test, value in branches)
    default = None if otherwise is None else node(otherwise)
    return default if default is not None and not listed else Conditional(listed, default)


def indicator(test: Expression) -> Expression:
    """1 where the test holds, and otherwise 0."""
    return when([(test, 1)], 0)


def picked(index: Expression | None, choices: Sequence[Value]) -> Value:
    """The choice at that position. Choices that are all alike need no index."""
    if index is None or all(choice == choices[0] for choice in choices):
        return choices[0]
    return Switch(index, tuple(enumerate(map(node, choices))))
