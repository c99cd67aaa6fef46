"""Predict each row's outcomes from the other rows, so that its own noise is not in them.

A cluster's fold is left out. Without clusters each row is left out alone, which for a ridge
regression takes no new fit. With the terms z, the action t, the residual e and the weight w, and
with C[a, t] the covariance of the coefficients of two actions (Sherman and Morrison):

    prediction under a, without the row  =  prediction - z C[a, t] z  w e / (1 - w z C[t, t] z).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lpdecide.learning.sampling import counts_of
from lpdecide.learning.trials.outcome_regression import Design, OutcomeRegression, folds_of
from lpdecide.model.sample import Sample
from lpdecide.rules.additive import runs_of, terms_of
from lpdecide.util.arrays import Array, rows_by_value

# A row that alone fixes a coefficient has a leverage of nearly 1.
_MOST_LEVERAGE = 1 - 1e-9


@dataclass(frozen=True, eq=False)
class CrossFit:
    """``coefficients`` is (folds, outcomes, actions, terms).

    With one fold, ``covariances`` has C over the noise of t: (t, outcomes, a, terms, terms).
    """

    design: Design
    coefficients: Array
    covariances: Array | None = None

    @staticmethod
    def of(regression: OutcomeRegression) -> CrossFit:
        (parts, terms), gram = regression.used_terms(), regression.gram
        design = replace(regression.design, parts=parts)
        if len(gram) > 1:
            folds = (regression.on(gram.sum(axis=0) - fold) for fold in gram)
            tables = [[fit.coefficients[:, terms] for fit in fits] for fits in folds]
            return CrossFit(design, np.array(tables))
        tables = [[fit.coefficients[:, terms] for fit in regression.fits]]
        scaled = [fit.covariances(terms) / fit.noise[:, None, None] for fit in regression.fits]
        return CrossFit(
            design, np.array(tables), np.ascontiguousarray(np.moveaxis(np.array(scaled), 2, 0))
        )

    def __call__(self, sample: Sample) -> Array:
        """(outcomes, actions, rows)."""
        design, (folds, outcomes, actions, _) = self.design, self.coefficients.shape
        found = np.empty((outcomes, actions, len(sample)))
        for run in runs_of(design.parts, sample):
            some = sample[run]
            cells = folds_of(some) if self.covariances is None else some.taken
            for cell, rows in enumerate(rows_by_value(cells, max(folds, actions))):
                if len(rows):
                    found[:, :, run.start + rows] = self._in_cell(cell, some[rows])
        return found * design.scale[:, None, None] + design.centre[:, None, None]

    def _in_cell(self, cell: int, sample: Sample) -> Array:
        """For the rows of one fold, or else of one action."""
        terms = terms_of(self.design.parts, sample)
        if self.covariances is None:
            return self.coefficients[cell] @ terms
        predicted = self.coefficients[0] @ terms
        residuals = self.design.outcomes(sample) - predicted[:, cell]
        leverage = np.einsum("oaji,ji->oai", self.covariances[cell] @ terms, terms)
        leverage *= self.design.weights(sample) / np.maximum(counts_of(sample), 1)
        left_out = residuals / (1 - np.minimum(leverage[:, cell], _MOST_LEVERAGE))
        return predicted - leverage * left_out[:, None]
