"""Some rows of a file, which remember where they stood in it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lpdecide.errors import InputError
from lpdecide.files import cells
from lpdecide.files.header import require_column
from lpdecide.files.members import Members
from lpdecide.util.text import quoted


@dataclass(frozen=True)
class Notation:
    """How a file spells its cells.

    Attributes
    ----------
    marks : frozenset of str
        The decimal marks that the file uses. Empty when that is not known.
    column_marks : mapping
        The same for each column whose own cells show it.
    guarded : bool
        Whether an apostrophe before a formula sign is a guard, as in CSV, or part of the name.
    """

    marks: frozenset[str] = frozenset(".")
    column_marks: Mapping[str, frozenset[str]] = field(default_factory=dict)
    guarded: bool = False

    @classmethod
    def of(cls, sample: pl.DataFrame, default: str, *, guarded: bool = False) -> Notation:
        """The notation that a sample shows, with the marks in ``default`` if it shows none."""
        texts = [column for column in sample if column.dtype == pl.String]
        found = zip(texts, cells.decimal_marks(texts), strict=True)
        shown = {column.name: marks for column, marks in found if marks}
        return cls(frozenset().union(*shown.values()) or frozenset(default), shown, guarded)


@dataclass(frozen=True)
class Span:
    """The file that a run of rows came from, and their row numbers in it."""

    source: str
    rows: range | NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows as the file holds them, in ``frame``, and ways to read their columns.

    For Parquet, ``stored`` is the same rows as an Arrow table, whose types are the file's own.
    The methods also read the ``members`` of the values in ``frame``.
    """

    frame: pl.DataFrame
    spans: tuple[Span, ...]
    notation: Notation = Notation()
    stored: Any = None
    members: Members = field(default_factory=Members)

    def __len__(self) -> int:
        return sum(len(span.rows) for span in self.spans)

    def place(self, row_index: int, column: str | None = None) -> str:
        """Where a row of this batch, or a cell, is in the file: for a message."""
        for span in self.spans:
            if row_index < len(span.rows):
                row = f"{span.source}, row {span.rows[row_index]}"
                return row if column is None else f"{row}, column {quoted(column)}"
            row_index -= len(span.rows)
        raise IndexError("the batch has no such row")

    def numbers(self, columns: Sequence[str]) -> NDArray[np.float64]:
        """The columns as finite floats, shape (rows, columns), in C order and writable."""
        if not columns:
            return np.empty((len(self), 0))
        numbers = {}
        for index, column in enumerate(self._columns(columns)):
            marks = self.notation.column_marks.get(column.name, self.notation.marks)
            place = partial(self.place, column=column.name)
            numbers[str(index)] = cells.to_numbers(column, marks, place)
        return pl.DataFrame(numbers).to_numpy(order="c", writable=True)

    def numbers_or_nan(self, columns: Sequence[str]) -> NDArray[np.float64]:
        """As `numbers`, with NaN for each cell that is empty or says NA."""
        found = self._columns(columns)
        absent = [cells.are_absent(column) for column in found]
        filled = [
            column
            if not gaps.any()
            else pl.zeros(len(self), pl.Int8, eager=True)
            .cast(pl.String if column.dtype == pl.Null else column.dtype, strict=False)
            .zip_with(gaps, column)
            .alias(column.name)
            for column, gaps in zip(found, absent, strict=True)
        ]
        numbers = replace(self, frame=pl.DataFrame(filled)).numbers([c.name for c in found])
        numbers[np.column_stack(absent)] = np.nan
        return numbers

    def names(self, column: str, gaps: bool = False) -> tuple[list[str], NDArray[np.intp]]:
        """The column's distinct names, in order of appearance, and each row's index into them.

        An empty cell is an error, or with ``gaps`` gets the name ``""``.
        """
        written = self.written(column)
        if gaps and (stored := self.column(column)).dtype.is_float():
            written = written.set(stored.is_nan().fill_null(False), "")
        spellings = written.unique(maintain_order=True)
        spelling = written.cast(pl.Enum(spellings)).to_physical().to_numpy()
        distinct: dict[str, int] = {}
        names = _as_python_prints(self._tidy(spellings), self.column(column).dtype)
        merged = [distinct.setdefault(name, len(distinct)) for name in names]
        index = np.array(merged, dtype=np.intp)[spelling]
        if "" in distinct and not gaps:
            raise self._empty_cell(int(np.argmax(index == distinct[""])), written.name)
        if cells.are_errors(spellings).any():
            self.refuse_errors(column)
        return list(distinct), index

    def text(self, column: str) -> pl.Series:
        """Each row's name, tidied so that it is the same from every format."""
        written = self.written(column)
        text = written
        if not self.column(column).dtype.is_integer():
            self.refuse_errors(column)
            text = self._tidy(written)
        if (empty := text == "").any():
            raise self._empty_cell(empty.arg_true()[0], written.name)
        return text

    def written(self, column: str) -> pl.Series:
        """The column as text with nothing tidied, and ``""`` for a missing cell."""
        found = self.column(column)
        return cells.to_text(found, partial(self.place, column=found.name)).fill_null("")

    def refuse_errors(self, column: str) -> None:
        """A spreadsheet's error, such as ``#N/A``, must not pass for a name or a note."""
        written = self.written(column)
        for row in cells.are_errors(written).arg_true().head(1):
            raise cells.spreadsheet_error(written[row], self.place(row, written.name))

    def split(self, columns: Sequence[str], size: int) -> Iterator[Batch]:
        """These columns of a batch from a single file, at most ``size`` rows at a time."""
        (span,) = self.spans
        frame = self.frame[list(columns)]
        for start in range(0, len(self), size):
            rows = Span(span.source, span.rows[start : start + size])
            yield replace(self, frame=frame.slice(start, size), spans=(rows,))

    def with_members(self, members: Members, columns: Sequence[str] | None) -> Batch:
        """A batch of stored columns as one of these columns. ``None`` keeps the stored ones."""
        if columns is None:
            return replace(self, members=members)
        if not any(name in members.paths for name in columns):
            return self
        return replace(self, frame=pl.DataFrame(members.select(self.frame, columns)), stored=None)

    def column(self, name: str) -> pl.Series:
        exact = self.frame.get_column(name, default=None)
        return self._columns([name])[0] if exact is None else exact

    def _columns(self, names: Sequence[str]) -> list[pl.Series]:
        known = [*self.frame.columns, *self.members.paths]
        exact, source = set(known), self.spans[0].source
        found = [name if name in exact else require_column(name, known, source) for name in names]
        return self.members.select(self.frame, found)

    def _tidy(self, text: pl.Series) -> pl.Series:
        return cells.canonical(cells.unguard_formulas(text) if self.notation.guarded else text)

    def _empty_cell(self, row_index: int, column: str) -> InputError:
        return InputError(f"{self.place(row_index, column)}: the cell is empty; it needs a value")


def _as_python_prints(names: pl.Series, dtype: pl.DataType) -> list[str]:
    """Floats and times, spelt as they are when they come from a frame."""
    if dtype.is_float():
        return [repr(float(name)) if "." in name or "e" in name else name for name in names]
    if dtype == pl.Datetime:
        with suppress(ValueError):  # An empty cell, or a year that Python does not have.
            return [str(datetime.fromisoformat(name)) for name in names]
    return names.to_list()


def refuse_gaps(source: str, rows: NDArray[np.intp], previous: int) -> None:
    """Refuse a skipped row in a table of one column, where it may be a missing value."""
    expected = np.arange(previous + 1, previous + 1 + len(rows))
    if (gaps := expected[rows != expected]).size:
        raise InputError(
            f"{source}, row {gaps[0]}: the row is empty, which in a table of one column may be a "
            "missing value; fill it in or delete it"
        )
