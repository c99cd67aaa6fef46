"""Refuse a trial whose rows contradict what the user says of it."""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.special import chdtrc

from lpdecide.errors import InputError
from lpdecide.learning.sampling import CLEAR_MISFIT, cluster_size, counts_of, weights_of
from lpdecide.learning.trials.outcome_regression import OutcomeRegression
from lpdecide.model.sample import Sample
from lpdecide.model.sources import Scores
from lpdecide.model.trial import Trial
from lpdecide.rules.additive import count_terms, places_of
from lpdecide.util.arrays import Array
from lpdecide.util.text import quoted

LEAST_IN_ARM = 5
# A sound trial is refused by chance about this often.
_LEVEL = 1e-4


def arm_shares(trial: Trial, source: Scores) -> Array:
    """Each action's share of the weight. Raises if one has too few rows."""
    rows, weight = source.total(partial(_by_arm, len(trial.actions)))
    for at in np.flatnonzero(rows < LEAST_IN_ARM)[:1]:
        found = f"only {rows[at]:g} rows" if rows[at] else "no row"
        raise InputError(
            f"taken: {found} of {quoted(trial.taken)} got the action {quoted(trial.actions[at])}, "
            f"and it takes {LEAST_IN_ARM} to say anything of its outcomes; leave that action out"
        )
    return weight / weight.sum()


def _by_arm(actions: int, sample: Sample) -> tuple[Array, Array]:
    assert sample.taken is not None
    rows, weight = counts_of(sample), weights_of(sample)
    return np.bincount(sample.taken, rows, actions), np.bincount(sample.taken, weight, actions)


def refuse_predictable(regression: OutcomeRegression, source: Scores) -> None:
    """Under fixed chances no feature predicts the action.

    This is the score test of a multinomial regression, on all the terms and on each covariate's.
    Whole clusters may have been assigned, so each counts as one row.
    """
    design = regression.design
    size = count_terms(design.parts)
    gram = regression.gram.sum(axis=0)[:, :size, :size]
    if source.clustered:
        rows = source.total(_rows)[0] / cluster_size(source)
        gram = gram * min(rows / gram[:, 0, 0].sum(), 1)
    each = [np.append(*places) for places in places_of(design.parts)]
    if not each:
        return
    chances = [_chance_of_imbalance(gram, terms) for terms in each]
    together = _chance_of_imbalance(gram, np.arange(1, size))
    if min(together, len(each) * min(chances)) < _LEVEL / 2:
        culprit = design.parts[int(np.argmin(chances))].column
        raise InputError(
            f"propensity: the rows are said to be randomised with fixed chances, but the features "
            f"predict {quoted(design.trial.taken)}, above all {quoted(culprit)}; name the column "
            "with each row's chance, or give estimate. A feature that was measured after the "
            "action must be left out"
        )


def _rows(sample: Sample) -> tuple[float]:
    return (counts_of(sample).sum(),)


def _chance_of_imbalance(gram: Array, terms: Array) -> float:
    """The p-value of Pillai's trace: the terms' means under each action, against their spread."""
    rows, sums = gram[:, 0, 0], gram[:, 0, terms]
    mean = sums.sum(axis=0) / rows.sum()
    covariance = gram.sum(axis=0)[np.ix_(terms, terms)] / rows.sum() - np.outer(mean, mean)
    sizes, directions = np.linalg.eigh(covariance)
    varies = sizes > 1e-9
    if len(rows) < 2 or not varies.any():
        return 1.0
    shifts = (sums / rows[:, None] - mean) @ directions[:, varies]
    statistic = rows @ (shifts**2 @ (1 / sizes[varies]))
    return float(chdtrc(varies.sum() * (len(rows) - 1), statistic))


def accounted_shares(trial: Trial, source: Scores) -> tuple[Array, Array]:
    """The share of all the rows that those of each action stand for, and the most that it may be.

    It is 1 if every row had a chance of the action. Raises if it is clearly more.
    """
    total, sums, squares = source.total(partial(_inverse_weights, len(trial.actions)))
    shares, room = sums / total, CLEAR_MISFIT * np.sqrt(squares * cluster_size(source)) / total
    if len(over := np.flatnonzero(shares - room > 1)):
        raise InputError(
            f"propensity: by {quoted(trial.propensity)}, the rows that got "
            f"{quoted(trial.actions[over[0]])} stand for {shares[over[0]]:.2g} times all the "
            "rows; give each row's chance of the action that it got, not that of one fixed action"
        )
    return shares, shares + room


def _inverse_weights(actions: int, sample: Sample) -> tuple[float, Array, Array]:
    assert sample.taken is not None
    weights = weights_of(sample)
    inverse = weights / sample.propensity
    squares = np.bincount(sample.taken, inverse**2 / counts_of(sample), actions)
    return weights.sum(), np.bincount(sample.taken, inverse, actions), squares
