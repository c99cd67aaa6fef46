"""Keep what ``confidence`` promises, on rows with labels, outcomes or blind groups."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from lpdecide.learning.direction import refuse_reversed
from lpdecide.learning.enough import require_rows
from lpdecide.learning.fit import Learner
from lpdecide.learning.gap_limits import holding_gaps, require_held
from lpdecide.learning.guarantees.methods import guaranteed
from lpdecide.learning.priced import PricedRules
from lpdecide.learning.sampling import FOLDS
from lpdecide.learning.trials.untried import among_tried
from lpdecide.learning.validation import Folds, on_new_rows
from lpdecide.model.dependence import needs_truth
from lpdecide.model.goal import AVERAGE, FITTED, Goal
from lpdecide.model.measures import cap_of
from lpdecide.model.problem import Problem
from lpdecide.results.evaluation import Evaluation
from lpdecide.rules.rule import Rule
from lpdecide.solvers.answer import Answer, Fit
from lpdecide.solvers.family import Workspace
from lpdecide.util.arrays import Array
from lpdecide.util.progress import Clock
from lpdecide.util.text import percent, printable


def with_promise(workspace: Workspace) -> Fit:
    """Fits rules whose limits hold as each goal's ``confidence`` asks, with a note to say so."""
    problem, learner = workspace.problem, Learner(workspace)
    if problem.labelled and problem.classes and not problem.inputs.raw:
        refuse_reversed(problem)

    def promised(goal: Goal) -> Answer:
        if goal.guarantee:
            return guaranteed(learner, goal)
        if goal.confidence != FITTED:
            require_rows(problem, goal)
        answer = holding_gaps(learner, goal)
        require_held(goal, answer)
        return answer

    def fit(goal: Goal, start: Array | None) -> Answer:
        if not goal.limits:  # There is nothing to guarantee.
            goal = replace(goal, confidence=FITTED if goal.confidence == FITTED else AVERAGE)
        answer = among_tried(problem, goal, promised)
        # The figures come from the finished rule, applied to the rows as users will apply it.
        rule = answer.rule
        tally = answer.tally if answer.is_counted else rule.reader.tally(rule.form, problem)
        notes = (*_promise(problem, goal), *answer.notes)
        return replace(answer, tally=tally, notes=notes, change=_change(workspace, goal, rule))

    return fit


def _change(workspace: Workspace, goal: Goal, rule: Rule, may_fit: bool = False) -> Array | None:
    if goal.guarantee or not issubclass(workspace.pick(workspace.problem, goal), PricedRules):
        return None
    return Learner(workspace).model(goal).change_on_new_rows(goal, rule, may_fit)


def _refit(goal: Goal, start: Array | None, workspace: Workspace) -> Rule:
    # One round shows how much a fit flatters itself, which is all that the folds are for.
    learner = Learner(workspace)
    goal = replace(goal, confidence=FITTED if goal.confidence == FITTED else AVERAGE)
    goal = goal.timed(Clock(goal.time_limit / FOLDS))
    fit = partial(holding_gaps, learner, start=start, rounds=1)
    return among_tried(workspace.problem, goal, fit).rule


def held_out(folds: Folds, goal: Goal, answer: Answer) -> Evaluation | None:
    """A learned rule's estimated figures on new rows, or None if the rows are too few."""
    start = None if answer.relaxed else answer.duals
    if answer.change is None and folds.problem is folds.whole:
        answer = replace(answer, change=_change(folds.without(None), goal, answer.rule, True))
    return on_new_rows(folds, goal, answer, partial(_refit, goal, start))


def _promise(problem: Problem, goal: Goal) -> list[str]:
    if not goal.limits:
        return []
    if goal.guarantee:
        return [
            f"The chance of returning a rule that breaks any limit on new rows from the same "
            f"source is at most {percent(1 - goal.guarantee)}."
        ]
    if goal.confidence == FITTED:
        return [
            "The limits hold on these rows. One that is just met here will more often than not be "
            "exceeded on new rows."
        ]
    notes = [
        "Each limit is set to hold on new rows on average, so this rule may be a little over or "
        "under it; confidence: 95% guards against that."
    ]
    for limit in goal.limits:
        is_absolute = limit.measure.is_rate and cap_of(limit) == 0
        if is_absolute and not limit.measure.is_parity and needs_truth(problem, limit.measure):
            notes.append(
                f"No rows can show that {printable(limit)} holds on new ones, so the rule never "
                "takes that risk; confidence: fitted holds it on these rows alone."
            )
    return notes
