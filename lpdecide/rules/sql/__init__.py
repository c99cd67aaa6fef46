"""A rule as one SELECT. sqlglot quotes every name, and writes each dialect."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

from sqlglot import exp
from sqlglot.dialects import Dialects

from lpdecide.densities.reader import NumberReader
from lpdecide.errors import InputError
from lpdecide.model.columns.scores import by_class
from lpdecide.rules import cutoffs
from lpdecide.rules.forms import Lookup, Mixture, StepFunction
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.readers import NameReader, ScoreReader
from lpdecide.rules.sql import terms as sql
from lpdecide.rules.sql.choice import Chooser
from lpdecide.rules.sql.row import Row, as_number, is_number, matches
from lpdecide.rules.sql.terms import Names, Sql
from lpdecide.util.tables import Names as ActionNames
from lpdecide.util.text import find_name, fold

# These can leave columns out of a *. The others work out a row's values in a subquery of its own.
_WITH_EXCEPT = ("duckdb", "bigquery", "snowflake", "databricks", "clickhouse")
# These would otherwise write each value out again wherever it is used.
_MATERIALIZED = ("postgres", "sqlite")
# Nearer to 1 than this, the second of two score columns has lost digits that the first still has.
_NEAR_1 = 1 - 1e-4


def to_sql(
    rule: RuleParts, table: str, dialect: str, draw: str | None, columns: Mapping[Any, str] | None
) -> str:
    known = [own.value for own in Dialects if own.value]
    dialect = known[
        find_name(
            {"postgresql": "postgres"}.get(fold(dialect), dialect), known, "dialect", "export"
        )
    ]
    names = Names()
    chooser = Chooser(_literals(rule.actions), names, partial(_draw, draw, dialect), dialect)
    unscored: list[tuple[Sql, Sql]] = []
    if isinstance(reader := rule.reader, ScoreReader):
        row = Row(reader, _titles(rule, reader, columns), dialect, names)
        action, checks = _on_row(rule, row, chooser), row.checks
        if reader.missing is not None:
            unscored = [(row.is_unscored, chooser.actions[reader.missing])]
    elif columns:
        raise InputError("export: this rule reads a column called measurement, and no scores")
    else:
        action, checks = _on_measurement(rule, chooser)
    source = _table(table)
    star: dict[str, Any] = {}
    if dialect in _WITH_EXCEPT:
        for stage in names.stages:
            source = exp.Subquery(this=_select([exp.Star(), *stage], source), alias=_alias(sql.ROW))
        star = {"except_": [exp.column(own.alias) for stage in names.stages for own in stage]}
    elif names.stages:
        action = _in_subquery(action, names, dialect in _MATERIALIZED)
    decided = sql.case([*unscored, (sql.every(checks), action)]) if checks else action
    every = exp.Column(this=exp.Star(**star), table=exp.to_identifier(sql.ROW))
    select = _select([every, exp.Alias(this=decided, alias=sql.identifier("action"))], source)
    return select.sql(dialect, pretty=True)


def _select(columns: list[Any], source: Sql | None) -> exp.Select:
    return exp.Select(expressions=columns, from_=source and exp.From(this=source))


def _alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name))


def _table(name: str) -> Sql:
    if not name:
        raise InputError("export: the table needs a name")
    parts = name.split(".") if re.fullmatch(r"[\w-]+(\.[\w-]+){1,2}", name) else [name]
    named = zip(("this", "db", "catalog"), map(sql.identifier, reversed(parts)), strict=False)
    return exp.Table(**dict(named), alias=_alias(sql.ROW))


def _in_subquery(action: Sql, names: Names, materialized: bool) -> Sql:
    source, stages = None, []
    for number, stage in enumerate(names.stages):
        select, name = (
            _select([*[exp.Star()] * bool(number), *stage], source),
            f"lpdecide_stage_{number}",
        )
        stages.append(exp.CTE(this=select, alias=_alias(name), materialized=materialized or None))
        source = exp.Table(this=exp.to_identifier(name))
    select = _select([action], source)
    select.set("with_", exp.With(expressions=stages))
    return exp.Subquery(this=select)


def _literals(actions: ActionNames) -> list[Sql]:
    """Numbers stay numbers, unless they share the column with text."""
    if len({type(action) for action in actions}) == 1 and isinstance(actions[0], int | float):
        return list(map(exp.convert, actions))
    return [sql.text(str(action)) for action in actions]


def _draw(name: str | None, dialect: str) -> Sql:
    if not name:
        raise InputError(
            "this rule draws at random on some rows; name a column of uniform numbers in [0, 1) "
            "with --draw (in Python, draw=), or solve with deterministic: true"
        )
    return (
        sql.case([(is_number(name, dialect), as_number(name))])
        if dialect == "sqlite"
        else as_number(name)
    )


def _titles(
    rule: RuleParts, reader: ScoreReader, columns: Mapping[Any, str] | None
) -> list[str | None]:
    if columns and (reader.raw or not rule.classes):
        raise InputError("export: this rule reads no class's probability, so none can be named")
    if columns:
        return by_class(columns, rule.classes)
    titles = list(reader.raw) or cutoffs.score_titles(rule.spec)
    # A rule that was not told its columns reads the one that a file of two classes always had.
    return (
        [None, titles[1]]
        if len(rule.classes) == 2 and not (reader.raw or reader.inputs.scores)
        else [*titles]
    )


def _on_row(rule: RuleParts, row: Row, chooser: Chooser) -> Sql:
    scale = cutoffs.scale_of(rule)
    if scale is not None and cutoffs.is_only_cutoffs(rule, scale):
        scale = cutoffs.Scale("", "second") if scale.kind == "first" else scale
        each = cutoffs.steps_along(rule, scale, range(rule.spec.shape[0]))
        is_blurred = scale.kind == "second" and any((own.cuts > _NEAR_1).any() for own in each)
        if isinstance(rule.form, StepFunction) or not is_blurred:
            point = as_number(scale.title) if scale.kind == "value" else row.normalised[-1]
            return sql.number(
                sql.picked(row.inline_stratum, [chooser.of_steps(point, own) for own in each])
            )
    assert isinstance(rule.form, Mixture)
    return chooser.of_mixture(row, rule.form)


def _on_measurement(rule: RuleParts, chooser: Chooser) -> tuple[Sql, list[Sql]]:
    match rule.reader, rule.form:
        case NameReader(measurements), Lookup(matrix):
            chooser.names.spend(len(matrix))
            tests = matches("measurement", measurements)
            return sql.case(zip(tests, map(chooser.of_shares, matrix), strict=True)), []
        case NumberReader(kind="intervals" | "counts" as kind), StepFunction((steps,)):
            point, checks = as_number("measurement"), [is_number("measurement", chooser.dialect)]
            if kind == "counts":
                checks.append(sql.binary(exp.EQ, point, exp.Round(this=point)))
            return chooser.of_steps(point, steps), checks
    raise InputError(
        "SQL is written for rules on rows, tables and one measurement, and this rule reads "
        "several; use apply"
    )
