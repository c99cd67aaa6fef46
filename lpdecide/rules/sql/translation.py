"""A rule as one query. sqlglot quotes every name, and writes each dialect."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from sqlglot import exp

from lpdecide.errors import InputError
from lpdecide.model.columns.finder import by_class
from lpdecide.rules import cutoffs
from lpdecide.rules.density_reader import NumberReader
from lpdecide.rules.forms import Lookup, Mixture, StepFunction
from lpdecide.rules.parts import RuleParts
from lpdecide.rules.readers import NameReader, ScoreReader
from lpdecide.rules.sql import groups, query
from lpdecide.rules.sql import syntax as sql
from lpdecide.rules.sql.casts import as_number, is_number
from lpdecide.rules.sql.choice import Chooser
from lpdecide.rules.sql.dialects import Dialect
from lpdecide.rules.sql.row import Row
from lpdecide.rules.sql.syntax import Names, Sql
from lpdecide.rules.undrawn import NOTE, with_sides
from lpdecide.util.tables import Names as ActionNames

# Nearer to 1 than this, the second of two score columns has lost digits that the first still has.
_NEAR_1 = 1 - 1e-4


def to_sql(
    rule: RuleParts, table: str, language: str, draw: str | None, columns: Mapping[Any, str] | None
) -> str:
    dialect, names = Dialect.named(language), Names()
    note = ""
    if not draw and rule.sides is not None:
        rule, note = replace(rule, form=with_sides(rule.form, rule.sides)), f"/* {NOTE} */\n"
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
    decided = sql.case([(sql.every(checks), action), *unscored]) if checks else action
    select = query.select(table, decided, names, checks, dialect)
    return note + select.sql(dialect.name, pretty=True)


def _literals(actions: ActionNames) -> list[Sql]:
    """Numbers stay numbers, unless they share the column with text."""
    if len({type(action) for action in actions}) == 1 and isinstance(actions[0], int | float):
        return list(map(exp.convert, actions))
    return [sql.text(str(action)) for action in actions]


def _draw(name: str | None, dialect: Dialect) -> Sql:
    if not name:
        raise InputError(
            "this rule draws at random on some rows; name a column of uniform numbers in [0, 1) "
            "with --draw (in Python, draw=), or solve with deterministic: true"
        )
    number = as_number(name, dialect)
    return sql.case([(is_number(name, dialect), number)]) if dialect.bad_text == "zero" else number


def _titles(
    rule: RuleParts, reader: ScoreReader, columns: Mapping[Any, str] | None
) -> list[str | None]:
    if columns and (reader.raw or reader.inputs.predicted or not rule.classes):
        raise InputError("export: this rule reads no class's probability, so none can be named")
    if columns:
        return by_class(columns, rule.classes)
    titles = list(reader.raw) or cutoffs.score_titles(rule.spec)
    # A rule that was not told its columns reads the one that a file of two classes always had.
    return (
        [None, titles[1]]
        if len(rule.classes) == 2 and not reader.inputs.score_columns
        else [*titles]
    )


def _on_row(rule: RuleParts, row: Row, chooser: Chooser) -> Sql:
    scale = cutoffs.scale_of(rule)
    if scale is not None and cutoffs.is_only_cutoffs(rule, scale):
        scale = cutoffs.Scale("", "second") if scale.kind == "first" else scale
        each = cutoffs.steps_along(rule, scale, range(rule.spec.shape[0]))
        is_blurred = scale.kind == "second" and any((own.cuts > _NEAR_1).any() for own in each)
        if isinstance(rule.form, StepFunction) or not is_blurred:
            point = row.in_table(scale.title) if scale.kind == "value" else row.inline_score
            return sql.number(
                sql.picked(row.inline_stratum, [chooser.of_steps(point, own) for own in each])
            )
    assert isinstance(rule.form, Mixture)
    return chooser.of_mixture(row, rule.form)


def _on_measurement(rule: RuleParts, chooser: Chooser) -> tuple[Sql, list[Sql]]:
    match rule.reader, rule.form:
        case NameReader(measurements), Lookup(matrix):
            chooser.names.spend(len(matrix))
            at = groups.position("measurement", measurements, chooser.dialect)
            actions = ((sql.number(n), chooser.of_shares(own)) for n, own in enumerate(matrix))
            return sql.case(actions, of=at), []
        case NumberReader(kind="intervals" | "counts" as kind), StepFunction((steps,)):
            point = as_number("measurement", chooser.dialect)
            checks = [is_number("measurement", chooser.dialect)]
            if kind == "counts":
                checks.append(sql.binary(exp.EQ, point, exp.Round(this=point)))
            return chooser.of_steps(point, steps), checks
    raise InputError(
        "SQL is written for rules on rows, tables and one measurement, and this rule reads "
        "several; use apply"
    )
