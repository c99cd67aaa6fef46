"""The distribution of a quadratic function of a normal vector, precise far into its tails.

With z standard normal, t = constant + sum(squares * z**2 + slopes * z). If K is the log of its
moment generating function, P(t > x) is the integral of exp(K(s) - s x) / (2 pi i s) up any path
that crosses the real axis between 0 and K's first pole. The path of steepest descent from the
saddle point hardly oscillates, so a tail of 1e-30 is found as well as one of 0.5.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.densities.marginals import both_tails
from lpdecide.util.arrays import Array

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(10)
_MOST_STEPS = 200
# Farther along the real axis, in units of one over the spread, rounding swamps the exponent.
_FARTHEST = 1e14


@dataclass(frozen=True, eq=False)
class QuadraticForm:
    squares: Array
    slopes: Array
    constant: float

    @property
    def mean(self) -> float:
        return float(self.constant + self.squares.sum())

    @property
    def spread(self) -> float:
        return float(np.sqrt((2 * self.squares**2 + self.slopes**2).sum()))

    @property
    def support(self) -> tuple[float, float]:
        curved = self.squares != 0
        if self.slopes[~curved].any():
            return -np.inf, np.inf
        vertex = self.constant - float((self.slopes[curved] ** 2 / self.squares[curved]).sum()) / 4
        return (
            -np.inf if (self.squares < 0).any() else vertex,
            np.inf if (self.squares > 0).any() else vertex,
        )

    def __neg__(self) -> QuadraticForm:
        return QuadraticForm(-self.squares, self.slopes, -self.constant)

    def tails(self, x: Array) -> tuple[Array, Array]:
        """The probabilities below and above each point. The smaller one is integrated."""
        upper, small = x > self.mean, np.empty(len(x))
        small[upper], small[~upper] = self.above(x[upper]), (-self).above(-x[~upper])
        return both_tails(small, upper)

    def error(self, x: Array) -> float:
        """An estimate from how far the two tails, each on a path of its own, miss a sum of 1."""
        tails = np.array([self.above(x), (-self).above(-x)])
        return float((2 * np.abs(tails.sum(axis=0) - 1) + tol.DIFFERENCED) @ tails.min(axis=0))

    def above(self, x: Array) -> Array:
        low, high = self.support
        result = (x <= low).astype(float)
        inside = np.flatnonzero((low < x) & (x < high))
        if len(inside):
            result[inside] = self._integral(x[inside]).clip(0, 1)
        return result

    def _integral(self, x: Array) -> Array:
        s = self._saddle(x).astype(complex)
        peak = self._exponent(s, x).real
        total, live = np.zeros(len(x), complex), np.flatnonzero(peak > -800)
        poles = np.append(0, 0.5 / self.squares[self.squares != 0])
        for count in range(_MOST_STEPS):
            if not len(live):
                break
            here, at = s[live], x[live]
            slope, bend = self._slope(here, at), np.abs(self._bend(here))
            room = np.abs(here[:, None] - poles).min(axis=1)
            length = 1 / np.max([2 / room, np.abs(slope) / 3, np.sqrt(bend)], axis=0)
            # The path keeps rising, and so stays clear of the poles on the real axis.
            downhill = np.abs(np.angle(-slope.conj())).clip(np.pi / 6, 5 * np.pi / 6)
            step = length * (np.exp(1j * downhill) if count else 1j)
            nodes = here[:, None] + step[:, None] * (_NODES + 1) / 2
            values = np.exp(self._exponent(nodes, at[:, None]) - peak[live, None])
            total[live] += step * (values @ _WEIGHTS) / 2
            s[live] += step
            left = np.abs(values[:, -1] * s[live]) > tol.EPSILON / 2 * np.abs(total[live])
            live = live[left & (np.abs(s[live]) * self.spread < 10 * _FARTHEST)]
        return np.exp(peak) * total.imag / np.pi

    def _saddle(self, x: Array) -> Array:
        """By bisection on a scale that resolves both ends of the range from 0 to the pole."""
        pole = 1 / max(2 * self.squares.max(), self.spread / _FARTHEST)
        low, high = np.full(len(x), -90.0), np.full(len(x), 30.0)
        for _ in range(24):
            middle = (low + high) / 2
            s = pole / (1 + np.exp(-middle))
            rising = self._slope(s, x) > 0
            low, high = np.where(rising, low, middle), np.where(rising, middle, high)
        return s

    def _exponent(self, s: Array, x: Array) -> Array:
        rest = 1 - 2 * self.squares * s[..., None]
        terms = (self.slopes * s[..., None]) ** 2 / rest - np.log(rest)
        return terms.sum(axis=-1) / 2 + s * (self.constant - x) - np.log(s)

    def _slope(self, s: Array, x: Array) -> Array:
        rest = 1 - 2 * self.squares * s[:, None]
        terms = self.squares / rest + self.slopes**2 * s[:, None] * (1 + rest) / (2 * rest**2)
        return terms.sum(axis=1) + self.constant - x - 1 / s

    def _bend(self, s: Array) -> Array:
        rest = 1 - 2 * self.squares * s[:, None]
        return (2 * self.squares**2 / rest**2 + self.slopes**2 / rest**3).sum(axis=1) + 1 / s**2


@dataclass(frozen=True, eq=False)
class LogRatio:
    """The log likelihood ratio of two classes, as the measurement of one of them.

    ``sign`` is 1 for the class on top of the ratio. `logpdf` leaves out a factor that both classes
    share, on which no decision depends.
    """

    form: QuadraticForm
    sign: int
    support: tuple[float, float]

    def knots(self) -> Array:
        far = np.geomspace(3.5, 60, 12)
        spreads = np.concatenate([-far, np.linspace(-3, 3, 25), far])
        near = self.form.spread * np.geomspace(1e-10, 0.1, 10)
        low, high = self.support
        return np.concatenate(
            [self.form.mean + self.form.spread * spreads, low + near, high - near]
        )

    def logpdf(self, x: Array) -> Array:
        return -np.logaddexp(0, -self.sign * x)

    def tails(self, x: Array) -> tuple[Array, Array]:
        return self.form.tails(x)

    def error(self, x: Array) -> float:
        return self.form.error(x)
