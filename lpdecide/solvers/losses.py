"""The user's gains as loss tables. This needs no LP library, so Bayes rules start quickly."""

from __future__ import annotations

import numpy as np

from lpdecide.core.argmin import Link, regrets
from lpdecide.model.problem import Problem
from lpdecide.util.arrays import Array


def weighted(problem: Problem, table: Array, by_class: Array) -> Array:
    """A table (D, actions) with each class's rows multiplied by that class's number."""
    return table * np.tile(by_class, 1 + len(problem.payoff.amounts))[:, None]


def bayes_loss(problem: Problem) -> Array:
    """The table (D, actions) whose product with a tally is the expected loss."""
    return weighted(problem, problem.payoff.loss, problem.per_unit("the expected gain or loss"))


def bayes_regret(problem: Problem) -> Array:
    """`bayes_loss` less a constant. Subtracting first keeps small steps beside a large offset."""
    unit = problem.per_unit("the expected gain or loss")
    return weighted(problem, regrets(problem.payoff.loss), unit)


def even_regret(problem: Problem) -> Array:
    """The sum of the classes' conditional regrets, each on a scale of 0 to 1.

    Every class counts in it, so of several optimal rules the one that minimises it is beaten on
    every class by no other.
    """
    table = regrets(problem.payoff.loss)
    sizes = table.max(axis=1) * np.abs(problem.mass).sum(axis=0)
    span = sizes.reshape(-1, len(problem.classes)).sum(axis=0)
    return weighted(problem, table, 1 / np.where(span > 0, span, np.inf))


def per_row(problem: Problem, loss: Array) -> Link:
    """A link for a table that applies to tallies, in the units of one row's loss."""
    return Link(loss.reshape(-1, *problem.payoff.table.shape) * problem.class_mass.sum())
