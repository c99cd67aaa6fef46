"""The source for multivariate normal classes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.densities.line import Densities, Line, likelihoods
from lpdecide.densities.quadratic_form import LogRatio, QuadraticForm
from lpdecide.util.arrays import Array, ReadOnly
from lpdecide.util.parallel import on_threads

# Sampling goes on until every rate is good enough, or until this much work is spent.
_MOST_WORK = 7e9
_REPEATS = 16
_POINTS_AT_ONCE = 2**12


@dataclass(frozen=True, eq=False)
class Quadric(ReadOnly):
    """The function ``x @ quadratic @ x + linear @ x + constant``."""

    quadratic: Array
    linear: Array
    constant: float

    def __call__(self, points: Any) -> Array:
        x = np.asarray(points, float)
        return ((x @ self.quadratic + self.linear) * x).sum(axis=-1) + self.constant

    def __add__(self, constant: float) -> Quadric:
        return Quadric(self.quadratic, self.linear, float(self.constant + constant))

    def __sub__(self, other: Quadric) -> Quadric:
        return Quadric(
            difference(self.quadratic, other.quadratic),
            difference(self.linear, other.linear),
            self.constant - other.constant,
        )

    def to_dict(self) -> dict[str, Any]:
        terms = {"quadratic": self.quadratic.tolist(), "linear": self.linear.tolist()}
        return {**terms, "constant": self.constant}


def difference(one: Array, two: Array) -> Array:
    """``one - two``, with an exact 0 where only rounding is left."""
    return np.where(np.abs(one - two) > tol.DIFFERENCED * np.abs(one), one - two, 0.0)


def sampling_error(repeats: Array) -> Array:
    """Three standard errors of the mean of independent estimates: about 99% sure."""
    return 3 * repeats.std(axis=0, ddof=1) / np.sqrt(len(repeats))


@dataclass(frozen=True, eq=False, repr=False)
class Normals(Densities):
    """Normal classes. Points have the shape (points, features).

    ``means`` is (classes, features), and ``factors`` holds the lower Cholesky factor of each
    class's covariance.
    """

    means: Array
    factors: Array

    @property
    def features(self) -> int:
        return self.means.shape[1]

    @cached_property
    def _whitening(self) -> Array:
        # Features are brought to one scale first, so that inverting loses no small one.
        scales = np.linalg.norm(self.factors, axis=2)
        return np.tril(np.linalg.inv(self.factors / scales[:, :, None])) / scales[:, None, :]

    @cached_property
    def _log_peaks(self) -> Array:
        volumes = np.log(np.diagonal(self.factors, axis1=1, axis2=2)).sum(axis=1)
        return -volumes - self.features * np.log(2 * np.pi) / 2

    def log_density(self, points: Array) -> Array:
        logs = np.empty((len(self.means), len(points)))
        columns = np.ascontiguousarray(points.T)
        for row, mean, whitening in zip(logs, self.means, self._whitening, strict=True):
            white = whitening @ (columns - mean[:, None])
            np.einsum("ij,ij->j", white, white, out=row)
        return (self._log_peaks[:, None] - logs / 2).T

    def weights(self, points: Array) -> Array:
        """The `likelihoods` of the points."""
        return likelihoods(self.log_density(points))

    def plot_range(self) -> Array:
        """The lowest and highest value of each feature that a plot should show: (2, features)."""
        reach = 3.5 * np.linalg.norm(self.factors, axis=2)
        return np.array([(self.means - reach).min(axis=0), (self.means + reach).max(axis=0)])

    def log_quadric(self, index: int, origin: Array | float = 0.0) -> Quadric:
        """A class's log density, as a function of ``x - origin``."""
        whitening = self._whitening[index]
        centre = whitening @ (self.means[index] - origin)
        constant = float(self._log_peaks[index] - centre @ centre / 2)
        return Quadric(-whitening.T @ whitening / 2 + 0.0, centre @ whitening, constant)

    @cached_property
    def log_ratio(self) -> Quadric:
        """The second class's log density less the first's, as a function of ``x - means[0]``."""
        return self.log_quadric(1, self.means[0]) - self.log_quadric(0, self.means[0])

    def ratio_line(self, truth: Normals) -> Line:
        """The distribution of `log_ratio` in each of the two classes of ``truth``."""
        ratio, forms = self.log_ratio, []
        for mean, factor in zip(truth.means - self.means[0], truth.factors, strict=True):
            squares, axes = np.linalg.eigh(factor.T @ ratio.quadratic @ factor)
            slopes = (2 * ratio.quadratic @ mean + ratio.linear) @ factor @ axes
            size = tol.LAST_DIGITS * np.abs([squares, slopes]).max()
            squares, slopes = (np.where(np.abs(v) > size, v, 0) for v in (squares, slopes))
            forms.append(QuadraticForm(squares, slopes, float(ratio(mean))))
        marginals = (LogRatio(form, 2 * at - 1, forms[0].support) for at, form in enumerate(forms))
        return Line((None, None), tuple(marginals))

    @cached_property
    def _turned_factors(self) -> Array:
        """Factors whose first axes point to the other classes: Sobol points are best in those."""
        turned = []
        for mean, factor, whitening in zip(self.means, self.factors, self._whitening, strict=True):
            towards = (self.means - mean) @ whitening.T
            distance = np.linalg.norm(towards, axis=1, keepdims=True)
            turned.append(factor @ np.linalg.svd(towards / (1 + distance**2))[2].T)
        return np.array(turned)

    def samples(self, seed: int, size: int = _POINTS_AT_ONCE) -> Iterator[Array]:
        """Runs of quasi-random points, ``size`` from each class, without end."""
        from scipy.special import ndtri
        from scipy.stats import qmc

        engine = qmc.Sobol(self.features, rng=np.random.default_rng(seed))
        while True:
            normal = ndtri(engine.random(size) + 2.0**-31).T
            points = self._turned_factors @ normal + self.means[:, :, None]
            yield np.concatenate(points, axis=1).T

    def integrate(self, shares: Callable[[Array, Array], Array]) -> Array:
        """Independent estimates of P(action | class): (repeats, classes, actions).

        ``shares`` takes points with their `weights`, and gives (actions, points). Every point
        counts for each class by its weight, so a rare error is seen from the side where it is
        common.
        """

        count = len(self.means)
        size = max(64, min(_POINTS_AT_ONCE, 2 ** (2**14 // count).bit_length()))
        work = _REPEATS * size * count * (count + 2) * (4 + self.features + self.features**2 / 40)
        streams = [self.samples(seed, size) for seed in range(_REPEATS)]
        sums: Any = 0.0
        runs, more = 0, 4 if 4 * work < _MOST_WORK else 1
        while True:
            sums = sums + np.array(on_threads(partial(self._summed, shares, more), streams))
            runs += more
            repeats = sums / sums.sum(axis=2, keepdims=True)
            # The error falls at least with the square root of the number of points.
            needed = runs * ((sampling_error(repeats).max() / tol.SAMPLED) ** 2 - 1)
            more = min(runs, int(np.ceil(needed)), int(_MOST_WORK / work) - runs)
            if more <= 0:
                return repeats

    def _summed(
        self, shares: Callable[[Array, Array], Array], runs: int, stream: Iterator[Array]
    ) -> Array:
        total: Any = 0.0
        for points in islice(stream, runs):
            weights = self.weights(points)
            total = total + (shares(points, weights) @ weights).T
        return total

    def __repr__(self) -> str:
        return f"normal densities of {self.features:,} features"
