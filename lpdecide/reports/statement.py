"""The problem as the page states it: the data, the stakes, and what was asked."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lpdecide.model.features import Quantity
from lpdecide.model.problem import Problem
from lpdecide.results.elements import Tabular
from lpdecide.results.objective_words import objective_name
from lpdecide.results.reading import reading_sentence
from lpdecide.results.solution import Solution
from lpdecide.rules.formula import total
from lpdecide.util.text import figure, percent, shown

_MOST_CELLS, _MOST_NAMES = 12, 8


class Statement(NamedTuple):
    """``facts`` pairs a term with its description. ``tables`` has the stakes."""

    facts: Sequence[tuple[str, str]]
    tables: Sequence[Tabular]


def statement_of(solution: Solution) -> Statement:
    problem, goal, payoff = solution.problem, solution.goal, solution.problem.payoff
    verb = "Maximise" if goal.objective.sign(problem) > 0 else "Minimise"
    facts = [("Data", _data(problem)), ("Goal", f"{verb} {objective_name(solution)}")]
    if problem.classes and problem.prior is not None:
        pairs = zip(problem.classes, problem.prior.tolist(), strict=True)
        origin = "as stated" if problem.stated_prior is not None else "as in the data"
        origin = "estimated from other rows" if problem.prior_is_estimated else origin
        facts.append(
            ("Classes", f"{_few([f'{shown(c)} {percent(p)}' for c, p in pairs])} ({origin})")
        )
    facts.append(("Actions", _few([shown(name) for name in problem.actions])))
    if problem.stated_volume is not None:
        facts.append(("Volume", f"Totals and counts are for {figure(problem.volume, 7)} rows"))
    if solution.baseline is not None:
        facts.append(("Baseline", "; ".join(solution.baseline.rule.describe()[:_MOST_CELLS])))
    stakes = {} if problem.is_accuracy else {f"The {payoff.word}": payoff.quantity}
    stakes |= {f"The quantity {shown(name)}": quantity for name, quantity in payoff.others.items()}
    if max(len(problem.classes), len(problem.actions)) > _MOST_CELLS:
        return Statement([*facts, *((name, "too large a table to show") for name in stakes)], [])
    tables = [_table(problem, quantity, name) for name, quantity in stakes.items()]
    return Statement(facts, tables[:_MOST_CELLS])


def _few(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _data(problem: Problem) -> str:
    source, inputs = problem.source, problem.inputs
    if not source.has_columns:
        return repr(source)
    path = getattr(getattr(problem.scores.origin, "rows", None), "path", None)
    parts = [f"{source!r}" + (f" in {shown(path.name, 100)}" if isinstance(path, Path) else "")]
    parts += [f"{shown(name)} kept from the rule" for name in inputs.blind]
    parts += [f"{source.unscored:,} rows have no score"] if source.unscored else []
    return f"{'; '.join(parts)}. {reading_sentence(problem)}"


def _table(problem: Problem, quantity: Quantity, caption: str) -> Tabular:
    def cell(row: int, action: int) -> str:
        return total(
            (table[row, action], " * ".join(map(shown, factor)))
            for factor, table in quantity.items()
        )

    rows = [
        [cell(row, at) for at in range(len(problem.actions))]
        for row in range(problem.features.classes)
    ]
    titles = [shown(name) for name in problem.actions]
    if all(row == rows[0] for row in rows):
        return Tabular(["", *titles], [["any row", *rows[0]]], caption)
    named = [[shown(name), *row] for name, row in zip(problem.classes, rows, strict=True)]
    return Tabular(["True class", *titles], named, caption)
