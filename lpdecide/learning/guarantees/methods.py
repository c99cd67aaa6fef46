"""Rules with a guarantee: the chance of returning one that breaks a limit on new rows is small.

Ever bolder rules are tested in a fixed order, on rows that did not shape them, until one fails. A
bad rule is returned only if the first bad one in the order passed the test of the limit that it
breaks. So the chance is at most 1 - confidence, however many rules and limits there are.
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError, SolverError
from lpdecide.learning.enough import rows_behind
from lpdecide.learning.fit import Learner
from lpdecide.learning.guarantees import ranks, thresholds
from lpdecide.learning.guarantees.bounds import propensity_column
from lpdecide.learning.guarantees.clustered import CLUSTER_NOTE
from lpdecide.learning.guarantees.looser_goals import looser_goals
from lpdecide.learning.guarantees.refits import along_refits
from lpdecide.learning.guarantees.setting import GuaranteeSetting, Refused
from lpdecide.learning.sampling import (
    MOST_HELD_ROWS,
    counts_of,
    is_too_large,
    on_some_rows,
)
from lpdecide.model.dependence import needs_truth
from lpdecide.model.goal import Goal
from lpdecide.model.measures import Limit, cap_of
from lpdecide.model.problem import Problem
from lpdecide.model.ranges import is_ranged
from lpdecide.model.trial import RANDOMISED
from lpdecide.solvers.answer import Answer
from lpdecide.solvers.formulation import formulate
from lpdecide.util.text import percent, printable


def guaranteed(whole: Learner, goal: Goal) -> Answer:
    if is_too_large(whole.problem):
        some = whole.on(on_some_rows(whole.problem, MOST_HELD_ROWS))
        return replace(guaranteed(some, goal), tested=None)
    problem = whole.problem
    _refuse_uncovered(problem, goal)
    # Any fault in a limit is reported before the rows are split.
    formulate(problem, goal, [np.zeros(problem.shape)])
    setting = GuaranteeSetting(whole, goal)
    _refuse_weighed_clusters(setting)
    try:
        answer = _attempt(setting)
    except Refused as refusal:
        whole.prove_clash(goal)
        raise _refusal(setting, refusal) from None
    assumed = [CLUSTER_NOTE] if problem.scores.clustered and setting.tests else []
    if problem.scores.has_propensity and any(test.is_estimated for test in setting.tests):
        assumed += _propensity_note(problem)
    return replace(answer, notes=(*assumed, *answer.notes, *_too_few(problem, goal)))


def _propensity_note(problem: Problem) -> list[str]:
    if (column := propensity_column(problem)) in problem.inputs.bounds:
        return []
    name = "the propensity" if column is None else printable(column)
    return [
        f"The tests assume that no new row has a smaller propensity than the least one here; "
        f"bounds on {name} would replace that."
    ]


def _refuse_uncovered(problem: Problem, goal: Goal) -> None:
    sample = problem.scores.sample()
    counts = counts_of(sample)
    if (counts % 1).any() or (
        sample.weights is not None
        and not np.allclose(sample.weights, counts, rtol=tol.SUMMED, atol=0)
    ):
        raise InputError(
            "confidence: the guarantee counts independent rows, so it does not cover weights; "
            "if each is a whole number of rows, give it as count"
        )
    for limit in goal.limits:
        if is_ranged(problem, goal, limit):
            raise InputError(
                f"confidence: the guarantee does not cover {printable(limit)} across a "
                "prior_range; limit rates given one class, or state one prior"
            )
        if problem.is_incomplete and needs_truth(problem, limit.measure):
            _require_propensity(problem, limit)


def _require_propensity(problem: Problem, limit: Limit) -> None:
    trial = problem.inputs.trial
    if problem.scores.has_propensity or (trial is not None and trial.design == RANDOMISED):
        return
    cause = "some rows have no label" if trial is None else "the propensities are estimated"
    raise InputError(
        f"confidence: {cause}, so {printable(limit)} would rest on a model, which no test can "
        "guarantee; give the column of known chances as propensity, or use confidence: average"
    )


def _refuse_weighed_clusters(setting: GuaranteeSetting) -> None:
    """Such a bound is conditional on each class's rows, which clusters tie to the scores."""
    for test in setting.tests:
        if test.weighs_classes and test.is_estimated:
            raise InputError(
                f"confidence: where some rows have no label, the guarantee does not cover "
                f"{printable(test.limit)}, which reweights the classes; limit rates given one class"
            )
        if test.weighs_classes and test.largest_cluster > 1:
            raise InputError(
                f"confidence: with clusters, the guarantee does not cover {printable(test.limit)}, "
                "which reweights the classes; limit rates given one class, or keep one row of "
                "each cluster"
            )


def _attempt(setting: GuaranteeSetting) -> Answer:
    whole, goal = setting.whole, setting.goal
    # Thresholds and ranks are among rows that all have a score.
    may_threshold = whole.has_thresholds(goal) and whole.problem.inputs.missing is None
    may_threshold = may_threshold and not whole.problem.is_incomplete
    try:
        if may_threshold and (kind := thresholds.kind_for(setting)) is not None:
            return thresholds.along(setting, kind)
        by_ranks = may_threshold and ranks.applies(setting)
        return ranks.by_ranks(setting) if by_ranks else along_refits(setting)
    except Refused:
        if not list(setting.safe_mixtures()):
            raise
        return setting.best(setting.constants(whole.model(goal), setting.sample))


def _too_few(problem: Problem, goal: Goal) -> list[str]:
    """The limits that even a rule without one harmful event could not pass, and what it takes."""
    assert goal.guarantee is not None
    counts, found = problem.scores.counts(problem.features), []
    for limit in goal.limits:
        if limit.measure.is_rate and not limit.measure.is_parity and 0 < cap_of(limit) < 1:
            _, (rows,), kind = rows_behind(problem, limit, counts)
            needed = math.ceil(math.log(1 - goal.guarantee) / math.log1p(-cap_of(limit)))
            if rows < needed:
                found.append(
                    f"To test {printable(limit)} takes at least {needed:,} {kind}, "
                    f"and there are {rows:,.0f}."
                )
    return found[:3]


def _refusal(setting: GuaranteeSetting, refusal: Refused) -> SolverError:
    problem, goal = setting.problem, setting.goal
    rows = problem.scores.counts(problem.features).sum()
    refused = (
        f"no rule was found that is guaranteed at {percent(goal.guarantee)} to meet "
        f"{printable(refusal.limit)} on these {rows:,.0f} rows; {_remedy(setting)}."
    )
    return SolverError(" ".join([refused, *_too_few(problem, goal)]))


def _remedy(setting: GuaranteeSetting) -> str:
    for looser in looser_goals(setting):
        try:
            _attempt(GuaranteeSetting(setting.whole, looser))
        except Refused:
            continue
        pairs = zip(looser.limits, setting.goal.limits, strict=True)
        changed = " and ".join(printable(new) for new, old in pairs if new is not old)
        assert looser.guarantee is not None
        return (
            f"bring more rows, or ask for {changed} with confidence: "
            f"{100 * looser.guarantee:.10g}%, which can be guaranteed (the higher confidence "
            "allows for choosing a bound from these rows)"
        )
    return "bring more rows, or loosen it"
