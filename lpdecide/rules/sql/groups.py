"""Which of a rule's values a column holds. This is `util.text.match_names` in SQL.

The column's type is not known, so its text is looked up among the ways to spell each value: as it
is, then trimmed, then in lower case, and last as a number or a time.
"""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import datetime, time
from decimal import Decimal

from sqlglot import exp

from lpdecide.rules.sql import casts
from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.dialects import SqlDialect
from lpdecide.rules.sql.syntax import Sql
from lpdecide.util.text import fold, tidy, value_of

# Some databases lower this to a plain i, which is another letter.
_DOTTED_I = "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}"
# Every database writes a float between these sizes without an exponent.
_LEAST_PLAIN, _MOST_PLAIN = Decimal("1e-3"), Decimal("1e6")

# Each is a key that the database may come to, and the position of the value that it stands for.
Keys = Iterable[tuple[Sql, int]]


def position(
    name: str, values: Sequence[Hashable], dialect: SqlDialect, others: bool = False
) -> Sql:
    """NULL for an empty cell. Any other value comes last with ``others``, and is NULL without."""
    text, trimmed = casts.as_text(name, dialect), casts.trimmed(name, dialect)
    meant = {at: value_of(value) for at, value in _told_apart(values, value_of).items()}
    lowered = _lowered(trimmed, any("i" in fold(value) for value in values))
    unpadded = exp.Trim(this=lowered, expression=sql.text("0"), position="TRAILING")
    lookups = [
        (sql.column(name), _long_floats(meant, dialect) if dialect.name == "sqlite" else ()),
        (text, ((sql.text(str(value)), at) for at, value in enumerate(values))),
        (trimmed, _cased(values)),
        (lowered, [*_in_any_case(values), *_spelt(meant, _other_spellings)]),
        (unpadded, _spelt(meant, _without_last_zeros)),
        (_instant(text), _instants(meant) if dialect.has_zones else ()),
    ]
    found = [sql.case(keys, of=key) for key, listed in lookups if (keys := list(listed))]
    if others:
        found.append(sql.case([(sql.binary(exp.GT, exp.Length(this=trimmed), 0), len(values))]))
    return exp.Coalesce(this=found[0], expressions=found[1:]) if found[1:] else found[0]


def _told_apart(
    values: Sequence[Hashable], key: Callable[[Hashable], Hashable]
) -> dict[int, Hashable]:
    """The values that share this key with no other, by their positions."""
    uses = Counter(map(key, values))
    return {at: value for at, value in enumerate(values) if uses[key(value)] == 1}


def _forms(name: object) -> list[str]:
    """With composed accents, and with separate ones."""
    return list(dict.fromkeys([tidy(name), unicodedata.normalize("NFD", tidy(name))]))


def _cased(values: Sequence[Hashable]) -> Keys:
    """The values that only their case tells apart."""
    in_any_case = _told_apart(values, fold)
    for at, value in _told_apart(values, tidy).items():
        if at not in in_any_case:
            yield from ((sql.text(form), at) for form in _forms(value))


def _lowered(text: Sql, has_i: bool) -> Sql:
    if has_i:
        capital, small = sql.text(_DOTTED_I), sql.text(_DOTTED_I.lower())
        text = exp.Replace(this=text, expression=capital, replacement=small)
    return exp.Lower(this=text)


def _in_any_case(values: Sequence[Hashable]) -> Keys:
    """Databases differ on the case of letters beyond ASCII, so each lowers those for itself."""
    for at, value in _told_apart(values, fold).items():
        name = tidy(value)
        cases = name, name.lower(), name.upper(), name.title(), name.capitalize(), fold(name)
        forms = (form for case in cases if fold(case) == fold(name) for form in _forms(case))
        spellings = (form.replace(_DOTTED_I, _DOTTED_I.lower()) for form in forms)
        for key in dict.fromkeys(form.lower() if form.isascii() else form for form in spellings):
            yield sql.text(key) if key.isascii() else exp.Lower(this=sql.text(key)), at


Meant = dict[int, Decimal | datetime | str]


def _spelt(meant: Meant, spellings: Callable[[Decimal | datetime], Iterable[str]]) -> Keys:
    for at, value in meant.items():
        if not isinstance(value, str):
            yield from ((sql.text(key), at) for key in spellings(value))


def _without_last_zeros(value: Decimal | datetime) -> list[str]:
    """With a decimal point, after which a column may pad it with any number of zeros."""
    if isinstance(value, Decimal):
        digits = f"{value:f}"
        return [digits.rstrip("0") if "." in digits else f"{digits}."]
    if value.tzinfo:
        return []
    return [value.isoformat(mark, "microseconds").rstrip("0") for mark in " t"]


def _other_spellings(value: Decimal | datetime) -> Iterator[str]:
    """Those that are not padded with zeros, in lower case."""
    if isinstance(value, datetime):
        zones = ("+00", "+00:00", "z") if value.tzinfo else ("",)
        local = value.replace(tzinfo=None)
        yield from (local.isoformat(mark) + zone for mark in " t" for zone in zones)
        if value.time() == time() and not value.tzinfo:
            yield value.date().isoformat()
        return
    if value == value.to_integral_value():
        yield str(int(value))
    if value in (0, 1):
        yield "true" if value else "false"
    if value and not _LEAST_PLAIN <= abs(value) < _MOST_PLAIN:
        digits, power = f"{value:e}".split("e")
        digits = digits.rstrip("0").removesuffix(".") if "." in digits else digits
        powers = dict.fromkeys([power, power.removeprefix("+"), f"{int(power):+03}"])
        for mantissa in [digits] if "." in digits else [digits, f"{digits}.0"]:
            yield from (f"{mantissa}e{exponent}" for exponent in powers)


def _long_floats(meant: Meant, dialect: SqlDialect) -> Keys:
    """SQLite writes only 15 digits of a float, so one that has more is compared as a number."""
    for at, value in meant.items():
        is_fraction = isinstance(value, Decimal) and value != value.to_integral_value()
        if is_fraction and float(f"{value:.15g}") != float(str(value)):
            yield casts.exact(float(str(value)), dialect), at


def _instant(text: Sql) -> Sql:
    is_time = sql.binary(exp.Like, text, sql.text("____-__-__ __:__:__%"))
    return sql.case([(is_time, _as_instant(text))])


def _instants(meant: Meant) -> Keys:
    for at, value in meant.items():
        if isinstance(value, datetime) and value.tzinfo:
            yield _as_instant(sql.text(str(value))), at


def _as_instant(text: Sql) -> Sql:
    return exp.Cast(this=text, to=exp.DataType.build("timestamptz"))
