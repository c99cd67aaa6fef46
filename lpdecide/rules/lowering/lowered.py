"""Lower a whole rule: what its reader reads and checks, and what its form then chooses."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Definition, Definitions, Target
from lpdecide.rules.lowering.expression import Expression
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
    action : Expression
        The row's action. It makes the checks itself, and uses variables only where they hold.
    """

    actions: Names
    checks: tuple[Expression, ...]
    definitions: tuple[Definition, ...]
    action: Expression


def lowered(
    rule: RuleParts, target: Target, columns: Mapping[Any, str] | None = None
) -> LoweredRule:
    """``columns`` has each class's score column, if they are not those of the fitted rows."""
    definitions = Definitions(target)
    row = rule.reader.lowered(rule.spec, definitions, columns)
    action, checks = rule.form.lowered(rule, row), row.checks
    if checks:
        action = ex.when([(ex.op("and", *checks), action), *row.fallbacks])
    return LoweredRule(rule.actions, tuple(checks), tuple(definitions.listed), action)
