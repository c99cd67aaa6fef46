"""The doubly robust score of each potential outcome, on which a trial's figures are counted.

    score[a]  =  m[a] + (taken == a) (y - m[a]) / propensity,

where m is predicted from other rows. Its mean is that of y[a] if m or the propensity is right.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpdecide.learning.sampling import counts_of
from lpdecide.learning.trials import checks
from lpdecide.learning.trials.assignment import NO_CHANCE, Assignment
from lpdecide.learning.trials.cross_fit import CrossFit
from lpdecide.learning.trials.outcome_regression import SAMPLED_ROWS, OutcomeRegression
from lpdecide.model.completion import Completion
from lpdecide.model.inputs import product_range
from lpdecide.model.profile import some_rows
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.model.trial import ESTIMATE, RANDOMISED, Trial, product_of
from lpdecide.rules.outcome_model import Overlap
from lpdecide.util.arrays import Array
from lpdecide.util.text import percent, shown


@dataclass(frozen=True, eq=False)
class TrialScores(Completion):
    """``shares`` are those of the actions, and ``regression`` is on all the rows."""

    trial: Trial
    shares: Array
    regression: OutcomeRegression
    cross_fit: CrossFit
    assignment: Assignment | None = None
    remarks: tuple[str, ...] = ()

    @staticmethod
    def of(trial: Trial, source: Scores) -> TrialScores:
        shares, regression = checks.arm_shares(trial, source), OutcomeRegression.of(trial, source)
        scores = TrialScores(trial, shares, regression, CrossFit.of(regression))
        if trial.design == RANDOMISED:
            checks.refuse_predictable(regression, source)
            return scores
        some = some_rows(source, SAMPLED_ROWS)
        if trial.design == ESTIMATE or not _shows_overlap(trial, some):
            assignment = Assignment.of(trial, regression.design.parts, some)
            scores = replace(scores, assignment=assignment)
        return replace(scores, remarks=scores._remarks(source, some))

    @property
    def overlap(self) -> Overlap | None:
        return None if self.assignment is None else self.assignment.overlap

    @property
    def untried(self) -> dict[int, str]:
        return dict(self.overlap.names) if self.overlap else {}

    def __call__(self, sample: Sample) -> Sample:
        chances = sample.propensity
        if self.trial.design == RANDOMISED:
            chances = self.shares[sample.taken]
        elif self.trial.design == ESTIMATE:
            assert self.assignment is not None
            chances = self.assignment.chances(sample)
        predicted, products = self.cross_fit(sample), self.trial.products
        by_name = {
            name: predicted[products.index(columns), action]
            for name, (columns, action) in self.trial.potential.items()
        }
        untried = self.overlap.untried(sample) if self.overlap else {}
        return self._scored(replace(sample, propensity=chances), by_name, untried)

    def for_test(self, rows: Sample, shaping: Any) -> Sample:
        """Fixed chances are these rows' own shares, so the test is conditional on those."""
        assert rows.taken is not None
        if self.trial.design == RANDOMISED:
            sizes = np.bincount(rows.taken, counts_of(rows), len(self.shares))
            rows = replace(rows, propensity=sizes[rows.taken] / sizes.sum())
        names, bounds = list(self.trial.potential), shaping.inputs.bounds
        model = OutcomeRegression.of(self.trial, shaping.scores).model(names)
        predicted = dict(zip(names, model(rows), strict=True))
        for name, (columns, _) in self.trial.potential.items():
            if set(columns) <= set(bounds):
                predicted[name] = predicted[name].clip(*product_range(map(bounds.get, columns)))
        return self._scored(rows, predicted, {})

    def _scored(
        self, sample: Sample, predicted: dict[str, Array], more: dict[str, Array]
    ) -> Sample:
        """The predictions become the scores."""
        assert sample.propensity is not None
        for name, (columns, action) in self.trial.potential.items():
            rows, scores = np.flatnonzero(sample.taken == action), predicted[name]
            residuals = product_of(sample, columns)[rows] - scores[rows]
            scores[rows] += residuals / sample.propensity[rows]
        return replace(sample, amounts={**sample.amounts, **predicted, **more})

    def _remarks(self, source: Scores, some: Sample) -> tuple[str, ...]:
        if self.trial.design == ESTIMATE:
            return (
                "The propensities are estimated from the features. Hidden confounding is assumed "
                "away: if anything else steered both the action and the outcome, every figure here "
                "may be wrong, and no interval shows it.",
            )
        shares, most = checks.accounted_shares(self.trial, source)
        tried = np.ones(len(shares))
        if self.overlap is not None:
            tried -= np.average(self.overlap.barred(some), axis=1, weights=some.weights)
        return tuple(
            f"By their propensities, the rows that got {shown(self.trial.actions[at])} stand for "
            f"only {percent(round(shares[at], 2))} of all the rows. Others had no chance of it, "
            "for reasons that the features do not show, and its value there is the model's word "
            "alone."
            for at in np.flatnonzero(most < tried)
        )


def _shows_overlap(trial: Trial, sample: Sample) -> bool:
    """With two actions, each row's propensity gives its chance of both."""
    chances = sample.propensity
    assert chances is not None
    return len(trial.actions) == 2 and NO_CHANCE <= chances.min() <= chances.max() <= 1 - NO_CHANCE
