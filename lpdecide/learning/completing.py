"""Give the rows of a trial, or those with no label, a truth to be counted on."""

from __future__ import annotations

from lpdecide.learning.imputation import Imputation, refuse_misfit_propensity
from lpdecide.learning.trials.scoring import TrialScores
from lpdecide.learning.trials.untried import with_untried
from lpdecide.model.problem import Problem
from lpdecide.util.parallel import one_blas_thread
from lpdecide.util.progress import doing


@one_blas_thread
def completed(problem: Problem) -> Problem:
    """For a bound problem. Rows that are completed for its features already stay as they are."""
    source, trial = problem.scores, problem.inputs.trial
    if trial is not None:
        if source.completion is None:
            doing("fitting the outcomes")
            source = source.completed(TrialScores.of(trial, source), list(trial.potential))
        return with_untried(problem.with_source(source))
    if isinstance(source.completion, Imputation) and source.completion.features == problem.features:
        return problem
    problem = problem.with_source(source := source.incomplete or source)
    if source.has_propensity:
        refuse_misfit_propensity(problem)
    if not source.unlabelled:
        return problem
    return problem.with_source(source.completed(Imputation.of(problem)))
