"""Turn the tables that users write (dicts, arrays, frames) into checked arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.util.arrays import Array
from lpdecide.util.axes import refuse_turned_axes
from lpdecide.util.text import find_name, listing, match_names, parse_number, quoted

Names = tuple[Hashable, ...]

MAX_CLASSES = 2_000
MAX_ACTIONS = 2_000
# Sums of products of larger numbers could overflow.
MAX_MAGNITUDE = 1e100


def names_of(values: Iterable[Any], place: str, most: int | None = None) -> Names:
    """Distinct names as plain Python values."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{place}: give a list of names, not {quoted(values)}")
    names = tuple(value.item() if isinstance(value, np.generic) else value for value in values)
    if most is not None and len(names) > most:
        raise InputError(f"{place}: {len(names):,} names are more than the limit of {most:,}")
    for name in names:
        if name is None or not isinstance(name, Hashable) or name != name or name == "":
            raise InputError(f"{place}: {quoted(name)} cannot be a name")
    for key in (names, map(str, names)):
        if twice := [name for name, count in Counter(key).items() if count > 1]:
            raise InputError(f"{place}: {listing(twice)} is given twice")
    return names


def by_class(table: Any, place: str, classes: Sequence[Hashable] | None) -> Mapping[Any, Any]:
    """Any table as a mapping from each true class to its row."""
    if isinstance(table, Mapping):
        return table
    if hasattr(table, "columns"):
        return _frame_rows(table, place, classes)
    if hasattr(table, "items"):
        return dict(table.items())
    if isinstance(table, str) or not np.iterable(table):
        raise InputError(f"{place}: give a table keyed by true class, not {quoted(table)}")
    rows = list(table)
    if classes is None:
        classes = [f"c{number}" for number in range(1, len(rows) + 1)]
    if len(rows) != len(classes):
        raise InputError(f"{place}: {len(rows)} entries for {len(classes)} classes; give one each")
    return dict(zip(classes, rows, strict=True))


def _frame_rows(frame: Any, place: str, classes: Sequence[Hashable] | None) -> dict[Any, Any]:
    """Classes run down the side: in the index, or in a first column of names."""
    columns = {name: np.asarray(frame[name]) for name in names_of(frame.columns, place)}
    first = next(iter(columns), None)
    numbered = not hasattr(frame, "index") or type(frame.index).__name__ == "RangeIndex"
    corner, top = (
        getattr(getattr(frame, axis, None), "name", None) for axis in ("index", "columns")
    )
    if numbered and first is not None and columns[first].dtype.kind in "OU":
        corner, side = first, columns.pop(first)
    elif numbered and not (classes and set(classes) == set(range(len(frame)))):
        # Nothing names the rows, so this is a dict of lists, whose keys are the true classes.
        refuse_turned_axes(place, top, corner)
        return columns
    else:
        side = np.asarray(getattr(frame, "index", range(len(frame))))
    refuse_turned_axes(place, corner, top)
    return {
        name: {column: values[row] for column, values in columns.items()}
        for row, name in enumerate(names_of(side, place))
    }


def aligned(
    entries: Mapping[Any, Any], names: Sequence[Hashable], kind: str, place: str, fill: Any = None
) -> list[Any]:
    """The entries in the order of ``names``. Without ``fill`` every name needs one."""
    position = {name: index for index, name in enumerate(names)}
    found: dict[int, Any] = {}
    for key, value in entries.items():
        index = position[key] if key in position else find_name(key, names, kind, place)
        if index in found:
            raise InputError(f"{place}: the {kind} {quoted(names[index])} is given twice")
        found[index] = value
    if fill is None and len(found) < len(names):
        missing = (name for index, name in enumerate(names) if index not in found)
        raise InputError(f"{place}: nothing is given for the {kind} {listing(missing)}")
    return [found.get(index, fill) for index in range(len(names))]


def numbers(values: Any, place: str) -> Array:
    """A list of finite numbers."""
    if isinstance(values, str | Mapping) or not np.iterable(values):
        raise InputError(f"{place}: give a list of numbers, not {quoted(values)}")
    if isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype.kind in "fiu":
        array = values.astype(float)
    else:
        array = np.array([parse_number(value, place) for value in values])
    if not (np.abs(array) <= MAX_MAGNITUDE).all():
        raise InputError(f"{place}: numbers must be finite, and at most {MAX_MAGNITUDE:g} in size")
    return array


def column_names(rows: Mapping[Any, Any], place: str) -> Names | None:
    """The names that the rows are keyed by, or None if they are plain lists."""
    keys = dict.fromkeys(
        key for row in rows.values() if hasattr(row, "items") for key, _ in row.items()
    )
    return names_of(keys, place) if keys else None


def matrix(
    rows: Mapping[Any, Any],
    place: str,
    classes: Names,
    columns: Names,
    kind: str,
    fill: float | None = None,
    read: Callable[[Any, str], Array] = numbers,
) -> Array:
    """The table as (classes, columns). Rows and cells are found by name where they have one."""
    if (keys := column_names(rows, place)) and None not in match_names(keys, classes):
        strangers = [
            key for key, at in zip(rows, match_names(rows, classes), strict=True) if at is None
        ]
        fits = len(rows) > len(classes) or None not in match_names(rows, columns)
        if strangers and fits:
            raise InputError(
                f"{place}: the table looks transposed, since {listing(strangers)} is no class; "
                "key it by true class first"
            )
    table = np.empty((len(classes), len(columns)))
    for index, row in enumerate(
        aligned(rows, classes, "class", place, None if fill is None else {})
    ):
        where = f"{place}, class {quoted(classes[index])}"
        if hasattr(row, "items"):
            row = aligned(dict(row.items()), columns, kind, where, fill)
        values = read(row, where)
        if len(values) != len(columns):
            raise InputError(f"{where}: {len(values)} numbers for {len(columns)} {kind}s")
        table[index] = values
    return table


def rounding_allowance(rows: Array, fewest_decimals: int) -> Array:
    """How far each row's sum can be from 1 through the rounding that its digits show."""
    allowance = np.zeros(len(rows))
    for decimals in range(6, fewest_decimals - 1, -1):
        rounded = (np.abs(rows - rows.round(decimals)) < tol.SINGLE).all(axis=1)
        allowance[rounded] = rows.shape[1] * 0.5 * 10.0**-decimals + tol.TYPED_SUM
    return allowance


def distribution(values: Array, place: str, hint: str = "") -> Array:
    """Probabilities that sum to 1, from ones that do so up to their rounding."""
    if (values < 0).any():
        raise InputError(f"{place}: {values.min():g} is negative, so it is no probability")
    total = values.sum()
    # A typed 0.2 is taken to be 0.20, so that a slip of a tenth is not passed off as rounding.
    if abs(total - 1) > tol.TYPED_SUM and abs(total - 1) > min(
        rounding_allowance(values[None], 2)[0], 0.05
    ):
        raise InputError(f"{place}: the probabilities sum to {total:.6g}, not 1{hint}")
    return values if abs(total - 1) < 4 * tol.EPSILON else values / total


def read_prior(prior: Any, classes: Names) -> Array:
    """A probability for each class."""
    entries = aligned(by_class(prior, "prior", classes), classes, "class", "prior")
    return distribution(numbers(entries, "prior"), "prior")
