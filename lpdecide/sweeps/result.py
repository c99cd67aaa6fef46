"""What a sweep found, as values and as a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lpdecide.api import Solver
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.results import summary
from lpdecide.results.reading import reading_lines
from lpdecide.rules.rule import Rule
from lpdecide.sweeps.breakpoints import Breakpoint, exact_curve
from lpdecide.sweeps.exact_curve import Curve
from lpdecide.sweeps.stepping import Step
from lpdecide.util import notebook
from lpdecide.util.layout import as_lines
from lpdecide.util.text import figure, parse_number, percent, printable

_MOST_LINES = 25


@dataclass(frozen=True, eq=False, repr=False)
class Sweep:
    """The objective at each bound of one limit. ``print`` it for a table.

    Attributes
    ----------
    problem : Problem
    goal : Goal
        What is asked beside the swept limit.
    limit : Limit
        The swept limit, at its loosest.
    steps : tuple of Step
        In ascending order of the bound.
    chosen : Step or None
        The answer at the case's own bound on the swept rate, if it has one.
    curve : Curve or None
        For one linear limit on rows without labels: the `breakpoints`, and ``value_at(bound)``.
    """

    problem: Problem
    goal: Goal
    limit: Limit
    steps: tuple[Step, ...]
    chosen: Step | None = None
    curve: Curve | None = None

    @property
    def bounds(self) -> list[float]:
        return [step.bound for step in self.steps]

    @property
    def values(self) -> list[float | None]:
        """The objective at each bound; None where there is no rule."""
        return [step.value for step in self.steps]

    @cached_property
    def breakpoints(self) -> Sequence[Breakpoint] | None:
        """The exact curve: straight lines join these (bound, value) points, in ascending order.

        The first and last are the ends of the feasible part of the range. It takes a rule that may
        draw, and no ratio as the swept measure or the objective. It also takes a table, or else
        rows without labels, no other limit, and no worst case. Otherwise it is None.
        """
        if self.curve is not None:
            return self.curve
        rates = (self.limit.measure, self.goal.objective.measure)
        curved = any(r is not None and not r.is_linear for r in rates)
        if curved or self.goal.deterministic or self.problem.source.kind != "table":
            return None
        return exact_curve(self.problem, self.goal, self.limit, self.steps)

    def rule_at(self, bound: float) -> Rule:
        """The best rule at any bound. Where there is a `curve`, nothing is solved again."""
        limit = self.limit.at(parse_number(bound, "bound"))
        if self.curve is not None and (rule := self.curve.rule_at(limit)) is not None:
            return rule
        return (
            Solver(self.problem).solve(replace(self.goal, limits=(*self.goal.limits, limit))).rule
        )

    @property
    def objective_name(self) -> str:
        """Such as "expected loss", or the rate."""
        return summary.objective_name(self)

    def figure(self, value: float | None) -> str:
        """A value of the objective, for people."""
        return summary.objective_figure(self, value)

    def columns(self) -> notebook.Columns:
        names = ("bound", "status", "value", "rate", "price")
        return {name: [getattr(step, name) for step in self.steps] for name in names}

    def to_frame(self) -> Any:
        """A row for each step: its bound, status, value, rate and price."""
        return notebook.frame(self.columns())

    def lines(self) -> list[str]:
        """A table of evenly spaced steps, with the chosen one among them."""
        picks = np.linspace(0, len(self.steps) - 1, min(len(self.steps), _MOST_LINES)).round()
        listed = {self.steps[int(at)].bound: self.steps[int(at)] for at in picks}
        if self.chosen:
            listed[self.chosen.bound] = self.chosen
        verb = summary.improving_verb(self)
        measure, name = self.limit.measure, self.objective_name
        noun, unit = ("rate", "point") if measure.is_rate else ("value", "unit")
        slope = f"at the margin, {verb} per {unit}"
        table = [[f"{printable(measure)} {self.limit.sense}", name, noun, slope, "status", ""]]
        table += [self._cells(listed[bound]) for bound in sorted(listed)]
        lines = reading_lines(self.problem) + [line.rstrip() for line in as_lines(table)]
        if len(picks) < len(self.steps):
            lines.append(f"{len(picks)} of {len(self.steps):,} steps (--json has them all)")
        if not isinstance(self.goal.confidence, str):
            lines.append(
                "At each step alone, the chance of a rule that breaks a limit on new rows is at "
                f"most {percent(1 - self.goal.confidence)}. That does not cover a step chosen for "
                "its value."
            )
        # The loosest step without a rule says the most: those past it fail for the same reason.
        for status in ("infeasible", "error"):
            if failed := [step for step in self.steps if step.status == status]:
                step = failed[-1 if self.limit.sense == "<=" else 0]
                lines += [
                    "",
                    *f"At {self.limit.measure.shown(step.bound)}, {step.message}".splitlines(),
                ]
        return lines

    def _cells(self, step: Step) -> list[str]:
        figures = ["-"] * 3
        if step.message is None:
            figures[:2] = self.figure(step.value), self.limit.measure.shown(step.rate)
        if step.price is not None:
            slope = step.price / 100 if self.limit.measure.is_rate else step.price
            in_points = summary.is_rate(self)
            figures[2] = f"{figure(100 * slope, 3)} points" if in_points else figure(slope, 3)
        return [
            self.limit.measure.shown(step.bound),
            *figures,
            step.status,
            "<- chosen" if step is self.chosen else "",
        ]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        low, high = (self.limit.measure.shown(self.steps[at].bound) for at in (0, -1))
        swept = f"{printable(self.limit.measure)} {self.limit.sense} {low}..{high}"
        return f"<Sweep: {self.objective_name} for {swept}, {len(self.steps):,} steps>"

    def _repr_html_(self) -> str:
        return notebook.html_text(self.lines())
