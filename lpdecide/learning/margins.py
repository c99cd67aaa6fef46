"""What must be added to a count on the fitted rows, for a limit to hold on new ones on average.

1. Half a row. A threshold that has k of n rows beyond it has (k + 1/2) / (n + 1) of new rows there.
2. The model's optimism about the rows that it was fitted to.

Even a threshold with no event beyond it has about one on new rows. So a rule must put enough in a
fractional limit's denominator for its cap to allow one event.

Under ``confidence: fitted`` nothing is added. Every array here has an entry for each constraint.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.core.argmin import Level
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Term
from lpdecide.model.dependence import needs_truth
from lpdecide.model.features import Features
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit, Parity, cap_of
from lpdecide.model.problem import Problem
from lpdecide.model.quotient import Quotient
from lpdecide.model.sample import Sample
from lpdecide.model.sources import counts_in
from lpdecide.solvers.formulation import linear
from lpdecide.util.arrays import Array

# A count that is within this share of its standard error from the bound is near enough.
_NEAR = 0.1


def row_sizes(problem: Problem) -> Array:
    """The sums of each weighted feature's size and of its square: (3, strata, D).

    The third is what the second would be, if the rows of each class and stratum were equal. Where
    classes are imputed, two more are the first two for whole rows, which need no class.
    """
    features = problem.features
    sample_free = not (features.factors or problem.scores.is_weighted or problem.is_incomplete)
    if sample_free and problem.labelled:
        return np.array([problem.mass] * 3)
    (size, squared, *whole), counts = problem.scores.total(partial(_sizes, features), features)
    counts = np.tile(counts, size.shape[1] // counts.shape[1])
    evened = squared if whole else size**2 / np.maximum(counts, tol.TINY)
    return np.array([size, squared, evened, *whole])


def _sizes(features: Features, sample: Sample) -> tuple[Array, Array]:
    blocks, each, sums = [features.truth(sample)], 1 if sample.counts is None else sample.counts, []
    if sample.imputed is not None:
        alike = np.zeros(len(sample), np.intp)
        blocks.append(features.truth(replace(sample, labels=alike, imputed=None)))
    for truth in blocks:
        sizes = truth.absolute()
        squares = replace(truth, x=truth.x**2, weight=truth.weight**2 / each)
        sums += [sizes.mass(features.strata), squares.mass(features.strata)]
    return np.array(sums), counts_in(features, sample)[0]


@dataclass(frozen=True, eq=False)
class Margins:
    """``row`` is what a typical event adds, as the largest rows weigh it. ``fixed`` is the half row
    of each plain limit, and ``unseen`` marks the constraints that need the truth.
    A fractional limit has its row of ``denominators``, and is at most ``caps`` of that. On
    average, a rule must put ``least_denominators`` there. ``event`` is the weight of a row that
    counts against such a limit.

    ``program`` is for the model. No count can be trusted to be 0 on new rows, so on average a cap
    of 0 bans its action. On the fitted rows it is a cap like any other.
    """

    goal: Goal
    program: Program
    row: Array
    fixed: Array
    unseen: Array
    caps: Array
    denominators: sparse.csr_array
    event: Array
    least_denominators: Array

    @staticmethod
    def of(problem: Problem, goal: Goal, program: Program, sizes: Array) -> Margins:
        size, squared, evened, *whole = (np.repeat(x.ravel(), program.shape[2]) for x in sizes)
        row = _typical_step(abs(program.matrix), size, squared)
        unseen = [True, *(needs_truth(problem, limit.measure) for limit in goal.limits)]
        lengths = [len(term) for term in program.terms]
        if whole:
            plain = _typical_step(abs(program.matrix), *whole)
            row = np.where(np.repeat(unseen, lengths), row, plain)
        fixed, event = np.zeros((2, len(row)))
        terms = []
        for limit, (term, at), hidden in zip(
            goal.limits, list(program.split(np.arange(len(row))))[1:], unseen[1:], strict=True
        ):
            if goal.confidence == FITTED and hidden and term.is_zero_cap:
                term = replace(term, ban=None, size=float(row[at].max()))
            terms.append(term)
            if goal.confidence == FITTED or type(term) is not Term or term.ban is not None:
                continue
            fixed[at], cap = row[at] * _half_row(limit), cap_of(limit)
            if limit.measure.is_fractional and 0 < cap < 1:
                event[at], fixed[at] = _fractional_margin(term, cap, size, squared)
            elif hidden and limit.measure.is_rate and 0 < cap < 0.5:
                even_row = _typical_step(abs(term.matrix), size, evened)
                row[at], fixed[at] = _rate_margin(row[at], even_row, cap)
        bans = [term.ban for term in terms if term.ban is not None]
        ban = Level(sum(bans[1:], bans[0]), 0.0) if bans else None
        for_model = replace(program, limits=tuple(terms), ban=ban)
        caps = np.repeat([0, *map(cap_of, goal.limits)], lengths)
        denominators = [sparse.csr_array(term.matrix.shape) for term in program.terms]
        for at, limit in enumerate(goal.limits, 1):
            if limit.measure.is_fractional:
                quotient = Quotient.of(problem, limit.measure)
                denominators[at] = linear(problem, quotient.spread(quotient.denominator)).matrix
        stacked = sparse.vstack(denominators, format="csr")
        least = event * (1 - caps) / np.maximum(caps, tol.TINY)
        if problem.fixed_tally is not None:
            least = np.maximum(least - stacked @ problem.fixed_tally.ravel(), 0)
        return Margins(
            goal, for_model, row, fixed, np.repeat(unseen, lengths), caps, stacked, event, least
        )

    def _where(self, flags: list[bool]) -> Array:
        return np.repeat(flags, [len(term) for term in self.program.terms])

    @property
    def is_fractional(self) -> Array:
        return np.diff(self.denominators.indptr) > 0

    def shortfall(self, tally: Array) -> Array:
        """What each denominator lacks of the least, in units of activity. Mostly 0."""
        least, held = self.least_denominators, self.denominators @ tally.ravel()
        return np.where(
            (least > 0) & (held < least * (1 - tol.LIMIT)), self.caps * (least - held), 0
        )

    @cached_property
    def shrinkage(self) -> Array:
        """How far each count is moved towards the model's figure. See `Parity`."""
        parts = [np.zeros(len(term)) for term in self.program.terms]
        for part, limit in zip(parts[1:], self.goal.limits, strict=True):
            if isinstance(limit.measure, Parity) and limit.measure.shrinkage:
                part[:] = limit.measure.shrinkage
        return np.concatenate(parts)

    @property
    def in_gap(self) -> Array:
        return self._where([isinstance(term, Gap) for term in self.program.terms])

    @property
    def in_objective(self) -> Array:
        """The parts of an objective that is the worst of several."""
        return self._where([len(self.program.objective) > 1, *(False for _ in self.program.limits)])

    @property
    def moving(self) -> Array:
        """Those whose offset can change the rule."""
        limits = (term.ban is None for term in self.program.limits)
        return self._where([len(self.program.objective) > 1, *limits])

    @property
    def can_be_waived(self) -> bool:
        return bool(self.fixed[~self.unseen].any())

    def waived(self) -> Margins:
        """For limits that need no labels and leave no room, such as capacities that sum to 1."""
        return replace(self, fixed=np.where(self.unseen, self.fixed, 0))

    def for_last_crossing(self, priced: Array) -> Margins:
        """For the boldest threshold that meets the one limit, a precision with two classes.

        Its count goes up and down as the threshold falls, so it may cross its bound many times.
        The root search stops at any crossing, and the last one is worth more. Reversed in time the
        count is a martingale with a drift, so the last crossing flatters it by 1 - 2 cap - drift
        events. The drift is what a row at the threshold adds, which the ``priced`` losses (2, 2)
        of the root tell.
        """
        # That row's two classes weigh so that both actions cost it the same.
        at_threshold = np.abs(priced[::-1, 0] - priced[::-1, 1])
        step = np.outer(at_threshold, [1, -1]).ravel()
        assigned = (self.denominators @ step)[-1]
        drift = max((self.program.matrix @ step)[-1] / assigned, 0) if assigned else 0
        return replace(self, fixed=np.maximum(2 * self.fixed - self.event * drift, 0))

    @property
    def needs_optimism(self) -> bool:
        limited = self.unseen & self.moving & ~self.in_objective & (self.shrinkage == 0)
        return self.goal.confidence != FITTED and bool(limited.any())

    def optimism(self, tally: Array | None) -> Array:
        if tally is None:
            return np.zeros(len(self.row))
        return np.where(self.moving & ~self.in_objective, self.program.matrix @ tally.ravel(), 0)

    def added(self, activity: Array, duals: Array, optimism: Array) -> tuple[Array, Array]:
        """The direction in which each count does harm, and the count with its margin."""
        side, margin = np.ones(len(activity)), self.fixed + np.maximum(optimism, 0)
        measures = [self.goal.objective.measure, *(limit.measure for limit in self.goal.limits)]
        for measure, (term, at) in zip(
            measures, self.program.split(np.arange(len(side))), strict=True
        ):
            if not isinstance(term, Gap):
                continue
            values = activity[at]
            side[at] = np.sign(duals[at])
            side[at] = np.where(
                side[at] == 0,
                np.where(values >= (values.min() + values.max()) / 2, 1, -1),
                side[at],
            )
            margin[at] = optimism[at]
            if self.goal.confidence != FITTED and measure is not None and measure.base.is_rate:
                margin[at] += self.row[at] * (0.5 - values)
            # Groups that must be equal have no side to be safe on.
            room = term.bound + (1 - term.slope) * values.max()
            margin[at] = side[at] * np.clip(side[at] * margin[at], 0, room / 4)
        # An estimate is already one for new rows.
        return side, activity + np.where(self.shrinkage > 0, 0, margin)

    def band(self, tally: Array) -> Array:
        """How far inside its bound a count may stay: one row, or a little of its noise."""
        if self.goal.confidence == FITTED:
            return self.row
        return np.maximum(self.row * (1 - self.shrinkage), _NEAR * self.noise(tally))

    def noise(self, tally: Array) -> Array:
        """About the standard error of each count."""
        return np.sqrt(self.row * (abs(self.program.matrix) @ np.abs(tally.ravel())))


def _typical_step(matrix: sparse.csr_array, size: Array, squared: Array) -> Array:
    """The mean of what a row adds to each activity, where each row counts by what it adds."""
    return matrix.power(2) @ squared / np.maximum(matrix @ size, tol.TINY)


def _fractional_margin(term: Term, cap: float, size: Array, squared: Array) -> tuple[Array, Array]:
    """The weight of an event, and the half row. Both are 0 where no margin is needed.

    An event raises the activity and any other row lowers it. Under a prior the first can be a
    hundred times the second, so each is measured alone. For equal rows this is `_half_row`.
    """
    rise = _typical_step(term.matrix.maximum(0), size, squared)
    fall = _typical_step((-term.matrix).maximum(0), size, squared)
    event = rise / (1 - cap)
    half_row = (rise - np.minimum(fall, cap * event)) / 2
    is_needed = half_row > tol.LIMIT * event
    return event * is_needed, half_row * is_needed


def _rate_margin(row: Array, even_row: Array, cap: float) -> tuple[Array, Array]:
    """The typical event and the margin. ``even_row`` is ``row`` if each class's rows were equal.

    A few large amounts can make ``row`` exceed the whole cap. No rule that passes has such a row
    among its events, so the typical event is at most the cap. But where even an average row is too
    large, a count of 0 shows nothing: the margin is then that whole row, which no threshold passes.
    """
    row = np.minimum(row, np.maximum(even_row, cap))
    is_too_large = even_row * (1 - cap) > cap * (1 + tol.LIMIT)
    return row, np.where(is_too_large, even_row, row * (0.5 - cap))


def _half_row(limit: Limit) -> float:
    """In rows. For a rate, (k + 1/2) / (n + 1) <= b is  k + 1/2 - b <= b n."""
    if not limit.measure.is_rate:
        return 0.0 if limit.bound == 0 else 0.5
    return max(0.5 - cap_of(limit), 0) if cap_of(limit) > 0 else 0.0
