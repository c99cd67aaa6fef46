"""Choose how to fit a rule to labelled scores, and estimate how it does on new rows."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from lpdecide.errors import InputError, LpdecideError
from lpdecide.learning.cuts import without_draws
from lpdecide.learning.direction import refuse_reversed
from lpdecide.learning.guarantee import guaranteed
from lpdecide.learning.rows import folds_of, on_rows, sample_of
from lpdecide.learning.search import Search
from lpdecide.learning.thresholds import Thresholds
from lpdecide.lp.outcome import NoRule
from lpdecide.model.goal import REGRET, Goal
from lpdecide.model.problem import Problem
from lpdecide.model.ranges import is_ranged
from lpdecide.model.sources import Scores
from lpdecide.results.evaluation import Evaluation, counted
from lpdecide.solvers.answer import Answer, Fit
from lpdecide.util.arrays import Array
from lpdecide.util.parallel import one_blas_thread
from lpdecide.util.text import percent, printable

FOLDS = 5
_COUNTED = (
    "miss",
    "false_alarm",
    "recall",
    "precision",
    "share",
    "error",
    "accepted_error",
    "accuracy",
)


class Learner:
    """Fits rules to one labelled problem. Sorting and recalibration are done once for all goals."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.sample = problem, sample_of(problem)
        self.is_exact = len(problem.classes) == 2 and not problem.features.amounts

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
        answer = fitter.on_runs(replace(goal, deterministic=False))
        if goal.deterministic and (answer.rule.matrix % 1).any():
            try:
                return without_draws(fitter, goal, answer)
            except NoRule as error:
                if error.proved:
                    raise
            return self.search.fit(goal)
        matrices = zip(fitter.curves, fitter.by_group(answer.rule.matrix), strict=True)
        steps = [curve.steps(curve.corners, curve.in_order(matrix)) for curve, matrix in matrices]
        return fitter.on_rows(goal, answer, steps)


def _refuse_uncounted(problem: Problem, goal: Goal) -> None:
    """The search knows the plain rates, and gaps in them between the groups of one column."""
    for measure in goal.measures:
        base = measure.base
        plain = base.kind in _COUNTED and not (base.weight or base.segment or measure.min_rows)
        parity = (
            measure.kind == "gap" and not base.is_fractional and len(problem.features.axes) == 1
        )
        if not plain or (measure.is_parity and not parity):
            raise InputError(
                f"{printable(measure)}: this cannot be fitted to labels; "
                "set ignore_labels to take the scores as true"
            )
    ranged = any(is_ranged(problem, goal, limit) for limit in goal.limits)
    if ranged or goal.objective.kind == REGRET:
        raise InputError(
            "minimax regret, and limits across a prior_range, cannot be fitted to labels; "
            "set ignore_labels to take the scores as true"
        )


def learner(problem: Problem) -> Fit:
    """The solver for labelled scores."""
    own = Learner(problem)
    refuse_reversed(problem, own.sample)

    def fit(goal: Goal, start: Array | None) -> Answer:
        _refuse_uncounted(problem, goal)
        note = (
            "A limit that is just met here will more often than not be broken on new rows; "
            "set confidence to guard against that."
        )
        if goal.confidence is not None:
            note = (
                f"With probability {percent(goal.confidence)}, all the limits hold on new rows "
                "from the same source."
            )
        return replace(own.fit(goal), notes=(note,) if goal.limits else ())

    return fit


@one_blas_thread
def cross_validated(problem: Problem, goal: Goal) -> Evaluation | None:
    """Fit on all folds but one, count on that one, and pool the counts.

    A fold is left out if the rest are too few to give a rule. If all are, there is no estimate.
    """
    sample = sample_of(problem)
    fold, found, rows = folds_of(problem, sample, FOLDS), [], 0
    for index in np.unique(fold):
        with suppress(NoRule, LpdecideError):
            fitted = Learner(on_rows(problem, sample[fold != index])).fit(goal).rule
            new = sample[fold == index]
            found.append(counted(problem.features, problem.table, new, fitted.shares(new)))
            rows += len(new)
    if not found:
        return None
    tally, moments = (sum(parts[1:], parts[0]) for parts in zip(*found, strict=True))
    source = Scores(
        (),
        None,
        rows,
        (problem.features, tally.sum(axis=2)),
        labelled=True,
        titles=getattr(problem.source, "titles", {}),
    )
    with suppress(InputError):
        return Evaluation(problem.with_source(source), goal, fitted, tally, moments)
    return None
