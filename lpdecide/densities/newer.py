"""scipy's newer distribution objects, such as ``stats.Normal()``, in the older ones' terms."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from lpdecide.densities.marginals import Continuous, Counted, Marginal
from lpdecide.errors import InputError


def as_entry(given: Any, place: str) -> dict[str, Any] | None:
    """What a case file would say of the object, where it can say that."""
    from scipy import stats

    if isinstance(given, stats.Normal):
        return {"family": "norm", "loc": given.mu, "scale": given.sigma}
    if isinstance(given, stats.Uniform):
        return {"family": "uniform", "loc": given.a, "scale": given.b - given.a}
    if hasattr(stats, "Binomial") and isinstance(given, stats.Binomial):
        return {"family": "binom", "n": given.n, "p": given.p}
    if isinstance(given, stats.Mixture):
        return {"family": "mixture", "weights": given.weights, "components": given.components}
    if isinstance(given, stats.gaussian_kde):
        if given.d > 1:
            raise InputError(f"{place}: a gaussian_kde may have one feature, not {given.d}")
        centres = {"points": given.dataset[0], "weights": given.weights}
        return {"family": "kde", **centres, "bandwidth": given.covariance[0, 0] ** 0.5}
    return None


def as_marginal(given: Any, place: str) -> Marginal | None:
    if not hasattr(given, "iccdf"):
        return None
    median = given.median()
    if getattr(median, "ndim", 0) or median != median:
        raise InputError(f"{place}: give one distribution, with parameters in their range")
    names = {"ppf": "icdf", "isf": "iccdf", "sf": "ccdf"}
    names |= {name: name for name in ("support", "median", "cdf", "logpdf", "pmf", "logpmf")}
    frozen = SimpleNamespace(
        dist=None, **{old: getattr(given, new, None) for old, new in names.items()}
    )
    is_counted = any(kind.__name__ == "DiscreteDistribution" for kind in type(given).__mro__)
    return Counted(frozen, place) if is_counted else Continuous(frozen)
