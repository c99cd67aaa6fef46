"""Read the densities that users give: scipy distributions, functions, and case-file entries."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.densities import newer
from lpdecide.densities.line import Line
from lpdecide.densities.marginals import (
    Continuous,
    Counted,
    Integrated,
    Marginal,
    quietly,
)
from lpdecide.densities.mixtures import Kernels, Mixed
from lpdecide.densities.normals import Normals
from lpdecide.errors import InputError
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import Names, distribution, names_of, numbers
from lpdecide.util.text import fold, listing, parse_number, quoted, suggestion

MAX_DENSITIES = 100
MAX_FEATURES = 200
MAX_COEFFICIENTS = 100
MAX_KERNELS = 20_000

Spec = Mapping[str, Any]

_INFINITY = re.compile(r"([+-]?)\.?inf(inity)?", re.IGNORECASE)
# Names from textbooks, with scipy's name for the same thing.
_USUAL_FAMILIES = {
    "exponential": "expon",
    "binomial": "binom",
    "lognormal": "lognorm",
    "geometric": "geom",
    "student": "t",
    "weibull": "weibull_min",
}
_USUAL_PARAMETERS = {"mean": "loc", "mu": "loc", "sd": "scale", "std": "scale", "sigma": "scale"}


class _Normal(NamedTuple):
    mean: Array
    factor: Array


def read_densities(densities: Any) -> tuple[Names, Line | Normals]:
    """The classes, and their densities as a source."""
    if not isinstance(densities, Mapping) or not densities:
        raise InputError("densities: give a density for each class, as {class: density}")
    classes = names_of(densities, "densities", MAX_DENSITIES)
    with quietly():
        read = [_density(v, f"densities, class {quoted(name)}") for name, v in densities.items()]
    specs, parts = zip(*read, strict=True)
    kinds = [_kind(part) for part in parts]
    for name, kind in zip(classes, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(
                f"densities: the class {quoted(classes[0])} has {kinds[0]} and {quoted(name)} has "
                f"{kind}; all classes must describe the same measurement"
            )
    if isinstance(parts[0], _Normal):
        return classes, Normals(specs, *map(frozen, zip(*parts, strict=True)))
    return classes, Line(specs, parts, _is_counted(parts[0]))


def _kind(part: Marginal | _Normal) -> str:
    if isinstance(part, _Normal):
        return f"{len(part.mean)} features"
    return "a counted measurement" if _is_counted(part) else "one continuous measurement"


def _is_counted(part: Marginal) -> bool:
    return _is_counted(part.parts[0]) if isinstance(part, Mixed) else isinstance(part, Counted)


def _density(given: Any, place: str) -> tuple[Spec | None, Marginal | _Normal]:
    if isinstance(given, Mapping):
        return _written(given, place)
    if isinstance(given, tuple | list) and len(given) == 2 and callable(given[0]):
        if isinstance(given[0], np.polynomial.Polynomial):
            return _polynomial(
                {"coefficients": given[0].convert().coef, "support": given[1]}, place
            )
        return None, Integrated(given[0], _support(given[1], place), place)
    from scipy import stats

    if (entry := newer.as_entry(given, place)) is not None:
        return _written(entry, place)
    if (marginal := newer.as_marginal(given, place)) is not None:
        return None, marginal
    if isinstance(given, type(stats.multivariate_normal())):
        return _normal({"mean": given.mean, "cov": given.cov}, place)
    families: Any = stats.rv_continuous | stats.rv_discrete
    if isinstance(given, families) and not given.shapes:
        given = given()
    family: Any = getattr(given, "dist", None)
    if not isinstance(family, families):
        raise InputError(
            f"{place}: give a frozen scipy.stats distribution such as norm(0, 1), a pair "
            f"(function, (low, high)) or a dict with a family, not a {type(given).__name__}"
        )
    values = dict(zip(_parameters(family), given.args, strict=False)) | given.kwds
    if type(getattr(stats, name := str(family.name), None)) is type(family):
        return _written({"family": name, **values}, place)
    return None, _marginal(given, values, place)


def _written(given: Spec, place: str) -> tuple[Spec | None, Marginal | _Normal]:
    if "family" not in given:
        raise InputError(f"{place}: name a family, such as {{family: norm, loc: 0, scale: 1}}")
    name = fold(given["family"])
    values = {key: value for key, value in given.items() if key != "family"}
    if name in ("normal", "gaussian"):
        renamed = {_USUAL_PARAMETERS.get(fold(key), key): value for key, value in values.items()}
        name, values = "norm", renamed if len(renamed) == len(values) else values
    readers = {
        "polynomial": _polynomial,
        "multivariate_normal": _normal,
        "mixture": _mixture,
        "kde": _kernels,
    }
    if name in readers:
        return readers[name](values, place)
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    families = {key: value for key, value in vars(stats).items() if isinstance(value, kinds)}
    if name not in families:
        usual = _USUAL_FAMILIES.get(name, name)
        hint = suggestion(usual, ["norm", *readers, *families])
        raise InputError(f"{place}: unknown family {quoted(name)}; {hint}")
    family = families[name]
    known = _parameters(family)
    _check_keys(values, known, known[: family.numargs], name, place)
    parsed: dict[str, Any] = {
        key: numbers(value, f"{place}, {key}").tolist()
        if (name, key) == ("poisson_binom", "p")
        else _end(value, f"{place}, {key}")
        for key, value in values.items()
    }
    spec = {key: str(v) if v in (np.inf, -np.inf) else v for key, v in parsed.items()}
    return {"family": name, **spec}, _marginal(family(**parsed), parsed, place)


def _parameters(family: Any) -> list[str]:
    shapes = family.shapes.replace(",", " ").split() if family.shapes else []
    return [*shapes, "loc", *["scale"] * hasattr(family, "pdf")]


def _check_keys(
    values: Spec, known: Sequence[str], needed: Sequence[str], family: str, place: str
) -> None:
    for key in values:
        if key not in known:
            usual = _USUAL_PARAMETERS.get(key, key) if len(known) == 2 and not needed else key
            hint = suggestion(usual, known)
            raise InputError(f"{place}: {family} has no parameter {quoted(key)}; {hint}")
    if missing := [key for key in needed if key not in values]:
        raise InputError(f"{place}: {family} needs a value for {listing(missing)}")


def _marginal(given: Any, values: Spec, place: str) -> Marginal:
    ends = np.array(given.support(), float)
    if ends.shape != (2,) or not ends[0] <= ends[1] or ends[0] == np.inf or ends[1] == -np.inf:
        name, shown = given.dist.name, ", ".join(f"{k}={v}" for k, v in values.items())
        raise InputError(
            f"{place}: {name} is not defined for {shown[:200]}; a scale must be positive, "
            f"and scipy.stats.{name} documents the range of the other parameters"
        )
    if not hasattr(given.dist, "pdf"):
        return Counted(given, place)
    lower, upper = given.ppf([0.25, 0.75])
    if not -1e100 < lower < upper < 1e100:
        raise InputError(
            f"{place}: its quartiles are {lower:g} and {upper:g}, too close or too large to "
            "compute with; shift or rescale the measurement"
        )
    # scipy takes a user's own subclass on trust, and its fallback for a cdf is only rough.
    owner = next(kind for kind in type(given.dist).__mro__ if "_cdf" in vars(kind))
    is_subclass = not type(given.dist).__module__.startswith("scipy.")
    if is_subclass or owner.__name__ == "rv_continuous":
        return Integrated(given.pdf, (ends[0], ends[1]), place, np.array([lower, upper]))
    if given.dist.name == "vonmises":
        raise InputError(f"{place}: vonmises repeats along the line; use vonmises_line")
    return Continuous(given)


def _end(value: Any, place: str) -> float:
    """A number that may be infinite."""
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if match := _INFINITY.fullmatch(str(value).strip()):
        return -np.inf if match[1] == "-" else np.inf
    return parse_number(value, place)


def _support(given: Any, place: str) -> tuple[float, float]:
    if isinstance(given, list | tuple | np.ndarray) and len(given) == 2:
        low, high = (_end(value, f"{place}, support") for value in given)
        if low < high:
            return low, high
    raise InputError(f"{place}: give the support as [low, high] with low < high")


def _polynomial(values: Spec, place: str) -> tuple[Spec | None, Marginal | _Normal]:
    keys = ["coefficients", "support"]
    _check_keys(values, keys, keys, "polynomial", place)
    coefficients = numbers(values["coefficients"], f"{place}, coefficients")
    if not 0 < len(coefficients) <= MAX_COEFFICIENTS:
        raise InputError(f"{place}: give from 1 to {MAX_COEFFICIENTS} coefficients")
    support = _support(values["support"], place)
    if np.isinf(support).any():
        raise InputError(f"{place}: a polynomial needs a finite support")
    spec = {"family": "polynomial", "coefficients": coefficients.tolist(), "support": [*support]}
    return spec, Integrated(np.polynomial.Polynomial(coefficients), support, place)


def _mixture(values: Spec, place: str) -> tuple[Spec | None, Marginal | _Normal]:
    _check_keys(values, ["components", "weights"], ["components"], "mixture", place)
    given = values["components"]
    if not isinstance(given, list | tuple) or not 0 < len(given) <= MAX_DENSITIES:
        raise InputError(
            f"{place}: give the components as a list of 1 to {MAX_DENSITIES} densities"
        )
    families = {fold(part.get("family")) for part in given if isinstance(part, Mapping)}
    if families & {"mixture", "kde"}:
        raise InputError(f"{place}: a component is itself a mixture; list its parts instead")
    weights = _weights(values, len(given), place)
    read = [_density(part, f"{place}, component {at}") for at, part in enumerate(given, 1)]
    specs, parts = zip(*read, strict=True)
    if isinstance(parts[0], _Normal) or len(set(map(_kind, parts))) > 1:
        raise InputError(
            f"{place}: the components must all be of one measurement, and all counted or none"
        )
    spec = {"family": "mixture", "weights": weights.tolist(), "components": list(specs)}
    used = [part for part, weight in zip(parts, weights, strict=True) if weight]
    return None if None in specs else spec, Mixed(weights[weights > 0], used)


def _kernels(values: Spec, place: str) -> tuple[Spec | None, Marginal | _Normal]:
    _check_keys(values, ["points", "bandwidth", "weights"], ["points", "bandwidth"], "kde", place)
    points = numbers(values["points"], f"{place}, points")
    bandwidth = parse_number(values["bandwidth"], f"{place}, bandwidth")
    if not 0 < len(points) <= MAX_KERNELS or not bandwidth > tol.DIFFERENCED * np.abs(points).max():
        raise InputError(f"{place}: give 1 to {MAX_KERNELS:,} points, and a bandwidth above 0")
    weights = _weights(values, len(points), place)
    spec = {
        "family": "kde",
        "points": points.tolist(),
        "bandwidth": bandwidth,
        "weights": weights.tolist(),
    }
    return spec, Kernels(points, weights, bandwidth)


def _weights(values: Spec, count: int, place: str) -> Array:
    weights = numbers(values.get("weights", np.full(count, 1 / count)), f"{place}, weights")
    if len(weights) != count:
        raise InputError(f"{place}: give {count:,} weights, not {len(weights):,}")
    return distribution(weights, f"{place}, weights")


def _normal(values: Spec, place: str) -> tuple[Spec | None, Marginal | _Normal]:
    _check_keys(values, ["mean", "cov"], ["mean"], "multivariate_normal", place)
    mean = numbers(values["mean"], f"{place}, mean")
    if not 0 < len(mean) <= MAX_FEATURES:
        raise InputError(f"{place}: the mean has {len(mean):,} features; give 1 to {MAX_FEATURES}")
    cov = _covariance(values.get("cov", 1), len(mean), f"{place}, cov")
    scales = np.sqrt(np.abs(np.diag(cov)))
    if (np.abs(cov - cov.T) > tol.FLAT * np.outer(scales, scales)).any():
        raise InputError(f"{place}: the covariance is not symmetric")
    try:
        factor = np.linalg.cholesky(cov)
    except np.linalg.LinAlgError:
        factor = np.zeros(cov.shape)
    if (np.diag(factor) <= tol.SINGULAR * scales).any():
        raise InputError(
            f"{place}: the covariance is not positive definite; check its entries, "
            "and drop any feature that is constant or follows from the others"
        )
    if len(mean) == 1:
        return _written({"family": "norm", "loc": mean[0], "scale": scales[0]}, place)
    spec = {"family": "multivariate_normal", "mean": mean.tolist(), "cov": cov.tolist()}
    return spec, _Normal(mean, factor)


def _covariance(given: Any, size: int, place: str) -> Array:
    """From a matrix, or as in scipy from its diagonal or from one variance for all."""
    if not isinstance(given, list | tuple | np.ndarray):
        return parse_number(given, place) * np.eye(size)
    if len(given) == size:
        if not isinstance(given[0], list | tuple | np.ndarray):
            return np.diag(numbers(given, place))
        rows = [numbers(row, place) for row in given]
        if all(len(row) == size for row in rows):
            return np.array(rows)
    raise InputError(
        f"{place}: the mean has {size} features, so give {size} rows of {size} numbers"
    )
