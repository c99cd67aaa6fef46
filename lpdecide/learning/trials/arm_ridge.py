"""Ridge regression of one outcome under each action, which shrinks the differences between them.

The coefficients of the action a are  sum over k of U[a, k] b[k].  The first column of U is 1, so
b[0] is what the actions share; the others are orthonormal contrasts. Each b[k, term] has a normal
prior about 0, whose precision is chosen by the evidence, as in `empirical_bayes`:

- The straight terms share one precision in b[0], and another in the differences. Neither is ever
  infinite, since under a budget even a faint effect still puts the rows in order.
- A covariate whose effect stands out gets a precision of its own. Its bends are left out unless the
  rows call for them.

All of it works on each action's Gram matrix, so no step here reads a row.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import helmert
from scipy.special import logsumexp, softmax

from lpdecide.learning.empirical_bayes import log_evidence
from lpdecide.util.arrays import Array

# The prior variances that are tried, as multiples of a coefficient's sampling variance. A part of
# its own must be larger than chance, and is there one time in nine.
_VARIANCES = np.logspace(-1, 7, 33)
_IN_SLAB, _LOG_ODDS = _VARIANCES >= 3, np.log(1 / 8)
_SWEEPS = 3
# Each action's noise is drawn towards the pooled one by this many rows.
_POOLED_ROWS = 10
# On an outcome of spread 1: the precision of the intercepts, and the least noise.
_FLAT, _LEAST_NOISE = 1e-6, 1e-10


@dataclass(frozen=True, eq=False)
class ArmRidge:
    """The posterior under some ``precisions`` (actions, terms) and each action's ``noise``.

    ``gram`` is (actions, terms + 1, terms + 1). Its first term is 1, and its last is the outcome.
    """

    gram: Array
    precisions: Array
    noise: Array

    @cached_property
    def _mixing(self) -> Array:
        """U."""
        actions = len(self.gram)
        return np.column_stack([np.ones(actions), helmert(actions).T])

    @cached_property
    def _curvature(self) -> Array:
        scaled = self.gram[:, :-1, :-1] / self.noise[:, None, None]
        pairs = np.einsum("ak,al->kla", self._mixing, self._mixing)
        return np.tensordot(pairs, scaled, 1).swapaxes(1, 2).reshape(self.precisions.size, -1)

    @cached_property
    def _gradient(self) -> Array:
        return (self._mixing.T @ (self.gram[:, :-1, -1] / self.noise[:, None])).ravel()

    @cached_property
    def _active(self) -> Array:
        return np.flatnonzero(np.isfinite(self.precisions))

    @cached_property
    def _covariance(self) -> Array:
        """Of the active coefficients."""
        active = self._active
        prior = np.diag(self.precisions.ravel()[active])
        return np.linalg.inv(self._curvature[np.ix_(active, active)] + prior)

    @cached_property
    def _mean(self) -> Array:
        mean = np.zeros(self.precisions.size)
        mean[self._active] = self._covariance @ self._gradient[self._active]
        return mean

    @property
    def coefficients(self) -> Array:
        """(actions, terms)."""
        return self._mixing @ self._mean.reshape(self.precisions.shape)

    def covariances(self, terms: Array) -> Array:
        """Of those terms' coefficients: (actions, actions, terms, terms)."""
        full = np.zeros((self.precisions.size,) * 2)
        full[np.ix_(self._active, self._active)] = self._covariance
        blocks = full.reshape(self.precisions.shape * 2)[:, terms][..., terms]
        return np.einsum("ak,kilj,bl->abij", self._mixing, blocks, self._mixing, optimize=True)

    def on(self, gram: Array) -> ArmRidge:
        """The same prior and noise on other rows."""
        return ArmRidge(gram, self.precisions, self.noise)

    def evidence(self, places: Array, precisions: Array) -> Array:
        """The log evidence for each of these precisions of some coefficients, given the others'.

        ``places`` are positions in the flat coefficients, and are all active or all left out.
        """
        held = self.precisions.ravel()[places]
        if np.isfinite(held).all():
            among = np.searchsorted(self._active, places)
            inverse = np.linalg.inv(self._covariance[np.ix_(among, among)])
            curvature, pull = inverse - np.diag(held), inverse @ self._mean[places]
        else:
            across = self._curvature[np.ix_(places, self._active)]
            explained = across @ self._covariance @ across.T
            curvature = self._curvature[np.ix_(places, places)] - explained
            pull = self._gradient[places] - across @ self._mean[self._active]
        sizes, directions = np.linalg.eigh(curvature)
        return log_evidence(sizes.clip(0), pull @ directions, precisions)

    @property
    def residual_noise(self) -> Array:
        """Each action's, allowing for the degrees of freedom that the fit used."""
        weights = np.column_stack([self.coefficients, -np.ones(len(self.gram))])
        squares = np.einsum("ai,aij,aj->a", weights, self.gram, weights).clip(0)
        active, rows = self._active, self.gram[:, 0, 0]
        used = len(active) - np.diag(self._covariance) @ self.precisions.ravel()[active]
        return _pooled(squares, rows * max(1 - used / rows.sum(), 1 / rows.sum()))


def _pooled(squares: Array, rows: Array) -> Array:
    pooled = squares.sum() / rows.sum()
    return np.maximum((squares + _POOLED_ROWS * pooled) / (rows + _POOLED_ROWS), _LEAST_NOISE)


def fit_by_evidence(gram: Array, places: Sequence[tuple[Array, Array]]) -> ArmRidge:
    """``places`` has the positions of each covariate's straight terms, and of its bends."""
    actions, terms = len(gram), gram.shape[1] - 1
    flat = np.arange(actions * terms).reshape(actions, terms)
    precisions = np.full((actions, terms), np.inf)
    precisions[:, 0] = _FLAT
    noise = ArmRidge(gram, precisions.copy(), np.ones(actions)).residual_noise
    places = [(straight, bends) for straight, bends in places if len(straight)]
    levels = [_Level(flat[rows], places) for rows in (slice(1), slice(1, None)) if flat[rows].size]
    fit = ArmRidge(gram, precisions, noise)
    for _ in range(_SWEEPS if places else 0):
        information = gram[:, 0, 0] @ (1 / fit.noise)
        for level, unit in zip(levels, (information, information / actions), strict=False):
            fit = level.swept(fit, unit / _VARIANCES)
        fit = ArmRidge(gram, fit.precisions, fit.residual_noise)
    return fit


class _Level:
    """What the actions share, or their differences. ``stands_out`` marks the covariates that do."""

    def __init__(self, flat: Array, places: Sequence[tuple[Array, Array]]) -> None:
        self.straight = [flat[:, straight].ravel() for straight, _ in places]
        self.bends = [flat[:, bends].ravel() for _, bends in places if len(bends)]
        self.stands_out, self.shared = np.zeros(len(places), bool), np.inf

    def swept(self, fit: ArmRidge, grid: Array) -> ArmRidge:
        """One round of coordinate ascent on the evidence, over the precisions in ``grid``."""
        if ordinary := [self.straight[at] for at in np.flatnonzero(~self.stands_out)]:
            together = np.concatenate(ordinary)
            self.shared = _averaged(fit.evidence(together, grid), grid)
            fit = _with_precision(fit, together, self.shared)
        for at, places in enumerate(self.straight if len(self.straight) > 1 else ()):
            precision = _spike_or_slab(fit, places, grid, self.shared)
            self.stands_out[at] = precision != self.shared
            fit = _with_precision(fit, places, precision)
        for places in self.bends:
            fit = _with_precision(fit, places, _spike_or_slab(fit, places, grid, np.inf))
        return fit


def _averaged(evidence: Array, grid: Array) -> float:
    """The precision that shrinks as far as the posterior does, under a flat prior on the spread.

    The precision of most evidence would often say that a weak effect is none at all.
    """
    kept = softmax(evidence + np.log(_VARIANCES) / 2) @ (_VARIANCES / (1 + _VARIANCES))
    return float(grid[np.abs(np.log(_VARIANCES * (1 - kept) / kept)).argmin()])


def _spike_or_slab(fit: ArmRidge, places: Array, grid: Array, spike: float) -> float:
    slab = grid[_IN_SLAB]
    *in_slab, at_spike = fit.evidence(places, np.append(slab, spike))
    is_kept = logsumexp(in_slab) - np.log(len(slab)) + _LOG_ODDS > at_spike
    return float(slab[np.argmax(in_slab)] if is_kept else spike)


def _with_precision(fit: ArmRidge, places: Array, precision: float) -> ArmRidge:
    if (fit.precisions.ravel()[places] == precision).all():
        return fit
    precisions = fit.precisions.copy()
    precisions.flat[places] = precision
    return ArmRidge(fit.gram, precisions, fit.noise)
