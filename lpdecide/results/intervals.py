"""Sampling intervals for what was counted on labelled rows."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lpdecide.core.block import Block
from lpdecide.core.priors import worst_prior
from lpdecide.model.goal import Goal
from lpdecide.model.objectives import conditional_payoff, judged_by_class, prior_bounds
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.util.arrays import Array, ReadOnly

Interval = tuple[float, float]

# Each end of a 95% interval may be wrong this often.
_TAIL = 0.025


def binomial_bounds(events: Array, trials: Array, tail: float) -> tuple[Array, Array]:
    """Clopper and Pearson's exact bounds, each wrong with probability at most ``tail``."""
    from scipy.special import betaincinv

    others = trials - events
    low = np.where(events > 0, betaincinv(events, others + 1, tail), 0.0)
    return low, np.where(others > 0, betaincinv(events + 1, others, 1 - tail), 1.0)


def weight_sums(weights: Array) -> Array:
    return np.array([weights.sum(), weights @ weights, (weights % 1).sum()])


def rows_per_weight(sums: Array) -> float:
    """Whole weights count rows. For others this gives Kish's effective sample size."""
    total, squared, fractional = sums
    return total / squared if fractional else 1.0


def widest_gap(low: Array, high: Array) -> float:
    """The most by which one group's rate can exceed another's."""
    return float((high[:, None] - low)[~np.eye(len(low), dtype=bool)].max(initial=0))


@dataclass(frozen=True, eq=False)
class Moments(ReadOnly):
    """The second moments that intervals need beside the tally.

    ``squares`` holds each class's weighted sum of squared gains, and
    ``weights`` is from `weight_sums`.
    """

    squares: Array
    weights: Array

    @staticmethod
    def of(table: Array, truth: Block, classes: int, shares: Array) -> Moments:
        squares = (shares * truth.costs(table[None]) ** 2).sum(axis=0) * truth.weight
        return Moments(squares @ truth.x[:, :classes], weight_sums(truth.weight))

    def __add__(self, other: Moments) -> Moments:
        return Moments(self.squares + other.squares, self.weights + other.weights)

    def of_measure(self, quotient: Quotient, tally: Array) -> Interval | None:
        counts, given = tally * rows_per_weight(self.weights), quotient.denominator
        sums = np.array([quotient.sums(t, counts) for t in (quotient.numerator, given, given**2)])
        if quotient.value(tally) is None or not quotient.measure.base.is_rate:
            return None
        top, bottom, squared = sums[:, sums[1] > 0]
        trials = bottom**2 / squared  # Fewer than the rows, where a prior reweights the classes.
        low, high = binomial_bounds(top / bottom * trials, trials, _TAIL / len(trials))
        if not quotient.measure.is_parity:
            return float(low[0]), float(high[0])
        if quotient.measure.kind == "ratio":
            return float(low.min() / high.max()), min(
                1.0, float(high.min() / (low.max() or high.min()))
            )
        return max(0.0, float(low.max() - high.min())), widest_gap(low, high)

    def of_objective(self, problem: Problem, goal: Goal, tally: Array) -> Interval | None:
        if goal.objective.measure is not None and goal.objective.measure.kind == "macro_f1":
            return None
        if goal.objective.measure is not None:
            return self.of_measure(Quotient.of(problem, goal.objective.measure), tally)
        means = conditional_payoff(problem, tally)
        variances = np.maximum(self.squares * problem.per_class - means**2, 0)
        errors = variances * problem.per_class / rows_per_weight(self.weights)
        if goal.objective.is_worst_case:
            sign, bounds = -goal.objective.sign(problem), prior_bounds(problem, goal)
            margin = NormalDist().inv_cdf(1 - _TAIL / len(means)) * np.sqrt(errors)
            judged = judged_by_class(problem, goal, tally)
            ends = [worst_prior(sign * x, bounds) @ x for x in (judged - margin, judged + margin)]
            return float(ends[0]), float(ends[1])
        assert problem.prior is not None
        mean, variance = problem.prior @ means, problem.prior**2 @ errors
        if problem.stated_prior is None:  # The class frequencies are sampled too.
            rows = problem.class_mass.sum() * rows_per_weight(self.weights)
            variance += problem.prior @ (means - mean) ** 2 / rows
        margin = NormalDist().inv_cdf(1 - _TAIL) * np.sqrt(variance)
        return float(mean - margin), float(mean + margin)
