"""Pick the family of rules for a problem, and find the best rule for each goal."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from lpdecide.errors import InputError, SolverError
from lpdecide.lp.outcome import NoRule
from lpdecide.model.binding import bind
from lpdecide.model.goal import FITTED, Goal
from lpdecide.model.measures import Limit
from lpdecide.model.problem import Problem
from lpdecide.model.sample import Sample
from lpdecide.rules.fitted import Fitted
from lpdecide.rules.precision import in_either_precision
from lpdecide.rules.spec import RuleSpec
from lpdecide.solvers.answer import Answer, Fit, Unmet
from lpdecide.solvers.conflict import explained
from lpdecide.solvers.exact import AllRules
from lpdecide.solvers.family import Family, Workspace
from lpdecide.solvers.lone_draws import without_lone_draws
from lpdecide.solvers.prices import priced
from lpdecide.solvers.reduction import needs_scan
from lpdecide.util.arrays import Array
from lpdecide.util.parallel import one_blas_thread
from lpdecide.util.progress import Clock, watched
from lpdecide.util.text import printable


def family_for(problem: Problem, goal: Goal) -> type[Family]:
    """The family of rules to search. Those that need scipy load only when they are picked."""
    if problem.source.kind == "densities":
        from lpdecide.solvers.densities.density_solver import DensityRules

        return DensityRules
    if problem.tree is not None:
        return _trees_for(problem, goal)
    if not problem.is_learned:
        return AllRules
    from lpdecide.learning.curves import has_one_score
    from lpdecide.learning.cutoff_family import ScoreCutoffs
    from lpdecide.learning.hull import FittedCutoffs
    from lpdecide.learning.likeliest import LikeliestRules, treats_classes_alike
    from lpdecide.learning.priced import PricedRules
    from lpdecide.learning.trials.trial_family import TrialRules

    if problem.inputs.trial is not None:
        return TrialRules
    if has_one_score(problem):
        return FittedCutoffs if goal.confidence == FITTED else ScoreCutoffs
    return LikeliestRules if treats_classes_alike(problem, goal) else PricedRules


def _trees_for(problem: Problem, goal: Goal) -> type[Family]:
    if problem.is_learned and goal.confidence != FITTED:
        from lpdecide.learning.modelled_trees import ModelledTrees

        return ModelledTrees
    from lpdecide.trees.tree_family import Trees

    return Trees


def ready(problem: Problem) -> Problem:
    """A bound problem, with a truth to count on wherever it was seen only in part."""
    source = problem.source
    if not (source.has_columns and (problem.is_incomplete or problem.scores.has_propensity)):
        return problem
    from lpdecide.learning.completing import completed

    return completed(problem)


class Found(NamedTuple):
    """An answer, with its problem and goal after binding. ``fit`` solves other goals on it."""

    problem: Problem
    goal: Goal
    answer: Answer
    fit: Fit


class Search:
    """Solves one problem for goal after goal, reusing the duals and the work on the rows."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._fits: dict[object, tuple[Problem, Fit, Fitted | None, Sample | None]] = {}
        self._duals: dict[object, list[Array]] = {}

    @one_blas_thread
    @watched()
    def best(self, goal: Goal, swept: Limit | None = None) -> Found:
        problem, goal = bind(self.problem, goal)
        problem = ready(problem)
        if problem.source is not self.problem.source:  # More columns were read, or filled in.
            self.problem = self.problem.with_source(problem.source)
        if not isinstance(goal.confidence, str) and not problem.labelled:
            raise InputError("confidence: a guarantee for new rows needs scores with labels")
        if problem.inputs.raw and not problem.labelled:
            raise InputError("raw: such scores need labels, which say what they mean")
        if (key := (problem.features, problem.tree)) not in self._fits:
            fit, some = _fit_for(problem), Fitted.sample_of(problem)
            self._fits[key] = problem, fit, Fitted.of(problem, some), some
        problem, fit, fitted, some = self._fits[key]
        past = self._duals.setdefault((goal.objective, *goal.measures), [])
        try:
            answer = priced(problem, goal, fit(goal, _next_duals(past)), fit, swept)
        except NoRule as error:
            if goal.tree is not None:
                from lpdecide.trees.finishing import no_tree

                raise no_tree(
                    problem, error, partial(self.best, replace(goal, tree=None))
                ) from None
            if error.proved:
                raise explained(problem, replace(goal, confidence=FITTED), fit, error) from None
            raise _not_found(problem, goal, fit, error) from None
        answer = without_lone_draws(problem, goal, answer)
        fitted = fitted and replace(fitted, tally=answer.tally)
        rule = replace(answer.rule, spec=RuleSpec.of(problem, goal), fitted=fitted)
        rule = replace(rule, form=in_either_precision(rule, problem.source, some))
        answer = replace(answer, rule=rule)
        if not answer.relaxed and (not past or len(past[-1]) == len(answer.duals)):
            past[:] = [*past[-1:], answer.duals]
        return Found(problem, goal, answer, fit)


def _fit_for(problem: Problem) -> Fit:
    """Fits the picked family to any goal. On labels, it is corrected and tested as well."""
    workspace = Workspace(problem, family_for)
    fit: Fit = workspace.fit
    if problem.is_learned:
        from lpdecide.learning.promise import with_promise

        fit = with_promise(workspace)
    if problem.tree is not None:
        from lpdecide.trees.finishing import fitting_trees

        fit = fitting_trees(problem, fit)
    return partial(_in_time, fit)


def _in_time(fit: Fit, goal: Goal, start: Array | None) -> Answer:
    clock = Clock(goal.time_limit)
    answer = fit(goal.timed(clock), start)
    if answer.proved or not clock.was_up:
        return answer
    cause = "was stopped" if clock.is_stopped else f"ran out of its {goal.time_limit:g} seconds"
    form = "rule" if goal.tree is None else "tree"
    note = f"The search {cause}, so this is the best {form} that it had found."
    return replace(answer, notes=(note, *answer.notes), slow=True)


def _not_found(problem: Problem, goal: Goal, fit: Fit, error: NoRule) -> SolverError:
    furthest = error.limit if isinstance(error, Unmet) else None
    furthest = goal.limits[0] if len(goal.limits) == 1 else furthest
    if problem.is_learned and goal.confidence != FITTED:
        from lpdecide.learning.enough import why_not_on_new_rows

        with suppress(NoRule, SolverError):
            fitted = fit(replace(goal, confidence=FITTED), None)
            return SolverError(why_not_on_new_rows(problem, goal, furthest, fitted.tally))
    scans = any(map(needs_scan, goal.measures))
    if (
        furthest is not None
        and furthest.measure.kind == "accepted_error"
        and (set(problem.actions) <= set(problem.classes))
    ):
        return SolverError(
            f"no rule was found to meet {printable(furthest)}, and every action assigns a class; "
            "add one that does not, as with --action reject"
        )
    if problem.is_learned or scans:
        kind = "never draws and " if goal.deterministic else ""
        where = " on new rows" if problem.is_learned and goal.confidence != FITTED else ""
        limit = "a limit" if furthest is None else printable(furthest)
        return SolverError(
            f"the search found no rule that {kind}meets the limits{where}, though one may exist; "
            f"loosen {limit}, or sweep it to see what can be reached"
        )
    return SolverError(
        f"no rule that never draws and meets the limits was found in {goal.time_limit:g} seconds, "
        "though one may exist; raise time_limit, loosen a limit, or let the rule draw"
    )


def _next_duals(past: list[Array]) -> Array | None:
    """A guess that continues the last change, as the steps of a sweep do."""
    if not past:
        return None
    guess = 2 * past[-1] - past[0]
    return guess if (np.sign(guess) == np.sign(past[-1])).all() else past[-1]
