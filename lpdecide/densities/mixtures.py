"""Distributions on the number line that are weighted sums of others."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lpdecide.densities.marginals import Marginal, both_tails
from lpdecide.util.arrays import Array, slices

# Beyond this many standard deviations, a normal density is negligible beside its peak.
_REACH = 8.5


class Mixed:
    """Any marginals, with weights above 0 that sum to 1."""

    def __init__(self, weights: Array, parts: Sequence[Marginal]) -> None:
        self.weights, self.parts = weights, parts
        lows, highs = zip(*(part.support for part in parts), strict=True)
        self.support = min(lows), max(highs)

    def knots(self) -> Array:
        """A part's density may jump at the end of its range."""
        return np.concatenate([np.append(part.knots(), part.support) for part in self.parts])

    def logpdf(self, x: Array) -> Array:
        logs = np.array([part.logpdf(x) for part in self.parts])
        logs[np.isnan(logs)] = -np.inf
        return np.logaddexp.reduce(logs + np.log(self.weights)[:, None])

    def tails(self, x: Array) -> tuple[Array, Array]:
        below, above = np.tensordot(self.weights, [part.tails(x) for part in self.parts], 1)
        return both_tails(np.minimum(below, above), above < below)

    def error(self, x: Array) -> float:
        return float(self.weights @ [part.error(x) for part in self.parts])


class Kernels:
    """A kernel density estimate: a normal of one ``bandwidth`` on each of the ``points``."""

    support = (-np.inf, np.inf)

    def __init__(self, points: Array, weights: Array, bandwidth: float) -> None:
        self.points, self.weights, self.bandwidth = points, weights, bandwidth

    def knots(self) -> Array:
        step = self.bandwidth / 2
        near = np.unique(np.round(self.points / step))[:, None] + np.arange(
            -2 * _REACH, 2 * _REACH + 1
        )
        return np.unique(near) * step

    def _each(self, x: Array, of_distances: Callable[[Array], Any]) -> Array:
        runs = slices(len(x), len(self.points))
        parts = [of_distances((x[run, None] - self.points) / self.bandwidth) for run in runs]
        return np.concatenate([np.empty(0), *parts])

    def logpdf(self, x: Array) -> Array:
        from scipy.special import logsumexp

        logs = self._each(x, lambda z: logsumexp(-(z**2) / 2, axis=1, b=self.weights))
        return logs - np.log(self.bandwidth * np.sqrt(2 * np.pi))

    def tails(self, x: Array) -> tuple[Array, Array]:
        from scipy.special import ndtr

        upper, small = x > self.weights @ self.points, np.empty(len(x))
        small[upper] = self._each(x[upper], lambda z: ndtr(-z) @ self.weights)
        small[~upper] = self._each(x[~upper], lambda z: ndtr(z) @ self.weights)
        return both_tails(small, upper)

    def error(self, x: Array) -> float:
        return 0.0
