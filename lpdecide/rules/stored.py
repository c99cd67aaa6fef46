"""Check the values in a rule file. Each function raises ValueError on damage."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import Names, names_of

# Part of a rule file, as JSON holds it.
Fields = Mapping[str, Any]


def array(value: Any, *shape: int) -> Array:
    """Finite numbers of this shape, in which -1 stands for any length."""
    numbers = np.asarray(value)
    fits = numbers.ndim == len(shape) and all(
        wanted in (-1, size) for wanted, size in zip(shape, numbers.shape, strict=True)
    )
    if not fits or numbers.dtype.kind not in "fiu" or not (np.abs(numbers) < 1e300).all():
        raise ValueError(f"a table is not finite numbers in the shape {shape}")
    return frozen(numbers)


def probabilities(value: Any, *shape: int) -> Array:
    """Numbers that are probabilities along the last axis."""
    numbers = array(value, *shape)
    if (numbers < 0).any() or (np.abs(numbers.sum(axis=-1) - 1) > tol.LIMIT).any():
        raise ValueError("some probabilities are negative or do not sum to 1")
    return numbers


def ascending(value: Any) -> Array:
    numbers = array(value, -1)
    if (np.diff(numbers) < 0).any():
        raise ValueError("some boundaries are not in ascending order")
    return numbers


def positions(value: Any, count: int, size: int) -> Array:
    """``count`` positions in a list of ``size`` names."""
    numbers = array(value, count)
    if not np.isin(numbers, np.arange(size)).all():
        raise ValueError(f"a position is not a whole number below {size}")
    return numbers.astype(np.intp)


def names(value: Any, place: str) -> Names:
    if not isinstance(value, list):
        raise ValueError(f"{place} is not a list")
    return names_of(value, place)


def spelt(values: Names) -> Names:
    """A column's values for JSON. Any that it cannot hold, such as a date, is saved as its text."""

    def is_plain(value: Any) -> bool:
        return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int)

    return tuple(value if is_plain(value) else str(value) for value in values)


def titles(value: Any, classes: int) -> tuple[str | None, ...]:
    """None at all, or a column for each class, of which two classes may leave one out."""
    named = [title for title in value if isinstance(title, str)]
    fits = len(value) == classes and len(named) + (classes == 2 and None in value) == classes
    if not isinstance(value, list) or (value and not fits):
        raise ValueError("the score columns do not fit the classes")
    return tuple(value)
