"""A lowered rule as one query. sqlglot quotes every name, and writes each dialect."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from lpdecide.errors import InputError
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Target
from lpdecide.rules.lowering.lowered import LoweredRule, lowered
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.sql import casts, groups, query
from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.dialects import SqlDialect
from lpdecide.rules.sql.syntax import Sql
from lpdecide.rules.undrawn import NOTE
from lpdecide.util.tables import Names

_TARGET = Target("SQL", most_terms=200_000, most_definitions=1_500)

_OPERATORS: Mapping[ex.Operator, Callable[..., Sql]] = {
    "+": sql.added,
    "-": partial(sql.binary, exp.Sub),
    "*": partial(sql.binary, exp.Mul),
    "/": partial(sql.binary, exp.Div),
    "min": partial(sql.extreme, exp.Least),
    "max": partial(sql.extreme, exp.Greatest),
    "abs": lambda value: exp.Abs(this=value),
    "exp": lambda value: exp.Exp(this=value),
    "log": lambda value: exp.Ln(this=value),
    "round": lambda value: exp.Round(this=value),
    "float": sql.as_double,
    "nonzero": lambda value: exp.Nullif(this=value, expression=sql.number(0)),
    "<": partial(sql.binary, exp.LT),
    "<=": partial(sql.binary, exp.LTE),
    "==": partial(sql.binary, exp.EQ),
    ">=": partial(sql.binary, exp.GTE),
    ">": partial(sql.binary, exp.GT),
    "between": sql.between,
    "known": lambda value: exp.Not(this=sql.is_null(value)),
    "and": lambda *tests: sql.every(tests),
    "or": lambda *tests: sql.some(tests),
}


def to_sql(
    rule: RuleParts, table: str, language: str, draw: str | None, columns: Mapping[Any, str] | None
) -> str:
    dialect, note = SqlDialect.named(language), ""
    if not draw and rule.sides is not None:
        rule, note = replace(rule, form=rule.form.with_sides(rule.sides)), f"/* {NOTE} */\n"
    select = _select(lowered(rule, _TARGET, columns), table, dialect, draw)
    return note + select.sql(dialect.name, pretty=True)


def _select(rule: LoweredRule, table: str, dialect: SqlDialect, draw: str | None) -> exp.Select:
    write, stages = _SqlWriter(rule.actions, dialect, draw), query.Stages()
    for value, is_input in rule.definitions:
        if not is_input:
            stages.add(write(value))
        elif isinstance(value, ex.NumberIn):
            # Adding 0 turns -0 into 0, lest DISTINCT keep both and the join give a row twice.
            stages.add_input(sql.binary(exp.Add, write(value), 0))
        else:
            stages.add_input(write(value))
    return query.select(table, write(rule.action), stages, [*map(write, rule.checks)], dialect)


class _SqlWriter:
    """Writes each node of the expression tree. An unknown value is NULL."""

    def __init__(self, actions: Names, dialect: SqlDialect, draw: str | None) -> None:
        self.actions, self.dialect, self.draw = _literals(actions), dialect, draw
        self._positions: dict[ex.PositionIn, Sql] = {}

    def __call__(self, node: ex.Expression) -> Sql:
        match node:
            case ex.Operation(operator, operands):
                return _OPERATORS[operator](*map(self, operands))
            case ex.Constant(value, exact):
                return casts.exact(value, self.dialect) if exact else sql.number(value)
            case ex.Variable(position):
                return exp.column(query.variable_name(position))
            case ex.ActionAt(position):
                return self.actions[position]
            case ex.Conditional(branches, otherwise):
                cases = [(self(test), self(value)) for test, value in branches]
                return sql.case(cases, self._unless_none(otherwise))
            case ex.Switch(index, choices, otherwise):
                cases = [(sql.number(at), self(value)) for at, value in choices]
                return sql.case(cases, self._unless_none(otherwise), of=self(index))
            case ex.NumberIn(column):
                return casts.as_number(column, self.dialect)
            case ex.IsNumber(column, low, high):
                return casts.is_number(column, self.dialect, low, high)
            case ex.IsAbsent(column):
                return casts.is_absent(column, self.dialect)
            case ex.PositionIn(column, values, others):
                if node not in self._positions:
                    self._positions[node] = groups.position(column, values, self.dialect, others)
                return self._positions[node]
            case ex.Draw():
                return self._draw()
        raise AssertionError(f"no SQL is written for {node!r}")

    def _unless_none(self, node: ex.Expression | None) -> Sql | None:
        return None if node is None else self(node)

    def _draw(self) -> Sql:
        if not self.draw:
            raise InputError(
                "this rule draws at random on some rows; name a column of uniform numbers in "
                "[0, 1) with --draw (in Python, draw=), or solve with deterministic: true"
            )
        number = casts.as_number(self.draw, self.dialect)
        if self.dialect.bad_text != "zero":
            return number
        return sql.case([(casts.is_number(self.draw, self.dialect), number)])


def _literals(actions: Names) -> list[Sql]:
    """Numbers stay numbers, unless they share the column with text."""
    if len({type(action) for action in actions}) == 1 and isinstance(actions[0], int | float):
        return list(map(exp.convert, actions))
    return [sql.text(str(action)) for action in actions]
