"""What the rows say of each group's true rate under a rule, and so of the largest gap.

A group's count c has sampling variance v. The *pooled curve* m is what the group would get if its
rows were like everybody's: the rule for that group, applied to all the rows. Then

    c = rate + noise of variance v,        rate = m + mu + tau * (a standard normal).

This is Fay and Herriot's model for small areas, with flat priors on mu and on the spread tau. A
threshold that is fitted to c moves m with it, so the fit hardly changes what c - m says of tau.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy.special import chdtri

from lpdecide import tolerances as tol
from lpdecide.learning.priced import WORKING_ROWS
from lpdecide.learning.sampling import counts_of, in_order, thinned
from lpdecide.model.features import Axis
from lpdecide.model.measures import Measure, Parity
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.sample import Coded, Sample
from lpdecide.results.intervals import TAIL
from lpdecide.rules.rule import Rule
from lpdecide.util.arrays import Array

# With these, an expected gap is simulated to about 1% of itself.
_DRAWS, _SPREADS = 2_000, 100
# The prior on tau ends at this many times the widest difference or error that the rows show.
_WIDEST_SPREAD = 10
# The pooled curves of all the groups together decide about this many rows at most.
_MOST_DECIDED, _LEAST_POOLED = 400_000, 2_000


def disparity(measure: Measure, rates: Array) -> Array:
    """The gap, or 1 less the ratio, along the last axis."""
    if measure.kind == "gap":
        return np.ptp(rates, axis=-1)
    rates = rates.clip(0)
    return np.ptp(rates, axis=-1) / np.maximum(rates.max(axis=-1), tol.TINY)


@dataclass(frozen=True, eq=False)
class GapPosterior:
    """The arrays have an entry for each group whose rate is defined, which ``defined`` marks.

    ``least_spreads`` is a floor under each draw of tau, in standard errors.
    """

    quotient: Quotient
    defined: Array
    counted: Array
    variance: Array
    pooled: Array
    least_spreads: Array | float = 0.0

    @cached_property
    def draws(self) -> Array:
        """The true rates: (draws, groups)."""
        if not self.variance.all():  # The rule treats every row alike.
            return self.counted[None]
        residual, (common, separate) = self.counted - self.pooled, self._normals()
        precision = 1 / (self.variance + self._spreads[:, None] ** 2)
        total, shrinkage = precision.sum(axis=1), self.variance * precision
        mean = (precision @ residual / total + common / np.sqrt(total))[:, None]
        error = np.sqrt((1 - shrinkage).clip(0) * self.variance)
        return self.counted + shrinkage * (mean - residual) + error * separate

    @property
    def shrinkage(self) -> Array:
        """How far each count is drawn towards the pooled curve, on average."""
        if not self.variance.all():
            return np.ones(len(self.variance))
        return (self.variance / (self.variance + self._spreads[:, None] ** 2)).mean(axis=0)

    @cached_property
    def _spreads(self) -> Array:
        """For each draw, a quantile of the posterior of tau."""
        residual, error = self.counted - self.pooled, np.sqrt(self.variance)
        widest = _WIDEST_SPREAD * max(np.ptp(residual), error.max())
        spreads = np.geomspace(error.min() / _SPREADS, widest, _SPREADS)
        precision = 1 / (self.variance + spreads[:, None] ** 2)
        total = precision.sum(axis=1)
        centre = precision @ residual / total
        misfit = (precision * (residual - centre[:, None]) ** 2).sum(axis=1)
        # The grid is even in log tau, so a flat prior weighs each point by tau.
        log_mass = np.log(spreads) + (np.log(precision).sum(axis=1) - np.log(total) - misfit) / 2
        mass = np.exp(log_mass - log_mass.max()).cumsum()
        at = np.searchsorted(mass / mass[-1], (np.arange(_DRAWS) + 0.5) / _DRAWS)
        return np.maximum(spreads[at], self.least_spreads * error.mean())

    def no_more_alike_than(self, free: GapPosterior) -> GapPosterior:
        """For blind groups, given the posterior under the rule with no parity limits.

        Their pooled curve is flat, so counts that a fit has made equal would pass for evidence that
        the groups are alike.
        """
        if not (_axis_of(self.quotient).blind and free.variance.all()):
            return self
        return replace(self, least_spreads=free._spreads / np.sqrt(free.variance).mean())

    def _normals(self) -> tuple[Array, Array]:
        """In opposite pairs, and dealt out by name so that the order of the rows plays no part."""
        half = np.random.default_rng(0).normal(size=(_DRAWS // 2, 1 + len(self.counted)))
        normals = np.stack([half, -half], axis=1).reshape(_DRAWS, -1)
        rank = np.argsort(np.argsort([str(name) for name in self.names]))
        return normals[:, 0], normals[:, 1 + rank]

    @property
    def names(self) -> list[object]:
        return [self.quotient.names[at] for at in np.flatnonzero(self.defined)]

    @cached_property
    def rates(self) -> Array:
        """The best estimate of each."""
        return self.draws.mean(axis=0)

    def disparities(self, rates: Array | None = None) -> Array:
        """One for each draw; with ``rates``, as they would be if those were the estimates."""
        draws = self.draws if rates is None else self.draws + (rates - self.rates)
        return disparity(self.quotient.measure, self.possible(draws))

    def possible(self, draws: Array) -> Array:
        return draws.clip(0, 1) if self.quotient.measure.base.is_rate else draws

    @cached_property
    def expected(self) -> float:
        return float(self.disparities().mean())

    @cached_property
    def error(self) -> float:
        return float(self.disparities().std())

    def interval(self) -> tuple[float, float]:
        """For the disparity, at 95%.

        Groups need not differ normally: one may stand apart. Half of each tail is set aside for
        that. No interval from a smooth prior reaches tau = 0, where the groups are alike, so that
        case is added unless Cochran's test rules it out.
        """
        low, high = np.quantile(self.disparities(), [TAIL / 2, 1 - TAIL / 2])
        if self.variance.all():
            residual = self.counted - self.pooled
            centre = np.average(residual, weights=1 / self.variance)
            if ((residual - centre) ** 2 / self.variance).sum() < chdtri(len(residual) - 1, TAIL):
                alike = disparity(self.quotient.measure, self.pooled + centre)
                low, high = min(low, max(alike - self.error, 0)), max(high, alike)
        return float(low), float(high)


class GroupRows:
    """A problem's rows, ready to give the posterior of any rule and parity measure."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.is_whole = problem, problem.scores.rows <= WORKING_ROWS
        if self.is_whole:
            self.sample = in_order(problem, problem.scores.sample())
        else:
            self.sample = thinned(problem, WORKING_ROWS, as_many=True)

    def posterior(self, measure: Measure, rule: Rule, tally: Array) -> GapPosterior | None:
        """None if fewer than two groups have a rate to compare."""
        quotient = Quotient.of(self.problem, measure)
        counted = quotient.by_group(tally)
        defined = ~np.isnan(counted)
        if defined.sum() < 2:
            return None
        bottom = quotient.denominators(tally)[defined]
        variance = self._variances(quotient, rule, _centres(quotient, tally))[defined] / bottom**2
        # A group's total is its mean times its part of all the rows.
        part = quotient.sums(quotient.bottom, tally)[defined] / bottom
        pooled = self._pooled(quotient, rule)[defined] * part
        counted = counted[defined]
        pooled = np.where(np.isnan(pooled), counted, pooled)
        return GapPosterior(quotient, defined, counted, variance, pooled)

    def _variances(self, quotient: Quotient, rule: Rule, rates: Array) -> Array:
        """Of each group's numerator less its rate times its denominator."""
        errors = partial(_errors, quotient, rule, rates)
        if self.is_whole or not self.problem.source.clustered:
            squares, fourth_powers, clustered = errors(self.sample)
        else:  # Thinning breaks up the clusters.
            source = self.problem.scores
            squares, fourth_powers, clustered = source.total(errors, self.problem.features)
        if clustered:
            cluster, group, error = map(np.concatenate, zip(*clustered, strict=True))
            pair = np.unique(cluster, return_inverse=True)[1] * len(rates) + group
            pairs, position = np.unique(pair, return_inverse=True)
            sums = np.bincount(position, error)
            squares = np.maximum(squares, np.bincount(pairs % len(rates), sums**2, len(rates)))
        # Half of a typical event is added, so that a group with none is not taken as certain.
        return squares + fourth_powers / max(squares.sum(), tol.TINY) / 2

    def _pooled(self, quotient: Quotient, rule: Rule) -> Array:
        """Each group's rate if all the rows were put in it."""
        axis = _axis_of(quotient)
        most = max(_MOST_DECIDED // len(quotient.names), _LEAST_POOLED)
        rows, rates = self.sample[:: -(-len(self.sample) // most)], []
        for name in quotient.names:
            everyone = Coded(axis.values, np.full(len(rows), axis.values.index(name)))
            moved = replace(rows, groups={**rows.groups, axis.column: everyone})
            cell = _cells(quotient, moved)
            top, bottom = (np.bincount(cell, x) for x in _terms(quotient, rule, moved)[1:])
            rates.append(np.mean(top[bottom > 0] / bottom[bottom > 0]) if bottom.any() else np.nan)
        return np.array(rates)


def _axis_of(quotient: Quotient) -> Axis:
    measure, problem = quotient.measure, quotient.problem
    assert isinstance(measure, Parity)
    return problem.features.axes[problem.features.axis(measure.by or problem.source.group, "")]


def _is_by_class(quotient: Quotient) -> bool:
    """Balanced accuracy is a mean of each class's own rate, so the class sizes add no noise."""
    return quotient.measure.base.kind == "balanced_accuracy" and quotient.problem.labelled


def _cells(quotient: Quotient, sample: Sample) -> Array:
    """Each row's class if the measure goes by class, and otherwise 0."""
    if sample.labels is None or not _is_by_class(quotient):
        return np.zeros(len(sample), np.intp)
    return sample.labels


def _centres(quotient: Quotient, tally: Array) -> Array:
    """The counted rates: (groups, cells)."""
    if not _is_by_class(quotient):
        return np.nan_to_num(quotient.by_group(tally))[:, None]
    features = quotient.problem.features
    of_class = np.arange(features.size)[:, None] % features.classes
    rates = [quotient.by_group(tally * (of_class == at)) for at in range(features.classes)]
    return np.nan_to_num(rates).T


def _terms(quotient: Quotient, rule: Rule, sample: Sample) -> tuple[Array, Array, Array]:
    """Each row's group, and what it adds to that group's numerator and denominator."""
    features = quotient.problem.features
    truth = features.truth(sample)
    weighted = rule.shares(sample) * truth.weight
    top, bottom = (
        (truth.costs(quotient.spread(table)) * weighted).sum(axis=0)
        for table in (quotient.numerator, quotient.denominator)
    )
    group = np.zeros(features.strata, np.intp)  # A row outside every group adds nothing.
    group[quotient.strata] = quotient.group
    return group[truth.strata], top, bottom


def _errors(
    quotient: Quotient, rule: Rule, rates: Array, sample: Sample
) -> tuple[Array, float, list[tuple[Array, Array, Array]]]:
    """The rows' squared errors by group, their fourth powers, and any clusters' own errors."""
    group, top, bottom = _terms(quotient, rule, sample)
    error = top if quotient.is_total else top - rates[group, _cells(quotient, sample)] * bottom
    counts = np.maximum(counts_of(sample), tol.TINY)
    squares = error**2 / counts
    clustered = [] if sample.clusters is None else [(sample.clusters, group, error)]
    return np.bincount(group, squares, len(rates)), (squares**2 / counts).sum(), clustered
