"""What a measure depends on, besides the actions that the rows get."""

from __future__ import annotations

from lpdecide.model.measures import Measure, Parity
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import depends_on_class, parts_of


def needs_truth(problem: Problem, measure: Measure) -> bool:
    """Whether a measure depends on anything that a rule does not see."""
    base = measure.base
    counted = parts_of(base, problem.classes, problem.payoff)[0]
    by_class = depends_on_class(problem, measure)
    reweighted = problem.stated_prior is not None or base.prior is not None
    names = {name for factor in counted for name in factor}
    observed = (problem.inputs.observed and base.weight) or names & set(problem.inputs.predictions)
    is_unseen = problem.labelled and (by_class or reweighted or observed)
    return bool(is_unseen or _needs_blind_groups(problem, measure))


def needs_only_shares(problem: Problem, measure: Measure) -> bool:
    """Whether a measure asks how much of each stratum gets an action, and not which rows do.

    A stated prior merely weighs the rows, unless imputed classes can make a weight negative.
    """
    base = measure.base
    if base.kind not in ("share", "count", "mean", "total") or base.weight or base.prior:
        return False
    if problem.is_incomplete and problem.stated_prior is not None:
        return False
    has_amounts = any(parts_of(base, problem.classes, problem.payoff)[0].keys())
    is_hidden = depends_on_class(problem, measure) or _needs_blind_groups(problem, measure)
    return not (has_amounts or is_hidden)


def _needs_blind_groups(problem: Problem, measure: Measure) -> bool:
    features, columns = problem.features, [column for column, _ in measure.base.segment]
    columns += [measure.by or problem.scores.group] if isinstance(measure, Parity) else []
    return any(features.axes[features.axis(column, "")].blind for column in columns)
