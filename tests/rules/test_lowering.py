"""The expression tree is the whole rule: a small interpreter of it decides as `decide` does."""

import math
import operator

import polars as pl
import pytest

import lpdecide as lpd
from lpdecide.rules.lowering import expression as ex
from lpdecide.rules.lowering.definitions import Target
from lpdecide.rules.lowering.lowered import lowered
from tests.rules.jobs import JOBS, on_boundaries, rows_of, solved

PYTHON = Target("Python", most_terms=10**6, most_definitions=10**6)


def added(first, *rest):
    """Python's own sum makes up for rounding, which the tree's does not."""
    for term in rest:
        first += term
    return first


OPERATORS = {
    "+": added,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "min": min,
    "max": max,
    "abs": abs,
    "exp": math.exp,
    "log": math.log,
    "round": round,
    "float": float,
    "nonzero": lambda value: value or None,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
    "between": lambda value, low, high: low <= value <= high,
    "known": lambda _: True,
    "and": lambda *tests: all(tests),
    "or": lambda *tests: any(tests),
}


def action_of(rule, row):
    variables = {}

    def first(values, otherwise):
        chosen = next(values, otherwise)
        return None if chosen is None else value(chosen)

    def value(node):
        match node:
            case ex.Constant(number):
                return number
            case ex.ActionAt(position):
                return rule.actions[position]
            case ex.Variable(position):
                if position not in variables:
                    variables[position] = value(rule.definitions[position].value)
                return variables[position]
            case ex.Draw():
                return row["u"]
            case ex.NumberIn(column):
                return row[column]
            case ex.IsNumber(column, low, high):
                return row[column] is not None and low <= row[column] <= high
            case ex.IsAbsent(column):
                return row[column] is None
            case ex.PositionIn(column, values, others):
                last = len(values) if others else None
                return values.index(row[column]) if row[column] in values else last
            case ex.Operation(name, operands):
                values = [value(operand) for operand in operands]
                return None if None in values else OPERATORS[name](*values)
            case ex.Conditional(branches, otherwise):
                return first((then for test, then in branches if value(test)), otherwise)
            case ex.Switch(index, choices, otherwise):
                at = value(index)
                return first((then for key, then in choices if key == at), otherwise)
        raise AssertionError(node)

    return value(rule.action)


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.xdist_group(n)) for n in JOBS])
def test_the_tree_decides_as_the_rule_does(name):
    (rule, fitted), (classes, stakes, *_) = solved(name), JOBS[name]
    new = rows_of(200, classes, 2, "missing" in stakes)
    rows = on_boundaries(rule, pl.concat([fitted[:300], new]))
    tree = lowered(rule, PYTHON)
    found = [action_of(tree, row) for row in rows.iter_rows(named=True)]
    assert found == rule.decide(rows, draws="u").tolist()


def test_each_target_sets_its_limit_on_size():
    with pytest.raises(lpd.InputError, match="too large for a postcard"):
        lowered(solved("maximin")[0], Target("a postcard", most_terms=3, most_definitions=100))
