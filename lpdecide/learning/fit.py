"""Choose how to learn a rule, where limits are counted on what the rule does not see."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

from lpdecide import tolerances as tol
from lpdecide.errors import InputError, SolverError
from lpdecide.learning.candidates import Model
from lpdecide.learning.correction import Correction
from lpdecide.learning.curves import Curves, has_one_score
from lpdecide.learning.cutoff_family import Cutoffs
from lpdecide.learning.hull import best_mixture, best_threshold
from lpdecide.learning.margins import Margins, needs_truth, row_sizes
from lpdecide.learning.plain import Plain
from lpdecide.learning.priced import Priced
from lpdecide.lp.outcome import NoRule
from lpdecide.lp.program import Program
from lpdecide.model.goal import FITTED, Goal, Objective
from lpdecide.model.measures import Limit
from lpdecide.model.objectives import objective_value
from lpdecide.model.problem import Problem
from lpdecide.solvers.answer import Answer, Unmet
from lpdecide.solvers.exact import best_on
from lpdecide.solvers.loops import best
from lpdecide.util.arrays import Array
from lpdecide.util.text import printable


class Learner:
    """Fits rules to one problem. Sorting and calibration are done once, for all goals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.has_one_score = problem, has_one_score(problem)

    @cached_property
    def priced(self) -> Priced:
        return Priced(self.problem.decided)

    @cached_property
    def curves(self) -> Curves:
        return Curves(self.problem.decided)

    @cached_property
    def hull(self) -> Cutoffs:
        return Cutoffs.hull(self.curves)

    @cached_property
    def model(self) -> Model:
        return Cutoffs.smooth(self.curves, self.priced) if self.has_one_score else self.priced

    @cached_property
    def plain(self) -> Plain:
        return Plain(self.problem.decided)

    @cached_property
    def sizes(self) -> Array:
        return row_sizes(self.problem)

    def fit(self, goal: Goal, start: Array | None = None) -> Answer:
        """On average, or on the fitted rows. Raises `NoRule` if no rule is found."""
        if goal.confidence == FITTED and self.has_one_score:
            return self._exact(goal)
        if goal.backend == "enumerate":
            raise InputError(
                "enumeration learns from labels only with two classes and confidence: fitted; "
                "use another backend"
            )
        try:
            return best(self.problem, goal, partial(self._solve, [self.model]), start)
        except NoRule as error:
            if isinstance(error, Unmet) and (answer := self._without_action(goal, error.limit)):
                return answer
            self.prove_clash(goal)
            raise

    def _without_action(self, goal: Goal, limit: Limit | None) -> Answer | None:
        """Under ``precision(*)``, a class that cannot be made precise enough is never assigned."""
        if limit is None or limit.origin is None or limit.measure.kind != "precision":
            return None
        rate = limit.measure.base
        if sum(other.origin is limit.origin for other in goal.limits) < 2:
            return None
        action = rate.name if rate.other is None else rate.other
        never = replace(rate, kind="share", name=action, other=None, weight=None) <= 0
        limits = tuple(never if other is limit else other for other in goal.limits)
        with suppress(NoRule):
            answer = self.fit(replace(goal, limits=limits))
            prices = tuple(
                None if x is never else p for x, p in zip(limits, answer.prices, strict=False)
            )
            note = (
                f"No rule was found to meet {printable(limit)}, except by never taking that action."
            )
            return replace(answer, prices=prices, notes=(note, *answer.notes))
        return None

    def _exact(self, goal: Goal) -> Answer:
        relaxed = best_mixture(self.problem, self.hull, goal)
        steps = getattr(relaxed.rule.form, "steps", ())
        if not (goal.deterministic and any((own.matrix % 1).any() for own in steps)):
            return relaxed
        if self.problem.shape == (1, 2, 2):
            answer = best(self.problem, goal, partial(best_threshold, self.hull))
            return replace(answer, rule=replace(answer.rule, priced=relaxed.rule.priced))
        answer = best(self.problem, goal, partial(self._solve, [self.hull, self.model]))
        if relaxed.gap is None:
            return answer
        bound, value = (
            objective_value(self.problem, goal, x.tally) or 0.0 for x in (relaxed, answer)
        )
        gap = abs(bound - value) + relaxed.gap
        return replace(answer, gap=gap, proved=gap <= tol.OPTIMAL * abs(bound))

    def _solve(
        self, models: list[Model], goal: Goal, program: Program, start: Array | None
    ) -> Answer:
        """Plain thresholds compete on the fitted rows. On average they are only a last resort."""
        margins = Margins.of(self.problem, goal, program, self.sizes)
        found, trouble = [], NoRule(proved=False)
        for model in models:
            try:
                correction = Correction(self.problem.decided, model, goal, program, margins)
                found.append(correction.best(start))
            except NoRule as error:
                trouble = error
        if goal.confidence == FITTED or not found:
            held = program.shifted(margins.fixed)
            found += [
                x
                for x in self.plain.candidates(goal, held, self.model.constant)
                if program.meets(x.tally)
            ]
        if not found:
            raise trouble
        return min(found, key=lambda answer: float(program.value(program.activity(answer.tally))))

    def prove_clash(self, goal: Goal) -> None:
        """Raises a proved `NoRule` if no rule can meet the limits even on these rows."""
        problem = self.problem
        with suppress(SolverError):
            if self.has_one_score:
                best_mixture(problem, self.hull, goal)
            elif self.priced.is_whole and not problem.features.blind.axes:
                limits = tuple(x for x in goal.limits if not needs_truth(problem, x.measure))
                best_on(
                    problem, self.priced.rows, Goal(Objective(), limits, backend=goal.backend), None
                )
