"""A look at some rows of a file, by which its columns are told apart."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lpdecide.files.row_batch import Batch, Span
from lpdecide.files.rows import Rows
from lpdecide.model.columns.preview import SAMPLED_ROWS, TOP_ROWS, Preview
from lpdecide.model.sample import Coded, says_unknown
from lpdecide.util.arrays import Array, spaced
from lpdecide.util.tables import MAX_CLASSES, names_of
from lpdecide.util.text import fold, quoted

# The sample is drawn from this many cells at the top, so that a refusal stays quick.
_SAMPLED_CELLS = 10_000_000


class FilePreview(Preview):
    def __init__(self, rows: Rows, is_sampled: bool = False) -> None:
        super().__init__(str(rows.path), rows.data_columns)
        self._rows, self._is_sampled = rows, is_sampled

    def read_numbers(self, title: Any) -> Array:
        return np.concatenate([batch.numbers_or_nan([title])[:, 0] for batch in self._batches])

    def read_names(self, title: Any) -> Coded:
        column = Coded.join([coded(batch, title, gaps=True) for batch in self._batches])
        spellings = _first_spellings(list(column.names))
        return Coded(tuple(spellings), column.among(spellings, "name", str))

    def type_of(self, title: Any) -> str:
        return str(self._batches[0].column(title).dtype)

    def distinct(self, title: Any, enough: int | None = None) -> list[Any]:
        seen: list[str] = []
        for batch in self._rows.batches([title]):
            seen = _first_spellings([*seen, *filter(None, batch.names(title, gaps=True)[0])])
            if enough is not None and sum(not says_unknown(name) for name in seen) >= enough:
                break
            names_of(seen, f"{self.place}, column {quoted(title)}", MAX_CLASSES)
        return seen

    def sampled(self) -> Preview:
        return FilePreview(self._rows, is_sampled=True)

    @cached_property
    def _batches(self) -> list[Batch]:
        if not self._is_sampled:
            return [next(self._rows.batches(size=TOP_ROWS))]
        most = max(_SAMPLED_CELLS // len(self._rows.columns), TOP_ROWS)
        batches, rows = [], 0
        for batch in self._rows.batches(size=most):
            batches.append(batch)
            if (rows := rows + len(batch)) >= most:
                break
        stride = max(rows / SAMPLED_ROWS, 1)
        return [rows_of(batch, spaced(len(batch), stride)) for batch in batches]


def coded(batch: Batch, column: str, gaps: bool = False) -> Coded:
    names, index = batch.names(column, gaps)
    return Coded(tuple(names), index)


def rows_of(batch: Batch, kept: Array) -> Batch:
    """The rows at these positions, which still know where they stood in the file."""
    spans, first = [], 0
    for span in batch.spans:
        inside = kept[(kept >= first) & (kept < first + len(span.rows))]
        spans.append(Span(span.source, np.asarray(span.rows)[inside - first]))
        first += len(span.rows)
    return replace(batch, frame=batch.frame[kept], spans=tuple(spans), stored=None)


def _first_spellings(names: list[Any]) -> list[Any]:
    """A label in another letter case is the same class. It is spelt as it first appears."""
    first = {fold(name): name for name in reversed(names)}
    return [name for name in dict.fromkeys(names) if first[fold(name)] == name]
