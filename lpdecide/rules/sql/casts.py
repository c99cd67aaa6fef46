"""Columns of any type as numbers or as text, and the numbers to compare them with."""

from __future__ import annotations

from sqlglot import exp

from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.dialects import SqlDialect
from lpdecide.rules.sql.syntax import Sql, Value
from lpdecide.util.tables import MAX_MAGNITUDE
from lpdecide.util.text import NO_NUMBER

# Unicode's white space, by its code points and as a pattern that RE2, ICU and Java all read.
_SPACES = (*range(9, 14), 32, 133, 160, 5760, *range(8192, 8203), 8232, 8233, 8239, 8287, 12288)
_OUTER_SPACES = r"^[\t-\r\x{85}\p{Z}]+|[\t-\r\x{85}\p{Z}]+$"
_DECIMAL = "^ *[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)? *$"


def as_number(name: str, dialect: SqlDialect) -> Sql:
    """It may be 0 for text that is no number, so go by `is_number`."""
    if dialect.bad_text == "null":
        return exp.TryCast(this=sql.column(name), to=exp.DataType.build("double"), safe=True)
    return sql.as_double(sql.column(name))


def is_number(
    name: str, dialect: SqlDialect, low: float = -MAX_MAGNITUDE, high: float = MAX_MAGNITUDE
) -> Sql:
    within = sql.between(as_number(name, dialect), low, high)
    if dialect.bad_text != "zero":
        return within
    if dialect.name == "sqlite":  # It compares text that is no number with a number as text.
        return sql.every([sql.binary(exp.EQ, sql.column(name), as_number(name, dialect)), within])
    is_decimal = exp.RegexpLike(this=as_text(name, dialect), expression=sql.text(_DECIMAL))
    return sql.every([is_decimal, within])


def exact(value: Value, dialect: SqlDialect) -> Sql:
    """SQLite can misread a decimal by one float, so it gets a quotient of whole numbers."""
    if isinstance(value, Sql) or dialect.name != "sqlite" or value % 1 == 0:
        return sql.number(value)
    digits, _, power = f"{value:.14e}".partition("e")
    whole = digits.rstrip("0").replace(".", "")
    places = len(whole.lstrip("-")) - 1 - int(power)
    if float(f"{value:.14e}") == value and places <= 18:
        top, bottoms = int(whole), [10**places]
    else:
        top, bottom = float(value).as_integer_ratio()
        many, rest = divmod(bottom.bit_length() - 1, 62)
        bottoms = [2**rest, *[2**62] * many]
    found: Sql = sql.as_double(exp.Literal.number(top))
    for bottom in bottoms:
        found = exp.Div(this=found, expression=exp.Literal.number(bottom), typed=True)
    return exp.Paren(this=found)


def is_absent(name: str, dialect: SqlDialect) -> Sql:
    """Whether it is NULL or NaN, or says that there is no number."""
    text = exp.Lower(this=exp.Trim(this=as_text(name, dialect)))
    says_so = exp.In(this=text, expressions=list(map(sql.text, NO_NUMBER)))
    return sql.some([sql.is_null(sql.column(name)), says_so])


def as_text(name: str, dialect: SqlDialect) -> Sql:
    # In Oracle and T-SQL, the type TEXT cannot be compared.
    kind = "varchar(4000)" if dialect.name in ("oracle", "tsql", "fabric") else "text"
    text = exp.Cast(this=sql.column(name), to=exp.DataType.build(kind))
    if dialect.collation is None:
        return text
    return exp.Collate(this=text, expression=exp.var(dialect.collation))


def trimmed(name: str, dialect: SqlDialect) -> Sql:
    """As text, without outer white space."""
    text = as_text(name, dialect)
    if dialect.trims == "pattern":
        every = {"modifiers": sql.text("g")} if dialect.name == "duckdb" else {}
        pattern, nothing = sql.text(_OUTER_SPACES), sql.text("")
        return exp.RegexpReplace(this=text, expression=pattern, replacement=nothing, **every)
    if dialect.trims == "spaces":
        return exp.Trim(this=text)
    # One line each, where sqlglot would give each code a line of its own.
    if dialect.name == "sqlite":
        spaces = f"CHAR({', '.join(map(str, _SPACES))})"
    else:
        spaces = " || ".join(f"CHR({code})" for code in _SPACES)
    return exp.Trim(this=text, expression=exp.Var(this=spaces))
