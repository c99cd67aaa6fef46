"""What a solve returns."""

from __future__ import annotations

from typing import Any

from lpdecide.results import solution_text
from lpdecide.results.evaluation import Evaluation, present
from lpdecide.results.figures import LimitResult
from lpdecide.results.objective_words import objective_word
from lpdecide.results.solved import Solved
from lpdecide.util.text import figure


class Solution(Solved, Evaluation):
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
    path : tuple of str
        The algorithms that ran, in order.
    worst_prior : {class: float}
        For maximin. Where many priors are worst, ``worst_prior_range`` has each class's range.
    mixture : list of {"name", "weight", "rule"}
        For a small table whose rule draws: the deterministic rules that it mixes.
    likelihood_ratio : {"of", "over", "thresholds", "actions"}
        For two classes of a table or densities: the rule as thresholds on that ratio.
    information : {"measurement": float, "perfect": float}
        For Bayes without limits: what measuring, and knowing the class, add over acting blind.
    randomised_value : float
        For ``deterministic``: the value when the rule may draw.
    held_out : Evaluation
        For labelled scores: cross-validated figures for new rows. It is computed when first read.
    gap_costs : tuple of GapCost
        For each `gap` or `ratio` limit that the rows cannot pin down: its ``cost``, the
        ``small_groups``, and a ``free_bound``. It is computed when first read.
    one_point_looser : {int: float}
        For the few limits on rates with the highest prices, by position: what a bound looser by one
        point would gain. It is computed when first read, and is empty where solving is slow.
    tree : dict
        For ``tree``: nested as ``{column, cut or values, empty, yes, no}`` or
        ``{action, rows, rates}``. ``yes`` is for rows up to the cut, or with those values.
    unrestricted_value : float
        For ``tree``: the value of the same solve without it. It is computed when first read.
    tree_cost : TreeCost
        For ``tree``: how much of that rule's gain the tree keeps. It is computed when first read.
    value_by_leaves : {int: float or None}
        For ``tree``: the best value with at most so many leaves. Each takes another solve.
    notes : tuple of str
        What else the reader should know, in words.
    details : dict
        Further fields of the JSON output that belong to the kind of source.
    """

    @property
    def estimated_prior(self) -> dict[Any, float] | None:
        problem = self.problem
        if problem.prior is None or not problem.prior_is_estimated:
            return None
        return dict(zip(problem.classes, problem.prior.tolist(), strict=True))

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
            "rule": rule.form.by_measurement(rule),
            "cuts": rule.cuts,
            "tree": self.tree,
            "unrestricted_value": self.unrestricted_value,
            "tree_cost": self.tree_cost and self.tree_cost.to_dict(),
            "worst_prior": self.worst_prior,
            "worst_prior_range": self.worst_prior_range,
            "mixture": self.mixture,
            "likelihood_ratio": self.likelihood_ratio,
            "estimated_prior": self.estimated_prior,
            "information": self.information,
            "randomised_value": self.randomised_value,
            "held_out": new and new.to_dict() | present({"notes": list(new.goal.remarks) or None}),
            "gap_costs": [cost.to_dict() for cost in self.gap_costs] or None,
            "confidence": self.goal.confidence if self.problem.is_learned else None,
            "notes": [*self.remarks, *self.notes] or None,
        }
        proof = {"gap": self.gap, "backend": self.backend, "method": self.method}
        figures = {**super().to_dict(), **present(fields), **(self.details or {})}
        return {"status": self.status, **figures, **proof}

    @property
    def _shown_agreement(self) -> None:
        """The fitted rows would flatter it."""

    def _about(self, result: LimitResult) -> dict[str, Any]:
        return {"price": result.price}

    def summary(self, details: bool = False) -> str:
        """What ``print`` shows; with ``details``, also every formula and table."""
        return "\n".join(self.lines(details))

    def lines(self, details: bool = False) -> list[str]:
        return solution_text.in_full(self) if details else solution_text.in_brief(self)

    def __repr__(self) -> str:
        return f"<Solution: {self.status}, {objective_word(self)}, value {figure(self.value)}>"
