"""The source for one measurement on the number line, continuous or counted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lpdecide.core.source import Source
from lpdecide.core.steps import Steps
from lpdecide.densities.marginals import Marginal, quietly
from lpdecide.util.arrays import Array

# What stands for a positive weight too small for a float, so that a cap of 0 still sees it.
TRACE = 1e-250
# Below this log density a formula may have underflowed to 0.
_UNDERFLOW = -600.0
_SUBNORMAL = -715.0


def likelihoods(logs: Array) -> Array:
    """Log densities (rows, classes) as weights that sum to 1, or all 0 where no class occurs."""
    top = logs.max(axis=1, keepdims=True)
    weights = np.exp(logs - np.where(np.isfinite(top), top, 0))
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
    return np.maximum(weights, TRACE * np.isfinite(logs))


@dataclass(frozen=True, eq=False, repr=False)
class Densities(Source):
    """A density for each class. ``specs`` holds each as in a case file, or None if it cannot be."""

    kind = "densities"

    specs: tuple[Mapping[str, Any] | None, ...]

    def mass(self, features: Any) -> Array:
        return np.ones((1, len(self.specs)))

    def log_density(self, points: Array) -> Array:
        """Each class's log density: (points, classes)."""
        raise NotImplementedError

    def density(self, points: Any) -> Array:
        """Each class's density, or for counts its probability: (points, classes)."""
        with quietly():
            return np.exp(self.log_density(np.asarray(points, float)))


@dataclass(frozen=True, eq=False, repr=False)
class Line(Densities):
    """Densities of one number. Points have the shape (points,)."""

    marginals: tuple[Marginal, ...]
    is_discrete: bool = False

    def log_density(self, points: Array) -> Array:
        with quietly():
            logs = np.column_stack([each.logpdf(points) for each in self.marginals])
        logs = np.nan_to_num(logs, nan=-np.inf, posinf=1e300, neginf=-np.inf)
        return np.where(self._within(points), logs, -np.inf)

    def weights(self, points: Array) -> Array:
        """The `likelihoods` of the points."""
        return likelihoods(self.comparable(points))

    def comparable(self, points: Array) -> Array:
        """`log_density`, but with no class where underflow hides which is the likeliest."""
        logs = self.log_density(points)
        with quietly():
            # The log of a subnormal number has lost most of its digits.
            lost = (logs < _SUBNORMAL) & (np.log(np.exp(logs)) == logs)
        hidden = (lost & self._within(points)).any(axis=1)
        logs[hidden & (logs.max(axis=1) < _UNDERFLOW)] = -np.inf
        return logs

    def masses(self, cuts: Array) -> Array:
        """Each class's probability of each interval between the cuts: (cuts + 1, classes)."""
        columns = []
        for marginal in self.marginals:
            with quietly():
                below, above = marginal.tails(cuts)
            # Each tail is used on its own side of the median, and is made to fall outwards from
            # there, since a formula may fail far out.
            lower = np.count_nonzero(~np.logical_or.accumulate((below >= 0.5) | (above < 0.5)))
            below = np.fmin.accumulate(np.r_[0.5, below[:lower][::-1], 0].clip(0))[:0:-1]
            above = np.fmin.accumulate(np.r_[0.5, above[lower:], 0].clip(0))[1:]
            columns.append(np.r_[np.diff(below), 1 - below[-1] - above[0], -np.diff(above)])
        return np.column_stack(columns) + 0.0

    def tally(self, steps: Steps) -> Array:
        return (self.masses(steps.cuts).T @ steps.matrix)[None]

    def error(self, cuts: Array) -> Array:
        """For each class, how far a sum of its `masses` may be off, beyond rounding."""
        with quietly():
            return np.array([marginal.error(cuts) for marginal in self.marginals])

    @cached_property
    def supports(self) -> Array:
        """The lowest and highest value of each class: (2, classes)."""
        return np.array([marginal.support for marginal in self.marginals]).T

    @cached_property
    def ends(self) -> Array:
        """The finite ends of the supports, ascending."""
        return np.unique(self.supports[np.isfinite(self.supports)])

    @cached_property
    def knots(self) -> Array:
        """Ascending points that cut the line into cells on which each density changes little."""
        with quietly():
            points = np.concatenate([self.ends, *(each.knots() for each in self.marginals)])
        points = points[np.abs(points) < 1e200]
        return np.unique(points.clip(self.supports.min(), self.supports.max()))

    def quantiles(self, levels: list[float]) -> Array:
        """Rough quantiles of each class: (levels, classes)."""
        below = self.masses(self.knots).cumsum(axis=0)[:-1]
        return np.transpose([np.interp(levels, column, self.knots) for column in below.T])

    @cached_property
    def spread(self) -> float:
        """The least interquartile range of a class: the scale on which a boundary matters."""
        return float(np.ptp(self.quantiles([0.25, 0.75]), axis=0).min())

    def plot_range(self) -> tuple[float, float]:
        """A range that shows the bulk of every class, without the reach of a heavy tail."""
        first, lower, upper, last = self.quantiles([0.001, 0.25, 0.75, 0.999])
        reach = 4 * (upper - lower)
        low, high = np.maximum(first, lower - reach).min(), np.minimum(last, upper + reach).max()
        margin = (high - low) / 20
        ends = np.clip([low - margin, high + margin], self.supports.min(), self.supports.max())
        return float(ends[0]), float(ends[1])

    def _within(self, points: Array) -> Array:
        low, high = self.supports
        return (low <= points[:, None]) & (points[:, None] <= high)

    def __repr__(self) -> str:
        return f"densities of a {'counted' if self.is_discrete else 'continuous'} measurement"
