"""One class's distribution on the number line: continuous, counted, or a plain function."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.util.arrays import Array
from lpdecide.util.text import printable

MAX_COUNTS = 2**20
# A distribution with no more counts than this gets a cell for each.
LISTED_COUNTS = 2_000

_RAREST = 1e-16
_LEVELS = np.concatenate([np.geomspace(_RAREST, 1e-2, 15), np.arange(1, 33) / 64])


class Marginal(Protocol):
    """``support`` holds the ends of the range. For counts they lie halfway between two."""

    @property
    def support(self) -> tuple[float, float]: ...

    def knots(self) -> Array:
        """Points between which the density changes little."""

    def logpdf(self, x: Array) -> Array:
        """The log density, or for counts the log probability."""

    def tails(self, x: Array) -> tuple[Array, Array]:
        """The probabilities below and above each point, each precise where it is small."""

    def error(self, x: Array) -> float:
        """How far `tails` may be off at these points in all, beyond rounding."""


@contextmanager
def quietly() -> Iterator[None]:
    """Silence floating-point warnings, since far tails routinely overflow and underflow."""
    with np.errstate(all="ignore"):
        yield


def both_tails(small: Array, upper: Array) -> tuple[Array, Array]:
    """Both tails, given the upper one where ``upper`` holds and the lower one elsewhere."""
    return np.where(upper, 1 - small, small), np.where(upper, small, 1 - small)


class Continuous:
    """A frozen continuous distribution of ``scipy.stats``."""

    def __init__(self, frozen: Any) -> None:
        self.frozen = frozen
        low, high = frozen.support()
        self.support, self.median = (float(low), float(high)), float(frozen.median())

    def knots(self) -> Array:
        # Where scipy has to search for quantiles, it may not find the farthest.
        for levels in (_LEVELS, _LEVELS[10:]):
            try:
                return np.concatenate([self.frozen.ppf(levels), self.frozen.isf(levels)])
            except (ArithmeticError, RuntimeError, ValueError):
                continue
        return self.frozen.ppf(np.arange(1, 64) / 64)

    def logpdf(self, x: Array) -> Array:
        try:
            return self.frozen.logpdf(x)
        except OverflowError:  # Some families raise this for a point at the very edge.
            if len(x) == 1:
                return np.array([np.nan])
            return np.concatenate([self.logpdf(half) for half in np.array_split(x, 2)])

    def tails(self, x: Array) -> tuple[Array, Array]:
        # A family that integrates numerically can miss the whole peak from far on its other side.
        upper, small = x > self.median, np.empty(len(x))
        small[upper], small[~upper] = self.frozen.sf(x[upper]), self.frozen.cdf(x[~upper])
        return both_tails(small, upper)

    def error(self, x: Array) -> float:
        return 0.0


class Counted:
    """A frozen discrete distribution of ``scipy.stats``, summed count by count.

    What a heavy tail holds beyond the summed counts is put with the last of them.
    """

    def __init__(self, frozen: Any, place: str) -> None:
        self.frozen = frozen
        low, high = map(float, frozen.support())
        self.support = (low - 0.5, high + 0.5)
        too_wide = InputError(
            f"{place}: it spreads over more than {2 * MAX_COUNTS:,} counts, which is the limit; "
            "use a continuous distribution"
        )
        # The median of a very heavy tail takes scipy as many steps as it is large.
        falling = np.isfinite(low) and frozen.pmf(low) > max(frozen.pmf(low + 1), 1e-100)
        centre = low if falling else float(frozen.median())
        if not abs(centre) < 2**50:
            raise too_wide
        if centre % 1 or (np.asarray(getattr(frozen.dist, "xk", 0)) % 1).any():
            raise InputError(f"{place}: a counted distribution must be on whole numbers")
        for reach in MAX_COUNTS // 4 ** np.arange(7, -1, -1):
            counts = np.arange(max(low, centre - reach), min(high, centre + reach) + 1)
            mass = frozen.pmf(counts)
            open_ends = np.array([counts[0] > low, counts[-1] < high])
            complete = (
                mass[[0, -1]][open_ends] < 1e-60
            ).all() and mass.sum() > 1 - tol.OPTIMAL_INTEGRATED
            if complete:
                break
        self.unseen = 0.0 if complete else max(1 - float(mass.sum()), 0.0)
        if not self.unseen < 0.01:
            raise too_wide
        mass[-1] += self.unseen
        mass /= mass.sum()
        self.edges = np.append(counts - 0.5, counts[-1] + 0.5)
        self.below, self.above = _running_sums(mass)

    def knots(self) -> Array:
        first = np.searchsorted(self.below, _RAREST) - 1
        last = np.searchsorted(-self.above, -_RAREST)
        quantiles = _quantiles(self.edges, self.below, self.above)
        if last - first > LISTED_COUNTS:
            return np.append(quantiles, self.edges[first : first + 100])
        return self.edges[first : last + 1]

    def logpdf(self, x: Array) -> Array:
        return self.frozen.logpmf(np.round(x))

    def tails(self, x: Array) -> tuple[Array, Array]:
        at = np.searchsorted(self.edges, np.floor(x) + 0.5).clip(max=len(self.edges) - 1)
        return self.below[at], self.above[at]

    def error(self, x: Array) -> float:
        return self.unseen if (x > self.edges[-2]).any() else 0.0


class Integrated:
    """A density given as a function of one number, integrated piece by piece.

    ``quartiles``, if they are known, say where to look for its mass.
    """

    def __init__(
        self,
        function: Callable[[float], Any],
        support: tuple[float, float],
        place: str,
        quartiles: Array | None = None,
    ) -> None:
        self.function, self.support, self.place = function, support, place
        # QUADPACK's own subdivision isolates the jumps, so later integrals cannot miss them.
        found = [self._quad(*piece)[2] for piece in pairwise(_first_edges(*support, quartiles))]
        self.edges = np.unique(np.concatenate([support, *found]))
        mass, errors = np.array([self._quad(*piece)[:2] for piece in pairwise(self.edges)]).T
        self.total = float(mass.sum())
        if not abs(self.total - 1) <= tol.TYPED_SUM:
            raise InputError(
                f"{place}: the density integrates to {self.total:.8g} from {support[0]:g} to "
                f"{support[1]:g}, not to 1; rescale it, or if it has a narrow peak that the "
                "integration missed, give a tighter support"
            )
        self.errors = np.minimum(*_running_sums(errors))
        self.below, self.above = _running_sums(mass / self.total)

    def _at(self, x: float) -> float:
        try:
            value = float(self.function(float(x)))
        except ArithmeticError:  # An overflow in a far tail, or a pole.
            return 0.0
        except (TypeError, ValueError) as error:
            if np.isclose(x, self.support, rtol=4 * tol.EPSILON, atol=tol.TINY).any():
                return 0.0
            raise InputError(
                f"{self.place}: the function gives no number at {x:g}: {printable(error)}"
            ) from error
        if value < -tol.DIFFERENCED:
            raise InputError(f"{self.place}: the density is negative at {x:g}: {value:g}")
        return value if 0 < value < np.inf else 0.0

    def _quad(self, low: float, high: float) -> tuple[float, float, Array]:
        """The integral, its error, and the points at which the range was cut."""
        from scipy.integrate import quad

        # An infinite range is integrated in units of its finite end, which suits a heavy tail.
        endless = np.isinf([low, high]).any()
        unit = max(min(abs(low), abs(high)), 1.0) if endless else 1.0
        value, error, report, *_ = quad(
            lambda x: unit * self._at(unit * x),
            low / unit,
            high / unit,
            full_output=True,
            epsabs=1e-30,
            epsrel=tol.DIFFERENCED,
            limit=60,
        )
        return value, error, np.array([low]) if endless else report["alist"][: report["last"]]

    def knots(self) -> Array:
        mass = np.diff(self.below)
        return np.append(
            _quantiles(self.edges, self.below, self.above), self.edges[1:][mass > 0.01]
        )

    def logpdf(self, x: Array) -> Array:
        low, high = self.support
        return np.log([self._at(point) if low <= point <= high else 0.0 for point in x])

    def tails(self, x: Array) -> tuple[Array, Array]:
        x = np.clip(x, *self.support)
        piece = np.searchsorted(self.edges, x, "right") - 1
        below, above = self.below[piece], self.above[piece]
        for row in np.flatnonzero(x > self.edges[piece]):
            at = piece[row]
            if below[row] < above[row]:
                below[row] += self._quad(self.edges[at], x[row])[0] / self.total
                above[row] = 1 - below[row]
            else:
                rest = self._quad(x[row], self.edges[at + 1])[0] / self.total
                above[row] = self.above[at + 1] + rest
                below[row] = 1 - above[row]
        return below, above

    def error(self, x: Array) -> float:
        at = np.searchsorted(self.edges, x).clip(1, len(self.edges) - 1)
        return float((self.errors[at - 1] + self.errors[at]).sum())


def _first_edges(low: float, high: float, quartiles: Array | None) -> Array:
    if quartiles is not None:
        points = quartiles.mean() + np.ptp(quartiles) * np.sinh(np.linspace(-12, 12, 61))
        return np.unique(np.r_[low, points.clip(low, high), high])
    if np.isfinite([low, high]).all():
        return np.linspace(low, high, 257)
    centre = low if np.isfinite(low) else high if np.isfinite(high) else 0.0
    steps = np.geomspace(1e-6, 1e9, 361)
    points = np.concatenate([centre - steps, centre + steps, [-np.inf, centre, np.inf]])
    return np.unique(points.clip(low, high))


def _running_sums(mass: Array) -> tuple[Array, Array]:
    """The mass below and above each edge of these pieces."""
    return np.append(0, mass.cumsum()), np.append(mass[::-1].cumsum()[::-1], 0)


def _quantiles(edges: Array, below: Array, above: Array) -> Array:
    """The edges on either side of the usual quantiles."""
    at = np.append(np.searchsorted(below, _LEVELS), np.searchsorted(-above, -_LEVELS))
    return edges[np.append(at - 1, at)]
