"""Let the labels correct a rule, but not shape it.

The best rule for the labels themselves picks the places where their noise was kind. So the rule is
always the optimum of a smooth model, and the labels only move its bounds. With T the tally on the
labels and E that in the model, each constraint gets an offset d, which is stepped towards

    d  =  M (T - E)  +  margin,

until the model's constraint M E + d says what the count M T + margin does. A step halves when it
overshoots, and backs off if the model then has no rule. `margins` says what the margin is.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from lpdecide import tolerances as tol
from lpdecide.errors import SolverError
from lpdecide.learning.candidates import ModelledFamily
from lpdecide.learning.constants import ConstantRules
from lpdecide.learning.margins import Margins, needs_truth, row_sizes
from lpdecide.learning.offsets import Offsets
from lpdecide.learning.plain import PlainThresholds, least
from lpdecide.lp.backends import Settings
from lpdecide.lp.lexicographic import cleaned
from lpdecide.lp.master import solve_master
from lpdecide.lp.outcome import NoRule, Unsolved
from lpdecide.lp.program import Program
from lpdecide.lp.terms import Gap, Term
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.solvers.family import Family, Workspace
from lpdecide.util.arrays import Array

# After the first steps, only the limits that are still broken are moved, and ever further.
_BOTH_WAYS, _MOST_STEPS, _MOST_FAILURES = 12, 32, 8
# The optimism is estimated at these steps; it changes little once the prices are near.
_ESTIMATED_AT = (0, 2, 14)
_MIXED_FROM = 5


class CorrectedRules(Family):
    """The rules of modelled families, with bounds that the labels have corrected.

    Constant rules and plain thresholds compete with them on the fitted rows. On average those are
    only a last resort. Constant rules take the form of the last of the ``models``.
    """

    def __init__(self, workspace: Workspace, *models: ModelledFamily) -> None:
        super().__init__(workspace.problem)
        self.models, self.sizes = models, workspace.once(row_sizes, self.problem)
        self.rivals: list[Family] = [ConstantRules(models[-1])]
        if models[-1].has_thresholds:
            self.rivals.append(workspace.once(PlainThresholds, self.problem.decided))

    def best(self, goal: Goal, program: Program, start: Array | None) -> Answer:
        margins = Margins.of(self.problem, goal, program, self.sizes)
        found, trouble = [], NoRule(proved=False)
        for model in self.models:
            try:
                correction = Correction(self.problem.decided, model, goal, program, margins)
                found.append(correction.best(start))
            except NoRule as error:
                trouble = error
        if goal.confidence == FITTED or not found:
            held = _with_margins(program, margins)
            for rival in self.rivals:
                with suppress(NoRule):
                    found.append(rival.best(goal, held, None))
        if not found:
            raise trouble
        return least(program, found)


def _with_margins(program: Program, margins: Margins) -> Program:
    """A rule must leave room for the margins, and also pass the limits' exact check."""
    shifted = program.shifted(margins.fixed)
    return replace(shifted, meets=lambda tally: shifted.meets(tally) and program.meets(tally))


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
            return replace(best, slow=bool(self.problem.features.blind.axes))
        limit = self._furthest(candidates)
        # On average, a mixture that scrapes past a limit on labels would owe that to chance.
        by_chance = (
            limit is not None
            and self.goal.confidence != FITTED
            and not limit.measure.is_parity
            and needs_truth(self.problem, limit.measure)
        )
        if candidates and not (self.goal.deterministic or by_chance):
            with suppress(NoRule, Unsolved):
                return self._mixed(candidates)
        raise Unmet(limit)

    @property
    def _are_narrow(self) -> Array:
        """For each constraint, whether it is part of a gap whose bound is less than one row."""
        return np.concatenate(
            [
                np.full(
                    len(rows), isinstance(term, Gap) and term.slope == 1 and term.bound < rows.min()
                )
                for term, rows in self.program.split(self.margins.row)
            ]
        )

    def _activity(self, answer: Answer) -> Array:
        return self.program.activity(answer.tally)

    def _candidates(self, start: Array | None) -> tuple[list[Answer], list[Answer]]:
        """Every rule that was tried, and those to choose from."""
        program, margins, offsets = self.program, self.margins, Offsets(self.margins)
        optimism, failures = np.zeros(len(margins.row)), 0
        candidates: list[Answer] = []
        met: list[Answer] = []
        for step in range(_MOST_STEPS):
            try:
                answer = self.model.best(self.goal, modelled := offsets.program(), start)
            except (NoRule, SolverError):
                if (failures := failures + 1) == _MOST_FAILURES:
                    break
                if offsets.safe is None and margins.can_be_waived:
                    return replace(self, margins=margins.waived())._candidates(start)
                if offsets.safe is None:
                    free = replace(margins.program, limits=(), meets=lambda tally: True)
                    offsets.admit(self.model.best(self.goal, free, None).expected)
                offsets.back_off()
                continue
            leverage = offsets.leverage(answer.tally)
            if len(candidates) in _ESTIMATED_AT and margins.needs_optimism:
                optimism = margins.optimism(self.model.optimism(answer.rule.priced)) / leverage
            start, failures, band = answer.duals, 0, margins.band(answer.tally)
            side, counted = margins.added(self._activity(answer), answer.duals, optimism * leverage)
            broken = _broken(program, counted)
            is_met = not broken.any() and program.meets(answer.tally)
            candidates.append(answer)
            met += [answer] if is_met else []
            # How far each count lies beyond what the model said of it, in the harmful direction.
            beyond = side * (counted - modelled.activity(answer.expected))
            priced = margins.moving & (answer.duals != 0)
            too_bold = (beyond > tol.LIMIT * band) & (broken | margins.in_objective)
            too_safe = priced & (beyond < -band)
            if is_met and not (too_safe | too_bold).any():
                return candidates, [answer]
            if step >= _BOTH_WAYS and met:
                break
            # A gap that is narrower than a row is met by no step, only by mixing those beside it.
            is_near = (np.abs(beyond) <= band)[broken].all() and self._are_narrow[broken].all()
            if not met and is_near and step >= _MIXED_FROM and not self.goal.deterministic:
                break
            moves = too_bold | too_safe if step < _BOTH_WAYS else too_bold & broken
            errors = np.where(moves, side * (beyond + band / 2), 0)
            offsets.step(errors, answer.expected, answer.tally, may_shrink=step < _BOTH_WAYS)
        return candidates, met

    def _mixed(self, candidates: Sequence[Answer]) -> Answer:
        """A limit narrower than one row can be met only by a draw between rules on either side."""
        rules, tallies = [one.rule for one in candidates], [one.tally for one in candidates]
        strata, program = (
            self.problem.features.visible.strata,
            self.program.shifted(self.margins.fixed),
        )
        for with_constants in (False, True):
            for action, taken in enumerate(np.eye(program.shape[2]) if with_constants else ()):
                rules.append(self.model.constant(action))
                tallies.append(self.problem.mass[:, :, None] * taken)
            size = tallies[0].size
            places, pointers = (
                np.tile(np.arange(size), len(rules)),
                np.arange(len(rules) * strata + 1),
            )
            parts = sparse.csc_array((np.ravel(tallies), places, pointers * (size // strata)))
            sets, settings = np.tile(np.arange(strata), len(rules)), Settings(self.goal.backend)
            found = solve_master(program, sparse.csc_array(program.matrix @ parts), sets, settings)
            weights = cleaned(found.weights.reshape(len(rules), strata))
            tally = (parts @ weights.ravel()).reshape(program.shape)
            if found.feasible and self.program.meets(tally):
                used = np.flatnonzero(weights.any(axis=1))
                rule = self.model.mixed([rules[at] for at in used], weights[used])
                return replace(candidates[-1], rule=rule, tally=tally, slow=True)
        raise NoRule(proved=False)

    def _furthest(self, candidates: Sequence[Answer]) -> Limit | None:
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


def _broken(program: Program, activity: Array) -> Array:
    """For each constraint, whether its limit is broken."""

    def is_broken(term: Term, part: Array) -> bool:
        is_limit = term is not program.objective
        return is_limit and not tol.is_met(float(term.value(part)) - term.bound, term.size)

    return np.concatenate(
        [np.full(len(t), is_broken(t, part)) for t, part in program.split(activity)]
    )
