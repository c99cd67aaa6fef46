"""Multinomial logistic regression with ridge penalties that the data choose.

    logits[k, i] = (start + W + t tied)[:, k] @ terms[:, i] + sum over axes of E[value of i, k]

The first terms are hardly penalised. The others share one normal prior, and the effects E of each
axis another. Their precisions maximise Laplace's approximation to the evidence (empirical Bayes),
so few rows give a plain model and many a flexible one, and groups that do not differ get no
effects.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from lpdecide.rules.calibration import softmax
from lpdecide.util.arrays import Array

# The precision for the first terms and for t. On standardised terms it only keeps them finite.
_WEAK = 0.25
_PRECISIONS = np.logspace(-1, 7, 33)
_FIRST_PRECISION, _ROUNDS = 10.0, 2
_MOST_STEPS, _SETTLED = 200, 1e-4


@dataclass(frozen=True, eq=False)
class Coefficients:
    """``precisions`` has that of the penalised terms, and then that of each axis's effects."""

    weights: Array
    tied: float
    effects: tuple[Array, ...]
    precisions: Array


@dataclass(frozen=True, eq=False)
class Regression:
    """The first ``plain`` of the ``terms`` (terms, rows) are not penalised.

    ``start`` is the prior mean (terms, outcomes). ``tied`` is another such table, of which one
    multiple is learned. Each of the ``axes`` is the rows' positions, and the number of values.
    Only the first ``learned`` terms have a W.
    """

    terms: Array
    plain: int
    start: Array
    tied: Array
    axes: Sequence[tuple[Array, int]]
    outcome: Array
    learned: int = 0

    @property
    def free(self) -> slice:
        """The outcomes that have coefficients. Of two, one is enough."""
        return slice(1 if self.start.shape[1] == 2 else 0, None)

    def fit(self, weight: Array) -> Coefficients:
        outcomes = self.start.shape[1]
        effects = tuple(np.zeros((size, outcomes)) for _, size in self.axes)
        precisions = np.full(1 + len(effects), _FIRST_PRECISION)
        found = self.refit(
            weight, Coefficients(np.zeros((self.learned, outcomes)), 0.0, effects, precisions)
        )
        for _ in range(_ROUNDS if self.axes or self.plain < self.learned else 0):
            found = self.refit(weight, replace(found, precisions=self._evident(weight, found)))
        return found

    def table(self, found: Coefficients) -> Array:
        table = self.start + found.tied * self.tied
        table[: self.learned] += found.weights
        return table

    def _logits(self, found: Coefficients) -> Array:
        logits = self.table(found).T @ self.terms
        for effects, (at, _) in zip(found.effects, self.axes, strict=True):
            logits += effects.T.take(at, axis=1)
        return logits

    def _penalties(self, found: Coefficients) -> Array:
        return np.where(np.arange(self.learned) < self.plain, _WEAK, found.precisions[0])

    def _curvatures(self, weight: Array, found: Coefficients) -> tuple[Array, list[Array], float]:
        """The likelihood's second derivatives for each outcome: in W, in each E, and in t."""
        chances = softmax(self._logits(found))
        variances = (chances * (1 - chances) * weight)[self.free]
        terms = self.terms[: self.learned]
        in_weights = np.array([(terms * variance) @ terms.T for variance in variances])
        in_effects = [_sums(variances, axis) for axis in self.axes]
        tied = self.tied.T @ self.terms
        spread = (chances * tied**2).sum(axis=0) - (chances * tied).sum(axis=0) ** 2
        return in_weights, in_effects, float(spread.clip(0) @ weight)

    def refit(self, weight: Array, near: Coefficients) -> Coefficients:
        """The penalised maximum, by L-BFGS preconditioned with the curvature at ``near``."""
        penalties, free, rows = self._penalties(near), self.free, np.arange(len(weight))
        in_weights, in_effects, in_tied = self._curvatures(weight, near)
        whiten = np.linalg.inv(np.linalg.cholesky(in_weights + np.diag(penalties)))
        scales = [(h + p) ** -0.5 for h, p in zip(in_effects, near.precisions[1:], strict=True)]
        tied_scale = (in_tied + _WEAK) ** -0.5
        ends = np.cumsum([1, whiten[:, 0].size, *(scale.size for scale in scales)])

        def moved(step: Array) -> Coefficients:
            tied, weights, *by_axis = np.split(step, ends[:-1])
            new = [table.copy() for table in (near.weights, *near.effects)]
            new[0][:, free] += np.einsum("kij,ki->jk", whiten, weights.reshape(len(whiten), -1))
            for table, scale, effect in zip(new[1:], scales, by_axis, strict=True):
                table[:, free] += scale * effect.reshape(scale.shape)
            return Coefficients(
                new[0], near.tied + tied_scale * tied[0], tuple(new[1:]), near.precisions
            )

        def loss(step: Array) -> tuple[float, Array]:
            at = moved(step)
            logits = self._logits(at)
            logits -= logits.max(axis=0)
            residuals = np.exp(logits)
            sums = residuals.sum(axis=0)
            value = (np.log(sums) - logits[self.outcome, rows]) @ weight
            value += (penalties @ (at.weights**2).sum(axis=1) + _WEAK * at.tied**2) / 2
            residuals *= weight / sums
            residuals[self.outcome, rows] -= weight
            slope = self.terms @ residuals.T
            pulled = slope[: self.learned] + penalties[:, None] * at.weights
            slopes = [
                [tied_scale * ((slope * self.tied).sum() + _WEAK * at.tied)],
                np.einsum("kij,jk->ki", whiten, pulled[:, free]),
            ]
            for table, axis, scale, precision in zip(
                at.effects, self.axes, scales, at.precisions[1:], strict=True
            ):
                value += precision * (table**2).sum() / 2
                slopes.append(scale * (_sums(residuals[free], axis) + precision * table[:, free]))
            return value, np.concatenate([np.ravel(part) for part in slopes])

        options = {"maxiter": _MOST_STEPS, "gtol": _SETTLED**0.5, "ftol": _SETTLED / weight.sum()}
        return moved(
            minimize(loss, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options).x
        )

    def _evident(self, weight: Array, found: Coefficients) -> Array:
        """In a direction of curvature h, the data pull with (h + precision) times the estimate."""
        in_weights, in_effects, _ = self._curvatures(weight, found)
        plain, rest = slice(self.plain), slice(self.plain, None)
        # What the plain terms can explain is taken out first.
        across = in_weights[:, plain, rest]
        within = in_weights[:, plain, plain] + _WEAK * np.eye(self.plain)
        left = in_weights[:, rest, rest] - across.transpose(0, 2, 1) @ np.linalg.solve(
            within, across
        )
        sizes, directions = np.linalg.eigh(left)
        estimates = np.einsum("kij,ik->kj", directions, found.weights[rest, self.free])
        blocks = [(sizes.clip(0), estimates)]
        blocks += [(h, e[:, self.free]) for h, e in zip(in_effects, found.effects, strict=True)]
        best = []
        for (curvature, estimate), now in zip(blocks, found.precisions, strict=True):
            h, pull = curvature.reshape(-1, 1), ((curvature + now) * estimate).reshape(-1, 1)
            evidence = pull**2 / (h + _PRECISIONS) - np.log1p(h / _PRECISIONS)
            best.append(_PRECISIONS[evidence.sum(axis=0).argmax()])
        return np.array(best)


def _sums(values: Array, axis: tuple[Array, int]) -> Array:
    """Values (outcomes, rows) summed for each value of an axis: (values, outcomes)."""
    return np.transpose([np.bincount(axis[0], row, axis[1]) for row in values])
