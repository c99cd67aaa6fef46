"""The one shape of query. A rule that works nothing out is a plain CASE on its table. Otherwise:

    WITH stage_0 AS (SELECT DISTINCT the inputs FROM the table WHERE they are sound),
         stage_1 AS (SELECT *, values from those FROM stage_0), ...
    SELECT t.*, the action FROM the table AS t LEFT JOIN the last stage ON the inputs

The join keeps the working values out of the result. The other ways to do that, a correlated
subquery, LATERAL and * EXCEPT, are each missing from some databases.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from sqlglot import exp

from lpdecide.errors import InputError
from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.dialects import STAGED, Dialect
from lpdecide.rules.sql.syntax import Names, Sql
from lpdecide.util.text import listing, quoted

# No database merges a stage that has a limit into the next one.
_NO_LIMIT = 2**63 - 1


def select(
    table: str, action: Sql, names: Names, checks: Sequence[Sql], dialect: Dialect
) -> exp.Select:
    """The table's columns and the action. No value is worked out for a row that fails a check."""
    every = exp.Column(this=exp.Star(), table=exp.to_identifier(sql.ROW))
    found = _select([every, exp.Alias(this=action, alias=sql.identifier("action"))], _table(table))
    if not (names.inputs or names.stages):
        return found
    if not dialect.has_stages:
        raise InputError(
            f"export: this rule is worked out in stages, which are not written for "
            f"{quoted(dialect.name)}; use apply, or one of {listing(STAGED, len(STAGED))}"
        )
    if not names.inputs:
        names.read(sql.as_double(1))
    stages = _stages(table, names, checks, dialect)
    same = [sql.binary(exp.EQ, own.this, exp.column(own.alias)) for own in names.inputs]
    found.set("joins", [exp.Join(this=_stage(len(stages) - 1), side="LEFT", on=sql.every(same))])
    named = [exp.CTE(this=own, alias=_alias(_stage(at).name)) for at, own in enumerate(stages)]
    found.set("with_", exp.With(expressions=named))
    return found


def _stages(table: str, names: Names, checks: Sequence[Sql], dialect: Dialect) -> list[exp.Query]:
    """A planner that expects few rows from them would join by scanning them all for each row."""
    first = _select(names.inputs, _table(table)).distinct(copy=False)
    if checks:  # As one condition, since each more is expected to leave fewer rows.
        is_sound = sql.binary(exp.GT, sql.case([(sql.every(checks), 1)], 0), 0)
        first = first.where(is_sound, copy=False)
    stages: list[exp.Query] = [first]
    for values in names.stages:
        stage = _select([exp.Star(), *values], _stage(len(stages) - 1))
        stages.append(stage.limit(_NO_LIMIT, copy=False) if dialect.needs_fence else stage)
    if dialect.name == "sqlite":
        # It expects fewer rows after each stage. This adds none, but it expects the whole table.
        nulls = [exp.Null() for own in (names.inputs, *names.stages) for _ in own]
        nothing = _select(nulls, _table(table)).where(sql.number(0), copy=False)
        last = _select([exp.Star()], _stage(len(stages) - 1))
        stages.append(exp.Union(this=last, expression=nothing, distinct=False))
    return stages


def _select(columns: Sequence[Sql], source: Sql) -> exp.Select:
    return exp.Select(expressions=list(columns), from_=exp.From(this=source))


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name))


def _stage(number: int) -> exp.Table:
    return exp.Table(this=exp.to_identifier(f"lpdecide_stage_{number}"))


def _table(name: str) -> Sql:
    if not name:
        raise InputError("export: the table needs a name")
    parts = name.split(".") if re.fullmatch(r"[\w-]+(\.[\w-]+){1,2}", name) else [name]
    named = zip(("this", "db", "catalog"), map(sql.identifier, reversed(parts)), strict=False)
    return exp.Table(**dict(named), alias=_alias(sql.ROW))
