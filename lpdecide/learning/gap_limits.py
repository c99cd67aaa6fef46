"""Hold the largest gap between groups, or the smallest ratio, on new rows on average.

Making noisy counts equal gives each group a threshold that follows its noise, which creates a true
gap. So a limit is put on estimates of the true rates, and what must meet the bound is the gap to
expect from `gap_posterior`, which is wider than that of the estimates:

1. Fit with no parity limits. If each expected gap is within its bound, that is the rule.
2. Shift each count to its estimate, tighten the bound by what the uncertainty adds, and fit again.
   The estimates move a little with the rule, so this is repeated.
3. If even equal estimates leave a gap too wide, mix in constant actions. A rule that never draws
   gives one action to ever more of the rows instead, since a rate near 0 or 1 has little noise.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from lpdecide import tolerances as tol
from lpdecide.errors import SolverError
from lpdecide.learning.candidates import Candidate
from lpdecide.learning.constant_mixing import MixedWithConstants
from lpdecide.learning.fit import Learner
from lpdecide.learning.gap_posterior import GapPosterior, GroupRows, disparity
from lpdecide.lp.outcome import NoRule, Unsolved
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit, Parity, Rate
from lpdecide.model.objectives import objective_value
from lpdecide.model.quotient import Quotient, measure_value
from lpdecide.results.expected_gap import ExpectedGap
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.util.arrays import Array
from lpdecide.util.text import listing, printable

_ROUNDS, _HALVINGS = 3, 5
# No gap is this many times its measure's typical value.
_VACUOUS = 1e4
# An expected gap is near enough to its bound within this share of both its error and that bound.
_OF_ERROR, _OF_BOUND = 0.25, 0.05
# Estimates within half an error of each other widen the expected gap by under 3%, and are far
# easier to fit than equal ones.
_NARROWEST = 0.5


def _mirrored(limit: Limit, number: float) -> float:
    """A value of the limit's measure as a `disparity`, or the other way round."""
    return number if limit.measure.kind == "gap" else 1 - number


@dataclass(frozen=True, eq=False)
class _Parity:
    """One limit, with what is known of its groups under one rule.

    ``modelled`` is each group's rate as the calibration has it.
    """

    limit: Limit
    posterior: GapPosterior
    modelled: Array

    @property
    def allowed(self) -> float:
        return _mirrored(self.limit, self.limit.bound)

    @property
    def is_held(self) -> bool:
        posterior = self.posterior
        near = min(_OF_ERROR * posterior.error, _OF_BOUND * self.allowed)
        size = posterior.quotient.scale if self.limit.measure.kind == "gap" else 1
        return tol.is_met(posterior.expected - self.allowed - near, size)

    def _rates_within(self, width: float) -> Array:
        """The estimates, if a fit were to draw them in or let them out to this width."""
        rates = self.posterior.rates
        low, now = rates.min(), np.ptp(rates)
        if now <= width:
            return rates + (rates - rates.mean()) * (width / now - 1 if now else 0)
        start = np.clip(np.median(rates) - width / 2, low, low + now - width)
        return rates.clip(start, start + width)

    def expected_at(self, width: float) -> float:
        return float(self.posterior.disparities(self._rates_within(width)).mean())

    @property
    def _level(self) -> float:
        """The width that a `disparity` of 1 stands for."""
        if self.limit.measure.kind == "gap":
            return 1.0
        return max(float(np.median(self.posterior.rates)), self.posterior.rates.max() / 2, tol.TINY)

    @cached_property
    def widths(self) -> tuple[float, float]:
        """The narrowest range of the estimates that is worth fitting, and the bound's own."""
        error = float(self.posterior.draws.std(axis=0).mean())
        return _NARROWEST * error, self.allowed * self._level

    @cached_property
    def is_pinned(self) -> bool:
        """Whether close enough estimates would hold the limit, with no constant action."""
        return self.is_held or self.expected_at(self.widths[0]) <= self.allowed

    @cached_property
    def tightened(self) -> Limit:
        """The limit on the estimates at which the expected gap would be at the bound."""
        width, widest = self.widths
        if self.expected_at(widest) <= self.allowed:
            width = widest
        elif width < widest and self.expected_at(width) < self.allowed:
            width = brentq(lambda w: self.expected_at(w) - self.allowed, width, widest, rtol=1e-3)
        allowed = width / self._level
        allowed = min(allowed, 1) if self.limit.measure.is_rate else allowed
        bound = _mirrored(self.limit, allowed)
        return replace(self.limit, measure=self._estimated(), bound=bound, text=str(self.limit))

    def _estimated(self) -> Parity:
        """The measure on estimates. As a rule moves, the model stands in for the pooled curve."""
        posterior, measure = self.posterior, self.limit.measure
        assert isinstance(measure, Parity)
        shifts = np.zeros(len(posterior.defined))
        shifts[posterior.defined] = posterior.rates - posterior.counted
        if measure.is_fractional:  # It reaches the correction as plain limits on each group.
            return replace(measure, shifts=tuple(shifts.tolist()))
        shifts -= posterior.shrinkage * (self.modelled - posterior.counted)
        shrinkage = tuple(posterior.shrinkage.tolist())
        return replace(measure, shrinkage=shrinkage, shifts=tuple(shifts.tolist()))

    def is_settled(self, fitted: Limit, price: float | None) -> bool:
        """Whether fitting again would change little, after a fit to the limit ``fitted``."""
        if self.is_held and price == 0:
            return True
        posterior, wanted = self.posterior, self.tightened
        near = _OF_ERROR * posterior.error
        estimated = float(disparity(wanted.measure, posterior.rates))
        is_inside = estimated <= _mirrored(wanted, wanted.bound) + near
        return abs(wanted.bound - fitted.bound) <= near and (
            self.is_held or (is_inside and not self.is_pinned)
        )

    @property
    def widening(self) -> Array:
        """Takes the counts to the expected smallest rate, next smallest and so on."""
        posterior = self.posterior
        ranked = np.sort(posterior.possible(posterior.draws), axis=1).mean(axis=0)
        return ranked[np.argsort(np.argsort(posterior.rates))] - posterior.counted

    @property
    def small_groups(self) -> tuple[object, ...]:
        """Those whose error would alone fill the bound if all had it, and at least the worst."""
        errors, count = np.sqrt(self.posterior.variance), len(self.posterior.variance)
        normal_range = 2 * ndtri((count - 0.375) / (count + 0.25))  # Blom's approximation.
        too_many = max(int((normal_range * errors > self.widths[1]).sum()), 1)
        return tuple(self.posterior.names[at] for at in np.argsort(-errors)[:too_many])


def holding_gaps(
    learner: Learner, goal: Goal, start: Array | None = None, rounds: int = _ROUNDS
) -> Answer:
    """`Learner.fit`, with each `gap` or `ratio` limit held on new rows unless they are `fitted`."""
    if goal.confidence == FITTED or not any(limit.measure.is_parity for limit in goal.limits):
        return learner.fit(goal, start)
    return _Search(learner, goal).best(start, rounds)


def require_held(goal: Goal, answer: Answer) -> None:
    """Refuse a rule whose gap is too wide on new rows. Only a fold may make do with one."""
    for gap in answer.gaps:
        if gap.held:
            continue
        shown, kind = gap.limit.measure.shown, "that never draws " if goal.deterministic else ""
        raise SolverError(
            f"no rule {kind}was found that holds {printable(gap.limit)} on new rows; the nearest "
            f"would have {shown(gap.value)}. Too few rows in: {listing(gap.small_groups)}. Bring "
            f"more, merge groups, or loosen it: a bound of {shown(gap.free_bound)} would cost next "
            "to nothing. For a limit on these rows alone, set confidence: fitted"
        )


class _Step(NamedTuple):
    """A rule, the parity limits that it was fitted to, and what is known of them, by position."""

    answer: Answer
    fitted: dict[int, Limit]
    parities: dict[int, _Parity]

    @property
    def is_held(self) -> bool:
        return all(parity.is_held for parity in self.parities.values())

    @property
    def tightened(self) -> dict[int, Limit]:
        return {at: parity.tightened for at, parity in self.parities.items()}

    @property
    def is_settled(self) -> bool:
        prices = dict(enumerate(self.answer.prices))
        return all(
            at in self.fitted and parity.is_settled(self.fitted[at], prices.get(at))
            for at, parity in self.parities.items()
        )


class _Search:
    """``first`` keeps each posterior under the first rule, which has no parity limits."""

    def __init__(self, learner: Learner, goal: Goal) -> None:
        self.learner, self.problem, self.goal = learner, learner.problem, goal
        self.rows = learner.workspace.once(GroupRows, self.problem)
        self.positions = [at for at, limit in enumerate(goal.limits) if limit.measure.is_parity]
        self.first: dict[int, GapPosterior] = {}

    def best(self, start: Array | None, rounds: int) -> Answer:
        limits = self.goal.limits
        free = self._fit({at: self._vacuous(limits[at]) for at in self.positions})
        # If that fails, the fit to the user's own limits says what is wrong with them.
        step = free = free or self._assessed(self.learner.fit(self.goal), {})
        for _ in range(0 if free.is_held else rounds):
            if (found := self._fit(step.tightened, start)) is None:
                break
            step, start = found, None if found.answer.relaxed else found.answer.duals
            if step.is_settled:
                break
        if step is free and not free.is_held:  # The tighter bounds could not be reached.
            step = self._fit({}) or free
        final = step if step.is_held else self._diluted(step)
        if final is None and step is free:
            raise self._no_rule(free)
        if final is None:
            self.learner.prove_clash(self.goal)
            final = step
        free_value = objective_value(self.problem, self.goal, free.answer.tally)
        gaps = tuple(
            _expected(
                at, parity, step.parities.get(at, parity), free.parities.get(at, parity), free_value
            )
            for at, parity in final.parities.items()
        )
        return replace(final.answer, gaps=gaps)

    def _no_rule(self, step: _Step) -> NoRule:
        """Raises a proved `NoRule` instead, if the limits clash even on these rows."""
        self.learner.prove_clash(self.goal)
        return Unmet(next(x.limit for x in step.parities.values() if not x.is_held))

    def _vacuous(self, limit: Limit) -> Limit:
        """One that any rule meets. It keeps its place, so that the duals keep theirs."""
        if limit.measure.is_rate:
            return limit.loosened(1)
        return limit.loosened(_VACUOUS * Quotient.of(self.problem, limit.measure).scale)

    def _goal_with(self, changed: dict[int, Limit]) -> Goal:
        """A position past the last adds a limit."""
        limits = dict(enumerate(self.goal.limits)) | changed
        return replace(self.goal, limits=tuple(limits.values()))

    def _fit(self, changed: dict[int, Limit], start: Array | None = None) -> _Step | None:
        with suppress(NoRule, SolverError):
            return self._assessed(self.learner.fit(self._goal_with(changed), start), changed)
        return None

    def _assessed(self, answer: Answer, fitted: dict[int, Limit]) -> _Step:
        parities = {}
        for at in self.positions:
            limit = self.goal.limits[at]
            if posterior := self.rows.posterior(limit.measure, answer.rule, answer.tally):
                posterior = posterior.no_more_alike_than(self.first.setdefault(at, posterior))
                parities[at] = _Parity(limit, posterior, _modelled(posterior.quotient, answer))
        return _Step(answer, fitted, parities)

    def _loss(self, step: _Step) -> float:
        value = objective_value(self.problem, self.goal, step.answer.tally)
        return np.inf if value is None else -self.goal.objective.sign(self.problem) * value

    def _diluted(self, step: _Step) -> _Step | None:
        """The best that constant actions can make of a rule whose gaps are too wide."""
        # A rule that never draws has no prices, and any of its limits may bind.
        prices = dict(enumerate(step.answer.prices))
        binding = {
            limit: 0.0
            for at, limit in enumerate(self.goal.limits)
            if prices.get(at) != 0 and not limit.measure.is_parity
        }
        if (mixed := self._mixed(step, binding)) is None:
            return None
        if self.goal.deterministic:
            best, how = self._towards_constant(step, mixed), "moved towards one action"
        else:
            best = min([mixed, *self._bolder(step, binding)], key=self._loss)
            how = "mixed with a constant action"
        answer = replace(best.answer, method=f"{step.answer.method}, and {how}", relaxed=True)
        return best._replace(answer=replace(answer, prices=(None,) * len(self.goal.limits)))

    def _mixed(self, step: _Step, binding: dict[Limit, float]) -> _Step | None:
        """None if no mixture with constant actions holds the gaps and meets the other limits.

        One round is exact where a constant has no gap. Under `error`, say, it has one of its own.
        """
        # A rate whose denominator the rule decides does not mix linearly, and stays as fitted.
        goal = self._goal_with({at: x for at, x in step.fitted.items() if x.measure.is_fractional})
        workspace, model = self.learner.workspace, self.learner.model(goal)
        linear = [at for at, parity in step.parities.items() if parity.limit.measure.is_linear]
        for _ in range(_ROUNDS if linear else 0):
            widening = {goal.limits[at].measure: step.parities[at].widening for at in linear}
            mixtures = MixedWithConstants(workspace, model, step.answer, widening, binding)
            try:
                step = self._assessed(mixtures.fit(goal), step.fitted)
            except (NoRule, SolverError, Unsolved):
                break
            if all(step.parities[at].is_held for at in linear):
                return step
            binding = dict.fromkeys(binding, 0.0)
        return None

    def _bolder(self, step: _Step, binding: dict[Limit, float]) -> Iterator[_Step]:
        """Mixtures with a rule that spends the room which a constant action leaves in a limit.

        If half the rows are never flagged, the others can take twice the capacity.
        """
        problem, limits = self.problem, self.goal.limits
        too_wide = (x for x in step.parities.values() if not x.is_held)
        followed = min(parity.allowed / parity.posterior.expected for parity in too_wide)
        linear = [x for x in binding if x.measure.is_linear and x.bound]
        if not (linear and followed) or self.goal.prior_range is not None:
            return
        constants = map(problem.constant_tally, range(len(problem.actions)))
        slacks = np.array(
            [
                [x.slack(measure_value(problem, x.measure, tally) or 0) for x in linear]
                for tally in constants
            ]
        )
        room = slacks[slacks.min(axis=1).argmax()] * (1 - followed) / followed
        bolder = {x: x.loosened(by) for x, by in zip(linear, room.clip(0), strict=True)}
        if (room > 0).any() and (
            found := self._fit(step.tightened | {limits.index(x): y for x, y in bolder.items()})
        ):
            looser = {x: abs(y.bound - x.bound) for x, y in bolder.items()}
            if mixed := self._mixed(found, binding | looser):
                yield mixed

    def _towards_constant(self, step: _Step, constant: _Step) -> _Step:
        """Bisect for the least share of the constant rule's action at which the gaps hold."""
        action = self.problem.actions[int(constant.answer.tally.sum(axis=(0, 1)).argmax())]
        share, best = Rate("share", action), constant
        low, high = measure_value(self.problem, share, step.answer.tally) or 0.0, 1.0
        for _ in range(_HALVINGS if all(x.allowed for x in step.parities.values()) else 0):
            middle = (low + high) / 2
            found = self._fit(step.tightened | {len(self.goal.limits): share >= middle})
            if found and found.is_held:
                best, high = min(best, found, key=self._loss), middle
            else:
                low = middle
            step = found or step
        return best


def _modelled(quotient: Quotient, answer: Answer) -> Array:
    """As the correction has it: the model's numerators over the counted denominators."""
    tally, fixed = answer.tally, quotient.problem.fixed_tally
    if isinstance(answer, Candidate):
        tally = answer.expected if fixed is None else answer.expected + fixed
    return quotient.sums(quotient.top, tally) / quotient.denominators(answer.tally).clip(tol.TINY)


def _expected(
    position: int, final: _Parity, unmixed: _Parity, free: _Parity, free_value: float | None
) -> ExpectedGap:
    """From the limit under the final rule, before any mixing, and with no parity limits."""
    limit, posterior = final.limit, final.posterior
    low, high = sorted(_mirrored(limit, end) for end in posterior.interval())
    supported = _rounded_up(max(unmixed.posterior.expected, unmixed.allowed))
    costless = max(_rounded_up(free.posterior.expected), supported)
    return ExpectedGap(
        limit,
        position,
        _mirrored(limit, posterior.expected),
        (low, high),
        final.is_held,
        () if unmixed.is_pinned and final.is_held else unmixed.small_groups,
        round(_mirrored(limit, supported), 12),
        round(_mirrored(limit, costless), 12),
        free_value,
    )


def _rounded_up(number: float) -> float:
    """To two digits, so that the bound that is printed is the one that was tried."""
    if number <= 0:
        return 0.0
    digits = 1 - math.floor(math.log10(number))
    return round(math.ceil(number * 10.0**digits) / 10.0**digits, digits)
