"""Lower a whole rule: what its reader reads and checks, and what its form then chooses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Definition, Definitions, Target
from lpdecide.rules.lowering.expression import Expression
from lpdecide.rules.lowering.row import LoweredRow
from lpdecide.rules.parts import RuleParts
from lpdecide.util.tables import Names


class LoweredRule(NamedTuple):
    """All that a target needs to know of a rule.

    Attributes
    ----------
    actions : tuple
        The names that `ActionAt` refers to.
    checks : tuple of Expression
        What must hold of a row before any definition is worked out. They use no variable.
    definitions : tuple of Definition
        What each `Variable` refers to.
    choice : Expression
        The action of a row that passes the checks.
    fallbacks : tuple of (test, action)
        For rows that fail the checks, and get an action all the same.
    """

    actions: Names
    checks: tuple[Expression, ...]
    definitions: tuple[Definition, ...]
    choice: Expression
    fallbacks: tuple[tuple[Expression, Expression], ...]

    @property
    def action(self) -> Expression:
        """Of any row. It makes the checks itself, and uses variables only where they hold."""
        if not self.checks:
            return self.choice
        return ex.when([(ex.op("and", *self.checks), self.choice), *self.fallbacks])


def lowered(
    rule: RuleParts, target: Target, columns: Mapping[Any, str] | None = None
) -> LoweredRule:
    """``columns`` has each class's score column, if they are not those of the fitted rows."""
    return lowered_on(rule, rule.reader.lowered(rule.spec, Definitions(target), columns))


def lowered_on(rule: RuleParts, row: LoweredRow) -> LoweredRule:
    choice = rule.form.lowered(rule, row)
    definitions, fallbacks = tuple(row.definitions.listed), tuple(row.fallbacks)
    return LoweredRule(rule.actions, tuple(row.checks), definitions, choice, fallbacks)
