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
from lpdecide.rules.sql.dialects import STAGED, SqlDialect
from lpdecide.rules.sql.syntax import Sql
from lpdecide.util.text import listing, quoted

# No database merges a stage that has a limit into the next one.
_NO_LIMIT = 2**63 - 1


def variable_name(position: int) -> str:
    return f"lpdecide_{position}"


class Stages:
    """A lowered rule's definitions, added in order, each to the first stage that can hold it.

    The ``inputs`` alone read the table. Each of the ``later`` stages uses only those before it.
    """

    def __init__(self) -> None:
        self.inputs: list[exp.Alias] = []
        self.later: list[list[exp.Alias]] = []
        self._stage_of: dict[str, int] = {}

    def add_input(self, value: Sql) -> None:
        self.inputs.append(self._named(value, -1))

    def add(self, value: Sql) -> None:
        used = (self._stage_of[column.name] for column in value.find_all(exp.Column))
        stage = 1 + max(used, default=-1)
        if stage == len(self.later):
            self.later.append([])
        self.later[stage].append(self._named(value, stage))

    def _named(self, value: Sql, stage: int) -> exp.Alias:
        name = variable_name(len(self._stage_of))
        self._stage_of[name] = stage
        return exp.Alias(this=value, alias=exp.to_identifier(name))


def select(
    table: str, action: Sql, values: Stages, checks: Sequence[Sql], dialect: SqlDialect
) -> exp.Select:
    """The table's columns and the action. No value is worked out for a row that fails a check."""
    every = exp.Column(this=exp.Star(), table=exp.to_identifier(sql.ROW))
    found = _select([every, exp.Alias(this=action, alias=sql.identifier("action"))], _table(table))
    if not (values.inputs or values.later):
        return found
    if not dialect.has_stages:
        raise InputError(
            f"export: this rule is worked out in stages, which are not written for "
            f"{quoted(dialect.name)}; use apply, or one of {listing(STAGED, len(STAGED))}"
        )
    if not values.inputs:
        values.add_input(sql.as_double(1))
    stages = _stages(table, values, checks, dialect)
    same = [sql.binary(exp.EQ, read.this, exp.column(read.alias)) for read in values.inputs]
    found.set("joins", [exp.Join(this=_stage(len(stages) - 1), side="LEFT", on=sql.every(same))])
    named = [exp.CTE(this=stage, alias=_alias(_stage(at).name)) for at, stage in enumerate(stages)]
    found.set("with_", exp.With(expressions=named))
    return found


def _stages(
    table: str, values: Stages, checks: Sequence[Sql], dialect: SqlDialect
) -> list[exp.Query]:
    """The queries of the WITH clause, written so that a planner expects many rows from them.

    One that expected few would join by scanning them all for each row of the table.
    """
    first = _select(values.inputs, _table(table)).distinct(copy=False)
    if checks:  # As one condition, since each more is expected to leave fewer rows.
        is_sound = sql.binary(exp.GT, sql.case([(sql.every(checks), 1)], 0), 0)
        first = first.where(is_sound, copy=False)
    stages: list[exp.Query] = [first]
    for aliases in values.later:
        stage = _select([exp.Star(), *aliases], _stage(len(stages) - 1))
        stages.append(stage.limit(_NO_LIMIT, copy=False) if dialect.needs_fence else stage)
    if dialect.name == "sqlite":
        # SQLite expects fewer rows after each stage. A union with no rows restores its estimate.
        nulls = [exp.Null() for aliases in (values.inputs, *values.later) for _ in aliases]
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
