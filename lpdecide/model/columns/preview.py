"""A look at some of the user's rows, by which their columns are told apart."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from lpdecide import tolerances as tol
from lpdecide.errors import InputError
from lpdecide.model.sample import GAP, Coded, Covariate, says_unknown
from lpdecide.util.arrays import Array, spaced
from lpdecide.util.parallel import is_dask
from lpdecide.util.tables import rounding_allowance

# The first look is at the top rows. They may be sorted, so a doubt is settled on an even sample.
TOP_ROWS, SAMPLED_ROWS = 1_000, 5_000
# Text among numbers is a slip, and no category such as "3+", if there are more distinct numbers
# than this, or if it fills under this share of the cells.
_MOST_CODES, _SLIPS = 20, 0.01
_NUMBER = re.compile(r"[-+]?[0-9][0-9.,]*%?")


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
        """With `GAP` for an empty cell."""

    @abstractmethod
    def type_of(self, title: Any) -> str:
        """The name of the type that the column is stored as."""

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
        """None if a cell is empty."""
        column = self._names_and_gaps(title)
        return None if column is None or GAP in column.names else column

    def labels(self, title: Any) -> tuple[Coded, Array] | None:
        """The column without the rows whose class is not known, and the positions of the others."""
        column = self._names_and_gaps(title)
        return None if column is None else column.filled(says_unknown)

    def covariates(self, titles: Sequence[Any]) -> tuple[Covariate, ...]:
        return tuple(Covariate(title, self._is_category(title)) for title in titles)

    def _is_category(self, title: Any) -> bool:
        if self.type_of(title).lower().startswith(("bool", "categor", "enum")):
            return True
        if self.numbers(title) is not None:
            return False
        column = (self.labels(title) or [None])[0]
        if not column:
            return True
        is_number = np.array([bool(_NUMBER.fullmatch(str(name))) for name in column.names])
        texts = np.count_nonzero(~is_number[column.index])
        has_slips = is_number.sum() > _MOST_CODES or texts <= 1 + _SLIPS * len(column)
        return not (has_slips and 2 * texts < len(column))

    def _names_and_gaps(self, title: Any) -> Coded | None:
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
        return Coded.of(self._cells(title), str(title), gaps=True)

    def type_of(self, title: Any) -> str:
        cells = self._column(title)
        if str(getattr(cells, "dtype", "object")) != "object":
            return str(cells.dtype)
        return type(next(iter(self._cells(title)), None)).__name__

    def distinct(self, title: Any, enough: int | None = None) -> list[Any]:
        names = Coded.of(self._column(title), "labels", gaps=True).names
        if GAP not in names:
            return list(names)
        # A gap turns a column of whole numbers into one of floats.
        return [int(x) if isinstance(x, float) and x.is_integer() else x for x in names[:-1]]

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
