"""What a rule achieves on a problem."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from lpdecide.model.goal import Goal
from lpdecide.model.measures import conditional_payoff, objective_value, rate_value
from lpdecide.model.problem import Problem
from lpdecide.model.rates import Limit, right_actions
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores, Table
from lpdecide.results import summary
from lpdecide.results.intervals import Interval, Spread
from lpdecide.rules.base import Rule, same_names
from lpdecide.rules.scores import ScoreRule
from lpdecide.util import notebook
from lpdecide.util.arrays import Array, ReadOnly, frozen
from lpdecide.util.text import figure

ByName = dict[Hashable, Any]


@dataclass(frozen=True)
class LimitResult:
    """A limit, the rate that the rule gives (None if undefined), and what else is known of it.

    ``price`` is how much the objective improves per unit by which the bound is loosened.
    ``interval`` is a 95% interval for the rate, where it was counted on new labelled rows.
    """

    limit: Limit
    value: float | None
    price: float | None = None
    interval: Interval | None = None

    @property
    def slack(self) -> float | None:
        return None if self.value is None else self.limit.slack(self.value)

    @property
    def met(self) -> bool:
        return self.slack is None or self.slack >= -1e-9 * max(
            self.limit.bound, self.limit.rate.gap
        )

    @property
    def broken(self) -> bool:
        """Whether the limit fails by more than sampling error can explain."""
        ends = self.interval or ()
        return not self.met and all(self.limit.slack(end) < 0 for end in ends)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(ReadOnly):
    """The figures of a rule on a problem. What does not apply is None.

    Attributes
    ----------
    value : float
        The objective, as a gain, loss or rate.
    limits : tuple of LimitResult
    conditional : {class: float}
        The expected gain or loss given each class.
    confusion : {class: {action: float}}
        P(class, action), where there is a prior.
    errors : {class: {"miss": float, "false_alarm": float}}
        The two error rates of each class that an action assigns.
    posterior : {measurement: {class: float}}
        For a table with a prior.
    interval : (float, float)
        A 95% interval for ``value``, on new labelled rows.
    """

    problem: Problem
    goal: Goal
    rule: Rule
    tally: Array
    spread: Spread | None = field(default=None, kw_only=True)

    @cached_property
    def value(self) -> float | None:
        return objective_value(self.problem, self.goal, self.tally)

    @cached_property
    def interval(self) -> Interval | None:
        if self.spread is None or self.value is None:
            return None
        return self.spread.of_objective(self.problem, self.goal, self.tally)

    @cached_property
    def limits(self) -> tuple[LimitResult, ...]:
        return tuple(
            LimitResult(
                limit,
                rate_value(self.problem, limit.rate, self.tally),
                interval=self.spread.of_rate(self.problem, limit.rate, self.tally)
                if self.spread
                else None,
            )
            for limit in self.goal.limits
        )

    @cached_property
    def given_class(self) -> Array:
        """P(action | class): (classes, actions). A class without weight has a row of zeros."""
        counts = self.tally[:, : len(self.problem.classes)].sum(axis=0)
        return frozen(counts * self.problem.per_class[:, None])

    @cached_property
    def conditional(self) -> ByName:
        return self._by_class(conditional_payoff(self.problem, self.tally))

    @cached_property
    def confusion(self) -> ByName | None:
        if self.problem.prior is None:
            return None
        joint = self.problem.prior[:, None] * self.given_class
        return nested(self.problem.classes, self.problem.actions, joint)

    @cached_property
    def errors(self) -> ByName:
        problem = self.problem
        right = right_actions(problem.classes, problem.actions)
        misses = self._by_class((self.given_class * (right.any(axis=0) & ~right)).sum(axis=1))
        # With two classes "another class" is one class, so no prior is needed.
        weight = problem.prior if len(right) > 2 else (problem.class_mass > 0) * 1.0
        errors = {}
        for index in np.flatnonzero(right.any(axis=1)):
            alarms = None
            if weight is not None and (others := np.delete(weight, index)).any():
                assigned = np.delete(self.given_class[:, right[index].argmax()], index)
                alarms = float(others @ assigned / others.sum())
            name = problem.classes[index]
            errors[name] = {"miss": misses[name], "false_alarm": alarms}
        return errors

    @cached_property
    def posterior(self) -> ByName | None:
        source = self.problem.source
        if not isinstance(source, Table) or self.problem.prior is None:
            return None
        joint = source.block.x * self.problem.per_unit("the posterior")
        with np.errstate(invalid="ignore"):
            given = joint / joint.sum(axis=1, keepdims=True)
        return nested(source.measurements, self.problem.classes, given)

    def to_dict(self) -> dict[str, Any]:
        """The figures as the command's ``--json`` prints them."""
        fields = {
            "interval": self.interval,
            "conditional": self.conditional,
            "posterior": self.posterior,
            "confusion": self.confusion,
            "errors": self.errors,
        }
        limits = [
            {"limit": str(result.limit), "value": result.value, **self._about(result)}
            for result in self.limits
        ]
        return {"value": self.value, "limits": limits, **present(fields)}

    def _about(self, result: LimitResult) -> dict[str, Any]:
        return {"interval": result.interval, "broken": result.broken}

    def columns(self) -> notebook.Columns:
        classes, actions = self.problem.classes, self.problem.actions
        rates = {
            rate: [self.errors.get(name, {}).get(rate) for name in classes]
            for rate in ("miss", "false_alarm")
        }
        shares = zip(actions, self.given_class.T, strict=True)
        return {
            "class": classes,
            self.problem.payoff.word: list(self.conditional.values()),
            **(rates if self.errors else {}),
            **{f"share({action})": column for action, column in shares},
        }

    def to_frame(self) -> Any:
        """A row for each class: its expected gain or loss, error rates and share of each action."""
        return notebook.frame(self.columns())

    def lines(self) -> list[str]:
        return summary.of_evaluation(self)

    def _by_class(self, values: Array) -> ByName:
        known = zip(self.problem.classes, values.tolist(), self.problem.class_mass, strict=True)
        return {name: value + 0.0 if mass > 0 else None for name, value, mass in known}

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def __repr__(self) -> str:
        return f"<Evaluation: {self.goal.objective}, value {figure(self.value)}>"

    def _repr_html_(self) -> str:
        return notebook.html_text(self.lines())


def evaluated(rule: Rule, problem: Problem, goal: Goal) -> Evaluation:
    """Count what the rule does on the problem, with intervals if the problem has labels."""
    order = np.argsort(same_names(rule.actions, problem.actions, "actions"))
    source = problem.source
    if not (isinstance(source, Scores) and source.labelled and isinstance(rule, ScoreRule)):
        return Evaluation(problem, goal, rule, rule.tally(problem)[:, :, order])
    count = partial(_counted, rule.on(problem), order, problem.payoff.table, len(problem.mass))
    tally, spread = source.total(count)
    return Evaluation(problem, goal, rule, tally, spread=spread)


def counted(table: Array, groups: int, sample: Sample, shares: Array) -> tuple[Array, Spread]:
    """The tally and the spread of labelled rows that got these shares."""
    return sample.truth().tally(shares, groups), Spread.of(table, sample, shares)


def _counted(
    shares: Callable[[Sample], Array], order: Array, table: Array, groups: int, sample: Sample
) -> tuple[Array, Spread]:
    return counted(table, groups, sample, shares(sample)[order])


def nested(rows: Any, columns: Any, table: Array) -> ByName:
    """A table as a dict of dicts, with None for what is undefined."""
    cells = np.where(np.isnan(table), None, table).tolist()  # type: ignore[call-overload]
    return {row: dict(zip(columns, v, strict=True)) for row, v in zip(rows, cells, strict=True)}


def present(fields: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}
