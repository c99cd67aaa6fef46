"""The user's gains as cost tables (D, actions). This loads no scipy, so Bayes starts quickly."""

from __future__ import annotations

import numpy as np

from lpdecide.core.argmin import Level, regrets
from lpdecide.model.problem import Problem
from lpdecide.util.arrays import Array


def expected(problem: Problem, table: Array) -> Array:
    """The table whose product with a tally is the mean of this one under the prior."""
    return problem.features.weighted(table, problem.per_unit("the expected gain or loss"))


def even_regret(problem: Problem) -> Array:
    """The sum of the classes' conditional regrets, each on a scale of 0 to 1.

    Every class counts in it, so of several optimal rules the one that minimises it is admissible.
    """
    table = regrets(problem.loss)
    span = problem.features.by_class(table.max(axis=1) * np.abs(problem.mass).sum(axis=0))
    return problem.features.weighted(table, 1 / np.where(span > 0, span, np.inf))


def per_row(problem: Problem, loss: Array) -> Level:
    """A table that applies to tallies as a level, in the units of one row's loss."""
    return Level(loss[None] * problem.class_mass.sum())
