"""A look at some of the user's rows, by which their columns are told apart."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.model.sample import Coded, is_empty
from lpdecide.util.arrays import Array, spaced
from lpdecide.util.parallel import is_dask
from lpdecide.util.tables import rounding_allowance

# The first look is at the top rows. They may be sorted, so a doubt is settled on an even sample.
TOP_ROWS, SAMPLED_ROWS = 1_000, 5_000


class Preview(ABC):
    """Reads each column at most once, and only if it is asked about.

    Attributes
    ----------
    place : str
        What a message calls the rows.
    titles : sequence
        The columns that could have a role.
    is_typed : bool
        Whether labels keep a Python type, as in a frame. A file's are all text.
    """

    is_typed = False

    def __init__(self, place: str, titles: Sequence[Hashable]) -> None:
        self.place, self.titles = place, titles
        self._numbers: dict[Hashable, Array | None] = {}
        self._names: dict[Hashable, Coded | None] = {}

    @abstractmethod
    def read_numbers(self, title: Any) -> Array:
        """With NaN for an empty cell. Raises ValueError or TypeError if there is text."""

    @abstractmethod
    def read_names(self, title: Any) -> Coded:
        """Raises InputError if a cell is empty."""

    @abstractmethod
    def distinct(self, title: Any, enough: int | None = None) -> list[Any]:
        """The names in a column's filled cells: in all of them, or until there are ``enough``."""

    @abstractmethod
    def sampled(self) -> Preview:
        """The same columns on rows from all over the table."""

    def numbers(self, title: Any) -> Array | None:
        if title not in self._numbers:
            self._numbers[title] = None
            with suppress(TypeError, ValueError):
                self._numbers[title] = self.read_numbers(title)
        return self._numbers[title]

    def names(self, title: Any) -> Coded | None:
        if title not in self._names:
            self._names[title] = None
            with suppress(InputError, TypeError):
                self._names[title] = self.read_names(title)
        return self._names[title]

    def is_in_unit_range(self, title: Any) -> bool:
        values = self.numbers(title)
        return values is not None and not ((values < -tol.DIFFERENCED) | (values > 1)).any()

    def has_fractions(self, title: Any) -> bool:
        """An outcome or a one-hot feature has none."""
        values = self.numbers(title)
        return values is not None and bool((values > np.floor(values)).any())

    def could_be_probability(self, title: Any) -> bool:
        return self.is_in_unit_range(title) and self.has_fractions(title)

    def matrix(self, titles: Iterable[Any]) -> Array:
        """Numeric columns side by side: (rows, titles)."""
        return np.column_stack([np.asarray(self.numbers(title)) for title in titles])

    def sum_to_1(self, titles: Iterable[Any]) -> bool:
        """Whether these columns do so on every row, as far as their digits show."""
        titles = list(titles)
        if not all(map(self.is_in_unit_range, titles)):
            return False
        rows = self.matrix(titles)
        rows = rows[~np.isnan(rows).any(axis=1)]
        # Whole numbers show no rounding.
        allowed = np.clip(rounding_allowance(rows, 1), tol.SCORE_SUM, 0.5)
        return bool((np.abs(rows.sum(axis=1) - 1) <= allowed).all())


class FramePreview(Preview):
    """Of a dict of columns or a frame. ``beside`` has columns that came as arguments."""

    is_typed = True

    def __init__(
        self,
        table: Any,
        titles: Sequence[Hashable],
        beside: dict[Hashable, Any] | None = None,
        is_sampled: bool = False,
    ) -> None:
        super().__init__("scores", titles)
        self._table, self._beside, self._is_sampled = table, beside or {}, is_sampled

    def read_numbers(self, title: Any) -> Array:
        values = np.asarray(self._cells(title), float)
        if values.ndim != 1:
            raise ValueError("a cell holds several numbers")
        return values

    def read_names(self, title: Any) -> Coded:
        return Coded.of(self._cells(title), str(title))

    def distinct(self, title: Any, enough: int | None = None) -> list[Any]:
        column = self._column(title)
        with suppress(InputError):
            return list(Coded.of(column, "labels").names)
        filled = [
            name for name in np.asarray(column, object) if np.ndim(name) or not is_empty(name)
        ]
        return list(Coded.of(filled, "labels").names)

    def sampled(self) -> Preview:
        return FramePreview(self._table, self.titles, self._beside, is_sampled=True)

    def _column(self, title: Any) -> Any:
        return self._beside[title] if title in self._beside else self._table[title]

    def _cells(self, title: Any) -> Any:
        column = self._column(title)
        if is_dask(column) or not self._is_sampled:
            return column.head(TOP_ROWS) if hasattr(column, "head") else column[:TOP_ROWS]
        cells = np.asarray(column, None if hasattr(column, "dtype") else object)
        return cells[spaced(len(cells), max(len(cells) / SAMPLED_ROWS, 1))]
