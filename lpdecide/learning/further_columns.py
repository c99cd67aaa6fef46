"""Let the calibration learn from the columns that only a tree reads.

A tree does not save its model, so this is a second logistic regression, on the calibrated log
probabilities and those columns' terms. A column is kept only if the labels call for it.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.core.block import Block
from lpdecide.learning.calibrator import label_weights
from lpdecide.learning.empirical_bayes import TermSet, fit_by_evidence
from lpdecide.learning.logistic import Regression
from lpdecide.learning.priced import PricedRules
from lpdecide.learning.trials.feature_terms import terms_for
from lpdecide.model.sample import Covariate
from lpdecide.rules.additive import places_of, terms_of
from lpdecide.rules.calibration import softmax
from lpdecide.util.arrays import Array


def with_further_columns(priced: PricedRules) -> Callable[[Block], Block]:
    """What turns the calibrated rows into those of the wider model."""
    problem, sample, features = priced.problem, priced.sample, priced.problem.features
    assert problem.tree is not None
    known = *features.amounts, *features.groups
    further = [
        x for x in problem.tree.subjects if isinstance(x, Covariate) and x.column not in known
    ]
    if sample.labels is None or features.blind.axes or not further:
        return lambda block: block
    classes = features.classes
    parts = terms_for(further, sample, classes)
    added = terms_of(parts, sample)

    def terms(block: Block) -> Array:
        logs = np.log(np.maximum(block.x[:, :classes].T, tol.TINY))
        return np.vstack([added, logs - logs[0]])

    start = np.vstack([np.zeros((len(added), classes)), np.eye(classes)])
    given = terms(priced.block)
    regression = Regression(
        given, np.zeros(len(start), bool), start, start, (), sample.labels.clip(0)
    )
    first, optional = np.array([0]), []
    for straight, bends in places_of(parts):
        optional += [TermSet(straight, first), TermSet(bends, np.append(first, straight), True)]
    optional = [part for part in optional if len(part.terms)]
    found = fit_by_evidence(regression, label_weights(sample), first, optional, False)
    if not found.weights[1:].any():
        return lambda block: block
    table = regression.table(found)
    return lambda block: features.block(sample, softmax(table.T @ terms(block)).T)
