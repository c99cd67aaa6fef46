"""Choose how to fit a rule to labelled scores, and estimate how it does on new rows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lpdecide.errors import InputError, LpdecideError, SolverError
from lpdecide.learning.cuts import without_draws
from lpdecide.learning.direction import refuse_reversed
from lpdecide.learning.guarantee import guaranteed
from lpdecide.learning.rows import folds_of, on_rows, sample_of
from lpdecide.learning.search import Search
from lpdecide.learning.thresholds import Thresholds
from lpdecide.model.goal import Goal
from lpdecide.model.measures import objective_value
from lpdecide.model.problem import Problem
from lpdecide.model.sources import Scores
from lpdecide.results.evaluation import Evaluation, counted
from lpdecide.results.solution import Solution
from lpdecide.rules.table import TableRule
from lpdecide.solvers.answer import Answer, NoRule
from lpdecide.solvers.conflict import explained
from lpdecide.solvers.solve import best_rule, information, solution
from lpdecide.util.parallel import one_blas_thread
from lpdecide.util.text import percent

FOLDS = 5


class Learner:
    """Fits rules to one labelled problem. Sorting and recalibration are done once for all goals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.sample = problem, sample_of(problem)
        self.is_exact = len(problem.classes) == 2 and not problem.payoff.amounts

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.problem, self.sample)

    @cached_property
    def search(self) -> Search:
        return Search(self.problem, self.sample)

    def fit(self, goal: Goal) -> Answer:
        """Raises `NoRule` if no rule is found."""
        if goal.confidence is not None and goal.limits:
            return guaranteed(self.problem, self.sample, goal, lambda part: Learner(part).fit)
        if not self.is_exact:
            if goal.backend == "enumerate":
                raise InputError("enumeration cannot learn from labels; use another backend")
            return self.search.fit(goal)
        fitter = self.thresholds
        answer = best_rule(fitter.table, replace(goal, deterministic=False))
        assert isinstance(answer.rule, TableRule)
        if goal.deterministic and not np.isin(answer.rule.matrix, (0, 1)).all():
            try:
                return without_draws(fitter, goal, answer)
            except NoRule as error:
                if error.proved:
                    raise
            return self.search.fit(goal)
        matrices = zip(fitter.curves, fitter.by_group(answer.rule.matrix), strict=True)
        steps = [curve.steps(curve.corners, curve.in_order(matrix)) for curve, matrix in matrices]
        return fitter.on_rows(goal, answer, steps)

    @one_blas_thread
    def solve(self, goal: Goal) -> Solution:
        problem = self.problem
        refuse_reversed(problem, self.sample)
        try:
            answer = self.fit(goal)
        except NoRule as error:
            if error.proved:
                plain = replace(goal, confidence=None)
                raise explained(problem, plain, self.fit) from None
            kind = "never draws and " * goal.deterministic
            raise SolverError(
                f"the search found no rule that {kind}meets the limits, though one may exist; "
                "loosen a limit, or sweep it to see what can be reached"
            ) from None
        notes, drawing = [], None
        if goal.confidence is not None and goal.limits:
            notes.append(
                f"With probability {percent(goal.confidence)}, all the limits hold on new rows "
                "from the same source."
            )
        elif goal.limits:
            notes.append(
                "A limit that is just met here will more often than not be broken on new rows; "
                "set confidence to guard against that."
            )
        if goal.deterministic:
            with suppress(NoRule, SolverError):
                relaxed = self.fit(replace(goal, deterministic=False))
                values = (objective_value(problem, goal, one.tally) for one in (relaxed, answer))
                sign = goal.objective.sign(problem)
                drawing = max((v for v in values if v is not None), key=lambda v: sign * v)
        return solution(
            problem,
            goal,
            answer,
            notes=tuple(notes),
            randomised_value=drawing,
            information=information(problem, answer.tally) if goal.is_plain_bayes else None,
            cross_validate=partial(cross_validated, problem, goal),
        )


@one_blas_thread
def cross_validated(problem: Problem, goal: Goal) -> Evaluation | None:
    """Fit on all folds but one, count on that one, and pool the counts.

    A fold is left out if the rest are too few to give a rule. If all are, there is no estimate.
    """
    sample = sample_of(problem)
    fold, found, rows = folds_of(sample, FOLDS), [], 0
    for index in np.unique(fold):
        with suppress(NoRule, LpdecideError):
            fitted = Learner(on_rows(problem, sample[fold != index])).fit(goal).rule
            new = sample[fold == index]
            shares = fitted.shares(fitted.checked(new))
            found.append(counted(problem.payoff.table, len(problem.mass), new, shares))
            rows += len(new)
    if not found:
        return None
    tally, spread = (sum(parts[1:], parts[0]) for parts in zip(*found, strict=True))
    source = Scores((), None, rows, tally.sum(axis=2), problem.source.groups, labelled=True)
    with suppress(InputError):
        return Evaluation(problem.with_source(source), goal, fitted, tally, spread=spread)
    return None
