"""A lowered rule as the body of a Python function of ``record`` and ``draw``."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.lowered import LoweredRule
from lpdecide.rules.python.expression_text import FEW_CHOICES, ExpressionWriter, literal
from lpdecide.util.tables import MAX_MAGNITUDE

_UNDECIDED = "raise ValueError('the rule cannot decide this record')"


def body(rule: LoweredRule, write: ExpressionWriter, returned: Callable[[int], str]) -> list[str]:
    """Its lines, indented. ``returned`` gives what to return for the action at a position.

    A record that the rule cannot decide raises ValueError.
    """
    statements, lines = _Statements(write, returned), []
    for test, action in rule.fallbacks:
        lines += [f"if {write(test)}:", *indented(statements(action))]
    for check in rule.checks:
        lines += [f"if not ({write(check)}):", f"    raise ValueError({literal(_fault(check))})"]
    for at, (value, _) in enumerate(rule.definitions):
        lines.append(f"{write(ex.Variable(at))} = {write(value)}")
    lines += statements(rule.choice)
    return indented([*(f"{name} = {text}" for text, name in write.reads.items()), *lines])


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class _Statements:
    """Every branch returns or raises, so that no chain of them nests."""

    def __init__(self, write: ExpressionWriter, returned: Callable[[int], str]) -> None:
        self.write, self.returned = write, returned

    def __call__(self, action: ex.Expression | None, has_draw: bool = False) -> list[str]:
        match action:
            case ex.ActionAt(position):
                return [f"return {self.returned(position)}"]
            case ex.Switch(index, choices, otherwise):
                return self._switch(self.write.operand(index), sorted(choices), otherwise)
            case ex.Conditional(branches, otherwise):
                lines = []
                if not has_draw and ex.Draw() in _nodes(branches[0][0]):
                    lines, has_draw = ["if draw is None:", "    draw = random()"], True
                for test, value in branches:
                    lines += [f"if {self.write(test)}:", *indented(self(value, has_draw))]
                return lines + self(otherwise, has_draw)
        return [_UNDECIDED]

    def _switch(
        self,
        index: str,
        choices: Sequence[tuple[int, ex.Expression]],
        otherwise: ex.Expression | None,
    ) -> list[str]:
        if len(choices) > FEW_CHOICES:
            half = len(choices) // 2
            low, high = (
                self._switch(index, x, otherwise) for x in (choices[:half], choices[half:])
            )
            return [f"if {index} < {choices[half][0]}:", *indented(low), *high]
        lines = []
        for key, value in choices:
            lines += [f"if {index} == {key}:", *indented(self(value))]
        return lines + self(otherwise)


def _nodes(test: ex.Expression) -> Iterator[ex.Expression]:
    """Down through its operations, and the indices of its switches."""
    yield test
    if isinstance(test, ex.Operation | ex.Switch):
        for part in test.operands if isinstance(test, ex.Operation) else [test.index]:
            yield from _nodes(part)


def _fault(check: ex.Expression) -> str:
    """What is wrong with a record that fails the check."""
    if isinstance(check, ex.IsNumber):
        within = " from 0 to 1" if check.high < MAX_MAGNITUDE else ""
        return f"{check.column!r} must be a number{within}"
    columns = (node.column for node in _nodes(check) if hasattr(node, "column"))
    return f"the rule cannot use what is in {', '.join(map(repr, dict.fromkeys(columns)))}"
