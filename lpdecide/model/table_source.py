"""A table of likelihoods, joint probabilities or counts, as a source."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sized
from typing import Any

import numpy as np

from lpdecide.core.block import Block
from lpdecide.errors import InputError
from lpdecide.model.sources import Table
from lpdecide.util.arrays import Array, frozen
from lpdecide.util.tables import (
    MAX_CLASSES,
    Names,
    by_class,
    column_names,
    distribution,
    matrix,
    names_of,
)
from lpdecide.util.text import quoted


def table_source(
    given: Any,
    kind: str,
    classes: Iterable[Hashable] | None,
    measurements: Iterable[Hashable] | None,
) -> tuple[Names, Table]:
    """The classes, and the checked table. ``kind`` is likelihood, joint or counts."""
    names, columns, table = _read_table(given, kind, classes, measurements)
    if kind == "likelihood":
        flipped = np.allclose(table.sum(axis=0), 1, atol=0.02)
        hint = "; the table looks transposed, so key it by true class first" if flipped else ""
        for name, row in zip(names, table, strict=True):
            row[:] = distribution(row, f"likelihood, class {quoted(name)}", hint)
    elif kind == "joint":
        hint = "; for rows that each sum to 1 use likelihood, and for tallies use counts"
        table = distribution(table.ravel(), "joint", hint).reshape(table.shape)
    elif not table.any():
        raise InputError("counts: every count is 0")
    return names, Table(columns, Block(frozen(table.T), np.ones(len(columns))))


def unmeasured(prior: Any, *tables: Any) -> tuple[Names, Table]:
    """The classes, and a table with one measurement that every class shows."""
    table = next((given for given in tables if given is not None), None)
    if table is None:
        raise InputError("with nothing measured, give a gain or a loss")
    names = names_of(
        prior if hasattr(prior, "keys") else by_class(table, "the table", None),
        "classes",
        MAX_CLASSES,
    )
    return names, Table(("nothing",), Block(frozen(np.ones((1, len(names)))), np.ones(1)))


def _read_table(
    table: Any,
    place: str,
    classes: Iterable[Hashable] | None,
    measurements: Iterable[Hashable] | None,
) -> tuple[Names, Names, Array]:
    given = None if classes is None else names_of(classes, "classes", MAX_CLASSES)
    rows = by_class(table, place, given)
    names = given or names_of(rows, place, MAX_CLASSES)
    if measurements is None:
        first = next(iter(rows.values()), ())
        count = len(first) if isinstance(first, Sized) else 1
        measurements = column_names(rows, place) or [f"d{n}" for n in range(1, count + 1)]
    columns = names_of(measurements, "measurements")
    if not columns:
        raise InputError(f"{place}: the table is empty")
    values = matrix(rows, place, names, columns, "measurement")
    if (values < 0).any():
        row, column = np.argwhere(values < 0)[0]
        raise InputError(
            f"{place}, class {quoted(names[row])}, measurement {quoted(columns[column])}: "
            f"{values[row, column]:g} is negative"
        )
    return names, columns, values
