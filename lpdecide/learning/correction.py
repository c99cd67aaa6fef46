"""Let the labels correct a rule, but not shape it.

The best rule for the labels themselves picks the places where their noise was kind. So the rule is
always the optimum of a smooth model, and the labels only move its bounds. With T the tally on the
labels and E that in the model, each constraint gets an offset d, which is stepped towards

    d  =  M (T - E)  +  margin,

until the model's constraint M E + d says what the count M T + margin does. `offsets` has the
root search, and `margins` says what the margin is.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.errors import SolverError
from lpdecide.learning.candidates import Candidate, ModelledFamily
from lpdecide.learning.constants import ConstantRules
from lpdecide.learning.margins import Margins, row_sizes
from lpdecide.learning.offsets import Offsets
from lpdecide.learning.plain import PlainThresholds, least
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import cleaned
from lpdecide.lp.master import solve_master
from lpdecide.lp.outcome import NoRule, Unsolved
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Term
from lpdecide.model.dependence import needs_truth
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.solvers.family import Family, Workspace
from lpdecide.util.arrays import Array

# Budgets of solves. The search for the root has the first. If none of its rules met every limit,
# the broken ones alone are tightened until one does. A step is halved at most so many times.
_ROOT_STEPS, _MOST_STEPS, _MOST_BACKTRACKS = 12, 32, 8


class CorrectedRules(Family):
    """The rules of modelled families, with bounds that the labels have corrected.

    Constant rules compete with them. They need no margin, since the labels placed no
    threshold of theirs, and they take the form of the last of the ``models``. Plain thresholds
    compete on the fitted rows. On average they are tried if the models give no rule, and where
    few rows are behind a precision: see `Margins.for_last_crossing`.
    """

    def __init__(self, workspace: Workspace, *models: ModelledFamily) -> None:
        super().__init__(workspace.problem)
        self.models, self.sizes = models, workspace.once(row_sizes, self.problem)
        self.constants = ConstantRules(models[-1])
        self.thresholds: Family | None = None
        if models[-1].has_thresholds:
            self.thresholds = workspace.once(PlainThresholds, self.problem.decided)

    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        margins = Margins.of(self.problem, goal, program, self.sizes)
        found, trouble = [], NoRule(proved=False)
        for model in self.models:
            try:
                correction = Correction(self.problem.decided, model, goal, program, margins)
                found.append(correction.best(start))
            except NoRule as error:
                trouble = error
        tries_thresholds = goal.confidence == FITTED or not found
        with suppress(NoRule):
            constant = self.constants.best(goal, _with_enough_rows(program, margins), None)
            # Where no limit binds, a model's rule is its best of all, and loses only by chance.
            may_win = tries_thresholds or any(_may_bind(goal, answer) for answer in found)
            if may_win and all(self._wins(goal, program, constant, answer) for answer in found):
                found.append(constant)
        if not tries_thresholds and self._may_cross_again(goal, margins, found[0]):
            margins, tries_thresholds = margins.for_last_crossing(found[0].rule.priced[0]), True
        if self.thresholds is not None and tries_thresholds:
            with suppress(NoRule):
                found.append(self.thresholds.best(goal, _with_margins(program, margins), None))
        if not found:
            raise trouble
        return least(program, found)

    def _wins(self, goal: Goal, program: Program, constant: Answer, answer: Answer) -> bool:
        """A trial's scores are far noisier than its model, so there the model must agree."""
        is_better = _is_better(program, constant.tally, answer.tally)
        if self.problem.inputs.trial is None or goal.confidence == FITTED:
            return is_better
        assert isinstance(answer, Candidate)
        is_taken = constant.tally.any(axis=(0, 1))
        in_model = answer.expected.sum(axis=2, keepdims=True) * is_taken
        return is_better and _is_better(program, in_model, answer.expected)

    def _may_cross_again(self, goal: Goal, margins: Margins, answer: Answer) -> bool:
        """Whether one threshold is held by one precision, on equal rows that each matter."""
        problem, kinds = self.problem, [limit.measure.kind for limit in goal.limits]
        if not (problem.shape == (1, 2, 2) and kinds == ["precision"] and _may_bind(goal, answer)):
            return False
        are_equal = problem.stated_prior is None and np.allclose(*self.sizes[:2])
        are_few = margins.band(answer.tally)[-1] <= margins.row[-1]
        return bool(are_equal and are_few and not problem.source.clustered)


def _may_bind(goal: Goal, answer: Answer) -> bool:
    """Whether some limit has a price other than 0, or has none."""
    return answer.prices.count(0) < len(goal.limits)


def _is_better(program: Program, tally: Array, other: Array) -> bool:
    """By more than rounding, so that a model's rule keeps its prices where it is constant."""
    value, other_value = (float(program.value(program.activity(x))) for x in (tally, other))
    return value < other_value - tol.LIMIT * abs(other_value)


def _with_margins(program: Program, margins: Margins) -> Program:
    """A rule must leave room for the margins, and also pass the limits' exact check."""
    shifted, exact = program.shifted(margins.fixed), _with_enough_rows(program, margins)
    return replace(shifted, meets=lambda tally: shifted.meets(tally) and exact.meets(tally))


def _with_enough_rows(program: Program, margins: Margins) -> Program:
    return replace(
        program, meets=lambda tally: not margins.shortfall(tally).any() and program.meets(tally)
    )


@dataclass(frozen=True, eq=False)
class Correction:
    """The search for the offsets of one program, in one model."""

    problem: Problem
    model: ModelledFamily
    goal: Goal
    program: Program
    margins: Margins

    def best(self, start: Array | None) -> Answer:
        """A rule that meets the limits on the labels, with their margins. Raises `Unmet`."""
        candidates, met = self._candidates(start)
        if met:
            best = least(self.program, met)
            return replace(best, slow=best.slow or bool(self.problem.features.blind.axes))
        limit = self._furthest(candidates)
        # On average, a mixture that scrapes past a limit on labels would owe that to chance.
        by_chance = (
            limit is not None
            and self.goal.confidence != FITTED
            and not limit.measure.is_parity
            and needs_truth(self.problem, limit.measure)
        )
        if candidates and not (self.goal.deterministic or by_chance):
            for with_constants in (False, True):
                with suppress(NoRule, Unsolved):
                    return self._mixed(candidates, with_constants)
        raise Unmet(limit)

    @property
    def _are_narrow(self) -> Array:
        """For each constraint, whether it is part of a gap whose bound is less than one row."""
        return np.concatenate(
            [
                np.full(
                    len(rows), isinstance(term, Gap) and term.slope == 1 and term.bound < rows.min()
                )
                for term, rows in self.program.split(
                    self.margins.row * (1 - self.margins.shrinkage)
                )
            ]
        )

    def _activity(self, answer: Candidate) -> Array:
        counted, shrinkage = self.program.activity(answer.tally), self.margins.shrinkage
        return counted + shrinkage * (self.program.activity(answer.expected) - counted)

    def _candidates(self, start: Array | None) -> tuple[list[Candidate], list[Candidate]]:
        """Every rule that was tried, and those to choose from."""
        program, margins, offsets = self.program, self.margins, Offsets(self.margins)
        optimism, failures = np.zeros(len(margins.row)), 0
        estimated_at = np.full(len(margins.row), np.inf)
        candidates: list[Candidate] = []
        met: list[Candidate] = []
        for step in range(_MOST_STEPS):
            try:
                answer = self.model.best(self.goal, modelled := offsets.program(), start)
            except (NoRule, SolverError):
                if (failures := failures + 1) == _MOST_BACKTRACKS:
                    break
                if offsets.safe is None and margins.can_be_waived:
                    return replace(self, margins=margins.waived())._candidates(start)
                if offsets.safe is None:
                    free = replace(margins.program, limits=(), meets=lambda tally: True)
                    offsets.admit(self.model.best(self.goal, free, None).expected)
                offsets.backtrack()
                continue
            start, failures, band = answer.duals, 0, margins.band(answer.tally)
            activity, leverage = self._activity(answer), offsets.leverage(answer.tally)
            # The optimism is noisy, so it is kept for rules that the counts cannot tell apart.
            has_moved = np.abs(activity - estimated_at) > margins.noise(answer.tally) + band
            if margins.needs_optimism and has_moved[margins.moving].any():
                optimism = margins.optimism(self.model.optimism(answer.rule.priced)) / leverage
                estimated_at = activity
                if optimism.any():
                    offsets.forget_brackets()
            side, counted = margins.added(activity, answer.duals, optimism * leverage)
            broken, shortfall = _broken(program, counted), margins.shortfall(answer.tally)
            is_met = not (broken.any() or shortfall.any()) and program.meets(answer.tally)
            candidates.append(answer)
            met += [answer] if is_met else []
            # How far each count lies beyond what the model said of it, in the harmful direction.
            beyond = side * (counted - modelled.activity(answer.expected))
            priced = margins.moving & (answer.duals != 0)
            too_bold = (beyond > tol.LIMIT * band) & (broken | margins.in_objective)
            too_safe = priced & (beyond < -band)
            if is_met and not (too_safe | too_bold).any():
                return candidates, [answer]
            seeks_root = step < _ROOT_STEPS
            if met and (not seeks_root or self.goal.is_late):
                break
            if not met and self._needs_draw(broken, np.abs(beyond) <= band):
                with suppress(NoRule, Unsolved):
                    return candidates, [self._mixed(candidates, with_constants=False)]
            # Each count aims at the middle of its band. One with too few rows needs a looser bound.
            residuals = np.where(shortfall > 0, -shortfall - band / 2, side * (beyond + band / 2))
            moves = (too_bold | too_safe if seeks_root else too_bold & broken) | (shortfall > 0)
            if not moves.any():
                break
            offsets.step(residuals, moves, answer.expected, answer.tally, damped=seeks_root)
        return candidates, met

    def _needs_draw(self, broken: Array, is_near: Array) -> bool:
        """A gap that is narrower than a row is met by no step, only by mixing those beside it."""
        can_draw = broken.any() and not self.goal.deterministic
        return bool(can_draw and (is_near & self._are_narrow)[broken].all())

    def _mixed(self, candidates: Sequence[Candidate], with_constants: bool) -> Candidate:
        """The best draw between these rules that meets the limits. Raises `NoRule`."""
        rules, tallies = [one.rule for one in candidates], [one.tally for one in candidates]
        expected = [one.expected for one in candidates]
        strata = self.problem.features.visible.strata
        program = self.program.shifted(self.margins.fixed)
        for action in range(program.shape[2]) if with_constants else ():
            rules.append(self.model.constant(action))
            tallies.append(self.problem.constant_tally(action))
            expected.append(tallies[-1])
        parts, modelled = _by_stratum(tallies, strata), _by_stratum(expected, strata)
        shrunk = sparse.csr_array(program.matrix * self.margins.shrinkage[:, None])
        columns = sparse.csc_array(program.matrix @ parts + shrunk @ (modelled - parts))
        sets, settings = np.tile(np.arange(strata), len(rules)), Settings(self.goal.backend)
        found = solve_master(program, columns, sets, settings)
        weights = cleaned(found.weights.reshape(len(rules), strata))
        tally, in_model = ((x @ weights.ravel()).reshape(program.shape) for x in (parts, modelled))
        if not (found.feasible and _with_enough_rows(self.program, self.margins).meets(tally)):
            raise NoRule(proved=False)
        used = np.flatnonzero(weights.any(axis=1))
        rule = self.model.mixed([rules[at] for at in used], weights[used])
        return replace(candidates[-1], rule=rule, tally=tally, expected=in_model, slow=True)

    def _furthest(self, candidates: Sequence[Candidate]) -> Limit | None:
        """The limit that the nearest candidate broke by the most rows."""
        if not (candidates and self.goal.limits):
            return None
        excesses = [
            [
                (term.value(activity) - term.bound) / max(rows.max(), tol.TINY)
                for term, activity, rows in self.program.split(
                    self._activity(one) + self.margins.fixed, self.margins.row
                )
            ][1:]
            for one in candidates
        ]
        return self.goal.limits[int(np.argmax(min(excesses, key=max)))]


def _by_stratum(tallies: Sequence[Array], strata: int) -> sparse.csc_array:
    """A column for each tally's part in each of the strata that a rule sees."""
    size = tallies[0].size
    places, pointers = np.tile(np.arange(size), len(tallies)), np.arange(len(tallies) * strata + 1)
    return sparse.csc_array((np.ravel(tallies), places, pointers * (size // strata)))


def _broken(program: Program, activity: Array) -> Array:
    """For each constraint, whether its limit is broken."""

    def is_broken(term: Term, part: Array) -> bool:
        is_limit = term is not program.objective
        return is_limit and not tol.is_met(float(term.value(part)) - term.bound, term.size)

    return np.concatenate(
        [np.full(len(t), is_broken(t, part)) for t, part in program.split(activity)]
    )
