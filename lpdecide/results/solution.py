"""What a solve returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lpdecide.model.rates import Limit
from lpdecide.results import summary
from lpdecide.results.evaluation import ByName, Evaluation, LimitResult, nested, present
from lpdecide.rules.table import TableRule
from lpdecide.util.arrays import Array
from lpdecide.util.text import figure

_MOST_STEPS = 4


@dataclass(frozen=True)
class Clash:
    """One limit of a smallest clashing set, and its best value with the others of the set kept."""

    limit: Limit
    reachable: float | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Evaluation):
    """The best rule, with every figure of `Evaluation` and these. ``print`` it for a summary.

    Attributes
    ----------
    rule : Rule
    status : str
        ``optimal`` if our own check proves it, else ``feasible``: the limits are met.
    gap : float or None
        The proved distance from the optimum; None where a search proves nothing.
    backend, method : str
        What solved the linear programs, and how the problem was brought to them.
    worst_prior : {class: float}
        For maximin.
    baseline_value : float
        The objective under the baseline rule.
    information : {"measurement": float, "perfect": float}
        For Bayes without limits: what measuring, and knowing the class, add over acting blind.
    randomised_value : float
        For ``deterministic``: the value when the rule may draw.
    held_out : Evaluation
        For labelled scores: cross-validated figures for new rows. It is computed when first read.
    notes : tuple of str
        What else the reader should know, in words.
    details : dict
        Further fields of the JSON output that belong to the kind of source.
    """

    status: str
    gap: float | None
    backend: str
    method: str
    prices: tuple[float | None, ...] = ()
    duals: Array | None = None
    worst_prior: ByName | None = None
    baseline_value: float | None = None
    information: dict[str, float] | None = None
    randomised_value: float | None = None
    notes: tuple[str, ...] = ()
    details: dict[str, Any] | None = None
    cross_validate: Callable[[], Evaluation | None] | None = None
    value_under: Callable[[tuple[Limit, ...]], float | None] | None = None

    @cached_property
    def limits(self) -> tuple[LimitResult, ...]:
        prices = self.prices or [None] * len(self.goal.limits)
        results = zip(super().limits, prices, strict=True)
        return tuple(replace(result, price=price) for result, price in results)

    @cached_property
    def held_out(self) -> Evaluation | None:
        return self.cross_validate() if self.cross_validate else None

    @cached_property
    def one_point_looser(self) -> dict[int, float]:
        """For the dearest few limits, by position: what a bound looser by 0.01 would gain.

        A price is only the slope at the start of that step, so the problem is solved again.
        """
        if self.value_under is None or self.value is None:
            return {}
        prices = {at: result.price for at, result in enumerate(self.limits) if result.price}
        gains, sign = {}, self.goal.objective.sign(self.problem)
        for at in sorted(prices, key=lambda at: -prices[at])[:_MOST_STEPS]:
            limits = list(self.goal.limits)
            limits[at] = limits[at].loosened(0.01)
            if (value := self.value_under(tuple(limits))) is not None:
                gains[at] = sign * (value - self.value)
        return gains

    @property
    def boundaries(self) -> list[float] | None:
        """For densities of one measurement: the points where the action changes, ascending."""
        return (self.details or {}).get("boundaries")

    @property
    def integration_error(self) -> float | None:
        """For densities: how far each P(action | class) may be off."""
        return (self.details or {}).get("integration_error")

    def to_dict(self) -> dict[str, Any]:
        rule, new = self.rule, self.held_out
        fields = {
            "rule": nested(rule.measurements, rule.actions, rule.matrix)
            if isinstance(rule, TableRule)
            else None,
            "worst_prior": self.worst_prior,
            "baseline_value": self.baseline_value,
            "information": self.information,
            "randomised_value": self.randomised_value,
            "held_out": new and new.to_dict(),
            "confidence": self.goal.confidence,
            "notes": list(self.notes) or None,
        }
        proof = {"gap": self.gap, "backend": self.backend, "method": self.method}
        figures = {**super().to_dict(), **present(fields), **(self.details or {})}
        return {"status": self.status, **figures, **proof}

    def _about(self, result: LimitResult) -> dict[str, Any]:
        return {"price": result.price}

    def lines(self) -> list[str]:
        return summary.of_solution(self)

    def __repr__(self) -> str:
        return f"<Solution: {self.status}, {self.goal.objective}, value {figure(self.value)}>"
