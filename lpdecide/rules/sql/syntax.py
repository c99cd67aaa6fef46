"""Small pieces of SQL as syntax trees. A name only ever becomes an identifier or a string."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

from sqlglot import exp

from lpdecide.errors import InputError
from lpdecide.util.text import quoted

Sql = exp.Expr
# A number that is known already stays one, so that it can be left out or worked in.
Value = Sql | float

ROW = "t"
MAX_NAMED, MAX_TERMS = 1_500, 200_000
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


def added(parts: Iterable[Value]) -> Sql:
    """From left to right, as NumPy adds a few numbers."""
    kept = [number(part) for part in parts if isinstance(part, Sql) or part]
    return _chained(exp.Add, kept or [number(0)])


def times(factor: float, value: Value) -> Value:
    if not isinstance(value, Sql):
        return factor * value
    return 0.0 if factor == 0 else value if factor == 1 else binary(exp.Mul, factor, value)


def linear(factors: Iterable[float], values: Iterable[Value]) -> Sql:
    return added(times(factor, value) for factor, value in zip(factors, values, strict=True))


def every(conditions: Sequence[Sql]) -> Sql:
    return _chained(
        exp.And, [exp.Paren(this=c) if isinstance(c, exp.Or) else c for c in conditions]
    )


def some(conditions: Sequence[Sql]) -> Sql:
    return _chained(exp.Or, conditions)


def _extreme(kind: type[exp.Func], values: Sequence[Value]) -> Sql:
    def join(run: Sequence[Sql]) -> Sql:
        return (
            kind(this=run[0], expressions=list(run[1:]), ignore_nulls=True) if run[1:] else run[0]
        )

    return _in_chunks(join, list(map(number, values)))


def least(*values: Value) -> Sql:
    return _extreme(exp.Least, values)


def greatest(*values: Value) -> Sql:
    return _extreme(exp.Greatest, values)


def between(value: Sql, low: float, high: float) -> Sql:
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


def picked(index: Sql | None, choices: Sequence[Value]) -> Value:
    """The choice at that position."""
    if index is None or all(choice == choices[0] for choice in choices):
        return choices[0]
    return case(((number(at), choice) for at, choice in enumerate(choices)), of=index)


class Names:
    """Values that are worked out once for each row. Each *stage* uses only those before it.

    ``inputs`` come first, and alone read the table.
    """

    def __init__(self) -> None:
        self.inputs: list[exp.Alias] = []
        self.stages: list[list[exp.Alias]] = []
        self._stage_of: dict[str, int] = {}
        self._terms = 0

    def spend(self, terms: int) -> None:
        """Call before building that many terms."""
        self._terms += terms
        if self._terms > MAX_TERMS or len(self._stage_of) > MAX_NAMED:
            raise InputError(
                f"this rule is too large for SQL, where the limits are {MAX_TERMS:,} terms and "
                f"{MAX_NAMED:,} values for each row; use apply"
            )

    def read(self, value: Sql) -> Sql:
        """Name a value that comes straight from the table's columns."""
        known = (exp.column(own.alias) for own in self.inputs if own.this == value)
        return next(known, None) or self._named(value, self.inputs, -1)

    def of(self, value: Value) -> Sql:
        """Name a value that comes from named ones."""
        if not isinstance(value, Sql) or isinstance(value, exp.Literal | exp.Column):
            return number(value)
        used = (self._stage_of[own.name] for own in value.find_all(exp.Column))
        stage = 1 + max(used, default=-1)
        if stage == len(self.stages):
            self.stages.append([])
        return self._named(value, self.stages[stage], stage)

    def _named(self, value: Sql, among: list[exp.Alias], stage: int) -> Sql:
        self.spend(0)
        name = f"lpdecide_{len(self._stage_of)}"
        among.append(exp.Alias(this=value, alias=exp.to_identifier(name)))
        self._stage_of[name] = stage
        return exp.column(name)
