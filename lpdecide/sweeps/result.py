"""What a sweep found, as values and as a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lpdecide.api import Solver
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.results.objective_words import objective_figure, objective_name
from lpdecide.rules.rule import Rule
from lpdecide.sweeps import sweep_words
from lpdecide.sweeps.breakpoints import Breakpoint, exact_curve
from lpdecide.sweeps.exact_curve import Curve
from lpdecide.sweeps.references import Reference
from lpdecide.sweeps.stepping import Step
from lpdecide.util import notebook
from lpdecide.util.text import parse_number, printable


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
    references : tuple of Reference
        The best constant actions and the baseline, which the curve is to be read against.
    """

    problem: Problem
    goal: Goal
    limit: Limit
    steps: tuple[Step, ...]
    chosen: Step | None = None
    curve: Curve | None = None
    references: tuple[Reference, ...] = ()

    @property
    def bounds(self) -> list[float]:
        return [step.bound for step in self.steps]

    @property
    def values(self) -> list[float | None]:
        """The objective at each bound on the given rows; None where there is no rule."""
        return [step.value for step in self.steps]

    @property
    def held_out(self) -> list[float | None]:
        """The same on new rows, for labels or a trial. Each step's has an interval too."""
        return [step.held_out.value if step.held_out else None for step in self.steps]

    @property
    def has_held_out(self) -> bool:
        return any(step.held_out for step in self.steps)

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
        return objective_name(self)

    def figure(self, value: float | None) -> str:
        """A value of the objective, for people."""
        return objective_figure(self, value)

    def columns(self) -> notebook.Columns:
        names = ("bound", "status", "value", "rate", "price")
        columns = {name: [getattr(step, name) for step in self.steps] for name in names}
        if self.has_held_out:
            ends = [(s.held_out and s.held_out.interval) or (None, None) for s in self.steps]
            low, high = map(list, zip(*ends, strict=True))
            untargeted = [step.untargeted for step in self.steps]
            columns |= {
                "held_out": self.held_out,
                "low": low,
                "high": high,
                "untargeted": untargeted,
            }
        return columns

    def to_frame(self) -> Any:
        """A row for each step: its bound, status, value, rate and price, and any held-out value."""
        return notebook.frame(self.columns())

    def lines(self) -> list[str]:
        return sweep_words.lines(self)

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        low, high = (self.limit.measure.shown(self.steps[at].bound) for at in (0, -1))
        swept = f"{printable(self.limit.measure)} {self.limit.sense} {low}..{high}"
        return f"<Sweep: {self.objective_name} for {swept}, {len(self.steps):,} steps>"

    def _repr_html_(self) -> str:
        return notebook.html_text(self.lines())
