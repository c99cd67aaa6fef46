"""Read an objective off a tally."""

from __future__ import annotations

import numpy as np

from lpdecide.core.priors import worst_prior
from lpdecide.model.goal import REGRET, Goal
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import measure_value
from lpdecide.util.arrays import Array


def conditional_payoff(problem: Problem, tally: Array) -> Array:
    """The expected gain or loss given each class; 0 for a class with no weight."""
    earned = (tally.sum(axis=0) * problem.table).sum(axis=1)
    return problem.features.by_class(earned) * problem.per_class


def judged_by_class(problem: Problem, goal: Goal, tally: Array) -> Array:
    """The same, or for minimax regret each class's loss above its least."""
    conditional = conditional_payoff(problem, tally)
    if goal.objective.kind != REGRET:
        return conditional
    loss = conditional if problem.payoff.is_loss else -conditional
    return loss - problem.least_loss * problem.per_class


def prior_bounds(problem: Problem, goal: Goal) -> Array:
    """The lowest and highest prior of each class that maximin guards against: (2, classes)."""
    if goal.prior_range is None:
        return np.repeat([[0.0], [1.0]], len(problem.classes), axis=1)
    return goal.prior_range


def objective_value(problem: Problem, goal: Goal, tally: Array) -> float | None:
    """The objective in the user's terms, or None where it is undefined."""
    if goal.objective.measure is not None:
        return measure_value(problem, goal.objective.measure, tally)
    conditional = judged_by_class(problem, goal, tally)
    prior = problem.prior
    if goal.objective.is_worst_case:
        losses = -goal.objective.sign(problem) * conditional
        prior = worst_prior(losses, prior_bounds(problem, goal))
        if (prior * (problem.class_mass <= 0)).any():
            return None
    return None if prior is None else float(prior @ conditional) + 0.0
