"""Small pieces of SQL as syntax trees. A name only ever becomes an identifier or a string."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from sqlglot import exp

from lpdecide.errors import InputError
from lpdecide.util.text import quoted

Sql = exp.Expr
Value = Sql | float

ROW = "t"
# SQLite limits the depth of an expression, and the arguments of a function.
_MOST_OPERANDS = 100
_PLAIN_DIGITS = 9


def number(value: Value) -> Sql:
    if isinstance(value, Sql):
        return value
    digits = repr(abs(float(value))).removesuffix(".0")
    # DuckDB reads a number with no exponent as a decimal, and makes a long one a float inexactly.
    is_plain = "e" in digits or len(digits) <= _PLAIN_DIGITS
    literal = exp.Literal(this=digits if is_plain else f"{digits}e0", is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def as_double(value: Value) -> Sql:
    return exp.Cast(this=number(value), to=exp.DataType.build("double"))


def text(value: str) -> Sql:
    return exp.Literal.string(_without_nul(value))


def identifier(name: str) -> exp.Identifier:
    return exp.Identifier(this=_without_nul(name), quoted=True)


def _without_nul(name: str) -> str:
    if "\0" in name:
        raise InputError(f"SQL cannot hold the name {quoted(name)}, which has a NUL character")
    return name


def column(name: str) -> Sql:
    """With its table, since SQLite takes an unknown column without one for a string."""
    return exp.Column(this=identifier(name), table=exp.to_identifier(ROW))


def _wrapped(value: Value) -> Sql:
    return exp.Paren(this=value) if isinstance(value, exp.Binary) else number(value)


def binary(kind: type[exp.Binary], left: Value, right: Value) -> Sql:
    if issubclass(kind, exp.Predicate):
        return kind(this=number(left), expression=number(right))
    typed = {"typed": True} if kind is exp.Div else {}
    return kind(this=_wrapped(left), expression=_wrapped(right), **typed)


def _in_chunks(join: Callable[[Sequence[Sql]], Sql], parts: Sequence[Sql]) -> Sql:
    while len(parts) > _MOST_OPERANDS:
        starts = range(0, len(parts), _MOST_OPERANDS)
        parts = [exp.Paren(this=join(parts[at : at + _MOST_OPERANDS])) for at in starts]
    return join(parts)


def _chained(kind: type[exp.Binary], parts: Sequence[Sql]) -> Sql:
    return _in_chunks(lambda run: reduce(lambda a, b: kind(this=a, expression=b), run), parts)


def added(first: Sql, *rest: Sql) -> Sql:
    """From left to right. A later operand that is a sum or difference keeps its own order."""
    later = (exp.Paren(this=part) if isinstance(part, exp.Add | exp.Sub) else part for part in rest)
    return _chained(exp.Add, [first, *later])


def every(conditions: Sequence[Sql]) -> Sql:
    return _chained(
        exp.And, [exp.Paren(this=c) if isinstance(c, exp.Or) else c for c in conditions]
    )


def some(conditions: Sequence[Sql]) -> Sql:
    return _chained(exp.Or, conditions)


def extreme(kind: type[exp.Func], *values: Sql) -> Sql:
    """LEAST or GREATEST."""

    def join(run: Sequence[Sql]) -> Sql:
        return (
            kind(this=run[0], expressions=list(run[1:]), ignore_nulls=True) if run[1:] else run[0]
        )

    return _in_chunks(join, values)


def between(value: Sql, low: Value, high: Value) -> Sql:
    """False for NaN too, which PostgreSQL and DuckDB put above every number."""
    return exp.Between(this=value, low=number(low), high=number(high))


def is_null(value: Sql) -> Sql:
    return exp.Is(this=value, expression=exp.Null())


def case(
    branches: Iterable[tuple[Sql, Value]], otherwise: Value | None = None, of: Sql | None = None
) -> Sql:
    ifs = [exp.If(this=when, true=number(then)) for when, then in branches]
    default = None if otherwise is None else number(otherwise)
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default or exp.Null()
